//! Windows: sockets are made non-blocking and waited for with `select`. Nothing else can be waited
//! for like that, so a call on a [`handle`] really blocks, and is cancelled.

mod console;
mod courier;
mod descriptor;
mod handle;
mod socket;

use std::io::{self, IoSlice, IoSliceMut};
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::process::{Child, ExitStatus};
use std::ptr;
use std::time::Duration;

use rustix::io::ioctl_fionbio;
use rustix::net::sockopt::{Timeout, socket_timeout};
use windows_sys::Win32::Foundation::WAIT_FAILED;
use windows_sys::Win32::System::Threading::{
    CreateEventW, INFINITE, ResetEvent, SetEvent, WaitForMultipleObjects,
};

pub use descriptor::Descriptor;
pub(super) use socket::{OsChime, RECV_FLAGS, SEND_FLAGS, await_ready, stream_socket};

use super::wait::{through_door, time_left};
use crate::thread::Current;
use descriptor::Borrowed;

/// How a socket or handle is read and written.
pub(super) struct Port(handle::Kind);

impl Port {
    pub(super) fn of(source: &impl Descriptor) -> io::Result<Self> {
        Ok(Self(match source.borrow_descriptor() {
            Borrowed::Socket(socket) => {
                ioctl_fionbio(socket, true)?;
                handle::Kind::Device
            }
            Borrowed::Handle(handle) => handle::Kind::of(handle),
        }))
    }

    pub(super) fn flush(&self, timeout: Option<Duration>) -> io::Result<()> {
        match &self.0 {
            handle::Kind::Pipe(courier) => courier.flush(timeout),
            _ => Ok(()),
        }
    }

    /// The descriptor's own limits on a read and on a write.
    pub(super) fn timeouts(&self, source: &impl Descriptor) -> io::Result<[Option<Duration>; 2]> {
        let Borrowed::Socket(socket) = source.borrow_descriptor() else { return Ok([None, None]) };
        Ok([socket_timeout(socket, Timeout::Recv)?, socket_timeout(socket, Timeout::Send)?])
    }

    pub(super) fn read(
        &self,
        source: &impl Descriptor,
        buffers: &mut [IoSliceMut<'_>],
        timeout: Option<Duration>,
    ) -> io::Result<usize> {
        match source.borrow_descriptor() {
            Borrowed::Socket(socket) => socket::read(socket, buffers, timeout),
            Borrowed::Handle(handle) => {
                let first = buffers.first_mut();
                first.map_or(Ok(0), |buffer| self.0.read(handle, buffer, timeout))
            }
        }
    }

    pub(super) fn write(
        &self,
        source: &impl Descriptor,
        buffers: &[IoSlice<'_>],
        timeout: Option<Duration>,
    ) -> io::Result<usize> {
        match source.borrow_descriptor() {
            Borrowed::Socket(socket) => socket::write(socket, buffers, timeout),
            Borrowed::Handle(handle) => {
                let first = buffers.first();
                self.0.write(handle, first.map_or(&[], |buffer| buffer), timeout)
            }
        }
    }
}

/// Windows has no such limit, but each bell takes a port. This allows 64 of them.
pub(super) fn descriptor_limit() -> u64 {
    8192
}

/// An event that stays set.
fn new_event() -> io::Result<OwnedHandle> {
    // SAFETY: null means default security and no name, and the result is ours to own or null.
    let event =
        unsafe { HandleOrNull::from_raw_handle(CreateEventW(ptr::null(), 1, 0, ptr::null())) };
    event.try_into().map_err(|_| io::Error::last_os_error())
}

pub(crate) fn wait_for_child(
    child: &mut Child,
    timeout: Option<Duration>,
) -> io::Result<ExitStatus> {
    let interrupted = new_event()?;
    // SAFETY: the event is open.
    let alarm = || _ = unsafe { SetEvent(interrupted.as_raw_handle()) };
    let handles = [child.as_raw_handle(), interrupted.as_raw_handle()];
    let await_either = |deadline| {
        let millis = time_left(deadline).map(|time| time.as_nanos().div_ceil(1_000_000) as u32);
        // SAFETY: there are two handles, and both are open.
        match unsafe { WaitForMultipleObjects(2, handles.as_ptr(), 0, millis.unwrap_or(INFINITE)) }
        {
            WAIT_FAILED => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    };
    through_door(timeout, |door| {
        Current::get().with_alarm(&alarm, || {
            loop {
                // SAFETY: the event is open. An alarm before this is for what the test sees.
                unsafe { ResetEvent(interrupted.as_raw_handle()) };
                door.check()?;
                door.wait_outside(await_either)?;
                if let Some(status) = child.try_wait()? {
                    return Ok(status);
                }
            }
        })
    })
}
