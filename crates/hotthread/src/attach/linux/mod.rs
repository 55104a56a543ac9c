//! The service's life: its start, and its end at an exit or in the child of a fork.
//!
//! One thread, the [`agent`], serves every client. Another prints the dumps that [`quit`] asks for,
//! as standard error may block. Both are std's own, so they cause no events and nobody waits for them.

mod agent;
mod answer;
mod client;
mod command;
mod feed;
mod quit;
mod recorder;
mod request;
mod socket;

use std::cell::Cell;
use std::io;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};

use super::wire::AGENT_NAME;
use crate::sys;
use socket::SocketFile;

/// What must be undone when the process exits or forks.
struct Service {
    file: SocketFile,
    /// The agent owns it, and closes it only after it has put another here.
    listener: RawFd,
}

type ServiceGuard = MutexGuard<'static, Option<Service>>;

fn lock_service() -> ServiceGuard {
    static SERVICE: Mutex<Option<Service>> = Mutex::new(None);
    SERVICE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn start() -> io::Result<PathBuf> {
    static HAS_HOOKS: AtomicBool = AtomicBool::new(false);
    if !HAS_HOOKS.swap(true, Relaxed) {
        install_hooks();
    }

    let mut service = lock_service();
    if service.is_none() {
        // A client that finds no socket sends SIGQUIT, so that is handled first.
        let bell = quit::Bell::install()?;
        let (listener, file) = socket::listen()?;
        let started = Service { file, listener: listener.as_raw_fd() };
        let (dumps, requests) = mpsc::sync_channel(1);
        spawn("hotthread quit", move || requests.iter().for_each(|()| quit::print_dump()))
            .and_then(|()| spawn(AGENT_NAME, move || agent::run(listener, &bell, &dumps)))
            .inspect_err(|_| started.file.remove())?;
        *service = Some(started);
    }
    Ok(socket::path())
}

/// Makes the socket anew if it was deleted, as cleaners of `/tmp` do. Says whether it did.
fn restore(listener: &mut UnixListener) -> io::Result<bool> {
    let mut service = lock_service();
    let Some(service) = service.as_mut().filter(|service| !service.file.is_in_place()) else {
        return Ok(false);
    };
    (*listener, service.file) = socket::listen()?;
    service.listener = listener.as_raw_fd();
    Ok(true)
}

pub(super) fn was_started_with_privileges() -> bool {
    // SAFETY: the call only reads what the kernel passed to the program.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

fn install_hooks() {
    thread_local!(static FORKING: Cell<Option<ManuallyDrop<ServiceGuard>>> = const { Cell::new(None) });

    extern "C" fn before_fork() {
        FORKING.set(Some(ManuallyDrop::new(lock_service())));
    }
    extern "C" fn in_parent() {
        FORKING.take().map(ManuallyDrop::into_inner);
    }
    /// # Safety
    /// The caller is the only thread of the process.
    unsafe extern "C" fn in_child() {
        let mut guard = FORKING.take().map(ManuallyDrop::into_inner);
        if let Some(service) = guard.as_mut().and_then(|guard| guard.take()) {
            // SAFETY: the agent, which owned both, has vanished.
            unsafe {
                libc::close(service.listener);
                quit::Bell::close_orphan();
            }
        }
    }
    extern "C" fn at_exit() {
        lock_service().take().inspect(|service| service.file.remove());
    }

    sys::at_fork(before_fork, in_parent, in_child);
    // SAFETY: the function lasts for ever. If this fails, the socket is left stale, as by a kill.
    unsafe { libc::atexit(at_exit) };
}

/// Starts a thread that leaves the program's signals to the program, and waits until it is named.
fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    use libc::{SIGBUS, SIGFPE, SIGILL, SIGQUIT, SIGSEGV, SIGSYS, SIGTRAP, SIGURG};

    let (is_named, named) = mpsc::channel::<()>();
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` fills `blocked` before the others read it, and the last fills `before`.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        // Faults, and our own two: SIGURG asks for a stack.
        for signal in [SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP, SIGQUIT, SIGURG] {
            libc::sigdelset(blocked.as_mut_ptr(), signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
    }
    let spawned = std::thread::Builder::new().name(name.to_owned()).spawn(move || {
        drop(is_named);
        work();
    });
    // SAFETY: `before` was filled above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    let _ = named.recv();
    spawned.map(drop).map_err(|error| explain(error, "can't start a thread for attach"))
}

fn explain(error: impl Into<io::Error>, attempt: impl std::fmt::Display) -> io::Error {
    let error = error.into();
    io::Error::new(error.kind(), format!("{attempt}: {error}"))
}
