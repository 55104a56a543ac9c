//! Short-lived threads, whose records are reused at once, against joiners of every kind.

use std::sync::Arc;

use hotthread::{Builder, JoinError, Monitor, Thread, ThreadState};

use crate::round::Round;

pub(super) fn play(round: &mut Round) {
    let total = Arc::new(Monitor::new(0));
    let newest = Monitor::new(None::<Thread>);
    let entries = round.run(|worker| {
        let mut entries = 0;
        while worker.goes_on() {
            // A long streak leaves a bias behind, for the record's next user to find.
            let streak = if worker.one_in(32) { 5000 } else { 1 };
            let total = Arc::clone(&total);
            let work = move || (0..streak).map(|_| *total.lock() += 1).count();
            let mut child = Builder::new().stack_size(128 << 10).spawn(work).expect("starting");
            let thread = child.thread().clone();
            let stranger = newest.lock().replace(thread.clone());
            if let Some(stranger) = stranger {
                stranger.unpark();
                stranger.interrupt();
                if stranger.join().is_ok() {
                    assert_eq!(stranger.state(), ThreadState::Terminated);
                }
            }
            entries += loop {
                let joined = if worker.one_in(2) {
                    child.join()
                } else {
                    child.join_timeout(worker.moment())
                };
                match joined.map_err(JoinError::into_handle) {
                    Ok(count) => break count as u64,
                    Err(handle) => child = handle.expect("the child doesn't panic"),
                }
            };
            assert_eq!(thread.state(), ThreadState::Terminated);
            if worker.one_in(4) {
                worker.interrupt_anyone();
            }
        }
        entries
    });
    assert_eq!(entries, *total.lock());
}
