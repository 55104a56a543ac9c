//! Parts for back ends, made of std and of what they hand in.

pub(crate) mod per_thread;
pub(super) mod sleepers;

use std::sync::LazyLock;
use std::time::Instant;

use super::first_use::Memo;

/// The time on std's monotonic clock.
#[inline]
pub(in crate::sys) fn monotonic_nanos() -> u64 {
    /// Keeps `Moment::PAST` long ago, as it is on a clock that starts with the machine.
    const AT_FIRST_LOOK: u64 = 1 << 40;
    static FIRST_LOOK: LazyLock<Instant> = LazyLock::new(Instant::now);
    AT_FIRST_LOOK + FIRST_LOOK.elapsed().as_nanos() as u64
}

/// Whether another thread of this process can run while the caller spins.
#[inline]
pub(crate) fn is_multiprocessor() -> bool {
    static PROCESSORS: Memo = Memo::new();
    PROCESSORS.get(|| std::thread::available_parallelism().map_or(2, usize::from)) > 1
}

/// Spreads addresses and thread numbers, whose low bits are alike, over `2^bits` buckets.
fn bucket_of(number: usize, bits: u32) -> usize {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    ((number as u64).wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - bits)) as usize
}
