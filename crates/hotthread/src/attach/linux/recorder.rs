//! Turns events into stints, in a bounded buffer that never makes the program's threads wait.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::Thread;
use crate::attach::wire::{Pause, Stint};
use crate::events::{self, Event, Lock, Obstacle, Subscription};
use crate::inspect::{Object, WaitKind};
use crate::thread::fork::Generation;

/// Which stints are kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Interest {
    All,
    LockWaits,
}

pub(super) struct Recorder {
    subscription: Option<Subscription>,
    stints: Receiver<Stint>,
    dropped: Arc<AtomicU64>,
}

impl Recorder {
    pub(super) fn start(interest: Interest, capacity: usize) -> Self {
        static RECORDERS: AtomicU64 = AtomicU64::new(0);

        EPOCH.get_or_init(Instant::now);
        let (buffer, stints) = mpsc::sync_channel(capacity);
        let dropped = Arc::default();
        let listener = Listener {
            number: RECORDERS.fetch_add(1, Relaxed) + 1,
            generation: Generation::current(),
            interest,
            buffer,
            dropped: Arc::clone(&dropped),
        };
        let subscription = events::subscribe(move |thread, event| listener.hear(thread, event));
        Self { subscription: Some(subscription), stints, dropped }
    }

    /// Leaves what is in the buffer.
    pub(super) fn stop(&mut self) {
        self.subscription = None;
    }

    pub(super) fn drain(&self) -> impl Iterator<Item = Stint> {
        self.stints.try_iter()
    }

    pub(super) fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }
}

static EPOCH: OnceLock<Instant> = OnceLock::new();

/// The time on the clock of all recorders.
pub(super) fn now() -> u64 {
    EPOCH.get().map_or(0, |epoch| epoch.elapsed().as_nanos() as u64)
}

/// What a thread remembers between events, for all recorders. Whatever is out of date is from
/// before the recorders that now run, so it reads as "before the trace".
struct Memory {
    resumed: Cell<u64>,
    /// The `began` and `stopped` of the stint whose pause is under way.
    run: Cell<(u64, u64)>,
    /// The newest recorder that was told the thread's name.
    known_to: Cell<u64>,
}

thread_local! {
    static MEMORY: Memory =
        const { Memory { resumed: Cell::new(0), run: Cell::new((0, 0)), known_to: Cell::new(0) } };
}

struct Listener {
    number: u64,
    generation: Generation,
    interest: Interest,
    buffer: SyncSender<Stint>,
    dropped: Arc<AtomicU64>,
}

impl Listener {
    fn hear(&self, thread: &Thread, event: &Event<'_>) {
        // In the child of a fork, a vanished thread may have left the buffer half written.
        if self.generation != Generation::current() {
            return;
        }
        let Some(turn) = Turn::of(event) else { return };
        let is_for_lock =
            matches!(event, Event::ContendedEnter { .. } | Event::ContendedEntered { .. });
        if self.interest == Interest::LockWaits && !is_for_lock {
            return;
        }
        let now = now();
        MEMORY.with(|memory| match turn {
            Turn::Start => memory.resumed.set(now),
            Turn::Block => memory.run.set((memory.resumed.get(), now)),
            Turn::Resume(kind, lock) => {
                memory.resumed.set(now);
                let pause = Pause { kind, object: lock.map(object), until: now };
                self.record(thread, memory, memory.run.get(), Some(pause));
            }
            Turn::End => self.record(thread, memory, (memory.resumed.get(), now), None),
        });
    }

    fn record(&self, thread: &Thread, memory: &Memory, run: (u64, u64), pause: Option<Pause>) {
        let is_new = self.interest == Interest::All && memory.known_to.get() < self.number;
        let (name, (began, stopped)) = (is_new.then(|| thread.name()), run);
        match self.buffer.try_send(Stint { thread: thread.id(), name, began, stopped, pause }) {
            Ok(()) if is_new => memory.known_to.set(self.number),
            Ok(()) => {}
            Err(_) => _ = self.dropped.fetch_add(1, Relaxed),
        }
    }
}

/// A change in what a thread is doing.
#[derive(Clone, Copy)]
enum Turn {
    Start,
    Block,
    Resume(WaitKind, Option<Lock>),
    End,
}

impl Turn {
    fn of(event: &Event<'_>) -> Option<Self> {
        Some(match *event {
            Event::ThreadStart => Self::Start,
            Event::ThreadEnd => Self::End,
            Event::ContendedEnter { .. }
            | Event::SleepBegin { .. }
            | Event::ParkBegin { .. }
            | Event::Wait { .. }
            | Event::Block { .. } => Self::Block,
            Event::ContendedEntered { lock, .. } => {
                Self::Resume(WaitKind::MonitorEnter, Some(lock))
            }
            Event::SleepEnd { .. } => Self::Resume(WaitKind::Sleep, None),
            Event::ParkEnd => Self::Resume(WaitKind::Park, None),
            Event::Waited { lock, .. } => Self::Resume(WaitKind::MonitorWait, Some(lock)),
            Event::Unblock { on } => match on {
                Obstacle::Join(_) => Self::Resume(WaitKind::Join, None),
                Obstacle::Object(lock) => Self::Resume(WaitKind::Condition, Some(lock)),
                Obstacle::Io => Self::Resume(WaitKind::Io, None),
                Obstacle::Wakeup => Self::Resume(WaitKind::Condition, None),
            },
            _ => return None,
        })
    }
}

fn object(lock: Lock) -> Object {
    Object { address: lock.address() as u64, type_name: Some(lock.type_name().into()) }
}
