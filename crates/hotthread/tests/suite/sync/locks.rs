//! `Mutex`, `ReentrantMutex`, `Condvar` and `Once`, beyond what parking_lot has too.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hotthread::ThreadState::{Blocked, TimedWaiting, Waiting};
use hotthread::sync::{Condvar, Mutex, MutexGuard, Once, OnceState, ReentrantMutex};
use hotthread::{Interrupted, inspect};

use super::{after_interrupt, despite_interrupt, interrupt_in};
use crate::support::*;

#[test]
fn a_mutex_is_four_bytes() {
    assert_eq!((size_of::<Mutex<()>>(), size_of::<ReentrantMutex<()>>()), (4, 4));
}

#[test]
fn only_the_interruptible_forms_of_lock_answer() {
    let (mutex, nesting) = (leak(Mutex::new(0)), leak(ReentrantMutex::new(0)));
    assert!(after_interrupt(|| mutex.lock_interruptibly().is_err()));
    let guards = despite_interrupt(|| (mutex.lock(), nesting.lock()));
    assert!(interrupt_in(Blocked, || mutex.lock_interruptibly().is_err()));
    assert!(interrupt_in(Blocked, || mutex.lock_interruptibly_timeout(Duration::MAX).is_err()));
    assert!(interrupt_in(Blocked, || nesting.lock_interruptibly().is_err()));
    assert!(elsewhere(|| in_full(|| mutex.lock_interruptibly_timeout(BRIEF).unwrap().is_none())));
    assert!(elsewhere(|| despite_interrupt(|| in_full(|| mutex.try_lock_for(BRIEF).is_none()))));
    let plain = spawn_until(Blocked, || despite_interrupt(|| *mutex.lock() += 1));
    drop(guards);
    finish(plain);
    assert_eq!(*mutex.lock(), 1);
}

#[test]
fn only_its_owner_unlocks_a_mutex_and_can_not_lock_it_again() {
    let mutex = Mutex::new(());
    let _guard = mutex.lock();
    assert_panics("already holds", || mutex.lock());
    // SAFETY: it is refused, so no guard is affected.
    elsewhere(|| assert_panics("only its owner", || unsafe { mutex.force_unlock() }));
    assert!(mutex.is_owned_by_current_thread());
}

#[test]
fn a_guard_has_its_lock_back_after_a_panic_while_unlocked() {
    in_each_mode(|| {
        let mutex = Mutex::new(());
        earn_bias(|| drop(mutex.lock()));
        let mut guard = mutex.lock();
        assert_panics("planned", || {
            MutexGuard::unlocked(&mut guard, || {
                elsewhere(|| drop(mutex.lock()));
                panic!("planned")
            })
        });
        assert!(elsewhere(|| mutex.try_lock().is_none()));
        drop(guard);
        assert!(elsewhere(|| mutex.try_lock().is_some()));
    });
}

#[test]
fn a_second_guard_made_while_unlocked_ends_the_process() {
    let relock = || {
        let mutex = Mutex::new(());
        drop(MutexGuard::unlocked(&mut mutex.lock(), || mutex.lock()));
    };
    let output = in_own_process(|_| {}, relock);
    assert!(!output.status.success());
    assert!(stderr(&output).contains("can't get its lock back"), "{output:?}");
}

#[test]
fn bumping_lets_a_waiter_in() {
    let mutex = leak(Mutex::new(false));
    let mut guard = mutex.lock();
    let waiter = spawn_until(Blocked, || *mutex.lock() = true);
    eventually("the waiter has been in", || {
        MutexGuard::bump(&mut guard);
        *guard
    });
    finish(waiter);
}

#[test]
fn a_condvar_notifies_in_order_and_only_earlier_waiters() {
    let (log, changed) = (leak(Mutex::new(Vec::new())), leak(Condvar::new()));
    let wait = move |number| {
        let mut log = log.lock();
        despite_interrupt(|| changed.wait(&mut log));
        log.push(number);
    };
    let waiters = [0, 1, 2].map(|number| spawn_until(Waiting, move || wait(number)));
    for waiter in waiters {
        let mut guard = log.lock();
        assert!(changed.notify_one());
        assert!(changed.wait_for(&mut guard, BRIEF).timed_out());
        drop(guard);
        finish(waiter);
    }
    assert_eq!(*log.lock(), [0, 1, 2]);
}

