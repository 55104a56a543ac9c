//! Stopping and resuming the world.

use std::sync::atomic::AtomicBool;
use std::sync::mpsc;
use std::time::Duration;

use hotthread::ThreadState::*;
use hotthread::{Monitor, RawMonitor, counters};

use super::*;

#[test]
fn a_stop_holds_pollers_until_another_thread_resumes_them() {
    in_each_mode(|| {
        let runtime = Runtime::new();
        let pollers = [(); 3].map(|()| Poller::start(&runtime));
        let stopped = stop(&runtime);
        pollers.iter().for_each(Poller::assert_stands_still);
        elsewhere(|| stopped.resume());
        pollers.iter().for_each(Poller::assert_runs);
        pollers.into_iter().for_each(Poller::end);
    });
}

#[test]
fn a_mutator_can_hand_its_stop_to_a_collector_and_ask_for_the_next() {
    let (runtime, (stops, collector)) = (Runtime::new(), mpsc::channel());
    let poller = Poller::start(&runtime);
    let asker = spawn_mutator(&runtime, move |mutator| {
        for _ in 0..2 {
            stops.send(mutator.runtime().stop_the_world()).unwrap();
            mutator.poll();
        }
    });
    let first = collector.recv().unwrap();
    await_state(asker.thread(), Waiting);
    poller.assert_stands_still();
    drop(first);
    drop(collector.recv().unwrap());
    finish(asker);
    poller.end();
}

#[test]
fn competing_stops_exclude_each_other_and_all_mutators() {
    let (runtime, is_stopped) = (Runtime::new(), leak(AtomicBool::new(false)));
    let take_turns = move |runtime: &Runtime| {
        for _ in 0..200 {
            let stopped = stop(runtime);
            assert!(!is_stopped.swap(true, Relaxed), "two stops at once");
            std::thread::yield_now();
            is_stopped.store(false, Relaxed);
            drop(stopped);
        }
    };
    let rivals = [(); 3].map(|()| {
        spawn_mutator(&runtime, move |mutator| {
            take_turns(mutator.runtime());
            assert!(!is_stopped.load(Relaxed), "a mutator ran during a stop");
        })
    });
    take_turns(&runtime);
    rivals.into_iter().for_each(finish);
}

