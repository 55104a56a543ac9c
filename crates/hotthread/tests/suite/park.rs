//! Parking, and its one permit.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use hotthread::ThreadState::*;
use hotthread::{Builder, current, interrupted, park, park_timeout, park_until, sleep};

use crate::support::*;

#[track_caller]
fn assert_no_permit() {
    in_full(|| park_timeout(BRIEF));
}

#[track_caller]
fn take_permit() {
    let start = Instant::now();
    park_timeout(HANG);
    assert!(start.elapsed() < HANG, "there was no permit");
}

#[test]
fn permits_are_not_counted() {
    current().unpark();
    current().unpark();
    take_permit();
    assert_no_permit();
}

#[test]
fn an_unpark_ends_a_park_and_leaves_no_permit() {
    let parked = spawn_until(Waiting, || (park(), assert_no_permit()));
    parked.thread().unpark();
    finish(parked);
}

/// Blocks in each other call, and is woken from it by another thread.
fn block_in_every_other_way() {
    let (me, monitor) = (leak(current()), monitor(()));
    in_full(|| sleep(BRIEF)).unwrap();
    let mut guard = monitor.lock();
    assert!(in_full(|| guard.wait_timeout(BRIEF)).unwrap().timed_out());
    let locked = Gate::closed();
    let partner = hotthread::spawn(|| monitor.lock().notify());
    guard.wait().unwrap();
    drop(guard);
    finish(partner);
    let partner = hotthread::spawn(|| {
        let guard = monitor.lock();
        locked.open();
        await_state(me, Blocked);
        drop(guard);
        await_state(me, Waiting);
    });
    locked.pass();
    drop(monitor.lock());
    partner.join().unwrap();
}

#[test]
fn no_other_call_takes_the_permit() {
    current().unpark();
    block_in_every_other_way();
    take_permit();
}

#[test]
fn no_other_call_leaves_a_permit() {
    block_in_every_other_way();
    assert_no_permit();
}

#[test]
fn stds_permit_is_a_different_one() {
    std::thread::current().unpark();
    assert_no_permit();
    current().unpark();
    std::thread::park();
    take_permit();
}

#[test]
fn a_zero_timeout_keeps_the_permit_and_a_past_deadline_takes_it() {
    current().unpark();
    park_timeout(Duration::ZERO);
    take_permit();
    current().unpark();
    park_until(Instant::now());
    assert_no_permit();
    in_full(|| park_until(Instant::now() + BRIEF));
}

#[test]
fn a_set_flag_ends_every_park_and_stays_set() {
    current().interrupt();
    (0..3).for_each(|_| take_permit());
    assert!(interrupted());
    assert_no_permit();
}

#[test]
fn an_interrupt_gives_the_permit_too() {
    current().interrupt();
    assert!(sleep(HANG).is_err());
    take_permit();
    assert_no_permit();
}

#[test]
fn a_thread_that_has_not_started_gets_no_permit() {
    let handle = Builder::new().build(|| (interrupted(), assert_no_permit()).0);
    handle.thread().unpark();
    handle.thread().interrupt();
    handle.thread().start().unwrap();
    assert!(finish(handle));
}

#[test]
fn a_pending_permit_never_hides_a_flag_that_is_set_before_an_unpark() {
    const ROUNDS: u32 = 5_000;
    let turn = leak(AtomicU32::new(0));
    let threads = leak(std::sync::OnceLock::<[hotthread::Thread; 2]>::new());
    let players = [0, 1].map(|side| {
        hotthread::spawn(move || {
            let other = &threads.wait()[1 - side];
            for mine in (side as u32..2 * ROUNDS).step_by(2) {
                current().unpark();
                // Relaxed, so that the permit alone must order the flag.
                while turn.load(Relaxed) != mine {
                    park();
                }
                turn.store(mine + 1, Relaxed);
                other.unpark();
            }
        })
    });
    threads.set(players.each_ref().map(|player| player.thread().clone())).unwrap();
    players.into_iter().for_each(finish);
    assert_eq!(turn.load(Relaxed), 2 * ROUNDS);
}
