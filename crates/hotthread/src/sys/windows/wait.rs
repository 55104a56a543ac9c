//! Sleeping and waking.
//!
//! `WaitOnAddress` times out on a tick of the system's clock, which may be 15.6 ms late. So the last
//! stretch of a punctual wait is slept on a high-resolution timer, beside an event for the waker.
//! The system's timer period is never changed.

use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::null;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use windows_sys::Win32::Foundation::{FALSE, WAIT_FAILED};
use windows_sys::Win32::System::Threading::{
    CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, CreateEventW, CreateWaitableTimerExW, INFINITE,
    SetEvent, SetWaitableTimer, TIMER_ALL_ACCESS, WaitForMultipleObjects, WaitOnAddress,
    WakeByAddressSingle,
};

use super::own;
use crate::sys::common::sleepers::{Bed, Sleepers};
use crate::sys::{Moment, Precision};

/// Two ticks.
const LAST_STRETCH: Duration = Duration::from_millis(32);

static PUNCTUAL: Sleepers<Alarm> = Sleepers::new();

/// Sleeps while `word` is `expected`, until [`wake`] or `deadline`. It may return for no reason.
pub(crate) fn wait(word: &AtomicU32, expected: u32, deadline: Moment, precision: Precision) {
    if deadline == Moment::NEVER {
        return wait_on_address(word, expected, INFINITE);
    }
    let mut time = deadline.since(Moment::now());
    if time.is_zero() {
        return;
    }
    if precision == Precision::Exact {
        if time > LAST_STRETCH {
            time -= LAST_STRETCH;
        } else if PUNCTUAL.wait(word, expected, |alarm| alarm.sleep(time)).is_some() {
            return;
        }
    }
    wait_on_address(word, expected, first_piece(time));
}

/// Wakes the thread that sleeps on `word`.
pub(crate) fn wake(word: &AtomicU32) {
    PUNCTUAL.wake(word);
    // SAFETY: the address is only compared.
    unsafe { WakeByAddressSingle(word.as_ptr().cast()) };
}

fn wait_on_address(word: &AtomicU32, expected: u32, milliseconds: u32) {
    let (word, expected) = (word.as_ptr().cast(), (&raw const expected).cast());
    // SAFETY: both have that many bytes to read. A timeout, like a wake-up, means "look again".
    unsafe { WaitOnAddress(word, expected, size_of::<u32>(), milliseconds) };
}

/// As much of `time` as one call can wait, in milliseconds.
fn first_piece(time: Duration) -> u32 {
    time.as_nanos().div_ceil(1_000_000).min((INFINITE - 1).into()) as u32
}

/// Both reset themselves when they end a wait.
struct Alarm {
    event: OwnedHandle,
    timer: OwnedHandle,
}

impl Bed for Alarm {
    /// Windows has had such timers since version 1803. Before that, waits end on a tick.
    fn new() -> Option<Self> {
        let kind = CREATE_WAITABLE_TIMER_HIGH_RESOLUTION;
        // SAFETY: the attributes and names may be null, and the new handles are ours.
        unsafe {
            let timer = own(CreateWaitableTimerExW(null(), null(), kind, TIMER_ALL_ACCESS)).ok()?;
            Some(Self { timer, event: own(CreateEventW(null(), FALSE, FALSE, null())).ok()? })
        }
    }

    fn rouse(&self) {
        // SAFETY: the handle is open.
        unsafe { SetEvent(self.event.as_raw_handle()) };
    }
}

impl Alarm {
    fn sleep(&self, time: Duration) -> Option<()> {
        // A negative time counts from now, in units of 100 ns.
        let due = -(time.as_nanos().div_ceil(100) as i64);
        let both @ [_, timer] = [&self.event, &self.timer].map(AsRawHandle::as_raw_handle);
        // SAFETY: the handles are open, and `due` is readable. Setting a timer also resets it.
        let has_slept = unsafe {
            SetWaitableTimer(timer, &due, 0, None, null(), FALSE) != 0
                && WaitForMultipleObjects(2, both.as_ptr(), FALSE, INFINITE) != WAIT_FAILED
        };
        has_slept.then_some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_never_becomes_zero_or_infinite() {
        assert_eq!(first_piece(Duration::from_nanos(1)), 1);
        assert_eq!(first_piece(Duration::from_micros(2001)), 3);
        for milliseconds in [u64::from(INFINITE), 1 << 32, (1 << 32) + 1, u64::MAX] {
            assert_eq!(first_piece(Duration::from_millis(milliseconds)), INFINITE - 1);
        }
        assert_eq!(first_piece(Duration::MAX), INFINITE - 1);
    }
}