#[test]
fn notify_all_counts_and_wakes_a_crowd() {
    let (mutex, changed) = (leak(Mutex::new(())), leak(Condvar::new()));
    let waiters = [(); 40].map(|()| spawn_until(Waiting, || changed.wait(&mut mutex.lock())));
    let guard = mutex.lock();
    assert_eq!(changed.notify_all(), 40);
    drop(guard);
    waiters.into_iter().for_each(finish);
}

#[test]
fn an_interrupted_wait_has_the_mutex_and_leaves_the_queue() {
    let (mutex, changed) = (leak(Mutex::new(())), leak(Condvar::new()));
    let outcome = interrupt_in(TimedWaiting, || {
        let mut guard = mutex.lock();
        let outcome = changed.wait_while_interruptibly_timeout(&mut guard, |()| true, HANG);
        (outcome, mutex.is_owned_by_current_thread())
    });
    assert_eq!(outcome, (Err(Interrupted), true));
    assert!(!changed.notify_one());
    let outcome = after_interrupt(|| changed.wait_interruptibly(&mut mutex.lock()));
    assert_eq!(outcome, Err(Interrupted));
}

#[test]
fn a_notify_that_races_an_interrupt_reaches_one_waiter() {
    let (mutex, changed) = (leak(Mutex::new(())), leak(Condvar::new()));
    for _ in 0..many(100) {
        let wait = || changed.wait_interruptibly(&mut mutex.lock());
        let first = spawn_until(Waiting, wait);
        drop(mutex.lock());
        let second = spawn_until(Waiting, wait);
        drop(mutex.lock());
        first.thread().interrupt();
        assert!(changed.notify_one());
        let second_is_left = finish(first).is_ok();
        assert_eq!(changed.notify_one(), second_is_left);
        assert_eq!(finish(second), Ok(()));
    }
}

#[test]
fn a_condition_that_ends_with_the_timeout_is_satisfied() {
    let (mutex, changed, mut looks) = (Mutex::new(()), Condvar::new(), 0);
    let first_time = |(): &mut ()| std::mem::replace(&mut looks, 1) == 0;
    assert!(!changed.wait_while_for(&mut mutex.lock(), first_time, BRIEF).timed_out());
}

#[test]
fn callers_of_a_running_once_wait_or_give_up() {
    let (once, gate, ran) = (leak(Once::new()), Gate::closed(), leak(AtomicBool::new(false)));
    assert!(in_full(|| once.wait_interruptibly_timeout(BRIEF)).unwrap().timed_out());
    assert!(interrupt_in(Waiting, || once.wait_interruptibly()).is_err());
    let early = spawn_until(Waiting, || (once.wait(), ran.load(Relaxed)).1);
    let runner = hotthread::spawn(|| once.call_once(|| ran.store((gate.pass(), true).1, Relaxed)));
    await_state(early.thread(), Blocked);
    eventually("the waiter names the runner", || {
        let wait = inspect::snapshot().thread(early.thread().id()).unwrap().wait.clone();
        wait.is_some_and(|wait| wait.blocker.is_some())
    });

    assert!(!once.try_call_once(|| unreachable!()));
    assert!(!in_full(|| once.try_call_once_for(BRIEF, || unreachable!())));
    assert!(interrupt_in(Blocked, || once.call_once_interruptibly(|| unreachable!())).is_err());
    let late = spawn_until(Blocked, || {
        despite_interrupt(|| once.call_once(|| unreachable!()));
        ran.load(Relaxed)
    });
    gate.open();
    assert!(finish(early) && finish(late));
    finish(runner);
    assert!(once.try_call_once(|| unreachable!()));
}

#[test]
fn a_once_that_calls_itself_panics_and_only_forced_calls_go_on() {
    let once = leak(Once::new());
    let forced = spawn_until(Waiting, || once.wait_force());
    assert_panics("already holds", || once.call_once(|| once.call_once(|| ())));
    assert_panics("poisoned", || once.wait());
    once.call_once_force(|before| assert_eq!(before, OnceState::Poisoned));
    finish(forced);
}
