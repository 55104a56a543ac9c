//! Linux: eventfd, pidfd, and two ways past a descriptor's blocking mode.

use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, OnceLock};

use rustix::event::{EventfdFlags, eventfd};
use rustix::fs::{self, Mode, OFlags};
use rustix::io::{Errno, ReadWriteFlags, preadv2, pwritev2, readv, writev};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

pub(in crate::io) use super::portable::{SEND_FLAGS, stream_socket};
pub(super) use super::portable::{readiness, send};

use super::port::Kind;
use super::{OsChime, portable};

pub(super) fn chime() -> io::Result<OsChime> {
    Ok(OsChime { reader: eventfd(0, EventfdFlags::CLOEXEC)?, writer: None })
}

pub(super) fn watch_exit(child: Pid) -> io::Result<Option<Arc<OwnedFd>>> {
    match pidfd_open(child, PidfdFlags::empty()) {
        Ok(exit) => Ok(Some(exit.into())),
        Err(Errno::SRCH) => Ok(None),
        // Before Linux 5.3, or in a sandbox.
        Err(Errno::NOSYS | Errno::PERM | Errno::NODEV) => portable::watch_exit(child),
        Err(error) => Err(error.into()),
    }
}

/// An unnamed pipe takes `RWF_NOWAIT`, from Linux 6.4. Other pipes, and terminals, are opened a
/// second time, which gives an open file whose flags are ours alone.
pub(super) struct Bypass {
    /// Set once the flag has been refused.
    twin: OnceLock<Option<OwnedFd>>,
}

/// The offset that stands for the file's own position.
const AT_POSITION: u64 = u64::MAX;

impl Bypass {
    pub(super) fn new() -> Self {
        Self { twin: OnceLock::new() }
    }

    pub(super) fn read(
        &self,
        fd: BorrowedFd<'_>,
        kind: Kind,
        buffers: &mut [IoSliceMut<'_>],
    ) -> io::Result<Option<usize>> {
        self.transfer(fd, kind, |twin| match twin {
            Some(twin) => readv(twin, buffers),
            None => preadv2(fd, buffers, AT_POSITION, ReadWriteFlags::NOWAIT),
        })
    }

    pub(super) fn write(
        &self,
        fd: BorrowedFd<'_>,
        kind: Kind,
        buffers: &[IoSlice<'_>],
    ) -> io::Result<Option<usize>> {
        self.transfer(fd, kind, |twin| match twin {
            Some(twin) => writev(twin, buffers),
            None => pwritev2(fd, buffers, AT_POSITION, ReadWriteFlags::NOWAIT),
        })
    }

    fn transfer(
        &self,
        fd: BorrowedFd<'_>,
        kind: Kind,
        mut call: impl FnMut(Option<BorrowedFd<'_>>) -> Result<usize, Errno>,
    ) -> io::Result<Option<usize>> {
        if kind == Kind::Device {
            // Opening a device can do anything.
            return Ok(None);
        }
        if self.twin.get().is_none() {
            match call(None) {
                Err(Errno::OPNOTSUPP | Errno::NOSYS | Errno::PERM) => {
                    _ = self.twin.set(reopen(fd)?)
                }
                result => return Ok(Some(result?)),
            }
        }
        let twin = self.twin.get().and_then(Option::as_ref);
        Ok(twin.map(|twin| call(Some(twin.as_fd()))).transpose()?)
    }
}

fn reopen(fd: BorrowedFd<'_>) -> io::Result<Option<OwnedFd>> {
    /// `/dev/ptmx`, which makes a new terminal each time that it is opened.
    const MULTIPLEXER: (u32, u32) = (5, 2);

    let device = fs::fstat(fd)?.st_rdev;
    if (fs::major(device), fs::minor(device)) == MULTIPLEXER {
        return Ok(None);
    }
    let flags = fs::fcntl_getfl(fd)? & OFlags::RWMODE;
    let flags = flags | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    match fs::open(format!("/proc/thread-self/fd/{}", fd.as_raw_fd()), flags, Mode::empty()) {
        Ok(twin) => Ok(Some(twin)),
        // These pass, so they are no reason to settle for less.
        Err(error @ (Errno::MFILE | Errno::NFILE | Errno::NOMEM | Errno::INTR)) => {
            Err(error.into())
        }
        Err(_) => Ok(None),
    }
}
