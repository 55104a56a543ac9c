//! Scoped threads.

use std::assert_matches;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use hotthread::ThreadState::*;
use hotthread::{
    Builder, Interrupted, JoinError, Scope, current, interrupted, scope, sleep, uninterruptibly,
};

use crate::support::*;

/// Spawns three children that end only a while after an interrupt, and count themselves then.
fn spawn_sleepers<'scope>(scope: &'scope Scope<'scope, '_>, stopped: &'scope AtomicUsize) {
    for _ in 0..3 {
        scope.spawn(|| {
            assert_eq!(sleep(HANG), Err(Interrupted));
            uninterruptibly(|| sleep(BRIEF)).unwrap();
            stopped.fetch_add(1, Relaxed);
        });
    }
}

#[test]
fn children_and_grandchildren_borrow_and_are_joined_undisturbed() {
    let mut results = [None; 2];
    let [child, grandchild] = &mut results;
    let value = scope(|scope| {
        std::mem::forget(scope.spawn(|| {
            *child = Some(sleep(BRIEF));
            scope.spawn(|| *grandchild = Some(sleep(BRIEF)));
        }));
        7
    });
    assert_eq!((value, results), (7, [Some(Ok(())); 2]));
}

#[test]
fn a_scoped_handle_joins_like_any_other() {
    scope(|scope| {
        let builder = Builder::new().name("scoped");
        let child = builder.spawn_scoped(scope, || (hotthread::park(), current().name()).1);
        let Err(JoinError::TimedOut(child)) = child.unwrap().join_timeout(BRIEF) else { panic!() };
        assert!(!child.is_finished());
        child.thread().unpark();
        assert_eq!(child.join().unwrap(), "scoped");
    });
}

#[test]
fn a_pending_interrupt_stops_the_children_and_is_not_lost() {
    let stopped = AtomicUsize::new(0);
    scope(|scope| {
        spawn_sleepers(scope, &stopped);
        current().interrupt();
    });
    assert_eq!((stopped.into_inner(), interrupted()), (3, true));
}

#[test]
fn an_interrupt_that_the_body_took_stops_the_children() {
    let stopped = AtomicUsize::new(0);
    let result = scope(|scope| {
        spawn_sleepers(scope, &stopped);
        current().interrupt();
        sleep(Duration::MAX)
    });
    assert_eq!((result, stopped.into_inner(), interrupted()), (Err(Interrupted), 3, false));
}

#[test]
fn interrupts_during_the_final_join_reach_nested_scopes_and_cut_no_join_short() {
    let owner = spawn_until(Waiting, || {
        let stopped = AtomicUsize::new(0);
        scope(|outer| {
            spawn_sleepers(outer, &stopped);
            outer.spawn(|| scope(|inner| spawn_sleepers(inner, &stopped)));
        });
        (stopped.into_inner(), interrupted())
    });
    eventually("the scope ends", || (owner.thread().interrupt(), owner.is_finished()).1);
    assert_eq!(finish(owner), (6, true));
}

#[test]
fn a_child_that_is_spawned_after_the_stop_is_interrupted_too() {
    let stopped = AtomicUsize::new(0);
    scope(|scope| {
        scope.spawn(|| {
            assert_eq!(sleep(HANG), Err(Interrupted));
            spawn_sleepers(scope, &stopped);
        });
        current().interrupt();
    });
    assert_eq!(stopped.into_inner(), 3);
}

#[test]
fn an_interrupt_from_before_the_scope_stops_nothing_once_taken() {
    current().interrupt();
    assert!(interrupted());
    scope(|scope| _ = scope.spawn(|| sleep(BRIEF).unwrap()));
}

#[test]
fn an_uninterruptible_scope_lets_its_children_finish() {
    current().interrupt();
    uninterruptibly(|| scope(|scope| _ = scope.spawn(|| sleep(BRIEF).unwrap())));
    assert!(interrupted());
}

#[test]
fn a_panic_in_the_body_stops_and_joins_the_children_first() {
    let stopped = AtomicUsize::new(0);
    assert_panics("oops", || {
        scope(|scope| {
            spawn_sleepers(scope, &stopped);
            panic!("oops")
        })
    });
    assert_eq!((stopped.into_inner(), interrupted()), (3, false));
}

#[test]
fn a_childs_panic_is_the_scopes_unless_a_join_reported_it() {
    assert_panics("a scoped thread panicked", || scope(|scope| _ = scope.spawn(|| panic!())));
    scope(|scope| assert_matches!(scope.spawn(|| panic!()).join(), Err(JoinError::Panicked(_))));
}

#[test]
fn an_unclaimed_result_is_dropped_before_the_scope_ends() {
    struct Slow<'a>(&'a mut bool);
    impl Drop for Slow<'_> {
        fn drop(&mut self) {
            std::thread::sleep(BRIEF);
            *self.0 = true;
        }
    }
    let (mut dropped, detached) = (false, Gate::closed());
    let result = Slow(&mut dropped);
    scope(|scope| {
        drop(scope.spawn(|| (detached.pass(), result)));
        detached.open();
    });
    assert!(dropped);
}

#[test]
fn a_refused_child_drops_its_work_at_once() {
    let value = std::sync::Arc::new(());
    scope(|scope| {
        let captured = value.clone();
        assert!(Builder::new().stack_size(usize::MAX).spawn_scoped(scope, || captured).is_err());
        assert_eq!(std::sync::Arc::strong_count(&value), 1);
    });
}
