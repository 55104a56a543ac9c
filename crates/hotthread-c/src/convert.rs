//! Checking C's arguments, and handing results back.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char};
use std::mem::MaybeUninit;
use std::time::Duration;

use hotthread::Priority;

use crate::boundary::call;
use crate::status::ht_status::{self, HT_ILLEGAL_ARGUMENT, HT_NULL_POINTER};
use crate::status::{Failure, Outcome};

/// Refuses a null argument, by its name.
macro_rules! required {
    ($argument:ident) => {
        $argument.ok_or_else(|| $crate::convert::null_pointer(stringify!($argument)))?
    };
}
pub(crate) use required;

#[cold]
#[inline(never)]
pub(crate) fn null_pointer(argument: &str) -> Failure {
    HT_NULL_POINTER.caused_by(format_args!("{argument} is null"))
}

/// The body of a function that has one result. `make` runs only if there is a place for it.
#[inline]
pub(crate) fn answer<T>(
    result: Option<&mut MaybeUninit<T>>,
    make: impl FnOnce() -> Outcome<T>,
) -> ht_status {
    call(|| write(result, make))
}

#[inline(always)]
pub(crate) fn write<T>(
    result: Option<&mut MaybeUninit<T>>,
    make: impl FnOnce() -> Outcome<T>,
) -> Outcome {
    required!(result).write(make()?);
    Ok(())
}

/// Stores as many of `items` as fit, and gives their number.
///
/// # Safety
/// `array` is null, or has room for `capacity` items.
pub(crate) unsafe fn fill<T>(
    array: *mut T,
    capacity: usize,
    items: impl Iterator<Item = T>,
) -> Outcome<usize> {
    if array.is_null() && capacity > 0 {
        return Err(null_pointer("the array"));
    }
    Ok(items.take(capacity).fold(0, |stored, item| {
        // SAFETY: `stored` is below the capacity.
        unsafe { array.add(stored).write(item) };
        stored + 1
    }))
}

/// The text, with U+FFFD for what isn't UTF-8.
///
/// # Safety
/// `string` is null, or ends in NUL and lasts for `'a`.
pub(crate) unsafe fn text<'a>(string: *const c_char) -> Option<Cow<'a, str>> {
    // SAFETY: by the caller's promise.
    (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) }.to_string_lossy())
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).expect("no NUL is left")
}

/// A length of time in the given unit.
pub(crate) fn time(count: i64, unit: fn(u64) -> Duration) -> Outcome<Duration> {
    let negative = |_| HT_ILLEGAL_ARGUMENT.because(c"timeout value is negative");
    u64::try_from(count).map(unit).map_err(negative)
}

/// Java's timeout, in which 0 is none.
pub(crate) fn timeout(millis: i64) -> Outcome<Option<Duration>> {
    (millis != 0).then(|| time(millis, Duration::from_millis)).transpose()
}

pub(crate) fn priority(number: i32) -> Option<Priority> {
    Priority::new(number.try_into().ok()?).ok()
}

pub(crate) fn valid_priority(number: i32) -> Outcome<Priority> {
    let cause = format_args!("a priority is from 1 to 10, not {number}");
    priority(number).ok_or_else(|| HT_ILLEGAL_ARGUMENT.caused_by(cause))
}
