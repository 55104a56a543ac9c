//! Waiting for a future on a thread that can be interrupted.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use super::door::Patience;
use super::wakeup::Wakeup;
use super::{Current, Interrupted};
use crate::sys::Moment;

/// Polls `future` on the calling thread until it is ready, and sleeps in between.
///
/// This is no runtime: a future that needs one, such as a tokio timer, needs it to be running on
/// other threads. The park permit is left alone.
///
/// ```
/// assert_eq!(hotthread::block_on(async { 6 * 7 }), Ok(42));
///
/// let stuck = hotthread::spawn(|| hotthread::block_on(std::future::pending::<()>()));
/// stuck.thread().interrupt();
/// assert_eq!(stuck.join().unwrap(), Err(hotthread::Interrupted));
/// ```
///
/// # Errors
/// If the thread is interrupted, before or meanwhile. The future is then dropped. To go on with it
/// later, pin it and pass a `Pin<&mut _>`.
pub fn block_on<F: IntoFuture>(future: F) -> Result<F::Output, Interrupted> {
    block_by(future, Moment::NEVER).map(|output| output.expect("there is no deadline"))
}

/// [`block_on`] for at most `timeout`, after which it gives `None`. With no time it polls once.
///
/// # Errors
/// If the thread is interrupted, before or meanwhile.
pub fn block_on_timeout<F: IntoFuture>(
    future: F,
    timeout: Duration,
) -> Result<Option<F::Output>, Interrupted> {
    block_by(future, Moment::after(timeout))
}

/// [`block_on`] until `deadline` at the latest, after which it gives `None`.
///
/// # Errors
/// If the thread is interrupted, before or meanwhile.
pub fn block_on_until<F: IntoFuture>(
    future: F,
    deadline: Instant,
) -> Result<Option<F::Output>, Interrupted> {
    block_by(future, Moment::at(deadline))
}

fn block_by<F: IntoFuture>(future: F, deadline: Moment) -> Result<Option<F::Output>, Interrupted> {
    let me = Current::get();
    let mut future = pin!(future.into_future());
    let wakeup = Wakeup::new(me);
    let waker = Waker::from(wakeup.clone());
    loop {
        // Both are tested on each round, as a future that keeps waking itself never sleeps.
        me.check_interrupt()?;
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Ok(Some(output));
        }
        if deadline.has_passed()
            || me.report(wakeup.take(me, Patience::interruptible(deadline)))?.timed_out()
        {
            return Ok(None);
        }
    }
}
