//! What all guards have in common.
//!
//! A guard is a reference to its lock and a *claim*, a value whose destructor unlocks. Mapping a
//! guard moves the claim into another guard, and so needs to know nothing about the lock.

use crate::monitor::{self, Face, Nesting, Ownership, RawMonitor, Refusal};
use crate::sys::{self, Moment};
use crate::thread::door::Patience;
use crate::thread::queue::{Key, Queue};

/// The calling thread's hold on a lock.
pub(super) trait Claim {
    /// Makes the coming unlock go to the longest waiter, if that is asleep.
    fn favour_waiter(&self);
}

/// One entry of a monitor. `NESTS` says whether its owner may enter again.
pub(super) struct Entered<'a, const NESTS: bool = false>(Ownership<'a>);

impl<'a, const NESTS: bool> Entered<'a, NESTS> {
    const NESTING: Nesting = if NESTS { Nesting::Allowed } else { Nesting::Refused };

    /// Enters a monitor that dumps show as part of an `L`.
    #[inline(always)]
    pub(super) fn new<L: ?Sized>(
        monitor: &'a RawMonitor,
        patience: impl FnOnce() -> Patience,
    ) -> Result<Self, Refusal> {
        monitor.lock_with(Face::of::<L>(Self::NESTING), patience).map(Self)
    }

    /// Leaves the exit to a claim that knows the monitor, and so is a word smaller.
    #[inline(always)]
    pub(super) fn into_receipt(self) -> monitor::Entered {
        std::mem::ManuallyDrop::new(self).0.entered
    }

    /// `entered` is a receipt for `monitor`, and isn't used again.
    #[inline(always)]
    pub(super) fn from_receipt(monitor: &'a RawMonitor, entered: monitor::Entered) -> Self {
        Self(Ownership { monitor, entered })
    }
}

impl<const NESTS: bool> Claim for Entered<'_, NESTS> {
    fn favour_waiter(&self) {
        favour_heir(self.0.monitor);
    }
}

/// Ends the time for which the first in a monitor's entry queue can be overtaken.
pub(super) fn favour_heir(monitor: &RawMonitor) {
    if let Some(heir) = Queue::lock(Key::of(monitor)).front() {
        heir.node.set_due(Moment::PAST);
    }
}

impl<const NESTS: bool> Drop for Entered<'_, NESTS> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.exit(Face::of::<RawMonitor>(Self::NESTING));
    }
}

/// Gives `work` the claim, and afterwards puts the one from `reclaim` in its place, even if `work`
/// panics.
#[inline]
pub(super) fn lend<C, R>(
    place: &mut C,
    work: impl FnOnce(C) -> R,
    reclaim: impl FnMut() -> Result<C, Refusal>,
) -> R {
    struct Vacancy<'a, C, F: FnMut() -> Result<C, Refusal>>(&'a mut C, F);

    impl<C, F: FnMut() -> Result<C, Refusal>> Drop for Vacancy<'_, C, F> {
        #[inline]
        fn drop(&mut self) {
            // Unwinding from here would leave a guard with no lock behind it.
            let attempt = std::panic::catch_unwind(std::panic::AssertUnwindSafe(&mut self.1));
            let Ok(Ok(claim)) = attempt else {
                sys::die(format_args!("a guard can't get its lock back: its thread holds it again"))
            };
            // SAFETY: the place is valid, and its old claim was moved out, so isn't to be dropped.
            unsafe { std::ptr::write(self.0, claim) };
        }
    }

    // SAFETY: `Vacancy` keeps the place borrowed until it has filled it again.
    let claim = unsafe { std::ptr::read(place) };
    let _vacancy = Vacancy(place, reclaim);
    work(claim)
}

/// Implements the traits of a guard whose field `claim` allows access to `$pointer`.
macro_rules! guard_access {
    ($guard:ident, $($mut:ident)?, |$self:ident| $pointer:expr) => {
        impl<T: ?Sized> std::ops::Deref for $guard<'_, T> {
            type Target = T;

            #[inline(always)]
            fn deref(&self) -> &T {
                let $self = self;
                // SAFETY: the claim keeps writers out, and is lent only through `&mut self`.
                unsafe { &*$pointer }
            }
        }

        guards::guard_access!(@$($mut)? $guard, |$self| $pointer);

        impl<T: ?Sized> $guard<'_, T> {
            /// Unlocks, and hands the lock to the longest waiter if that is asleep, so that the
            /// caller can't overtake it.
            #[inline]
            pub fn unlock_fair(guard: Self) {
                guards::Claim::favour_waiter(&guard.claim);
            }
        }

        impl<T: ?Sized + std::fmt::Debug> std::fmt::Debug for $guard<'_, T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                (**self).fmt(f)
            }
        }

        impl<T: ?Sized + std::fmt::Display> std::fmt::Display for $guard<'_, T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                (**self).fmt(f)
            }
        }
    };
    (@mut $guard:ident, |$self:ident| $pointer:expr) => {
        impl<T: ?Sized> std::ops::DerefMut for $guard<'_, T> {
            #[inline(always)]
            fn deref_mut(&mut self) -> &mut T {
                let $self = self;
                // SAFETY: the claim is exclusive, and is lent only through `&mut self`.
                unsafe { &mut *$pointer }
            }
        }
    };
    (@ $guard:ident, |$self:ident| $pointer:expr) => {};
}
pub(super) use guard_access;

