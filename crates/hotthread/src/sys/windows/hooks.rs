//! The loader's call at the very end of a thread, and pointers that last until then.

use std::cell::Cell;
use std::ffi::c_void;
use std::io;

use windows_sys::Win32::System::SystemServices::DLL_THREAD_DETACH;
use windows_sys::Win32::System::Threading::{
    GetCurrentThreadId, TLS_OUT_OF_INDEXES, TlsAlloc, TlsGetValue, TlsSetValue,
};

use crate::sys::die;
use crate::sys::shim::per_thread;

per_thread! {
    fn exit_hook() -> &'static Cell<Option<fn()>> = Cell::new(None);
}

/// The linker sorts the sections from `.CRT$XLA` to `.CRT$XLZ` into the image's list of TLS
/// callbacks. std runs its destructors from `XLB`, and C++ from `XLD`.
#[unsafe(link_section = ".CRT$XLY")]
#[used]
static CALLBACK: extern "system" fn(*mut c_void, u32, *mut c_void) = on_loader_event;

/// Runs `hook` on the calling thread as it ends, after its thread-local destructors and under the
/// loader's lock. It doesn't run when the whole process exits.
pub(crate) fn at_thread_exit(hook: fn()) {
    unsafe extern "C" {
        /// The C runtime's TLS directory, which points the loader to the list.
        static _tls_used: u8;
    }
    // SAFETY: both are readable. The reads keep the linker from dropping them.
    unsafe { ((&raw const _tls_used).read_volatile(), (&raw const CALLBACK).read_volatile()) };
    exit_hook().set(Some(hook));
}

extern "system" fn on_loader_event(_: *mut c_void, reason: u32, _: *mut c_void) {
    // The hook may run users' code, which may ask for it again.
    while reason == DLL_THREAD_DETACH
        && let Some(hook) = exit_hook().take()
    {
        hook();
    }
}

/// Windows has no fork.
pub(crate) fn at_fork(_: extern "C" fn(), _: extern "C" fn(), _: unsafe extern "C" fn()) {}

/// Names a pointer of which each thread has its own, at first null. It is never freed.
#[derive(Clone, Copy)]
pub(in crate::sys) struct Key(u32);

impl Key {
    /// The system never clears the pointer of a living thread, so it calls no destructor.
    pub(in crate::sys) fn new(_: unsafe extern "C" fn(*mut c_void)) -> Self {
        // SAFETY: the call has no preconditions.
        match unsafe { TlsAlloc() } {
            TLS_OUT_OF_INDEXES => die(format_args!("TlsAlloc has no index left")),
            index => Self(index),
        }
    }

    #[inline(always)]
    pub(in crate::sys) fn get(self) -> *mut c_void {
        // SAFETY: the index is allocated.
        unsafe { TlsGetValue(self.0) }
    }

    /// # Safety
    /// Windows asks nothing, unlike Unix.
    pub(in crate::sys) unsafe fn set(self, value: *mut c_void) {
        // SAFETY: the index is allocated.
        if unsafe { TlsSetValue(self.0, value) } == 0 {
            die(format_args!("TlsSetValue failed: {}", io::Error::last_os_error()));
        }
    }

    /// A number that no other living thread has, and that the system soon uses again.
    pub(in crate::sys) fn user() -> usize {
        // SAFETY: the call has no preconditions.
        unsafe { GetCurrentThreadId() as usize }
    }
}
