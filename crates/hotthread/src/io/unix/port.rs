//! Reads and writes that don't block, for each kind of descriptor.
//!
//! `O_NONBLOCK` is never set: it belongs to the open file, which other processes may share. Where
//! the system has no other way, a call is *gated*: made only when `poll` says that it won't block.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::mem::ManuallyDrop;
use std::net::UdpSocket;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};
use std::time::Duration;

use rustix::fs::{FileType, fstat};
use rustix::io::{readv, write, writev};
use rustix::net::{self, RecvAncillaryBuffer};
use rustix::termios::isatty;

use super::system::{self, Bypass};
use super::{RECV_FLAGS, readiness};
use crate::io::wait::{Interest, Readiness, until_ready};

/// How a descriptor is read and written.
pub(in crate::io) struct Port {
    kind: Kind,
    bypass: Bypass,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Socket,
    Pipe,
    Terminal,
    /// Always ready.
    File,
    /// Its writes may be messages, which must not be split.
    Device,
}

impl Port {
    pub(in crate::io) fn of(source: &impl AsFd) -> io::Result<Self> {
        let kind = match FileType::from_raw_mode(fstat(source)?.st_mode) {
            FileType::Socket => Kind::Socket,
            FileType::Fifo => Kind::Pipe,
            FileType::RegularFile | FileType::BlockDevice => Kind::File,
            _ if isatty(source) => Kind::Terminal,
            _ => Kind::Device,
        };
        Ok(Self { kind, bypass: Bypass::new() })
    }

    /// A write that has returned has reached the system.
    pub(in crate::io) fn flush(&self, _timeout: Option<Duration>) -> io::Result<()> {
        Ok(())
    }

    /// The descriptor's own limits on a read and on a write.
    pub(in crate::io) fn timeouts(&self, source: &impl AsFd) -> io::Result<[Option<Duration>; 2]> {
        if self.kind != Kind::Socket {
            return Ok([None, None]);
        }
        // rustix would ask with a newer option, and panic at the answer that qemu 7 gives.
        // SAFETY: the descriptor is open meanwhile, and we don't close it.
        let socket =
            ManuallyDrop::new(unsafe { UdpSocket::from_raw_fd(source.as_fd().as_raw_fd()) });
        Ok([socket.read_timeout()?, socket.write_timeout()?])
    }

    #[inline]
    pub(in crate::io) fn read(
        &self,
        source: &impl AsFd,
        buffers: &mut [IoSliceMut<'_>],
        timeout: Option<Duration>,
    ) -> io::Result<usize> {
        let fd = source.as_fd();
        until_ready(fd, Interest::Read, timeout, || self.try_read(fd, buffers))
    }

    #[inline]
    pub(in crate::io) fn write(
        &self,
        source: &impl AsFd,
        buffers: &[IoSlice<'_>],
        timeout: Option<Duration>,
    ) -> io::Result<usize> {
        let fd = source.as_fd();
        until_ready(fd, Interest::Write, timeout, || self.try_write(fd, buffers))
    }

    fn try_read(&self, fd: BorrowedFd<'_>, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        match (self.kind, buffers) {
            (Kind::Socket, [buffer]) => Ok(net::recv(fd, &mut **buffer, RECV_FLAGS)?.0),
            (Kind::Socket, buffers) => {
                Ok(net::recvmsg(fd, buffers, &mut RecvAncillaryBuffer::default(), RECV_FLAGS)?
                    .bytes)
            }
            (Kind::File, buffers) => Ok(readv(fd, buffers)?),
            (kind, buffers) => self
                .bypass
                .read(fd, kind, buffers)?
                .map_or_else(|| gated(fd, Interest::Read, || Ok(readv(fd, buffers)?)), Ok),
        }
    }

    fn try_write(&self, fd: BorrowedFd<'_>, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
        let piece = match self.kind {
            Kind::Socket => return system::send(fd, buffers),
            Kind::File => return Ok(writev(fd, buffers)?),
            Kind::Device => return gated(fd, Interest::Write, || Ok(writev(fd, buffers)?)),
            Kind::Pipe => libc::PIPE_BUF,
            Kind::Terminal => 1,
        };
        let bypassed = self.bypass.write(fd, self.kind, buffers)?;
        bypassed.map_or_else(|| write_in_pieces(fd, buffers, piece), Ok)
    }
}

fn gated(
    fd: BorrowedFd<'_>,
    interest: Interest,
    call: impl FnOnce() -> io::Result<usize>,
) -> io::Result<usize> {
    match readiness(fd, interest, None, Some(Duration::ZERO))? {
        Readiness::Ready => call(),
        Readiness::Unknown => Err(ErrorKind::WouldBlock.into()),
    }
}

/// Writes what fits of the first buffer. Being ready must promise room for `piece` bytes.
pub(super) fn write_in_pieces(
    fd: BorrowedFd<'_>,
    buffers: &[IoSlice<'_>],
    piece: usize,
) -> io::Result<usize> {
    /// A reader that keeps up would otherwise keep an interrupt waiting.
    const MOST_PIECES: usize = 256;

    let bytes = buffers.first().map_or(&[][..], |buffer| buffer);
    let mut written = 0;
    for piece in bytes.chunks(piece).take(MOST_PIECES) {
        match gated(fd, Interest::Write, || Ok(write(fd, piece)?)) {
            Ok(length) if length == piece.len() => written += length,
            Ok(length) => return Ok(written + length),
            Err(error) if written == 0 => return Err(error),
            // The next write meets it again.
            Err(_) => break,
        }
    }
    Ok(written)
}
