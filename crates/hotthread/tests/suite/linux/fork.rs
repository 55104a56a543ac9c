//! The child of a fork, in which all other threads have vanished.

use std::assert_matches;
use std::panic::{AssertUnwindSafe, catch_unwind};

use hotthread::ThreadState::*;
use hotthread::vm::Runtime;
use hotthread::{JoinError, Priority, ThreadGroup, current};
use rustix::process::{Pid, WaitOptions, getpriority_process, waitpid};

use crate::support::*;
use crate::vm::{Poller, stop};
use crate::wait::{End, notify, waiter};

/// Runs `body` in a child, and requires it to succeed.
pub fn in_child(body: impl FnOnce()) {
    // SAFETY: the C library's allocator works in a child, which ends without returning.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: no memory is involved. The signal ends a child that hangs.
        unsafe { libc::alarm(HANG.as_secs() as u32) };
        let has_failed = catch_unwind(AssertUnwindSafe(body)).is_err();
        // SAFETY: the process ends.
        unsafe { libc::_exit(has_failed.into()) }
    }
    let child = Pid::from_raw(child).unwrap();
    let (_, status) = waitpid(Some(child), WaitOptions::empty()).unwrap().unwrap();
    assert_eq!(status.exit_status(), Some(0), "{status:?}");
}

#[test]
#[cfg(not(hotthread_qemu))] // qemu 7 aborts if the child starts a thread.
fn vanished_threads_count_as_ended_and_new_ones_work() {
    in_each_mode(|| {
        let mut parked = Some(spawn_until(Waiting, hotthread::park));
        in_child(|| {
            assert_eq!(ThreadGroup::root().threads(), [current()]);
            let parked = parked.take().unwrap();
            assert_eq!(parked.thread().state(), Terminated);
            assert_matches!(parked.join(), Err(JoinError::Panicked(_)));
            hotthread::join_non_daemon().unwrap();

            let monitor = raw_monitor();
            let waiter = waiter(monitor);
            notify(monitor);
            assert_eq!(finish(waiter), End::Notified);
        });
        let parked = parked.unwrap();
        parked.thread().unpark();
        finish(parked);
    });
}

#[test]
#[cfg(not(hotthread_qemu))] // qemu 7 aborts if the child starts a thread.
fn the_forking_threads_monitors_pass_over_vanished_waiters_and_entrants() {
    in_each_mode(|| {
        let monitor = raw_monitor();
        let [notified, waiting] = [(); 2].map(|()| waiter(monitor));
        monitor.enter();
        let entrant = spawn_until(Blocked, || visit(monitor));
        monitor.notify().unwrap();
        std::thread::sleep(BRIEF);
        in_child(|| {
            assert_eq!(unwind(monitor), 1);
            let waiter = waiter(monitor);
            notify(monitor);
            assert_eq!(finish(waiter), End::Notified);
        });
        monitor.notify().unwrap();
        monitor.exit().unwrap();
        finish(entrant);
        assert_eq!([notified, waiting].map(finish), [End::Notified; 2]);
    });
}

#[test]
#[cfg(not(hotthread_qemu))] // qemu 7 aborts if the child starts a thread.
fn nobody_inherits_a_vanished_threads_lock_but_its_idle_bias_is_revoked() {
    in_each_mode(|| {
        let monitors = leak(std::sync::OnceLock::new());
        spawn_until(Waiting, || {
            monitors.get_or_init(|| [raw_monitor(), raw_monitor()])[0].enter();
            hotthread::park();
        });
        let [held, idle] = *monitors.wait();
        in_child(|| {
            for _ in 0..10 {
                assert!(!finish(hotthread::spawn(|| held.holds_lock() || held.try_enter())));
            }
            assert!(!held.enter_timeout(BRIEF) && idle.try_enter());
        });
    });
}

#[test]
#[cfg(not(hotthread_portable))] // That back end refuses priorities.
fn a_child_changes_its_own_priority_and_not_its_parents() {
    isolated("", || {
        let (me, normal) = (current(), getpriority_process(None).unwrap());
        in_child(|| {
            me.set_priority(Priority::MIN).unwrap();
            assert_eq!(getpriority_process(None).unwrap(), (normal + 4).min(19));
        });
        assert_eq!(getpriority_process(None).unwrap(), normal);
    });
}

#[test]
#[cfg(not(hotthread_qemu))] // qemu 7 aborts if the child starts a thread.
fn a_fork_amid_busy_threads_finds_no_lock_of_the_librarys_taken() {
    isolated("", || {
        let (me, busy) = (current(), raw_monitor());
        let running = [(); 2].map(|()| {
            let began = Gate::closed();
            hotthread::spawn(|| {
                loop {
                    visit(busy);
                    assert!(ThreadGroup::new("busy").threads().is_empty());
                    began.open();
                }
            });
            began
        });
        running.iter().for_each(|began| began.pass());
        for _ in 0..20 {
            in_child(|| {
                assert_eq!(ThreadGroup::root().threads(), std::slice::from_ref(&me));
                finish(hotthread::spawn(|| visit(raw_monitor())));
            });
        }
    });
}

#[test]
#[cfg(not(hotthread_qemu))] // qemu 7 aborts if the child starts a thread.
fn a_runtime_forgets_vanished_mutators() {
    in_each_mode(|| {
        let runtime = Runtime::new();
        let (poller, mutator) = (Poller::start(&runtime), runtime.attach());
        in_child(|| {
            assert_eq!(stop(&runtime).members(), [mutator.member().clone()]);
            let poller = Poller::start(&runtime);
            drop(stop(&runtime));
            poller.end();
        });
        poller.end();
    });
}

#[test]
#[cfg(not(hotthread_qemu))] // qemu 7 aborts if the child starts a thread.
fn a_vanished_threads_stop_is_called_off_and_the_survivors_is_kept() {
    isolated("", || {
        let runtime = Runtime::new();
        let (mutator, theirs) = (runtime.attach(), runtime.clone());
        // No safepoint comes between this request and the fork.
        let stopper = spawn_until(Waiting, move || drop(theirs.stop_the_world()));
        in_child(|| {
            mutator.poll();
            drop(stop(&runtime));
        });
        finish(stopper);

        let mut stopped = Some(stop(&runtime));
        in_child(|| {
            assert!(elsewhere(|| runtime.stop_the_world_timeout(BRIEF)).is_err());
            stopped.take();
            drop(stop(&runtime));
        });
    });
}
