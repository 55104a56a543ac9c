//! Windows: `WaitOnAddress`, high-resolution timers and `FlushProcessWriteBuffers`.

mod hooks;
#[cfg(feature = "stacks")]
mod modules;
mod threads;
mod wait;

use std::io;
use std::os::windows::io::{FromRawHandle, OwnedHandle};
use std::sync::atomic::{Ordering, compiler_fence};

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress};
use windows_sys::Win32::System::Threading::{FlushProcessWriteBuffers, SwitchToThread};
use windows_sys::{s, w};

pub(super) use hooks::Key;
pub(crate) use hooks::{at_fork, at_thread_exit};
#[cfg(feature = "stacks")]
pub(crate) use modules::loaded_modules;
pub(crate) use threads::OsThread;
pub(crate) use wait::{wait, wake};

pub(crate) use super::common::is_multiprocessor;
pub(super) use super::common::monotonic_nanos;
#[cfg(feature = "stacks")]
pub(crate) use super::trace::{NoPerch as Perch, NoSampler as Sampler};

/// Runs `main` on a new, detached thread.
pub(crate) fn spawn(
    name: &str,
    stack_size: Option<usize>,
    main: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    super::spawn_through_std(name, stack_size, main)
}

pub(crate) fn yield_now() {
    // SAFETY: the call has no preconditions.
    unsafe { SwitchToThread() };
}

#[inline(always)]
pub(super) fn light_fence() {
    compiler_fence(Ordering::SeqCst);
}

pub(super) fn heavy_fence() -> io::Result<()> {
    // SAFETY: the call has no preconditions.
    unsafe { FlushProcessWriteBuffers() };
    Ok(())
}

/// Wine 8 returns from the barrier at once. What later versions do depends on their host.
pub(super) fn register_heavy_fence() -> io::Result<()> {
    // SAFETY: both names end in a null, and every process keeps ntdll loaded.
    let wine = unsafe { GetProcAddress(GetModuleHandleW(w!("ntdll.dll")), s!("wine_get_version")) };
    wine.map_or(Ok(()), |_| Err(io::ErrorKind::Unsupported.into()))
}

pub(super) fn heavy_fence_registers_quickly() -> bool {
    true
}

/// # Safety
/// A call has just given `handle`, for the caller to close, or has failed.
unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: by the caller's promise.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}
