//! Panics of threads, and their handlers.

use std::any::Any;
use std::sync::Mutex;

use hotthread::ThreadState::*;
use hotthread::{Builder, JoinError, JoinHandle, Panic, Thread, ThreadGroup, current};

use crate::support::*;

#[track_caller]
fn panic_of<T>(handle: JoinHandle<T>) -> Panic {
    let Err(JoinError::Panicked(panic)) = handle.join_timeout(HANG) else { panic!("no panic") };
    panic
}

/// Panics when it is dropped.
struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("a destructor panics");
    }
}

#[test]
fn the_joiner_gets_the_payload() {
    let number = std::hint::black_box(7);
    assert_eq!(panic_of(hotthread::spawn(|| panic!("plain"))).message(), Some("plain"));
    assert_eq!(panic_of(hotthread::spawn(move || panic!("{number}"))).message(), Some("7"));
    let odd = panic_of(hotthread::spawn(|| std::panic::panic_any(7_u8)));
    assert_eq!((odd.message(), odd.downcast_ref()), (None, Some(&7_u8)));
    assert!(odd.into_payload().is::<u8>());
    assert_panics("again", || panic_of(hotthread::spawn(|| panic!("again"))).resume());
}

#[test]
fn only_the_nearest_handler_runs() {
    isolated("", || {
        let log = leak(Mutex::new(Vec::new()));
        let handler = |name| move |_: &Thread, _: &(dyn Any + Send)| log.lock().unwrap().push(name);
        let outer = ThreadGroup::new("outer");
        let inner = outer.subgroup("inner");
        let member = || Builder::new().group(&inner);
        let handlers_run = |builder: Builder| {
            finish(builder.clone().spawn(|| ()).unwrap());
            panic_of(builder.spawn(|| panic!()).unwrap());
            std::mem::take(&mut *log.lock().unwrap())
        };
        hotthread::set_default_panic_handler(handler("default"));
        assert_eq!(handlers_run(member()), ["default"]);
        outer.on_panic(handler("outer"));
        assert_eq!(handlers_run(member()), ["outer"]);
        inner.on_panic(handler("inner"));
        assert_eq!(handlers_run(member()), ["inner"]);
        assert_eq!(handlers_run(member().on_panic(handler("own"))), ["own"]);
        hotthread::clear_default_panic_handler();
        assert!(handlers_run(Builder::new()).is_empty());
    });
}

#[test]
fn a_handler_runs_on_the_live_thread_after_its_guards_are_dropped() {
    let seen = monitor(None);
    let builder = Builder::new().on_panic(|thread, payload| {
        let message = payload.downcast_ref::<&str>().copied();
        let is_grouped = thread.group().is_some();
        // It can block, and start threads.
        finish(hotthread::spawn(|| ()));
        *seen.lock() = Some((*thread == current(), thread.state(), is_grouped, message));
    });
    let panicker = builder.spawn(|| {
        let _guard = seen.lock();
        panic!("oops")
    });
    panic_of(panicker.unwrap());
    assert_eq!(*seen.lock(), Some((true, Runnable, true, Some("oops"))));
}

#[test]
fn a_panic_in_a_handler_is_reported_and_the_first_one_is_joined() {
    let output = isolated("", || {
        let builder = Builder::new().on_panic(|_, _| panic!("from the handler"));
        assert_eq!(panic_of(builder.spawn(|| panic!("first")).unwrap()).message(), Some("first"));
    });
    assert!(stderr(&output).contains("from the handler"));
}

#[test]
fn destructors_that_panic_on_a_threads_way_out_do_no_harm() {
    isolated("", || {
        let holding = |bomb: Bomb| move |_: &Thread, _: &(dyn Any + Send)| _ = &bomb;
        let last_member = Builder::new().group(ThreadGroup::new("doomed")).build(|| ());
        last_member.thread().group().unwrap().on_panic(holding(Bomb));
        let threads = [
            Builder::new().build(|| Bomb).thread().clone(),
            Builder::new().build(|| std::panic::panic_any(Bomb)).thread().clone(),
            Builder::new().on_panic(holding(Bomb)).build(|| ()).thread().clone(),
            last_member.thread().clone(),
        ];
        for thread in threads {
            thread.start().unwrap();
            assert!(!thread.join_timeout(HANG).unwrap().timed_out());
        }
        // A thread drops its group after it has woken its joiners.
        std::thread::sleep(5 * BRIEF);
    });
}

#[test]
fn a_handler_can_replace_itself() {
    let (group, ran) = (leak(ThreadGroup::new("replaced")), Gate::closed());
    group.on_panic(|_, _| group.on_panic(|_, _| ran.open()));
    for expected in [false, true] {
        panic_of(Builder::new().group(group).spawn(|| panic!()).unwrap());
        assert_eq!(ran.is_open(), expected);
    }
}

#[test]
fn a_panic_names_its_thread() {
    let output = isolated("", || {
        panic_of(Builder::new().name("clumsy").spawn(|| panic!()).unwrap());
        panic_of(hotthread::spawn(|| panic!()));
    });
    let errors = stderr(&output);
    assert!(errors.contains("thread 'clumsy'") && errors.contains("thread 'Thread-0'"), "{errors}");
}

#[test]
#[cfg_attr(hotthread_wine, ignore = "Wine 8 kills even a thread of std's before the report")]
fn a_stack_overflow_names_its_thread() {
    fn descend(depth: u64) -> u64 {
        if std::hint::black_box(depth) == u64::MAX { 0 } else { descend(depth + 1) ^ depth }
    }
    let overflow = || _ = finish(Builder::new().name("bottomless").spawn(|| descend(0)).unwrap());
    let errors = stderr(&in_own_process(|_| (), overflow));
    assert!(errors.contains("'bottomless'") && errors.contains("overflowed its stack"), "{errors}");
}
