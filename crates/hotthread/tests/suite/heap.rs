//! The suite's allocator, which counts, and the tests that read its counts.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};
use std::time::Duration;

use hotthread::{Builder, Monitor, RawMonitor, ReentrantMonitor, ThreadGroup, counters};

use crate::support::*;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);
/// Makes the allocator do what the docs rule out.
static USES_A_MONITOR: AtomicBool = AtomicBool::new(false);
thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

// SAFETY: each call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if USES_A_MONITOR.load(Relaxed) {
            visit(&RawMonitor::new());
        }
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE_BYTES.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise is the same.
        unsafe { System.dealloc(block, layout) }
    }
}

/// How often the calling thread allocates during `work`.
pub fn allocations(work: impl FnOnce()) -> u64 {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

/// Requires that `round`, once warmed up, leaves less than a byte behind on average, beside a fixed
/// allowance for threads that are still on their way out. It needs a process of its own.
#[track_caller]
pub fn assert_no_leak(rounds: usize, mut round: impl FnMut()) {
    const ALLOWANCE: isize = 8 << 10;
    (0..100).for_each(|_| round());
    let before = LIVE_BYTES.load(Relaxed);
    (0..rounds).for_each(|_| round());
    eventually("the memory is given back", || {
        LIVE_BYTES.load(Relaxed) - before < rounds as isize + ALLOWANCE
    });
}

#[test]
fn an_uncontended_lock_allocates_nothing() {
    in_each_mode(|| {
        let _ = hotthread::current();
        let (raw, typed, reentrant) =
            (RawMonitor::new(), Monitor::new(0), ReentrantMonitor::new(0));
        let nested = [const { Monitor::new(()) }; 16];
        let count = allocations(|| {
            // Enough to be granted a bias, in the mode that has them.
            (0..70_000).for_each(|_| visit(&raw));
            raw.enter();
            assert!(raw.try_enter() && raw.enter_timeout(HANG) && raw.holds_lock());
            raw.notify_all().unwrap();
            assert_eq!(unwind(&raw), 3);
            *typed.lock() += 1;
            *typed.lock_interruptibly().unwrap() += 1;
            drop((reentrant.lock(), reentrant.lock()));
            drop(nested.each_ref().map(Monitor::lock));
        });
        assert_eq!(count, 0);
        assert_eq!(allocations(|| drop(std::hint::black_box(Box::new(0)))), 1);
    });
}

#[test]
fn a_million_monitors_take_four_megabytes_even_after_waits() {
    isolated("", || {
        let monitors: Vec<_> = (0..1_000_000).map(|_| RawMonitor::new()).collect();
        assert_eq!(size_of_val(&*monitors), 4_000_000);
        let wait_on = |monitor: &RawMonitor| {
            monitor.enter();
            assert!(monitor.wait_timeout(Duration::from_nanos(1)).unwrap().timed_out());
            monitor.exit().unwrap();
        };
        wait_on(&RawMonitor::new());
        // `cargo xtask scale` waits on them all.
        assert_eq!(allocations(|| monitors.iter().step_by(20).for_each(wait_on)), 0);
        let counts = counters::read();
        assert_eq!((counts.inflations, counts.deflations), (50_001, 50_001));
    });
}

#[test]
fn threads_that_come_and_go_leave_nothing() {
    isolated("", || {
        let monitor = raw_monitor();
        assert_no_leak(many(1_000), || {
            finish(hotthread::spawn(|| visit(monitor)));
            elsewhere(|| visit(monitor));
        });
    });
}

#[test]
fn groups_and_unstarted_threads_leave_nothing() {
    isolated("", || {
        assert_no_leak(5_000, || {
            let group = ThreadGroup::new("outer").subgroup("inner");
            drop(Builder::new().group(group).on_panic(|_, _| ()).build(|| ()));
        });
    });
}

#[test]
fn a_long_lived_scope_forgets_its_ended_threads() {
    isolated("", || {
        hotthread::scope(|scope| {
            assert_no_leak(many(1_000), || scope.spawn(|| ()).join().unwrap())
        });
    });
}

#[test]
fn a_thread_gives_back_what_deep_nesting_took() {
    isolated("", || {
        finish(hotthread::spawn(|| ()));
        let before = LIVE_BYTES.load(Relaxed);
        finish(hotthread::spawn(|| {
            let monitors: Vec<_> = (0..20_000).map(Monitor::new).collect();
            drop(monitors.iter().map(Monitor::lock).collect::<Vec<_>>());
        }));
        assert!(LIVE_BYTES.load(Relaxed) - before < 16 << 10);
    });
}

#[test]
fn a_global_allocator_that_uses_a_monitor_is_told_why_not() {
    let output = in_own_process(
        |_| (),
        || {
            USES_A_MONITOR.store(true, Relaxed);
            drop(std::hint::black_box(Box::new(0)));
        },
    );
    assert!(!output.status.success());
    assert!(stderr(&output).contains("a global allocator can't use this library"), "{output:?}");
}
