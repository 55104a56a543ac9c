//! The `hotthread` command.

#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod args;
#[cfg(target_os = "linux")]
mod linux;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

use args::Action;
#[cfg(target_os = "linux")]
use linux::run;

#[cfg(not(target_os = "linux"))]
fn run(_: Action) -> anyhow::Result<ExitCode> {
    anyhow::bail!("attach is unsupported on this system: it needs Linux")
}

fn main() -> ExitCode {
    run(Action::parse()).unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "hotthread: {error:#}");
        ExitCode::FAILURE
    })
}
