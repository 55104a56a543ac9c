//! What an attached thread does to cooperate.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};

use super::member::Place;
use super::{InterruptFlag, Member, Runtime};
use crate::thread::gate::{Attachment, Mode};
use crate::thread::{Current, Thread};

/// The calling thread, attached to a [`Runtime`]. It detaches when its last `Mutator` is dropped,
/// or when it ends.
///
/// ```
/// let runtime = hotthread::vm::Runtime::new();
/// let mutator = runtime.attach();
/// mutator.poll();
/// let answer = mutator.native(|| std::fs::metadata(".").is_ok());
/// assert!(answer);
/// ```
pub struct Mutator {
    member: Member,
    not_send: PhantomData<Current>,
}

impl Mutator {
    /// The calling thread's mutator, for the runtime that it attached to last.
    #[must_use]
    pub fn current() -> Option<Self> {
        Self::find(|_| true)
    }

    pub(super) fn find(is_wanted: impl Fn(&Place) -> bool) -> Option<Self> {
        let attachments = Current::existing()?.attachments();
        let found = attachments.iter().rfind(|&other| place_of(other).is_some_and(&is_wanted))?;
        (Arc::clone(found) as Arc<dyn Any + Send + Sync>).downcast().ok().map(Self::new)
    }

    pub(super) fn new(place: Arc<Place>) -> Self {
        place.handles.store(place.handles.load(Relaxed) + 1, Relaxed);
        Self { member: Member(place), not_send: PhantomData }
    }

    /// Its runtime.
    #[must_use]
    pub fn runtime(&self) -> &Runtime {
        &self.place().runtime
    }

    /// The thread as others see it, with the runtime's data.
    #[inline]
    #[must_use]
    pub fn member(&self) -> &Member {
        &self.member
    }

    /// Stops here if a stop or a handshake wants the thread. Otherwise it is a load and a branch.
    ///
    /// While it is stopped, the thread is safe for its other runtimes too.
    #[inline(always)]
    pub fn poll(&self) {
        if self.place().gate.seems_armed() {
            self.place().gate.stop();
        }
    }

    /// Runs foreign code, which doesn't touch the managed heap. The thread is safe meanwhile, and
    /// waits on its way out if the world is stopped. Calls nest.
    #[inline(always)]
    pub fn native<R>(&self, work: impl FnOnce() -> R) -> R {
        let _restore = self.at_native_depth(self.place().native_depth.load(Relaxed) + 1);
        work()
    }

    /// The inverse of [`native`](Self::native), for a call back into the runtime.
    #[inline]
    pub fn managed<R>(&self, work: impl FnOnce() -> R) -> R {
        let _restore = self.at_native_depth(0);
        work()
    }

    /// Begins [`native`](Self::native) code that no closure can hold.
    #[inline(always)]
    pub fn enter_native(&self) {
        self.set_native_depth(self.place().native_depth.load(Relaxed) + 1);
    }

    /// Undoes one [`enter_native`](Self::enter_native).
    ///
    /// # Panics
    /// If the thread isn't in native code.
    #[inline(always)]
    #[track_caller]
    pub fn leave_native(&self) {
        let depth = self.place().native_depth.load(Relaxed).checked_sub(1);
        self.set_native_depth(depth.expect("the thread isn't in native code"));
    }

    /// Whether the thread is in native code.
    #[inline]
    #[must_use]
    pub fn is_native(&self) -> bool {
        self.place().native_depth.load(Relaxed) > 0
    }

    /// How deeply the thread is in native code. It is 0 in managed code.
    #[inline]
    #[must_use]
    pub fn native_depth(&self) -> usize {
        self.place().native_depth.load(Relaxed)
    }

    /// Runs managed code that no stop may come into. In it, polls, blocking calls and native code
    /// neither count as safe nor stop, for any of the thread's runtimes.
    ///
    /// A stop waits for it, so it must not wait for a thread that a stop may hold. A lock that is
    /// only ever held inside `no_safepoint`, or while the world is stopped, is fine.
    pub fn no_safepoint<R>(&self, work: impl FnOnce() -> R) -> R {
        self.managed(|| {
            let me = Current::get();
            if me.attachments().len() == 1 {
                return self.place().gate.pinned(work);
            }
            // Held by another runtime, the thread would hold up this one's stop.
            let (mut work, mut result) = (Some(work), None);
            me.pinned(&mut || result = work.take().map(|work| work()));
            result.expect("it has run")
        })
    }

    /// The byte that [`poll`](Self::poll) tests, for code in another language to load atomically.
    /// It lasts as long as this mutator, and must not be written.
    #[must_use]
    pub fn poll_byte(&self) -> *const u8 {
        self.place().gate.poll_byte()
    }

