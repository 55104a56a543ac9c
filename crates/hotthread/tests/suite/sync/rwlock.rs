use std::cell::Cell;
use std::mem::forget;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hotthread::ThreadState::{Blocked, Waiting};
use hotthread::events::{self, Event};
use hotthread::sync::{
    Mutex, RwLock, RwLockReadGuard, RwLockUpgradableReadGuard, RwLockWriteGuard,
};

use super::{after_interrupt, despite_interrupt, interrupt_in};
use crate::support::*;

/// Reads often enough that readers no longer pass the gate, however many threads there have been.
pub fn read_often<T>(lock: &RwLock<T>) {
    (0..10_000).for_each(|_| drop(lock.read()));
}

/// Runs `test` with each way in which a reader can be known, and each kind of fence.
fn with_each_kind_of_reader(test: impl Fn(&'static RwLock<u32>)) {
    in_each_mode(|| {
        test(leak(RwLock::new(0)));
        let often_read = leak(RwLock::new(0));
        read_often(often_read);
        test(often_read);
        let kept_to_itself = leak(RwLock::new(0));
        earn_bias(|| drop(kept_to_itself.write()));
        drop(kept_to_itself.read());
        test(kept_to_itself);
        // With so many other locks held, the caller's list has no place at home.
        let mutexes: Vec<_> = (0..1000).map(|_| Mutex::new(())).collect();
        let _guards: Vec<_> = mutexes.iter().map(Mutex::lock).collect();
        test(leak(RwLock::new(0)));
    });
}

#[test]
fn a_waiting_writer_holds_back_new_readers_but_not_nested_ones() {
    with_each_kind_of_reader(|lock| {
        let outer = lock.read();
        assert!(lock.is_locked());
        let writer = spawn_until(Waiting, || despite_interrupt(|| *lock.write() += 1));
        assert!(elsewhere(|| lock.try_read().is_none()));
        let reader = spawn_until(Blocked, || *lock.read());
        let inner = lock.read();
        drop(outer);
        assert_eq!((*inner, *lock.try_read().unwrap()), (0, 0));
        drop(inner);
        finish(writer);
        assert_eq!(finish(reader), 1);
        assert!(!lock.is_locked());
    });
}

#[test]
fn a_writer_that_gives_up_lets_readers_in_and_forgets_none() {
    with_each_kind_of_reader(|lock| {
        let guard = lock.read();
        let writer = spawn_until(Waiting, || lock.write_interruptibly().is_err());
        let reader = spawn_until(Blocked, || *lock.read());
        writer.thread().interrupt();
        assert!(finish(writer));
        assert_eq!(finish(reader), 0);
        assert!(elsewhere(|| in_full(|| lock.try_write_for(BRIEF).is_none())));
        assert!(elsewhere(|| lock.try_write().is_none()));
        drop(guard);
        assert!(elsewhere(|| lock.try_write().is_some()));
    });
}

#[test]
fn a_writer_waits_for_each_of_many_readers() {
    with_each_kind_of_reader(|lock| {
        let read = || (lock.read(), hotthread::sleep(std::time::Duration::MAX)).1.is_err();
        let readers = [(); 8].map(|()| spawn_until(hotthread::ThreadState::TimedWaiting, read));
        let writer = spawn_until(Waiting, || drop(lock.write()));
        for reader in readers {
            assert!(writer.thread().is_alive());
            reader.thread().interrupt();
            assert!(finish(reader));
        }
        finish(writer);
    });
}

#[test]
fn a_thread_that_would_wait_for_itself_panics() {
    with_each_kind_of_reader(|lock| {
        let reader = lock.read();
        assert_panics("already holds", || lock.write());
        assert_panics("already holds", || {
            RwLockUpgradableReadGuard::upgrade(lock.upgradable_read())
        });
        drop(reader);
        let upgradable = lock.upgradable_read();
        assert_panics("already holds", || lock.write());
        assert_panics("already holds", || lock.upgradable_read());
        let writer = RwLockUpgradableReadGuard::upgrade(upgradable);
        assert_panics("already holds", || lock.read());
        drop(writer);
        assert!(elsewhere(|| lock.try_write().is_some()));
    });
}

#[test]
fn an_upgrade_goes_before_waiting_writers_and_admits_readers_until_then() {
    with_each_kind_of_reader(|lock| {
        let upgradable = lock.upgradable_read();
        let writer = spawn_until(Blocked, || *lock.write() *= 10);
        let rival = spawn_until(Blocked, || drop(lock.upgradable_read()));
        assert_eq!(elsewhere(|| *lock.read()), 0);
        let mut guard = RwLockUpgradableReadGuard::upgrade(upgradable);
        *guard += 1;
        let reader = spawn_until(Blocked, || *lock.read());
        let upgradable = RwLockWriteGuard::downgrade_to_upgradable(guard);
        assert_eq!(finish(reader), 1);
        assert_eq!(*RwLockUpgradableReadGuard::downgrade(upgradable), 1);
        finish(writer);
        finish(rival);
        assert_eq!(*lock.read(), 10);
    });
}

#[test]
fn each_kind_of_call_can_be_interrupted() {
    let lock = leak(RwLock::new(0));
    assert!(after_interrupt(|| lock.read_interruptibly().is_err()));
    let writer = lock.write();
    assert!(interrupt_in(Blocked, || lock.read_interruptibly().is_err()));
    assert!(interrupt_in(Blocked, || lock.write_interruptibly_timeout(HANG).is_err()));
    assert!(interrupt_in(Blocked, || lock.upgradable_read_interruptibly().is_err()));
    let reader = RwLockWriteGuard::downgrade(writer);
    let upgrade = || RwLockUpgradableReadGuard::upgrade_interruptibly(lock.upgradable_read());
    assert!(interrupt_in(Waiting, move || upgrade().is_err()));
    drop(reader);
    assert!(!lock.is_locked());
}

#[test]
fn readers_never_turn_each_other_away_or_starve_a_writer() {
    let (lock, is_over) = (RwLock::new(0), AtomicBool::new(false));
    hotthread::scope(|scope| {
        let readers =
            [(); 3].map(|()| scope.spawn(|| (0..20_000).all(|_| lock.try_read().is_some())));
        assert!(readers.into_iter().all(|reader| reader.join().unwrap()));
        for _ in 0..4 {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    let _guard = lock.read();
                    std::thread::sleep(BRIEF / 100);
                }
            });
        }
        (0..20).for_each(|_| *lock.try_write_for(HANG).expect("the writer starved") += 1);
        is_over.store(true, Relaxed);
    });
}

