//! Creating, starting and naming threads, and their states.

use std::assert_matches;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hotthread::ThreadState::*;
use hotthread::{Builder, Interrupted, StartError, ThreadGroup, current, join_non_daemon};

use crate::support::*;

#[test]
fn a_thread_is_new_then_runnable_then_terminated() {
    let gate = Gate::closed();
    let handle = Builder::new().build(|| (gate.pass(), current()).1);
    let thread = handle.thread().clone();
    let look = || (thread.state(), thread.is_alive(), thread.group().is_some());
    assert_eq!(look(), (New, false, true));
    thread.start().unwrap();
    assert_eq!(look(), (Runnable, true, true));
    assert!(!handle.is_finished());
    gate.open();
    assert_eq!(finish(handle), thread);
    assert_eq!(look(), (Terminated, false, false));
}

#[test]
fn each_blocking_call_shows_its_state() {
    let (held, waited_on) = (monitor(()), monitor(()));
    let _guard = held.lock();
    let me = leak(current());
    let calls: [(_, Box<dyn FnOnce() + Send>); _] = [
        (TimedWaiting, Box::new(|| _ = hotthread::sleep(HANG))),
        (Waiting, Box::new(hotthread::park)),
        (TimedWaiting, Box::new(|| hotthread::park_timeout(HANG))),
        (Waiting, Box::new(|| _ = me.join())),
        (TimedWaiting, Box::new(|| _ = me.join_timeout(HANG))),
        (Waiting, Box::new(|| _ = waited_on.lock().wait())),
        (TimedWaiting, Box::new(|| _ = waited_on.lock().wait_timeout(HANG))),
        (Blocked, Box::new(|| _ = held.lock_interruptibly())),
        (Blocked, Box::new(|| _ = held.lock_interruptibly_timeout(HANG))),
    ];
    for (state, call) in calls {
        let blocked = spawn_until(state, || (call(), current().state()).1);
        blocked.thread().interrupt();
        assert_eq!(finish(blocked), Runnable);
    }
}

#[test]
fn states_are_spelt_as_in_java() {
    let states = [New, Runnable, Blocked, Waiting, TimedWaiting, Terminated].map(|s| s.to_string());
    assert_eq!(states.join(" "), "NEW RUNNABLE BLOCKED WAITING TIMED_WAITING TERMINATED");
}

#[test]
fn a_second_start_fails_whether_the_thread_lives_or_not() {
    let handle = hotthread::spawn(hotthread::park);
    let thread = handle.thread().clone();
    assert_matches!(thread.start(), Err(StartError::AlreadyStarted));
    thread.unpark();
    finish(handle);
    assert_matches!(thread.start(), Err(StartError::AlreadyStarted));
    assert_matches!(current().start(), Err(StartError::AlreadyStarted));
}

#[test]
fn one_of_several_racing_starts_wins() {
    for _ in 0..many(50) {
        let runs = leak(AtomicUsize::new(0));
        let handle = Builder::new().build(|| runs.fetch_add(1, Relaxed));
        let start = || handle.thread().start().is_ok();
        let wins = std::thread::scope(|scope| {
            [(); 3].map(|()| scope.spawn(start)).map(|starter| starter.join().unwrap())
        });
        finish(handle);
        assert_eq!((wins.iter().filter(|&&won| won).count(), runs.load(Relaxed)), (1, 1));
    }
}

#[test]
fn the_work_of_a_thread_that_never_starts_is_dropped() {
    let value = Arc::new(());
    let captured = Arc::clone(&value);
    drop(Builder::new().build(move || captured));
    assert_eq!(Arc::strong_count(&value), 1);
}

#[test]
fn a_thread_outlives_its_handle_and_then_drops_its_result() {
    let (gate, value) = (Gate::closed(), Arc::new(()));
    let result = Arc::clone(&value);
    let thread = hotthread::spawn(move || (gate.pass(), result)).thread().clone();
    gate.open();
    thread.join().unwrap();
    assert_eq!(Arc::strong_count(&value), 1);
}

