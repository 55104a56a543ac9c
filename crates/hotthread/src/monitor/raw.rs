//! The monitor as a bare word, for object headers and for building other locks.

use std::error::Error;
use std::fmt;
use std::time::{Duration, Instant};

use super::lock::{self, Entered, Face, Locker, Nesting, Refusal};
use super::wait_set::Audience;
use super::word::{Place, Word};
use crate::sys::Moment;
use crate::sys::shim::AtomicU32;
use crate::thread::door::{GaveUp, Patience};
use crate::thread::{Current, Interrupted, Waited};

/// A reentrant lock with a wait set, like the one in each Java object. It guards no data.
///
/// It is four bytes, all zero when new, and has no destructor. Monitors can be left in any order.
/// One that is moved while it is held is afterwards either free or locked for good.
///
/// ```
/// use hotthread::{NotOwner, RawMonitor};
///
/// static MONITOR: RawMonitor = RawMonitor::new();
///
/// MONITOR.enter();
/// MONITOR.enter();
/// MONITOR.exit()?;
/// assert!(MONITOR.holds_lock());
/// MONITOR.exit()?;
/// assert_eq!(MONITOR.exit(), Err(NotOwner));
/// # Ok::<(), NotOwner>(())
/// ```
#[derive(Default)]
#[repr(transparent)]
pub struct RawMonitor(AtomicU32);

pub(super) const RAW: Face = Face::of::<RawMonitor>(Nesting::Allowed);

impl RawMonitor {
    /// A free monitor.
    #[must_use]
    pub const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    /// Enters the monitor, blocking for as long as another thread holds it. An interrupt stays
    /// pending.
    ///
    /// # Panics
    /// If the caller has entered it 2³² times without leaving.
    #[inline]
    pub fn enter(&self) {
        self.lock(RAW);
    }

    /// Enters the monitor unless another thread holds it, and says whether it did.
    #[inline]
    #[must_use]
    pub fn try_enter(&self) -> bool {
        self.try_lock(RAW).is_some()
    }

    /// [`enter`](Self::enter) for at most `timeout`. Says whether it entered.
    #[inline]
    #[must_use]
    pub fn enter_timeout(&self, timeout: Duration) -> bool {
        self.lock_by(RAW, || Moment::after(timeout)).is_some()
    }

    /// [`enter`](Self::enter) until `deadline` at the latest. Says whether it entered.
    #[inline]
    #[must_use]
    pub fn enter_until(&self, deadline: Instant) -> bool {
        self.lock_by(RAW, || Moment::at(deadline)).is_some()
    }

    /// [`enter`](Self::enter), unless the caller is interrupted.
    ///
    /// # Errors
    /// If the caller is interrupted, before or meanwhile. It has then not entered.
    #[inline]
    pub fn enter_interruptibly(&self) -> Result<(), Interrupted> {
        self.lock_interruptibly_by(RAW, || Moment::NEVER).map(drop)
    }

    /// Undoes one entry.
    ///
    /// # Errors
    /// If the caller doesn't hold the monitor.
    #[inline]
    pub fn exit(&self) -> Result<(), NotOwner> {
        if self.locker().exit(self.place()) { Ok(()) } else { Err(NotOwner) }
    }

    /// Whether the caller holds the monitor.
    #[inline]
    #[must_use]
    pub fn holds_lock(&self) -> bool {
        self.locker().hold(self.place()).is_some()
    }

    /// Whether some thread held the monitor just now.
    #[inline]
    #[must_use]
    pub fn is_locked(&self) -> bool {
        lock::is_locked(self.place())
    }

    /// If so, another thread can enter only after a heavy fence.
    #[inline(always)]
    pub(crate) fn is_biased_to(&self, me: Current) -> bool {
        self.place().load() == Word::biased(me.record().index)
    }

    /// Leaves the monitor entirely, waits to be notified, and enters it again as deeply as before.
    /// It never returns for no reason.
    ///
    /// If a notify and an interrupt come together, it either returns `Ok` and leaves the flag set,
    /// or fails and leaves the notify to the next waiter.
    ///
    /// # Errors
    /// If the caller doesn't hold the monitor; or is interrupted, and then holds it as before.
    #[inline]
    pub fn wait(&self) -> Result<(), WaitError> {
        Locker::wait(self.place(), RAW.label, Moment::NEVER, || ()).map(drop)
    }

