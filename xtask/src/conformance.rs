//! Compares hotthread with the JDK on `PATH`.

use xshell::{Shell, cmd};

pub(crate) fn run(shell: &Shell, args: &[String]) -> anyhow::Result<()> {
    // A debug build, so that the library's own assertions take part.
    let scenarios = cmd!(shell, "cargo run --package hotthread-conformance -- {args...}");
    Ok(scenarios.quiet().run()?)
}
