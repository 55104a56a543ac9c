//! Crossing between C and Rust. Nothing unwinds across, either way.

use std::any::Any;
use std::ffi::c_void;
use std::io::{self, Write};
use std::mem::DropGuard;
use std::panic::{self, AssertUnwindSafe};
use std::process;

use hotthread::vm::Caller;

use crate::caller;
use crate::status::ht_status::{self, HT_INTERNAL_ERROR, HT_OK};
use crate::status::{Failure, Outcome};
use crate::system::Shelter;

/// The body of an exported function.
#[inline]
pub(crate) fn call(body: impl FnOnce() -> Outcome) -> ht_status {
    let _shelter = Shelter::new();
    bare_call(body)
}

/// [`call`], for a body that reaches no cancellation point once the library knows the thread.
#[inline(always)]
pub(crate) fn hot_call(body: impl FnOnce() -> Outcome) -> ht_status {
    call_as(move |_| body())
}

/// [`hot_call`], for a body that needs the thread.
#[inline(always)]
pub(crate) fn call_as(body: impl FnOnce(Caller) -> Outcome) -> ht_status {
    match caller::get() {
        Some(caller) => bare_call(move || body(caller)),
        None => first_call(body),
    }
}

/// The library's first use may write a warning or open the attach socket.
#[cold]
#[inline(never)]
fn first_call(body: impl FnOnce(Caller) -> Outcome) -> ht_status {
    call(move || {
        let caller = Caller::current();
        caller::set(caller);
        body(caller)
    })
}

/// [`call`] with no [`Shelter`], for a body that reaches no cancellation point.
#[inline(always)]
pub(crate) fn bare_call(body: impl FnOnce() -> Outcome) -> ht_status {
    match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => HT_OK,
        Ok(Err(Failure(status))) => status,
        Err(payload) => panicked(payload),
    }
}

#[cold]
#[inline(never)]
fn panicked(payload: Box<dyn Any + Send>) -> ht_status {
    let message = payload.downcast_ref::<&str>().copied();
    let message = message.or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    HT_INTERNAL_ERROR.caused_by(message.unwrap_or("the library panicked")).0
}

/// A pointer of the user's, which is only handed back.
#[derive(Clone, Copy)]
pub(crate) struct Context(pub(crate) *mut c_void);

// SAFETY: we never follow it, and each function says on which threads its callback gets it.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    /// Calls the user's code. If that unwinds, the process ends with the reason: our frames below
    /// can neither be skipped nor pass on a foreign exception.
    pub(crate) fn call_back<R>(self, callback: impl FnOnce(*mut c_void) -> R) -> R {
        let abort = DropGuard::new((), |()| {
            let cause = "a callback must return, but it threw or called pthread_exit";
            let _ = writeln!(io::stderr(), "hotthread: {cause}");
            process::abort();
        });
        let result = callback(self.0);
        DropGuard::dismiss(abort);
        result
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;
    use crate::status::ht_last_message;

    /// C has no quick way to make the library panic.
    #[test]
    fn a_panic_becomes_a_status_with_its_message() {
        // SAFETY: it is never null, and is copied before the next failure.
        let message = || unsafe { CStr::from_ptr(ht_last_message()) }.to_owned();
        assert!(call(|| panic!("plain")) == HT_INTERNAL_ERROR);
        assert_eq!(message(), c"plain");
        for round in 0..2 {
            assert!(hot_call(|| panic!("round {round}")) == HT_INTERNAL_ERROR);
            assert_eq!(message().to_string_lossy(), format!("round {round}"));
        }
    }
}
