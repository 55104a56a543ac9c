//! A small runtime: a heap with a copying collector, and threads that lock, wait on, notify and
//! interrupt each other through objects that keep moving.
//!
//! `cargo run --release --example moving_heap -- --threads 8 --for 2s`

mod bank;
mod heap;

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use clap::Parser;

use bank::Bank;

/// Moves money between accounts in a heap that is collected thousands of times a second.
#[derive(Parser)]
struct Args {
    /// How many tellers there are
    #[arg(long, default_value = "8")]
    threads: NonZeroUsize,
    /// How long they work
    #[arg(long = "for", default_value = "1s", value_parser = humantime::parse_duration)]
    time: Duration,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let (bank, places) = Bank::open(args.threads.get());
    let (bank, start) = (&bank, Instant::now());
    hotthread::scope(|scope| {
        for place in places {
            hotthread::Builder::new().spawn_scoped(scope, move || {
                let (mut teller, mut random) = (bank.begin_shift(place), fastrand::Rng::new());
                while start.elapsed() < args.time {
                    teller.serve(&mut random);
                }
            })?;
        }
        anyhow::Ok(())
    })?;
    println!("{}", bank.audit());
    Ok(())
}
