//! The program behind `cargo xtask conformance`.

use std::fmt::Write;
use std::path::Path;
use std::sync::mpsc;
use std::thread;

use anyhow::Result;
use clap::Parser;
use hotthread_conformance::{Coverage, Jvm, Library, generate, play};

/// Plays random scenarios on the JVM on PATH and on hotthread, and compares every step.
#[derive(Parser)]
#[command(bin_name = "cargo xtask conformance")]
struct Args {
    /// Play at least this many steps
    #[arg(long, default_value_t = 100_000)]
    steps: usize,
    /// The seed of the first scenario; the others count up from it
    #[arg(long, value_name = "SEED", default_value_t = 1)]
    from: u64,
    /// Print and play only the scenario of this seed
    #[arg(long, conflicts_with_all = ["steps", "from"])]
    seed: Option<u64>,
    /// Record anew the scenarios that `cargo test` plays without Java
    #[arg(long, conflicts_with_all = ["steps", "from", "seed"])]
    record: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let mut jvm = Jvm::start()?;
    match args.seed {
        Some(seed) => replay(&mut jvm, seed),
        None if args.record => record(&mut jvm),
        None => compare(&mut jvm, args.from, args.steps),
    }
}

fn compare(jvm: &mut Jvm, first_seed: u64, at_least: usize) -> Result<()> {
    println!("Comparing hotthread with {}, from seed {first_seed}", jvm.version());
    let (mut steps, mut scenarios, mut denied) = (0, 0, 0);
    let mut coverage = Coverage::default();
    let mut library = Library::start()?;
    thread::scope(|scope| -> Result<()> {
        // HotSpot plays the next scenario while hotthread plays this one.
        let (sender, from_hotspot) = mpsc::sync_channel(4);
        scope.spawn(move || {
            let mut steps = 0;
            for offset in 0.. {
                let scenario = generate(first_seed.wrapping_add(offset));
                steps += scenario.length();
                let played = play(jvm, &scenario);
                let is_last = played.is_err() || steps >= at_least;
                if sender.send(played).is_err() || is_last {
                    break;
                }
            }
        });
        for scenario in from_hotspot {
            let scenario = scenario?;
            denied += usize::from(play(&mut library, &scenario)?.was_denied_a_priority());
            coverage.add(&scenario)?;
            steps += scenario.length();
            scenarios += 1;
            if scenarios % 100 == 0 {
                println!("{steps:>8} steps");
            }
        }
        Ok(())
    })?;
    println!("They agree on all {steps} steps of {scenarios} scenarios.");
    if denied > 0 {
        println!("In {denied}, priorities were compared only until this user was denied a raise.");
    }
    coverage.require_all()?;
    println!("Every call, outcome and corner case was drawn.");
    println!("hotthread's monitors went through {}.", library.require_every_lock_state()?);
    Ok(())
}

fn replay(jvm: &mut Jvm, seed: u64) -> Result<()> {
    let scenario = play(jvm, &generate(seed))?;
    println!("{scenario}");
    play(&mut Library::start()?, &scenario)?;
    println!("hotthread agrees with {} on all {} steps.", jvm.version(), scenario.length());
    Ok(())
}

/// Keeps the scenarios that meet something new, so that few steps meet everything.
fn record(jvm: &mut Jvm) -> Result<()> {
    let mut text = format!("# Recorded from {}\n", jvm.version());
    text += "# by `cargo xtask conformance --record`. src/scenario.rs describes the format.\n";
    let mut coverage = Coverage::default();
    for scenario in (1..10_000).map(generate) {
        let unmet = coverage.unmet();
        if unmet == 0 {
            break;
        }
        coverage.add(&scenario)?;
        if coverage.unmet() < unmet {
            write!(text, "\n{}", play(jvm, &scenario)?)?;
        }
    }
    coverage.require_all()?;
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/hotspot.txt");
    std::fs::write(&path, text)?;
    println!("Wrote {}", path.display());
    Ok(())
}
