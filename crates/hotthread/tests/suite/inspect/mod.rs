//! Snapshots, deadlocks, stacks and the forms of a dump.
//!
//! A test that leaves a deadlock behind, or asserts that there is none, has a process of its own.

mod deadlocks;
// qemu 7 aborts if the child of a fork starts a thread.
#[cfg(all(unix, not(hotthread_qemu)))]
mod fork;
mod formats;
mod readers;
mod snapshots;
mod stacks;

use std::sync::{Arc, Barrier};

use hotthread::inspect::{self, Deadlock, ThreadInfo};
use hotthread::{Builder, Monitor, Thread, ThreadState};

use crate::support::await_state;

fn start(name: &str, body: impl FnOnce() + Send + 'static) -> Thread {
    Builder::new().name(name).spawn(body).unwrap().thread().clone()
}

/// Starts a thread, and waits until it is in `state`.
fn start_until(name: &str, state: ThreadState, body: impl FnOnce() + Send + 'static) -> Thread {
    let thread = start(name, body);
    await_state(&thread, state);
    thread
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn info(thread: &Thread) -> ThreadInfo {
    inspect::snapshot().thread(thread.id()).expect("a live thread is listed").clone()
}

struct Fork;

/// Deadlocks threads with these names, each of which holds its own monitor and wants the next.
fn ring(names: &[&str]) -> (Vec<Thread>, Vec<&'static Monitor<Fork>>) {
    let forks: Vec<_> = names.iter().map(|_| leak(Monitor::new(Fork))).collect();
    let seated = Arc::new(Barrier::new(names.len()));
    let sit = |(seat, name): (usize, &&str)| {
        let (left, right, seated) = (forks[seat], forks[(seat + 1) % forks.len()], seated.clone());
        start(name, move || {
            let _left = left.lock();
            seated.wait();
            let _right = right.lock();
        })
    };
    let threads: Vec<_> = names.iter().enumerate().map(sit).collect();
    threads.iter().for_each(|thread| await_state(thread, ThreadState::Blocked));
    (threads, forks)
}

/// Each deadlock as `a>b b>a | c`: its waits, and who is stuck behind it.
fn outline(deadlocks: &[Deadlock]) -> Vec<String> {
    let of = |deadlock: &Deadlock| {
        let links = deadlock.links.iter().map(|l| format!("{}>{}", l.waiter.name, l.blocker.name));
        let behind = deadlock.stuck_behind.iter().map(|thread| format!("| {}", thread.name));
        links.chain(behind).collect::<Vec<_>>().join(" ")
    };
    deadlocks.iter().map(of).collect()
}
