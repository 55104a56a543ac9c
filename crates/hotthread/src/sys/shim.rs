//! The shared-memory primitives that the protocols are written in.
//!
//! `loom/shim.rs` has the same names for the model checker.

use std::cell::UnsafeCell;
use std::sync::{Mutex, PoisonError};

pub(crate) use std::hint::spin_loop;
pub(crate) use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence};
pub(crate) use std::sync::{MutexGuard as LockGuard, OnceLock};

/// A size or a count, and a smaller one for the model checker.
pub(crate) const fn scaled<T: Copy>(shipped: T, _modelled: T) -> T {
    shipped
}

/// What to hash in place of an address.
#[inline(always)]
pub(crate) fn hashable(address: usize) -> usize {
    address
}

/// Declares a static that holds protocol state.
macro_rules! global {
    ($(#[$meta:meta])* $vis:vis static $name:ident: $type:ty = $value:expr;) => {
        $(#[$meta])* $vis static $name: $type = $value;
    };
}
pub(crate) use global;

/// Declares a function that gives the calling thread's own value of a type that is neither `Sync`
/// nor dropped. It works during all of the thread's destructors.
macro_rules! per_thread {
    ($(#[$meta:meta])* fn $name:ident() -> &'static $type:ty = $value:expr;) => {
        $(#[$meta])*
        #[inline(always)]
        fn $name() -> &'static $type {
            const { assert!(!std::mem::needs_drop::<$type>()) };
            use $crate::sys::per_thread::{IS_NATIVE, Keyed};
            if const { !IS_NATIVE } {
                static KEYED: Keyed<$type> = Keyed::new(|| const { $value });
                // SAFETY: as below.
                return unsafe { &*KEYED.get() };
            }
            std::thread_local!(static VALUE: $type = const { $value });
            // SAFETY: with no destructor the value lasts as long as its thread, and a reference to
            // a type that isn't `Sync` can't leave that thread.
            unsafe { &*VALUE.with(std::ptr::from_ref) }
        }
    };
}
pub(crate) use per_thread;

/// A lock for the library's own short critical sections, which never run users' code.
pub(crate) struct Lock<T>(UnsafeCell<Mutex<T>>);

// SAFETY: this is a `Mutex`, apart from `reset`, whose caller rules out other users.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(UnsafeCell::new(Mutex::new(value)))
    }

    #[inline]
    pub(crate) fn lock(&self) -> LockGuard<'_, T> {
        // SAFETY: only `reset` writes the cell, and never while the mutex is in use.
        unsafe { &*self.0.get() }.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes the lock as new, though a thread that vanished in a fork may have held it.
    ///
    /// # Safety
    /// The caller is the only thread of the process, and isn't using the lock.
    pub(crate) unsafe fn reset(&self, value: T) {
        // SAFETY: by the caller's promise, nobody refers to the old mutex.
        unsafe { self.0.get().write(Mutex::new(value)) }
    }
}
