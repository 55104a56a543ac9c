//! Each way to enter a monitor, when it succeeds. No peer can be interrupted, so theirs is `lock`.

use std::cell::RefCell;
use std::hint::black_box;
use std::ops::DerefMut;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::{LONG, Object, spelled};
use crate::harness::crew::Crew;
use crate::harness::{Padded, Sample, Trial};
use crate::row::{Group, Param, Row};

pub fn alone() -> Group {
    let rows = attempts().into_iter().chain(blocking());
    let rows = rows.map(|row| row.param(Param::threads(1)).millis(10));
    Group::wide("entries", "Ways to enter a free monitor", rows)
}

pub fn contended() -> Group {
    let rows = blocking().into_iter().map(|row| {
        let name = format!("fight-{}", row.name).leak();
        Row { name, ..row }.param(Param::thread_counts([2, 8])).millis(25)
    });
    Group::wide("contended-entries", "Ways to enter a contended monitor", rows)
}

/// The entries that never wait. Rivals try again at once.
fn attempts() -> Vec<Row> {
    vec![
        Row::new(
            "try-lock",
            "Monitor::try_lock",
            spelled!(|trial|
                [Hotthread] => enter(trial, |m: &lib::Monitor<u64>| m.try_lock().map(add)),
                [Std] => enter(trial, |m: &lib::Mutex<u64>| m.try_lock().ok().map(add)),
                [ParkingLot13, ParkingLot12, Usync] =>
                    enter(trial, |m: &lib::Mutex<u64>| m.try_lock().map(add)),
            ),
        ),
        Row::new(
            "reentrant-try",
            "ReentrantMonitor::try_lock",
            spelled!(|trial|
                [Hotthread] => enter(trial, |m: &lib::ReentrantMonitor<u64>| {
                    m.try_lock().map(|guard| add(guard.borrow_mut()))
                }),
                [ParkingLot13, ParkingLot12, Usync] =>
                    enter(trial, |m: &lib::ReentrantMutex<RefCell<u64>>| {
                        m.try_lock().map(|guard| add(guard.borrow_mut()))
                    }),
            ),
        ),
        Row::new(
            "raw-try",
            "RawMonitor::try_enter and exit",
            spelled!(|trial|
                [Hotthread] =>
                    enter(trial, |o: &Object| o.header.try_enter().then(|| add_and_exit(o))),
                [ParkingLot13, ParkingLot12, Usync] =>
                    enter(trial, |m: &lib::ReentrantMutex<AtomicU64>| {
                        m.try_lock().map(|count| add_plainly(&count))
                    }),
            ),
        ),
    ]
}

