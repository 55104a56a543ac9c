//! A thread's side of the safepoint protocol. [`crate::vm`] has the coordinator's.
//!
//! A thread has one [`Gate`] for each runtime that it is attached to.
//!
//! ```text
//! thread:       store its mode;  light fence;  read the poll byte
//! coordinator:  arm the byte;    heavy fence;  read the mode
//! ```
//!
//! So a thread that was seen to be safe will find the byte armed before it runs again, and one
//! that was seen running will find it armed when it becomes safe, and tell the coordinator.
//!
//! Only native code is left with a light fence. Every other safe mode is left with a full one, so a
//! coordinator that sees its threads in those after a full fence needs no heavy one.

use std::any::Any;
use std::cell::{Ref, RefCell};
use std::mem::{DropGuard, ManuallyDrop};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::list::Link;
use super::queue::{self, Key};
use super::spin::Kind;
use super::{Current, Record};
use crate::sys::shim::{AtomicU8, AtomicU32};
use crate::sys::{Moment, Precision, fence};

/// Only the thread changes its mode, except that a coordinator takes it from stopped to running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Running,
    /// Running, and it neither becomes safe nor stops.
    Pinned,
    Native,
    /// In the door, or waiting at another gate.
    Blocked,
    /// Waiting at this gate.
    Stopped,
    /// Not attached, yet or any more.
    Absent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fence {
    Light,
    Full,
}

#[repr(align(64))]
pub(crate) struct Gate {
    poll: AtomicU8,
    fence: Fence,
    mode: AtomicU32,
    /// Whom to wake when it is stopped.
    thread: Link,
}

impl Gate {
    pub(crate) fn new() -> Self {
        let fence = if fence::is_asymmetric() { Fence::Light } else { Fence::Full };
        // The last full fence before light ones.
        fence::full();
        Self {
            poll: AtomicU8::new(0),
            fence,
            mode: AtomicU32::new(Mode::Absent as u32),
            thread: Link::new(),
        }
    }

    /// Names the gate's thread, before that attaches.
    pub(crate) fn assign(&self, thread: &Record) {
        self.thread.set(Some(thread.index));
    }

    pub(crate) fn record(&self) -> Option<&'static Record> {
        self.thread.get().map(|index| index.record())
    }

    #[inline(always)]
    pub(crate) fn is_in(&self, mode: Mode) -> bool {
        self.mode.load(Relaxed) == mode as u32
    }

    /// A hint, for the poll.
    #[inline(always)]
    pub(crate) fn seems_armed(&self) -> bool {
        self.poll.load(Relaxed) != 0
    }

    pub(crate) fn poll_byte(&self) -> *const u8 {
        (&raw const self.poll).cast()
    }

    /// Goes from running to a safe mode.
    #[inline(always)]
    pub(crate) fn enter(&self, mode: Mode) {
        if self.announce(mode, self.fence) {
            self.tell_coordinator();
        }
    }

    /// Goes on running, once nobody holds the thread.
    #[inline(always)]
    pub(crate) fn leave_native(&self) {
        if self.is_in(Mode::Native) && self.announce(Mode::Running, self.fence) {
            self.stop();
        }
    }

    /// Stops the running thread for as long as the gate is armed.
    #[cold]
    #[inline(never)]
    pub(crate) fn stop(&self) {
        if self.is_in(Mode::Running) {
            let me = Current::get();
            me.halt_at(self, None);
            me.unblock(None);
        }
    }

    /// Runs `work` pinned, if the thread is running.
    pub(crate) fn pinned<R>(&self, work: impl FnOnce() -> R) -> R {
        let _unpin = self.is_in(Mode::Running).then(|| {
            self.mode.store(Mode::Pinned as u32, Relaxed);
            DropGuard::new((), |()| {
                if self.is_in(Mode::Pinned) {
                    self.mode.store(Mode::Running as u32, Relaxed);
                }
            })
        });
        work()
    }

    /// The thread's side of the handshake. Returns whether the gate is armed.
    #[inline(always)]
    fn announce(&self, mode: Mode, fence: Fence) -> bool {
        // Release: pairs with `is_safe`, and hands the thread's heap to the coordinator.
        self.mode.store(mode as u32, Release);
        match fence {
            Fence::Light => fence::light(),
            Fence::Full => fence::full(),
        }
        // Acquire: pairs with `disarm`, and takes the heap back.
        self.poll.load(Acquire) != 0
    }

    /// Leaves a safe mode other than native code. Returns whether the gate is armed.
    fn announce_waking(&self) -> bool {
        self.announce(Mode::Running, Fence::Full)
    }

    #[cold]
    #[inline(never)]
    fn tell_coordinator(&self) {
        queue::wake_all(self.key());
    }

    /// Returns whether the caller made the change.
    fn restart(&self) -> bool {
        let (stopped, running) = (Mode::Stopped as u32, Mode::Running as u32);
        self.mode.compare_exchange(stopped, running, AcqRel, Acquire).is_ok()
    }
}

