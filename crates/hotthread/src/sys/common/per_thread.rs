//! Thread-local values that outlast every destructor, where the compiler's don't.
//!
//! On some targets std keeps thread-locals in boxes, which it frees with the others. On Apple's,
//! the loader frees them ahead of later key destructors. A thread's exit hook comes after both.
//!
//! No moment in a thread's life is late enough to free its value. So the slot is kept, and goes to
//! the next thread that the system gives the same number, which shows that the first has gone.

use std::alloc::{GlobalAlloc, Layout, System, handle_alloc_error};
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sys::os::Key;

/// Whether a `thread_local!` with no destructor lasts as long as its thread.
pub(crate) const IS_NATIVE: bool = cfg!(any(
    all(target_os = "linux", any(target_env = "gnu", target_env = "musl"), not(hotthread_portable)),
    target_os = "dragonfly",
    target_os = "freebsd",
    target_os = "netbsd",
    all(windows, target_env = "msvc", not(target_vendor = "win7")),
));

const BUCKET_BITS: u32 = 8;
/// More rounds of destructors than systems run, apart from those that never give up.
const ROUNDS: u8 = 8;

/// A value for each thread, which is never dropped.
pub(crate) struct Keyed<T> {
    first_value: fn() -> T,
    key: OnceLock<Key>,
    /// Lists that only grow, so they need no lock and survive a fork.
    slots: [AtomicPtr<Slot<T>>; 1 << BUCKET_BITS],
}

struct Slot<T> {
    /// These two never change once the slot is listed. Other threads read nothing else.
    user: usize,
    next: *mut Self,
    key: Key,
    rounds_left: Cell<u8>,
    value: T,
}

impl<T> Keyed<T> {
    pub(crate) const fn new(first_value: fn() -> T) -> Self {
        let slots = [const { AtomicPtr::new(ptr::null_mut()) }; _];
        Self { first_value, key: OnceLock::new(), slots }
    }

    /// The caller's value, which is its own for as long as it lives.
    #[inline(always)]
    pub(crate) fn get(&self) -> *const T {
        let slot = self.key.get().map_or(ptr::null_mut(), |key| key.get()).cast::<Slot<T>>();
        let slot = if slot.is_null() { self.move_in() } else { slot };
        // SAFETY: slots are never freed.
        unsafe { &raw const (*slot).value }
    }

    #[cold]
    fn move_in(&self) -> *mut Slot<T> {
        let (key, user) = (*self.key.get_or_init(|| Key::new(Self::hold_on)), Key::user());
        let slot = self.find(user).unwrap_or_else(|| self.add(user));
        // SAFETY: the slot's last user has gone, and the system ordered its end before our start.
        // The destructor takes a slot.
        unsafe {
            (&raw mut (*slot).key).write(key);
            (&raw mut (*slot).rounds_left).write(Cell::new(ROUNDS));
            (&raw mut (*slot).value).write((self.first_value)());
            key.set(slot.cast());
        }
        slot
    }

    fn list(&self, user: usize) -> &AtomicPtr<Slot<T>> {
        &self.slots[super::bucket_of(user, BUCKET_BITS)]
    }

    fn find(&self, user: usize) -> Option<*mut Slot<T>> {
        // Acquire: pairs with every `add` so far, which wrote the fields that we read.
        let mut slot = self.list(user).load(Acquire);
        // SAFETY: slots are never freed, and those fields never change.
        unsafe {
            while !slot.is_null() && (*slot).user != user {
                slot = (*slot).next;
            }
        }
        (!slot.is_null()).then_some(slot)
    }

    fn add(&self, user: usize) -> *mut Slot<T> {
        // As std does, we keep out of the global allocator, which may have thread-locals too.
        let layout = Layout::new::<Slot<T>>();
        // SAFETY: a slot isn't empty.
        let slot = unsafe { System.alloc(layout) }.cast::<Slot<T>>();
        if slot.is_null() {
            handle_alloc_error(layout);
        }
        let _ = self.list(user).try_update(Release, Relaxed, |next| {
            // SAFETY: nobody else has the slot yet.
            unsafe {
                (&raw mut (*slot).user).write(user);
                (&raw mut (*slot).next).write(next);
            }
            Some(slot)
        });
        slot
    }

    /// Puts back the pointer that the system has just cleared, for later destructors.
    ///
    /// # Safety
    /// `slot` is the caller's.
    unsafe extern "C" fn hold_on(slot: *mut c_void) {
        // SAFETY: by the caller's promise.
        let Slot { key, rounds_left, .. } = unsafe { &*slot.cast::<Slot<T>>() };
        if let Some(left) = rounds_left.get().checked_sub(1) {
            rounds_left.set(left);
            // SAFETY: it is still a slot of ours.
            unsafe { key.set(slot) };
        }
    }
}
