//! Winsock. It has no flag that stops one call from blocking, so each socket is non-blocking.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::ManuallyDrop;
use std::net::{Ipv4Addr, TcpStream, UdpSocket};
use std::os::windows::io::{AsRawSocket, BorrowedSocket, FromRawSocket, OwnedSocket};
use std::ptr;
use std::time::Duration;

use rustix::net::{AddressFamily, RecvFlags, SendFlags};
use windows_sys::Win32::Networking::WinSock::{
    FD_SET, INVALID_SOCKET, SOCK_STREAM, SOCKET_ERROR, TIMEVAL, WSA_FLAG_NO_HANDLE_INHERIT,
    WSA_FLAG_OVERLAPPED, WSASocketW, select,
};

use crate::io::bell::Chime;
use crate::io::wait::{Interest, Readiness, until_ready};
use crate::sys::die;

pub(in crate::io) const RECV_FLAGS: RecvFlags = RecvFlags::empty();
pub(in crate::io) const SEND_FLAGS: SendFlags = SendFlags::empty();

/// std's reads and writes suit any connected socket.
fn with_stream<R>(socket: BorrowedSocket<'_>, call: impl FnOnce(&TcpStream) -> R) -> R {
    // SAFETY: the socket is open during the call, and isn't closed after it.
    call(&ManuallyDrop::new(unsafe { TcpStream::from_raw_socket(socket.as_raw_socket()) }))
}

pub(super) fn read(
    socket: BorrowedSocket<'_>,
    buffers: &mut [IoSliceMut<'_>],
    timeout: Option<Duration>,
) -> io::Result<usize> {
    let attempt = || with_stream(socket, |mut stream| stream.read_vectored(buffers));
    until_ready(socket, Interest::Read, timeout, attempt)
}

pub(super) fn write(
    socket: BorrowedSocket<'_>,
    buffers: &[IoSlice<'_>],
    timeout: Option<Duration>,
) -> io::Result<usize> {
    let attempt = || with_stream(socket, |mut stream| stream.write_vectored(buffers));
    until_ready(socket, Interest::Write, timeout, attempt)
}

/// A socket like std's, which no child inherits. Opening the first bell has started Winsock.
pub(in crate::io) fn stream_socket(family: AddressFamily) -> io::Result<OwnedSocket> {
    let flags = WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT;
    // SAFETY: null means that there is no protocol description.
    match unsafe { WSASocketW(family.as_raw().into(), SOCK_STREAM, 0, ptr::null(), 0, flags) } {
        INVALID_SOCKET => Err(io::Error::last_os_error()),
        // SAFETY: it is new, and nobody else has it.
        socket => Ok(unsafe { OwnedSocket::from_raw_socket(socket as _) }),
    }
}

/// `select` takes only sockets. This one is connected to itself, so it hears nobody else.
pub(in crate::io) struct OsChime(UdpSocket);

impl OsChime {
    pub(in crate::io) fn open() -> io::Result<Self> {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.connect(socket.local_addr()?)?;
        // Something may have been sent to it before it was connected.
        socket.set_nonblocking(true)?;
        while !socket.recv(&mut [0]).is_err_and(|e| e.raw_os_error() != Some(MESSAGE_WAS_CUT)) {}
        socket.set_nonblocking(false)?;
        Ok(Self(socket))
    }
}

const MESSAGE_WAS_CUT: i32 = rustix::io::Errno::MSGSIZE.raw_os_error();

impl Chime for OsChime {
    fn sound(&self) {
        if let Err(error) = self.0.send(&[0]) {
            die(format_args!("the socket that carries interrupts has failed: {error}"));
        }
    }

    fn hush(&self) {
        // It blocks, in case the datagram is still on its way. A failure shows in the next `select`.
        let _ = self.0.recv(&mut [0]);
    }
}

/// Waits until `socket` is ready or `chime` sounds. Before Windows 10 2004, `WSAPoll` would miss a
/// connection that fails.
pub(in crate::io) fn await_ready(
    socket: BorrowedSocket<'_>,
    interest: Interest,
    chime: &OsChime,
    timeout: Option<Duration>,
) -> io::Result<Readiness> {
    let (socket, chime) = (socket.as_raw_socket() as usize, chime.0.as_raw_socket() as usize);
    let members: [&[usize]; 3] = match interest {
        Interest::Read => [&[chime, socket], &[], &[]],
        Interest::Write => [&[chime], &[socket], &[socket]],
    };
    let mut sets = members.map(|members| {
        let mut set = FD_SET { fd_count: members.len() as u32, ..FD_SET::default() };
        set.fd_array[..members.len()].copy_from_slice(members);
        set
    });
    let timeout = timeout.map(|time| time + Duration::from_nanos(999)).map(|time| TIMEVAL {
        tv_sec: time.as_secs() as i32,
        tv_usec: time.subsec_micros() as i32,
    });
    let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
    let [reads, writes, failures] = &mut sets;
    // SAFETY: the sets and the timeout outlive the call, and the sockets are open.
    if unsafe { select(0, reads, writes, failures, timeout) } == SOCKET_ERROR {
        return Err(io::Error::last_os_error());
    }
    let is_ready = sets.iter().any(|set| set.fd_array[..set.fd_count as usize].contains(&socket));
    Ok(if is_ready { Readiness::Ready } else { Readiness::Unknown })
}
