//! Threads as POSIX has them: with no names, no priorities under the default policy, and nothing
//! that is safe to ask of one that may just have ended.

use std::io;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct OsThread(usize);

impl OsThread {
    pub(crate) fn current() -> Self {
        // SAFETY: the call has no preconditions.
        Self(unsafe { libc::pthread_self() } as usize)
    }

    pub(crate) fn id(self) -> u64 {
        self.0 as u64
    }

    pub(crate) fn priority(self) -> i32 {
        0
    }

    pub(crate) fn set_priority(self, steps: i32) -> io::Result<()> {
        let cause = "thread priorities are unsupported on this system";
        if steps == 0 { Ok(()) } else { Err(io::Error::new(io::ErrorKind::Unsupported, cause)) }
    }

    /// The system keeps the name that std gave it at the start.
    pub(crate) fn set_name(self, _: &str) {}

    pub(crate) fn native_priority(self) -> Option<i32> {
        None
    }

    pub(crate) fn processor_time(self) -> Option<Duration> {
        None
    }
}
