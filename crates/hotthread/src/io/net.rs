//! What sockets do besides reading and writing: accept, connect, peek, and datagrams.

use std::io::{self, ErrorKind, Read};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs, UdpSocket};
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::io::{Errno, ioctl_fionbio};
use rustix::net::addr::SocketAddrArg;
use rustix::net::{self, AddressFamily, RecvFlags, SocketAddrAny, sockopt};

use super::wait::{Interest, Readiness, await_once, through_door, until_ready};
use super::{Descriptor, Interruptible, RECV_FLAGS, SEND_FLAGS, bells, stream_socket};
use crate::{Interrupted, check_interrupt};

/// A TCP or Unix listener of std's, or a reference to one.
pub trait Listener: Descriptor + AsFd + Sealed {
    /// A connection.
    type Stream: Descriptor + AsFd;
    /// A peer's address.
    type Addr;

    #[doc(hidden)]
    fn accept_plainly(&self) -> io::Result<(Self::Stream, Self::Addr)>;
}

pub trait Sealed {}

impl Sealed for TcpListener {}

impl Listener for TcpListener {
    type Stream = TcpStream;
    type Addr = SocketAddr;

    fn accept_plainly(&self) -> io::Result<(TcpStream, SocketAddr)> {
        self.accept()
    }
}

macro_rules! listeners_by_reference {
    ($($pointer:ty),*) => {$(
        impl<L: Listener> Sealed for $pointer {}

        impl<L: Listener> Listener for $pointer where Self: AsFd {
            type Stream = L::Stream;
            type Addr = L::Addr;

            fn accept_plainly(&self) -> io::Result<(L::Stream, L::Addr)> {
                L::accept_plainly(self)
            }
        }
    )*};
}
listeners_by_reference!(&L, Arc<L>);

impl<L: Listener> Interruptible<L> {
    /// Waits for a connection, which is interruptible too. The listener is made non-blocking, as
    /// the connection that woke this thread may be gone by the time it is accepted.
    ///
    /// ```
    /// use std::net::TcpListener;
    /// use hotthread::{Interrupted, io::Interruptible};
    ///
    /// let listener = Interruptible::new(TcpListener::bind("127.0.0.1:0")?)?;
    /// let server = hotthread::spawn(move || listener.accept());
    /// server.thread().interrupt();
    /// assert!(Interrupted::is(&server.join().unwrap().unwrap_err()));
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the thread is interrupted, the read timeout passes, or the system refuses.
    pub fn accept(&self) -> io::Result<(Interruptible<L::Stream>, L::Addr)> {
        ioctl_fionbio(self.inner.as_fd(), true)?;
        let (stream, peer) = self.when_readable(|_| self.inner.accept_plainly())?;
        // On most systems it inherits the listener's mode.
        ioctl_fionbio(stream.as_fd(), false)?;
        Ok((Interruptible::new(stream)?, peer))
    }

    /// Calls [`accept`](Self::accept) for ever. An interrupt is one more error among the items.
    pub fn incoming(&self) -> impl Iterator<Item = io::Result<Interruptible<L::Stream>>> {
        std::iter::repeat_with(|| self.accept().map(|(stream, _)| stream))
    }
}

impl Interruptible<TcpStream> {
    /// Connects to the first address that answers. Looking up a host's name is not interruptible.
    ///
    /// # Errors
    /// If the thread is interrupted, or with the last address's error.
    pub fn connect(addresses: impl ToSocketAddrs) -> io::Result<Self> {
        check_interrupt()?;
        let mut last_error = no_address();
        for address in addresses.to_socket_addrs()? {
            match Self::connect_within(&address, None) {
                Err(error) if !Interrupted::is(&error) => last_error = error,
                result => return result,
            }
        }
        Err(last_error)
    }

    /// Connects to one address, within `timeout`.
    ///
    /// # Errors
    /// If the thread is interrupted, the time runs out, or the connection fails.
    pub fn connect_timeout(address: &SocketAddr, timeout: Duration) -> io::Result<Self> {
        Self::connect_within(address, Some(timeout))
    }

    fn connect_within(address: &SocketAddr, timeout: Option<Duration>) -> io::Result<Self> {
        let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
        Self::new(connect(family, address, timeout)?.into())
    }

    /// Waits for data as a read does, and leaves it to be read.
    ///
    /// # Errors
    /// As for a read.
    pub fn peek(&self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.unread.serve(|unread| unread.as_slices().0.read(buffer))? {
            Some(length) => Ok(length),
            None => self.receive(buffer, RecvFlags::PEEK),
        }
    }
}

