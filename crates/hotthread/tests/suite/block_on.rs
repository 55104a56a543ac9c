//! Waiting for futures.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use hotthread::{Interrupted, ThreadState, block_on, block_on_timeout, block_on_until, current};
use tokio::sync::oneshot;

use crate::support::await_state;

fn restless() -> impl Future<Output = ()> {
    poll_fn(|context| {
        context.waker().wake_by_ref();
        Poll::Pending
    })
}

#[test]
fn a_future_survives_an_interrupt_and_is_woken_by_another_thread() {
    let (sender, receiver) = oneshot::channel();
    let me = current();
    let mut receiver = pin!(receiver);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            await_state(&me, ThreadState::Waiting);
            me.interrupt();
        });
        assert_eq!(block_on(receiver.as_mut()), Err(Interrupted));
        scope.spawn(|| {
            await_state(&me, ThreadState::Waiting);
            sender.send(7).unwrap();
        });
        assert_eq!(block_on(receiver), Ok(Ok(7)));
    });
}

#[test]
fn a_future_that_never_rests_can_be_interrupted_or_timed_out() {
    let spinner = hotthread::spawn(|| block_on(restless()));
    assert_eq!(block_on_timeout(restless(), Duration::from_millis(2)), Ok(None));
    spinner.thread().interrupt();
    assert_eq!(spinner.join().unwrap(), Err(Interrupted));
}

#[test]
fn a_timeout_polls_at_least_once_and_is_never_early() {
    assert_eq!(block_on_timeout(async { 7 }, Duration::ZERO), Ok(Some(7)));
    let deadline = Instant::now() + Duration::from_millis(5);
    assert_eq!(block_on_until(pending::<()>(), deadline), Ok(None));
    assert!(Instant::now() >= deadline);
}

#[test]
fn the_park_permit_is_left_alone() {
    current().unpark();
    assert_eq!(block_on_timeout(pending::<()>(), Duration::from_millis(1)), Ok(None));
    hotthread::park();
}
