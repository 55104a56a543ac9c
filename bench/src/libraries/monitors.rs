//! Locks, and waiting under them.

use std::ops::DerefMut;

use super::{Hotthread, HotthreadMutex, Library, ParkingLot12, ParkingLot13, Std, Usync};

/// A library's lock and condition variable. Rows that never wait use the lock alone.
pub trait Monitors: Library {
    type Lock<T: Send>: Send + Sync;
    type Guard<'a, T: Send + 'a>: DerefMut<Target = T>;
    /// Empty, if waiting is built into the lock.
    type Condition: Default + Sync;

    fn new<T: Send>(value: T) -> Self::Lock<T>;
    fn into_inner<T: Send>(lock: Self::Lock<T>) -> T;
    fn lock<T: Send>(lock: &Self::Lock<T>) -> Self::Guard<'_, T>;
    fn wait<'a, T: Send>(on: &Self::Condition, guard: Self::Guard<'a, T>) -> Self::Guard<'a, T>;
    fn notify<T: Send>(on: &Self::Condition, guard: &mut Self::Guard<'_, T>);
    fn notify_all<T: Send>(on: &Self::Condition, guard: &mut Self::Guard<'_, T>);
}

/// A lock with one set of waiters, as in Java.
pub struct Monitor<L: Monitors, T: Send> {
    lock: L::Lock<T>,
    condition: L::Condition,
}

impl<L: Monitors, T: Send> Monitor<L, T> {
    pub fn new(value: T) -> Self {
        Self { lock: L::new(value), condition: L::Condition::default() }
    }

    #[inline(always)]
    pub fn lock(&self) -> L::Guard<'_, T> {
        L::lock(&self.lock)
    }

    #[inline(always)]
    pub fn wait_until<'a>(
        &self,
        mut guard: L::Guard<'a, T>,
        is_ready: impl Fn(&T) -> bool,
    ) -> L::Guard<'a, T> {
        while !is_ready(&guard) {
            guard = L::wait(&self.condition, guard);
        }
        guard
    }

    #[inline(always)]
    pub fn notify(&self, guard: &mut L::Guard<'_, T>) {
        L::notify(&self.condition, guard);
    }

    #[inline(always)]
    pub fn notify_all(&self, guard: &mut L::Guard<'_, T>) {
        L::notify_all(&self.condition, guard);
    }
}

impl Monitors for Hotthread {
    type Lock<T: Send> = hotthread::Monitor<T>;
    type Guard<'a, T: Send + 'a> = hotthread::MonitorGuard<'a, T>;
    type Condition = ();

    #[inline(always)]
    fn new<T: Send>(value: T) -> Self::Lock<T> {
        hotthread::Monitor::new(value)
    }

    fn into_inner<T: Send>(lock: Self::Lock<T>) -> T {
        lock.into_inner()
    }

    #[inline(always)]
    fn lock<T: Send>(lock: &Self::Lock<T>) -> Self::Guard<'_, T> {
        lock.lock()
    }

    #[inline(always)]
    fn wait<'a, T: Send>((): &(), mut guard: Self::Guard<'a, T>) -> Self::Guard<'a, T> {
        guard.wait().expect("nobody interrupts this thread");
        guard
    }

    #[inline(always)]
    fn notify<T: Send>((): &(), guard: &mut Self::Guard<'_, T>) {
        guard.notify();
    }

    #[inline(always)]
    fn notify_all<T: Send>((): &(), guard: &mut Self::Guard<'_, T>) {
        guard.notify_all();
    }
}

/// Adapts a module with `Mutex`, `MutexGuard` and `Condvar`. Only waiting and poisoning differ.
macro_rules! mutex_and_condvar {
    (
        $library:ident = $($module:ident)::+,
        |$on:ident, $guard:pat_param| $wait:expr
        $(, $unpoison:ident)?
    ) => {
        impl Monitors for $library {
            type Lock<T: Send> = $($module)::+::Mutex<T>;
            type Guard<'a, T: Send + 'a> = $($module)::+::MutexGuard<'a, T>;
            type Condition = $($module)::+::Condvar;

            #[inline(always)]
            fn new<T: Send>(value: T) -> Self::Lock<T> {
                $($module)::+::Mutex::new(value)
            }

            fn into_inner<T: Send>(lock: Self::Lock<T>) -> T {
                lock.into_inner()$(.$unpoison())?
            }

            #[inline(always)]
            fn lock<T: Send>(lock: &Self::Lock<T>) -> Self::Guard<'_, T> {
                lock.lock()$(.$unpoison())?
            }

            #[inline(always)]
            fn wait<'a, T: Send>(
                $on: &Self::Condition,
                $guard: Self::Guard<'a, T>,
            ) -> Self::Guard<'a, T> {
                $wait
            }

            #[inline(always)]
            fn notify<T: Send>(on: &Self::Condition, _: &mut Self::Guard<'_, T>) {
                on.notify_one();
            }

            #[inline(always)]
            fn notify_all<T: Send>(on: &Self::Condition, _: &mut Self::Guard<'_, T>) {
                on.notify_all();
            }
        }
    };
    ($library:ident = $($module:ident)::+) => {
        mutex_and_condvar!($library = $($module)::+, |on, mut guard| {
            on.wait(&mut guard);
            guard
        });
    };
}

mutex_and_condvar!(Std = std::sync, |on, guard| on.wait(guard).unwrap(), unwrap);
mutex_and_condvar!(ParkingLot13 = parking_lot_013);
mutex_and_condvar!(ParkingLot12 = parking_lot_012);
mutex_and_condvar!(Usync = usync);
mutex_and_condvar!(HotthreadMutex = hotthread::sync);
