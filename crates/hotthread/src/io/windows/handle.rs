//! Pipes, files and devices.
//!
//! `CancelIoEx` ends a call that is under way, and misses one that is about to begin. So an
//! interrupt starts a timer of the system's thread pool, which cancels until the call has returned.
//! The same timer serves the deadline. A read that is cancelled has taken nothing. A write to a pipe
//! may have been taken in part, with no count to show for it, so those go to a [`Courier`].

use std::ffi::c_void;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::mem::ManuallyDrop;
use std::os::windows::io::{AsRawHandle, BorrowedHandle, FromRawHandle, OwnedHandle};
use std::ptr;
use std::time::Duration;

use windows_sys::Win32::Foundation::{
    ERROR_BROKEN_PIPE, ERROR_HANDLE_EOF, ERROR_IO_PENDING, ERROR_MORE_DATA,
    ERROR_OPERATION_ABORTED, FILETIME, HANDLE, STATUS_PENDING, WIN32_ERROR,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_TYPE_DISK, FILE_TYPE_PIPE, GetFileType, ReadFile, WriteFile,
};
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Pipes::{GetNamedPipeInfo, PIPE_TYPE_MESSAGE};
use windows_sys::Win32::System::Threading::{
    CloseThreadpoolTimer, CreateThreadpoolTimer, PTP_CALLBACK_INSTANCE, PTP_TIMER,
    SetThreadpoolTimer, WaitForThreadpoolTimerCallbacks,
};
use windows_sys::core::BOOL;

use super::courier::Courier;
use super::{console, new_event};
use crate::check_interrupt;
use crate::io::wait::{through_door, time_left};
use crate::sys::die;
use crate::thread::Current;

pub(super) enum Kind {
    Pipe(Courier),
    Console,
    /// It has a position, which only an ordinary call keeps.
    File,
    /// Or a socket, for which this is never asked.
    Device,
}

impl Kind {
    pub(super) fn of(handle: BorrowedHandle<'_>) -> Self {
        // SAFETY: the handle is open.
        match unsafe { GetFileType(handle.as_raw_handle()) } {
            FILE_TYPE_PIPE => Self::Pipe(Courier::new(write_to_the_end, longest_write(handle))),
            FILE_TYPE_DISK => Self::File,
            _ if handle.is_terminal() => Self::Console,
            _ => Self::Device,
        }
    }

    pub(super) fn read(
        &self,
        handle: BorrowedHandle<'_>,
        buffer: &mut [u8],
        timeout: Option<Duration>,
    ) -> io::Result<usize> {
        check_interrupt()?;
        match self {
            Self::File => with_file(handle, |mut file| file.read(buffer)),
            Self::Console => console::read(handle, buffer, timeout),
            Self::Pipe(_) | Self::Device => {
                let (raw, length) = (handle.as_raw_handle(), capped(buffer.len()));
                // SAFETY: the buffer is that long, and `transfer` returns only when it is free.
                let begin = |request| unsafe {
                    ReadFile(raw, buffer.as_mut_ptr(), length, ptr::null_mut(), request)
                };
                transfer(handle, timeout, begin).or_else(|error| {
                    let is_end = is(&error, ERROR_BROKEN_PIPE) || is(&error, ERROR_HANDLE_EOF);
                    if is_end { Ok(0) } else { Err(error) }
                })
            }
        }
    }

    pub(super) fn write(
        &self,
        handle: BorrowedHandle<'_>,
        bytes: &[u8],
        timeout: Option<Duration>,
    ) -> io::Result<usize> {
        check_interrupt()?;
        match self {
            Self::File => with_file(handle, |mut file| file.write(bytes)),
            Self::Console => console::write(handle, bytes),
            Self::Pipe(courier) => courier.write(handle, bytes, timeout),
            Self::Device => transfer(handle, timeout, begin_write(handle, bytes)),
        }
    }
}

fn begin_write(handle: BorrowedHandle<'_>, bytes: &[u8]) -> impl Fn(*mut OVERLAPPED) -> BOOL {
    let length = capped(bytes.len());
    // SAFETY: the bytes are that long, and `complete` returns only when they are free.
    move |request| unsafe {
        WriteFile(handle.as_raw_handle(), bytes.as_ptr(), length, ptr::null_mut(), request)
    }
}

fn write_to_the_end(pipe: BorrowedHandle<'_>, bytes: &[u8]) -> io::Result<usize> {
    let event = new_event()?;
    complete(pipe, &mut new_request(&event), begin_write(pipe, bytes))
}

fn capped(length: usize) -> u32 {
    length.try_into().unwrap_or(u32::MAX)
}

fn is(error: &io::Error, code: WIN32_ERROR) -> bool {
    error.raw_os_error() == Some(code as i32)
}

pub(super) fn with_file<R>(handle: BorrowedHandle<'_>, call: impl FnOnce(&File) -> R) -> R {
    // SAFETY: the handle is open during the call, and isn't closed after it.
    call(&ManuallyDrop::new(unsafe { File::from_raw_handle(handle.as_raw_handle()) }))
}

/// A message isn't split, if the handle has the right to ask whether the pipe carries any.
fn longest_write(pipe: BorrowedHandle<'_>) -> usize {
    const PIECE: usize = 1 << 16;

    let (mut flags, unwanted) = (0, ptr::null_mut());
    // SAFETY: the handle is open, and each output may be null. On a failure `flags` stays zero.
    unsafe { GetNamedPipeInfo(pipe.as_raw_handle(), &mut flags, unwanted, unwanted, unwanted) };
    if flags & PIPE_TYPE_MESSAGE == 0 { PIECE } else { usize::MAX }
}

