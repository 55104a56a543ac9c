//! Sleeping and yielding.

use std::time::{Duration, Instant};

use super::door::{Door, Patience};
use super::events::{self, Event};
use super::reason::Reason;
use super::status::Activity;
use super::{Current, Interrupted};
use crate::options::{Options, YieldAction, ZeroSleep};
use crate::sys::{self, Moment};

/// Sleeps for at least `time`, on the monotonic clock. The thread keeps its monitors and its park
/// permit. With no time at all it does what [`Options::zero_sleep`] says.
///
/// ```
/// use std::time::Duration;
///
/// let sleeper = hotthread::spawn(|| hotthread::sleep(Duration::MAX));
/// sleeper.thread().interrupt();
/// assert_eq!(sleeper.join().unwrap(), Err(hotthread::Interrupted));
/// ```
///
/// # Errors
/// If the thread is interrupted, before or meanwhile.
pub fn sleep(time: Duration) -> Result<(), Interrupted> {
    let me = Current::get();
    me.check_interrupt()?;
    if !time.is_zero() {
        return sleep_with(me, Patience::interruptible(Moment::after(time)));
    }
    match Options::current().zero_sleep {
        ZeroSleep::Yield => sys::yield_now(),
        ZeroSleep::Sleep => sleep_briefly(),
    }
    Ok(())
}

/// [`sleep`] until `deadline`.
///
/// # Errors
/// If the thread is interrupted, before or meanwhile.
pub fn sleep_until(deadline: Instant) -> Result<(), Interrupted> {
    let me = Current::get();
    me.check_interrupt()?;
    sleep_with(me, Patience::interruptible(Moment::at(deadline)))
}

/// [`sleep`] in milliseconds.
///
/// # Errors
/// If the thread is interrupted, before or meanwhile.
#[deprecated = "use `sleep`"]
pub fn sleep_ms(ms: u32) -> Result<(), Interrupted> {
    sleep(Duration::from_millis(ms.into()))
}

/// Offers the processor to other threads, or does what [`Options::yield_action`] says instead.
pub fn yield_now() {
    let action = Options::current().yield_action;
    if action != YieldAction::Nothing {
        events::emit(Event::Yield);
    }
    match action {
        YieldAction::Yield => sys::yield_now(),
        YieldAction::Sleep => sleep_briefly(),
        YieldAction::Nothing => {}
    }
}

fn sleep_briefly() {
    let patience = Patience::uninterruptible(Moment::after(Options::current().min_sleep));
    sleep_with(Current::get(), patience).expect("interrupts are ignored");
}

fn sleep_with(me: Current, patience: Patience) -> Result<(), Interrupted> {
    let outcome = Door::open(me, Reason::plain(Activity::Sleeping), patience).wait(|| false);
    me.report(outcome).map(drop)
}
