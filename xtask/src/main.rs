//! Development tasks, run as `cargo xtask TASK`.

mod bench;
mod c;
mod conformance;
mod cross;
mod loom;
mod release;
mod scale;
mod stress;

use std::path::Path;

use clap::Parser;
use xshell::Shell;

/// Development tasks for hotthread.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Time hotthread beside its peers
    #[command(disable_help_flag = true)]
    Bench(Forwarded),
    /// Generate the C header
    CHeader(c::HeaderArgs),
    /// Compare hotthread with the JDK on PATH
    #[command(disable_help_flag = true)]
    Conformance(Forwarded),
    /// Install the C libraries, their header and their pkg-config files
    InstallC(c::InstallArgs),
    /// Test under Wine, qemu and i686, and lint for macOS and others
    Cross(cross::Args),
    /// Check the protocols with the loom model checker
    Loom(loom::Args),
    /// Check the packages, the features and the number of dependencies
    ReleaseCheck(release::Args),
    /// Check time with 10,000 threads, and memory over a million
    #[command(disable_help_flag = true)]
    Scale(Forwarded),
    /// Check exclusion and progress on real cores; `--sanitizer thread|address` may come first
    #[command(disable_help_flag = true)]
    Stress(stress::Args),
    /// Run the C example and tests against both libraries
    TestC(c::TestArgs),
}

/// Arguments that belong to the program that a task runs.
#[derive(clap::Args)]
struct Forwarded {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<String>,
}

fn main() -> anyhow::Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    match Task::parse() {
        Task::Bench(forwarded) => bench::run(&shell, &forwarded.args),
        Task::CHeader(args) => c::header(&shell, &args),
        Task::Conformance(forwarded) => conformance::run(&shell, &forwarded.args),
        Task::InstallC(args) => c::install(&shell, &args),
        Task::Cross(args) => cross::run(&shell, &args),
        Task::Loom(args) => loom::run(&shell, &args),
        Task::ReleaseCheck(args) => release::run(&shell, &args),
        Task::Scale(forwarded) => scale::run(&shell, &forwarded.args),
        Task::Stress(args) => stress::run(&shell, &args),
        Task::TestC(args) => c::test(&shell, &args),
    }
}
