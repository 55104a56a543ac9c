//! Builds and runs the benchmark, which is a workspace of its own.

use xshell::{Shell, cmd};

pub(crate) fn run(shell: &Shell, args: &[String]) -> anyhow::Result<()> {
    let run = cmd!(shell, "cargo run --release --manifest-path bench/Cargo.toml -- {args...}");
    Ok(run.quiet().run()?)
}
