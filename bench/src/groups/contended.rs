//! Threads that fight over one lock.

use std::hint::black_box;

use crate::harness::crew::{Crew, waiting};
use crate::harness::work::Work;
use crate::harness::{Padded, Sample, Trial};
use crate::libraries::{Monitors, contenders};
use crate::row::{FAIR_SHARE, Figure, Group, Param, Row};

pub fn group() -> Group {
    let fight = |name, title, threads| {
        Row::new(name, title, contenders!(fight for Monitors, "Contended.fight"))
            .param(Param::threads(threads))
    };
    // Where threads outnumber processors, shares mean little until each has had many time slices.
    let rows = vec![
        fight("fight-2", "2 threads fight over an empty critical section", 2).target(2.0, 3.0),
        fight("fight-16", "16 threads, the same", 16).millis(200).target(1.7, 2.3),
        Row::new(
            "work",
            "4 threads, with work inside the lock and outside",
            contenders!(work for Monitors, "Contended.work"),
        )
        .param(Param::threads(4))
        .param(Param::new("inside", [30], 0..=1_000_000))
        .param(Param::new("outside", [90], 0..=1_000_000))
        .millis(100)
        .target(1.0, 1.5),
        fight("fairness", "The least-served of 8 contenders, against an even share", 8)
            .figure(Figure::LeastServed)
            .millis(200)
            .target(FAIR_SHARE, 0.9),
    ];
    Group { name: "contended", title: "Contended locks", rows }
}

pub(super) fn fight<L: Monitors>(trial: &Trial) -> Sample {
    let counter = Padded(L::new(0_u64));
    let finished = Crew::contending(trial).run(trial, |worker| {
        let counter = &*counter;
        while worker.should_continue() {
            *waiting!(worker, L::lock::<u64>(black_box(counter))) += 1;
            worker.count(1);
        }
    });
    assert_eq!(*L::lock(&*counter), finished.total, "{} lost an update", L::NAME);
    finished.sample
}

struct Shared {
    entries: u64,
    value: u64,
}

/// Each piece of work starts from the last one's result, so the processor cannot overlap them.
fn work<L: Monitors>(trial: &Trial) -> Sample {
    let [inside, outside] = ["inside", "outside"].map(|name| Work::lasting(trial.get(name)));
    let lock = Padded(L::new(Shared { entries: 0, value: 1 }));
    let finished = Crew::contending(trial).run(trial, |worker| {
        let (lock, mut own) = (&*lock, 0);
        while worker.should_continue() {
            let mut shared = waiting!(worker, L::lock::<Shared>(black_box(lock)));
            own = inside.on(shared.value ^ own);
            shared.value = own;
            shared.entries += 1;
            drop(shared);
            own = black_box(outside.on(black_box(own)));
            worker.count(1);
        }
    });
    assert_eq!(L::lock(&*lock).entries, finished.total, "{} lost an update", L::NAME);
    finished.sample
}