fn blocking() -> Vec<Row> {
    let deadline = Instant::now() + 24 * LONG;
    vec![
        Row::new(
            "lock-timeout",
            "Monitor::lock_timeout",
            spelled!(|trial|
                [Hotthread] => enter(trial, |m: &lib::Monitor<u64>| m.lock_timeout(LONG).map(add)),
                [ParkingLot13, ParkingLot12] =>
                    enter(trial, |m: &lib::Mutex<u64>| m.try_lock_for(LONG).map(add)),
            ),
        ),
        Row::new(
            "lock-until",
            "Monitor::lock_until",
            spelled!(|trial|
                [Hotthread] =>
                    enter(trial, |m: &lib::Monitor<u64>| m.lock_until(deadline).map(add)),
                [ParkingLot13, ParkingLot12] =>
                    enter(trial, |m: &lib::Mutex<u64>| m.try_lock_until(deadline).map(add)),
            ),
        ),
        Row::new(
            "lock-interruptibly",
            "Monitor::lock_interruptibly",
            spelled!(|trial|
                [Hotthread] =>
                    enter(trial, |m: &lib::Monitor<u64>| m.lock_interruptibly().ok().map(add)),
                [Std] => enter(trial, |m: &lib::Mutex<u64>| m.lock().ok().map(add)),
                [ParkingLot13, ParkingLot12, Usync] =>
                    enter(trial, |m: &lib::Mutex<u64>| Some(add(m.lock()))),
            ),
        ),
        Row::new(
            "lock-both",
            "Monitor::lock_interruptibly_timeout",
            spelled!(|trial|
                [Hotthread] => enter(trial, |m: &lib::Monitor<u64>| {
                    m.lock_interruptibly_timeout(LONG).ok()?.map(add)
                }),
                [ParkingLot13, ParkingLot12] =>
                    enter(trial, |m: &lib::Mutex<u64>| m.try_lock_for(LONG).map(add)),
            ),
        ),
        Row::new(
            "reentrant-lock",
            "ReentrantMonitor::lock",
            spelled!(|trial|
                [Hotthread] =>
                    enter(trial, |m: &lib::ReentrantMonitor<u64>| Some(add(m.lock().borrow_mut()))),
                [ParkingLot13, ParkingLot12, Usync] =>
                    enter(trial, |m: &lib::ReentrantMutex<RefCell<u64>>| {
                        Some(add(m.lock().borrow_mut()))
                    }),
            ),
        ),
        Row::new(
            "reentrant-timeout",
            "ReentrantMonitor::lock_timeout",
            spelled!(|trial|
                [Hotthread] => enter(trial, |m: &lib::ReentrantMonitor<u64>| {
                    m.lock_timeout(LONG).map(|guard| add(guard.borrow_mut()))
                }),
                [ParkingLot13, ParkingLot12] =>
                    enter(trial, |m: &lib::ReentrantMutex<RefCell<u64>>| {
                        m.try_lock_for(LONG).map(|guard| add(guard.borrow_mut()))
                    }),
            ),
        ),
        Row::new(
            "raw-enter",
            "RawMonitor::enter and exit",
            spelled!(|trial|
                [Hotthread] => enter(trial, |o: &Object| {
                    o.header.enter();
                    Some(add_and_exit(o))
                }),
                [ParkingLot13, ParkingLot12, Usync] =>
                    enter(trial, |m: &lib::ReentrantMutex<AtomicU64>| Some(add_plainly(&m.lock()))),
            ),
        ),
        Row::new(
            "raw-timeout",
            "RawMonitor::enter_timeout and exit",
            spelled!(|trial|
                [Hotthread] => enter(trial, |o: &Object| {
                    o.header.enter_timeout(LONG).then(|| add_and_exit(o))
                }),
                [ParkingLot13, ParkingLot12] => enter(trial, |m: &lib::ReentrantMutex<AtomicU64>| {
                    m.try_lock_for(LONG).map(|count| add_plainly(&count))
                }),
            ),
        ),
        Row::new(
            "raw-until",
            "RawMonitor::enter_until and exit",
            spelled!(|trial|
                [Hotthread] => enter(trial, |o: &Object| {
                    o.header.enter_until(deadline).then(|| add_and_exit(o))
                }),
                [ParkingLot13, ParkingLot12] => enter(trial, |m: &lib::ReentrantMutex<AtomicU64>| {
                    m.try_lock_until(deadline).map(|count| add_plainly(&count))
                }),
            ),
        ),
        Row::new(
            "raw-interruptibly",
            "RawMonitor::enter_interruptibly and exit",
            spelled!(|trial|
                [Hotthread] => enter(trial, |o: &Object| {
                    o.header.enter_interruptibly().ok().map(|()| add_and_exit(o))
                }),
                [ParkingLot13, ParkingLot12, Usync] =>
                    enter(trial, |m: &lib::ReentrantMutex<AtomicU64>| Some(add_plainly(&m.lock()))),
            ),
        ),
    ]
}

/// `increment` enters the lock, adds 1 and leaves. It gives the new count, unless it was refused.
fn enter<M: Default + Sync>(trial: &Trial, increment: impl Fn(&M) -> Option<u64> + Sync) -> Sample {
    let lock = Padded(M::default());
    let finished = Crew::contending(trial).run(trial, |worker| {
        let (lock, mut latest) = (&*lock, 0);
        while worker.should_continue() {
            if let Some(count) = worker.waiting(|| increment(black_box(lock))) {
                latest = count;
                worker.count(1);
            }
        }
        latest
    });
    assert_eq!(finished.outputs.into_iter().max(), Some(finished.total), "an update was lost");
    finished.sample
}

#[inline(always)]
fn add(mut count: impl DerefMut<Target = u64>) -> u64 {
    *count += 1;
    *count
}

/// With a plain load and store, as the lock is held.
#[inline(always)]
fn add_plainly(count: &AtomicU64) -> u64 {
    let sum = count.load(Relaxed) + 1;
    count.store(sum, Relaxed);
    sum
}

#[inline(always)]
fn add_and_exit(object: &Object) -> u64 {
    let sum = add_plainly(&object.count);
    object.header.exit().expect("this thread entered it");
    sum
}
