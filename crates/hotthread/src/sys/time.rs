//! Points on the monotonic clock, which serve as deadlines.

use std::ops::Add;
use std::time::{Duration, Instant};

use super::os;

/// A point on the monotonic clock, in nanoseconds. Sums saturate at [`Moment::LAST`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(u64);

impl Moment {
    /// Has always passed.
    pub(crate) const PAST: Self = Self(0);
    /// Never passes.
    pub(crate) const NEVER: Self = Self(u64::MAX);
    /// Centuries away, but not `NEVER`, so that a call with any timeout still shows as timed.
    const LAST: Self = Self(u64::MAX - 1);

    #[inline]
    pub(crate) fn now() -> Self {
        Self(os::monotonic_nanos())
    }

    pub(crate) fn after(timeout: Duration) -> Self {
        if timeout.is_zero() { Self::PAST } else { Self::now() + timeout }
    }

    /// The first moment that is surely not before `instant`.
    pub(crate) fn at(instant: Instant) -> Self {
        Self::after(instant.saturating_duration_since(Instant::now()))
    }

    #[inline]
    pub(crate) fn has_passed(self) -> bool {
        self == Self::PAST || (self != Self::NEVER && self <= Self::now())
    }

    /// The time from `earlier` to this moment, or zero.
    #[inline]
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    pub(crate) fn to_bits(self) -> u64 {
        self.0
    }

    pub(crate) fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    #[inline]
    fn add(self, time: Duration) -> Self {
        let sum = self.0.saturating_add(time.as_nanos().try_into().unwrap_or(u64::MAX));
        Self(sum).min(Self::LAST)
    }
}

/// How much it matters that a timed wait ends on time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    /// As punctual as the system can be.
    Exact,
    /// The system may batch the wake-up with others.
    Loose,
}
