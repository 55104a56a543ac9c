//! Snapshots and stacks are taken while threads contend. Only a planted deadlock may be found.

use std::collections::HashSet;
use std::sync::Barrier;

use hotthread::inspect::{self, LockKind, Snapshot, StackMethod, StackOptions};
use hotthread::sync::RwLock;
use hotthread::{Monitor, ThreadId, ThreadState};

use crate::round::{Round, Worker};
use crate::witness::Witness;

pub(super) fn play(round: &mut Round) {
    let rooms: Vec<_> = (0..round.random.usize(2..6)).map(|_| Monitor::default()).collect();
    let library = RwLock::new(());
    let visits = round.run(|worker| {
        let mut visits = 0;
        while worker.goes_on() {
            match (worker.number, worker.one_in(8)) {
                (0, true) => plant_deadlock(worker),
                (0, false) => look(worker, &[]),
                (_, true) if worker.one_in(4) => drop(library.write()),
                (_, true) => {
                    let _reading = library.read();
                    visits += contend(worker, &rooms);
                }
                _ => visits += contend(worker, &rooms),
            }
        }
        visits
    });
    assert_eq!(visits, rooms.into_iter().map(|room| room.into_inner().visits()).sum::<u64>());
}

/// Makes waits that look like cycles if they are read at different times, or have a way out.
fn contend(worker: &mut Worker<'_>, rooms: &[Monitor<Witness>]) -> u64 {
    let split = worker.random.usize(1..rooms.len());
    let (low, high) = (&rooms[worker.random.usize(..split)], &rooms[split]);
    let mut outer = low.lock();
    match worker.random.u32(..64) {
        0 => drop(outer.wait_timeout(worker.moment())),
        1 => outer.notify_all(),
        2 => hotthread::scope(|scope| _ = scope.spawn(|| drop(high.lock()))),
        3 => {
            drop(outer);
            let _high = high.lock();
            return low.lock_timeout(worker.moment()).map_or(0, |room| room.visit(worker, |_| {}));
        }
        // Long enough to earn a bias, now and then.
        4 if worker.one_in(16) => (0..5000).for_each(|_| drop(high.lock())),
        _ => {}
    }
    outer.visit(worker, |worker| (drop(high.lock()), worker.dawdle()).1)
}

fn plant_deadlock(worker: &mut Worker<'_>) {
    let (locks, halfway) = (&[Monitor::new(()), Monitor::new(())], &Barrier::new(2));
    hotthread::scope(|scope| {
        let pair = [0, 1].map(|side| {
            scope.spawn(move || {
                let _own = locks[side].lock();
                halfway.wait();
                drop(locks[1 - side].lock_interruptibly());
            })
        });
        while pair.iter().any(|side| side.thread().state() != ThreadState::Blocked) {
            std::thread::yield_now();
        }
        // Under this load, the pair may need more than one search to fall asleep.
        while inspect::deadlocks().is_empty() {}
        look(worker, &pair.each_ref().map(|side| side.thread().id()));
        pair[worker.random.usize(..2)].thread().interrupt();
        look(worker, &[]);
    });
}

fn look(worker: &mut Worker<'_>, deadlocked: &[ThreadId]) {
    let snapshot = match worker.random.u32(..8) {
        0 => inspect::snapshot_with_stacks(),
        1 => StackOptions::default().method(StackMethod::Wake).snapshot(),
        _ => inspect::snapshot(),
    };
    let links = snapshot.deadlocks.iter().flat_map(|deadlock| &deadlock.links);
    assert!(links.map(|link| &link.waiter.id).eq(deadlocked), "a wrong deadlock in\n{snapshot}");
    assert!(has_one_owner_each(&snapshot), "a lock has two owners in\n{snapshot}");
}

fn has_one_owner_each(snapshot: &Snapshot) -> bool {
    let holds = snapshot.threads.iter().flat_map(|thread| &thread.holds);
    let mut owned = HashSet::new();
    holds.filter(|lock| lock.kind != LockKind::Shared).all(|lock| owned.insert(lock.object.address))
}
