//! Unix: `poll`, and calls that don't block although the descriptor's flags say that they may.
//!
//! [`portable`] does everything with POSIX alone. A `system` file does some of it better, and
//! takes the rest from there.

mod port;
// Each system leaves a different part of it unused.
#[allow(dead_code)]
mod portable;

#[cfg(all(target_os = "linux", not(hotthread_portable)))]
#[path = "linux.rs"]
mod system;
#[cfg(target_vendor = "apple")]
#[path = "macos.rs"]
mod system;
#[cfg(not(any(all(target_os = "linux", not(hotthread_portable)), target_vendor = "apple")))]
use portable as system;

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
#[cfg(target_os = "linux")]
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::SocketAddr;
use std::process::{Child, ExitStatus};
use std::time::Duration;

use rustix::event::Timespec;
use rustix::io::{Errno, read, retry_on_intr, write};
use rustix::net::{RecvFlags, SocketAddrUnix};
use rustix::process::{Pid, Resource, getrlimit};

pub(super) use port::Port;
pub(super) use system::{SEND_FLAGS, stream_socket};

use super::Interruptible;
use super::bell::Chime;
use super::wait::{Interest, Readiness, await_once, through_door};
use crate::sys::die;

pub(super) const RECV_FLAGS: RecvFlags = RecvFlags::DONTWAIT;

/// What [`Interruptible`] can wrap. On Unix that is whatever is `AsFd`.
pub trait Descriptor: AsFd {}

impl<T: AsFd + ?Sized> Descriptor for T {}

impl<T: AsFd> AsFd for Interruptible<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.inner.as_fd()
    }
}

impl<T: AsFd> AsRawFd for Interruptible<T> {
    fn as_raw_fd(&self) -> RawFd {
        self.as_fd().as_raw_fd()
    }
}

/// An eventfd, or the two ends of a pipe. It never holds more than one message.
pub(super) struct OsChime {
    reader: OwnedFd,
    writer: Option<OwnedFd>,
}

impl OsChime {
    pub(super) fn open() -> io::Result<Self> {
        system::chime()
    }
}

impl Chime for OsChime {
    fn sound(&self) {
        let writer = self.writer.as_ref().unwrap_or(&self.reader);
        insist(retry_on_intr(|| write(writer, &1_u64.to_ne_bytes())));
    }

    fn hush(&self) {
        insist(retry_on_intr(|| read(&self.reader, &mut [0; size_of::<u64>()])));
    }
}

fn insist(result: Result<usize, Errno>) {
    if let Err(error) = result {
        die(format_args!("the descriptor that carries interrupts was closed under us: {error}"));
    }
}

pub(super) fn descriptor_limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// Waits until `fd` is ready or `chime` sounds.
pub(super) fn await_ready(
    fd: BorrowedFd<'_>,
    interest: Interest,
    chime: &OsChime,
    timeout: Option<Duration>,
) -> io::Result<Readiness> {
    readiness(fd, interest, Some(chime.reader.as_fd()), timeout)
}

fn readiness(
    fd: BorrowedFd<'_>,
    interest: Interest,
    chime: Option<BorrowedFd<'_>>,
    timeout: Option<Duration>,
) -> io::Result<Readiness> {
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    let answer = system::readiness(fd, interest, chime, timeout.as_ref());
    Ok(if answer == Err(Errno::INTR) { Readiness::Unknown } else { answer? })
}

/// Waits for a child that hasn't been reaped, so its number can't have gone to another process.
pub(crate) fn wait_for_child(
    child: &mut Child,
    timeout: Option<Duration>,
) -> io::Result<ExitStatus> {
    through_door(timeout, |door| {
        loop {
            door.check()?;
            if let Some(exit) = system::watch_exit(Pid::from_child(child))? {
                while await_once(door, exit.as_fd(), Interest::Read)? != Readiness::Ready {}
            }
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            // It has ended, but is still being torn down, or a debugger hasn't let go of it.
            door.nap(Duration::from_millis(1))?;
        }
    })
}

pub(super) fn from_std_address(address: &SocketAddr) -> io::Result<SocketAddrUnix> {
    #[cfg(target_os = "linux")]
    if let Some(name) = address.as_abstract_name() {
        return Ok(SocketAddrUnix::new_abstract_name(name)?);
    }
    let unnamed = || io::Error::new(ErrorKind::InvalidInput, "the socket address has no name");
    Ok(SocketAddrUnix::new(address.as_pathname().ok_or_else(unnamed)?)?)
}

pub(super) fn to_std_address(address: &SocketAddrUnix) -> io::Result<SocketAddr> {
    #[cfg(target_os = "linux")]
    if let Some(name) = address.abstract_name() {
        return SocketAddr::from_abstract_name(name);
    }
    SocketAddr::from_pathname(OsStr::from_bytes(address.path_bytes().unwrap_or_default()))
}
