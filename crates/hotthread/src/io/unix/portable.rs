//! What any Unix can do.

use std::io::{self, IoSlice, IoSliceMut, Write};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, AddressFamily, SendAncillaryBuffer, SendFlags, SocketType};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::OsChime;
use super::port::Kind;
use crate::io::wait::{Interest, Readiness};
use crate::thread::fork::Generation;
use crate::thread::registry::{self, Guarded};

/// As with std's sockets, writing to a closed connection raises no signal.
#[cfg(not(target_vendor = "apple"))]
pub(in crate::io) const SEND_FLAGS: SendFlags = SendFlags::DONTWAIT.union(SendFlags::NOSIGNAL);
/// There, std gives its sockets an option instead.
#[cfg(target_vendor = "apple")]
pub(in crate::io) const SEND_FLAGS: SendFlags = SendFlags::DONTWAIT;

pub(super) fn send(socket: BorrowedFd<'_>, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
    Ok(match buffers {
        [buffer] => net::send(socket, buffer, SEND_FLAGS)?,
        _ => net::sendmsg(socket, buffers, &mut SendAncillaryBuffer::default(), SEND_FLAGS)?,
    })
}

#[cfg(not(target_vendor = "apple"))]
pub(in crate::io) fn stream_socket(family: AddressFamily) -> io::Result<OwnedFd> {
    Ok(net::socket_with(family, SocketType::STREAM, net::SocketFlags::CLOEXEC, None)?)
}

#[cfg(target_vendor = "apple")]
pub(in crate::io) fn stream_socket(family: AddressFamily) -> io::Result<OwnedFd> {
    let socket = net::socket(family, SocketType::STREAM, None)?;
    rustix::io::fcntl_setfd(&socket, rustix::io::FdFlags::CLOEXEC)?;
    net::sockopt::set_socket_nosigpipe(&socket, true)?;
    Ok(socket)
}

pub(super) fn chime() -> io::Result<OsChime> {
    let (reader, writer) = io::pipe()?;
    Ok(OsChime { reader: reader.into(), writer: Some(writer.into()) })
}

pub(super) fn readiness(
    fd: BorrowedFd<'_>,
    interest: Interest,
    chime: Option<BorrowedFd<'_>>,
    timeout: Option<&Timespec>,
) -> Result<Readiness, Errno> {
    let events = match interest {
        Interest::Read => PollFlags::IN,
        Interest::Write => PollFlags::OUT,
    };
    let mut both = [(fd, events), (chime.unwrap_or(fd), PollFlags::IN)]
        .map(|(fd, events)| PollFd::from_borrowed_fd(fd, events));
    let fds = &mut both[..1 + usize::from(chime.is_some())];
    poll(fds, timeout)?;
    match fds[0].revents() {
        PollFlags::NVAL => Err(Errno::BADF),
        events if events.is_empty() => Ok(Readiness::Unknown),
        _ => Ok(Readiness::Ready),
    }
}

/// A way to use a blocking pipe or terminal without blocking. Its calls give `None` if there is
/// no such way, and POSIX has none.
pub(super) struct Bypass;

impl Bypass {
    pub(super) fn new() -> Self {
        Self
    }

    pub(super) fn read(
        &self,
        _: BorrowedFd<'_>,
        _: Kind,
        _: &mut [IoSliceMut<'_>],
    ) -> io::Result<Option<usize>> {
        Ok(None)
    }

    pub(super) fn write(
        &self,
        _: BorrowedFd<'_>,
        _: Kind,
        _: &[IoSlice<'_>],
    ) -> io::Result<Option<usize>> {
        Ok(None)
    }
}

/// Gives a descriptor that becomes readable when `child` ends, or `None` if it has.
///
/// Without a signal handler that takes a thread, which waits for the child but doesn't reap it.
/// Each child gets one such thread, however often a wait for it is given up.
pub(super) fn watch_exit(child: Pid) -> io::Result<Option<Arc<OwnedFd>>> {
    type Watch = ((Generation, Pid), Arc<OwnedFd>);
    static WATCHES: Guarded<Vec<Watch>> = Guarded::new(Vec::new());

    let key = (Generation::current(), child);
    if let Some((_, exit)) = WATCHES.get(&registry::lock()).iter().find(|watch| watch.0 == key) {
        return Ok(Some(exit.clone()));
    }
    // Only the child's owner waits for it, so nobody else adds this key meanwhile.
    let (reader, mut writer) = io::pipe()?;
    let exit = Arc::new(OwnedFd::from(reader));
    WATCHES.get_mut(&mut registry::lock()).push((key, exit.clone()));
    let unlist = move || WATCHES.get_mut(&mut registry::lock()).retain(|watch| watch.0 != key);
    let keeps_pipe_whole = exit.clone();
    let watch = move || {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        // It fails if the child has been reaped, which is as good.
        let _ = retry_on_intr(|| waitid(WaitId::Pid(child), options));
        unlist();
        // Closing wouldn't do, as the child of a fork may have a copy of this end.
        let _ = writer.write(&[0]);
        drop(keeps_pipe_whole);
    };
    let watcher = std::thread::Builder::new().name("hotthread-child".into());
    watcher.spawn(watch).inspect_err(|_| unlist())?;
    Ok(Some(exit))
}
