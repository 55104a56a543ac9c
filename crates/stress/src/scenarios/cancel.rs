//! Threads run short tasks, as a pool's do, and one of them cancels those tasks at any moment.
//!
//! A task that blocks has no timeout, so a lost cancel hangs the round. A cancel that leaks into
//! the next task, or an action that outlives its call, fails an assertion.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use hotthread::{Cancellation, Interrupted, block_on, check_interrupt, on_interrupt, sleep};

use crate::round::{Round, Worker};

const CANCELLER: usize = 0;

pub(super) fn play(round: &mut Round) {
    let (submit, tasks) = mpsc::channel::<Option<Cancellation>>();
    let (tasks, working) = (Mutex::new(tasks), AtomicUsize::new(round.threads - 1));
    round.run(|worker| {
        if worker.number == CANCELLER {
            for task in tasks.lock().expect("only this thread locks it").iter().map_while(|t| t) {
                worker.dawdle();
                task.cancel();
            }
            return 0;
        }
        while worker.goes_on() {
            let task = Cancellation::new();
            submit.send(Some(task.clone())).expect("the canceller is listening");
            task.run(|| work(worker));
            let next_task = on_interrupt(|| panic!("a cancel leaked"), check_interrupt);
            assert_eq!(next_task, Ok(()), "a cancel leaked");
        }
        if working.fetch_sub(1, Relaxed) == 1 {
            submit.send(None).expect("the canceller is listening");
        }
        0
    });
}

fn work(worker: &mut Worker<'_>) {
    match worker.random.u32(..4) {
        0 => assert_eq!(sleep(Duration::MAX), Err(Interrupted)),
        1 => assert_eq!(block_on(std::future::pending::<()>()), Err(Interrupted)),
        2 => {
            let (wake, woken) = mpsc::channel();
            on_interrupt(|| _ = wake.send(()), || woken.recv()).expect("the sender is alive");
            assert_eq!(check_interrupt(), Err(Interrupted));
        }
        _ => {
            let is_running = AtomicBool::new(false);
            let action = || {
                is_running.store(true, Relaxed);
                std::thread::yield_now();
                is_running.store(false, Relaxed);
            };
            on_interrupt(action, || worker.dawdle());
            assert!(!is_running.load(Relaxed), "an action outlived its call");
        }
    }
}
