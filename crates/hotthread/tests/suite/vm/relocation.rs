//! Monitors that move, in each state. Any touch of the old space kills the test's process.

use std::ptr;
use std::sync::atomic::AtomicPtr;

use hotthread::ThreadState::*;
use hotthread::{RawMonitor, ThreadState, WaitError, inspect};
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect};

use super::*;
use crate::heap::assert_no_leak;

const MONITORS: usize = 1024;
const BYTES: usize = MONITORS * size_of::<RawMonitor>();

/// An array of monitors in a mapping of its own.
struct Heap {
    runtime: Runtime,
    space: AtomicPtr<RawMonitor>,
}

fn zeroed_space() -> *mut RawMonitor {
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the mapping is a new one.
    unsafe { mmap_anonymous(ptr::null_mut(), BYTES, access, MapFlags::PRIVATE) }.unwrap().cast()
}

impl Heap {
    fn new() -> &'static Self {
        leak(Self { runtime: Runtime::new(), space: zeroed_space().into() })
    }

    fn at(&self, index: usize) -> *const RawMonitor {
        self.space.load(Relaxed).wrapping_add(index)
    }

    /// For calls that don't block.
    fn get(&self, index: usize) -> &RawMonitor {
        // SAFETY: it is mapped, and no caller keeps it across a safepoint.
        unsafe { &*self.at(index) }
    }

    fn enter(&self, index: usize) {
        // SAFETY: each move is followed by `relocate`.
        unsafe { RawMonitor::enter_raw(self.at(index)) }
    }

    fn wait(&self, index: usize) -> Result<(), WaitError> {
        // SAFETY: the same.
        unsafe { RawMonitor::wait_raw(self.at(index)) }
    }

    fn index_of(&self, monitor: *const RawMonitor) -> Option<usize> {
        let index = monitor.addr().checked_sub(self.at(0).addr())? / size_of::<RawMonitor>();
        (index < MONITORS).then_some(index)
    }

    /// Moves every monitor. The old space loses all access, and so is never mapped again.
    fn move_all(&self, stopped: &Stopped) {
        let (old, new) = (self.space.load(Relaxed), zeroed_space());
        // SAFETY: the world is stopped, and both spaces are ours.
        unsafe {
            new.copy_from_nonoverlapping(old, MONITORS);
            mprotect(old.cast(), BYTES, MprotectFlags::empty()).unwrap();
            stopped.relocate(|monitor| Some(new.add(self.index_of(monitor)?).cast_const()));
        }
        self.space.store(new, Relaxed);
    }

    fn collect(&self) {
        (0..2).for_each(|_| self.move_all(&stop(&self.runtime)));
    }

    /// Starts a mutator, and returns when it is blocked.
    fn spawn<T: Send + 'static>(
        &self,
        state: ThreadState,
        work: impl FnOnce(&Mutator) -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let handle = spawn_mutator(&self.runtime, work);
        await_state(handle.thread(), state);
        handle
    }

    /// A thread that holds a monitor two deep until it is unparked, and gives its depth then.
    fn holder(&'static self, index: usize) -> JoinHandle<usize> {
        self.spawn(Waiting, move |_| {
            earn_bias(|| visit(self.get(index)));
            (0..2).for_each(|_| self.enter(index));
            hotthread::park();
            unwind(self.get(index))
        })
    }

    fn entrant(&'static self, index: usize) -> JoinHandle<usize> {
        self.spawn(Blocked, move |_| (self.enter(index), unwind(self.get(index))).1)
    }

    fn waiter(&'static self, index: usize) -> JoinHandle<(Result<(), WaitError>, usize)> {
        self.spawn(Waiting, move |_| {
            (0..3).for_each(|_| self.enter(index));
            (self.wait(index), unwind(self.get(index)))
        })
    }
}

fn release(holder: JoinHandle<usize>) {
    holder.thread().unpark();
    assert_eq!(finish(holder), 2);
}

