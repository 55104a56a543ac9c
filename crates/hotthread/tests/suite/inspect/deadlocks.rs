use std::collections::HashSet;
use std::mem::forget;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc;
use std::time::Duration;

use hotthread::ThreadState::{Blocked, TimedWaiting, Waiting};
use hotthread::inspect::{self, DeadlockKind, WaitKind, Watchdog};
use hotthread::{Cancellation, Monitor, RawMonitor, Thread};

use super::{info, leak, outline, ring, start, start_until};
use crate::support::{HANG, await_state, eventually, isolated, many};

#[track_caller]
fn assert_deadlocks(expected: &[&str]) {
    assert_eq!(outline(&inspect::deadlocks()), expected);
    assert_eq!(outline(&inspect::snapshot().deadlocks), expected);
}

/// Thread "b" holds a monitor and is blocked on one that "a" holds. Then "a" calls `want` with the
/// first monitor and "b". Returns "a".
fn cross(want: impl FnOnce(&Monitor<()>, Thread) + Send + 'static) -> Thread {
    let (first, second) = (leak(Monitor::new(())), leak(Monitor::new(())));
    let (ready, is_ready) = mpsc::channel();
    let a = start("a", move || {
        let _first = first.lock();
        let b = start_until("b", Blocked, || drop((second.lock(), first.lock())));
        ready.send(()).unwrap();
        want(second, b);
    });
    is_ready.recv().unwrap();
    a
}

#[test]
fn a_cycle_is_told_once_and_a_waiter_is_no_owner() {
    isolated("", || {
        let mailbox = leak(Monitor::new(()));
        let waiter = start_until("waiter", Waiting, || mailbox.lock().wait().unwrap());
        let (_, forks) = ring(&["a", "b"]);
        let fork = forks[0];
        let queued = start_until("queued", Blocked, || drop((mailbox.lock(), fork.lock())));
        start_until("joiner", Waiting, move || queued.join().unwrap());
        assert_deadlocks(&["a>b b>a | queued | joiner"]);
        assert_eq!(info(&waiter).holds, []);
        assert_eq!(info(&waiter).wait.unwrap().blocker, None);
    });
}

#[test]
fn each_cycle_is_found_as_soon_as_its_threads_are_blocked() {
    for options in ["", "heavy_fence=off"] {
        isolated(options, || {
            for count in 1..=many(50) {
                ring(&["a", "b", "c"]);
                assert_deadlocks(&vec!["a>b b>c c>a"; count]);
            }
        });
    }
}

#[test]
fn a_cycle_through_a_notified_waiter_is_found() {
    isolated("", || {
        let (outer, inner) = (leak(Monitor::new(())), leak(Monitor::new(())));
        start_until("a", TimedWaiting, || {
            let _outer = outer.lock();
            inner.lock().wait_timeout(HANG).unwrap();
        });
        start_until("b", Blocked, || {
            let inner = inner.lock();
            inner.notify();
            let _outer = outer.lock();
        });
        assert_deadlocks(&["a>b b>a"]);
        assert_eq!(inspect::deadlocks()[0].links[0].wait.kind, WaitKind::MonitorReenter);
    });
}

#[test]
fn a_cycle_through_an_interrupted_waiter_is_found() {
    isolated("", || {
        let (outer, inner) = (leak(Monitor::new(())), leak(Monitor::new(())));
        let a = start_until("a", Waiting, || drop((outer.lock(), inner.lock().wait())));
        start_until("b", Blocked, || drop((inner.lock(), outer.lock())));
        assert_deadlocks(&[]);
        a.interrupt();
        await_state(&a, Blocked);
        assert_deadlocks(&["a>b b>a"]);
    });
}

#[test]
fn a_cycle_through_a_join_lasts_until_the_joiner_is_interrupted() {
    isolated("", || {
        for _ in 0..many(200) {
            let a = cross(|_, b| _ = b.join());
            await_state(&a, Waiting);
            assert_deadlocks(&["a>b b>a"]);
            a.interrupt();
            assert_deadlocks(&[]);
        }
    });
}

#[test]
fn a_cycle_lasts_until_it_is_cancelled() {
    isolated("", || {
        for _ in 0..many(100) {
            let cancellation = leak(Cancellation::new());
            let a = cross(|_, b| _ = hotthread::uninterruptibly(|| cancellation.run(|| b.join())));
            await_state(&a, Waiting);
            assert_deadlocks(&["a>b b>a"]);
            cancellation.cancel();
            assert_deadlocks(&[]);
        }
    });
}

#[test]
fn an_interrupt_that_is_not_answered_hides_no_deadlock() {
    isolated("", || {
        ring(&["x", "y"]).0.iter().for_each(Thread::interrupt);
        let a = cross(|_, b| _ = hotthread::uninterruptibly(|| b.join()));
        await_state(&a, Waiting);
        a.interrupt();
        assert_deadlocks(&["x>y y>x", "a>b b>a"]);
    });
}

#[test]
fn a_thread_that_joins_itself_is_deadlocked() {
    isolated("", || {
        start_until("a", Waiting, || hotthread::current().join().unwrap());
        assert_deadlocks(&["a>a"]);
    });
}