/// Defines a guard of a whole lock, which `$lock::$attempt` gives.
macro_rules! whole_guard {
    (
        $(#[$doc:meta])*
        $guard:ident $(, $mut:ident)?: $claim:ty, from $lock:ident::$attempt:ident, $accessor:ident
    ) => {
        $(#[$doc])*
        #[must_use = "the lock is released as soon as the guard is dropped"]
        #[clippy::has_significant_drop]
        pub struct $guard<'a, T: ?Sized> {
            pub(super) lock: &'a $lock<T>,
            pub(super) claim: $claim,
        }

        // SAFETY: a shared guard gives `&T` and the lock, through which `T` can be moved.
        unsafe impl<T: ?Sized + Send + Sync> Sync for $guard<'_, T> {}

        guards::guard_access!($guard, $($mut)?, |guard| guard.lock.data_ptr());

        impl<'a, T: ?Sized> $guard<'a, T> {
            /// The lock that the guard holds.
            pub fn $accessor(guard: &Self) -> &'a $lock<T> {
                guard.lock
            }

            /// Unlocks for the length of `work`, and locks again even if that panics.
            ///
            /// The process is aborted if `work` leaves the thread holding the lock in such a way
            /// that it would wait for itself.
            #[inline]
            pub fn unlocked<F: FnOnce() -> U, U>(guard: &mut Self, work: F) -> U {
                Self::lend(guard, |claim| {
                    drop(claim);
                    work()
                })
            }

            /// [`unlocked`](Self::unlocked), unlocking as [`unlock_fair`](Self::unlock_fair) does.
            #[inline]
            pub fn unlocked_fair<F: FnOnce() -> U, U>(guard: &mut Self, work: F) -> U {
                guards::Claim::favour_waiter(&guard.claim);
                Self::unlocked(guard, work)
            }

            /// Lets a waiting thread have the lock first, if there is one.
            #[inline]
            pub fn bump(guard: &mut Self) {
                Self::unlocked_fair(guard, || ());
            }

            /// Gives `work` the claim, and then locks again.
            #[inline]
            pub(super) fn lend<U>(guard: &mut Self, work: impl FnOnce($claim) -> U) -> U {
                let lock = guard.lock;
                let reclaim = || lock.$attempt(|| Patience::ENDLESS).map(|guard| guard.claim);
                guards::lend(&mut guard.claim, work, reclaim)
            }
        }
    };
}
pub(super) use whole_guard;

/// Defines the guard of a part of a value, and the calls that lead to it.
macro_rules! mapped_guard {
    ($(#[$doc:meta])* $mapped:ident $(, $mut:ident)?: $claim:ty, from $whole:ident) => {
        $(#[$doc])*
        #[must_use = "the lock is released as soon as the guard is dropped"]
        #[clippy::has_significant_drop]
        pub struct $mapped<'a, T: ?Sized> {
            part: std::ptr::NonNull<T>,
            claim: $claim,
            borrow: std::marker::PhantomData<&'a $($mut)? T>,
        }

        // SAFETY: a shared guard gives nothing but `&T`.
        unsafe impl<T: ?Sized + Sync> Sync for $mapped<'_, T> {}

        guards::guard_access!($mapped, $($mut)?, |guard| guard.part.as_ptr());
        guards::mapped_guard!(@map $whole, $mapped $(, $mut)?);
        guards::mapped_guard!(@map $mapped, $mapped $(, $mut)?);
    };
    (@map $from:ident, $mapped:ident $(, $mut:ident)?) => {
        impl<'a, T: ?Sized> $from<'a, T> {
            /// Narrows the guard to a part of the value.
            #[inline]
            pub fn map<U: ?Sized, F>(guard: Self, select: F) -> $mapped<'a, U>
            where
                F: FnOnce(&$($mut)? T) -> &$($mut)? U,
            {
                let Ok(mapped) = Self::try_map_or_err(guard, |value| Ok::<_, !>(select(value)));
                mapped
            }

            /// [`map`](Self::map) to a part that may be absent.
            ///
            /// # Errors
            /// Gives the guard back if it is.
            #[inline]
            pub fn try_map<U: ?Sized, F>(guard: Self, select: F) -> Result<$mapped<'a, U>, Self>
            where
                F: FnOnce(&$($mut)? T) -> Option<&$($mut)? U>,
            {
                Self::try_map_or_err(guard, |value| select(value).ok_or(())).map_err(|(g, ())| g)
            }

            /// [`map`](Self::map) with a selection that may fail.
            ///
            /// # Errors
            /// Gives the guard back, with the error.
            #[inline]
            pub fn try_map_or_err<U: ?Sized, F, E>(
                $($mut)? guard: Self,
                select: F,
            ) -> Result<$mapped<'a, U>, (Self, E)>
            where
                F: FnOnce(&$($mut)? T) -> Result<&$($mut)? U, E>,
            {
                match select(&$($mut)? *guard).map(std::ptr::NonNull::from) {
                    Ok(part) => {
                        Ok($mapped { part, claim: guard.claim, borrow: std::marker::PhantomData })
                    }
                    Err(error) => Err((guard, error)),
                }
            }
        }
    };
}
pub(super) use mapped_guard;
