//! The plain, try, timed and interruptible forms of a lock's call, made from one attempt.

use crate::monitor::Refusal;
use crate::sys::Moment;
use crate::thread::door::{GaveUp, Interrupts, Patience};
use crate::thread::{Current, Interrupted};

/// The patience of a `try_` call.
pub(super) const AT_ONCE: Patience = Patience::uninterruptible(Moment::PAST);

/// The result of an attempt that had no reason to give up.
#[inline(always)]
#[track_caller]
pub(super) fn granted<G>(attempt: Result<G, Refusal>) -> G {
    let Ok(guard) = attempt else { self_deadlock() };
    guard
}

/// Makes an attempt that answers interrupts, unless one is pending. `None` is a timeout.
#[inline]
#[track_caller]
pub(super) fn interruptibly<G>(
    attempt: impl FnOnce() -> Result<G, Refusal>,
) -> Result<Option<G>, Interrupted> {
    let me = Current::get();
    me.check_interrupt()?;
    match attempt() {
        Ok(guard) => Ok(Some(guard)),
        Err(Refusal::AlreadyOwner) => self_deadlock(),
        Err(Refusal::GaveUp(gave_up)) => me.report(Err(gave_up)).map(|_| None),
    }
}

/// The result of a timed form, for the form with no deadline.
#[inline]
pub(super) fn untimed<G>(outcome: Option<G>) -> G {
    outcome.expect("there is no deadline")
}

#[cold]
#[track_caller]
fn self_deadlock() -> ! {
    panic!("this thread already holds the lock, and would wait for itself")
}

impl From<GaveUp> for Refusal {
    fn from(gave_up: GaveUp) -> Self {
        Self::GaveUp(gave_up)
    }
}

/// Defines the forms, given `fn $attempt(&self, impl FnOnce() -> Patience)`.
macro_rules! lock_forms {
    (
        $(#[$doc:meta])*
        $attempt:ident -> $guard:ident:
        $plain:ident, $try:ident, $try_for:ident, $try_until:ident,
        $interruptibly:ident, $interruptibly_timeout:ident, $interruptibly_until:ident
    ) => {
        $(#[$doc])*
        #[inline(always)]
        #[track_caller]
        pub fn $plain(&self) -> $guard<'_, T> {
            forms::granted(self.$attempt(|| Patience::ENDLESS))
        }

        #[doc = concat!("[`", stringify!($plain), "`](Self::", stringify!($plain), ")")]
        /// if that needs no waiting.
        #[inline]
        pub fn $try(&self) -> Option<$guard<'_, T>> {
            self.$attempt(|| forms::AT_ONCE).ok()
        }

        #[doc = concat!("[`", stringify!($plain), "`](Self::", stringify!($plain), ")")]
        /// for at most `timeout`. A thread that would wait for itself gets `None` at once.
        #[inline]
        pub fn $try_for(&self, timeout: Duration) -> Option<$guard<'_, T>> {
            self.$attempt(|| Patience::uninterruptible(Moment::after(timeout))).ok()
        }

        #[doc = concat!("[`", stringify!($try_for), "`](Self::", stringify!($try_for), ")")]
        /// with a deadline.
        #[inline]
        pub fn $try_until(&self, deadline: Instant) -> Option<$guard<'_, T>> {
            self.$attempt(|| Patience::uninterruptible(Moment::at(deadline))).ok()
        }

        #[doc = concat!("[`", stringify!($plain), "`](Self::", stringify!($plain), "),")]
        /// unless the caller is interrupted.
        ///
        /// # Errors
        /// If the caller is interrupted, before or meanwhile.
        #[inline]
        #[track_caller]
        pub fn $interruptibly(&self) -> Result<$guard<'_, T>, Interrupted> {
            forms::interruptibly(|| self.$attempt(|| Patience::interruptible(Moment::NEVER)))
                .map(forms::untimed)
        }

        #[doc = concat!("[`", stringify!($interruptibly), "`](Self::", stringify!($interruptibly), ")")]
        /// for at most `timeout`.
        ///
        /// # Errors
        /// If the caller is interrupted, before or meanwhile.
        #[inline]
        #[track_caller]
        pub fn $interruptibly_timeout(
            &self,
            timeout: Duration,
        ) -> Result<Option<$guard<'_, T>>, Interrupted> {
            let patience = || Patience::interruptible(Moment::after(timeout));
            forms::interruptibly(|| self.$attempt(patience))
        }

        #[doc = concat!("[`", stringify!($interruptibly), "`](Self::", stringify!($interruptibly), ")")]
        /// until `deadline` at the latest.
        ///
        /// # Errors
        /// If the caller is interrupted, before or meanwhile.
        #[inline]
        #[track_caller]
        pub fn $interruptibly_until(
            &self,
            deadline: Instant,
        ) -> Result<Option<$guard<'_, T>>, Interrupted> {
            let patience = || Patience::interruptible(Moment::at(deadline));
            forms::interruptibly(|| self.$attempt(patience))
        }
    };
}
pub(super) use lock_forms;

/// Defines what a lock with the fields `raw` and `data` does without blocking.
macro_rules! lock_basics {
    ($lock:ident, $raw:ident, $try:ident) => {
        impl<T> $lock<T> {
            /// A free lock that guards `value`.
            pub const fn new(value: T) -> Self {
                Self { raw: $raw::new(), data: UnsafeCell::new(value) }
            }

            /// Takes the value out.
            pub fn into_inner(self) -> T {
                self.data.into_inner()
            }
        }

        impl<T: ?Sized> $lock<T> {
            /// The value, which needs no locking while the lock is borrowed mutably.
            pub const fn get_mut(&mut self) -> &mut T {
                self.data.get_mut()
            }

            /// Whether some thread held the lock just now.
            pub fn is_locked(&self) -> bool {
                self.raw.is_locked()
            }

            /// The address of the value, which only a holder of the lock may follow.
            pub const fn data_ptr(&self) -> *mut T {
                self.data.get()
            }
        }

        impl<T: Default> Default for $lock<T> {
            fn default() -> Self {
                Self::new(T::default())
            }
        }

        impl<T> From<T> for $lock<T> {
            fn from(value: T) -> Self {
                Self::new(value)
            }
        }

        impl<T: ?Sized + std::fmt::Debug> std::fmt::Debug for $lock<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let mut fields = f.debug_struct(stringify!($lock));
                match self.$try() {
                    Some(guard) => fields.field("data", &guard).finish(),
                    None => fields.field("data", &format_args!("<locked>")).finish(),
                }
            }
        }

        // There is no poisoning: a panic unlocks, and leaves the value as it was then.
        impl<T: ?Sized> std::panic::UnwindSafe for $lock<T> {}
        impl<T: ?Sized> std::panic::RefUnwindSafe for $lock<T> {}
    };
}
pub(super) use lock_basics;

impl Patience {
    /// Fails if a wait would end before it began.
    #[inline]
    pub(super) fn check(self, me: Current) -> Result<(), GaveUp> {
        if self.interrupts == Interrupts::Answer && me.must_answer_interrupt() {
            return Err(GaveUp::Interrupted);
        }
        if self.deadline.has_passed() { Err(GaveUp::TimedOut) } else { Ok(()) }
    }
}