/// For the one coordinator that a runtime has at a time.
impl Gate {
    /// A heavy fence must follow before `is_safe` means anything.
    pub(crate) fn arm(&self) {
        self.poll.store(1, Relaxed);
    }

    pub(crate) fn is_safe(&self) -> bool {
        self.mode.load(Acquire) > Mode::Pinned as u32
    }

    /// An `is_safe` for which a full fence after `arm` is enough.
    pub(crate) fn is_held(&self) -> bool {
        self.mode.load(Acquire) > Mode::Native as u32
    }

    /// Whether the thread is blocked, and will call [`Attachment::end_dormancy`] before it waits
    /// for a release.
    pub(crate) fn can_stay_armed(&self) -> bool {
        self.seems_armed() && self.mode.load(Acquire) == Mode::Blocked as u32
    }

    /// The queue in which to wait for `is_safe`.
    pub(crate) fn key(&self) -> Key {
        Key::of(&self.mode)
    }

    /// A full fence and then `release` must follow.
    pub(crate) fn disarm(&self) {
        self.poll.store(0, Release);
    }

    /// Makes a stopped thread running on its behalf, so that the next stop has to let it run first.
    pub(crate) fn release(&self) {
        if self.is_in(Mode::Stopped)
            && self.restart()
            && let Some(thread) = self.record()
        {
            thread.status.wake();
        }
    }
}

/// A thread's membership of a runtime.
pub(crate) trait Attachment: Any + Send + Sync {
    fn gate(&self) -> &Gate;
    /// Called once the thread has stopped at the gate, which may have been left armed with nobody
    /// to release it.
    fn end_dormancy(self: Arc<Self>);
    /// Called as the thread ends.
    fn detach(self: Arc<Self>);
}

/// The calling thread's attachments, oldest first.
pub(super) struct Attachments(RefCell<ManuallyDrop<Vec<Arc<dyn Attachment>>>>);

impl Attachments {
    pub(super) const fn new() -> Self {
        Self(RefCell::new(ManuallyDrop::new(Vec::new())))
    }
}

/// Keeps a thread that is stopped in an entry queue from holding up those behind it.
pub(crate) struct StandIn {
    /// Takes the thread, which has been signalled, out of its queue.
    pub(crate) step_down: fn(Current),
    /// Puts it back, once it runs again.
    pub(crate) rejoin: fn(Current),
}

