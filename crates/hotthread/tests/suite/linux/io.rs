//! The descriptors that carry interrupts, and what stands in for calls that a kernel lacks.

use std::fs::{self, File};
use std::io::{Read, Write, pipe};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener, UnixStream};
use std::time::Duration;

use hotthread::ThreadState::*;
use hotthread::io::Interruptible;
use rustix::process::Resource;
use rustix::time::{ClockId, clock_gettime};

use super::fork::in_child;
use super::set_soft_limit;
use super::system_calls::{FAIL, forbid};
use crate::io::*;
use crate::support::*;

fn entries(folder: &str) -> usize {
    fs::read_dir(folder).unwrap().count()
}

fn sleeps_so_far(task: &std::path::Path) -> u64 {
    let status = fs::read_to_string(task.join("status")).unwrap();
    let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
    count.unwrap().trim().parse().unwrap()
}

/// Blocks `count` readers of one socket, and then interrupts them one by one.
fn interrupt_each_of(count: usize, socket: &'static Interruptible<UnixStream>, meanwhile: fn()) {
    let read = move || assert_interrupted({ socket }.read(&mut [0]));
    let mut readers: Vec<_> = (0..count).map(|_| spawn_until(Waiting, read)).collect();
    meanwhile();
    while let Some(reader) = readers.pop() {
        reader.thread().interrupt();
        finish(reader);
        assert!(readers.iter().all(|other| other.thread().state() == Waiting));
    }
}

#[test]
fn many_readers_share_a_few_descriptors_and_give_them_back() {
    isolated("", || {
        set_soft_limit(Resource::Nofile, Some(512));
        let (near, _far) = UnixStream::pair().unwrap();
        let socket = leak(wrap(near));
        let before = entries("/proc/self/fd");
        interrupt_each_of(100, socket, || assert!(entries("/proc/self/fd") < 24));
        assert_eq!(entries("/proc/self/fd"), before);
    });
}

#[test]
fn readers_are_interrupted_in_a_process_that_is_out_of_descriptors() {
    isolated("", || {
        set_soft_limit(Resource::Nofile, Some(512));
        let (near, _far) = UnixStream::pair().unwrap();
        let socket = leak(wrap(near));
        let _all: Vec<_> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
        interrupt_each_of(20, socket, || ());
    });
}

#[test]
fn a_reader_that_is_held_at_a_safepoint_holds_up_no_other_reader() {
    isolated("", || {
        // So low that all threads share one descriptor.
        set_soft_limit(Resource::Nofile, Some(128));
        let runtime = leak(hotthread::vm::Runtime::new());
        let [(near, _far), (own, peer)] = [(); 2].map(|()| UnixStream::pair().unwrap());
        let mutator = spawn_until(Waiting, move || {
            let _attached = runtime.attach();
            assert_interrupted(wrap(near).read(&mut [0]));
        });
        std::thread::sleep(BRIEF);
        let stopped = runtime.stop_the_world();
        mutator.thread().interrupt();
        check_reader(&wrap(own), peer);
        drop(stopped);
        finish(mutator);
    });
}

#[test]
#[cfg(not(hotthread_qemu))] // qemu 7 aborts if the child starts a thread.
fn the_child_of_a_fork_has_its_own_descriptors() {
    isolated("", || {
        let (near, _far) = UnixStream::pair().unwrap();
        let socket = leak(wrap(near));
        assert_interruptible(|| { socket }.read(&mut [0]));
        let in_parent = spawn_until(Waiting, move || assert_interrupted({ socket }.read(&mut [0])));
        in_child(|| {
            // As a daemon does. Any use of an inherited number would now go astray.
            // SAFETY: the child ends without dropping or using what it inherited.
            (3..64).for_each(|fd| _ = unsafe { libc::close(fd) });
            let pairs = [(); 16].map(|()| UnixStream::pair().unwrap());
            check_reader(&wrap(&pairs[0].0), &pairs[0].1);
            for (near, far) in &pairs {
                let mut byte = [0];
                { near }.write_all(b"x").and_then(|()| { far }.read_exact(&mut byte)).unwrap();
                assert_eq!(&byte, b"x");
            }
        });
        in_parent.thread().interrupt();
        finish(in_parent);
    });
}

#[test]
fn a_blocked_reader_never_wakes_to_poll() {
    // Alone, as a thread that shares a descriptor is woken by others' interrupts.
    isolated("", || {
        let (reader, _writer) = pipe().unwrap();
        let mut reader = wrap(reader);
        let task = fs::canonicalize("/proc/thread-self").unwrap();
        let watch_and_interrupt = |thread: &hotthread::Thread| {
            eventually("it sleeps without a break", || {
                let before = sleeps_so_far(&task);
                std::thread::sleep(BRIEF * 20);
                sleeps_so_far(&task) == before
            });
            thread.interrupt();
        };
        assert_interrupted(once_blocked(watch_and_interrupt, || reader.read(&mut [0])));
    });
}

#[test]
#[cfg(not(hotthread_qemu))] // qemu has no seccomp.
fn a_kernel_without_pidfd_gets_one_thread_for_a_child() {
    isolated("", || {
        forbid(libc::SYS_pidfd_open, FAIL);
        let (mut child, before) = (process::shell(), entries("/proc/self/task"));
        for _ in 0..3 {
            assert_eq!(hotthread::process::wait_timeout(&mut child, BRIEF * 5).unwrap(), None);
        }
        assert_eq!(entries("/proc/self/task"), before + 1);
        hotthread::process::wait(&mut child).unwrap();
        process::check_child();
        eventually("the watchers end", || entries("/proc/self/task") == before);
    });
}

#[test]
#[cfg(not(hotthread_qemu))] // qemu has no seccomp.
fn pipes_work_without_the_flag_and_without_opening_them_again() {
    isolated("", || {
        for call in [libc::SYS_preadv2, libc::SYS_pwritev2, libc::SYS_openat] {
            forbid(call, FAIL);
            let (reader, writer) = pipe().unwrap();
            check_reader(&wrap(&reader), &writer);
            check_writer(&wrap(&writer), &reader);
        }
    });
}

fn own_address(purpose: &str) -> SocketAddr {
    SocketAddr::from_abstract_name(format!("hotthread-{purpose}-{}", std::process::id())).unwrap()
}

#[test]
fn a_connection_to_a_full_unix_listener_waits_for_room() {
    let address = own_address("listener");
    let listener = UnixListener::bind_addr(&address).unwrap();
    rustix::net::listen(&listener, 0).unwrap();
    let connect = |timeout| Interruptible::connect_unix_addr(&address, timeout);
    let _fills_the_queue = connect(None).unwrap();
    assert_interruptible(|| connect(None));
    assert_times_out(|| connect(Some(BRIEF)));
    once_blocked(|_| drop(listener.accept().unwrap()), || connect(None)).unwrap();
}

#[test]
fn a_send_to_a_full_unix_socket_does_not_spin() {
    let address = own_address("datagrams");
    let _receiver = UnixDatagram::bind_addr(&address).unwrap();
    let sender = wrap(UnixDatagram::unbound().unwrap());
    sender.set_write_timeout(Some(Duration::ZERO)).unwrap();
    while sender.send_to_addr(b"x", &address).is_ok() {}
    sender.set_write_timeout(Some(BRIEF * 20)).unwrap();
    let processor_time = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let before = processor_time();
    assert_times_out(|| sender.send_to_addr(b"x", &address));
    assert!(processor_time() - before < BRIEF * 5);
}
