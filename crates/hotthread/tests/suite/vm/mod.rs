//! Safepoints, handshakes, hooks and monitors that move.

mod blocking;
mod handshakes;
mod hooks;
mod members;
#[cfg(unix)]
mod relocation;
mod stops;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hotthread::vm::{Mutator, Runtime, Stopped};
use hotthread::{Builder, JoinHandle, Thread};

use crate::support::*;

#[test]
fn the_example_balances_its_books_while_its_heap_moves() {
    let moved = regex_lite::Regex::new(r"(?s)books balance.* moved [1-9]\d* monitors").unwrap();
    eventually("a run is long enough to collect", || {
        let mut example = crate::built::example("moving_heap");
        let output = example.args(["--threads", "6", "--for", "300ms"]).output().unwrap();
        assert!(output.status.success(), "{}", stderr(&output));
        moved.is_match(&String::from_utf8_lossy(&output.stdout))
    });
}

/// Spawns a thread, and returns once it has attached.
pub fn spawn_mutator<T: Send + 'static>(
    runtime: &Runtime,
    work: impl FnOnce(&Mutator) -> T + Send + 'static,
) -> JoinHandle<T> {
    let (runtime, attached) = (runtime.clone(), Gate::closed());
    let part = move || {
        let mutator = runtime.attach();
        attached.open();
        work(&mutator)
    };
    let handle = Builder::new().name("mutator").spawn(part).unwrap();
    attached.pass();
    handle
}

/// A stop that must succeed.
#[track_caller]
pub fn stop(runtime: &Runtime) -> Stopped {
    runtime.stop_the_world_timeout(HANG).unwrap()
}

/// Requires that `thread` keeps the world from stopping.
#[track_caller]
fn assert_holds_up(runtime: &Runtime, thread: &Thread) {
    let late = in_full(|| runtime.stop_the_world_timeout(BRIEF)).unwrap_err();
    assert!(late.threads().contains(thread), "{late}");
}

/// Requires that `gate` stays closed for a while.
#[track_caller]
fn assert_stays_closed(gate: &Gate) {
    std::thread::sleep(BRIEF);
    assert!(!gate.is_open(), "the thread ran on");
}

/// A mutator that counts and polls.
pub struct Poller {
    steps: &'static AtomicU64,
    handle: JoinHandle<()>,
}

impl Poller {
    pub fn start(runtime: &Runtime) -> Self {
        let steps = leak(AtomicU64::new(0));
        let handle = spawn_mutator(runtime, |mutator| {
            while !hotthread::interrupted() {
                steps.fetch_add(1, Relaxed);
                mutator.poll();
                std::thread::yield_now();
            }
        });
        Self { steps, handle }
    }

    pub fn thread(&self) -> &Thread {
        self.handle.thread()
    }

    #[track_caller]
    pub fn assert_runs(&self) {
        let before = self.steps.load(Relaxed);
        eventually("the thread runs", || self.steps.load(Relaxed) > before + 1);
    }

    #[track_caller]
    fn assert_stands_still(&self) {
        let before = self.steps.load(Relaxed);
        std::thread::sleep(BRIEF);
        assert_eq!(self.steps.load(Relaxed), before, "the thread ran on");
    }

    pub fn end(self) {
        self.thread().interrupt();
        finish(self.handle);
    }
}
