//! Arrays of monitors, from one to far more than fit in the cache.

use std::iter;

use fastrand::Rng;

use crate::harness::crew::{Crew, waiting};
use crate::harness::{Sample, Trial};
use crate::libraries::{Monitors, contenders};
use crate::row::{Group, Param, Row};

pub fn group() -> Group {
    let row = |name, title, contenders, threads: &[usize], monitors: &[usize]| {
        Row::new(name, title, contenders)
            .param(Param::thread_counts(threads))
            .param(Param::new("monitors", monitors, 1..=100_000_000))
            .millis(20)
    };
    let random = || contenders!(at_random for Monitors);
    let rows = [
        row(
            "in-order",
            "One thread goes through an array of monitors",
            contenders!(in_order for Monitors),
            &[1],
            &[1, 16, 10_000, 10_000_000],
        ),
        row(
            "at-random",
            "One thread picks monitors at random",
            random(),
            &[1],
            &[1000, 10_000_000],
        ),
        row("shared", "Threads pick from the same monitors", random(), &[2, 8], &[4, 256, 100_000]),
        row(
            "sharded",
            "Each thread picks from its own part of the array",
            contenders!(sharded for Monitors),
            &[2, 8],
            &[256, 100_000],
        ),
    ];
    Group::wide("monitors", "1 to 10 million monitors", rows)
}

/// Each worker enters the monitors whose indices `route` gives it.
fn visit<L: Monitors, R: Iterator<Item = usize>>(
    trial: &Trial,
    route: impl Fn(usize) -> R + Sync,
) -> Sample {
    let counters: Vec<_> = (0..trial.get("monitors")).map(|_| L::new(0_u32)).collect();
    let finished = Crew::contending(trial).run(trial, |worker| {
        let counters = &counters[..];
        for index in route(worker.index) {
            if !worker.should_continue() {
                break;
            }
            let mut counter = waiting!(worker, L::lock::<u32>(&counters[index]));
            *counter = counter.wrapping_add(1);
            drop(counter);
            worker.count(1);
        }
    });
    let sum = counters.into_iter().map(L::into_inner).fold(0, u32::wrapping_add);
    assert_eq!(sum, finished.total as u32, "{} lost an update", L::NAME);
    finished.sample
}

fn picks(worker: usize, first: usize, count: usize) -> impl Iterator<Item = usize> {
    let mut random = Rng::with_seed(worker as u64);
    iter::repeat_with(move || first + random.usize(..count))
}

fn in_order<L: Monitors>(trial: &Trial) -> Sample {
    visit::<L, _>(trial, |_| (0..trial.get("monitors")).cycle())
}

fn at_random<L: Monitors>(trial: &Trial) -> Sample {
    visit::<L, _>(trial, |worker| picks(worker, 0, trial.get("monitors")))
}

/// With fewer monitors than threads, neighbours share one.
fn sharded<L: Monitors>(trial: &Trial) -> Sample {
    let (monitors, threads) = (trial.get("monitors"), trial.get("threads"));
    let each = (monitors / threads).max(1);
    visit::<L, _>(trial, |worker| picks(worker, worker * monitors / threads, each))
}