    /// Keeps a copy of the poll byte at `byte`, such as in a compiler's own thread block. Compiled
    /// code loads that, and calls [`poll`](Self::poll) unless it is zero. Null ends this.
    ///
    /// # Safety
    /// `byte` stays valid until it is replaced or the thread detaches.
    pub unsafe fn mirror_poll_byte(&self, byte: *const AtomicU8) {
        // SAFETY: by the caller's promise.
        unsafe { self.place().set_poll_copy(byte) }
    }

    /// Makes the thread's interruptible calls answer to a flag of the runtime's, until it detaches.
    /// To interrupt the thread, set that flag and call [`wake_for_interrupt`].
    ///
    /// Only the thread itself consults the flag, and never while it counts as blocked. So the flag
    /// may be in an object that moves, unless the thread blocks in native code. The thread still
    /// answers [`Thread::interrupt`] too. A panic in `flag` counts as "not set". A thread has
    /// one such flag, so this replaces any that it had.
    ///
    /// # Safety
    /// `flag` is called in the middle of blocking calls. It must not call this library, or use a
    /// guard of one of its locks.
    pub unsafe fn use_interrupt_flag(&self, flag: impl InterruptFlag + 'static) {
        if self.claim_hook(|place| &place.owns_flag) {
            // SAFETY: by the caller's promise.
            unsafe { Current::get().set_flag_hook(Some(Box::new(flag))) }
        }
    }

    /// Calls `observer` with the thread's state, now and at each change until it detaches. States
    /// are encoded as by JVMTI's `GetThreadState`.
    ///
    /// The thread makes the calls itself, and never while it counts as blocked. The exception is a
    /// notified waiter's change to BLOCKED, which the notifier reports. Calls never overlap. A
    /// thread has one observer, so this replaces any that it had.
    ///
    /// # Safety
    /// `observer` is called in the middle of blocking calls. It must not call this library, or use
    /// a guard of one of its locks.
    pub unsafe fn on_state_change(&self, observer: impl Fn(u32) + Send + Sync + 'static) {
        if self.claim_hook(|place| &place.owns_observer) {
            // SAFETY: by the caller's promise.
            unsafe { Current::get().set_state_hook(Some(Box::new(observer))) }
        }
    }

    /// Makes a hook this runtime's to remove. It fails if the thread has detached by ending, as
    /// nothing would then keep the hook from the next user of its record.
    fn claim_hook(&self, owns: fn(&Place) -> &AtomicBool) -> bool {
        let is_attached = !self.place().gate.is_in(Mode::Absent);
        if is_attached {
            for place in Current::get().attachments().iter().filter_map(place_of) {
                owns(place).store(std::ptr::eq(place, self.place()), Relaxed);
            }
        }
        is_attached
    }

    #[inline(always)]
    fn place(&self) -> &Place {
        &self.member.0
    }

    #[inline(always)]
    fn at_native_depth(&self, depth: usize) -> RestoreDepth<'_> {
        let restore = RestoreDepth(self, self.place().native_depth.load(Relaxed));
        self.set_native_depth(depth);
        restore
    }

    /// Enters or leaves native code as far as `depth`: a [`managed`](Self::managed) that no closure
    /// can hold, or the way back after a non-local jump.
    #[inline(always)]
    pub fn set_native_depth(&self, depth: usize) {
        let place = self.place();
        place.native_depth.store(depth, Relaxed);
        if depth == 0 {
            place.gate.leave_native();
        } else if place.gate.is_in(Mode::Running) {
            place.gate.enter(Mode::Native);
        }
    }
}

fn place_of(attachment: &Arc<dyn Attachment>) -> Option<&Place> {
    (&**attachment as &dyn Any).downcast_ref()
}

struct RestoreDepth<'a>(&'a Mutator, usize);

impl Drop for RestoreDepth<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.set_native_depth(self.1);
    }
}

impl Clone for Mutator {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(&self.member.0))
    }
}

impl Drop for Mutator {
    fn drop(&mut self) {
        let place = &self.member.0;
        let handles = place.handles.load(Relaxed) - 1;
        place.handles.store(handles, Relaxed);
        if handles == 0 && !place.gate.is_in(Mode::Absent) {
            Arc::clone(place).detach();
        }
    }
}

impl fmt::Debug for Mutator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mutator").field("is_native", &self.is_native()).finish_non_exhaustive()
    }
}

/// Wakes a thread to consult [its runtime's flag](Mutator::use_interrupt_flag), which the caller
/// has set. It gives the park permit, as an interrupt does, and sets no flag of its own.
pub fn wake_for_interrupt(thread: &Thread) {
    thread.poke();
}
