//! A few tokens go round through a channel, a semaphore or a condition variable.
//!
//! Every third worker waits for as long as it takes, and the others give up on a timeout or an
//! interrupt. Nothing is closed, so a lost token or wake-up hangs the round.

use std::time::Duration;

use hotthread::sync::{Condvar, Mutex, Semaphore, SemaphorePermit, channel};

use crate::round::Round;

pub(super) fn play(round: &mut Round) {
    let tokens = round.random.usize(1..=4);
    match round.random.u32(..4) {
        0 => semaphore(round, tokens),
        1 => condvar(round, tokens),
        2 => room(round, tokens),
        _ => messages(round, tokens),
    }
}

/// `take` is given a timeout, and says whether it got a token.
fn circulate(
    round: &mut Round,
    tokens: usize,
    take: impl Fn(Duration) -> bool + Sync,
    give: impl Fn() + Sync,
) {
    (0..tokens).for_each(|_| give());
    round.run(|worker| {
        while worker.goes_on() {
            if worker.number % 3 == 0 {
                assert!(hotthread::uninterruptibly(|| take(Duration::MAX)), "a wait ended early");
            } else if !take(worker.moment()) {
                continue;
            }
            worker.dawdle();
            if worker.one_in(16) {
                worker.interrupt_anyone();
            }
            hotthread::uninterruptibly(&give);
        }
        0
    });
    let left = (0..=tokens).filter(|_| take(Duration::ZERO)).count();
    assert_eq!(left, tokens, "a token was lost or repeated");
}

fn messages(round: &mut Round, tokens: usize) {
    let (sender, receiver) =
        if round.random.bool() { channel::bounded(tokens) } else { channel::unbounded() };
    let give = || sender.send(Box::new(0)).unwrap();
    circulate(round, tokens, |timeout| receiver.recv_timeout(timeout).is_ok(), give);
}

/// A token is room in a channel, so that it is senders who wait.
fn room(round: &mut Round, tokens: usize) {
    let (sender, receiver) = channel::bounded(tokens);
    (0..tokens).for_each(|_| sender.send(Box::new(0)).unwrap());
    let give = || drop(receiver.recv().unwrap());
    circulate(round, tokens, |timeout| sender.send_timeout(Box::new(0), timeout).is_ok(), give);
}

fn semaphore(round: &mut Round, tokens: usize) {
    let semaphore = Semaphore::new(0);
    let take = |timeout| semaphore.acquire_timeout(timeout).ok()?.map(SemaphorePermit::forget);
    circulate(round, tokens, |timeout| take(timeout).is_some(), || semaphore.release(1));
}

fn condvar(round: &mut Round, tokens: usize) {
    let (free, changed) = (Mutex::new(0), Condvar::new());
    let take = |timeout| {
        let mut free = free.lock();
        let waited = changed.wait_while_interruptibly_timeout(&mut free, |n| *n == 0, timeout);
        let has_token = waited.is_ok_and(|waited| !waited.timed_out());
        *free -= usize::from(has_token);
        has_token
    };
    let give = || {
        *free.lock() += 1;
        changed.notify_one();
    };
    circulate(round, tokens, take, give);
}
