//! The threads of this process, by number. Any of them may have just ended.

use std::os::windows::io::AsRawHandle;
use std::time::{Duration, SystemTime};
use std::{io, ptr};

use windows_sys::Win32::Foundation::{FALSE, FILETIME, HANDLE, LocalFree};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentThread, GetCurrentThreadId, GetProcessIdOfThread, GetThreadDescription,
    GetThreadPriority, GetThreadTimes, OpenThread, SetThreadDescription, SetThreadPriority,
    THREAD_PRIORITY_HIGHEST, THREAD_PRIORITY_LOWEST, THREAD_QUERY_LIMITED_INFORMATION,
    THREAD_SET_INFORMATION,
};
use windows_sys::Win32::System::WindowsProgramming::THREAD_PRIORITY_ERROR_RETURN;

use super::own;

/// Each of the system's five usual levels stands for two priorities, as in HotSpot.
const STEPS_PER_LEVEL: i32 = 2;

/// The system's number for a running thread. It may go to another once that has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct OsThread(u32);

impl OsThread {
    /// Every thread begins at the normal level.
    pub(crate) const INHERITS_PRIORITY: bool = false;

    pub(crate) fn current() -> Self {
        // SAFETY: the call has no preconditions.
        Self(unsafe { GetCurrentThreadId() })
    }

    /// Every thread of the process, or none if the system won't tell.
    pub(crate) fn all() -> Vec<Self> {
        // SAFETY: the new handle is ours. It lists the threads of every process.
        let Ok(list) = (unsafe { own(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0)) }) else {
            return Vec::new();
        };
        let steps = std::iter::once(Thread32First as unsafe extern "system" fn(_, _) -> _);
        let entries = steps.chain(std::iter::repeat(Thread32Next as _)).map_while(|step| {
            let size = size_of::<THREADENTRY32>() as u32;
            let mut entry = THREADENTRY32 { dwSize: size, ..Default::default() };
            // SAFETY: the handle is open, and the entry states its size.
            (unsafe { step(list.as_raw_handle(), &raw mut entry) } != 0).then_some(entry)
        });
        let ours = entries.filter(|entry| entry.th32OwnerProcessID == std::process::id());
        ours.map(|entry| Self(entry.th32ThreadID)).collect()
    }

    /// Counting threads is no quicker than listing them.
    pub(crate) fn count() -> Option<usize> {
        None
    }

    /// The number that debuggers show.
    pub(crate) fn id(self) -> u64 {
        self.0.into()
    }

    /// The thread's priority, in steps above normal.
    pub(crate) fn priority(self) -> i32 {
        self.native_priority().map_or(0, |level| level * STEPS_PER_LEVEL)
    }

    /// The priority in the system's own terms: the level within the process's class.
    pub(crate) fn native_priority(self) -> Option<i32> {
        // SAFETY: the handle is open.
        let level = self.with_handle(0, |thread| Ok(unsafe { GetThreadPriority(thread) }));
        level.ok().filter(|&level| level != THREAD_PRIORITY_ERROR_RETURN as i32)
    }

    /// Sets the thread's priority, in steps above normal.
    pub(crate) fn set_priority(self, steps: i32) -> io::Result<()> {
        let level = steps.div_euclid(STEPS_PER_LEVEL);
        let level = level.clamp(THREAD_PRIORITY_LOWEST, THREAD_PRIORITY_HIGHEST);
        self.with_handle(THREAD_SET_INFORMATION, |thread| {
            // SAFETY: the handle is open.
            check(unsafe { SetThreadPriority(thread, level) })
        })
    }

    /// Sets the name that debuggers show, as far as the system allows.
    pub(crate) fn set_name(self, name: &str) {
        let name: Vec<_> = name.encode_utf16().chain([0]).collect();
        let _ = self.with_handle(THREAD_SET_INFORMATION, |thread| {
            // SAFETY: the handle is open, and the name ends in a null.
            Ok(unsafe { SetThreadDescription(thread, name.as_ptr()) })
        });
    }

    pub(crate) fn processor_time(self) -> Option<Duration> {
        let [_, _, in_kernel, in_user_code] = self.with_handle(0, times).ok()?;
        Some(in_kernel + in_user_code)
    }

    /// The system's name for the thread, and how long ago it started.
    pub(crate) fn name_and_age(self) -> Option<(String, Duration)> {
        const FROM_1601_TO_1970: Duration = Duration::from_secs(11_644_473_600);

        let both = self.with_handle(0, |thread| Ok((name(thread), times(thread)?)));
        let (name, [creation, ..]) = both.ok()?;
        let now = SystemTime::UNIX_EPOCH.elapsed().ok()? + FROM_1601_TO_1970;
        Some((name, now.saturating_sub(creation)))
    }

    /// Lends a handle that allows queries, and `access`.
    fn with_handle<R>(
        self,
        access: u32,
        call: impl FnOnce(HANDLE) -> io::Result<R>,
    ) -> io::Result<R> {
        if self == Self::current() {
            // SAFETY: the call has no preconditions, and its handle needs no closing.
            return call(unsafe { GetCurrentThread() });
        }
        let access = access | THREAD_QUERY_LIMITED_INFORMATION;
        // SAFETY: the new handle is ours.
        let thread = unsafe { own(OpenThread(access, FALSE, self.0)) }?;
        // SAFETY: the handle is open.
        if unsafe { GetProcessIdOfThread(thread.as_raw_handle()) } != std::process::id() {
            return Err(io::Error::new(io::ErrorKind::NotFound, "the thread has ended"));
        }
        call(thread.as_raw_handle())
    }
}

/// Its creation and its exit, counted from 1601, and its time in the kernel and in user code.
fn times(thread: HANDLE) -> io::Result<[Duration; 4]> {
    let mut times = [FILETIME::default(); 4];
    let [creation, exit, kernel, user] = &mut times;
    // SAFETY: the system checks the handle, and the four are writable.
    check(unsafe { GetThreadTimes(thread, creation, exit, kernel, user) })?;
    let ticks =
        times.map(|time| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime));
    Ok(ticks.map(|ticks| Duration::from_nanos(ticks) * 100))
}

fn name(thread: HANDLE) -> String {
    let mut text = ptr::null_mut();
    // SAFETY: on success the system gives a string that ends in a null, for us to free.
    unsafe {
        if GetThreadDescription(thread, &mut text) < 0 {
            return String::new();
        }
        let length = (0..).take_while(|&at| *text.add(at) != 0).count();
        let name = String::from_utf16_lossy(std::slice::from_raw_parts(text, length));
        LocalFree(text.cast());
        name
    }
}

fn check(succeeded: windows_sys::core::BOOL) -> io::Result<()> {
    if succeeded == FALSE { Err(io::Error::last_os_error()) } else { Ok(()) }
}
