//! Many live threads on one monitor.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hotthread::{Builder, Interrupted, Monitor, Thread, ThreadGroup};

const SIZES: [usize; 2] = [1_000, 10_000];
const PHASES: [&str; 3] = ["start and wait", "wake and wait again", "interrupt and join"];
/// The fastest round counts, as noise only adds time.
const ROUNDS: usize = 5;
/// Linear growth is 10 times and quadratic is 100. A large crowd also outgrows the caches.
const MOST_GROWTH: f64 = 40.0;

pub(crate) fn check() -> Result<()> {
    let mut best = [[Duration::MAX; PHASES.len()]; SIZES.len()];
    for _ in 0..ROUNDS {
        for (best, size) in best.iter_mut().zip(SIZES) {
            let times = round(size).with_context(|| format!("a crowd of {size} threads failed"))?;
            best.iter_mut().zip(times).for_each(|(best, time)| *best = time.min(*best));
        }
    }
    println!("{:<24}{:>10}{:>10}{:>9}", "threads on one monitor", SIZES[0], SIZES[1], "growth");
    let mut superlinear = Vec::new();
    for ((phase, small), large) in PHASES.into_iter().zip(best[0]).zip(best[1]) {
        let growth = large.div_duration_f64(small);
        println!("{phase:<24}{small:>10.1?}{large:>10.1?}{growth:>8.1}x");
        if growth > MOST_GROWTH {
            superlinear.push(phase);
        }
    }
    ensure!(superlinear.is_empty(), "grew more than {MOST_GROWTH} times: {superlinear:?}");
    Ok(())
}

struct Crowd {
    size: usize,
    /// How many waits have begun.
    waits: Monitor<usize>,
    leader: Thread,
}

impl Crowd {
    fn wait_until_interrupted(&self) -> Interrupted {
        let mut waits = self.waits.lock();
        loop {
            *waits += 1;
            if waits.is_multiple_of(self.size) {
                self.leader.unpark();
            }
            if let Err(interrupted) = waits.wait() {
                return interrupted;
            }
        }
    }
}

/// Times each phase once.
fn round(size: usize) -> Result<[Duration; PHASES.len()]> {
    let crowd = Arc::new(Crowd { size, waits: Monitor::new(0), leader: hotthread::current() });
    let group = ThreadGroup::new("crowd");
    let mut start = Instant::now();
    let mut lap = || std::mem::replace(&mut start, Instant::now()).elapsed();

    for _ in 0..size {
        let (crowd, member) = (Arc::clone(&crowd), Builder::new().group(&group));
        member.stack_size(crate::STACK).spawn(move || crowd.wait_until_interrupted())?;
    }
    hotthread::park();
    let started = lap();

    crowd.waits.lock().notify_all();
    hotthread::park();
    let woken = lap();

    group.interrupt();
    group.join()?;
    let joined = lap();

    let waits = *crowd.waits.lock();
    ensure!(waits == 2 * size, "there were {waits} waits, and not two for each thread");
    Ok([started, woken, joined])
}
