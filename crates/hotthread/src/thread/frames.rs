//! The calls that a thread is inside and that change what interrupts it, innermost first.
//!
//! Each [`Frame`] lives on its thread's stack, for the length of a closure, so none can be leaked.
//! The thread links and unlinks them under a lock, and reads them without it. Other threads read
//! them under the lock.
//!
//! ```text
//! thread:       lock; link a frame; unlock;      test for an interrupt;  block
//! interrupter:  set the flag, or cancel;         lock; fire each frame that is due; unlock
//! ```
//!
//! An interrupter skips the lock if [`Signals::FRAMED`] is clear. That bit shares a word with the
//! flag, so the two sides can't both miss. What is due is worked out from the frames as they are
//! now, so an interrupter who comes late fires nothing that isn't meant for it. A thread that takes
//! the flag first marks its actions as owed, so the interrupter still fires those.

use std::cell::Cell;
use std::mem::DropGuard;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use super::interrupt::Signals;
use super::panic::contain;
use super::wakeup::Wakeup;
use super::{Cancellation, Current, Thread};
use crate::sys::Moment;
use crate::sys::shim::Lock;

pub(super) enum Kind<'a> {
    /// What is further in is interrupted once this is cancelled.
    Cancellable(&'a Cancellation),
    /// Hides the cancellations further out from what is further in.
    Partition,
    /// A partition that also holds back the actions further out.
    Shield,
    /// Hides the cancellations further out from a callback that the thread runs on the side.
    Aside,
    /// Users' code, run at most once and with no lock held.
    Action(&'a Action),
    /// The library's own way to end a system call. It is run under the lock, perhaps repeatedly
    /// or for no reason.
    Alarm(&'a (dyn Fn() + Sync)),
}

pub(super) struct Action {
    /// Touched only under the lock while its frame is linked.
    pub(super) work: Cell<Option<Box<dyn FnOnce() + Send>>>,
    /// The same. Its thread has taken an interrupt whose sender may not have got here yet.
    pub(super) is_owed: Cell<bool>,
    /// Set by whoever took `work`, once nothing is left of it.
    pub(super) finished: Arc<Wakeup>,
}

struct Frame<'a> {
    kind: Kind<'a>,
    outer: Option<&'a Frame<'a>>,
    /// The flag is held back here, by a call of `uninterruptibly` that may have no frame.
    is_shielded: bool,
}

fn outwards<'a>(first: Option<&'a Frame<'a>>) -> impl Iterator<Item = &'a Frame<'a>> {
    std::iter::successors(first, |frame| frame.outer)
}

/// The cancellations that apply to the code just inside `first`.
fn in_force<'a>(first: Option<&'a Frame<'a>>) -> impl Iterator<Item = &'a Cancellation> {
    outwards(first)
        .take_while(|frame| !matches!(frame.kind, Kind::Partition | Kind::Shield | Kind::Aside))
        .filter_map(Frame::cancellation)
}

impl<'a> Frame<'a> {
    fn cancellation(&self) -> Option<&'a Cancellation> {
        if let Kind::Cancellable(cancellation) = self.kind { Some(cancellation) } else { None }
    }

    fn is_due(&self, signals: &Signals) -> bool {
        matches!(self.kind, Kind::Action(action) if action.is_owed.get())
            || (!self.is_shielded && signals.has_any(Signals::WAKING))
            || in_force(self.outer).any(Cancellation::is_cancelled)
    }
}

/// One thread's frames.
pub(super) struct Frames {
    /// The lock orders this, so it is std's own atomic.
    innermost: AtomicPtr<Frame<'static>>,
    lock: Lock<()>,
}

impl Frames {
    pub(super) fn new() -> Self {
        Self { innermost: AtomicPtr::default(), lock: Lock::new(()) }
    }

    /// # Safety
    /// The caller holds the lock or is the frames' own thread, and stops using the result before
    /// a frame can be unlinked.
    unsafe fn innermost(&self) -> Option<&Frame<'_>> {
        // SAFETY: a frame, and all that it borrows, outlives its time on the list.
        unsafe { self.innermost.load(Relaxed).as_ref() }
    }
}

impl Current {
    /// Runs `body` inside a new frame.
    pub(super) fn in_frame<R>(self, kind: Kind<'_>, body: impl FnOnce() -> R) -> R {
        // SAFETY: our outer frames stay linked until we return.
        let outer = unsafe { self.thread().signals().frames.innermost.load(Relaxed).as_ref() };
        let frame = Frame { kind, outer, is_shielded: self.is_shielded() };
        self.set_innermost(Some(&frame));
        let _unlink = DropGuard::new(outer, |outer| self.set_innermost(outer));
        body()
    }

    fn set_innermost(self, frame: Option<&Frame<'_>>) {
        let thread = self.thread();
        let signals = thread.signals();
        let _locked = signals.frames.lock.lock();
        let pointer = frame.map_or(ptr::null(), ptr::from_ref);
        signals.frames.innermost.store(pointer.cast_mut().cast(), Relaxed);
        match frame {
            None => signals.take(Signals::FRAMED),
            Some(Frame { outer: None, .. }) => signals.raise(Signals::FRAMED),
            Some(_) => {}
        }
    }

    /// Runs `body`, and has an interrupt or cancellation meanwhile call `alarm`, which must be
    /// quick and must not panic. `body` tests for an earlier one itself, and minds the deadline.
    pub(crate) fn with_alarm<R>(self, alarm: &(dyn Fn() + Sync), body: impl FnOnce() -> R) -> R {
        self.in_frame(Kind::Alarm(alarm), body)
    }

