//! Threads that hold many monitors at once, or one many times over. An operation is one entry.

use std::hint::black_box;

use crate::harness::crew::Crew;
use crate::harness::{Padded, Sample, Trial};
use crate::libraries::{Monitors, Reentrant, contenders};
use crate::row::{Group, Param, Row};

pub fn group() -> Group {
    let row = |name, title, contenders, threads, depths: &[usize]| {
        Row::new(name, title, contenders)
            .param(Param::threads(threads))
            .param(Param::new("depth", depths, 1..=2000))
            .millis(15)
    };
    let distinct = || contenders!(distinct for Monitors);
    let recursive = || contenders!(recursive for [Hotthread, ParkingLot13, ParkingLot12, Usync]);
    let rows = [
        row("nest", "Distinct monitors, one inside the other", distinct(), 1, &[1, 2, 8, 40, 1000]),
        row("nest-shared", "The same, by two threads", distinct(), 2, &[2, 40, 1000]),
        row(
            "recurse",
            "One monitor, entered again and again",
            recursive(),
            1,
            &[1, 2, 8, 40, 1000],
        ),
        row("recurse-shared", "The same, by two threads", recursive(), 2, &[2, 40]),
        row(
            "oldest-first",
            "Distinct monitors, left in the order of their entry",
            contenders!(oldest_first for Monitors),
            1,
            &[2, 40, 1000],
        ),
    ];
    Group::wide("nesting", "Nesting 1 to 1,000 deep", rows)
}

/// Repeats a descent of `depth` entries. Returns the sample and the number of descents.
fn descend<T>(
    trial: &Trial,
    scratch: impl Fn() -> T + Sync,
    descent: impl Fn(&mut T) + Sync,
) -> (Sample, u64) {
    let depth = trial.get("depth") as u64;
    let finished = Crew::contending(trial).run(trial, |worker| {
        let mut scratch = scratch();
        while worker.should_continue() {
            worker.waiting(|| descent(&mut scratch));
            worker.count(depth);
        }
    });
    (finished.sample, finished.total / depth)
}

fn new_counters<L: Monitors>(trial: &Trial) -> Vec<L::Lock<u64>> {
    (0..trial.get("depth")).map(|_| L::new(0)).collect()
}

fn check<L: Monitors>(counters: Vec<L::Lock<u64>>, descents: u64) {
    let is_right = counters.into_iter().all(|counter| L::into_inner::<u64>(counter) == descents);
    assert!(is_right, "{} lost an update", L::NAME);
}

fn distinct<L: Monitors>(trial: &Trial) -> Sample {
    #[inline(never)]
    fn enter<L: Monitors>(counters: &[L::Lock<u64>]) {
        let mut guard = L::lock::<u64>(&counters[0]);
        *guard += 1;
        if counters.len() > 1 {
            enter::<L>(&counters[1..]);
        }
    }
    let counters = new_counters::<L>(trial);
    let (sample, descents) = descend(trial, || (), |()| enter::<L>(black_box(&counters)));
    check::<L>(counters, descents);
    sample
}

fn oldest_first<L: Monitors>(trial: &Trial) -> Sample {
    let counters = new_counters::<L>(trial);
    let (sample, descents) = descend(trial, Vec::new, |guards| {
        guards.extend(counters.iter().map(L::lock::<u64>));
        guards.drain(..).for_each(|mut guard| *guard += 1);
    });
    check::<L>(counters, descents);
    sample
}

fn recursive<L: Reentrant>(trial: &Trial) -> Sample {
    #[inline(never)]
    fn enter<L: Reentrant>(counter: &L::Counter, depth: usize) {
        let guard = L::enter(counter);
        L::add(&guard);
        if depth > 1 {
            enter::<L>(black_box(counter), depth - 1);
        }
    }
    let (counter, depth) = (Padded(L::Counter::default()), trial.get("depth"));
    let (sample, descents) = descend(trial, || (), |()| enter::<L>(black_box(&counter), depth));
    let entries = L::add(&L::enter(&counter)) - 1;
    assert_eq!(entries, descents * depth as u64, "{} lost an update", L::NAME);
    sample
}
