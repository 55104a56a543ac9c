//! Waiting for a child process, in a way that an interrupt can end.
//!
//! To read its output in the same way, wrap its pipes in [`Interruptible`](crate::io::Interruptible).

use std::io::{self, ErrorKind};
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use crate::check_interrupt;
use crate::io::wait_for_child;

/// Waits for `child` to end. As [`Child::wait`] does, it first closes the child's standard input,
/// unless you have taken that.
///
/// ```no_run
/// use std::process::Command;
///
/// let mut child = Command::new("make").spawn()?;
/// let status = hotthread::process::wait(&mut child).inspect_err(|_| {
///     let _ = child.kill().and_then(|()| child.wait());
/// })?;
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Errors
/// If the thread is interrupted while the child is running. The child is left alone, and can be
/// waited for again. Or if the system refuses.
pub fn wait(child: &mut Child) -> io::Result<ExitStatus> {
    if let Some(status) = child.try_wait()? {
        return Ok(status);
    }
    check_interrupt()?;
    drop(child.stdin.take());
    wait_for_child(child, None)
}

/// [`wait`] for at most `timeout`, after which it gives `None`. The child's standard input stays
/// open, as with [`Child::try_wait`].
///
/// # Errors
/// As for `wait`.
pub fn wait_timeout(child: &mut Child, timeout: Duration) -> io::Result<Option<ExitStatus>> {
    if let Some(status) = child.try_wait()? {
        return Ok(Some(status));
    }
    match wait_for_child(child, Some(timeout)) {
        Err(error) if error.kind() == ErrorKind::TimedOut => child.try_wait(),
        result => result.map(Some),
    }
}

/// [`wait_timeout`] until `deadline` at the latest.
///
/// # Errors
/// As for [`wait`].
pub fn wait_until(child: &mut Child, deadline: Instant) -> io::Result<Option<ExitStatus>> {
    wait_timeout(child, deadline.saturating_duration_since(Instant::now()))
}
