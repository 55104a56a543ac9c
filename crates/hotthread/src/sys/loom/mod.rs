//! The back end for the loom model checker: futexes, a clock, threads and the asymmetric fence.
//!
//! loom plays all of a model's threads on one real thread, and switches only inside its own
//! operations. So the plain state in a [`run`] changes atomically, and orders nothing.

#![cfg_attr(not(test), allow(dead_code, reason = "the models are tests"))]

pub(crate) mod atomic;
pub(crate) mod clock;
pub(crate) mod fences;
pub(crate) mod run;

/// What no protocol depends on, such as priorities and names, stays real.
#[expect(dead_code, unused_imports)]
#[path = "../linux/mod.rs"]
mod host;

use std::io;

pub(super) use clock::monotonic_nanos;
pub(super) use fences::{heavy_fence, light_fence};
pub(crate) use host::*;
pub(crate) use loom::thread::yield_now;
pub(crate) use run::at_thread_exit;

use super::shim::AtomicU32;
use super::{Moment, Precision};
use run::Cause;

/// It returns only when woken, so a lost wake-up is a deadlock.
pub(crate) fn wait(word: &AtomicU32, expected: u32, deadline: Moment, _: Precision) {
    if deadline != Moment::NEVER {
        clock::consult();
    }
    if word.newest() == expected && !clock::has_reached(deadline) {
        run::unblock(|cause| cause == Cause::Sleeper);
        run::block(Cause::Futex { address: std::ptr::from_ref(word).addr(), deadline });
    }
}

pub(crate) fn wake(word: &AtomicU32) {
    word.newest();
    let ours = std::ptr::from_ref(word).addr();
    run::unblock(|cause| matches!(cause, Cause::Futex { address, .. } if address == ours));
}

pub(crate) fn spawn(
    _name: &str,
    _stack_size: Option<usize>,
    main: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    run::spawn(main);
    Ok(())
}

pub(crate) fn at_fork(_: extern "C" fn(), _: extern "C" fn(), _: unsafe extern "C" fn()) {}

/// A spin only repeats what one attempt shows.
pub(crate) fn is_multiprocessor() -> bool {
    false
}

pub(super) fn register_heavy_fence() -> io::Result<()> {
    Ok(())
}

/// Each model chooses its fences.
pub(super) fn heavy_fence_registers_quickly() -> bool {
    false
}
