//! Compares hotthread with the JDK on `PATH`, and points the JDK's tools and gdb at it.

use xshell::{Shell, cmd};

pub(crate) fn run(shell: &Shell, args: &[String]) -> anyhow::Result<()> {
    // Arguments pick scenarios, and then only those are wanted.
    if args.is_empty() && cfg!(target_os = "linux") {
        for check in ["jdk", "probes"] {
            cmd!(shell, "cargo run --package hotthread-interop -- {check}").quiet().run()?;
        }
    }
    // A debug build, so that the library's own assertions take part.
    let scenarios = cmd!(shell, "cargo run --package hotthread-conformance -- {args...}");
    Ok(scenarios.quiet().run()?)
}
