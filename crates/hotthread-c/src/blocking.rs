//! The calling thread's own sleep, yield, park and interrupt flag.

use std::mem::MaybeUninit;
use std::time::{Duration, Instant, SystemTime};

use crate::boundary::hot_call;
use crate::convert::{time, write};
use crate::status::Outcome;
use crate::status::ht_status::{self, HT_INTERRUPTED};
use crate::thread::ht_thread;

/// `Thread.sleep`. In order: `HT_ILLEGAL_ARGUMENT` for a negative time; `HT_INTERRUPTED`, also for
/// 0; and then 0 yields.
#[unsafe(no_mangle)]
pub extern "C" fn ht_sleep(millis: i64) -> ht_status {
    hot_call(|| sleep(time(millis, Duration::from_millis)?))
}

/// `ht_sleep` in nanoseconds.
#[unsafe(no_mangle)]
pub extern "C" fn ht_sleep_nanos(nanos: i64) -> ht_status {
    hot_call(|| sleep(time(nanos, Duration::from_nanos)?))
}

fn sleep(time: Duration) -> Outcome {
    hotthread::sleep(time).map_err(|_| HT_INTERRUPTED.because(c"sleep interrupted"))
}

/// `Thread.yield`.
#[unsafe(no_mangle)]
pub extern "C" fn ht_yield() -> ht_status {
    hot_call(|| {
        hotthread::yield_now();
        Ok(())
    })
}

/// `Thread.interrupted`: reads the calling thread's interrupt flag, and clears it.
#[unsafe(no_mangle)]
pub extern "C" fn ht_interrupted(result: Option<&mut MaybeUninit<bool>>) -> ht_status {
    hot_call(|| write(result, || Ok(hotthread::interrupted())))
}

/// `Unsafe.park`, behind `LockSupport`: waits for the calling thread's permit, and takes it.
///
/// `time` is a deadline in milliseconds since 1970 if `is_absolute`. Otherwise it is in
/// nanoseconds, with 0 for no timeout. With a negative or past time it takes a permit that is
/// there, and doesn't wait. It returns at once while the interrupt flag is set, and leaves it set.
#[unsafe(no_mangle)]
pub extern "C" fn ht_park(is_absolute: bool, time: i64) -> ht_status {
    hot_call(|| {
        let left = match u64::try_from(time) {
            Err(_) => Duration::ZERO,
            Ok(millis) if is_absolute => {
                let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
                Duration::from_millis(millis).saturating_sub(now)
            }
            Ok(0) => Duration::MAX,
            Ok(nanos) => Duration::from_nanos(nanos),
        };
        match left {
            Duration::MAX => hotthread::park(),
            // A timeout of zero would leave the permit.
            Duration::ZERO => hotthread::park_until(Instant::now()),
            _ => hotthread::park_timeout(left),
        }
        Ok(())
    })
}

/// `LockSupport.unpark`. As in Java it does nothing for NULL, or for a thread that isn't alive.
#[unsafe(no_mangle)]
pub extern "C" fn ht_unpark(thread: Option<&ht_thread>) -> ht_status {
    hot_call(|| {
        thread.inspect(|thread| thread.0.unpark());
        Ok(())
    })
}
