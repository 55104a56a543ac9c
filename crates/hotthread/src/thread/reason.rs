//! What a blocked thread waits for, as it tells those who inspect it.

use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::events::Lock;
use super::queue::Key;
use super::status::{Activity, Reading};
use super::{Record, ThreadId};
use crate::sys::Moment;

/// Gives the name of a lock's type. A function fits in one atomic, and costs nothing until called.
pub(crate) type Label = fn() -> &'static str;

/// Why a thread goes through the door.
#[derive(Clone, Copy)]
pub(crate) struct Reason {
    pub(super) activity: Activity,
    subject: u64,
    label: Option<Label>,
}

impl Reason {
    #[inline]
    pub(crate) fn plain(activity: Activity) -> Self {
        Self { activity, subject: 0, label: None }
    }

    /// A wait for the object with this key. Whoever lists the key as held owns that object.
    #[inline]
    pub(crate) fn on(activity: Activity, object: Key, label: Label) -> Self {
        Self { activity, subject: object.to_bits() as u64, label: Some(label) }
    }

    pub(crate) fn activity(self) -> Activity {
        self.activity
    }

    #[inline]
    pub(super) fn lock(self) -> Option<Lock> {
        Some(Lock::new(Key::from_bits(self.subject as usize), self.label?))
    }

    pub(super) fn joined(self) -> Option<ThreadId> {
        (self.activity == Activity::Joining).then(|| ThreadId::from_number(self.subject))
    }

    pub(super) fn joining(thread: ThreadId) -> Self {
        Self { activity: Activity::Joining, subject: thread.get(), label: None }
    }
}

/// What can end a sleep in the door, apart from what is waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Escape {
    None,
    Interrupt,
    /// The call's own, or a cancellation's.
    Deadline,
}

impl Escape {
    const ALL: [Self; 3] = [Self::None, Self::Interrupt, Self::Deadline];
}

/// The rest of a thread's reason, beside the activity in its status. Only the thread writes it,
/// before it publishes that activity. No wake-up depends on it, so its atomics are std's own.
#[repr(align(64))]
pub(crate) struct Notice {
    /// Counts the thread's blocking calls, to tell one long wait from two alike.
    episode: std::sync::atomic::AtomicU64,
    /// An object's address, or the id of a thread that is joined.
    subject: std::sync::atomic::AtomicU64,
    label: AtomicPtr<()>,
    /// Where a collector has moved the subject to, or null.
    moved_to: AtomicPtr<()>,
    /// `Moment::NEVER` while the thread still spins, as the clock is too slow for that.
    since: std::sync::atomic::AtomicU64,
    /// For each [`Escape`], the last episode in which it slept with that one.
    slept: [std::sync::atomic::AtomicU64; Escape::ALL.len()],
    /// A `fn()` that another thread wants it to call, or null. Any thread may write this one.
    errand: AtomicPtr<()>,
    #[cfg(feature = "stacks")]
    pub(crate) perch: crate::sys::Perch,
}

impl Notice {
    pub(super) fn new() -> Self {
        Self {
            episode: 0.into(),
            subject: 0.into(),
            label: AtomicPtr::default(),
            moved_to: AtomicPtr::default(),
            since: 0.into(),
            slept: Default::default(),
            errand: AtomicPtr::default(),
            #[cfg(feature = "stacks")]
            perch: Default::default(),
        }
    }

    #[inline]
    pub(super) fn post(&self, reason: Reason) {
        // Release: a reader that sees the new episode no longer sees the old activity.
        self.episode.store(self.episode.load(Relaxed) + 1, Release);
        // A reader that sees any of the new reason also sees the new episode.
        std::sync::atomic::fence(Release);
        self.subject.store(reason.subject, Relaxed);
        self.label.store(reason.label.map_or(std::ptr::null_mut(), |f| f as *mut ()), Relaxed);
        self.since.store(Moment::NEVER.to_bits(), Relaxed);
        self.moved_to.store(std::ptr::null_mut(), Relaxed);
    }

