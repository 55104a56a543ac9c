//! Sleeping and yielding.

use std::time::{Duration, Instant};

use hotthread::{Interrupted, ThreadState};

use crate::support::{await_state, isolated};

#[test]
fn an_interrupt_ends_a_sleep() {
    let sleeper = hotthread::spawn(|| (hotthread::sleep(Duration::MAX), hotthread::interrupted()));
    await_state(sleeper.thread(), ThreadState::TimedWaiting);
    sleeper.thread().interrupt();
    assert_eq!(sleeper.join().unwrap(), (Err(Interrupted), false));
}

#[test]
fn a_yield_can_be_made_to_sleep() {
    isolated("yield=sleep,min_sleep=30ms", || {
        let start = Instant::now();
        hotthread::yield_now();
        assert!(start.elapsed() >= Duration::from_millis(30));
    });
}
