//! Monitors that outlive their user's interest in them, or its thread.

use std::hint::black_box;
use std::sync::{Mutex, mpsc};
use std::thread;

use crate::harness::crew::{Crew, Report, waiting};
use crate::harness::{Sample, Trial};
use crate::libraries::{Monitors, contenders};
use crate::row::{Group, Param, Row};

/// Objects go down the line in batches of about this many entries, so the channels cost little.
const BATCH_ENTRIES: usize = 16_384;
const BATCHES_IN_A_CHANNEL: usize = 4;

pub fn group() -> Group {
    let runs = |values: &[usize]| Param::new("run", values, 1..=10_000_000);
    let rows = [
        Row::new(
            "handed-down",
            "New objects go down a line of threads, and each enters them `run` times",
            contenders!(handed_down for Monitors),
        )
        .param(Param::thread_counts([2, 4]))
        .param(runs(&[1, 50, 600, 5000]))
        .millis(30),
        Row::new(
            "newcomer",
            "std starts a thread, which enters a monitor `run` times and is joined",
            contenders!(newcomer for Monitors),
        )
        .param(runs(&[1, 1000, 10_000]))
        .millis(30),
    ];
    Group::wide("handoff", "Objects that change threads", rows)
}

#[inline(always)]
fn use_up<L: Monitors>(object: &L::Lock<usize>, run: usize) {
    for _ in 0..run {
        *L::lock::<usize>(black_box(object)) += 1;
    }
}

/// An operation is one entry. The channels are std's, whatever the library.
fn handed_down<L: Monitors>(trial: &Trial) -> Sample {
    let (stages, run) = (trial.get("threads"), trial.get("run"));
    let objects = BATCH_ENTRIES.div_ceil(run);
    let mut ends: Vec<_> = (0..stages).map(|_| (None, None)).collect();
    for stage in 1..stages {
        let (sender, receiver) = mpsc::sync_channel(BATCHES_IN_A_CHANNEL);
        (ends[stage - 1].1, ends[stage].0) = (Some(sender), Some(receiver));
    }
    let ends = Mutex::new(ends);
    let finished = Crew::contending(trial).run(trial, |worker| {
        let (inbox, outbox) = std::mem::take(&mut ends.lock().unwrap()[worker.index]);
        let new_batch = || (0..objects).map(|_| L::new(0)).collect::<Vec<_>>();
        while let Some(batch) = match &inbox {
            Some(inbox) => inbox.recv().ok(),
            None => worker.should_continue().then(new_batch),
        } {
            for object in &batch {
                *waiting!(worker, L::lock::<usize>(object)) += 1;
                use_up::<L>(object, run - 1);
                worker.count(run as u64);
            }
            if let Some(outbox) = &outbox {
                outbox.send(batch).expect("the next stage ends after this one");
            } else {
                let mut counts = batch.into_iter().map(L::into_inner::<usize>);
                assert!(counts.all(|count| count == stages * run), "{} lost an update", L::NAME);
            }
        }
    });
    finished.sample
}

/// An operation is one thread's life, so it includes whatever a library does to get to know it.
fn newcomer<L: Monitors>(trial: &Trial) -> Sample {
    let (object, run) = (L::new(0), trial.get("run"));
    let finished = Crew::solo(Report::Contention).run(trial, |worker| {
        while worker.should_continue() {
            worker.waiting(|| live(&|| use_up::<L>(&object, run)));
            worker.count(1);
        }
    });
    assert_eq!(L::into_inner(object), finished.total as usize * run, "{} lost an update", L::NAME);
    finished.sample
}

/// Joins by hand, since a scope doesn't wait for thread-local destructors.
fn live(body: &(dyn Fn() + Sync)) {
    thread::scope(|scope| scope.spawn(body).join().expect("the thread returns"));
}
