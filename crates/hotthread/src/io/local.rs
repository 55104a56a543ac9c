//! Unix-domain sockets.

use std::io;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener, UnixStream};
use std::path::Path;
use std::time::Duration;

use rustix::net::{AddressFamily, RecvFlags, SocketAddrUnix};

use super::net::{Sealed, connect};
use super::os::{from_std_address, to_std_address};
use super::{Interruptible, Listener};

impl Sealed for UnixListener {}

impl Listener for UnixListener {
    type Stream = UnixStream;
    type Addr = SocketAddr;

    fn accept_plainly(&self) -> io::Result<(UnixStream, SocketAddr)> {
        self.accept()
    }
}

impl Interruptible<UnixStream> {
    /// Connects to the socket at `path`. On Linux that waits while the listener's queue is full.
    ///
    /// # Errors
    /// If the thread is interrupted, or the connection fails.
    pub fn connect_unix(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::connect_unix_addr(&SocketAddr::from_pathname(path)?, None)
    }

    /// [`connect_unix`](Self::connect_unix) to any kind of address, perhaps within a time.
    ///
    /// # Errors
    /// If the thread is interrupted, the time runs out, or the connection fails.
    pub fn connect_unix_addr(address: &SocketAddr, timeout: Option<Duration>) -> io::Result<Self> {
        Self::new(connect(AddressFamily::UNIX, &from_std_address(address)?, timeout)?.into())
    }
}

/// Each of these is its namesake on `UnixDatagram`. It also fails if the thread is interrupted.
impl Interruptible<UnixDatagram> {
    /// Receives a datagram.
    pub fn recv(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.receive(buffer, RecvFlags::empty())
    }

    /// Receives a datagram, and tells who sent it.
    pub fn recv_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        let (length, sender) = self.receive_from(buffer, RecvFlags::empty())?;
        let sender = sender.and_then(|sender| SocketAddrUnix::try_from(sender).ok());
        // An empty path makes the address of a socket that has none.
        Ok((length, sender.map_or_else(|| SocketAddr::from_pathname(""), |s| to_std_address(&s))?))
    }

    /// Sends a datagram to the connected peer.
    pub fn send(&self, datagram: &[u8]) -> io::Result<usize> {
        self.transmit(datagram)
    }

    /// Sends a datagram to the socket at `path`.
    pub fn send_to(&self, datagram: &[u8], path: impl AsRef<Path>) -> io::Result<usize> {
        self.send_to_addr(datagram, &SocketAddr::from_pathname(path)?)
    }

    /// Sends a datagram to `address`.
    pub fn send_to_addr(&self, datagram: &[u8], address: &SocketAddr) -> io::Result<usize> {
        self.transmit_to(datagram, &from_std_address(address)?)
    }
}
