//! Lets the JDK's `jstack` and `jcmd`, and the `hotthread` command, look inside this process.
//!
//! Call [`enable`], or run the program with `HOTTHREAD_OPTIONS=attach=on`. It needs Linux.
//!
//! ```
//! # #[cfg(target_os = "linux")]
//! hotthread::attach::enable()?;
//! println!("try: jstack {}", std::process::id());
//! # Ok::<(), std::io::Error>(())
//! ```

// The protocol is version 1 of HotSpot's. A client connects to `/tmp/.java_pid<pid>` and sends
// `1␀operation␀argument␀argument␀argument␀`. It gets a decimal status, a line feed and a text, and
// then the socket closes.

#[cfg(target_os = "linux")]
mod linux;
#[doc(hidden)]
pub mod wire;

use std::io;
use std::path::PathBuf;

use crate::{AttachMode, Options};

/// Starts answering on this process's attach socket, and returns the socket's path.
///
/// Only the process's own user and root are answered. From now on SIGQUIT prints a thread dump to
/// standard error and the process goes on. This starts two threads, which never keep the process
/// from exiting. A second call changes nothing, but the child of a fork isn't served until it makes
/// a call of its own.
///
/// # Errors
/// `Unsupported` on any system but Linux, `PermissionDenied` under [`AttachMode::Off`], `AddrInUse`
/// if something else answers on the socket, or the system's refusal of a file or a thread.
pub fn enable() -> io::Result<PathBuf> {
    if Options::current().attach == AttachMode::Off {
        let cause = "attach is forbidden by the option attach=off";
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, cause));
    }
    #[cfg(not(target_os = "linux"))]
    return Err(io::Error::new(
        io::ErrorKind::Unsupported,
        "attach is unsupported: it needs Linux",
    ));
    #[cfg(target_os = "linux")]
    {
        // The library's first use is cheapest before the process has other threads.
        drop(crate::current());
        linux::start()
    }
}

/// Acts on [`AttachMode::On`].
pub(crate) fn enable_by_option() -> io::Result<()> {
    // Whoever runs such a program sets its environment, but mustn't get at its privileges.
    #[cfg(target_os = "linux")]
    if linux::was_started_with_privileges() {
        let cause = "a set-user-ID or otherwise privileged program must call attach::enable itself";
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, cause));
    }
    enable().map(drop)
}
