//! The store-buffer test of the library's asymmetric fence.
//!
//! ```text
//! hot side:   store A;  light fence;  load B
//! rare side:  store B;  heavy fence;  load A
//! ```
//!
//! Both loads must never miss. Every other trial has an ordinary fence in place of the heavy one,
//! and some of those must miss, or the test couldn't have seen a fault.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU64, fence};
use std::time::{Duration, Instant};

use anyhow::ensure;
use hotthread::counters::{heavy_fence, light_fence};

use crate::round::PATIENCE;
use crate::setting::Locking;

const ENOUGH_CONTROL_MISSES: u64 = 20;
const STOP: u64 = u64::MAX;

#[derive(Default)]
#[repr(align(128))]
struct Line(AtomicU64);

/// Each line holds the number of the last trial that wrote it.
#[derive(Default)]
struct Board {
    begun: Line,
    a: Line,
    b: Line,
    b_as_seen: Line,
    ended: Line,
    /// Stores to these wait for the other core, and hold the store to `a` back behind them.
    ballast: [Line; 16],
}

pub(crate) fn run(time: Duration) -> anyhow::Result<()> {
    if std::thread::available_parallelism()?.get() == 1 {
        println!("store buffer: NOT TESTED, as it takes two cores");
        return Ok(());
    }
    Locking::Biased.apply()?;
    let (board, start) = (Board::default(), Instant::now());
    let (mut trials, mut misses, mut control_misses) = (0, 0, 0);
    std::thread::scope(|scope| {
        scope.spawn(|| board.play_hot_side());
        while start.elapsed()
            < if control_misses < ENOUGH_CONTROL_MISSES { time + PATIENCE } else { time }
        {
            trials += 1;
            control_misses += u64::from(board.both_miss(2 * trials - 1, || fence(SeqCst)));
            misses += u64::from(board.both_miss(2 * trials, heavy_fence));
        }
        board.begun.0.store(STOP, Release);
    });
    println!(
        "store buffer: in {trials} trials each, {misses} misses with the heavy fence \
         and {control_misses} without"
    );
    ensure!(misses == 0, "the heavy fence is unavailable, or doesn't order other threads");
    ensure!(control_misses >= ENOUGH_CONTROL_MISSES, "too few reorderings to show anything");
    Ok(())
}

impl Board {
    fn play_hot_side(&self) {
        for trial in (1..).take_while(|&trial| self.begun.reach(trial) != STOP) {
            self.ballast.iter().for_each(|line| line.0.store(trial, Relaxed));
            self.a.0.store(trial, Relaxed);
            light_fence();
            self.b_as_seen.0.store(self.b.0.load(Relaxed), Relaxed);
            self.ended.0.store(trial, Release);
        }
    }

    fn both_miss(&self, trial: u64, fence: fn()) -> bool {
        self.ballast.iter().for_each(|line| line.0.store(trial, Relaxed));
        self.begun.0.store(trial, Release);
        (0..fastrand::u32(..32)).for_each(|_| std::hint::spin_loop());
        self.b.0.store(trial, Relaxed);
        fence();
        let a_as_seen = self.a.0.load(Relaxed);
        self.ended.reach(trial);
        a_as_seen != trial && self.b_as_seen.0.load(Relaxed) != trial
    }
}

impl Line {
    /// Waits until the line has `trial` or more, and gives what it has.
    fn reach(&self, trial: u64) -> u64 {
        loop {
            if let Some(seen) = (0..100_000).map(|_| self.0.load(Acquire)).find(|&at| at >= trial) {
                return seen;
            }
            std::thread::yield_now();
        }
    }
}
