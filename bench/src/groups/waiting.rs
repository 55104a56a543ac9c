//! `wait` and `notify`. Everybody notifies with the lock held, as a monitor requires.

use std::collections::VecDeque;
use std::thread;
use std::time::Duration;

use crate::harness::crew::{Crew, Report, Worker};
use crate::harness::{Padded, Sample, Trial};
use crate::libraries::{Monitor, Monitors, contenders};
use crate::row::{Group, Param, Row};

pub fn group() -> Group {
    let rows = vec![
        Row::new(
            "ping-pong",
            "wait/notify round trip, 2 threads",
            contenders!(ping_pong for Monitors, "Waiting.pingPong"),
        )
        .target(1.0, 2.0),
        Row::new(
            "buffer",
            "Bounded buffer, 4 producers and 4 consumers, notify_all",
            contenders!(buffer for Monitors, "Waiting.buffer"),
        )
        .param(Param::threads(4))
        .param(Param::new("capacity", [16], 1..=1_000_000))
        .millis(150)
        .target(1.0, 2.0),
        Row::new(
            "barrier",
            "Barrier of 32 threads on notify_all, a round",
            contenders!(barrier for Monitors, "Waiting.barrier"),
        )
        .param(Param::threads(32))
        .target(1.3, 2.0),
        Row::new(
            "wake-cost",
            "Processor time per wake-up, when woken once a millisecond",
            contenders!(wake_cost for Monitors, "Waiting.wakeCost"),
        )
        .param(Param::new("micros", [1000], 1..=1_000_000))
        .millis(100)
        .target(0.9, 1.0),
    ];
    Group { name: "waiting", title: "Waiting and notifying", rows }
}

/// A count that one thread may declare final.
#[derive(Default)]
struct Progress {
    count: u64,
    is_over: bool,
}

pub(super) fn ping_pong<L: Monitors>(trial: &Trial) -> Sample {
    let hits = Padded(Monitor::<L, _>::new(Progress::default()));
    let crew = Crew { threads: 2, counts_per_operation: 2, report: Report::Contention };
    let finished = crew.run(trial, |worker| {
        let side = worker.index as u64;
        let is_mine = |hits: &Progress| hits.count % 2 == side || hits.is_over;
        loop {
            let mut guard = worker.waiting(|| hits.wait_until(hits.lock(), is_mine));
            if guard.is_over {
                break;
            }
            guard.count += 1;
            guard.is_over = !worker.should_continue();
            hits.notify(&mut guard);
            drop(guard);
            worker.count(1);
        }
    });
    assert_eq!(hits.lock().count, finished.total, "{} lost a hit", L::NAME);
    finished.sample
}

struct Buffer {
    items: VecDeque<u64>,
    capacity: usize,
    producers: usize,
}

/// `threads` is the number on each side. Even workers produce, and odd ones consume.
fn buffer<L: Monitors>(trial: &Trial) -> Sample {
    let (producers, capacity) = (trial.get("threads"), trial.get("capacity"));
    let items = VecDeque::with_capacity(capacity);
    let buffer = Padded(Monitor::<L, _>::new(Buffer { items, capacity, producers }));
    let crew = Crew { threads: 2 * producers, counts_per_operation: 2, report: Report::Contention };
    let finished = crew.run(trial, |worker| match worker.index % 2 {
        0 => produce(&buffer, worker),
        _ => consume(&buffer, worker).wrapping_neg(),
    });
    let unaccounted = finished.outputs.into_iter().fold(0, u64::wrapping_add);
    assert_eq!(unaccounted, 0, "{} lost or repeated an item", L::NAME);
    finished.sample
}

/// Returns the sum of the items put.
fn produce<L: Monitors>(buffer: &Monitor<L, Buffer>, worker: &mut Worker) -> u64 {
    let has_room = |buffer: &Buffer| buffer.items.len() < buffer.capacity;
    let (mut item, mut sum) = (0, 0_u64);
    while worker.should_continue() {
        item += 1;
        let mut guard = worker.waiting(|| buffer.wait_until(buffer.lock(), has_room));
        guard.items.push_back(item);
        buffer.notify_all(&mut guard);
        drop(guard);
        sum = sum.wrapping_add(item);
        worker.count(1);
    }
    let mut guard = buffer.lock();
    guard.producers -= 1;
    buffer.notify_all(&mut guard);
    sum
}

/// Returns the sum of the items taken.
fn consume<L: Monitors>(buffer: &Monitor<L, Buffer>, worker: &mut Worker) -> u64 {
    let has_news = |buffer: &Buffer| !buffer.items.is_empty() || buffer.producers == 0;
    let mut sum = 0_u64;
    loop {
        let mut guard = worker.waiting(|| buffer.wait_until(buffer.lock(), has_news));
        let Some(item) = guard.items.pop_front() else { return sum };
        buffer.notify_all(&mut guard);
        drop(guard);
        sum = sum.wrapping_add(item);
        worker.count(1);
    }
}

#[derive(Default)]
struct Barrier {
    arrived: usize,
    rounds: Progress,
}

pub(super) fn barrier<L: Monitors>(trial: &Trial) -> Sample {
    let threads = trial.get("threads");
    let barrier = Padded(Monitor::<L, _>::new(Barrier::default()));
    let arrive = |is_final: bool| {
        let mut guard = barrier.lock();
        let round = guard.rounds.count;
        guard.arrived += 1;
        if guard.arrived == threads {
            *guard =
                Barrier { arrived: 0, rounds: Progress { count: round + 1, is_over: is_final } };
            barrier.notify_all(&mut guard);
        }
        barrier.wait_until(guard, |barrier| barrier.rounds.count != round).rounds.is_over
    };
    let crew = Crew { threads, counts_per_operation: threads, report: Report::Contention };
    let finished = crew.run(trial, |worker| {
        let mut is_over = false;
        while !is_over {
            let is_final = !worker.should_continue();
            is_over = worker.waiting(|| arrive(is_final));
            worker.count(1);
        }
    });
    let arrivals = barrier.lock().rounds.count * threads as u64;
    assert_eq!(arrivals, finished.total, "{} let a thread miss a round", L::NAME);
    finished.sample
}

/// Counts the processor time of both threads. The waker sleeps in std, whatever the library.
fn wake_cost<L: Monitors>(trial: &Trial) -> Sample {
    let interval = Duration::from_micros(trial.get("micros") as u64);
    let ticks = Padded(Monitor::<L, _>::new(Progress::default()));
    let wake = |worker: &mut Worker| loop {
        thread::sleep(interval);
        let mut guard = ticks.lock();
        guard.count += 1;
        guard.is_over = !worker.should_continue();
        ticks.notify(&mut guard);
        if guard.is_over {
            break guard.count;
        }
    };
    let be_woken = |worker: &mut Worker| {
        let mut guard = ticks.lock();
        while !guard.is_over {
            let seen = guard.count;
            guard = ticks.wait_until(guard, |ticks| ticks.count != seen);
            worker.count(1);
        }
        guard.count
    };
    let crew = Crew { threads: 2, counts_per_operation: 1, report: Report::Processor };
    let finished =
        crew.run(trial, |worker| if worker.index == 0 { wake(worker) } else { be_woken(worker) });
    assert_eq!(finished.outputs[0], finished.outputs[1], "{} lost a tick", L::NAME);
    Sample::of(finished.sample.processor.expect("it was asked for"))
}
