//! The seam to the operating system. Nothing above this layer knows which one it runs on.
//!
//! A back end provides the names that are re-exported from `os` below, and no more. Atomics,
//! statics and thread-locals come from [`shim`], so that a model checker can replace them.
//!
//! | Back end   | For                                                                  |
//! |------------|----------------------------------------------------------------------|
//! | `linux`    | Linux                                                                |
//! | `windows`  | Windows, and Wine                                                    |
//! | `portable` | Every other Unix, macOS too, and Linux under `--cfg hotthread_portable` |
//!
//! `unix` is what the first and the last share, and `common` asks nothing of any system.

#[allow(dead_code, reason = "each back end leaves a different part unused")]
#[cfg(not(loom))]
mod common;
pub(crate) mod fence;
mod first_use;
#[cfg_attr(loom, path = "loom/shim.rs")]
pub(crate) mod shim;
mod time;
#[cfg(feature = "stacks")]
pub(crate) mod trace;
#[cfg(unix)]
#[cfg_attr(loom, allow(dead_code, unused_imports))]
mod unix;

#[cfg(loom)]
#[path = "loom/mod.rs"]
mod os;
#[cfg(all(target_os = "linux", not(any(loom, hotthread_portable))))]
#[path = "linux/mod.rs"]
mod os;
#[cfg(all(unix, not(loom), any(not(target_os = "linux"), hotthread_portable)))]
#[path = "portable/mod.rs"]
mod os;
#[cfg(all(windows, not(loom)))]
#[path = "windows/mod.rs"]
mod os;
#[cfg(not(any(unix, windows)))]
compile_error!("hotthread supports only Unix and Windows");

pub(crate) use os::{
    OsThread, at_fork, at_thread_exit, is_multiprocessor, spawn, wait, wake, yield_now,
};
/// What models control.
#[cfg(all(test, loom))]
pub(crate) mod model {
    pub(crate) use super::os::{atomic, clock, run};
}

#[cfg(not(loom))]
pub(crate) use common::per_thread;
pub(crate) use first_use::ChildHandler;
#[cfg(feature = "stacks")]
pub(crate) use os::{Perch, Sampler, loaded_modules};
pub(crate) use time::{Moment, Precision};

/// Starts a detached thread through std, which also gives the system its name.
#[cfg_attr(loom, allow(dead_code))]
fn spawn_through_std(
    name: &str,
    stack_size: Option<usize>,
    main: impl FnOnce() + Send + 'static,
) -> std::io::Result<()> {
    let mut builder = std::thread::Builder::new().name(name.replace('\0', "\u{fffd}"));
    if let Some(size) = stack_size {
        // A system may round it up to a tiny one.
        if isize::try_from(size).is_err() {
            let cause = format!("a stack of {size} bytes can't fit in the address space");
            return Err(std::io::Error::new(std::io::ErrorKind::OutOfMemory, cause));
        }
        builder = builder.stack_size(size);
    }
    builder.spawn(main).map(drop)
}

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
