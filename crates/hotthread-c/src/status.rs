//! What a call returns, and the message that goes with a failure.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int};
use std::fmt::Display;
use std::{io, ptr};

use hotthread::{Interrupted, NotOwner, WaitError};

use self::ht_status::*;
use crate::convert::c_string;

/// How a call ended. A call that fails writes no result.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ht_status {
    /// Success. As in Java, that includes a sleep, wait, join or park whose time ran out.
    HT_OK = 0,
    /// `InterruptedException`. The interrupt flag is clear again.
    HT_INTERRUPTED = 1,
    /// `IllegalArgumentException`.
    HT_ILLEGAL_ARGUMENT = 2,
    /// `IllegalMonitorStateException`.
    HT_ILLEGAL_MONITOR_STATE = 3,
    /// `IllegalThreadStateException`.
    HT_ILLEGAL_THREAD_STATE = 4,
    /// `NullPointerException`.
    HT_NULL_POINTER = 5,
    /// `OutOfMemoryError`: the system refused a thread.
    HT_OUT_OF_MEMORY = 6,
    /// `SecurityException`: the process lacks a privilege, or an option forbids the call.
    HT_NOT_PERMITTED = 7,
    /// `TimeoutException`: a stop or a handshake didn't happen in time.
    HT_TIMED_OUT = 8,
    /// `UnsupportedOperationException`: not on this system.
    HT_UNSUPPORTED = 9,
    /// `IOException`: any other refusal by the system.
    HT_IO_ERROR = 10,
    /// `InternalError`: the library panicked.
    HT_INTERNAL_ERROR = 11,
}

const EXCEPTIONS: [(ht_status, &CStr); 11] = [
    (HT_INTERRUPTED, c"java/lang/InterruptedException"),
    (HT_ILLEGAL_ARGUMENT, c"java/lang/IllegalArgumentException"),
    (HT_ILLEGAL_MONITOR_STATE, c"java/lang/IllegalMonitorStateException"),
    (HT_ILLEGAL_THREAD_STATE, c"java/lang/IllegalThreadStateException"),
    (HT_NULL_POINTER, c"java/lang/NullPointerException"),
    (HT_OUT_OF_MEMORY, c"java/lang/OutOfMemoryError"),
    (HT_NOT_PERMITTED, c"java/lang/SecurityException"),
    (HT_TIMED_OUT, c"java/util/concurrent/TimeoutException"),
    (HT_UNSUPPORTED, c"java/lang/UnsupportedOperationException"),
    (HT_IO_ERROR, c"java/io/IOException"),
    (HT_INTERNAL_ERROR, c"java/lang/InternalError"),
];

thread_local!(static MESSAGE: RefCell<Cow<'static, CStr>> = const { RefCell::new(Cow::Borrowed(c"")) });

/// The class of a status's exception, spelt as for JNI's `FindClass`. NULL for `HT_OK`, and for a
/// number that is no status.
#[unsafe(no_mangle)]
pub extern "C" fn ht_status_exception(status: c_int) -> *const c_char {
    let found = EXCEPTIONS.iter().find(|(known, _)| *known as c_int == status);
    found.map_or(ptr::null(), |(_, class)| class.as_ptr())
}

/// Why the calling thread's latest failed call failed. It is never NULL, and lasts until the
/// thread's next failure or its end.
#[unsafe(no_mangle)]
pub extern "C" fn ht_last_message() -> *const c_char {
    MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// A status other than `HT_OK`, whose message has been kept.
pub(crate) struct Failure(pub(crate) ht_status);

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

impl ht_status {
    #[cold]
    #[inline(never)]
    pub(crate) fn because(self, message: &'static CStr) -> Failure {
        self.with_message(Cow::Borrowed(message))
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn caused_by(self, cause: impl Display) -> Failure {
        self.with_message(Cow::Owned(c_string(&cause.to_string())))
    }

    fn with_message(self, message: Cow<'static, CStr>) -> Failure {
        // A thread whose destructors have run keeps no message.
        let _ = MESSAGE.try_with(|kept| kept.replace(message));
        Failure(self)
    }
}

impl From<Interrupted> for Failure {
    fn from(_: Interrupted) -> Self {
        HT_INTERRUPTED.because(c"the thread was interrupted")
    }
}

impl From<NotOwner> for Failure {
    #[inline]
    fn from(_: NotOwner) -> Self {
        HT_ILLEGAL_MONITOR_STATE.because(c"current thread is not owner")
    }
}

impl From<WaitError> for Failure {
    fn from(error: WaitError) -> Self {
        match error {
            WaitError::Interrupted => Interrupted.into(),
            WaitError::NotOwner => NotOwner.into(),
            other => HT_INTERNAL_ERROR.caused_by(other),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let status = match error.kind() {
            io::ErrorKind::PermissionDenied => HT_NOT_PERMITTED,
            io::ErrorKind::Unsupported => HT_UNSUPPORTED,
            _ => HT_IO_ERROR,
        };
        status.caused_by(error)
    }
}
