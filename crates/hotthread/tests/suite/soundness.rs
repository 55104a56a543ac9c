//! What safe code can do to a monitor: forget guards, move and drop it, and panic in it.

use std::mem::{forget, swap};
use std::sync::Arc;

use hotthread::ThreadState::*;
use hotthread::{JoinError, Monitor, NotOwner, RawMonitor, ReentrantMonitor};

use crate::support::*;

#[test]
fn a_forgotten_guard_keeps_its_monitor_locked() {
    in_each_mode(|| {
        let monitor = monitor(0);
        forget(monitor.lock());
        assert!(monitor.holds_lock() && monitor.try_lock().is_none());
        assert!(elsewhere(|| monitor.lock_timeout(BRIEF).is_none()));
    });
}

#[test]
fn no_later_thread_inherits_the_lock_of_one_that_ended() {
    in_each_mode(|| {
        let abandon = |others| {
            let monitor = raw_monitor();
            // With others held first, it is listed away from its home slot.
            let others: Vec<_> = (0..others).map(|_| RawMonitor::new()).collect();
            others.iter().for_each(RawMonitor::enter);
            monitor.enter();
            others.iter().for_each(|other| other.exit().unwrap());
            monitor
        };
        let abandoned = [
            finish(hotthread::spawn(move || abandon(0))),
            finish(hotthread::spawn(move || abandon(1_000))),
            elsewhere(|| abandon(0)),
        ];
        for _ in 0..many(700) {
            finish(hotthread::spawn(move || {
                for monitor in abandoned {
                    assert!(!monitor.holds_lock() && !monitor.try_enter());
                    assert_eq!(monitor.exit(), Err(NotOwner));
                }
            }));
        }
        assert!(abandoned.iter().all(|monitor| !monitor.enter_timeout(BRIEF)));
    });
}

#[test]
fn a_monitor_that_replaces_a_held_one_has_a_single_owner() {
    in_each_mode(|| {
        let mut monitor = RawMonitor::new();
        earn_bias(|| visit(&monitor));
        (0..3).for_each(|_| monitor.enter());
        monitor = RawMonitor::new();
        assert_eq!((monitor.holds_lock(), monitor.exit()), (false, Err(NotOwner)));

        let (entered, checked) = (Gate::closed(), Gate::closed());
        hotthread::scope(|scope| {
            scope.spawn(|| {
                earn_bias(|| visit(&monitor));
                monitor.enter();
                entered.open();
                checked.pass();
                assert_eq!(unwind(&monitor), 1);
            });
            entered.pass();
            assert!(!monitor.holds_lock() && !monitor.try_enter());
            assert_eq!([monitor.exit(), monitor.notify()], [Err(NotOwner); 2]);
            checked.open();
        });
        monitor.enter();
        assert_eq!(unwind(&monitor), 1);
        assert!(is_free(&monitor));
    });
}

#[test]
fn a_thousand_held_monitors_can_be_replaced_in_place() {
    let mut monitors: Vec<_> = (0..1_000).map(ReentrantMonitor::new).collect();
    monitors.iter().for_each(|monitor| forget((monitor.lock(), monitor.lock())));
    monitors.fill_with(ReentrantMonitor::default);
    for _ in 0..2 {
        assert!(!monitors.iter().any(ReentrantMonitor::holds_lock));
        let guards: Vec<_> = monitors.iter().rev().map(ReentrantMonitor::lock).collect();
        assert!(elsewhere(|| monitors.iter().all(|monitor| monitor.try_lock().is_none())));
        drop(guards);
    }
    assert!(elsewhere(|| monitors.iter().all(|monitor| monitor.try_lock().is_some())));
}

#[test]
fn a_held_monitor_that_is_moved_never_has_two_owners() {
    in_each_mode(|| {
        let [mut held, mut free] = [1, 2].map(Monitor::new);
        earn_bias(|| drop(held.lock()));
        earn_bias(|| drop(free.lock()));
        forget(held.lock());
        swap(&mut held, &mut free);
        for monitor in [&held, &free] {
            let guard = monitor.try_lock();
            let is_mine = monitor.holds_lock();
            assert!(is_mine || guard.is_none());
            assert!(!(is_mine && elsewhere(|| monitor.try_lock().is_some())));
        }
        assert_eq!((held.into_inner(), free.into_inner()), (2, 1));
    });
}

