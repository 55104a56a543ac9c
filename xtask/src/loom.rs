//! Runs the loom models, and then shows that they notice a missing fence.

use anyhow::ensure;
use xshell::{Cmd, Shell, cmd};

/// How the test program ends when a model finds a fault.
const FOUND_A_FAULT: i32 = 3;

/// A kind of fence, and a model that must fail without it.
const NEEDED: [(&str, &str); 10] = [
    ("light", "thin::exit_wakes_a_contender_with_asymmetric_fences"),
    ("heavy", "thin::exit_wakes_a_contender_with_asymmetric_fences"),
    ("light", "bias::revocation_against_entry_and_exit"),
    ("heavy", "bias::revocation_against_entry_and_exit"),
    ("full", "thin::exit_wakes_a_contender_with_real_fences"),
    ("full", "thin::exit_wakes_a_contender_across_the_switch"),
    ("full", "park::unpark_ends_a_park_and_publishes"),
    ("light", "safepoint::a_stop_against_native_code_with_asymmetric_fences"),
    ("heavy", "safepoint::a_stop_against_native_code_with_asymmetric_fences"),
    ("full", "safepoint::a_stop_against_native_code_with_real_fences"),
];
/// loom's fences order more than real ones, and could hide a weak `Acquire` or `Release` here.
const NEEDS_NONE: &str = "thin::try_enter_alone_excludes_and_publishes";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only the models whose path starts with this, such as `bias::`
    only: Option<String>,
}

pub(crate) fn run(shell: &Shell, args: &Args) -> anyhow::Result<()> {
    models(shell, args.only.as_deref().unwrap_or_default(), "").run()?;
    if args.only.is_some() {
        return Ok(());
    }
    for (fence, model) in NEEDED {
        let output = models(shell, model, fence).ignore_status().output()?;
        ensure!(
            output.status.code() == Some(FOUND_A_FAULT),
            "without the {fence} fence, {model} should find a fault, but ended with {}",
            output.status
        );
        println!("without the {fence} fence, {model} fails, as it must");
    }
    let report = models(shell, NEEDS_NONE, "light,heavy,full").ignore_stderr().read()?;
    ensure!(report.contains(" 1 passed"), "there is no model {NEEDS_NONE}");
    println!("with no fence at all, {NEEDS_NONE} passes");
    Ok(())
}

fn models<'a>(shell: &'a Shell, only: &str, omitted_fences: &str) -> Cmd<'a> {
    cmd!(shell, "cargo test --package hotthread --lib --features counters --profile checked")
        .args(["--target-dir", "target/loom", "--", "--test-threads=1", "--nocapture"])
        .arg(format!("models::{only}"))
        .env("RUSTFLAGS", "--cfg loom")
        .env("HOTTHREAD_LOOM_OMIT", omitted_fences)
        .env_remove("HOTTHREAD_OPTIONS")
        .quiet()
}