impl Current {
    #[inline]
    pub(crate) fn attachments(self) -> Ref<'static, [Arc<dyn Attachment>]> {
        Ref::map(self.local().attachments.0.borrow(), |attachments| attachments.as_slice())
    }

    /// Takes the caller through an absent gate. It waits if that is armed.
    pub(crate) fn attach(self, attachment: Arc<dyn Attachment>) {
        self.local().attachments.0.borrow_mut().push(Arc::clone(&attachment));
        if attachment.gate().announce_waking() {
            attachment.gate().stop();
        }
    }

    pub(crate) fn detach(self, gate: &Gate) {
        gate.enter(Mode::Absent);
        let mut attachments = self.local().attachments.0.borrow_mut();
        attachments.retain(|attachment| !std::ptr::eq(attachment.gate(), gate));
        attachments.shrink_to_fit();
    }

    pub(super) fn detach_all(self) {
        self.record().tell_end();
        let newest = || self.attachments().last().cloned();
        while let Some(attachment) = newest() {
            attachment.detach();
        }
    }

    /// Whether a collector may be at work while the caller runs.
    #[inline]
    pub(super) fn is_native(self) -> bool {
        self.attachments().iter().any(|attachment| attachment.gate().is_in(Mode::Native))
    }

    /// Whether the caller counts as safe because it is in a blocking call.
    pub(super) fn is_blocked(self) -> bool {
        self.attachments().iter().any(|attachment| attachment.gate().is_in(Mode::Blocked))
    }

    /// Runs users' code in the middle of a call that a collector must not see.
    pub(crate) fn pinned(self, work: &mut dyn FnMut()) {
        fn pin_each(attachments: &[Arc<dyn Attachment>], work: &mut dyn FnMut()) {
            match attachments.split_first() {
                Some((first, rest)) => first.gate().pinned(|| pin_each(rest, work)),
                None => work(),
            }
        }
        let attachments = self.attachments().to_vec();
        pin_each(&attachments, work);
    }

    /// Makes the caller safe wherever it is running.
    pub(super) fn block(self) {
        for gate in self.attachments().iter().map(|attachment| attachment.gate()) {
            if gate.is_in(Mode::Running) {
                gate.enter(Mode::Blocked);
            }
        }
    }

    /// Undoes [`block`](Self::block), once no runtime holds the caller.
    pub(super) fn unblock(self, stand_in: Option<&StandIn>) {
        let attachments = self.attachments();
        let gates = || attachments.iter().map(|attachment| attachment.gate());
        let has_stepped_down = std::cell::Cell::new(false);
        let step_down = || {
            if let Some(stand_in) = stand_in
                && !has_stepped_down.get()
                && self.record().node.is_signalled()
            {
                has_stepped_down.set(true);
                (stand_in.step_down)(self);
            }
        };
        while let Some(armed) = gates().find(|g| g.is_in(Mode::Blocked) && g.announce_waking()) {
            self.halt_at(armed, Some(&step_down));
        }
        if let Some(stand_in) = stand_in.filter(|_| has_stepped_down.get()) {
            (stand_in.rejoin)(self);
        }
    }

    /// Waits until `gate` lets the caller run, and leaves it blocked at its other gates.
    fn halt_at(self, gate: &Gate, on_wake: Option<&dyn Fn()>) {
        let (status, spins) = (&self.record().status, &self.local().spins);
        let is_released = || gate.mode.load(Acquire) != Mode::Stopped as u32;
        loop {
            // thread:       become stopped;  full fence;  read the poll byte
            // coordinator:  disarm;          full fence;  read the mode
            gate.mode.store(Mode::Stopped as u32, Release);
            fence::full();
            self.block();
            if gate.seems_armed() || !gate.restart() {
                break;
            }
            if !gate.announce_waking() {
                return;
            }
        }
        gate.tell_coordinator();
        let own = self.attachments().iter().find(|own| std::ptr::eq(own.gate(), gate)).cloned();
        own.expect("a running thread is attached").end_dormancy();
        let is_over = || {
            on_wake.filter(|_| !is_released()).inspect(|on_wake| on_wake());
            is_released()
        };
        if is_over() || spins.spin(Kind::Other, is_over) {
            return;
        }
        let start = Moment::now();
        if !spins.yield_from(Kind::Other, start, Moment::NEVER, is_over) {
            while !is_released() {
                status.sleep(Moment::NEVER, Precision::Loose, is_over);
            }
        }
        spins.learn(Kind::Other, Moment::now().since(start));
    }
}
