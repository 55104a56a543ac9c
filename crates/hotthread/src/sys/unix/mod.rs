//! What every Unix does alike, through POSIX threads.

mod hooks;

use std::ffi::{c_int, c_void};
use std::io;

pub(crate) use hooks::{at_fork, at_thread_exit};

use super::die;

/// Names a pointer of which each thread has its own, at first null. It is never deleted.
#[derive(Clone, Copy)]
pub(super) struct Key(libc::pthread_key_t);

impl Key {
    /// As a thread ends, the system clears its pointer and passes it to `destructor`. It does so
    /// for some more rounds if pointers are set again.
    pub(super) fn new(destructor: unsafe extern "C" fn(*mut c_void)) -> Self {
        let mut key = 0;
        // SAFETY: `key` is writable, and `set` demands a value that suits the destructor.
        insist(
            unsafe { libc::pthread_key_create(&mut key, Some(destructor)) },
            "pthread_key_create",
        );
        Self(key)
    }

    #[inline(always)]
    pub(super) fn get(self) -> *mut c_void {
        // SAFETY: the key exists.
        unsafe { libc::pthread_getspecific(self.0) }
    }

    /// # Safety
    /// The destructor can be called with `value` when the thread ends.
    pub(super) unsafe fn set(self, value: *mut c_void) {
        // SAFETY: the key exists.
        insist(unsafe { libc::pthread_setspecific(self.0, value) }, "pthread_setspecific");
    }

    /// A number that no other living thread has, and that the system soon uses again.
    pub(super) fn user() -> usize {
        // Their threads are numbered in sequence, but the memory of each is reused.
        #[cfg(any(target_os = "illumos", target_os = "solaris"))]
        // SAFETY: the call has no preconditions.
        return unsafe { libc::___errno() }.addr();
        #[cfg(not(any(target_os = "illumos", target_os = "solaris")))]
        // SAFETY: the call has no preconditions.
        return unsafe { libc::pthread_self() } as usize;
    }
}

fn insist(code: c_int, call: &str) {
    if code != 0 {
        die(format_args!("{call} failed: {}", io::Error::from_raw_os_error(code)));
    }
}