#[test]
fn an_idle_monitor_can_be_moved_whatever_it_has_been_through() {
    in_each_mode(|| {
        let mut monitors = vec![RawMonitor::new(), RawMonitor::new(), RawMonitor::new()];
        monitors.iter().for_each(|monitor| earn_bias(|| visit(monitor)));
        monitors[1].enter();
        monitors[1].wait_timeout(BRIEF).unwrap();
        monitors[2].enter();
        assert!(!is_free(&monitors[2]));
        monitors[1..].iter().for_each(|monitor| monitor.exit().unwrap());
        monitors.reverse();
        for monitor in monitors.into_iter().map(Box::new) {
            monitor.enter();
            assert!(!is_free(&monitor));
            monitor.exit().unwrap();
            assert!(is_free(&monitor));
        }
    });
}

#[test]
fn a_held_monitor_can_be_dropped_with_its_value() {
    let value = Arc::new(());
    finish(hotthread::spawn({
        let value = Arc::clone(&value);
        move || {
            for _ in 0..1_000 {
                let monitor = Box::new(Monitor::new(Arc::clone(&value)));
                forget(monitor.lock());
            }
        }
    }));
    assert_eq!(Arc::strong_count(&value), 1);
}

#[test]
fn a_forgotten_borrow_still_forbids_waiting() {
    let monitor = ReentrantMonitor::new(0);
    forget(monitor.lock().borrow_mut());
    elsewhere(|| {
        assert_panics("borrowed", || monitor.lock().wait());
        assert_panics("borrowed", || *monitor.lock().borrow());
    });
    assert!(!monitor.is_locked());
}

#[test]
fn a_panic_unlocks_wakes_the_next_and_poisons_nothing() {
    in_each_mode(|| {
        let monitor = monitor(0);
        let mut next = None;
        assert_panics("oops", || {
            let mut guard = monitor.lock();
            next = Some(spawn_until(Blocked, || *monitor.lock()));
            *guard = 1;
            panic!("oops")
        });
        assert_eq!(finish(next.unwrap()), 1);
    });
}

#[test]
fn a_panic_leaves_only_the_levels_that_it_unwinds() {
    let monitor = ReentrantMonitor::new(0);
    let outer = monitor.lock();
    assert_panics("oops", || {
        let inner = monitor.lock();
        let _borrow = inner.borrow_mut();
        panic!("oops")
    });
    assert!(*outer.borrow_mut() == 0 && monitor.holds_lock());
    drop(outer);
    assert!(!monitor.is_locked());
}

#[test]
fn a_panic_in_a_predicate_leaves_the_guard_locked_and_the_wait_set_whole() {
    in_each_mode(|| {
        let ready = monitor(false);
        let clumsy = spawn_until(Waiting, || {
            let mut guard = ready.lock();
            assert_panics("oops", || guard.wait_while(|ready| !*ready || panic!("oops")));
            assert!(elsewhere(|| ready.try_lock().is_none()));
            guard.notify();
            panic!("again")
        });
        let next = spawn_until(Waiting, || ready.lock().wait());
        let mut guard = ready.lock();
        *guard = true;
        guard.notify();
        drop(guard);
        let Err(JoinError::Panicked(panic)) = clumsy.join() else { panic!() };
        assert_eq!((panic.message(), finish(next)), (Some("again"), Ok(())));
    });
}

#[test]
fn a_destructor_can_lock_wait_and_join_while_its_thread_unwinds() {
    struct Busy(&'static Monitor<bool>);
    impl Drop for Busy {
        fn drop(&mut self) {
            let (monitor, mut guard) = (self.0, self.0.lock());
            let notifier = hotthread::spawn(|| monitor.lock().notify());
            *guard = guard.wait().is_ok() && notifier.join().is_ok() && hotthread::panicking();
        }
    }
    let worked = monitor(false);
    assert_panics("oops", || {
        let _busy = Busy(worked);
        panic!("oops")
    });
    assert!(*worked.lock());
}
