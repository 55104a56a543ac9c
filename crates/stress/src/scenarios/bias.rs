//! A few owners relock a monitor each, while all other threads drop in now and then.

use hotthread::Monitor;

use crate::round::{Round, Worker};
use crate::witness::Witness;

pub(super) fn play(round: &mut Round) {
    let owners = round.threads.div_ceil(4).min(3);
    let rooms: Vec<_> = (0..owners).map(|_| Monitor::<Witness>::default()).collect();
    let visitors = (round.threads - owners) as u32;
    let visits = round.run(|worker| {
        let mut visits = 0;
        while worker.goes_on() {
            if let Some(room) = rooms.get(worker.number) {
                visits += relock(room, worker);
                continue;
            }
            // Rare enough for a bias to be earned in between.
            std::thread::sleep(worker.moment() * visitors.min(100));
            let room = &rooms[worker.random.usize(..owners)];
            let guard = match worker.random.u32(..4) {
                0 => room.try_lock(),
                1 => room.lock_timeout(worker.moment()),
                _ => Some(room.lock()),
            };
            visits += guard.map_or(0, |guard| guard.visit(worker, Worker::dawdle));
        }
        visits
    });
    assert_eq!(visits, rooms.iter().map(|room| room.lock().visits()).sum::<u64>());
}

/// A streak of entries, and then one in which the owner may be found asleep or waiting.
fn relock(room: &Monitor<Witness>, worker: &mut Worker<'_>) -> u64 {
    let streak: u64 = (0..2000).map(|_| room.lock().visit(worker, |_| ())).sum();
    let mut guard = room.lock();
    if worker.one_in(64) {
        let waited = guard.wait_timeout(worker.moment()).expect("nobody interrupts");
        assert!(waited.timed_out(), "a wait ended with no notify");
    }
    streak + guard.visit(worker, Worker::dawdle)
}
