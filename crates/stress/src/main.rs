//! Seeded stress on real cores: `cargo xtask stress --for 10m`.
//!
//! Each [`Setting`] gets a process of its own, which plays short [`Round`](round::Round)s of the
//! [`scenarios`]. Rounds are short because later traffic can make up for a lost wake-up, and only
//! the end of a round shows it.

mod round;
mod scenarios;
mod setting;
mod store_buffer;
mod witness;

use std::process::Command;
use std::time::Duration;

use anyhow::ensure;
use clap::{Parser, ValueEnum};

use scenarios::Scenario;
use setting::{Cores, Locking, Setting};

/// Checks exclusion and progress under load, and that the rare races were met.
#[derive(Parser)]
#[command(bin_name = "cargo xtask stress")]
struct Args {
    /// How long to run, in all. A run goes on until it has met each race
    #[arg(long = "for", default_value = "30s", value_parser = humantime::parse_duration)]
    time: Duration,
    /// Fixes each thread's choices, but not the schedule [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// The most threads in a round
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u16).range(3..=5000))]
    threads: u16,
    /// Only these scenarios [default: all, and the store-buffer test]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    scenario: Vec<Scenario>,
    /// Only this kind of locking
    #[arg(long, ignore_case = true)]
    locking: Option<Locking>,
    /// Only on these cores
    #[arg(long, ignore_case = true)]
    cores: Option<Cores>,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let seed = args.seed.unwrap_or_else(|| fastrand::u64(..1 << 32));
    let scenarios =
        if args.scenario.is_empty() { Scenario::value_variants() } else { &args.scenario };
    if let (Some(locking), Some(cores)) = (args.locking, args.cores) {
        return Setting { locking, cores }.play(scenarios, seed, args.threads.into(), args.time);
    }

    println!("seed {seed}");
    let settings: Vec<_> = Setting::all()
        .filter(|setting| args.locking.is_none_or(|locking| locking == setting.locking))
        .filter(|setting| args.cores.is_none_or(|cores| cores == setting.cores))
        .collect();
    let share = args.time / (settings.len() + usize::from(args.scenario.is_empty())) as u32;
    let names: Vec<_> = scenarios.iter().map(name).collect();
    for Setting { locking, cores } in settings {
        let arguments = [
            format!("--locking={}", name(&locking)),
            format!("--cores={}", name(&cores)),
            format!("--scenario={}", names.join(",")),
            format!("--threads={}", args.threads),
            format!("--seed={seed}"),
            format!("--for={}ms", share.as_millis()),
        ];
        let status = Command::new(std::env::current_exe()?).args(&arguments).status()?;
        ensure!(status.success(), "{status}; repeat: cargo xtask stress {}", arguments.join(" "));
    }
    if args.scenario.is_empty() { store_buffer::run(share) } else { Ok(()) }
}

/// A choice as it is typed on the command line.
fn name(choice: &impl ValueEnum) -> String {
    choice.to_possible_value().expect("no choice is hidden").get_name().to_owned()
}
