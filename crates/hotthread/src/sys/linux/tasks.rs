//! What the kernel tells about the threads of this process. Any of them may have just ended.

use std::time::Duration;

use rustix::fs::{Dir, Mode, OFlags};
use rustix::process::{Pid, getpriority_process};
use rustix::time::{ClockId, clock_gettime};

use super::OsThread;

impl OsThread {
    /// Every thread of the process, or none if `/proc` can't be read.
    pub(crate) fn all() -> Vec<Self> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let tasks = rustix::fs::open("/proc/self/task", flags, Mode::empty()).and_then(Dir::new);
        let entries = tasks.into_iter().flatten().map_while(Result::ok);
        let ids = entries.filter_map(|entry| entry.file_name().to_str().ok()?.parse().ok());
        ids.filter_map(Pid::from_raw).map(Self).collect()
    }

    /// How many threads the process has.
    pub(crate) fn count() -> Option<usize> {
        // The folder has two links of its own, and one for each thread.
        (rustix::fs::stat("/proc/self/task").ok()?.st_nlink as usize).checked_sub(2)
    }

    /// The number that debuggers and `top` show.
    pub(crate) fn id(self) -> u64 {
        self.0.as_raw_nonzero().get() as u64
    }

    /// The priority in the system's own terms: the nice value.
    pub(crate) fn native_priority(self) -> Option<i32> {
        getpriority_process(Some(self.0)).ok()
    }

    pub(crate) fn processor_time(self) -> Option<Duration> {
        // The kernel's name for a thread's clock, which `pthread_getcpuclockid` would give. That
        // call takes a `pthread_t`, and is undefined once the thread has ended.
        const SCHEDULER_CLOCK_OF_THREAD: libc::clockid_t = 0b110;
        let clock = !self.0.as_raw_nonzero().get() << 3 | SCHEDULER_CLOCK_OF_THREAD;
        let mut time = std::mem::MaybeUninit::uninit();
        // SAFETY: the call fills `time` if it succeeds.
        let time = unsafe {
            (libc::clock_gettime(clock, time.as_mut_ptr()) == 0).then(|| time.assume_init())?
        };
        Some(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }

    /// The system's name for the thread, and how long ago it started.
    pub(crate) fn name_and_age(self) -> Option<(String, Duration)> {
        let line = std::fs::read(format!("/proc/self/task/{}/stat", self.id())).ok()?;
        let (name, start_ticks) = parse_stat(&String::from_utf8_lossy(&line))?;
        let start =
            Duration::from_secs(start_ticks) / rustix::param::clock_ticks_per_second() as u32;
        let uptime = Duration::try_from(clock_gettime(ClockId::Boottime)).ok()?;
        Some((name, uptime.saturating_sub(start)))
    }
}

/// Fields 2 and 22 of proc_pid_stat(5). The name may itself have spaces and parentheses.
fn parse_stat(line: &str) -> Option<(String, u64)> {
    let (name, from_third) = line.split_once('(')?.1.rsplit_once(')')?;
    Some((name.to_owned(), from_third.split_whitespace().nth(22 - 3)?.parse().ok()?))
}
