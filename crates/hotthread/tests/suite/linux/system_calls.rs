//! What the library asks of the kernel, and what it does when a sandbox says no.

use std::ffi::c_long;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, ptr};

use hotthread::ThreadState::*;
use hotthread::{Builder, Options, RawMonitor, counters, current, sleep, yield_now};
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use rustix::thread::gettid;

use crate::support::*;

const KILL: u32 = libc::SECCOMP_RET_KILL_PROCESS;
pub const FAIL: u32 = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;

/// Has a system call of this thread, and of those that it starts, end in `verdict`.
pub fn forbid(call: c_long, verdict: u32) {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, call as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, verdict),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true).unwrap();
    let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
    // SAFETY: the program and its steps outlive the call, which copies them.
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program) }, 0);
}

/// Locks often enough to be offered the heavy fence and a bias, and then blocks another thread.
fn lock_hard_and_contend() {
    let monitor = leak(RawMonitor::new());
    (0..140_000).for_each(|_| visit(monitor));
    monitor.enter();
    let entrant = hotthread::spawn(|| visit(monitor));
    eventually("it is asleep", || counters::read().sleeps > 0);
    monitor.exit().unwrap();
    finish(entrant);
    assert_eq!(counters::read().biases, 0);
}

#[test]
#[cfg(not(hotthread_qemu))] // qemu has no seccomp.
fn real_fences_are_used_where_membarrier_fails() {
    for options in ["heavy_fence=on", "heavy_fence=auto"] {
        isolated(options, || {
            forbid(libc::SYS_membarrier, FAIL);
            lock_hard_and_contend();
        });
    }
}

#[test]
#[cfg(not(hotthread_qemu))] // qemu has no seccomp.
fn membarrier_is_never_called_once_switched_off() {
    // By the variable, or else by code alone.
    for options in ["heavy_fence=off", ""] {
        isolated(options, || {
            forbid(libc::SYS_membarrier, KILL);
            if std::env::var("HOTTHREAD_OPTIONS").unwrap().is_empty() {
                "heavy_fence=off".parse::<Options>().unwrap().apply().unwrap();
            }
            lock_hard_and_contend();
        });
    }
}

#[test]
#[cfg(not(any(hotthread_qemu, hotthread_portable)))] // It needs seccomp and that fence.
fn a_heavy_fence_that_is_withdrawn_ends_the_process_with_advice() {
    let withdraw = || {
        let biased = raw_monitor();
        forbid(libc::SYS_membarrier, FAIL);
        is_free(biased);
    };
    let output = in_own_process(|command| _ = command.env("HOTTHREAD_OPTIONS", BIASED), withdraw);
    assert_eq!(output.status.signal(), Some(libc::SIGABRT));
    assert!(stderr(&output).contains("HOTTHREAD_OPTIONS=heavy_fence=off"));
}

/// Whether `call` yields to the kernel under these options.
fn yields(options: &str, call: fn()) -> bool {
    let prepare =
        |command: &mut std::process::Command| _ = command.env("HOTTHREAD_OPTIONS", options);
    let status = in_own_process(prepare, || (forbid(libc::SYS_sched_yield, KILL), call()).0).status;
    assert!(status.success() || status.signal() == Some(libc::SIGSYS), "{status}");
    !status.success()
}

#[test]
#[cfg(not(hotthread_qemu))] // qemu has no seccomp.
fn a_yield_reaches_the_kernel_unless_switched_off() {
    assert!(yields("", yield_now) && !yields("yield=nothing", yield_now));
}

#[test]
#[cfg(not(hotthread_qemu))] // qemu has no seccomp.
fn a_zero_sleep_is_a_yield_whatever_a_yield_does() {
    for options in ["", "yield=nothing"] {
        assert!(yields(options, || sleep(Duration::ZERO).unwrap()));
    }
}

#[test]
#[cfg(not(hotthread_qemu))] // The kernel shows qemu's calls, not ours.
fn no_timed_call_depends_on_the_wall_clock() {
    for call in crate::interrupt::timed_calls() {
        let id = leak(std::sync::OnceLock::new());
        let blocked = hotthread::spawn(|| (id.get_or_init(gettid), call(HANG)).1);
        let path = format!("/proc/self/task/{}/syscall", id.wait().as_raw_nonzero());
        eventually("it is in a timed futex wait", || {
            // The call's number, and then the futex, operation, value and timeout.
            let line = fs::read_to_string(&path).unwrap();
            let fields: Vec<_> = line.split(' ').collect();
            let is_timed = fields[0] == libc::SYS_futex.to_string() && fields[4] != "0x0";
            let operation = || i32::from_str_radix(&fields[2][2..], 16).unwrap();
            assert!(!is_timed || operation() & libc::FUTEX_CLOCK_REALTIME == 0, "{line}");
            is_timed
        });
        blocked.thread().interrupt();
        assert!(finish(blocked).is_err());
    }
}

