//! Holding one thread at a time.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use super::runtime::{Operation, Target};
use super::{Member, Runtime, StopTimedOut};
use crate::sys::Moment;
use crate::thread::Thread;

impl Runtime {
    /// Runs `work` while `thread` is safe, without stopping any other, and returns its value.
    ///
    /// It may run on either thread, and must not begin another handshake or a stop. The thread may
    /// be blocked, in native code, or the caller.
    ///
    /// ```
    /// use hotthread::vm::Runtime;
    ///
    /// let runtime = Runtime::new();
    /// let mutator = runtime.attach();
    /// mutator.member().set_data("roots").unwrap();
    /// let roots = runtime.handshake(&hotthread::current(), |member| member.data::<&str>().copied());
    /// assert_eq!(roots.unwrap(), Some("roots"));
    /// ```
    ///
    /// # Errors
    /// If the thread isn't attached, or detaches before it is safe.
    pub fn handshake<R: Send>(
        &self,
        thread: &Thread,
        work: impl FnOnce(&Member) -> R + Send,
    ) -> Result<R, HandshakeError> {
        self.handshake_by(
            &self.member(thread).ok_or(HandshakeError::NotAttached)?,
            Moment::NEVER,
            work,
        )
    }

    /// [`handshake`](Self::handshake), if the thread is safe within `timeout`.
    ///
    /// # Errors
    /// As for `handshake`, or if the time runs out. `work` has then not run.
    pub fn handshake_timeout<R: Send>(
        &self,
        thread: &Thread,
        timeout: Duration,
        work: impl FnOnce(&Member) -> R + Send,
    ) -> Result<R, HandshakeError> {
        let member = self.member(thread).ok_or(HandshakeError::NotAttached)?;
        self.handshake_by(&member, Moment::after(timeout), work)
    }

    /// A [`handshake`](Self::handshake) with each of the present [`members`](Self::members) in
    /// turn, apart from those that detach first.
    pub fn handshake_each<R: Send>(&self, work: impl FnMut(&Member) -> R + Send) -> Vec<R> {
        self.handshake_each_by(Moment::NEVER, work).expect("there is no deadline")
    }

    /// [`handshake_each`](Self::handshake_each) within `timeout` in all.
    ///
    /// # Errors
    /// If the time runs out. `work` has then run for the members before the one that is named.
    pub fn handshake_each_timeout<R: Send>(
        &self,
        timeout: Duration,
        work: impl FnMut(&Member) -> R + Send,
    ) -> Result<Vec<R>, StopTimedOut> {
        self.handshake_each_by(Moment::after(timeout), work)
    }

    fn handshake_each_by<R>(
        &self,
        deadline: Moment,
        mut work: impl FnMut(&Member) -> R,
    ) -> Result<Vec<R>, StopTimedOut> {
        let each = |member: &Member| match self.handshake_by(member, deadline, &mut work) {
            Ok(value) => Some(Ok(value)),
            Err(HandshakeError::NotAttached) => None,
            Err(HandshakeError::TimedOut(late)) => Some(Err(late)),
        };
        self.members().iter().filter_map(each).collect()
    }

    fn handshake_by<R>(
        &self,
        member: &Member,
        deadline: Moment,
        work: impl FnOnce(&Member) -> R,
    ) -> Result<R, HandshakeError> {
        let _operation = Operation::begin(self, Target::One(member.0.clone()), deadline)
            .map_err(|late| HandshakeError::TimedOut(StopTimedOut(late)))?;
        if member.0.is_listed() { Ok(work(member)) } else { Err(HandshakeError::NotAttached) }
    }
}

/// Why a handshake didn't happen.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum HandshakeError {
    /// The thread isn't attached to the runtime.
    NotAttached,
    /// The time ran out.
    TimedOut(StopTimedOut),
}

impl fmt::Display for HandshakeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAttached => f.write_str("the thread is not attached to the runtime"),
            Self::TimedOut(late) => late.fmt(f),
        }
    }
}

impl Error for HandshakeError {}
