//! Every way to enter and to give up, with nesting, and with enough monitors held to spill.

use hotthread::{ReentrantMonitor, ReentrantMonitorGuard};

use crate::round::{Round, Worker};
use crate::witness::Witness;

type Room = ReentrantMonitor<Witness>;

pub(super) fn play(round: &mut Round) {
    let count = [1, 1, 2, 5, 150][round.random.usize(..5)];
    let rooms: Vec<_> = (0..count).map(|_| Room::default()).collect();
    // With nobody giving up, a lost wake-up can't be made good by a timeout.
    let is_patient = round.random.bool();
    let visits = round.run(|worker| {
        let mut visits = 0;
        while worker.goes_on() {
            let first = worker.random.usize(..count);
            let end = if worker.one_in(16) { count } else { first + 1 };
            let mut held: Vec<_> = rooms[first..end]
                .iter()
                .filter_map(
                    |room| if is_patient { Some(room.lock()) } else { try_somehow(room, worker) },
                )
                .collect();
            if worker.one_in(8) {
                held.extend(rooms[first].holds_lock().then(|| rooms[first].lock()));
            }
            worker.random.shuffle(&mut held);
            for guard in held {
                visits += guard.borrow().visit(worker, Worker::dawdle);
            }
            assert!(!rooms[first].holds_lock(), "a monitor is still held after its last exit");
            if worker.one_in(64) {
                worker.interrupt_anyone();
            }
            worker.dawdle();
        }
        visits
    });
    assert!(!rooms.iter().any(Room::is_locked), "an idle monitor is locked");
    assert_eq!(visits, rooms.into_iter().map(|room| room.into_inner().visits()).sum::<u64>());
}

fn try_somehow<'a>(
    room: &'a Room,
    worker: &mut Worker<'_>,
) -> Option<ReentrantMonitorGuard<'a, Witness>> {
    let guard = match worker.random.u32(..5) {
        0 => room.try_lock(),
        1 => room.lock_timeout(worker.moment()),
        2 => room.lock_interruptibly().ok(),
        3 => room.lock_interruptibly_timeout(worker.moment()).ok().flatten(),
        _ => Some(room.lock()),
    };
    assert_eq!(room.holds_lock(), guard.is_some());
    guard
}