#[test]
fn unnamed_threads_are_numbered_from_zero() {
    isolated("", || {
        let builders = [Builder::new(), Builder::new().name("named"), Builder::new()];
        let names = builders.map(|builder| builder.build(|| ()).thread().name());
        assert_eq!(names, ["Thread-0", "named", "Thread-1"]);
    });
}

#[test]
fn any_text_is_a_name() {
    for name in ["", "two\nlines", "nul\0inside", "ééééééééé", &"long".repeat(1_000)] {
        let named = Builder::new().name(name).spawn(|| current().name()).unwrap();
        assert_eq!(finish(named), name);
        assert_eq!(elsewhere(|| (current().set_name(name), current().name()).1), name);
    }
}

#[test]
fn a_thread_can_be_renamed_at_any_stage() {
    let handle = Builder::new().name("built").build(|| {
        let for_std = std::thread::current().name().map(str::to_owned);
        hotthread::park();
        (for_std.unwrap(), current().name())
    });
    let thread = handle.thread().clone();
    thread.set_name("new");
    thread.start().unwrap();
    thread.set_name("running");
    thread.unpark();
    assert_eq!(finish(handle), ("new".into(), "running".into()));
    thread.set_name("ended");
    assert_eq!(thread.name(), "ended");
}

#[test]
fn ids_are_never_used_again() {
    let ids = (0..many(100))
        .flat_map(|_| [finish(hotthread::spawn(|| current().id())), elsewhere(|| current().id())]);
    assert_eq!(ids.collect::<HashSet<_>>().len(), 2 * many(100));
}

#[test]
fn a_thread_gets_the_stack_that_it_asks_for() {
    let fill = || std::hint::black_box(&[std::hint::black_box(1_u8); 6 << 20])[0];
    assert_eq!(finish(Builder::new().stack_size(32 << 20).spawn(fill).unwrap()), 1);
    assert_eq!(finish(Builder::new().stack_size(0).spawn(|| 2).unwrap()), 2);
}

#[test]
fn an_impossible_stack_is_an_error_that_leaves_the_thread_new() {
    let group = ThreadGroup::new("refused");
    let builder = Builder::new().group(&group).stack_size(usize::MAX);
    let handle = builder.clone().build(|| ());
    for _ in 0..2 {
        assert_matches!(handle.thread().start(), Err(StartError::Refused(_)));
        assert_eq!((handle.thread().state(), group.active_count()), (New, 0));
    }
    assert!(builder.spawn(|| ()).is_err());
}

#[test]
fn daemon_status_comes_from_the_builder_not_the_starter() {
    assert!(!current().is_daemon());
    let daemon = Builder::new().daemon(true).spawn(|| {
        [Builder::new(), Builder::new().daemon(false)].map(|b| b.build(|| current().is_daemon()))
    });
    let children = finish(daemon.unwrap());
    children.iter().for_each(|child| child.thread().start().unwrap());
    assert_eq!(children.map(finish), [true, false]);
}

#[test]
fn join_non_daemon_passes_over_daemons_foreign_threads_and_its_caller() {
    isolated("", || {
        let daemon = Builder::new().daemon(true).spawn(hotthread::park).unwrap();
        let _unstarted = Builder::new().build(|| ());
        // This thread is a foreign one, and lives on.
        finish(hotthread::spawn(join_non_daemon)).unwrap();
        assert!(daemon.thread().is_alive());
    });
}

#[test]
fn join_non_daemon_waits_for_threads_that_start_meanwhile() {
    isolated("", || {
        let (me, done) = (current(), Gate::closed());
        hotthread::spawn(move || {
            await_state(&me, Waiting);
            hotthread::spawn(|| (hotthread::sleep(BRIEF), done.open()));
        });
        join_non_daemon().unwrap();
        assert!(done.is_open());
    });
}

#[test]
fn join_non_daemon_can_be_interrupted() {
    isolated("", || {
        hotthread::spawn(hotthread::park);
        let joiner = spawn_until(Waiting, join_non_daemon);
        joiner.thread().interrupt();
        assert_eq!(finish(joiner), Err(Interrupted));
    });
}