    /// [`wait`](Self::wait) for at most `timeout`, plus the time to get the monitor back. With no
    /// time at all it keeps the monitor.
    ///
    /// # Errors
    /// As for `wait`.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<Waited, WaitError> {
        Locker::wait(self.place(), RAW.label, Moment::after(timeout), || ())
    }

    /// [`wait_timeout`](Self::wait_timeout) with a deadline.
    ///
    /// # Errors
    /// As for `wait`.
    pub fn wait_until(&self, deadline: Instant) -> Result<Waited, WaitError> {
        Locker::wait(self.place(), RAW.label, Moment::at(deadline), || ())
    }

    /// Ends the wait of the thread that has waited longest, if there is one. It goes on once it
    /// gets the monitor.
    ///
    /// # Errors
    /// If the caller doesn't hold the monitor.
    #[inline]
    pub fn notify(&self) -> Result<(), NotOwner> {
        self.locker().notify(self.place(), RAW.label, Audience::One)
    }

    /// [`notify`](Self::notify) for every waiter.
    ///
    /// # Errors
    /// If the caller doesn't hold the monitor.
    #[inline]
    pub fn notify_all(&self) -> Result<(), NotOwner> {
        self.locker().notify(self.place(), RAW.label, Audience::All)
    }

    #[inline(always)]
    fn place(&self) -> Place<'_> {
        Place::of(&self.0)
    }

    #[inline(always)]
    fn locker(&self) -> Locker {
        Locker::of(self.place())
    }
}

/// The forms of entry that the typed monitors share.
impl RawMonitor {
    #[inline(always)]
    #[track_caller]
    pub(crate) fn lock(&self, face: Face) -> Ownership<'_> {
        let Ok(ownership) = self.lock_with(face, || Patience::ENDLESS) else { relocked() };
        ownership
    }

    #[inline(always)]
    pub(crate) fn try_lock(&self, face: Face) -> Option<Ownership<'_>> {
        if face.nesting == Nesting::Refused && self.place().load().is_held() {
            return None;
        }
        self.lock_with(face, || Patience::uninterruptible(Moment::PAST)).ok()
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn lock_by(
        &self,
        face: Face,
        deadline: impl FnOnce() -> Moment,
    ) -> Option<Ownership<'_>> {
        match self.lock_with(face, || Patience::uninterruptible(deadline())) {
            Err(Refusal::AlreadyOwner) => relocked(),
            entered => entered.ok(),
        }
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn lock_interruptibly_by(
        &self,
        face: Face,
        deadline: impl FnOnce() -> Moment,
    ) -> Result<Option<Ownership<'_>>, Interrupted> {
        let me = Current::get();
        me.check_interrupt()?;
        match self.lock_with(face, || Patience::interruptible(deadline())) {
            Ok(ownership) => Ok(Some(ownership)),
            Err(Refusal::AlreadyOwner) => relocked(),
            Err(Refusal::GaveUp(GaveUp::TimedOut)) => Ok(None),
            Err(Refusal::GaveUp(gave_up)) => me.report(Err(gave_up)).map(|_| None),
        }
    }

    #[inline(always)]
    pub(crate) fn lock_with(
        &self,
        face: Face,
        patience: impl FnOnce() -> Patience,
    ) -> Result<Ownership<'_>, Refusal> {
        let entered = self.locker().enter(self.place(), face, patience)?;
        Ok(Ownership { monitor: self, entered })
    }
}

#[cold]
#[track_caller]
fn relocked() -> ! {
    panic!("this thread already holds the lock; one that nests, like ReentrantMonitor, is needed")
}

/// One entry of a monitor by the calling thread. It is neither `Send` nor `Sync`.
pub(crate) struct Ownership<'a> {
    pub(crate) monitor: &'a RawMonitor,
    pub(crate) entered: Entered,
}

impl Ownership<'_> {
    #[inline(always)]
    pub(crate) fn exit(&self, face: Face) {
        self.entered.undo(self.monitor.place(), face.nesting);
    }

    #[inline]
    pub(crate) fn wait(
        self,
        face: Face,
        deadline: Moment,
        check: impl FnOnce(),
    ) -> Result<Waited, Interrupted> {
        Locker::wait(self.monitor.place(), face.label, deadline, check).map_err(|error| match error
        {
            WaitError::Interrupted => Interrupted,
            WaitError::NotOwner => unreachable!("a guard's thread holds the monitor"),
        })
    }

    #[inline]
    pub(crate) fn notify(&self, face: Face, audience: Audience) {
        // A monitor gets no waiter while it is held.
        if face.nesting == Nesting::Allowed || self.entered.may_have_waiters() {
            let _ = self.monitor.locker().notify(self.monitor.place(), face.label, audience);
        }
    }
}

impl fmt::Debug for RawMonitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RawMonitor").field("locked", &self.is_locked()).finish()
    }
}

/// The calling thread doesn't hold the monitor. Nothing was changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NotOwner;

impl fmt::Display for NotOwner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the current thread does not hold the monitor")
    }
}

impl Error for NotOwner {}

/// Why a wait on a [`RawMonitor`] failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WaitError {
    /// As [`Interrupted`]. The caller holds the monitor.
    Interrupted,
    /// As [`NotOwner`]. An interrupt stays pending.
    NotOwner,
}

impl From<Interrupted> for WaitError {
    fn from(_: Interrupted) -> Self {
        Self::Interrupted
    }
}

impl From<NotOwner> for WaitError {
    fn from(_: NotOwner) -> Self {
        Self::NotOwner
    }
}

impl fmt::Display for WaitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Interrupted => Interrupted.fmt(f),
            Self::NotOwner => NotOwner.fmt(f),
        }
    }
}

impl Error for WaitError {}
