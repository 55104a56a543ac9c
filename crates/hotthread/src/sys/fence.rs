//! The asymmetric fence: free on a hot path, dear on a rare one.
//!
//! ```text
//! hot side:   store A;  light();  load B
//! rare side:  store B;  heavy();  load A       They can't both miss.
//! ```
//!
//! That holds only once [`is_asymmetric`] has been seen to be true. Until then the hot side must
//! use [`full`]. The change is one-way, as a light fence that was relied on can't be taken back.
//!
//! A hot side that sees the change issues one last `full` fence. A rare side that missed the
//! change had issued its own full fence before that, so its store is seen.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::shim::{AtomicU32, fence, global};
use super::{die, os};

/// Real fences for now. The system hasn't been asked.
const UNTRIED: u32 = 0;
/// Real fences, by the user's choice.
const FORBIDDEN: u32 = 1;
/// Real fences, as the system has no other.
const UNAVAILABLE: u32 = 2;
const ASYMMETRIC: u32 = 3;

global! {
    static MODE: AtomicU32 = AtomicU32::new(UNTRIED);
}

/// Light fences have been relied on, so the heavy fence can't be given up.
#[derive(Debug)]
pub(crate) struct InUse;

#[inline(always)]
pub(crate) fn light() {
    os::light_fence();
}

#[inline(always)]
pub(crate) fn full() {
    fence(SeqCst);
}

pub(crate) fn heavy() {
    full();
    if is_asymmetric()
        && let Err(error) = os::heavy_fence()
    {
        die(format_args!(
            "the system withdrew the heavy fence while locks relied on it ({error}); \
             set HOTTHREAD_OPTIONS=heavy_fence=off"
        ));
    }
}

#[inline]
pub(crate) fn is_asymmetric() -> bool {
    // Acquire: pairs with `enable`, so that the registration precedes our first heavy fence.
    MODE.load(Acquire) == ASYMMETRIC
}

/// Whether [`enable`] would ask the system.
#[inline]
pub(crate) fn is_untried() -> bool {
    MODE.load(Relaxed) == UNTRIED
}

/// Switches to asymmetric fences if that is allowed and possible. It may take milliseconds.
pub(crate) fn enable() {
    if is_untried() {
        let mode = if os::register_heavy_fence().is_ok() { ASYMMETRIC } else { UNAVAILABLE };
        let _ = MODE.compare_exchange(UNTRIED, mode, Release, Relaxed);
    }
}

/// Does [`enable`] if it takes no time now.
pub(crate) fn enable_if_quick() {
    if is_untried() && os::heavy_fence_registers_quickly() {
        enable();
    }
}

/// Keeps real fences, and keeps the system from being asked for others.
pub(crate) fn forbid() -> Result<(), InUse> {
    match MODE.compare_exchange(UNTRIED, FORBIDDEN, Relaxed, Relaxed) {
        Err(ASYMMETRIC) => Err(InUse),
        _ => Ok(()),
    }
}

/// Undoes [`forbid`].
pub(crate) fn allow() {
    let _ = MODE.compare_exchange(FORBIDDEN, UNTRIED, Relaxed, Relaxed);
}
