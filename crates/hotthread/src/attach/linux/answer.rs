//! Carries out commands.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::command::{Command, Format, MANUALS, Manual};
use super::feed::Feed;
use super::request::{Malformed, Request};
use crate::inspect::{self, Listing, Snapshot};

pub(super) struct Reply {
    /// The status and the text, as far as it is known.
    pub(super) bytes: Vec<u8>,
    /// Gives the rest.
    pub(super) feed: Option<Feed>,
}

#[derive(Clone, Copy)]
enum Status {
    Done = 0,
    Refused = -1,
    BadVersion = 101,
}

impl Reply {
    fn new(status: Status, mut text: String) -> Self {
        text.insert_str(0, &format!("{}\n", status as i32));
        Self { bytes: text.into_bytes(), feed: None }
    }

    pub(super) fn refusal(cause: impl Display) -> Self {
        Self::new(Status::Refused, format!("{cause}\n"))
    }

    fn fed(start: impl FnOnce(&mut Vec<u8>) -> Feed) -> Self {
        let mut reply = Self::new(Status::Done, String::new());
        reply.feed = Some(start(&mut reply.bytes));
        reply
    }
}

impl From<Malformed> for Reply {
    fn from(fault: Malformed) -> Self {
        let status = if fault == Malformed::Version { Status::BadVersion } else { Status::Refused };
        Self::new(status, format!("{fault}\n"))
    }
}

pub(super) fn answer(request: &Request<'_>) -> Reply {
    // A fault in one command mustn't end the agent.
    match std::panic::catch_unwind(|| Command::parse(request).and_then(run)) {
        Ok(Ok(reply)) => reply,
        Ok(Err(mistake)) => Reply::refusal(mistake),
        Err(_) => Reply::refusal("The command panicked; see the process's standard error"),
    }
}

fn run(command: Command) -> Result<Reply, String> {
    let text = match command {
        Command::ProtocolVersion => "1".to_owned(),
        Command::RuntimeVersion => concat!("hotthread ", env!("CARGO_PKG_VERSION"), "\n").into(),
        Command::Help(None) => {
            let names = MANUALS.each_ref().map(|manual| manual.name).join("\n");
            format!(
                "The following commands are available:\n{names}\n\nUse 'help <command>' for more.\n"
            )
        }
        Command::Help(Some(manual)) => describe(manual),
        Command::Print { lists_locks, has_stacks } => {
            snapshot(has_stacks).to_text(if lists_locks { Listing::Long } else { Listing::Short })
        }
        Command::DumpToFile { path, format, overwrites } => {
            let path = path.replace("%p", &std::process::id().to_string());
            let path = std::path::absolute(&path).unwrap_or_else(|_| path.into());
            let shown = path.display();
            match dump_to_file(&path, format, overwrites) {
                Ok(()) => format!("Created {shown}\n"),
                // As in HotSpot, this is no failure.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    format!("{shown} exists, use -overwrite to overwrite\n")
                }
                Err(error) => return Err(format!("Failed to write {shown}: {error}")),
            }
        }
        Command::Snapshot { has_stacks } => snapshot(has_stacks).to_json(),
        Command::Watch { period } => return Ok(Reply::fed(|out| Feed::watch(period, out))),
        Command::Trace { capacity } => return Ok(Reply::fed(|out| Feed::trace(capacity, out))),
    };
    Ok(Reply::new(Status::Done, text))
}

fn snapshot(has_stacks: bool) -> Snapshot {
    if has_stacks { inspect::snapshot_with_stacks() } else { inspect::snapshot() }
}

fn describe(Manual { name, summary, options, operand }: &Manual) -> String {
    let syntax = [Some(*name), options.first().map(|_| "[options]"), *operand];
    let syntax = syntax.into_iter().flatten().collect::<Vec<_>>().join(" ");
    let options = options.iter().map(|(option, meaning)| format!("\t{option} : {meaning}\n"));
    format!("{name}\n{summary}\n\nSyntax : {syntax}\n{}", options.collect::<String>())
}

fn dump_to_file(path: &Path, format: Format, overwrites: bool) -> io::Result<()> {
    let mut options = File::options();
    options.write(true).create(true).truncate(true).create_new(!overwrites).mode(0o600);
    // A pipe without a reader would hold up the agent, and a link could lead anywhere.
    let mut file = options.custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(path)?;
    let snapshot = inspect::snapshot_with_stacks();
    let dump = match format {
        Format::Text => snapshot.to_text(Listing::Long),
        Format::Json => snapshot.to_jdk_json() + "\n",
    };
    file.write_all(dump.as_bytes())
}
