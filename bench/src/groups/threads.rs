//! Parking, interrupting, starting and sleeping.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread;
use std::time::{Duration, Instant};

use crate::harness::crew::{Crew, Report};
use crate::harness::{Padded, Sample, Trial, median, nanos};
use crate::libraries::{Threads, contenders};
use crate::row::{Group, Param, Row};

pub fn group() -> Group {
    let rows = vec![
        Row::new("park", "park/unpark round trip", contenders!(park for Threads, "Threads.park"))
            .target(5.0, 100.0),
        Row::new(
            "interrupt",
            "Interrupt a sleeper and back (std: unpark)",
            contenders!(interrupt for Threads, "Threads.interrupt"),
        )
        .target(1.0, 2.0),
        Row::new(
            "spawn",
            "Start and join a real, new OS thread",
            contenders!(spawn for Threads, "Threads.spawn"),
        )
        .millis(100)
        .target(0.9, 1.2),
        Row::new(
            "sleep",
            "How late a 1 ms sleep ends",
            contenders!(sleep for Threads, "Threads.sleep"),
        )
        .param(Param::new("micros", [1000], 1..=1_000_000))
        .millis(100)
        .target(1.5, 2.2),
    ];
    Group { name: "threads", title: "Threads", rows }
}

fn park<L: Threads>(trial: &Trial) -> Sample {
    rally::<L>(trial, L::park, L::unpark)
}

fn interrupt<L: Threads>(trial: &Trial) -> Sample {
    rally::<L>(trial, L::sleep_until_interrupted, L::interrupt)
}

/// Two threads wake each other in turn. Each calls `block` at least once a turn.
fn rally<L: Threads>(
    trial: &Trial,
    block: impl Fn() + Sync,
    wake: impl Fn(&L::Thread) + Sync,
) -> Sample {
    const OVER: u64 = u64::MAX;
    let players = [OnceLock::new(), OnceLock::new()];
    let hits = Padded(AtomicU64::new(0));
    let crew = Crew { threads: 2, counts_per_operation: 2, report: Report::Contention };
    let finished = crew.run(trial, |worker| {
        let side = worker.index;
        players[side].get_or_init(L::current);
        // Blocking here could use up the first wake-up.
        while players[1 - side].get().is_none() {
            thread::yield_now();
        }
        let partner = players[1 - side].wait();
        if side == 1 {
            wake(partner);
        }
        let mut expected = side as u64;
        loop {
            let seen = worker.waiting(|| {
                loop {
                    block();
                    let seen = hits.load(Acquire);
                    if seen >= expected {
                        break seen;
                    }
                }
            });
            if seen == OVER {
                break;
            }
            assert_eq!(seen, expected, "{} let a thread play out of turn", L::NAME);
            let next = if worker.should_continue() { seen + 1 } else { OVER };
            hits.store(next, Release);
            wake(partner);
            if next == OVER {
                break;
            }
            expected += 2;
            worker.count(1);
        }
    });
    finished.sample
}

fn spawn<L: Threads>(trial: &Trial) -> Sample {
    thread_local!(static HAS_RUN: Cell<bool> = const { Cell::new(false) });
    let finished = Crew::solo(Report::Processor).run(trial, |worker| {
        while worker.should_continue() {
            let was_used = L::spawn_and_join(|| HAS_RUN.replace(true));
            assert!(!was_used, "{} reused a thread", L::NAME);
            worker.count(1);
        }
    });
    finished.sample
}

/// The time is the median lateness. Processor time shows whether punctuality came from spinning.
fn sleep<L: Threads>(trial: &Trial) -> Sample {
    let asked = Duration::from_micros(trial.get("micros") as u64);
    let finished = Crew::solo(Report::Processor).run(trial, |worker| {
        let mut lateness = Vec::new();
        while worker.should_continue() {
            let start = Instant::now();
            L::sleep(asked);
            let slept = start.elapsed();
            assert!(slept >= asked, "{} slept for {slept:?} of {asked:?}", L::NAME);
            lateness.push(nanos(slept - asked));
            worker.count(1);
        }
        lateness
    });
    let time = median(finished.outputs.concat()).expect("the window waits for one sleep");
    Sample { time, ..finished.sample }
}
