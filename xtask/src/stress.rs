//! Builds and runs the stress test, under a sanitizer if asked.

use clap::ValueEnum;
use xshell::{Shell, cmd};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Must come first. `thread` rebuilds std, and so needs the rust-src component
    #[arg(long, ignore_case = true)]
    sanitizer: Option<Sanitizer>,
    #[command(flatten)]
    forwarded: crate::Forwarded,
}

#[derive(Clone, Copy, ValueEnum)]
enum Sanitizer {
    Thread,
    Address,
}

pub(crate) fn run(shell: &Shell, args: &Args) -> anyhow::Result<()> {
    let mut cargo = cmd!(shell, "cargo run --package hotthread-stress --profile checked");
    if let Some(sanitizer) = args.sanitizer {
        let (name, std) = match sanitizer {
            // It must see the synchronisation inside std too.
            Sanitizer::Thread => ("thread", Some("-Zbuild-std")),
            Sanitizer::Address => ("address", None),
        };
        cargo = cargo
            .args(["--target", "host-tuple", "--target-dir", &format!("target/{name}-sanitizer")])
            .args(std)
            .env("RUSTC_BOOTSTRAP", "1")
            .env("RUSTFLAGS", format!("-Zsanitizer={name}"))
            .env("TSAN_OPTIONS", "halt_on_error=1");
    }
    Ok(cargo.arg("--").args(&args.forwarded.args).quiet().run()?)
}
