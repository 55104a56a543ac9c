//! macOS: kqueue for children, and ways around what its `poll` and `send` don't do.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::ptr;
use std::time::Duration;

use rustix::event::kqueue::{Event, EventFilter, EventFlags, ProcessEvents, kevent, kqueue};
use rustix::event::{
    FdSetElement, FdSetIter, Timespec, fd_set_insert, fd_set_num_elements, select,
};
use rustix::io::Errno;
use rustix::net::SocketType;
use rustix::net::sockopt::socket_type;
use rustix::process::Pid;

pub(super) use super::portable::{Bypass, chime};
pub(in crate::io) use super::portable::{SEND_FLAGS, stream_socket};

use super::port::write_in_pieces;
use super::portable;
use crate::io::wait::{Interest, Readiness};

/// A stream's `send` blocks in spite of `MSG_DONTWAIT`. One that is ready has room for its
/// low-water mark.
pub(super) fn send(socket: BorrowedFd<'_>, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
    let is_blocking = !rustix::fs::fcntl_getfl(socket)?.contains(rustix::fs::OFlags::NONBLOCK);
    if is_blocking && socket_type(socket)? == SocketType::STREAM {
        write_in_pieces(socket, buffers, low_water_mark(socket)?.max(1))
    } else {
        portable::send(socket, buffers)
    }
}

fn low_water_mark(socket: BorrowedFd<'_>) -> io::Result<usize> {
    let mut mark: libc::c_int = 0;
    let mut size = size_of_val(&mark) as libc::socklen_t;
    let (fd, value) = (socket.as_raw_fd(), (&raw mut mark).cast());
    // SAFETY: the option is an int, and `size` says so.
    match unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_SNDLOWAT, value, &mut size) } {
        0 => Ok(mark as usize),
        _ => Err(io::Error::last_os_error()),
    }
}

/// `poll` doesn't support devices, such as `/dev/tty`, and never tells of a named pipe's end.
/// `select` does both.
pub(super) fn readiness(
    fd: BorrowedFd<'_>,
    interest: Interest,
    chime: Option<BorrowedFd<'_>>,
    timeout: Option<&Timespec>,
) -> Result<Readiness, Errno> {
    let (fd, chime) = (fd.as_raw_fd(), chime.map(|chime| chime.as_raw_fd()));
    let bound = fd.max(chime.unwrap_or(fd)) + 1;
    let mut reads = vec![FdSetElement::default(); fd_set_num_elements(2, bound)];
    let mut writes = reads.clone();
    fd_set_insert(if interest == Interest::Read { &mut reads } else { &mut writes }, fd);
    chime.inspect(|&chime| fd_set_insert(&mut reads, chime));
    // SAFETY: both descriptors are borrowed, so they are open.
    unsafe { select(bound, Some(&mut reads), Some(&mut writes), None, timeout) }?;
    let is_ready = FdSetIter::new(&reads).chain(FdSetIter::new(&writes)).any(|ready| ready == fd);
    Ok(if is_ready { Readiness::Ready } else { Readiness::Unknown })
}

/// A kqueue is readable while it has an event.
pub(super) fn watch_exit(child: Pid) -> io::Result<Option<OwnedFd>> {
    let queue = kqueue()?;
    let filter = EventFilter::Proc { pid: child, flags: ProcessEvents::EXIT };
    let change = [Event::new(filter, EventFlags::ADD, ptr::null_mut())];
    let no_events: &mut [MaybeUninit<Event>] = &mut [];
    // SAFETY: the event refers to no descriptor.
    match unsafe { kevent(&queue, &change, no_events, Some(Duration::ZERO)) } {
        Ok(_) => Ok(Some(queue)),
        Err(Errno::SRCH) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