/// The calling thread is attached, and is the collector.
fn with_heap(body: impl Fn(&'static Heap)) {
    in_each_mode(|| {
        let heap = Heap::new();
        let _mutator = heap.runtime.attach();
        body(heap);
        assert!((0..8).all(|index| is_free(heap.get(index))));
    });
}

#[test]
fn idle_and_biased() {
    with_heap(|heap| {
        for index in 0..2 {
            earn_bias(|| visit(heap.get(index)));
        }
        heap.collect();
        heap.enter(0);
        assert!(!is_free(heap.get(0)) && is_free(heap.get(1)));
        assert_eq!(unwind(heap.get(0)), 1);
    });
}

#[test]
fn held_and_biased_or_revoked() {
    with_heap(|heap| {
        let holders = [0, 1].map(|index| heap.holder(index));
        assert!(!heap.get(1).try_enter());
        heap.collect();
        assert!(!heap.get(0).try_enter() && !heap.get(1).try_enter());
        let snapshot = inspect::snapshot();
        let holds = &snapshot.thread(holders[0].thread().id()).unwrap().holds;
        assert_eq!((holds[0].object.address, holds[0].count), (heap.at(0).addr() as u64, 2));
        holders.into_iter().for_each(release);
    });
}

#[test]
fn a_thousand_held_by_the_collector_itself() {
    with_heap(|heap| {
        (0..MONITORS).for_each(|index| heap.enter(index));
        heap.collect();
        (0..MONITORS).for_each(|index| heap.enter(index));
        heap.collect();
        (0..MONITORS).for_each(|index| assert_eq!(unwind(heap.get(index)), 2));
    });
}

#[test]
fn contended() {
    with_heap(|heap| {
        let holder = heap.holder(0);
        let entrants = [(); 3].map(|()| heap.entrant(0));
        heap.collect();
        std::thread::sleep(BRIEF);
        heap.collect();
        release(holder);
        assert_eq!(entrants.map(finish), [1; 3]);
    });
}

#[test]
fn reserved_for_a_stopped_thread() {
    with_heap(|heap| {
        for pause in [std::time::Duration::ZERO, BRIEF] {
            heap.enter(0);
            let entrants = [(); 3].map(|()| heap.entrant(0));
            std::thread::sleep(BRIEF);
            let stopped = stop(&heap.runtime);
            heap.get(0).exit().unwrap();
            // With and without time for them to leave the queue.
            std::thread::sleep(pause);
            heap.move_all(&stopped);
            drop(stopped);
            assert_eq!(entrants.map(finish), [1; 3]);
        }
    });
}

#[test]
fn an_entry_that_times_out_leaves_the_new_queue() {
    with_heap(|heap| {
        heap.enter(0);
        let timed = spawn_mutator(&heap.runtime, |_| {
            // SAFETY: each move is followed by `relocate`.
            unsafe { RawMonitor::enter_timeout_raw(heap.at(0), BRIEF) }
        });
        let patient = heap.entrant(0);
        eventually("it gives up", || (heap.collect(), !timed.thread().is_alive()).1);
        heap.get(0).exit().unwrap();
        assert_eq!((finish(timed), finish(patient)), (false, 1));
    });
}

#[test]
fn waited_on_notified_and_interrupted() {
    with_heap(|heap| {
        let [notified, interrupted, patient] = [(); 3].map(|()| heap.waiter(0));
        heap.collect();
        heap.enter(0);
        heap.get(0).notify().unwrap();
        interrupted.thread().interrupt();
        await_state(interrupted.thread(), Blocked);
        heap.collect();
        heap.get(0).exit().unwrap();
        assert_eq!(finish(notified), (Ok(()), 3));
        assert_eq!(finish(interrupted), (Err(WaitError::Interrupted), 3));

        heap.enter(0);
        let stopped = stop(&heap.runtime);
        heap.get(0).notify_all().unwrap();
        heap.get(0).exit().unwrap();
        heap.move_all(&stopped);
        drop(stopped);
        assert_eq!(finish(patient), (Ok(()), 3));
    });
}

#[test]
fn monitors_that_swap_places() {
    with_heap(|heap| {
        let owner_of = |index: usize| {
            heap.spawn(Waiting, move |_| {
                heap.enter(index);
                hotthread::park();
                [index, 1 - index].map(|index| unwind(heap.get(index)))
            })
        };
        let entrant_to = |index: usize| {
            heap.spawn(Blocked, move |_| (heap.enter(index), unwind(heap.get(1 - index))).1)
        };
        let (owners, entrants) = ([0, 1].map(owner_of), [0, 1].map(entrant_to));
        let stopped = stop(&heap.runtime);
        // SAFETY: the world is stopped, and each is where the other was.
        unsafe {
            ptr::swap(heap.at(0).cast_mut(), heap.at(1).cast_mut());
            stopped.relocate(|monitor| Some(heap.at(1 - heap.index_of(monitor)?)));
        }
        drop(stopped);
        for (owner, entrant) in owners.into_iter().zip(entrants) {
            owner.thread().unpark();
            assert_eq!((finish(owner), finish(entrant)), ([0, 1], 1));
        }
    });
}

#[test]
fn held_by_a_thread_that_uses_other_locks_in_native_code() {
    with_heap(|heap| {
        let (fixed, [is_native, done]) =
            (leak([(); 100].map(|()| RawMonitor::new())), [(); 2].map(|()| Gate::closed()));
        let native = spawn_mutator(&heap.runtime, |mutator| {
            (0..40).for_each(|index| (0..2).for_each(|_| heap.enter(index)));
            mutator.native(|| {
                is_native.open();
                while !done.is_open() {
                    fixed.iter().for_each(RawMonitor::enter);
                    fixed.iter().for_each(|monitor| assert_eq!(unwind(monitor), 1));
                }
            });
            (0..40).for_each(|index| assert_eq!(unwind(heap.get(index)), 2));
        });
        is_native.pass();
        (0..100).for_each(|_| heap.collect());
        done.open();
        finish(native);
    });
}

#[test]
fn held_by_a_thread_that_has_detached_or_ended() {
    with_heap(|heap| {
        let hold_and_detach = move |index: usize| {
            let _mutator = heap.runtime.attach();
            earn_bias(|| visit(heap.get(index)));
            (0..2).for_each(|_| heap.enter(index));
        };
        finish(hotthread::spawn(move || hold_and_detach(100)));
        let away = spawn_until(Waiting, move || {
            hold_and_detach(0);
            hotthread::park();
            let _mutator = heap.runtime.attach();
            unwind(heap.get(0))
        });
        heap.collect();
        assert!(!heap.get(0).try_enter() && !heap.get(100).try_enter());
        let dead = &inspect::snapshot().dead_owners[0];
        assert_eq!(dead.holds[0].object.address, heap.at(100).addr() as u64);
        release(away);
    });
}

#[test]
fn forward_is_asked_only_about_monitors_in_use_and_once() {
    with_heap(|heap| {
        (0..MONITORS).for_each(|index| visit(heap.get(index)));
        let (holder, entrant, waiter) = (heap.holder(3), heap.entrant(3), heap.waiter(5));
        let mut asked = Vec::new();
        // SAFETY: nothing moves.
        unsafe { stop(&heap.runtime).relocate(|old| (asked.push(heap.index_of(old)), None).1) };
        asked.sort_unstable();
        assert_eq!(asked, [Some(3), Some(5)]);
        release(holder);
        waiter.thread().interrupt();
        assert_eq!((finish(entrant), finish(waiter).1), (1, 3));
    });
}

#[test]
fn objects_that_die_leave_nothing_behind_even_if_locked() {
    with_heap(|heap| {
        let mut index = 0;
        assert_no_leak(2000, || {
            index = (index + 1) % MONITORS;
            heap.enter(index);
            // SAFETY: the caller is the only mutator, and the monitor is replaced by a new one.
            unsafe {
                RawMonitor::wait_timeout_raw(heap.at(index), std::time::Duration::from_nanos(1))
                    .unwrap();
                stop(&heap.runtime).relocate(|old| heap.index_of(old).map(|_| ptr::null()));
                heap.at(index).cast_mut().write_bytes(0, 1);
            }
        });
        assert!(inspect::snapshot().thread(hotthread::current().id()).unwrap().holds.is_empty());
    });
}
