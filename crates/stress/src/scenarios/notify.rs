//! One thread offers a token with a single notify, and parks until it is taken.
//!
//! Worker 1 waits for as long as it takes. The others give up on a timeout or an interrupt, and
//! then leave the token alone. So a notify that is spent on one who gives up hangs the round.

use std::time::Duration;

use hotthread::Monitor;

use crate::round::{Round, Worker};

const GIVER: usize = 0;
const PATIENT: usize = 1;

#[derive(Default)]
struct Counter {
    has_token: bool,
    is_closed: bool,
    /// Notifies that no wait has returned for. Some found no waiter, and stay counted.
    notifies: u64,
}

pub(super) fn play(round: &mut Round) {
    let counter = Monitor::new(Counter::default());
    round.run(|worker| {
        if worker.number == GIVER {
            give(&counter, worker)
        } else {
            take(&counter, worker)
        }
        0
    });
}

fn give(counter: &Monitor<Counter>, worker: &mut Worker<'_>) {
    while worker.goes_on() {
        let mut guard = counter.lock();
        let victim = worker.team[PATIENT + 1..].get(worker.random.usize(..worker.team.len()));
        let (before, after) = if worker.one_in(2) { (victim, None) } else { (None, victim) };
        before.inspect(|victim| victim.interrupt());
        guard.has_token = true;
        guard.notifies += 1;
        guard.notify();
        after.inspect(|victim| victim.interrupt());
        worker.dawdle();
        drop(guard);
        hotthread::park();
        assert!(!counter.lock().has_token, "a park ended with no unpark");
    }
    let mut guard = counter.lock();
    guard.is_closed = true;
    guard.notify_all();
}

fn take(counter: &Monitor<Counter>, worker: &mut Worker<'_>) {
    // A crowd that times out all the time would leave the giver no turn.
    let crowd = worker.team.len().div_ceil(8) as u32;
    let mut guard = counter.lock();
    while !guard.is_closed {
        let is_patient = worker.number == PATIENT;
        if !(is_patient && guard.has_token) {
            let timeout = if is_patient || worker.one_in(4) {
                Duration::MAX
            } else {
                worker.moment() * crowd
            };
            let waited = guard.wait_timeout(timeout);
            assert!(counter.holds_lock(), "a wait returned without the monitor");
            if guard.is_closed || !waited.is_ok_and(|waited| !waited.timed_out()) {
                continue;
            }
            guard.notifies = guard.notifies.checked_sub(1).expect("a wait ended with no notify");
        }
        if std::mem::take(&mut guard.has_token) {
            worker.team[GIVER].unpark();
        }
    }
}