#[test]
fn a_forgotten_read_guard_means_nothing_to_the_next_lock_at_its_address() {
    in_each_mode(|| {
        for (was_open, is_open) in [(false, false), (false, true), (true, false), (true, true)] {
            let lock = Box::leak(Box::new(RwLock::new(0)));
            was_open.then(|| read_often(lock));
            forget(lock.read());
            assert!(elsewhere(|| lock.try_write().is_none()));

            *lock = RwLock::new(0);
            let lock = &*lock;
            is_open.then(|| elsewhere(|| read_often(lock)));
            assert!(!lock.is_locked());
            let writer = spawn_until(Waiting, || (lock.write(), hotthread::park()).1);
            eventually("it writes", || lock.is_locked_exclusive());
            assert!(lock.try_read().is_none());
            writer.thread().unpark();
            finish(writer);
            let reader = lock.read();
            assert!(elsewhere(|| lock.try_write().is_none()));
            drop(reader);
            assert!(lock.try_write().is_some());
        }
    });
}

#[test]
fn a_forgotten_read_guard_is_no_ticket_to_a_lock_that_its_thread_has_used() {
    let lock = Box::leak(Box::new(RwLock::new(0)));
    forget(lock.read());
    let used = RwLock::new(0);
    drop(used.read());
    drop(used.write());
    *lock = used;

    let lock = &*lock;
    let reader = lock.read();
    assert!(lock.try_write().is_none());
    let writer = spawn_until(Waiting, || *lock.write() += 1);
    std::thread::sleep(BRIEF);
    assert_eq!(*reader, 0);
    drop(reader);
    finish(writer);
}

#[test]
fn a_reader_that_writes_is_told_so_though_a_writer_waits_for_it() {
    with_each_kind_of_reader(|lock| {
        let reader = lock.read();
        let writer = spawn_until(Waiting, || drop(lock.write()));
        assert_panics("already holds", || lock.write());
        drop(reader);
        finish(writer);
    });
}

#[test]
fn a_reader_that_writes_is_told_so_though_another_may_upgrade() {
    with_each_kind_of_reader(|lock| {
        let (reader, told) = (lock.read(), Gate::closed());
        let upgrader = hotthread::spawn(|| {
            let _upgradable = lock.upgradable_read();
            told.pass();
        });
        eventually("it may upgrade", || elsewhere(|| lock.try_upgradable_read().is_none()));
        assert_panics("already holds", || lock.write());
        told.open();
        finish(upgrader);
        drop(reader);
    });
}

#[test]
fn a_read_that_a_listener_keeps_outlasts_the_read_that_it_heard_of() {
    static LOCK: RwLock<u32> = RwLock::new(0);
    thread_local!(static KEPT: Cell<Option<RwLockReadGuard<'static, u32>>> = Cell::default());

    let (heard, unlocked) = (Gate::closed(), Gate::closed());
    let writer = LOCK.write();
    let reader = hotthread::Builder::new().build(|| {
        drop(LOCK.read());
        assert!(elsewhere(|| LOCK.try_write().is_none()));
        drop(KEPT.take().expect("the listener read"));
    });
    let subject = reader.thread().clone();
    let _subscription = events::subscribe(move |thread, event| {
        if *thread == subject && matches!(event, Event::ContendedEnter { .. }) && !heard.is_open() {
            heard.open();
            unlocked.pass();
            KEPT.set(Some(LOCK.read()));
        }
    });
    reader.thread().start().unwrap();
    heard.pass();
    drop(writer);
    unlocked.open();
    finish(reader);
    assert!(LOCK.try_write().is_some());
}
