//! Entering and leaving monitors, in each mode.

use std::time::{Duration, Instant};

use hotthread::ThreadState::*;
use hotthread::{
    Interrupted, Monitor, NotOwner, RawMonitor, ReentrantMonitor, WaitError, counters, current,
    interrupted,
};

use crate::support::*;

#[test]
fn a_raw_monitor_is_four_zero_bytes_with_no_destructor() {
    // SAFETY: the sizes agree, and any bytes are a `u32`.
    assert_eq!(unsafe { std::mem::transmute::<RawMonitor, u32>(RawMonitor::new()) }, 0);
    assert!(!std::mem::needs_drop::<RawMonitor>());
    assert_eq!(size_of::<Monitor<u32>>(), 8);
}

#[test]
fn a_monitor_is_held_until_each_entry_is_undone() {
    in_each_mode(|| {
        let monitor = raw_monitor();
        assert!(!monitor.holds_lock() && !monitor.is_locked());
        // More than sixteen bits can count.
        (0..70_000).for_each(|_| monitor.enter());
        assert!(monitor.try_enter() && monitor.enter_timeout(Duration::ZERO));
        monitor.enter_interruptibly().unwrap();
        (0..70_002).for_each(|_| monitor.exit().unwrap());
        assert!(monitor.holds_lock() && !is_free(monitor));
        assert!(elsewhere(|| monitor.is_locked() && !monitor.holds_lock()));
        assert_eq!(unwind(monitor), 1);
        assert!(!monitor.holds_lock() && is_free(monitor));
    });
}

#[test]
fn misuse_by_a_non_owner_is_an_error_that_changes_nothing() {
    fn misuse(monitor: &RawMonitor) {
        current().interrupt();
        assert_eq!([monitor.exit(), monitor.notify(), monitor.notify_all()], [Err(NotOwner); 3]);
        assert_eq!(monitor.wait(), Err(WaitError::NotOwner));
        assert_eq!(monitor.wait_timeout(Duration::ZERO), Err(WaitError::NotOwner));
        assert!(interrupted());
    }
    in_each_mode(|| {
        let monitor = raw_monitor();
        misuse(monitor);
        monitor.enter();
        elsewhere(|| misuse(monitor));
        assert_eq!(unwind(monitor), 1);
        let waiter = spawn_until(Waiting, || (monitor.enter(), monitor.wait(), unwind(monitor)));
        misuse(monitor);
        assert_eq!(waiter.thread().state(), Waiting);
        waiter.thread().interrupt();
        assert_eq!(finish(waiter), ((), Err(WaitError::Interrupted), 1));
    });
}

#[test]
fn thousands_of_monitors_nest_and_are_left_in_any_order() {
    const COUNT: usize = 3_001;
    in_each_mode(|| {
        let monitors: Vec<_> = (0..COUNT).map(|_| RawMonitor::new()).collect();
        // As the count is prime, each stride visits every monitor: forwards, backwards, scattered.
        for stride in [1, COUNT - 1, 1_237] {
            for monitor in [&monitors[0], &monitors[COUNT - 1]] {
                // Whatever is left of the last round's bias goes first.
                assert!(is_free(monitor));
                earn_bias(|| visit(monitor));
            }
            let depth = |at: usize| at % 3 + 1;
            (0..COUNT).for_each(|at| (0..depth(at)).for_each(|_| monitors[at].enter()));
            let mut held = vec![true; COUNT];
            for (step, at) in (0..COUNT).map(|step| step * stride % COUNT).enumerate() {
                assert_eq!(unwind(&monitors[at]), depth(at));
                held[at] = false;
                if step % 1_000 == 500 {
                    assert!(monitors.iter().map(RawMonitor::holds_lock).eq(held.iter().copied()));
                    let is_taken =
                        |monitor: &RawMonitor| !monitor.try_enter() || unwind(monitor) == 0;
                    assert_eq!(
                        elsewhere(|| monitors.iter().map(is_taken).collect::<Vec<_>>()),
                        held
                    );
                }
            }
        }
    });
}

#[test]
fn deeply_nested_monitors_are_waited_on_and_handed_over() {
    in_each_mode(|| {
        let monitors = leak([const { RawMonitor::new() }; 200]);
        monitors.iter().for_each(RawMonitor::enter);
        let last = &monitors[199];
        last.enter();
        let notifier = hotthread::spawn(|| (last.enter(), last.notify(), last.exit()));
        last.wait().unwrap();
        assert_eq!(finish(notifier), ((), Ok(()), Ok(())));
        last.exit().unwrap();
        // More than there are home slots, so some of them watch the same one.
        let spawn = |monitor| (monitor, hotthread::spawn(move || visit(monitor)));
        let blocked: Vec<_> = monitors[120..].iter().map(spawn).collect();
        blocked.iter().for_each(|(_, entrant)| await_state(entrant.thread(), Blocked));
        for (monitor, entrant) in blocked {
            assert_eq!((entrant.thread().state(), unwind(monitor)), (Blocked, 1));
            finish(entrant);
        }
    });
}