#[test]
fn a_signal_ends_no_call_early() {
    static HANDLED: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn handle(_: libc::c_int) {
        HANDLED.fetch_add(1, Relaxed);
    }
    isolated("", || {
        // SAFETY: zero is a valid action, without `SA_RESTART`; the handler only counts.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = handle as *const () as usize;
            assert_eq!(libc::sigaction(libc::SIGUSR1, &action, ptr::null_mut()), 0);
        }
        for call in crate::interrupt::timed_calls() {
            let (id, done) = (leak(std::sync::OnceLock::new()), Gate::closed());
            let blocked = hotthread::spawn(|| {
                // SAFETY: no memory is involved.
                id.get_or_init(|| unsafe { libc::pthread_self() } as usize);
                (call(HANG), done.pass()).0
            });
            eventually("it blocks", || blocked.thread().state() != Runnable);
            for _ in 0..5 {
                let handled = HANDLED.load(Relaxed);
                // SAFETY: the thread can't end before the gate opens.
                assert_eq!(unsafe { libc::pthread_kill(*id.wait() as _, libc::SIGUSR1) }, 0);
                eventually("the signal is handled", || HANDLED.load(Relaxed) > handled);
            }
            blocked.thread().interrupt();
            done.open();
            assert!(finish(blocked).is_err());
        }
    });
}

#[test]
fn a_sleep_gives_the_timer_slack_back() {
    let slack = std::num::NonZeroU64::new(123_456);
    rustix::thread::set_current_timer_slack(slack).unwrap();
    sleep(BRIEF).unwrap();
    assert_eq!(rustix::thread::current_timer_slack(), Ok(123_456));
}

#[test]
#[cfg(not(hotthread_portable))] // POSIX can't rename a thread.
fn the_system_sees_as_much_of_a_name_as_fits() {
    let shown = || fs::read("/proc/thread-self/comm").unwrap();
    let named = Builder::new().name("a-name-that-is-too-long").spawn(move || {
        let first = shown();
        current().set_name("éééééééééé");
        [first, shown()]
    });
    assert_eq!(finish(named.unwrap()), ["a-name-that-is-\n", "ééééééé\n"].map(str::as_bytes));
}

#[test]
fn the_library_starts_no_thread_opens_nothing_and_handles_no_signal() {
    isolated(BIASED, || {
        let footprint = || {
            let status = fs::read_to_string("/proc/self/status").unwrap();
            let lines =
                status.lines().filter(|l| l.starts_with("Threads") || l.starts_with("SigCgt"));
            (lines.collect::<String>(), fs::read_dir("/proc/self/fd").unwrap().count())
        };
        let before = footprint();
        let monitor = raw_monitor();
        let waiter = crate::wait::waiter(monitor);
        waiter.thread().interrupt();
        finish(waiter);
        eventually("all is as before", || footprint() == before);
    });
}

#[test]
fn the_next_owner_can_unmap_a_monitor_while_the_last_is_still_leaving() {
    in_each_mode(|| {
        let (protection, length) = (ProtFlags::READ | ProtFlags::WRITE, size_of::<RawMonitor>());
        for round in 0..many(150) {
            // SAFETY: a new mapping at an address of the kernel's choice.
            let page =
                unsafe { mmap_anonymous(ptr::null_mut(), length, protection, MapFlags::PRIVATE) };
            // SAFETY: zeros are a new monitor, and each thread's last use of it is its exit.
            let monitor = unsafe { &*page.unwrap().cast::<RawMonitor>() };
            if round == 0 {
                earn_bias(|| visit(monitor));
            }
            monitor.enter();
            let began = Gate::closed();
            let next = hotthread::spawn(move || {
                began.open();
                // Spinning meets the fast exit, and blocking meets the slow one.
                while round % 2 == 0 && monitor.is_locked() {}
                visit(monitor);
                // SAFETY: the other thread has let go, and so have we.
                unsafe { munmap(ptr::from_ref(monitor).cast_mut().cast(), length) }.unwrap();
            });
            began.pass();
            monitor.exit().unwrap();
            finish(next);
        }
    });
}