fn new_request(event: &OwnedHandle) -> OVERLAPPED {
    // The low bit keeps the result off any completion port that the handle belongs to.
    let event_alone = event.as_raw_handle().map_addr(|address| address | 1);
    OVERLAPPED { hEvent: event_alone, ..OVERLAPPED::default() }
}

/// [`complete`], unless an interrupt or the timeout comes first.
fn transfer(
    handle: BorrowedHandle<'_>,
    timeout: Option<Duration>,
    mut begin: impl FnMut(*mut OVERLAPPED) -> BOOL,
) -> io::Result<usize> {
    let event = new_event()?;
    let request = &mut new_request(&event) as *mut _;
    cancellable(handle, request, timeout, || complete(handle, request, &mut begin))
}

/// Runs a read or write to its end, whether or not the handle is overlapped, as a child's pipes are.
fn complete(
    handle: BorrowedHandle<'_>,
    request: *mut OVERLAPPED,
    begin: impl FnOnce(*mut OVERLAPPED) -> BOOL,
) -> io::Result<usize> {
    let refusal = (begin(request) == 0).then(io::Error::last_os_error);
    if let Some(error) = refusal.filter(|e| !is(e, ERROR_IO_PENDING) && !is(e, ERROR_MORE_DATA)) {
        return Err(error);
    }
    let mut length = 0;
    // SAFETY: the request is the one just begun, and outlives this call.
    if unsafe { GetOverlappedResult(handle.as_raw_handle(), request, &mut length, 1) } != 0 {
        return Ok(length as usize);
    }
    let error = io::Error::last_os_error();
    // SAFETY: the request is alive. The system may yet write it, hence the volatile read.
    if unsafe { (&raw const (*request).Internal).read_volatile() } == STATUS_PENDING as usize {
        die(format_args!("the system still uses a buffer, and can't be waited for: {error}"));
    }
    // The rest of a long message is left for the next read, and a device may have moved a part.
    let is_partial =
        is(&error, ERROR_MORE_DATA) || is(&error, ERROR_OPERATION_ABORTED) && length > 0;
    if is_partial { Ok(length as usize) } else { Err(error) }
}

/// Blocks in `call`, which an interrupt or the timeout cancels.
fn cancellable<R>(
    handle: BorrowedHandle<'_>,
    request: *const OVERLAPPED,
    timeout: Option<Duration>,
    mut call: impl FnMut() -> io::Result<R>,
) -> io::Result<R> {
    let target = Target { handle: handle.as_raw_handle(), request };
    through_door(timeout, |door| {
        loop {
            let result = door.wait_outside(|deadline| {
                let canceller = Canceller::new(&target)?;
                // Before the alarm is in place, so as not to put off what that asked for.
                time_left(deadline).inspect(|&time| canceller.start_in(time));
                let alarm = || canceller.start_in(Duration::ZERO);
                Current::get().with_alarm(&alarm, || {
                    door.is_alerted().then(alarm);
                    call()
                })
            });
            match result {
                Err(error) if is(&error, ERROR_OPERATION_ABORTED) => door.check()?,
                result => return Ok(result?),
            }
        }
    })
}

struct Target {
    handle: HANDLE,
    request: *const OVERLAPPED,
}

struct Canceller<'a> {
    timer: PTP_TIMER,
    _target: &'a Target,
}

// SAFETY: a timer may be set from any thread, and only its callback reads the target.
unsafe impl Sync for Canceller<'_> {}

impl<'a> Canceller<'a> {
    const RETRY_MILLIS: u32 = 2;

    fn new(target: &'a Target) -> io::Result<Self> {
        unsafe extern "system" fn cancel(
            _: PTP_CALLBACK_INSTANCE,
            target: *mut c_void,
            _: PTP_TIMER,
        ) {
            // SAFETY: `drop` waits for this, so the target is alive and its handle open.
            let target = unsafe { &*target.cast::<Target>() };
            // SAFETY: the request is only compared. Finding no such call is harmless.
            unsafe { CancelIoEx(target.handle, target.request) };
        }

        let context = ptr::from_ref(target).cast_mut().cast();
        // SAFETY: the context is what `cancel` expects, and null means the default pool.
        match unsafe { CreateThreadpoolTimer(Some(cancel), context, ptr::null()) } {
            0 => Err(io::Error::last_os_error()),
            timer => Ok(Self { timer, _target: target }),
        }
    }

    fn start_in(&self, time: Duration) {
        // A negative time is relative, in steps of 100 ns.
        let due = -(time.as_nanos().div_ceil(100).max(1) as i64);
        let due = FILETIME { dwLowDateTime: due as u32, dwHighDateTime: (due >> 32) as u32 };
        // SAFETY: the timer is open, and the time is copied.
        unsafe { SetThreadpoolTimer(self.timer, &due, Self::RETRY_MILLIS, 0) };
    }
}

impl Drop for Canceller<'_> {
    fn drop(&mut self) {
        // SAFETY: the timer is open. This stops it, waits out its callbacks, and then closes it.
        unsafe {
            SetThreadpoolTimer(self.timer, ptr::null(), 0, 0);
            WaitForThreadpoolTimerCallbacks(self.timer, 1);
            CloseThreadpoolTimer(self.timer);
        }
    }
}