pub(super) fn connect(
    family: AddressFamily,
    address: &impl SocketAddrArg,
    timeout: Option<Duration>,
) -> io::Result<OwnedFd> {
    /// Windows says that a connection would block where Unix says that it has begun.
    const BEGUN: Errno = if cfg!(windows) { Errno::WOULDBLOCK } else { Errno::INPROGRESS };

    check_interrupt()?;
    bells::prepare()?;
    let socket = stream_socket(family)?;
    ioctl_fionbio(&socket, true)?;
    let begin = || match net::connect(&socket, address) {
        Ok(()) => Ok(Readiness::Ready),
        Err(error) if error == BEGUN => Ok(Readiness::Unknown),
        // From TCP this means that no port is free, which waiting won't cure.
        Err(Errno::WOULDBLOCK) if family != AddressFamily::UNIX => {
            Err(ErrorKind::AddrNotAvailable.into())
        }
        Err(error) => Err(error.into()),
    };
    // Only one of these two waits: the first for a Unix socket, and the second for TCP.
    if until_ready(socket.as_fd(), Interest::Write, timeout, begin)? != Readiness::Ready {
        through_door(timeout, |door| {
            while await_once(door, socket.as_fd(), Interest::Write)? != Readiness::Ready {}
            Ok(())
        })?;
        sockopt::socket_error(&socket)??;
    }
    ioctl_fionbio(&socket, false)?;
    Ok(socket)
}

/// Each of these is its namesake on `UdpSocket`. It also fails if the thread is interrupted.
impl Interruptible<UdpSocket> {
    /// Receives a datagram from the connected peer.
    pub fn recv(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.receive(buffer, RecvFlags::empty())
    }

    /// Receives a datagram, and tells who sent it.
    pub fn recv_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.receive_from(buffer, RecvFlags::empty()).and_then(with_ip_address)
    }

    /// [`recv`](Self::recv), leaving the datagram in the queue.
    pub fn peek(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.receive(buffer, RecvFlags::PEEK)
    }

    /// [`recv_from`](Self::recv_from), leaving the datagram in the queue.
    pub fn peek_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.receive_from(buffer, RecvFlags::PEEK).and_then(with_ip_address)
    }

    /// Sends a datagram to the connected peer.
    pub fn send(&self, datagram: &[u8]) -> io::Result<usize> {
        self.transmit(datagram)
    }

    /// Sends a datagram to the first of `addresses`.
    pub fn send_to(&self, datagram: &[u8], addresses: impl ToSocketAddrs) -> io::Result<usize> {
        self.transmit_to(datagram, &addresses.to_socket_addrs()?.next().ok_or_else(no_address)?)
    }
}

fn with_ip_address(
    (length, sender): (usize, Option<SocketAddrAny>),
) -> io::Result<(usize, SocketAddr)> {
    Ok((length, sender.ok_or(Errno::AFNOSUPPORT)?.try_into()?))
}

fn no_address() -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, "the name stands for no address")
}

impl<S: AsFd> Interruptible<S> {
    fn when_readable<R>(
        &self,
        mut attempt: impl FnMut(BorrowedFd<'_>) -> io::Result<R>,
    ) -> io::Result<R> {
        let socket = self.inner.as_fd();
        until_ready(socket, Interest::Read, self.read_timeout.get(), || attempt(socket))
    }

    fn when_writable(
        &self,
        attempt: impl Fn(BorrowedFd<'_>) -> Result<usize, Errno>,
    ) -> io::Result<usize> {
        let socket = self.inner.as_fd();
        until_ready(socket, Interest::Write, self.write_timeout.get(), || Ok(attempt(socket)?))
    }

    pub(super) fn receive(&self, buffer: &mut [u8], flags: RecvFlags) -> io::Result<usize> {
        self.when_readable(|socket| Ok(net::recv(socket, &mut *buffer, flags | RECV_FLAGS)?.0))
    }

    pub(super) fn receive_from(
        &self,
        buffer: &mut [u8],
        flags: RecvFlags,
    ) -> io::Result<(usize, Option<SocketAddrAny>)> {
        self.when_readable(|socket| {
            let (length, _, sender) = net::recvfrom(socket, &mut *buffer, flags | RECV_FLAGS)?;
            Ok((length, sender))
        })
    }

    pub(super) fn transmit(&self, datagram: &[u8]) -> io::Result<usize> {
        self.when_writable(|socket| net::send(socket, datagram, SEND_FLAGS))
    }

    pub(super) fn transmit_to(
        &self,
        datagram: &[u8],
        address: &impl SocketAddrArg,
    ) -> io::Result<usize> {
        self.when_writable(|socket| net::sendto(socket, datagram, SEND_FLAGS, address))
    }
}

/// Only sockets dereference: `Stdin`, for one, has blocking methods that nothing here hides.
macro_rules! stand_in_for {
    ($($socket:ty),*) => {$(
        impl Deref for Interruptible<$socket> {
            type Target = $socket;

            fn deref(&self) -> &$socket {
                &self.inner
            }
        }

        impl Interruptible<$socket> {
            /// Another handle to the same socket, which starts with the same timeouts.
            ///
            /// # Errors
            /// If the process is out of descriptors.
            pub fn try_clone(&self) -> io::Result<Self> {
                let clone = Self::new(self.inner.try_clone()?)?;
                clone.set_read_timeout(self.read_timeout.get())?;
                clone.set_write_timeout(self.write_timeout.get())?;
                Ok(clone)
            }
        }
    )*};
}
stand_in_for!(TcpStream, TcpListener, UdpSocket);
#[cfg(unix)]
stand_in_for!(
    std::os::unix::net::UnixStream,
    std::os::unix::net::UnixListener,
    std::os::unix::net::UnixDatagram
);
