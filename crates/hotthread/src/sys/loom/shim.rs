//! The names of `sys/shim.rs`, as the model checker sees them.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};

pub(crate) use loom::hint::spin_loop;
pub(crate) use std::sync::OnceLock;

use super::os::atomic::Atomic;
pub(crate) use super::os::fences::fence;
pub(crate) use super::os::run::{Global, hashable};

pub(crate) type AtomicU8 = Atomic<u8>;
pub(crate) type AtomicU32 = Atomic<u32>;
pub(crate) type AtomicU64 = Atomic<u64>;
pub(crate) type AtomicUsize = Atomic<usize>;

pub(crate) const fn scaled<T: Copy>(_shipped: T, modelled: T) -> T {
    modelled
}

macro_rules! global {
    ($(#[$meta:meta])* $vis:vis static $name:ident: $type:ty = $value:expr;) => {
        $(#[$meta])*
        $vis static $name: $crate::sys::shim::Global<$type> = $crate::sys::shim::Global(|| $value);
    };
}
pub(crate) use global;

macro_rules! per_thread {
    ($(#[$meta:meta])* fn $name:ident() -> &'static $type:ty = $value:expr;) => {
        $(#[$meta])*
        fn $name() -> &'static $type {
            loom::thread_local!(static VALUE: Box<$type> = Box::new($value));
            // SAFETY: loom drops the value after the last of the thread's code, and a reference to
            // a type that isn't `Sync` can't leave that thread.
            unsafe { &*VALUE.with(|value| &raw const **value) }
        }
    };
}
pub(crate) use per_thread;

pub(crate) struct Lock<T> {
    mutex: OnceLock<loom::sync::Mutex<()>>,
    value: UnsafeCell<T>,
}

// SAFETY: the mutex guards the value.
unsafe impl<T: Send> Sync for Lock<T> {}

pub(crate) struct LockGuard<'a, T> {
    value: &'a UnsafeCell<T>,
    _guard: loom::sync::MutexGuard<'a, ()>,
}

impl<T> Lock<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self { mutex: OnceLock::new(), value: UnsafeCell::new(value) }
    }

    pub(crate) fn lock(&self) -> LockGuard<'_, T> {
        let guard = self.mutex.get_or_init(Default::default).lock();
        LockGuard { value: &self.value, _guard: guard.expect("a panic ends the process") }
    }

    pub(crate) unsafe fn reset(&self, _: T) {
        unreachable!("models don't fork");
    }
}

impl<T> Deref for LockGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: we hold the mutex.
        unsafe { &*self.value.get() }
    }
}

impl<T> DerefMut for LockGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: we hold the mutex.
        unsafe { &mut *self.value.get() }
    }
}
