//! Sleeping and yielding.

use std::time::{Duration, Instant};

use hotthread::ThreadState::TimedWaiting;
use hotthread::{Interrupted, current, interrupted, sleep, sleep_until, yield_now};

use crate::support::*;

#[test]
fn an_interrupt_ends_a_sleep() {
    let sleeper = spawn_until(TimedWaiting, || (sleep(Duration::MAX), interrupted()));
    sleeper.thread().interrupt();
    assert_eq!(finish(sleeper), (Err(Interrupted), false));
}

#[test]
fn a_sleep_never_ends_early() {
    for time in (0..24).map(|power| Duration::from_nanos(1 << power)) {
        let start = Instant::now();
        sleep(time).unwrap();
        assert!(start.elapsed() >= time);
        let deadline = Instant::now() + time;
        sleep_until(deadline).unwrap();
        assert!(Instant::now() >= deadline);
    }
}

#[test]
fn a_sleep_keeps_its_monitors_and_ignores_unparks() {
    let monitor = monitor(());
    let sleeper = spawn_until(TimedWaiting, || {
        let _guard = monitor.lock();
        sleep(Duration::MAX)
    });
    sleeper.thread().unpark();
    assert!(monitor.lock_timeout(BRIEF).is_none());
    sleeper.thread().interrupt();
    assert_eq!(finish(sleeper), Err(Interrupted));
}

#[test]
fn a_deadline_that_has_passed_still_answers_an_interrupt() {
    current().interrupt();
    assert_eq!(sleep_until(Instant::now()), Err(Interrupted));
    assert_eq!(sleep_until(Instant::now()), Ok(()));
}

#[test]
fn a_yield_keeps_the_flag_and_the_monitors() {
    let monitor = monitor(());
    let _guard = monitor.lock();
    current().interrupt();
    yield_now();
    assert!(interrupted() && monitor.holds_lock());
}
