//! A thread's start and end against joins and interrupts.

use std::time::Duration;

use super::harness::*;
use crate::{Builder, Interrupted, ThreadState, park, sleep, spawn};

#[test]
fn a_join_sees_all_that_the_thread_did() {
    Model::REAL.deep().check(|| {
        let data = share(Plain::default());
        let child = spawn(|| data.bump());
        let thread = child.thread().clone();
        child.join().unwrap();
        assert_eq!((data.get(), thread.state()), (1, ThreadState::Terminated));
        sometimes_counted("a sleep", |met| met.sleeps);
    });
}

#[test]
fn the_end_wakes_a_joiner_while_another_is_interrupted() {
    Model::REAL.check(|| {
        let child = share(Builder::new().build(park)).thread();
        let fickle = rival(|| child.join());
        start_and_settle(child);
        race(|| {
            child.unpark();
            fickle.thread.interrupt();
            child.join().unwrap();
            assert!(!child.is_alive());
        });
        let is_kept = fickle.thread.is_interrupted();
        assert_eq!(fickle.result().is_ok(), is_kept, "an interrupt is either told or kept");
        sometimes("an interrupted join", !is_kept);
    });
}

#[test]
fn a_join_times_out_or_sees_the_end() {
    Model::REAL.check(|| {
        let data = share(Plain::default());
        expire_timeouts();
        let waited = race(|| spawn(|| data.bump()).thread().join_timeout(Duration::from_secs(1)));
        let timed_out = waited.unwrap().timed_out();
        assert!(timed_out || data.get() == 1);
        sometimes("a timeout", timed_out);
        sometimes("an end in time", !timed_out);
    });
}

#[test]
fn an_interrupt_that_races_the_start_is_not_lost() {
    Model::REAL.check(|| {
        let child = Builder::new().build(|| sleep(Duration::MAX));
        let thread = share(child.thread().clone());
        rival(|| thread.interrupt());
        race(|| thread.start().unwrap());
        assert_eq!(child.join().unwrap(), Err(Interrupted));
    });
}
