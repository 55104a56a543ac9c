//! Process-wide counts of what the locks did, for tests and tuning.
//!
//! They cost an atomic addition on slow paths, so they exist only with the `counters` feature.

macro_rules! counters {
    ($($(#[$doc:meta])* $variant:ident => $field:ident,)*) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Counter {
            $($variant,)*
        }

        /// How often each thing has happened since the process began.
        #[cfg(feature = "counters")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Counters {
            $($(#[$doc])* pub $field: u64,)*
        }

        #[cfg(feature = "counters")]
        static COUNTS: [std::sync::atomic::AtomicU64; [$(Counter::$variant),*].len()] =
            [const { std::sync::atomic::AtomicU64::new(0) }; _];

        /// Reads each count.
        #[cfg(feature = "counters")]
        #[must_use]
        pub fn read() -> Counters {
            use std::sync::atomic::Ordering::Relaxed;
            Counters { $($field: COUNTS[Counter::$variant as usize].load(Relaxed),)* }
        }
    };
}

counters! {
    /// A monitor was biased to a thread.
    Bias => biases,
    /// A thread revoked another's bias.
    Revocation => revocations,
    /// A monitor got its first waiter.
    Inflation => inflations,
    /// A monitor lost its last waiter.
    Deflation => deflations,
    /// A thread joined a monitor's entry queue.
    Queued => queued,
    /// A monitor was reserved for its longest waiter.
    Handoff => handoffs,
    /// A wait timed out, but a notify got to it first.
    TimeoutRace => timeout_races,
    /// A wait was interrupted, but a notify got to it first.
    InterruptRace => interrupt_races,
    /// A thread went to sleep in the kernel.
    Sleep => sleeps,
    /// An interrupt ended a system call that waited for a descriptor.
    Ring => rings,
    /// An entry queue followed its monitor to a new address.
    QueueMove => queue_moves,
    /// A safepoint stopped the first thread of an entry queue, which made way for the next.
    StepDown => step_downs,
}

impl Counter {
    #[inline(always)]
    pub(crate) fn bump(self) {
        #[cfg(feature = "counters")]
        COUNTS[self as usize].fetch_add(1, std::sync::atomic::Ordering::Relaxed);
    }
}

/// The hot side of the asymmetric fence, for its store-buffer test.
#[cfg(feature = "counters")]
#[doc(hidden)]
#[inline(always)]
pub fn light_fence() {
    crate::sys::fence::light();
}

/// The rare side of the asymmetric fence, for its store-buffer test.
#[cfg(feature = "counters")]
#[doc(hidden)]
pub fn heavy_fence() {
    crate::sys::fence::heavy();
}
