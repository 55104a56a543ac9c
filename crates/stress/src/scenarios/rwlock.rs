//! Readers, writers and upgraders on one lock, among timeouts and interrupts.

use std::hint::black_box;

use hotthread::sync::{RwLock, RwLockUpgradableReadGuard as Upgradable, RwLockWriteGuard};

use crate::round::{Round, Worker};

/// Plain memory, whose halves differ only during a write.
type Pair = [u64; 2];

pub(super) fn play(round: &mut Round) {
    let lock = RwLock::new([0; 2]);
    // From a lock that stays gated to one that is mostly open.
    let rarity = 1 << round.random.u32(1..14);
    let writes = round.run(|worker| {
        let mut writes = 0;
        while worker.goes_on() {
            if worker.one_in(rarity) {
                writes += change(&lock, worker).is_some() as u64;
            } else {
                read(&lock, worker, rarity);
            }
        }
        writes
    });
    assert!(!lock.is_locked(), "an idle lock is taken");
    assert_eq!(*lock.try_write().expect("an idle lock is taken"), [writes; 2], "a write was lost");
}

fn read(lock: &RwLock<Pair>, worker: &mut Worker<'_>, rarity: u32) {
    let guard = match worker.random.u32(..16) {
        0 => lock.try_read(),
        1 => lock.read_interruptibly_timeout(worker.moment()).unwrap_or(None),
        _ => Some(lock.read()),
    };
    let Some(guard) = guard else { return };
    let first = black_box(&*guard)[0];
    if worker.one_in(rarity / 8 + 1) {
        worker.dawdle();
        assert_eq!(lock.read()[0], first, "a write came in during a read");
    }
    assert_eq!(black_box(&*guard)[1], first, "a reader saw half a write");
}

fn change(lock: &RwLock<Pair>, worker: &mut Worker<'_>) -> Option<()> {
    let mut guard = match worker.random.u32(..6) {
        0 => lock.try_write()?,
        1 => lock.write_interruptibly_timeout(worker.moment()).ok()??,
        2 => Upgradable::try_upgrade_for(lock.try_upgradable_read()?, worker.moment()).ok()?,
        3 => {
            let guard = lock.upgradable_read();
            let seen = *guard;
            worker.dawdle();
            let guard = Upgradable::upgrade(guard);
            assert_eq!(*guard, seen, "a writer came in before an upgrade");
            guard
        }
        _ => lock.write(),
    };
    black_box(&mut *guard)[0] += 1;
    worker.dawdle();
    black_box(&mut *guard)[1] += 1;
    let written = *guard;
    let seen = match worker.random.u32(..8) {
        0 => *RwLockWriteGuard::downgrade(guard),
        1 => *Upgradable::downgrade(RwLockWriteGuard::downgrade_to_upgradable(guard)),
        2 => (worker.interrupt_anyone(), written).1,
        _ => written,
    };
    assert_eq!(seen, written, "a writer came in during a downgrade");
    Some(())
}
