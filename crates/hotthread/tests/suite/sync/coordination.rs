//! `Semaphore`, `Latch` and `Barrier`.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use hotthread::Interrupted;
use hotthread::ThreadState::{TimedWaiting, Waiting};
use hotthread::sync::{Barrier, BarrierError, Latch, Semaphore, SemaphorePermit};

use super::{after_interrupt, despite_interrupt, interrupt_in};
use crate::support::*;

#[test]
fn an_acquire_that_fails_takes_nothing() {
    let semaphore = leak(Semaphore::new(1));
    assert!(after_interrupt(|| semaphore.acquire().is_err()));
    assert!(interrupt_in(Waiting, || semaphore.acquire_many(2).is_err()));
    assert!(interrupt_in(TimedWaiting, || semaphore
        .acquire_many_timeout(2, Duration::MAX)
        .is_err()));
    assert!(in_full(|| semaphore.acquire_many_timeout(2, BRIEF)).unwrap().is_none());
    assert!(semaphore.try_acquire_many(2).is_none());
    let permit = semaphore.acquire_timeout(Duration::ZERO).unwrap().unwrap();
    assert!(despite_interrupt(|| semaphore.try_acquire().is_none()));
    drop(permit);
    assert_eq!(semaphore.available_permits(), 1);
}

#[test]
fn one_release_serves_as_many_waiters_as_it_can_in_order() {
    let semaphore = leak(Semaphore::new(0));
    let [first, second, greedy, last] = [1, 2, 5, 1].map(|count| {
        let waiter = spawn_until(Waiting, move || {
            semaphore.acquire_many(count).map(SemaphorePermit::forget)
        });
        // It is shown as waiting just before it queues.
        eventually("it sleeps", || is_settled(waiter.thread()));
        waiter
    });
    semaphore.release(4);
    assert_eq!([first, second].map(finish), [Ok(()); 2]);
    assert_eq!(semaphore.available_permits(), 1);
    greedy.thread().interrupt();
    assert_eq!([greedy, last].map(finish), [Err(Interrupted), Ok(())]);
    assert_eq!(semaphore.available_permits(), 0);
}

/// Whether a blocked thread has gone past spinning, which is when its wait gets a length.
fn is_settled(thread: &hotthread::Thread) -> bool {
    let wait = hotthread::inspect::snapshot().thread(thread.id()).unwrap().wait.clone();
    wait.is_some_and(|wait| wait.duration > Duration::ZERO)
}

#[test]
fn small_requests_neither_exceed_the_permits_nor_starve_a_large_one() {
    let (semaphore, inside, is_over) =
        (Semaphore::new(3), AtomicUsize::new(0), AtomicBool::new(false));
    hotthread::scope(|scope| {
        for _ in 0..5 {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    let _permit = semaphore.acquire().unwrap();
                    assert!(inside.fetch_add(1, Relaxed) < 3);
                    std::thread::sleep(BRIEF / 200);
                    inside.fetch_sub(1, Relaxed);
                }
            });
        }
        for _ in 0..20 {
            eventually("the others are busy", || inside.load(Relaxed) > 0);
            let _all = semaphore.acquire_many_timeout(3, HANG).unwrap().expect("it starved");
            assert_eq!(inside.load(Relaxed), 0);
        }
        is_over.store(true, Relaxed);
    });
    assert_eq!(semaphore.available_permits(), 3);
}

#[test]
fn too_many_permits_are_refused() {
    let full = Semaphore::new(Semaphore::MAX_PERMITS);
    assert_panics("MAX_PERMITS", || full.release(1));
    assert_panics("MAX_PERMITS", || full.acquire_many(usize::MAX));
    assert_panics("MAX_PERMITS", || Semaphore::new(usize::MAX));
    assert_eq!(full.available_permits(), Semaphore::MAX_PERMITS);
}

#[test]
fn a_latch_opens_at_zero_and_stays_open() {
    let latch = leak(Latch::new(2));
    let waiters = [(); 3].map(|()| spawn_until(Waiting, || latch.wait()));
    latch.count_down();
    assert_eq!(interrupt_in(Waiting, || latch.wait()), Err(Interrupted));
    assert!(in_full(|| latch.wait_timeout(BRIEF)).unwrap().timed_out() && !latch.try_wait());
    latch.count_down();
    assert_eq!(waiters.map(finish), [Ok(()); 3]);
    latch.count_down();
    assert_eq!((latch.count(), latch.wait()), (0, Ok(())));
    assert_eq!(after_interrupt(|| latch.wait()), Err(Interrupted));
}

#[test]
fn each_round_of_a_barrier_has_all_parties_and_one_leader() {
    let (barrier, arrivals) = (leak(Barrier::new(4)), leak(AtomicUsize::new(0)));
    let round = |round: &usize| {
        arrivals.fetch_add(1, Relaxed);
        let is_leader = barrier.wait().unwrap().is_leader();
        assert!(arrivals.load(Relaxed) >= 4 * round);
        is_leader
    };
    let parties = [(); 4].map(|()| hotthread::spawn(move || (1..=200).filter(round).count()));
    assert_eq!(parties.map(finish).iter().sum::<usize>(), 200);
    assert!([0, 1].iter().all(|&parties| Barrier::new(parties).wait().unwrap().is_leader()));
}

#[test]
fn a_party_that_gives_up_breaks_the_barrier_until_it_is_reset() {
    let barrier = leak(Barrier::new(3));
    let breakers: [(&dyn Fn() -> _, _); 3] = [
        (&|| interrupt_in(Waiting, || barrier.wait()), BarrierError::Interrupted),
        (&|| after_interrupt(|| barrier.wait()), BarrierError::Interrupted),
        (&|| in_full(|| barrier.wait_timeout(BRIEF)), BarrierError::TimedOut),
    ];
    for (breaker, error) in breakers {
        let other = hotthread::spawn(|| barrier.wait());
        eventually("it arrives", || barrier.waiting() == 1);
        assert_eq!(breaker(), Err(error));
        assert_eq!(despite_interrupt(|| barrier.wait()), Err(BarrierError::Broken));
        assert!(barrier.is_broken() && barrier.try_wait().is_err());
        barrier.reset();
        assert_eq!(finish(other), Err(BarrierError::Broken));
    }
}

#[test]
fn try_wait_only_completes_a_round_and_reset_turns_one_away() {
    let barrier = leak(Barrier::new(2));
    assert_eq!(barrier.try_wait(), Ok(None));
    let other = hotthread::spawn(|| [barrier.wait().map(drop), barrier.wait().map(drop)]);
    eventually("it completes", || barrier.try_wait().unwrap().is_some());
    eventually("it arrives again", || barrier.waiting() == 1);
    barrier.reset();
    assert_eq!(finish(other), [Ok(()), Err(BarrierError::Broken)]);
    assert!(!barrier.is_broken());
}
