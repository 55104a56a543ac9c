//! `synchronized`, and `Object`'s wait and notify.

use std::mem::MaybeUninit;

use hotthread::RawMonitor;

use crate::boundary::{call_as, hot_call};
use crate::convert::{null_pointer, timeout, write};
use crate::status::ht_status::{self, HT_ILLEGAL_ARGUMENT};
use crate::status::{Failure, Outcome};

/// A reentrant lock with a wait set, as in each Java object. Four zero bytes are a free monitor,
/// and it needs no destruction. Only `ht_stopped_relocate` lets one move while it is in use.
#[repr(C)]
pub struct ht_monitor {
    /// Private to the library.
    pub word: u32,
}

const _: () = assert!(size_of::<ht_monitor>() == size_of::<RawMonitor>());
const _: () = assert!(align_of::<ht_monitor>() == align_of::<RawMonitor>());

/// It stays a pointer, since a collector may move the monitor during a call that blocks.
#[inline(always)]
fn checked(monitor: *mut ht_monitor) -> Outcome<*const RawMonitor> {
    if monitor.is_null() || !monitor.is_aligned() {
        return Err(refuse(monitor));
    }
    Ok(monitor.cast_const().cast())
}

#[cold]
#[inline(never)]
fn refuse(monitor: *mut ht_monitor) -> Failure {
    if monitor.is_null() {
        return null_pointer("monitor");
    }
    HT_ILLEGAL_ARGUMENT.because(c"monitor is not aligned to 4 bytes")
}

/// `monitorenter`. It nests, and an interrupt stays pending.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_monitor_enter(monitor: *mut ht_monitor) -> ht_status {
    // SAFETY: by the crate's contract.
    call_as(move |caller| checked(monitor).map(|monitor| unsafe { caller.enter(monitor) }))
}

/// Enters the monitor unless another thread holds it, and says whether it did.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_monitor_try_enter(
    monitor: *mut ht_monitor,
    result: Option<&mut MaybeUninit<bool>>,
) -> ht_status {
    // SAFETY: by the crate's contract, and the call doesn't block.
    hot_call(|| write(result, || Ok(unsafe { &*checked(monitor)? }.try_enter())))
}

/// `monitorexit`. `HT_ILLEGAL_MONITOR_STATE` if the caller doesn't hold the monitor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_monitor_exit(monitor: *mut ht_monitor) -> ht_status {
    // SAFETY: by the crate's contract, and the call doesn't block.
    call_as(move |caller| Ok(caller.exit(unsafe { &*checked(monitor)? })?))
}

/// `Thread.holdsLock`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_monitor_holds_lock(
    monitor: *mut ht_monitor,
    result: Option<&mut MaybeUninit<bool>>,
) -> ht_status {
    // SAFETY: by the crate's contract, and the call doesn't block.
    hot_call(|| write(result, || Ok(unsafe { &*checked(monitor)? }.holds_lock())))
}

/// `Object.wait`, with 0 for no timeout. It never returns for no reason, and afterwards the caller
/// holds the monitor as deeply as before.
///
/// In order: `HT_ILLEGAL_ARGUMENT` for a negative time; `HT_ILLEGAL_MONITOR_STATE`;
/// `HT_INTERRUPTED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_monitor_wait(monitor: *mut ht_monitor, millis: i64) -> ht_status {
    hot_call(|| {
        let monitor = checked(monitor)?;
        Ok(match timeout(millis)? {
            // SAFETY: by the crate's contract.
            Some(timeout) => unsafe { RawMonitor::wait_timeout_raw(monitor, timeout) }.map(drop),
            // SAFETY: as above.
            None => unsafe { RawMonitor::wait_raw(monitor) },
        }?)
    })
}

/// `Object.notify`, of the longest waiter. `HT_ILLEGAL_MONITOR_STATE` if the caller doesn't hold
/// the monitor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_monitor_notify(monitor: *mut ht_monitor) -> ht_status {
    // SAFETY: by the crate's contract, and the call doesn't block.
    hot_call(|| Ok(unsafe { &*checked(monitor)? }.notify()?))
}

/// `Object.notifyAll`. `HT_ILLEGAL_MONITOR_STATE` if the caller doesn't hold the monitor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_monitor_notify_all(monitor: *mut ht_monitor) -> ht_status {
    // SAFETY: by the crate's contract, and the call doesn't block.
    hot_call(|| Ok(unsafe { &*checked(monitor)? }.notify_all()?))
}
