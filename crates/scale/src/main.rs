//! Checks that time grows in step with the number of threads, and that memory doesn't grow at all.

mod crowd;
mod memory;

use clap::{Parser, ValueEnum};

/// Small, so that a crowd fits in any address space.
const STACK: usize = 64 << 10;

/// Checks that hotthread scales, and fails on clearly superlinear time or a leak.
#[derive(Parser)]
#[command(bin_name = "cargo xtask scale")]
struct Args {
    /// Run only these checks
    #[arg(ignore_case = true)]
    checks: Vec<Check>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Check {
    /// Memory after a wait on each of a million monitors
    Monitors,
    /// Memory over a million threads that start and end
    Threads,
    /// Time to start, wake, interrupt and join 1,000 and 10,000 threads on one monitor
    Crowd,
}

fn main() -> anyhow::Result<()> {
    let chosen = Args::parse().checks;
    // The crowd is last, as the memory that it frees could hide a leak.
    let checks = if chosen.is_empty() { Check::value_variants() } else { &chosen };
    checks.iter().try_for_each(|check| match check {
        Check::Monitors => memory::monitors(),
        Check::Threads => memory::threads(),
        Check::Crowd => crowd::check(),
    })
}
