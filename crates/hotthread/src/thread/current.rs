//! The calling thread: its record, its handle, and what only it needs to know.

use std::cell::{Cell, Ref, RefCell};
use std::mem::ManuallyDrop;
use std::time::Duration;

use super::gate::Attachments;
use super::hooks::FlagHook;
use super::queue::Key;
use super::spin::SpinHistory;
use super::{Record, Thread, life};
use crate::sys::Moment;
use crate::sys::shim::per_thread;

/// Returns the calling thread.
///
/// A thread that this library didn't start is adopted on first use, into the group `main`. It
/// keeps the name that it has from std, if any.
///
/// ```
/// let me = hotthread::current();
/// me.set_name("conductor");
/// assert_eq!(hotthread::current().name(), "conductor");
/// ```
#[must_use]
pub fn current() -> Thread {
    Current::get().thread().clone()
}

/// What a thread keeps for itself.
pub(crate) struct Local {
    record: Cell<Option<&'static Record>>,
    thread: RefCell<Option<ManuallyDrop<Thread>>>,
    pub(super) adoption: Cell<life::Adoption>,
    /// How many calls of `uninterruptibly` it is in.
    pub(super) shields: Cell<usize>,
    /// How often it has cleared its interrupt flag.
    pub(super) interrupts_taken: Cell<u64>,
    pub(super) flag_hook: FlagHook,
    pub(super) is_in_listener: Cell<bool>,
    pub(super) attachments: Attachments,
    pub(super) spins: SpinHistory,
    pub(crate) locking: LockingHistory,
}

/// What the monitors have learnt about a thread.
pub(crate) struct LockingHistory {
    /// How many more unbiased entries it makes before it tries for a bias.
    pub(crate) entries_to_sample: Cell<u32>,
    /// What [`entries`](Self::entries) will be then.
    pub(crate) next_sample: Cell<u32>,
    /// Raised by each revocation.
    pub(crate) bias_price: Cell<u32>,
    /// When it should give way, if it is having a turn.
    pub(crate) turn_ends: Cell<Moment>,
    /// The open word that it last took over from another thread.
    pub(crate) last_shared_word: Cell<u32>,
    /// How long it holds off after a notify.
    pub(crate) reentry_delay: Cell<u32>,
    /// The monitor that it last found taken.
    pub(crate) last_collision: Cell<Key>,
    /// How many more collisions it is eager in.
    pub(crate) eager_collisions: Cell<u32>,
    /// How long it has lately taken to read a word that another core had changed.
    pub(crate) transfer_time: Cell<Duration>,
    /// When it began to measure how often it locks, and `entries` at that time.
    pub(crate) pace_mark: Cell<(Moment, u32)>,
    /// How long it spins on a monitor that stays held.
    pub(crate) spin_time: Cell<Duration>,
    /// When it began to count its exits with a real fence, and their number.
    pub(crate) fenced_exits: Cell<(Moment, u32)>,
}

impl LockingHistory {
    /// Its unbiased entries so far, modulo 2³².
    pub(crate) fn entries(&self) -> u32 {
        self.next_sample.get().wrapping_sub(self.entries_to_sample.get())
    }
}

per_thread! {
    fn local() -> &'static Local = Local {
        record: Cell::new(None),
        thread: RefCell::new(None),
        adoption: Cell::new(life::Adoption::Possible),
        shields: Cell::new(0),
        interrupts_taken: Cell::new(0),
        flag_hook: FlagHook::new(),
        is_in_listener: Cell::new(false),
        attachments: Attachments::new(),
        spins: SpinHistory::new(),
        locking: LockingHistory {
            entries_to_sample: Cell::new(1),
            next_sample: Cell::new(1),
            bias_price: Cell::new(0),
            turn_ends: Cell::new(Moment::PAST),
            last_shared_word: Cell::new(0),
            reentry_delay: Cell::new(0),
            last_collision: Cell::new(Key::from_bits(0)),
            eager_collisions: Cell::new(0),
            transfer_time: Cell::new(Duration::from_nanos(100)),
            pace_mark: Cell::new((Moment::PAST, 0)),
            spin_time: Cell::new(Duration::ZERO),
            fenced_exits: Cell::new((Moment::PAST, 0)),
        },
    };
}

/// The calling thread. It can't be sent to another.
#[derive(Clone, Copy)]
pub(crate) struct Current {
    local: &'static Local,
    record: &'static Record,
}

impl Current {
    #[inline(always)]
    pub(crate) fn get() -> Self {
        let local = local();
        Self { local, record: local.record.get().unwrap_or_else(|| life::adopt(local)) }
    }

    /// The calling thread, if it has a record already.
    #[inline(always)]
    pub(crate) fn existing() -> Option<Self> {
        Self::existing_in(local())
    }

    #[inline(always)]
    pub(crate) fn existing_in(local: &'static Local) -> Option<Self> {
        Some(Self { local, record: local.record.get()? })
    }

    pub(super) fn install(thread: Thread, record: &'static Record) {
        let local = local();
        local.thread.replace(Some(ManuallyDrop::new(thread)));
        local.record.set(Some(record));
    }

    pub(super) fn uninstall(self) -> Option<Thread> {
        self.local.record.set(None);
        self.local.thread.take().map(ManuallyDrop::into_inner)
    }

    #[inline(always)]
    pub(crate) fn record(self) -> &'static Record {
        self.record
    }

    #[inline(always)]
    pub(crate) fn local(self) -> &'static Local {
        self.local
    }

    #[inline]
    pub(crate) fn thread(self) -> Ref<'static, Thread> {
        Ref::map(self.local.thread.borrow(), |thread| {
            thread.as_deref().expect("a thread with a record has a handle")
        })
    }
}
