//! What a blocked thread waits for, as it tells those who inspect it.

use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use super::ThreadId;
use super::queue::Key;
use super::status::Activity;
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

    pub(super) fn joining(thread: ThreadId) -> Self {
        Self { activity: Activity::Joining, subject: thread.get(), label: None }
    }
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
    /// `Moment::NEVER` while the thread still spins, as the clock is too slow for that.
    since: std::sync::atomic::AtomicU64,
}

impl Notice {
    pub(super) fn new() -> Self {
        Self { episode: 0.into(), subject: 0.into(), label: AtomicPtr::default(), since: 0.into() }
    }

    #[inline]
    pub(super) fn post(&self, reason: Reason) {
        self.episode.store(self.episode.load(Relaxed) + 1, Relaxed);
        // A reader that sees any of the new reason also sees the new episode.
        std::sync::atomic::fence(std::sync::atomic::Ordering::Release);
        self.subject.store(reason.subject, Relaxed);
        self.label.store(reason.label.map_or(std::ptr::null_mut(), |f| f as *mut ()), Relaxed);
        self.since.store(Moment::NEVER.to_bits(), Relaxed);
    }

    /// Notes the first reading of the clock in this episode.
    #[inline]
    pub(super) fn stamp(&self, now: Moment) {
        self.since.store(self.since.load(Relaxed).min(now.to_bits()), Relaxed);
    }
}
