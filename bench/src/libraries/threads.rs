//! Starting, stopping and waking threads. parking_lot and usync leave all of this to std.

use std::time::Duration;

use super::{Hotthread, Library, Std};

/// Longer than any sample.
const LONG_SLEEP: Duration = Duration::from_secs(3600);

pub trait Threads: Library {
    type Thread: Send + Sync;

    fn current() -> Self::Thread;
    fn spawn_and_join<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> T;
    fn sleep(duration: Duration);
    fn park();
    fn unpark(thread: &Self::Thread);
    /// A timed sleep that [`Threads::interrupt`] cuts short. It may also end for no reason.
    fn sleep_until_interrupted();
    fn interrupt(thread: &Self::Thread);
}

/// The calls that hotthread and std spell alike.
macro_rules! shaped_like_std {
    ($($module:ident)::+) => {
        type Thread = $($module)::+::Thread;

        #[inline(always)]
        fn current() -> Self::Thread {
            $($module)::+::current()
        }

        #[inline(always)]
        fn spawn_and_join<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> T {
            $($module)::+::spawn(body).join().expect("the thread returns")
        }

        #[inline(always)]
        fn park() {
            $($module)::+::park();
        }

        #[inline(always)]
        fn unpark(thread: &Self::Thread) {
            thread.unpark();
        }
    };
}

impl Threads for Hotthread {
    shaped_like_std!(hotthread);

    #[inline(always)]
    fn sleep(duration: Duration) {
        hotthread::sleep(duration).expect("nobody interrupts this thread");
    }

    #[inline(always)]
    fn sleep_until_interrupted() {
        hotthread::sleep(LONG_SLEEP).expect_err("only an interrupt ends this sleep");
    }

    #[inline(always)]
    fn interrupt(thread: &Self::Thread) {
        thread.interrupt();
    }
}

/// std has no interrupt. The nearest thing is to unpark a thread that is parked with a timeout.
impl Threads for Std {
    shaped_like_std!(std::thread);

    #[inline(always)]
    fn sleep(duration: Duration) {
        std::thread::sleep(duration);
    }

    #[inline(always)]
    fn sleep_until_interrupted() {
        std::thread::park_timeout(LONG_SLEEP);
    }

    #[inline(always)]
    fn interrupt(thread: &Self::Thread) {
        thread.unpark();
    }
}
