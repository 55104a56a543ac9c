//! Locks that their owner can enter again. std has none that is stable.

use std::cell::RefCell;

use super::{Hotthread, Library, ParkingLot12, ParkingLot13, Usync};

/// A library's reentrant lock around a counter, which it borrows as from a `RefCell`.
pub trait Reentrant: Library {
    type Counter: Default + Sync;
    type Guard<'a>;

    fn enter(counter: &Self::Counter) -> Self::Guard<'_>;
    /// Adds 1, and returns the new count.
    fn add(guard: &Self::Guard<'_>) -> u64;
}

macro_rules! reentrant {
    ($library:ident = $module:ident::{$lock:ident, $guard:ident}<$value:ty>) => {
        impl Reentrant for $library {
            type Counter = $module::$lock<$value>;
            type Guard<'a> = $module::$guard<'a, $value>;

            #[inline(always)]
            fn enter(counter: &Self::Counter) -> Self::Guard<'_> {
                counter.lock()
            }

            #[inline(always)]
            fn add(guard: &Self::Guard<'_>) -> u64 {
                let mut count = guard.borrow_mut();
                *count += 1;
                *count
            }
        }
    };
    ($library:ident = $module:ident) => {
        reentrant!($library = $module::{ReentrantMutex, ReentrantMutexGuard}<RefCell<u64>>);
    };
}

reentrant!(Hotthread = hotthread::{ReentrantMonitor, ReentrantMonitorGuard}<u64>);
reentrant!(ParkingLot13 = parking_lot_013);
reentrant!(ParkingLot12 = parking_lot_012);
reentrant!(Usync = usync);
