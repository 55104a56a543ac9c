//! Waiting and notifying, in each mode.

use std::time::{Duration, Instant};

use hotthread::ThreadState::*;
use hotthread::{
    JoinHandle, RawMonitor, ReentrantMonitor, WaitError, counters, current, interrupted,
};

use crate::support::*;

/// How a wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Notified,
    NotifiedWithFlagSet,
    TimedOut,
    Interrupted,
}

/// Waits three levels deep, and checks the depth and the flag afterwards.
pub fn wait_nested(monitor: &RawMonitor, timeout: Option<Duration>) -> End {
    (0..3).for_each(|_| monitor.enter());
    let result = match timeout {
        Some(timeout) => monitor.wait_timeout(timeout).map(|waited| waited.timed_out()),
        None => monitor.wait().map(|()| false),
    };
    assert_eq!(unwind(monitor), 3);
    match (result, interrupted()) {
        (Ok(false), false) => End::Notified,
        (Ok(false), true) => End::NotifiedWithFlagSet,
        (Ok(true), false) => End::TimedOut,
        (Err(WaitError::Interrupted), false) => End::Interrupted,
        other => panic!("a wait ended with {other:?}"),
    }
}

pub fn waiter(monitor: &'static RawMonitor) -> JoinHandle<End> {
    spawn_until(Waiting, || wait_nested(monitor, None))
}

pub fn notify(monitor: &RawMonitor) {
    monitor.enter();
    monitor.notify().unwrap();
    monitor.exit().unwrap();
}

/// Enters `monitor` while a thread waits on it briefly, and another, behind that one, for ever.
fn hold_with_timed_waiter(monitor: &'static RawMonitor) -> [JoinHandle<End>; 2] {
    let mut timeout = BRIEF;
    loop {
        let first = hotthread::spawn(move || wait_nested(monitor, Some(timeout)));
        eventually("it waits", || matches!(first.thread().state(), TimedWaiting | Terminated));
        let second = waiter(monitor);
        monitor.enter();
        if first.thread().state() == TimedWaiting {
            return [first, second];
        }
        // The machine was too busy to set this up within the timeout.
        monitor.notify_all().unwrap();
        monitor.exit().unwrap();
        let _ = [first, second].map(finish);
        timeout *= 2;
    }
}

#[test]
fn a_wait_leaves_every_level_and_only_that_monitor() {
    in_each_mode(|| {
        let (me, other, monitor) = (current(), raw_monitor(), raw_monitor());
        other.enter();
        let notifier = hotthread::spawn(move || {
            await_state(&me, Waiting);
            notify(monitor);
            other.try_enter()
        });
        assert_eq!(wait_nested(monitor, None), End::Notified);
        assert!(!finish(notifier));
    });
}

#[test]
fn notify_picks_the_longest_waiter_and_marks_it_blocked() {
    in_each_mode(|| {
        let monitor = raw_monitor();
        let mut waiters: Vec<_> = (0..7).map(|_| waiter(monitor)).collect();
        for quitter in [6, 3, 0].map(|at| waiters.remove(at)) {
            quitter.thread().interrupt();
            assert_eq!(finish(quitter), End::Interrupted);
        }
        monitor.enter();
        for notified in 1..=waiters.len() {
            monitor.notify().unwrap();
            for (at, waiter) in waiters.iter().enumerate() {
                assert_eq!(waiter.thread().state(), if at < notified { Blocked } else { Waiting });
            }
        }
        monitor.exit().unwrap();
        waiters.into_iter().for_each(|waiter| assert_eq!(finish(waiter), End::Notified));
        let counts = counters::read();
        assert_eq!((counts.inflations, counts.deflations), (1, 1));
    });
}

#[test]
fn notify_all_is_for_those_who_wait_now() {
    in_each_mode(|| {
        let monitor = raw_monitor();
        let waiters = [(); 5].map(|()| waiter(monitor));
        monitor.enter();
        monitor.notify_all().unwrap();
        assert_eq!(waiters.each_ref().map(|waiter| waiter.thread().state()), [Blocked; 5]);
        assert!(monitor.wait_timeout(BRIEF).unwrap().timed_out());
        monitor.exit().unwrap();
        assert_eq!(waiters.map(finish), [End::Notified; 5]);
    });
}

#[test]
fn a_notify_with_no_waiter_is_forgotten() {
    in_each_mode(|| {
        let monitor = raw_monitor();
        notify(monitor);
        assert_eq!(in_full(|| wait_nested(monitor, Some(BRIEF))), End::TimedOut);
    });
}

#[test]
fn a_notifier_that_waits_at_once_does_not_take_its_own_notify() {
    in_each_mode(|| {
        let monitor = raw_monitor();
        let first = waiter(monitor);
        let second = hotthread::spawn(|| {
            monitor.enter();
            monitor.notify().unwrap();
            (monitor.wait(), monitor.exit()).0
        });
        assert_eq!(finish(first), End::Notified);
        assert_eq!(second.thread().state(), Waiting);
        second.thread().interrupt();
        assert_eq!(finish(second), Err(WaitError::Interrupted));
    });
}

