//! Locks that no two threads want at once.

use std::hint::black_box;

use crate::harness::crew::{Crew, Report};
use crate::harness::{Padded, Sample, Trial, baton, nanos};
use crate::libraries::{Monitors, contenders};
use crate::row::{Cases, Group, Param, Row};

/// Operations between two looks at the stop signal.
const BATCH: u64 = 1000;

pub fn group() -> Group {
    let turns = |name, title, runs: Vec<usize>| {
        Row::new(name, title, contenders!(turns for Monitors, "Uncontended.turns"))
            .param(Param::new("entries", [16_384], 1..=10_000_000))
            .param(Param::new("run", runs, 1..=10_000_000))
    };
    let rows = vec![
        Row::new(
            "relock",
            "One thread relocks one monitor",
            contenders!(relock for Monitors, "Uncontended.relock"),
        )
        .target(6.0, 10.0),
        Row::new(
            "create",
            "Create, lock once, drop",
            contenders!(create for Monitors, "Uncontended.create"),
        )
        .target(1.5, 2.0),
        turns("turns", "Monitors that two threads use in turn, never at once", vec![1])
            .target(1.5, 2.0),
        turns("worst-run", "The same, at the run length that is worst for a bias", run_lengths())
            .cases(Cases::Worst)
            .millis(8)
            .target(1.2, 2.0),
    ];
    Group { name: "uncontended", title: "Locks without contention", rows }
}

/// A run that ends just past a threshold pays for a bias and gets nothing from it. Thresholds tend
/// to be powers of two, and the round numbers cover some of the ground between them.
fn run_lengths() -> Vec<usize> {
    let mut lengths = vec![1, 2, 100, 1500, 3000, 6000, 12_000, 100_000];
    lengths.extend((1..=16).map(|power| (1 << power) + 2));
    lengths.sort_unstable();
    lengths
}

/// `black_box` keeps the compiler from carrying anything over from one entry to the next.
#[inline(always)]
fn increment<L: Monitors>(counter: &L::Lock<u64>) {
    *L::lock(black_box(counter)) += 1;
}

pub(super) fn relock<L: Monitors>(trial: &Trial) -> Sample {
    let counter = Padded(L::new(0));
    let finished = Crew::solo(Report::Time).run(trial, |worker| {
        let counter = &*counter;
        while worker.should_continue() {
            for _ in 0..BATCH {
                increment::<L>(counter);
            }
            worker.count(BATCH);
        }
    });
    assert_eq!(*L::lock(&*counter), finished.total, "{} lost an update", L::NAME);
    finished.sample
}

pub(super) fn create<L: Monitors>(trial: &Trial) -> Sample {
    let finished = Crew::solo(Report::Time).run(trial, |worker| {
        let mut sum = 0;
        while worker.should_continue() {
            for _ in 0..BATCH {
                let fresh = L::new(1);
                sum += *L::lock::<u64>(black_box(&fresh));
            }
            worker.count(BATCH);
        }
        sum
    });
    assert_eq!(finished.outputs, [finished.total], "{} lost a value", L::NAME);
    finished.sample
}

/// Gives every library the same stride through an array.
#[repr(align(16))]
struct Slot<T>(T);

/// In its turn, a thread enters each monitor `run` times running, and there are enough monitors to
/// make a turn `entries` long. They are new, so the time includes learning the pattern.
fn turns<L: Monitors>(trial: &Trial) -> Sample {
    let run = trial.get("run");
    let monitors = trial.get("entries").div_ceil(run);
    let counters: Vec<_> = (0..monitors).map(|_| Slot(L::new(0))).collect();
    let turns = baton::take_turns(trial.duration, || {
        for Slot(counter) in &counters {
            for _ in 0..run {
                increment::<L>(counter);
            }
        }
    });
    let entries_each = turns.count * run as u64;
    for Slot(counter) in &counters {
        assert_eq!(*L::lock(counter), entries_each, "{} lost an update", L::NAME);
    }
    Sample::of(nanos(turns.inside) / (entries_each as f64 * monitors as f64))
}
