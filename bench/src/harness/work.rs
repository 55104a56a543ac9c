//! Computation of a chosen length, which touches no memory and reads no clock.

use std::hint::black_box;
use std::sync::LazyLock;
use std::time::Instant;

use super::nanos;

/// Measured once, so that every contender does the same number of steps.
pub static STEPS_PER_MILLISECOND: LazyLock<usize> = LazyLock::new(|| {
    const STEPS: usize = 100_000;
    let time = |seed| {
        let start = Instant::now();
        black_box(Work { steps: black_box(STEPS) }.on(black_box(seed)));
        nanos(start.elapsed())
    };
    let undisturbed = (0..50).map(time).fold(f64::INFINITY, f64::min);
    (STEPS as f64 * 1e6 / undisturbed) as usize
});

/// A chain of arithmetic in which each step needs the one before.
#[derive(Clone, Copy)]
pub struct Work {
    steps: usize,
}

impl Work {
    pub fn lasting(nanos: usize) -> Self {
        Self { steps: (nanos as f64 * *STEPS_PER_MILLISECOND as f64 / 1e6).round() as usize }
    }

    /// Never inlined, so that every contender runs the very same instructions.
    #[inline(never)]
    pub fn on(self, seed: u64) -> u64 {
        (0..self.steps).fold(seed, |x, _| (x ^ (x >> 29)).wrapping_mul(0x9E37_79B9_7F4A_7C15))
    }
}