    /// Runs a callback, which must not unwind, out of reach of the interrupts and cancellations
    /// that are meant for the caller's own work. That work's actions are not held back.
    pub(super) fn aside(self, callback: impl FnOnce()) {
        self.local().shields.update(|shields| shields + 1);
        let is_framed = self.thread().signals().has_any(Signals::FRAMED);
        if is_framed {
            self.in_frame(Kind::Aside, callback)
        } else {
            callback()
        }
        self.local().shields.update(|shields| shields - 1);
    }

    /// Clears one of [`Signals::WAKING`], and keeps due the actions that it had made due.
    pub(super) fn take_waking(self, signal: u32) {
        let thread = self.thread();
        let signals = thread.signals();
        if signals.has_any(Signals::FRAMED) {
            let _locked = signals.frames.lock.lock();
            // SAFETY: we hold the lock.
            for frame in outwards(unsafe { signals.frames.innermost() }) {
                if let Kind::Action(action) = frame.kind {
                    action.is_owed.set(true);
                }
            }
        }
        signals.take(signal);
    }

    /// Whether a cancellation that applies to the caller has been cancelled.
    pub(super) fn is_cancelled(self) -> bool {
        let thread = self.thread();
        // SAFETY: the frames are our own.
        in_force(unsafe { thread.signals().frames.innermost() }).any(Cancellation::is_cancelled)
    }

    /// Whether any cancellation applies to the caller.
    pub(super) fn is_cancellable(self) -> bool {
        let thread = self.thread();
        // SAFETY: the frames are our own.
        in_force(unsafe { thread.signals().frames.innermost() }).next().is_some()
    }

    /// When the caller will be cancelled with nobody to wake it.
    pub(super) fn cancellation_deadline(self) -> Moment {
        let thread = self.thread();
        // SAFETY: the frames are our own.
        let cancellations = in_force(unsafe { thread.signals().frames.innermost() });
        cancellations.map(Cancellation::deadline).min().unwrap_or(Moment::NEVER)
    }
}

impl Thread {
    /// Whether the thread is in a cancelled closure, shielded or not.
    #[cold]
    pub(super) fn is_in_cancelled_closure(&self) -> bool {
        let frames = &self.signals().frames;
        let _locked = frames.lock.lock();
        // SAFETY: we hold the lock.
        outwards(unsafe { frames.innermost() })
            .take_while(|frame| !matches!(frame.kind, Kind::Partition))
            .filter_map(Frame::cancellation)
            .any(Cancellation::is_cancelled)
    }

    /// Runs the thread's alarms that are due, and shows `visit` such actions, innermost first.
    fn ring_due_alarms_and(&self, mut visit: impl FnMut(&Action)) {
        let signals = self.signals();
        let _locked = signals.frames.lock.lock();
        // SAFETY: we hold the lock.
        let frames = outwards(unsafe { signals.frames.innermost() });
        for frame in frames.take_while(|frame| !matches!(frame.kind, Kind::Shield)) {
            match frame.kind {
                Kind::Alarm(alarm) if frame.is_due(signals) => alarm(),
                Kind::Action(action) if frame.is_due(signals) => visit(action),
                _ => {}
            }
        }
    }

    /// Wakes the thread from any of this library's calls, and runs no code of users'.
    pub(super) fn wake_from_own_calls(&self) {
        self.record().inspect(|record| record.status.wake());
        self.ring_due_alarms_and(|_| ());
    }

    /// Runs the thread's alarms and actions that are due. It never unwinds.
    #[cold]
    pub(super) fn fire_due_frames(&self) {
        let mut taken = Vec::new();
        self.ring_due_alarms_and(|action| {
            taken.extend(action.work.take().map(|work| (work, action.finished.clone())));
        });
        for (work, finished) in taken {
            match Current::existing() {
                Some(me) => me.aside(|| contain(work)),
                None => contain(work),
            }
            finished.set();
        }
    }

    /// Ends the system call in which the thread waits, if it has an alarm. It will wait again.
    #[cfg(feature = "stacks")]
    pub(crate) fn raise_false_alarm(&self) {
        let frames = &self.signals().frames;
        let _locked = frames.lock.lock();
        // SAFETY: we hold the lock.
        if let Some(Frame { kind: Kind::Alarm(alarm), .. }) = unsafe { frames.innermost() } {
            alarm();
        }
    }

    /// Forgets the frames of a thread that vanished in a fork, as its stack will be reused.
    ///
    /// # Safety
    /// The caller is the only thread of the process, and isn't this one.
    pub(super) unsafe fn forget_frames(&self) {
        let frames = &self.signals().frames;
        // SAFETY: we are alone, and nothing forks under this lock.
        unsafe { frames.lock.reset(()) };
        frames.innermost.store(ptr::null_mut(), Relaxed);
    }

    /// Stops the survivor of a fork from waiting for interrupters that vanished.
    ///
    /// # Safety
    /// The caller is this thread, and the only one of the process.
    pub(super) unsafe fn forget_interrupters(&self) {
        let frames = &self.signals().frames;
        // SAFETY: we are alone, and nothing forks under this lock.
        unsafe { frames.lock.reset(()) };
        // SAFETY: the frames are our own.
        for frame in outwards(unsafe { frames.innermost() }) {
            if let Kind::Action(action) = frame.kind {
                match action.work.take() {
                    None => action.finished.set(),
                    untouched => action.work.set(untouched),
                }
            }
        }
    }
}
