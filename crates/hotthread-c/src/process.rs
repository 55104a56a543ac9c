//! What concerns the whole process.

use std::ffi::{CString, c_char};

use hotthread::{Options, OptionsError};

use crate::boundary::call;
use crate::convert::{required, text};
use crate::status::ht_status::{self, HT_ILLEGAL_ARGUMENT, HT_IO_ERROR};

/// Puts options in force, such as `"biased_locking=off,yield=sleep"`. Those that it doesn't name
/// get their defaults, and the environment variable `HOTTHREAD_OPTIONS` has the last word.
///
/// `HT_ILLEGAL_ARGUMENT` for an unknown name or value, or for switching off the heavy fence once it
/// is in use. `HT_IO_ERROR` if `attach=on` fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_set_options(options: *const c_char) -> ht_status {
    call(|| {
        // SAFETY: by the crate's contract.
        let options = unsafe { text(options) };
        required!(options).parse().and_then(Options::apply).map_err(|error| match error {
            OptionsError::AttachFailed(_) => HT_IO_ERROR.caused_by(error),
            _ => HT_ILLEGAL_ARGUMENT.caused_by(error),
        })
    })
}

/// Waits for every thread from `ht_thread_start` but daemons and the caller, as `DestroyJavaVM`
/// does. `HT_INTERRUPTED` if the caller is interrupted while there is such a thread.
#[unsafe(no_mangle)]
pub extern "C" fn ht_join_non_daemon() -> ht_status {
    call(|| Ok(hotthread::join_non_daemon()?))
}

/// Frees a string that this library made. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_string_release(string: *mut c_char) {
    if !string.is_null() {
        // SAFETY: every string that we hand over comes from `CString::into_raw`.
        drop(unsafe { CString::from_raw(string) });
    }
}
