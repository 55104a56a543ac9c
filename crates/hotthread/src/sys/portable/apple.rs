//! Threads on Apple's systems.

use std::ffi::CString;
use std::mem::MaybeUninit;
use std::time::Duration;
use std::{io, mem};

/// The default priority, in the middle of the default policy's range of 15 to 47.
const NORMAL: i32 = 31;

/// The system's names for a running thread. After its end, only those calls may be used that go by
/// the port, which the kernel checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct OsThread {
    pthread: libc::pthread_t,
    port: libc::mach_port_t,
    id: u64,
}

impl OsThread {
    pub(crate) fn current() -> Self {
        let mut id = 0;
        // SAFETY: the thread is the caller, and `id` is writable. The port needs no release.
        unsafe {
            let pthread = libc::pthread_self();
            libc::pthread_threadid_np(pthread, &mut id);
            Self { pthread, port: libc::pthread_mach_thread_np(pthread), id }
        }
    }

    /// The number that debuggers show.
    pub(crate) fn id(self) -> u64 {
        self.id
    }

    /// The thread's priority, in steps above normal.
    pub(crate) fn priority(self) -> i32 {
        self.schedule().map_or(0, |(_, parameters)| parameters.sched_priority - NORMAL)
    }

    /// Sets the thread's priority, in steps above normal. That takes it out of its
    /// quality-of-service class for good.
    pub(crate) fn set_priority(self, steps: i32) -> io::Result<()> {
        let (policy, mut parameters) = self.schedule()?;
        parameters.sched_priority = NORMAL + steps;
        // SAFETY: the thread is running, and the parameters are readable.
        check(unsafe { libc::pthread_setschedparam(self.pthread, policy, &parameters) })
    }

    fn schedule(self) -> io::Result<(libc::c_int, libc::sched_param)> {
        // SAFETY: all zeros is a valid value. The thread is running, and both places are writable.
        unsafe {
            let (mut policy, mut parameters) = (0, mem::zeroed());
            check(libc::pthread_getschedparam(self.pthread, &mut policy, &mut parameters))?;
            Ok((policy, parameters))
        }
    }

    /// Sets the name that debuggers show. The system lets a thread name only itself.
    pub(crate) fn set_name(self, name: &str) {
        let name = &name[..name.floor_char_boundary(libc::MAXTHREADNAMESIZE - 1)];
        if self == Self::current()
            && let Ok(name) = CString::new(name)
        {
            // SAFETY: it is a C string, within the limit.
            unsafe { libc::pthread_setname_np(name.as_ptr()) };
        }
    }

    pub(crate) fn native_priority(self) -> Option<i32> {
        Some(self.info()?.pth_priority)
    }

    pub(crate) fn processor_time(self) -> Option<Duration> {
        self.info().map(|info| Duration::from_nanos(info.pth_user_time + info.pth_system_time))
    }

    fn info(self) -> Option<libc::thread_extended_info> {
        let mut info = MaybeUninit::<libc::thread_extended_info>::zeroed();
        let (flavor, mut words) = (libc::THREAD_EXTENDED_INFO, libc::THREAD_EXTENDED_INFO_COUNT);
        // SAFETY: `info` has room for that many words, and all zeros is a valid value.
        unsafe {
            let code =
                libc::thread_info(self.port, flavor as _, info.as_mut_ptr().cast(), &mut words);
            (code == libc::KERN_SUCCESS).then(|| info.assume_init())
        }
    }
}

fn check(code: libc::c_int) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) }
}
