//! Park and sleep against unpark, interrupt and timeout.

use std::time::Duration;

use super::harness::*;
use crate::{Interrupted, interrupted, park, park_timeout, sleep};

const MODEL: Model = Model::REAL.deep();

#[test]
fn unpark_ends_a_park_and_publishes() {
    MODEL.check(|| {
        let data = share(Plain::default());
        let parker = rival(|| {
            park();
            assert_eq!(data.get(), 1);
        });
        race(|| {
            data.bump();
            parker.thread.unpark();
        });
        sometimes_counted("a sleep", |met| met.sleeps);
    });
}

/// The first wake-up may still be under way when the second park begins.
#[test]
fn a_late_wake_up_neither_ends_nor_loses_the_next_park() {
    Model::REAL.check(|| {
        let (data, me) = (share(Plain::default()), share(crate::current()));
        let parker = rival(|| {
            park();
            me.unpark();
            park();
            assert_eq!(data.get(), 1);
        });
        race(|| {
            parker.thread.unpark();
            park();
            data.bump();
            parker.thread.unpark();
        });
    });
}

#[test]
fn interrupt_ends_a_park_and_stays_set() {
    MODEL.check(|| {
        let data = share(Plain::default());
        let parker = rival(|| {
            park();
            assert!(interrupted());
            assert_eq!(data.get(), 1);
        });
        race(|| {
            data.bump();
            parker.thread.interrupt();
        });
    });
}

#[test]
fn a_sleep_answers_an_interrupt_and_not_an_unpark() {
    Model::REAL.check(|| {
        let sleeper = rival(|| assert_eq!(sleep(Duration::MAX), Err(Interrupted))).thread;
        rival(|| sleeper.unpark());
        race(|| sleeper.interrupt());
        assert!(!sleeper.is_interrupted());
    });
}

#[test]
fn an_interrupt_that_races_a_timeout_is_told_or_kept() {
    Model::REAL.check(|| {
        let sleeper = rival(|| sleep(Duration::from_secs(1)));
        expire_timeouts();
        race(|| sleeper.thread.interrupt());
        let is_kept = sleeper.thread.is_interrupted();
        assert_eq!(sleeper.result().is_ok(), is_kept);
        sometimes("a timeout", is_kept);
        sometimes("an interrupt", !is_kept);
    });
}

#[test]
fn a_timeout_ends_a_park() {
    MODEL.check(|| {
        expire_timeouts();
        race(|| park_timeout(Duration::from_secs(1)));
        sometimes_counted("a sleep", |met| met.sleeps);
    });
}
