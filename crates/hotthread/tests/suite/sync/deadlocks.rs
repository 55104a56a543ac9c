//! What the deadlock search makes of these locks.

use hotthread::ThreadState::{Blocked, Waiting};
use hotthread::inspect;
use hotthread::sync::{Mutex, Once, RwLock, RwLockUpgradableReadGuard, Semaphore};

use super::rwlock::read_often;
use crate::support::*;

/// Runs `hold` on one thread, around a wait for a mutex. The mutex's owner then calls `want`.
fn cross(hold: impl FnOnce(&dyn Fn()) + Send + 'static, want: impl FnOnce() + Send + 'static) {
    hotthread::spawn(move || {
        let mutex = leak(Mutex::new(()));
        let _guard = mutex.lock();
        spawn_until(Blocked, move || hold(&|| drop(mutex.lock())));
        want();
    });
}

#[test]
fn cycles_through_each_kind_of_hold_are_found() {
    isolated("", || {
        let [a, b, c, d, e] = [(); 5].map(|()| leak(RwLock::new(())));
        let once = leak(Once::new());
        read_often(b);
        cross(|wait| (a.read(), wait()).1, || drop(a.write()));
        cross(|wait| (b.read(), wait()).1, || drop(b.write()));
        cross(|wait| (c.write(), wait()).1, || drop(c.read()));
        cross(|wait| (d.upgradable_read(), wait()).1, || drop(d.write()));
        cross(
            |wait| (e.read(), wait()).1,
            || drop(RwLockUpgradableReadGuard::upgrade(e.upgradable_read())),
        );
        cross(|wait| once.call_once(wait), || once.call_once(|| ()));
        eventually("all six are found", || inspect::deadlocks().len() == 6);
        assert!(inspect::deadlocks().iter().all(|deadlock| deadlock.links.len() == 2));
    });
}

#[test]
fn waits_that_somebody_can_end_are_no_deadlock() {
    isolated("", || {
        let (lock, semaphore) = (leak(RwLock::new(())), leak(Semaphore::new(1)));
        let _reader = lock.read();
        spawn_until(Waiting, || drop(RwLockUpgradableReadGuard::upgrade(lock.upgradable_read())));
        spawn_until(Blocked, || drop(lock.read()));
        spawn_until(Waiting, || drop((semaphore.acquire(), semaphore.acquire())));
        assert_eq!(inspect::deadlocks().len(), 0);
    });
}
