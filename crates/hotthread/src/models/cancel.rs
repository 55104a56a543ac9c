//! Cancellations, wake-up actions and futures against those who wake them.

use std::future::poll_fn;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::{Poll, Waker};
use std::time::Duration;

use super::harness::*;
use crate::sys::shim::AtomicU32;
use crate::sys::{self, Moment, Precision};
use crate::{
    Cancellation, Interrupted, block_on, check_interrupt, on_interrupt, sleep, uninterruptibly,
};

const MODEL: Model = Model::REAL.deep();

/// Blocks in a system call that only the action ends, after doing `first`.
fn block_until_the_action_runs(first: impl FnOnce()) {
    let has_run = AtomicU32::new(0);
    let action = || {
        has_run.store(1, Release);
        sys::wake(&has_run);
    };
    on_interrupt(action, || {
        first();
        sys::wait(&has_run, 0, Moment::NEVER, Precision::Loose);
    });
}

#[test]
fn a_cancel_ends_a_sleep_and_publishes() {
    MODEL.check(|| {
        let (cancellation, data) = (share(Cancellation::new()), share(Plain::default()));
        rival(|| {
            assert_eq!(cancellation.run(|| sleep(Duration::MAX)), Err(Interrupted));
            assert_eq!(data.get(), 1);
        });
        race(|| {
            data.bump();
            cancellation.cancel();
        });
        sometimes_counted("a sleep", |met| met.sleeps);
    });
}

#[test]
fn a_late_cancel_never_reaches_the_next_task() {
    MODEL.check(|| {
        let cancellation = share(Cancellation::new());
        let pool = rival(|| {
            let task = cancellation.run(check_interrupt);
            let next = on_interrupt(|| panic!("the next task's action ran"), check_interrupt);
            assert_eq!(next, Ok(()));
            task
        });
        race(|| cancellation.cancel());
        assert!(!pool.thread.is_interrupted());
        let was_in_time = pool.result().is_err();
        sometimes("a cancelled task", was_in_time);
        sometimes("a finished task", !was_in_time);
    });
}

#[test]
fn a_deadline_ends_a_sleep_with_nobody_to_wake_it() {
    MODEL.check(|| {
        let cancellation = Cancellation::with_timeout(Duration::from_secs(1));
        expire_timeouts();
        race(|| assert!(cancellation.run(|| block_on(std::future::pending::<()>())).is_err()));
        sometimes_counted("a sleep", |met| met.sleeps);
    });
}

#[test]
fn an_interrupt_always_runs_the_action() {
    MODEL.check(|| {
        let stuck = rival(|| block_until_the_action_runs(|| ()));
        race(|| stuck.thread.interrupt());
    });
}

#[test]
fn an_interrupt_runs_the_action_though_the_body_takes_the_flag() {
    MODEL.check(|| {
        let stuck = rival(|| block_until_the_action_runs(|| _ = check_interrupt()));
        race(|| stuck.thread.interrupt());
    });
}

#[test]
fn a_cancel_always_runs_the_action() {
    MODEL.check(|| {
        let cancellation = share(Cancellation::new());
        rival(|| cancellation.run(|| block_until_the_action_runs(|| ())));
        race(|| cancellation.cancel());
    });
}

#[test]
fn an_action_runs_at_most_once_and_is_over_when_the_call_returns() {
    Model::REAL.check(|| {
        let (cancellation, data) = (share(Cancellation::new()), share(Plain::default()));
        let caller = rival(|| {
            cancellation.run(|| on_interrupt(|| data.bump(), || ()));
            let runs = data.get();
            data.bump();
            runs
        });
        rival(|| cancellation.cancel());
        race(|| caller.thread.interrupt());
        let runs = caller.result();
        assert_eq!(data.get(), runs + 1);
        sometimes("an action", runs == 1);
        sometimes("no action", runs == 0);
        sometimes_counted("a wait for the action", |met| met.sleeps);
    });
}

#[test]
fn an_action_that_a_shield_held_back_runs_after_it() {
    MODEL.check(|| {
        let caller = rival(|| block_until_the_action_runs(|| uninterruptibly(|| ())));
        race(|| caller.thread.interrupt());
    });
}

#[test]
fn a_future_is_polled_after_each_wake_up() {
    Model::REAL.check(|| {
        let (steps, waker) = (share(AtomicU32::new(0)), share(std::sync::OnceLock::<Waker>::new()));
        sleeper(|| {
            block_on(poll_fn(|context| {
                waker.get_or_init(|| context.waker().clone());
                if steps.load(Acquire) == 2 { Poll::Ready(()) } else { Poll::Pending }
            }))
            .unwrap();
        });
        let step = || {
            steps.fetch_add(1, Release);
            waker.get().unwrap().wake_by_ref();
        };
        rival(step);
        race(step);
    });
}
