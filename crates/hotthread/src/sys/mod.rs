//! The seam to the operating system. Nothing above this layer knows which one it runs on.
//!
//! A back end provides the names that are re-exported from `os` below, and no more. Atomics,
//! statics and thread-locals come from [`shim`], so that a model checker can replace them.

pub(crate) mod fence;
pub(crate) mod shim;
mod time;

#[cfg(target_os = "linux")]
#[path = "linux/mod.rs"]
mod os;
#[cfg(not(target_os = "linux"))]
compile_error!("hotthread supports only Linux");

pub(crate) use os::{
    OsThread, at_fork, at_thread_exit, is_multiprocessor, spawn, wait, wake, yield_now,
};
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
