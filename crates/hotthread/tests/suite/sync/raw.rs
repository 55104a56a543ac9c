//! The raw locks under lock_api's own types.

use hotthread::ThreadState::{Blocked, Waiting};
use hotthread::sync::raw::{RawCondvar, RawMutex, RawRwLock};
use lock_api::{Condvar, Mutex, RwLock, RwLockUpgradableReadGuard, RwLockWriteGuard};

use crate::support::*;

#[test]
fn a_mutex_excludes_and_its_condvar_wakes() {
    let (mutex, changed) = (leak(Mutex::<RawMutex, _>::new(0)), leak(Condvar::<RawCondvar>::new()));
    let waiter = spawn_until(Waiting, || {
        let mut guard = mutex.lock();
        changed.wait(&mut guard);
        *guard
    });
    let mut guard = mutex.lock();
    assert!(mutex.try_lock().is_none() && elsewhere(|| mutex.try_lock_for(BRIEF).is_none()));
    assert_panics("already holds", || mutex.lock());
    *guard = 1;
    assert!(changed.notify_one());
    assert!(in_full(|| changed.wait_for(&mut guard, BRIEF)).timed_out());
    lock_api::MutexGuard::unlock_fair(guard);
    assert_eq!(finish(waiter), 1);
}

#[test]
fn a_read_write_lock_goes_up_and_down() {
    let lock = leak(RwLock::<RawRwLock, _>::new(0));
    let (reader, upgradable) = (lock.read(), lock.upgradable_read());
    let upgradable = RwLockUpgradableReadGuard::try_upgrade_for(upgradable, BRIEF).unwrap_err();
    assert_panics("already holds", || RwLockUpgradableReadGuard::upgrade(upgradable));
    drop(reader);
    assert!(!lock.is_locked());

    let mut writer = RwLockUpgradableReadGuard::upgrade(lock.upgradable_read());
    let reader = spawn_until(Blocked, || *lock.read());
    *writer = 1;
    let upgradable = RwLockWriteGuard::downgrade_to_upgradable(writer);
    assert_eq!(finish(reader), 1);
    assert!(elsewhere(|| lock.try_write().is_none() && lock.try_upgradable_read().is_none()));
    drop(RwLockUpgradableReadGuard::downgrade(upgradable));
    let reader = RwLockWriteGuard::downgrade(lock.write());
    assert!(elsewhere(|| lock.try_write_for(BRIEF).is_none()));
    drop(reader);
    assert!(elsewhere(|| lock.try_write().is_some()));
}