#[test]
fn a_cycle_that_a_timeout_will_break_is_no_deadlock() {
    isolated("", || {
        await_state(&cross(|wanted, _| drop(wanted.lock_timeout(HANG))), Blocked);
        await_state(&cross(|_, b| _ = b.join_timeout(HANG)), TimedWaiting);
        await_state(&cross(|_, b| _ = Cancellation::with_timeout(HANG).run(|| b.join())), Waiting);
        assert_deadlocks(&[]);
    });
}

#[test]
fn a_dead_owner_is_named_and_deadlocks_those_who_want_its_lock() {
    isolated("", || {
        let lock = leak(Monitor::new(()));
        start("leaker", || forget(lock.lock())).join().unwrap();
        assert_eq!(inspect::snapshot().dead_owners[0].thread.name, "leaker");
        assert_deadlocks(&[]);
        for name in ["a", "b"] {
            start_until(name, Blocked, || drop(lock.lock()));
        }
        assert_deadlocks(&["a>leaker b>leaker"]);
        assert_eq!(inspect::deadlocks()[0].kind, DeadlockKind::DeadOwner);
        assert!(inspect::snapshot().to_string().contains("held by \"leaker\", which has ended"));
    });
}

#[test]
fn a_forgotten_guard_whose_address_is_reused_makes_no_deadlock() {
    isolated("", || {
        let wanted = leak(Monitor::new(()));
        let (give, take) = mpsc::channel();
        let reuse = move |mut lock: Box<Monitor<()>>| {
            forget(lock.lock());
            *lock = Monitor::new(());
            give.send(lock).unwrap();
        };
        let reuse_too = reuse.clone();
        start("dead", move || reuse_too(Box::default())).join().unwrap();
        let lock = take.recv().unwrap();
        let (go, may_go) = mpsc::channel();
        let stale = start("stale", move || {
            reuse(lock);
            may_go.recv().unwrap();
            drop(wanted.lock());
        });
        let lock = &*Box::leak(take.recv().unwrap());
        let _held = lock.lock();
        let victim = start_until("victim", Blocked, || drop((wanted.lock(), lock.lock())));
        go.send(()).unwrap();
        await_state(&stale, Blocked);
        assert_deadlocks(&[]);
        let me = hotthread::current().id();
        eventually("the owner is known", || info(&victim).wait.unwrap().blocker == Some(me));
        assert_eq!(info(&stale).holds, []);
        assert_eq!(inspect::snapshot().dead_owners, []);
    });
}

#[test]
fn hard_contention_shows_no_deadlock_and_no_second_owner() {
    static LOCKS: [RawMonitor; 3] = [const { RawMonitor::new() }; 3];
    static STOP: AtomicBool = AtomicBool::new(false);
    static ROUNDS: AtomicU64 = AtomicU64::new(0);

    fn contend(seed: usize) {
        for round in (seed..).take_while(|_| !STOP.load(Relaxed)) {
            let (outer, inner) = (&LOCKS[round % 2], &LOCKS[1 + round % 2]);
            outer.enter();
            inner.enter();
            inner.notify_all().unwrap();
            match round % 64 {
                0 => _ = LOCKS[1].wait_timeout(Duration::from_micros(10)),
                1 => hotthread::yield_now(),
                // The wrong order, which is safe with a timeout.
                3 if LOCKS[0].enter_timeout(Duration::from_micros(200)) => LOCKS[0].exit().unwrap(),
                _ => {}
            }
            inner.exit().unwrap();
            outer.exit().unwrap();
            ROUNDS.fetch_add(1, Relaxed);
        }
    }

    isolated("", || {
        let threads: Vec<_> =
            (0..6).map(|seed| start("contender", move || contend(seed))).collect();
        let mut snapshots_with_waits = 0;
        eventually("many snapshots met contention", || {
            let snapshot = inspect::snapshot();
            assert_eq!(snapshot.deadlocks, []);
            let mut held = HashSet::new();
            let mut holds = snapshot.threads.iter().flat_map(|thread| &thread.holds);
            assert!(holds.all(|lock| held.insert(lock.object.address)), "{snapshot}");
            let mut waits = snapshot.threads.iter().filter_map(|thread| thread.wait.as_ref());
            snapshots_with_waits += usize::from(waits.any(|wait| wait.blocker.is_some()));
            snapshots_with_waits > 500 && ROUNDS.load(Relaxed) > 20_000
        });
        STOP.store(true, Relaxed);
        threads.iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn the_watchdog_tells_of_each_deadlock_once_and_outlives_a_panic() {
    isolated("", || {
        let (tell, told) = mpsc::channel();
        let watchdog = Watchdog::start(Duration::from_millis(1), move |deadlock| {
            tell.send(deadlock.links[0].waiter.name.clone()).unwrap();
            panic!("a faulty callback");
        });
        let fork = ring(&["a", "b"]).1[0];
        assert_eq!(told.recv_timeout(HANG).unwrap(), "a");
        start_until("late", Blocked, || drop(fork.lock()));
        hotthread::ThreadGroup::root().interrupt();
        assert!(hotthread::interrupted());
        ring(&["c", "d"]);
        assert_eq!(told.recv_timeout(HANG).unwrap(), "c");
        drop(watchdog.unwrap());
        assert_eq!(told.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    });
}

#[test]
fn a_watchdog_needs_a_period() {
    let error = Watchdog::start(Duration::ZERO, |_| {}).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::InvalidInput);
}
