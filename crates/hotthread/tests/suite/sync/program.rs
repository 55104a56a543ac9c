use std::cell::RefCell;
use std::panic::catch_unwind;
use std::thread;
use std::time::{Duration, Instant};

use sync::{
    Condvar, MappedMutexGuard, MappedReentrantMutexGuard, MappedRwLockReadGuard,
    MappedRwLockWriteGuard, Mutex, MutexGuard, Once, OnceState, ReentrantMutex,
    ReentrantMutexGuard, RwLock, RwLockReadGuard, RwLockUpgradableReadGuard, RwLockWriteGuard,
    WaitTimeoutResult,
};

use crate::support::{BRIEF, elsewhere, in_full};

#[test]
fn mutex() {
    let mut mutex = Mutex::from((1, Some(2)));
    mutex.get_mut().0 = 3;
    let mut guard = mutex.lock();
    assert!(mutex.is_locked() && mutex.try_lock().is_none());
    assert!(mutex.try_lock_for(BRIEF).is_none());
    assert!(elsewhere(|| in_full(|| mutex.try_lock_until(Instant::now() + BRIEF).is_none())));
    assert_eq!(format!("{mutex:?} {guard:?}"), "Mutex { data: <locked> } (3, Some(2))");
    MutexGuard::unlocked(&mut guard, || mutex.lock().0 += 1);
    MutexGuard::unlocked_fair(&mut guard, || mutex.lock().0 += 1);
    MutexGuard::bump(&mut guard);
    assert!(std::ptr::eq(MutexGuard::mutex(&guard), &mutex));

    let guard = MutexGuard::try_map(guard, |_| None::<&mut u8>).unwrap_err();
    let part: MappedMutexGuard<'_, _> = MutexGuard::map(guard, |pair| &mut pair.1);
    let mut part = MappedMutexGuard::try_map(part, Option::as_mut).unwrap();
    *part += 5;
    assert!(mutex.is_locked());
    MappedMutexGuard::unlock_fair(part);
    assert_eq!(format!("{mutex:?}"), "Mutex { data: (5, Some(7)) }");

    mutex.lock().0 = 0;
    assert_eq!(*mutex.try_lock_for(Duration::MAX).unwrap(), (0, Some(7)));
    assert_eq!(mutex.into_inner().0, 0);

    let slice: &Mutex<[u8]> = &Mutex::new([1, 2]);
    assert_eq!(slice.lock().len(), 2);
}

#[test]
fn reentrant_mutex() {
    let mutex = ReentrantMutex::<(RefCell<u32>, u8)>::default();
    let outer = mutex.lock();
    let inner: MappedReentrantMutexGuard<'_, _> =
        ReentrantMutexGuard::map(mutex.try_lock().unwrap(), |pair| &pair.0);
    drop(outer);
    *inner.borrow_mut() += 1;
    assert!(mutex.is_owned_by_current_thread());
    assert!(elsewhere(|| mutex.try_lock_for(BRIEF).is_none()));
    drop(inner);
    assert_eq!(elsewhere(|| *mutex.lock().0.borrow()), 1);
}

#[test]
fn condvar() {
    let (stage, changed) = (Mutex::new(0), Condvar::new());
    assert_eq!((changed.notify_one(), changed.notify_all()), (false, 0));
    let mut guard = stage.lock();
    let result: WaitTimeoutResult = in_full(|| changed.wait_for(&mut guard, BRIEF));
    assert!(result.timed_out());
    assert!(changed.wait_until(&mut guard, Instant::now()).timed_out());
    assert!(changed.wait_while_for(&mut guard, |_| true, BRIEF).timed_out());
    assert!(!changed.wait_while_until(&mut guard, |_| false, Instant::now()).timed_out());
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut guard = stage.lock();
            *guard = 1;
            assert!(changed.notify_one());
            changed.wait_while(&mut guard, |stage| *stage < 2);
        });
        changed.wait(&mut guard);
        *guard += 1;
        assert_eq!(changed.notify_all(), 1);
        drop(guard);
    });
}

#[test]
fn rwlock() {
    let lock = RwLock::new((1, 2));
    let reader: MappedRwLockReadGuard<'_, _> = RwLockReadGuard::map(lock.read(), |pair| &pair.1);
    let upgradable = lock.upgradable_read();
    assert_eq!((*reader, lock.read().0, upgradable.0), (2, 1, 1));
    assert!(lock.try_write().is_none() && lock.try_upgradable_read().is_none());
    assert!(lock.is_locked() && !lock.is_locked_exclusive());
    let upgradable = RwLockUpgradableReadGuard::try_upgrade(upgradable).unwrap_err();
    drop(reader);

    let mut writer = RwLockUpgradableReadGuard::upgrade(upgradable);
    writer.0 = 3;
    assert!(lock.try_read().is_none() && lock.is_locked_exclusive());
    assert!(elsewhere(|| in_full(|| lock.try_read_for(BRIEF).is_none())));
    let mut upgradable = RwLockWriteGuard::downgrade_to_upgradable(writer);
    upgradable.with_upgraded(|pair| pair.1 = 4);
    assert_eq!(elsewhere(|| *lock.try_read().unwrap()), (3, 4));
    assert!(elsewhere(|| in_full(|| lock.try_write_for(BRIEF).is_none())));
    let mut reader = RwLockUpgradableReadGuard::downgrade(upgradable);
    assert!(elsewhere(|| lock.try_upgradable_read().is_some() && lock.try_write().is_none()));
    RwLockReadGuard::unlocked(&mut reader, || lock.write().0 = 5);
    assert_eq!(reader.0, 5);
    drop(reader);

    let reader = RwLockWriteGuard::downgrade(lock.write());
    assert!(elsewhere(|| lock.try_read().is_some() && lock.try_write().is_none()));
    RwLockReadGuard::unlock_fair(reader);
    let mut part: MappedRwLockWriteGuard<'_, _> =
        RwLockWriteGuard::map(lock.write(), |pair| &mut pair.1);
    *part = 6;
    drop(part);
    assert!(!lock.is_locked());
    assert_eq!(format!("{lock:?}"), "RwLock { data: (5, 6) }");
}

#[test]
fn once() {
    static ONCE: Once = Once::new();
    assert_eq!(ONCE.state(), OnceState::New);
    assert!(catch_unwind(|| ONCE.call_once(|| panic!("as planned"))).is_err());
    assert!(ONCE.state().poisoned());
    assert!(catch_unwind(|| ONCE.call_once(|| ())).is_err());
    ONCE.call_once_force(|state| {
        assert!(state.poisoned());
        assert_eq!(ONCE.state(), OnceState::InProgress);
    });
    ONCE.call_once(|| unreachable!());
    ONCE.wait();
    assert!(ONCE.state().done() && Once::new_completed().is_completed());
}
