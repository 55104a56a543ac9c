//! Checks time and memory with very many threads and monitors.

use xshell::{Shell, cmd};

pub(crate) fn run(shell: &Shell, args: &[String]) -> anyhow::Result<()> {
    Ok(cmd!(shell, "cargo run --release --package hotthread-scale -- {args...}").quiet().run()?)
}
