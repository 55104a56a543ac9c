//! Replies that go on until the client has had enough.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::recorder::{self, Interest, Recorder};
use crate::attach::wire::{Contention, Sample, Stint, TraceMessage};
use crate::inspect;

/// How often a recorder's buffer is emptied.
const TICK: Duration = Duration::from_millis(20);
/// How many stints are handled before other clients get their turn.
const BATCH: usize = 4096;

pub(super) struct Feed {
    recorder: Recorder,
    kind: Kind,
    due: Instant,
    has_ended: bool,
}

enum Kind {
    Trace,
    Watch(Tally),
}

#[derive(PartialEq, Eq)]
pub(super) enum Supply {
    Open,
    Exhausted,
}

impl Feed {
    pub(super) fn trace(capacity: usize, out: &mut Vec<u8>) -> Self {
        let recorder = Recorder::start(Interest::All, capacity);
        write_line(out, &TraceMessage::Begin(recorder::now()));
        Self { recorder, kind: Kind::Trace, due: Instant::now(), has_ended: false }
    }

    pub(super) fn watch(period: Duration, out: &mut Vec<u8>) -> Self {
        let recorder = Recorder::start(Interest::LockWaits, 16 * BATCH);
        let mut tally = Tally::new(period);
        tally.report(&recorder, out);
        Self { recorder, kind: Kind::Watch(tally), due: Instant::now(), has_ended: false }
    }

    pub(super) fn due(&self) -> Instant {
        self.due
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub(super) fn end(&mut self, out: &mut Vec<u8>) {
        if let Kind::Trace = self.kind {
            // Recording outlasts the snapshot, so a wait is in one or the other.
            let at = recorder::now();
            write_line(out, &TraceMessage::End { at, snapshot: inspect::snapshot() });
        }
        self.recorder.stop();
        (self.due, self.has_ended) = (Instant::now(), true);
    }

    /// Called only when the client has taken all that came before, so a slow one loses stints
    /// rather than costing memory.
    pub(super) fn refill(&mut self, out: &mut Vec<u8>) -> Supply {
        if Instant::now() < self.due {
            return Supply::Open;
        }
        let stints: Vec<_> = self.recorder.drain().take(BATCH).collect();
        let is_drained = stints.len() < BATCH;
        match &mut self.kind {
            Kind::Trace => {
                write_line(out, &TraceMessage::Batch { stints, dropped: self.recorder.dropped() });
            }
            Kind::Watch(tally) => {
                stints.into_iter().for_each(|stint| tally.count(stint));
                if recorder::now() - tally.period_began >= tally.period.as_nanos() as u64 {
                    tally.report(&self.recorder, out);
                }
            }
        }
        self.due = Instant::now() + if is_drained { TICK } else { Duration::ZERO };
        if is_drained && self.has_ended { Supply::Exhausted } else { Supply::Open }
    }
}

/// Sums up the waits for each lock, a period at a time.
struct Tally {
    period: Duration,
    watch_began: u64,
    period_began: u64,
    locks: HashMap<u64, Contention>,
    /// Waits for locks that there was no room for.
    uncounted: u64,
}

impl Tally {
    const MOST_COUNTED: usize = 1 << 14;
    const MOST_REPORTED: usize = 100;

    fn new(period: Duration) -> Self {
        let now = recorder::now();
        Self { period, watch_began: now, period_began: now, locks: HashMap::new(), uncounted: 0 }
    }

    fn count(&mut self, stint: Stint) {
        let Some((lock, until)) = stint.pause.and_then(|pause| Some((pause.object?, pause.until)))
        else {
            return;
        };
        if self.locks.len() == Self::MOST_COUNTED && !self.locks.contains_key(&lock.address) {
            self.uncounted += 1;
            return;
        }
        let entry = self.locks.entry(lock.address);
        let sums = entry.or_insert(Contention { lock, waits: 0, waited: 0, longest: 0 });
        let length_since = |start: u64| until.saturating_sub(stint.stopped.max(start));
        sums.waits += 1;
        sums.waited += length_since(self.period_began);
        sums.longest = sums.longest.max(length_since(self.watch_began));
    }

    fn report(&mut self, recorder: &Recorder, out: &mut Vec<u8>) {
        let mut locks: Vec<_> = self.locks.drain().map(|(_, sums)| sums).collect();
        locks.sort_unstable_by_key(|sums| Reverse(sums.waited));
        locks.truncate(Self::MOST_REPORTED);
        self.period_began = recorder::now();
        let (snapshot, dropped) = (inspect::snapshot(), recorder.dropped() + self.uncounted);
        write_line(out, &Sample { at: self.period_began, snapshot, locks, dropped });
    }
}

fn write_line(out: &mut Vec<u8>, message: &impl Serialize) {
    serde_json::to_writer(&mut *out, message).expect("a message has only strings for keys");
    out.push(b'\n');
}