#[test]
fn plain_entry_is_not_interruptible() {
    in_each_mode(|| {
        let monitor = raw_monitor();
        monitor.enter();
        let plain = spawn_until(Blocked, || (visit(monitor), interrupted()).1);
        let timed = spawn_until(Blocked, || {
            monitor.enter_timeout(Duration::MAX) && monitor.exit().is_ok() && interrupted()
        });
        [&plain, &timed].iter().for_each(|entrant| entrant.thread().interrupt());
        std::thread::sleep(BRIEF);
        assert_eq!([&plain, &timed].map(|entrant| entrant.thread().state()), [Blocked; 2]);
        monitor.exit().unwrap();
        assert!(finish(plain) && finish(timed));
    });
}

#[test]
fn an_entry_that_gives_up_has_not_entered() {
    in_each_mode(|| {
        let monitor = raw_monitor();
        current().interrupt();
        assert_eq!(
            (monitor.enter_interruptibly(), monitor.holds_lock()),
            (Err(Interrupted), false)
        );
        monitor.enter();
        elsewhere(|| {
            assert!(!monitor.enter_timeout(Duration::ZERO));
            assert!(!in_full(|| monitor.enter_timeout(BRIEF)));
            assert!(!in_full(|| monitor.enter_until(Instant::now() + BRIEF)));
            assert!(!monitor.holds_lock());
        });
        monitor.exit().unwrap();
        assert!(is_free(monitor));
    });
}

#[test]
fn the_queue_is_served_in_order_whoever_leaves_it() {
    in_each_mode(|| {
        let order = monitor(Vec::new());
        let guard = order.lock();
        let mut entrants: Vec<_> = (0..8)
            .map(|number| {
                let queued = counters::read().queued;
                let enter = move || order.lock_interruptibly().map(|mut order| order.push(number));
                let entrant = hotthread::spawn(enter);
                eventually("it is queued", || counters::read().queued > queued);
                entrant
            })
            .collect();
        for quitter in [7, 3, 0].map(|at| entrants.remove(at)) {
            quitter.thread().interrupt();
            assert_eq!(finish(quitter), Err(Interrupted));
        }
        drop(guard);
        entrants.into_iter().for_each(|entrant| finish(entrant).unwrap());
        assert_eq!(*order.lock(), [1, 2, 4, 5, 6]);
    });
}

#[test]
fn a_thread_that_has_waited_long_cannot_be_overtaken() {
    in_each_mode(|| {
        let (monitor, checked) = (raw_monitor(), Gate::closed());
        monitor.enter();
        let heir = hotthread::spawn(|| (monitor.enter(), checked.pass(), monitor.exit()).2);
        eventually("it is asleep", || counters::read().sleeps > 0);
        std::thread::sleep(BRIEF);
        monitor.exit().unwrap();
        assert!(!monitor.try_enter());
        checked.open();
        finish(heir).unwrap();
    });
}

#[test]
fn a_typed_monitor_refuses_its_owner_and_stays_usable() {
    in_each_mode(|| {
        let monitor = monitor(1);
        let mut guard = monitor.lock();
        assert!(monitor.try_lock().is_none());
        assert_panics("already holds", || monitor.lock());
        assert_panics("already holds", || monitor.lock_timeout(HANG));
        assert_panics("already holds", || monitor.lock_interruptibly());
        *guard += 1;
        assert!(monitor.holds_lock() && elsewhere(|| monitor.try_lock().is_none()));
        drop(guard);
        assert_eq!(elsewhere(|| *monitor.try_lock().unwrap()), 2);
    });
}

#[test]
fn reentrant_guards_share_the_value_and_drop_in_any_order() {
    in_each_mode(|| {
        let monitor = ReentrantMonitor::new(1);
        earn_bias(|| drop(monitor.lock()));
        let (outer, inner) = (monitor.lock(), monitor.try_lock().unwrap());
        *outer.borrow_mut() += 1;
        assert_panics("borrowed", || (outer.borrow(), inner.borrow_mut()));
        drop(outer);
        assert!(*inner.borrow() == 2 && elsewhere(|| monitor.try_lock().is_none()));
        drop(inner);
        assert!(elsewhere(|| monitor.try_lock().is_some()));
    });
}

#[test]
fn typed_monitors_have_the_usual_conveniences() {
    let mut monitor = Monitor::<Vec<u8>>::default();
    monitor.get_mut().push(1);
    assert_eq!(format!("{monitor:?}"), "Monitor([1])");
    let guard = monitor.lock();
    assert_eq!(format!("{monitor:?} {guard:?}"), "Monitor(<locked>) [1]");
    drop(guard);
    assert_eq!(monitor.into_inner(), [1]);

    let slice: &Monitor<[u8]> = &Monitor::from([1, 2]);
    assert_eq!(slice.lock().len(), 2);
    let reentrant = ReentrantMonitor::new(1);
    let guard = reentrant.lock();
    let _borrow = guard.borrow_mut();
    assert_eq!(format!("{reentrant:?}"), "ReentrantMonitor(<borrowed>)");
}
