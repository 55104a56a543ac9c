//! SIGQUIT: the handler rings a bell for the agent, and another thread prints the dump.

use std::fs::File;
use std::io::{self, Write};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, IntoRawFd, RawFd};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};

use libc::SIGQUIT;
use rustix::event::{EventfdFlags, eventfd};
use signal_hook::low_level;

use super::explain;
use crate::inspect::{self, Listing};

const NONE: RawFd = -1;
/// An eventfd. A handler may be about to write to it, so only the child of a fork closes it.
static BELL: AtomicI32 = AtomicI32::new(NONE);
/// Whether a [`Bell`] exists.
static IS_HEARD: AtomicBool = AtomicBool::new(false);

/// Readable after a SIGQUIT. While there is none, the signal does what it did before.
pub(super) struct Bell(BorrowedFd<'static>);

impl Bell {
    /// Callers take turns, and make one only while there is none.
    pub(super) fn install() -> io::Result<Self> {
        static IS_HANDLED: AtomicBool = AtomicBool::new(false);

        let failed = |error: io::Error| explain(error, "can't handle SIGQUIT");
        if BELL.load(SeqCst) == NONE {
            let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
            BELL.store(bell.map_err(|errno| failed(errno.into()))?.into_raw_fd(), SeqCst);
        }
        // SAFETY: it stays open for as long as the threads of this process last.
        let bell = Self(unsafe { BorrowedFd::borrow_raw(BELL.load(SeqCst)) });
        IS_HEARD.store(true, SeqCst);
        if !IS_HANDLED.load(SeqCst) {
            let was_fatal = has_default_action();
            // SAFETY: the action only loads atomics and makes calls that are safe in a handler.
            unsafe { low_level::register(SIGQUIT, move || ring(was_fatal)) }.map_err(failed)?;
            IS_HANDLED.store(true, SeqCst);
        }
        Ok(bell)
    }

    /// Whether it has rung since the last call.
    pub(super) fn has_rung(&self) -> bool {
        rustix::io::read(self.0, &mut [0; 8]).is_ok()
    }

    /// # Safety
    /// The caller is the child of a fork, in which the bell's owner has vanished.
    pub(super) unsafe fn close_orphan() {
        IS_HEARD.store(false, SeqCst);
        // SAFETY: nothing else uses it.
        unsafe { libc::close(BELL.swap(NONE, SeqCst)) };
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0
    }
}

impl Drop for Bell {
    fn drop(&mut self) {
        IS_HEARD.store(false, SeqCst);
    }
}

fn ring(was_fatal: bool) {
    if IS_HEARD.load(SeqCst) {
        // SAFETY: it is open while it is heard, and the buffer has the eight bytes.
        unsafe { libc::write(BELL.load(SeqCst), std::ptr::from_ref(&1_u64).cast(), 8) };
    } else if was_fatal {
        let _ = low_level::emulate_default_handler(SIGQUIT);
    }
}

fn has_default_action() -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: this only reads the action, and zeros are a valid one.
    unsafe {
        libc::sigaction(SIGQUIT, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_DFL
    }
}

pub(super) fn print_dump() {
    // The panic hook has reported a panic.
    let Ok(snapshot) = std::panic::catch_unwind(inspect::snapshot_with_stacks) else { return };
    // A thread that hangs inside `eprintln!` holds std's lock on standard error.
    // SAFETY: std keeps this descriptor open, and we don't close it.
    let mut stderr = ManuallyDrop::new(unsafe { File::from_raw_fd(io::stderr().as_raw_fd()) });
    let _ = stderr.write_all(snapshot.to_text(Listing::Long).as_bytes());
}
