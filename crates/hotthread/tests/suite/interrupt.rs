//! The interrupt flag, and what it does to each blocking call.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use hotthread::ThreadState::*;
use hotthread::{
    Builder, Interrupted, Monitor, ThreadGroup, check_interrupt, counters, current, interrupted,
    sleep, uninterruptibly,
};

use crate::support::*;

type Call = Box<dyn Fn(Duration) -> Result<(), Interrupted> + Send + Sync>;

/// Each timed call that only an interrupt or its timeout ends. The caller keeps a monitor locked.
pub fn timed_calls() -> &'static [Call] {
    let (held, waited_on) = (monitor(()), monitor(()));
    std::mem::forget(held.lock());
    let me = leak(current());
    Vec::<Call>::leak(vec![
        Box::new(sleep),
        Box::new(|time| (hotthread::park_timeout(time), check_interrupt()).1),
        Box::new(|time| me.join_timeout(time).map(drop)),
        Box::new(|time| ThreadGroup::root().join_timeout(time).map(drop)),
        Box::new(|time| waited_on.lock().wait_timeout(time).map(drop)),
        Box::new(|time| waited_on.lock().wait_timeout_while(time, |()| true).map(drop)),
        Box::new(|time| held.lock_interruptibly_timeout(time).map(drop)),
    ])
}

#[test]
fn only_interrupted_and_check_interrupt_clear_the_flag() {
    assert_eq!((interrupted(), check_interrupt()), (false, Ok(())));
    current().interrupt();
    current().interrupt();
    assert!(current().is_interrupted() && current().is_interrupted());
    assert_eq!((interrupted(), interrupted()), (true, false));
    current().interrupt();
    assert_eq!((check_interrupt(), check_interrupt()), (Err(Interrupted), Ok(())));
}

#[test]
fn a_flag_that_is_set_fails_each_call_once_even_with_no_time() {
    for call in timed_calls() {
        for time in [Duration::ZERO, Duration::MAX] {
            let outcome = elsewhere(|| (current().interrupt(), call(time), interrupted()));
            assert_eq!(outcome, ((), Err(Interrupted), false));
        }
    }
}

#[test]
fn a_zero_timeout_never_blocks_and_a_short_one_runs_in_full() {
    for call in timed_calls() {
        elsewhere(|| call(Duration::ZERO).and(in_full(|| call(BRIEF)))).unwrap();
    }
}

#[test]
fn a_huge_timeout_blocks_until_an_interrupt() {
    let edges = [
        Duration::from_millis(1 << 31),
        Duration::from_millis(1 << 32),
        Duration::from_secs(1 << 31),
        Duration::from_secs(1 << 32),
        Duration::from_nanos(1 << 63),
        Duration::from_nanos(u64::MAX),
        Duration::from_secs(1 << 63),
    ];
    let tick = Duration::from_millis(1);
    let times = edges.iter().flat_map(|&edge| [edge - tick, edge, edge + tick]);
    let times: Vec<_> = times.chain([Duration::MAX]).collect();
    isolated("", || {
        for call in timed_calls() {
            let spawn = |&time| hotthread::spawn(move || call(time));
            let blocked: Vec<_> = times.iter().map(spawn).collect();
            eventually("all block", || blocked.iter().all(|b| b.thread().state() != Runnable));
            let sleeps = counters::read().sleeps;
            std::thread::sleep(BRIEF);
            // A timeout that the kernel refuses would make its thread go round and round.
            assert!(counters::read().sleeps - sleeps <= 2 * times.len() as u64);
            blocked.iter().for_each(|blocked| blocked.thread().interrupt());
            blocked.into_iter().for_each(|blocked| assert_eq!(finish(blocked), Err(Interrupted)));
        }
    });
}

