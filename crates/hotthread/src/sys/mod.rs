//! The seam to the operating system. Nothing above this layer knows which one it runs on.
//!
//! A back end provides the names that are re-exported from `os` below, and no more. Atomics,
//! statics and thread-locals come from [`shim`], so that a model checker can replace them.

pub(crate) mod fence;
#[cfg_attr(loom, path = "loom/shim.rs")]
pub(crate) mod shim;
mod time;
#[cfg(feature = "stacks")]
pub(crate) mod trace;

#[cfg(loom)]
#[path = "loom/mod.rs"]
mod os;
#[cfg(all(target_os = "linux", not(loom)))]
#[path = "linux/mod.rs"]
mod os;
#[cfg(not(target_os = "linux"))]
compile_error!("hotthread supports only Linux");

pub(crate) use os::{
    OsThread, at_fork, at_thread_exit, is_multiprocessor, spawn, wait, wake, yield_now,
};
/// What models control.
#[cfg(all(test, loom))]
pub(crate) mod model {
    pub(crate) use super::os::{atomic, clock, run};
}

#[cfg(feature = "stacks")]
pub(crate) use os::{Perch, Sampler, loaded_modules};
pub(crate) use time::{Moment, Precision};

/// Ends the process, where going on would break a guarantee.
#[cold]
pub(crate) fn die(cause: std::fmt::Arguments<'_>) -> ! {
    warn(cause);
    std::process::abort()
}

/// Writes a line to standard error. Unlike `eprintln!`, it never panics.
pub(crate) fn warn(message: std::fmt::Arguments<'_>) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "hotthread: {message}");
}

/// Asks for a cache line in order to write it. A load and then a compare-and-swap would otherwise
/// fetch it from another core twice.
#[inline(always)]
pub(crate) fn prefetch_for_write<T>(address: *const T) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: a prefetch never faults, and 64-bit processors that lack this one ignore it.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