    /// Called by a collector, while the thread is stopped.
    pub(crate) fn move_subject(&self, new: *mut ()) {
        self.subject.store(new.addr() as u64, Relaxed);
        self.moved_to.store(new, Relaxed);
    }

    #[inline]
    pub(crate) fn moved_to(&self) -> *mut () {
        self.moved_to.load(Relaxed)
    }

    /// The object of the latest blocking call, which the caller knows to have one.
    pub(crate) fn object(&self) -> Key {
        Key::from_bits(self.subject.load(Relaxed) as usize)
    }

    /// That object, with its type.
    pub(crate) fn lock(&self) -> Option<Lock> {
        Some(Lock::new(self.object(), self.label()?))
    }

    fn label(&self) -> Option<Label> {
        // SAFETY: only `post` writes the pointer, with null or a `Label`.
        unsafe { std::mem::transmute::<*mut (), Option<Label>>(self.label.load(Relaxed)) }
    }

    /// Notes the first reading of the clock in this episode.
    #[inline]
    pub(super) fn stamp(&self, now: Moment) {
        self.since.store(self.since.load(Relaxed).min(now.to_bits()), Relaxed);
    }

    /// Called by the thread each time it is about to sleep in the door. It keeps the result until
    /// it wakes, and its stack can be read meanwhile from the caller's frame outwards.
    #[inline(always)]
    #[must_use]
    pub(super) fn before_sleep(&self, escape: Escape) -> impl Sized {
        self.prepare_to_sleep(escape);
        #[cfg(feature = "stacks")]
        self.perch.land()
    }

    fn prepare_to_sleep(&self, escape: Escape) {
        self.slept[escape as usize].store(self.episode.load(Relaxed), Relaxed);
        if cfg!(feature = "stacks") && !self.errand.load(Relaxed).is_null() {
            let errand = self.errand.swap(std::ptr::null_mut(), Relaxed);
            // SAFETY: only `set_errand` writes anything but null, and that is a `fn()`.
            unsafe { std::mem::transmute::<*mut (), Option<fn()>>(errand) }.inspect(|run| run());
        }
    }

    /// Has the thread call `errand` once, when it is next about to sleep in the door. The errand
    /// must neither unwind nor go through the door, as the thread may be in a queue.
    #[cfg(feature = "stacks")]
    pub(crate) fn set_errand(&self, errand: Option<fn()>) {
        self.errand.store(errand.map_or(std::ptr::null_mut(), |f| f as *mut ()), Relaxed);
    }
}

/// One blocking call, as another thread saw it.
#[derive(Clone, Copy)]
pub(crate) struct Episode {
    number: u64,
    pub(crate) status: Reading,
    subject: u64,
    pub(crate) label: Option<Label>,
    pub(crate) since: Moment,
    /// Known once the thread has slept.
    pub(crate) escape: Option<Escape>,
}

impl Episode {
    /// What the thread waits for, if that is an object.
    pub(crate) fn object(&self) -> Option<Key> {
        self.label.map(|_| Key::from_bits(self.subject as usize))
    }

    /// The number of the thread that it joins.
    pub(crate) fn joined(&self) -> Option<u64> {
        (self.status.activity() == Activity::Joining).then_some(self.subject)
    }

    /// Whether the thread was blocked all the time between two sightings.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Record {
    /// The call that the thread is blocked in. `None` means that it ran at some time during this.
    pub(crate) fn episode(&self) -> Option<Episode> {
        let notice = &self.notice;
        let number = notice.episode.load(Acquire);
        let status = self.status.read();
        let (subject, label) = (notice.subject.load(Relaxed), notice.label());
        let since = Moment::from_bits(notice.since.load(Relaxed));
        let has_slept_with =
            |&escape: &Escape| notice.slept[escape as usize].load(Relaxed) == number;
        let escape = Escape::ALL.into_iter().find(has_slept_with);
        // Pairs with the fence in `post`.
        std::sync::atomic::fence(Acquire);
        if status.activity() == Activity::Running || notice.episode.load(Relaxed) != number {
            return None;
        }
        Some(Episode { number, status, subject, label, since, escape })
    }
}