#[test]
fn a_far_deadline_blocks_until_an_interrupt() {
    let far = Instant::now() + Duration::from_secs(1 << 35);
    let calls: [fn(Instant) -> _; _] = [
        hotthread::sleep_until,
        |far| (hotthread::park_until(far), check_interrupt()).1,
        |far| current().join_until(far).map(drop),
        |far| Monitor::new(()).lock().wait_until(far).map(drop),
    ];
    for call in calls {
        let blocked = hotthread::spawn(move || call(far));
        assert!(blocked.thread().join_timeout(BRIEF).unwrap().timed_out());
        blocked.thread().interrupt();
        assert_eq!(finish(blocked), Err(Interrupted));
    }
}

#[test]
fn an_untimed_wait_never_wakes_to_poll() {
    isolated("", || {
        let waiter = spawn_until(Waiting, || Monitor::new(()).lock().wait());
        eventually("it is asleep", || counters::read().sleeps > 0);
        std::thread::sleep(Duration::from_millis(300));
        assert_eq!(counters::read().sleeps, 1);
        waiter.thread().interrupt();
        assert_eq!(finish(waiter), Err(Interrupted));
    });
}

#[test]
fn an_interrupt_before_the_start_or_after_the_end_is_kept() {
    let handle = Builder::new().build(|| sleep(Duration::MAX));
    let thread = handle.thread().clone();
    thread.interrupt();
    assert!(thread.is_interrupted());
    thread.start().unwrap();
    assert_eq!(finish(handle), Err(Interrupted));
    assert!(!thread.is_interrupted());
    thread.interrupt();
    assert!(thread.is_interrupted());
}

#[test]
fn a_flag_outlives_its_thread_and_reaches_no_later_one() {
    isolated("", || {
        let ended = finish(hotthread::spawn(|| (current().interrupt(), current()).1));
        assert!(ended.is_interrupted());
        // It gets the ended thread's record.
        let heir = hotthread::spawn(|| {
            in_full(|| hotthread::park_timeout(BRIEF));
            in_full(|| sleep(BRIEF))
        });
        while !heir.is_finished() {
            ended.interrupt();
            ended.unpark();
            assert_eq!(ended.state(), Terminated);
            std::thread::yield_now();
        }
        assert_eq!(finish(heir), Ok(()));
    });
}

#[test]
fn no_interrupt_is_lost_on_the_way_into_a_call() {
    const ROUNDS: u32 = 200;
    for call in timed_calls() {
        let answered = leak(AtomicU32::new(0));
        let target = hotthread::spawn(move || {
            for _ in 0..ROUNDS {
                // A park may return early, on the permit of the interrupt before.
                while call(Duration::MAX).is_ok() {}
                answered.fetch_add(1, SeqCst);
            }
        });
        for round in 0..ROUNDS {
            (0..round).for_each(|_| std::hint::spin_loop());
            target.thread().interrupt();
            let is_answered = || answered.load(SeqCst) > round;
            if !(0..2_000).any(|_| is_answered()) {
                eventually("the interrupt is answered", is_answered);
            }
        }
        finish(target);
    }
}

#[test]
fn uninterruptibly_holds_an_interrupt_back_from_each_call() {
    for call in timed_calls() {
        elsewhere(|| {
            current().interrupt();
            uninterruptibly(|| {
                uninterruptibly(|| ());
                assert_eq!(in_full(|| call(BRIEF)), Ok(()));
                assert!(!interrupted() && current().is_interrupted());
            });
            assert!(interrupted());
        });
    }
}

#[test]
fn an_interrupt_during_uninterruptibly_comes_out_afterwards() {
    let monitor = monitor(());
    let waiter =
        spawn_until(Waiting, || (uninterruptibly(|| monitor.lock().wait()), sleep(Duration::MAX)));
    waiter.thread().interrupt();
    assert!(waiter.thread().join_timeout(BRIEF).unwrap().timed_out());
    monitor.lock().notify();
    assert_eq!(finish(waiter), (Ok(()), Err(Interrupted)));
}

#[test]
fn a_panic_ends_uninterruptibly() {
    current().interrupt();
    assert_panics("oops", || uninterruptibly(|| panic!("oops")));
    assert!(interrupted());
}