#[test]
fn neither_an_unpark_nor_an_exit_ends_a_wait() {
    in_each_mode(|| {
        let (monitor, neighbour) = (raw_monitor(), raw_monitor());
        let waiter = waiter(monitor);
        waiter.thread().unpark();
        (0..10_000).for_each(|_| visit(monitor));
        notify(neighbour);
        assert!(waiter.thread().join_timeout(BRIEF).unwrap().timed_out());
        notify(monitor);
        assert_eq!(finish(waiter), End::Notified);
    });
}

#[test]
fn a_set_flag_or_a_zero_timeout_never_lets_go_of_the_monitor() {
    in_each_mode(|| {
        let entered = monitor(false);
        let mut guard = entered.lock();
        let entrant = spawn_until(Blocked, || *entered.lock() = true);
        std::thread::sleep(BRIEF);
        assert!(guard.wait_timeout(Duration::ZERO).unwrap().timed_out());
        assert!(guard.wait_until(Instant::now()).unwrap().timed_out());
        current().interrupt();
        assert!(guard.wait().is_err() && !interrupted() && !*guard);
        drop(guard);
        finish(entrant);
    });
}

#[test]
fn a_notified_waiter_keeps_a_later_interrupt_pending() {
    in_each_mode(|| {
        let monitor = raw_monitor();
        let waiter = waiter(monitor);
        monitor.enter();
        monitor.notify().unwrap();
        waiter.thread().interrupt();
        monitor.exit().unwrap();
        assert_eq!(finish(waiter), End::NotifiedWithFlagSet);
    });
}

#[test]
fn a_notify_passes_over_a_waiter_that_answered_an_interrupt() {
    in_each_mode(|| {
        let monitor = raw_monitor();
        let waiters = [(); 2].map(|()| waiter(monitor));
        monitor.enter();
        waiters[0].thread().interrupt();
        await_state(waiters[0].thread(), Blocked);
        monitor.notify().unwrap();
        monitor.exit().unwrap();
        assert_eq!(waiters.map(finish), [End::Interrupted, End::Notified]);
    });
}

#[test]
fn a_notify_passes_over_a_waiter_that_timed_out() {
    in_each_mode(|| {
        let monitor = raw_monitor();
        let [first, second] = hold_with_timed_waiter(monitor);
        await_state(first.thread(), Blocked);
        monitor.notify().unwrap();
        monitor.exit().unwrap();
        assert_eq!([first, second].map(finish), [End::TimedOut, End::Notified]);
    });
}

#[test]
fn an_interrupt_during_the_reentry_after_a_timeout_is_answered() {
    in_each_mode(|| {
        let monitor = raw_monitor();
        let [first, second] = hold_with_timed_waiter(monitor);
        await_state(first.thread(), Blocked);
        first.thread().interrupt();
        second.thread().interrupt();
        monitor.exit().unwrap();
        assert_eq!([first, second].map(finish), [End::Interrupted; 2]);
    });
}

#[test]
fn a_predicate_that_turns_true_as_the_wait_times_out_is_satisfied() {
    in_each_mode(|| {
        let (me, ready) = (leak(current()), monitor(false));
        // The setter may be too late for a round, and must then not have changed anything.
        eventually("the setter gets in before the timeout", || {
            let mut guard = ready.lock();
            let setter = spawn_until(Blocked, || {
                let mut ready = ready.lock();
                if me.state() == TimedWaiting {
                    await_state(me, Blocked);
                    *ready = true;
                }
            });
            let waited = guard.wait_timeout_while(BRIEF, |ready| !*ready).unwrap();
            let is_ready = *guard;
            assert_eq!(waited.timed_out(), !is_ready);
            drop(guard);
            setter.join().unwrap();
            is_ready
        });
    });
}

#[test]
fn notifies_neither_end_nor_prolong_a_wait_for_a_predicate() {
    let (monitor, done) = (monitor(()), Gate::closed());
    let notifier = hotthread::spawn(|| {
        while !done.is_open() {
            monitor.lock().notify();
        }
    });
    assert!(in_full(|| monitor.lock().wait_timeout_while(BRIEF, |()| true)).unwrap().timed_out());
    done.open();
    finish(notifier);
}

#[test]
fn a_predicate_that_is_false_at_once_leaves_the_flag_alone() {
    current().interrupt();
    assert_eq!(monitor(()).lock().wait_while(|()| false), Ok(()));
    assert!(interrupted());
}

#[test]
fn a_reentrant_monitor_waits_at_any_depth_but_not_while_borrowed() {
    in_each_mode(|| {
        let monitor = leak(ReentrantMonitor::new(0));
        earn_bias(|| drop(monitor.lock()));
        let (outer, mut inner) = (monitor.lock(), monitor.lock());
        let borrow = outer.borrow();
        assert_panics("while its value is borrowed", || inner.wait());
        assert_panics("while its value is borrowed", || inner.wait_timeout(HANG));
        assert_panics("while its value is borrowed", || inner.wait_while(|_| true));
        drop(borrow);
        assert_panics("while its value is borrowed", || {
            inner.wait_while(|_| monitor.lock().wait().is_ok())
        });
        let setter = hotthread::spawn(|| {
            let guard = monitor.lock();
            *guard.borrow_mut() = 1;
            guard.notify();
        });
        inner.wait_while(|value| *value == 0).unwrap();
        drop(inner);
        assert!(monitor.holds_lock() && *outer.borrow() == 1);
        finish(setter);
    });
}