#[test]
fn a_timed_stop_names_those_who_never_polled_and_lets_the_rest_go() {
    let (runtime, done) = (Runtime::new(), Gate::closed());
    let deaf = spawn_mutator(&runtime, |_| done.pass());
    deaf.thread().set_name("deaf \"one\"");
    let parked = spawn_mutator(&runtime, |_| hotthread::park());
    eventually("only the deaf thread is named", || {
        let late = runtime.stop_the_world_timeout(Duration::ZERO).unwrap_err();
        late.threads() == [deaf.thread().clone()] && late.to_string().contains(r#"deaf \"one\""#)
    });
    let poller = Poller::start(&runtime);
    assert_holds_up(&runtime, deaf.thread());
    poller.assert_runs();
    done.open();
    parked.thread().unpark();
    [deaf, parked].into_iter().for_each(finish);
    poller.end();
}

#[test]
fn a_timed_stop_behind_another_names_nobody_and_loses_no_turn() {
    let runtime = Runtime::new();
    let stopped = stop(&runtime);
    let late = elsewhere(|| runtime.stop_the_world_timeout(BRIEF)).unwrap_err();
    assert!(late.threads().is_empty() && late.to_string().contains("behind another"), "{late}");
    drop(stopped);
    drop(runtime.stop_the_world_timeout(Duration::ZERO).unwrap());
    drop(runtime.stop_the_world_timeout(Duration::MAX).unwrap());
}

#[test]
fn a_thread_that_slept_through_stops_is_held_by_the_next_or_goes_on_without_one() {
    let (runtime, gates) = (Runtime::new(), [(); 3].map(|()| Gate::closed()));
    let sleeper = spawn_mutator(&runtime, move |_| {
        for gate in gates {
            hotthread::park();
            gate.open();
        }
    });
    let sleep_through = || (0..2).for_each(|_| drop(stop(&runtime)));
    let wake_in_vain = |gate| (sleeper.thread().unpark(), assert_stays_closed(gate)).1;
    sleep_through();
    drop((stop(&runtime), wake_in_vain(gates[0])));
    gates[0].pass();
    sleep_through();
    runtime.handshake(sleeper.thread(), |_| wake_in_vain(gates[1])).unwrap();
    gates[1].pass();
    sleep_through();
    runtime.handshake(sleeper.thread(), |_| ()).unwrap();
    sleeper.thread().unpark();
    finish(sleeper);
}

#[test]
fn a_stop_ends_its_wait_when_the_straggler_detaches_and_ignores_interrupts() {
    let (runtime, done) = (Runtime::new(), Gate::closed());
    let deaf = spawn_mutator(&runtime, |_| done.pass());
    let stopper = spawn_until(Waiting, move || {
        hotthread::current().interrupt();
        let stopped = runtime.stop_the_world();
        finish(deaf);
        (stopped.members().len(), hotthread::interrupted())
    });
    done.open();
    assert_eq!(finish(stopper), (0, true));
}

#[test]
fn native_code_runs_during_a_stop_and_waits_on_its_way_out() {
    type WayOut = fn(&Mutator, &Gate);
    let by_returning: WayOut = |mutator, ran| (mutator.leave_native(), ran.open()).1;
    let by_calling_back: WayOut = |mutator, ran| mutator.managed(|| ran.open());
    let by_pinning: WayOut = |mutator, ran| mutator.no_safepoint(|| ran.open());
    for way_out in [by_returning, by_calling_back, by_pinning] {
        let (runtime, [go, is_out, ran]) = (Runtime::new(), [(); 3].map(|()| Gate::closed()));
        let native = spawn_mutator(&runtime, move |mutator| {
            mutator.enter_native();
            go.pass();
            mutator.native(|| hotthread::sleep(Duration::from_millis(1))).unwrap();
            mutator.poll();
            is_out.open();
            way_out(mutator, ran);
        });
        let stopped = stop(&runtime);
        go.open();
        is_out.pass();
        assert_stays_closed(ran);
        drop(stopped);
        finish(native);
    }
}

#[test]
fn managed_code_inside_native_code_holds_a_stop_up() {
    let (runtime, [inside, done]) = (Runtime::new(), [(); 2].map(|()| Gate::closed()));
    let caller = spawn_mutator(&runtime, |mutator| {
        mutator.native(|| mutator.managed(|| (inside.open(), done.pass())));
    });
    inside.pass();
    assert_holds_up(&runtime, caller.thread());
    done.open();
    finish(caller);
}

#[test]
fn inside_no_safepoint_nothing_is_safe_and_nothing_stops() {
    let (runtime, [inside, done]) = (Runtime::new(), [(); 2].map(|()| Gate::closed()));
    let pinned = spawn_mutator(&runtime, |mutator| {
        mutator.no_safepoint(|| {
            hotthread::park();
            mutator.no_safepoint(|| mutator.poll());
            mutator.native(|| hotthread::sleep(Duration::from_millis(1))).unwrap();
            mutator.poll();
            inside.open();
            mutator.native(|| done.pass());
        });
        hotthread::park();
    });
    await_state(pinned.thread(), Waiting);
    assert_holds_up(&runtime, pinned.thread());
    let stopper = spawn_until(Waiting, move || runtime.stop_the_world());
    pinned.thread().unpark();
    inside.pass();
    std::thread::sleep(BRIEF);
    assert!(stopper.thread().is_alive(), "the world stopped");
    done.open();
    drop(finish(stopper));
    pinned.thread().unpark();
    finish(pinned);
}

#[test]
fn the_collector_can_take_nested_allocator_locks() {
    in_each_mode(|| {
        let (runtime, [outer, inner]) = (Runtime::new(), [(); 2].map(|()| monitor(0_u64)));
        let allocate = move |mutator: &Mutator| {
            let mut allocated = 0;
            while !hotthread::interrupted() {
                mutator.no_safepoint(|| {
                    let mut outer = outer.lock();
                    *outer += 1;
                    hotthread::uninterruptibly(|| hotthread::sleep(Duration::from_nanos(1)))
                        .unwrap();
                    mutator.poll();
                    *inner.lock() += 1;
                });
                allocated += 1;
                mutator.no_safepoint(|| drop(inner.lock()));
                mutator.poll();
            }
            allocated
        };
        let allocators = [(); 4].map(|()| spawn_mutator(&runtime, allocate));
        for _ in 0..100 {
            let _stopped = stop(&runtime);
            let take =
                |lock: &'static Monitor<u64>| lock.try_lock().expect("a stopped thread has it");
            let (outer, inner) = (take(outer), take(inner));
            assert_eq!(*outer, *inner, "a thread was stopped halfway");
        }
        allocators.iter().for_each(|allocator| allocator.thread().interrupt());
        let allocated: u64 = allocators.into_iter().map(finish).sum();
        assert_eq!(*inner.lock(), allocated);
    });
}

/// Mutators that are asleep in the monitor's queue, the first of them for longer than its turn.
fn queue_up(
    runtime: &Runtime,
    monitor: &'static RawMonitor,
    ran: &'static Gate,
) -> Vec<JoinHandle<()>> {
    let enter = |_| {
        let entrant =
            spawn_mutator(runtime, |_| (monitor.enter(), ran.open(), monitor.exit().unwrap()).1);
        await_state(entrant.thread(), Blocked);
        entrant
    };
    let entrants = (0..3).map(enter).collect();
    std::thread::sleep(BRIEF);
    entrants
}

#[test]
fn the_collector_gets_a_monitor_that_is_reserved_for_a_stopped_thread() {
    in_each_mode(|| {
        let (runtime, before) = (Runtime::new(), counters::read());
        eventually("a monitor is reserved", || {
            let (monitor, ran) = (raw_monitor(), Gate::closed());
            monitor.enter();
            let entrants = queue_up(&runtime, monitor, ran);
            let stopped = stop(&runtime);
            for _ in 0..3 {
                monitor.exit().unwrap();
                assert!(monitor.enter_timeout(HANG));
            }
            monitor.exit().unwrap();
            eventually("it is free", || is_free(monitor));
            assert_stays_closed(ran);
            drop(stopped);
            entrants.into_iter().for_each(finish);
            counters::read().handoffs > before.handoffs
        });
        assert!(counters::read().step_downs > before.step_downs);
    });
}

#[test]
fn the_collector_gets_a_monitor_from_behind_stopped_threads() {
    in_each_mode(|| {
        let (runtime, monitor, ran) = (Runtime::new(), raw_monitor(), Gate::closed());
        monitor.enter();
        let entrants = queue_up(&runtime, monitor, ran);
        let stopped = stop(&runtime);
        let collector = spawn_until(Blocked, || visit(monitor));
        monitor.exit().unwrap();
        finish(collector);
        assert!(!ran.is_open());
        drop(stopped);
        entrants.into_iter().for_each(finish);
    });
}

#[test]
fn a_waiter_that_wakes_during_a_stop_does_not_take_its_monitor() {
    type Wake = fn(&RawMonitor, &Thread);
    let wakes: [Wake; 3] = [
        |monitor, _| monitor.notify().unwrap(),
        |monitor, _| monitor.notify_all().unwrap(),
        |_, waiter| waiter.interrupt(),
    ];
    for wake in wakes {
        let (runtime, monitor, ran) = (Runtime::new(), raw_monitor(), Gate::closed());
        let waiter = spawn_mutator(&runtime, |_| {
            monitor.enter();
            let _ = monitor.wait();
            ran.open();
            unwind(monitor)
        });
        let stopped = stop(&runtime);
        monitor.enter();
        wake(monitor, waiter.thread());
        monitor.exit().unwrap();
        assert_stays_closed(ran);
        assert!(monitor.enter_timeout(HANG) && monitor.exit().is_ok());
        drop(stopped);
        assert_eq!(finish(waiter), 1);
    }
}

/// The operation needs the monitor that all of them wait on and queue for.
#[test]
fn stops_back_to_back_while_threads_block_wake_start_and_end() {
    in_each_mode(|| {
        let (runtime, shared) = (Runtime::new(), monitor(0_u64));
        let (is_stopped, done) = (leak(AtomicBool::new(false)), Gate::closed());
        let step = move || {
            let mut guard = shared.lock();
            guard.notify();
            guard.wait_timeout(Duration::from_micros(100)).unwrap();
            assert!(!is_stopped.load(Relaxed), "a mutator ran during a stop");
            *guard += 1;
        };
        let parent = move |mutator: &Mutator| {
            let mut steps = 0;
            while !done.is_open() {
                let place = mutator.runtime().register();
                let child = hotthread::spawn(move || (place.attach(), step()).1);
                step();
                hotthread::park_timeout(Duration::from_micros(50));
                finish(child);
                steps += 2;
            }
            steps
        };
        let parents = [(); 3].map(|()| spawn_mutator(&runtime, parent));
        let (mut stops, mut seen) = (0, 0);
        while stops < many(500) || seen < many(100) as u64 {
            let _stopped = stop(&runtime);
            is_stopped.store(true, Relaxed);
            seen = *shared.lock_timeout(HANG).expect("a stopped thread has the monitor");
            is_stopped.store(false, Relaxed);
            stops += 1;
        }
        done.open();
        let steps: u64 = parents.into_iter().map(finish).sum();
        assert_eq!((*shared.lock(), runtime.members().len()), (steps, 0));
    });
}
