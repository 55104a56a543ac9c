//! Linux: futexes, membarrier and nice values.

#[cfg(feature = "stacks")]
mod modules;
mod spawn;
#[cfg(all(feature = "stacks", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod stacks;
mod tasks;

use std::io;
use std::num::{NonZeroU32, NonZeroU64};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering, compiler_fence};
use std::time::Duration;

use rustix::process::{Pid, getpid, getpriority_process, setpriority_process};
use rustix::thread::{self, MembarrierCommand, futex, membarrier};
use rustix::time::Timespec;

#[cfg(all(feature = "stacks", not(any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub(crate) use crate::sys::trace::{NoPerch as Perch, NoSampler as Sampler};
#[cfg(feature = "stacks")]
pub(crate) use modules::loaded_modules;
pub(crate) use spawn::spawn;
#[cfg(all(feature = "stacks", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) use stacks::{Perch, Sampler};
pub(crate) use std::thread::yield_now;

use crate::sys::first_use::Memo;
pub(super) use crate::sys::unix::Key;
pub(crate) use crate::sys::unix::{at_fork, at_thread_exit};
use crate::sys::{Moment, Precision};

const NANOS_PER_SECOND: u64 = 1_000_000_000;

#[inline]
pub(super) fn monotonic_nanos() -> u64 {
    // Not through rustix, which makes a real system call in a statically linked program.
    let mut now = libc::timespec::default();
    // SAFETY: `now` is writable. With that and this clock, the call can't fail.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * NANOS_PER_SECOND + now.tv_nsec as u64
}

/// Sleeps while `word` is `expected`, until [`wake`] or `deadline`. It may return for no reason.
pub(crate) fn wait(word: &AtomicU32, expected: u32, deadline: Moment, precision: Precision) {
    /// Past this, the default slack of 50 µs isn't worth three system calls.
    const SLACK_MATTERS: Duration = Duration::from_millis(250);

    let timeout = (deadline != Moment::NEVER).then(|| Timespec {
        // The clamp suits 32-bit kernels, and is 68 years after boot.
        tv_sec: (deadline.to_bits() / NANOS_PER_SECOND).min(i32::MAX as u64) as _,
        tv_nsec: (deadline.to_bits() % NANOS_PER_SECOND) as _,
    });
    let _slack = (precision == Precision::Exact
        && timeout.is_some()
        && deadline.since(Moment::now()) < SLACK_MATTERS)
        .then(NoTimerSlack::begin);
    // The bitset form takes an absolute time on the monotonic clock. Its errors (timed out,
    // signalled, word changed) all mean "look again".
    let _ = futex::wait_bitset(
        word,
        futex::Flags::PRIVATE,
        expected,
        timeout.as_ref(),
        NonZeroU32::MAX,
    );
}

/// Wakes the thread that sleeps on `word`.
pub(crate) fn wake(word: &AtomicU32) {
    let _ = futex::wake(word, futex::Flags::PRIVATE, 1);
}

/// Takes away the calling thread's timer slack, and gives it back when dropped.
struct NoTimerSlack(Option<NonZeroU64>);

impl NoTimerSlack {
    fn begin() -> Self {
        let usual = thread::current_timer_slack().ok().and_then(NonZeroU64::new);
        if usual.is_some() {
            // Zero would mean "the default".
            let _ = thread::set_current_timer_slack(Some(NonZeroU64::MIN));
        }
        Self(usual)
    }
}

impl Drop for NoTimerSlack {
    fn drop(&mut self) {
        if self.0.is_some() {
            let _ = thread::set_current_timer_slack(self.0);
        }
    }
}

#[inline(always)]
pub(super) fn light_fence() {
    compiler_fence(Ordering::SeqCst);
}

pub(super) fn heavy_fence() -> io::Result<()> {
    Ok(membarrier(MembarrierCommand::PrivateExpedited)?)
}

/// The registration lasts through a fork.
pub(super) fn register_heavy_fence() -> io::Result<()> {
    membarrier(MembarrierCommand::RegisterPrivateExpedited)?;
    // A sandbox can allow one command and refuse another.
    heavy_fence()
}

/// With several threads, the kernel waits for an RCU grace period: 10 to 20 ms.
pub(super) fn heavy_fence_registers_quickly() -> bool {
    OsThread::count() == Some(1)
}

/// Whether another thread of this process can run while the caller spins.
#[inline]
pub(crate) fn is_multiprocessor() -> bool {
    // The main thread's set, as the caller may be one of several that are pinned to a core each.
    static PROCESSORS: Memo = Memo::new();
    let count = || thread::sched_getaffinity(Some(getpid())).map_or(2, |set| set.count() as usize);
    PROCESSORS.get(count) > 1
}

/// The system's name for a running thread. It must not be used after that thread has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct OsThread(Pid);

/// The nice value that stands for normal priority: the main thread's, before we changed any.
static NORMAL_NICE: LazyLock<i32> =
    LazyLock::new(|| getpriority_process(Some(getpid())).unwrap_or(0));

impl OsThread {
    /// Whether a new thread is sure to begin with its starter's priority.
    pub(crate) const INHERITS_PRIORITY: bool = true;

    pub(crate) fn current() -> Self {
        Self(thread::gettid())
    }

    /// The thread's priority, in steps above normal.
    pub(crate) fn priority(self) -> i32 {
        getpriority_process(Some(self.0)).map_or(0, |nice| *NORMAL_NICE - nice)
    }

    /// Sets the thread's priority, in steps above normal.
    pub(crate) fn set_priority(self, steps: i32) -> io::Result<()> {
        // On Linux a nice value belongs to one thread, and the kernel clamps it to its range.
        Ok(setpriority_process(Some(self.0), *NORMAL_NICE - steps)?)
    }

    /// Sets the name that debuggers and `top` show, as far as the system allows.
    pub(crate) fn set_name(self, name: &str) {
        const LONGEST: usize = 15;
        let name = &name[..name.floor_char_boundary(LONGEST)];
        let _ = std::fs::write(format!("/proc/self/task/{}/comm", self.0.as_raw_nonzero()), name);
    }
}
