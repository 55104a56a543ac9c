//! The actions. Each finds its [`process`] in `/proc`, and only then opens a [`connection`].

mod connection;
mod process;
mod text;
mod top;
mod trace;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use hotthread::inspect::{Listing, Snapshot};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

use crate::args::{Action, Dump, Format};
use connection::Connection;
use process::Process;

const DEADLOCK: u8 = 3;

pub(crate) fn run(action: Action) -> Result<ExitCode> {
    match action {
        Action::List => list()?,
        Action::Dump(args) => return dump(&args),
        Action::Top(args) => top::run(&args)?,
        Action::Trace(args) => trace::run(&args)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn list() -> Result<()> {
    let row =
        |pid: &str, threads: &str, command: &str| format!("{pid:>7} {threads:>7}  {command}\n");
    let rows = Process::all()?
        .into_iter()
        .map(|it| row(&it.pid.to_string(), &it.threads.to_string(), &it.command));
    print(&(row("PID", "THREADS", "COMMAND") + &rows.collect::<String>()))
}

fn dump(args: &Dump) -> Result<ExitCode> {
    let stacks = if args.no_stacks || args.format == Format::Graph { "" } else { "stacks" };
    let process = Process::find(args.target.pid)?;
    let mut connection = Connection::open(&process, args.target.timeout, "snapshot", stacks)?;
    let snapshot: Snapshot = connection.expect()?;
    print(&match args.format {
        Format::Text => snapshot.to_text(Listing::Long),
        Format::Json => snapshot.to_json() + "\n",
        Format::Graph => snapshot.to_graphviz(),
    })?;
    Ok(if snapshot.deadlocks.is_empty() { ExitCode::SUCCESS } else { DEADLOCK.into() })
}

/// A reader that has had enough, as `head` does, is no failure.
fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("can't write to standard output"),
    }
}

/// Gives a flag that a request to end sets. A second request ends the program at once.
fn catch_termination() -> Result<Arc<AtomicBool>> {
    let is_asked = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, Arc::clone(&is_asked))?;
        flag::register(signal, Arc::clone(&is_asked))?;
    }
    Ok(is_asked)
}
