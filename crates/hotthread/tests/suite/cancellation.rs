//! Cancelling a closure, on our threads and on other people's pools.

use std::panic::catch_unwind;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use hotthread::{
    Cancellation, Interrupted, Monitor, ThreadState, check_interrupt, current, sleep,
    uninterruptibly,
};

use crate::support::{HANG, await_state, eventually};

const BRIEF: Duration = Duration::from_millis(5);

fn cancelled() -> Cancellation {
    let cancellation = Cancellation::new();
    cancellation.cancel();
    cancellation
}

#[test]
fn every_later_call_fails_and_nothing_outlasts_the_closure() {
    cancelled().run(|| {
        assert_eq!(sleep(HANG), Err(Interrupted));
        assert_eq!(sleep(HANG), Err(Interrupted));
        assert_eq!(Monitor::new(()).lock().wait(), Err(Interrupted));
        assert!(hotthread::interrupted() && hotthread::interrupted());
        assert!(current().is_interrupted());
        hotthread::park();
    });
    assert!(!current().is_interrupted());
    let start = Instant::now();
    hotthread::park_timeout(BRIEF);
    assert!(start.elapsed() >= BRIEF, "a permit was left behind");
}

#[test]
fn one_cancel_wakes_every_closure() {
    let cancellation = Cancellation::new();
    hotthread::scope(|scope| {
        let sleepers = [(); 8].map(|()| scope.spawn(|| cancellation.run(|| sleep(Duration::MAX))));
        sleepers.iter().for_each(|s| await_state(s.thread(), ThreadState::TimedWaiting));
        cancellation.cancel();
        sleepers.into_iter().for_each(|s| assert_eq!(s.join().unwrap(), Err(Interrupted)));
    });
}

#[test]
fn a_deadline_ends_waits_and_busy_loops_but_never_early() {
    let blockers: [fn() -> Result<(), Interrupted>; 4] = [
        || sleep(Duration::MAX),
        || Monitor::new(()).lock().wait(),
        || hotthread::block_on(std::future::pending()),
        || std::iter::repeat_with(check_interrupt).collect(),
    ];
    for blocker in blockers {
        let deadline = Instant::now() + BRIEF;
        let cancellation = Cancellation::with_deadline(deadline);
        assert_eq!(cancellation.run(blocker), Err(Interrupted));
        assert!(Instant::now() >= deadline && cancellation.is_cancelled());
    }
    assert_eq!(Cancellation::with_timeout(Duration::MAX).run(|| sleep(BRIEF)), Ok(()));
    assert_eq!(Cancellation::with_timeout(Duration::ZERO).run(check_interrupt), Err(Interrupted));
}

#[test]
fn an_outer_cancellation_reaches_in_and_an_inner_one_stays_in() {
    let outer = Cancellation::with_timeout(BRIEF);
    assert!(outer.run(|| Cancellation::new().run(|| sleep(Duration::MAX))).is_err());
    assert_eq!(outer.run(|| Cancellation::new().run_isolated(|| sleep(BRIEF))), Ok(()));
    Cancellation::new().run(|| {
        assert!(cancelled().run(check_interrupt).is_err());
        assert_eq!(check_interrupt(), Ok(()));
    });
}

#[test]
fn cleaning_up_is_shielded_and_can_have_its_own_limit() {
    current().interrupt();
    cancelled().run(|| {
        uninterruptibly(|| {
            assert_eq!(sleep(BRIEF), Ok(()));
            let start = Instant::now();
            assert!(Cancellation::with_timeout(BRIEF).run(|| sleep(Duration::MAX)).is_err());
            assert!(start.elapsed() >= BRIEF);
        });
        assert_eq!(check_interrupt(), Err(Interrupted));
    });
    assert!(hotthread::interrupted(), "the cancellation swallowed the thread's own interrupt");
}

#[test]
fn a_thread_interrupt_works_as_usual_inside() {
    Cancellation::new().run(|| {
        current().interrupt();
        assert_eq!((sleep(HANG), sleep(BRIEF)), (Err(Interrupted), Ok(())));
    });
}

#[test]
fn a_panic_leaves_the_cancellation_behind() {
    assert!(catch_unwind(|| cancelled().run(|| panic!("expected"))).is_err());
    assert_eq!(check_interrupt(), Ok(()));
}

#[test]
fn a_guard_cancels_unless_disarmed() {
    let cancellation = Cancellation::new();
    cancellation.cancel_on_drop().disarm();
    assert!(!cancellation.is_cancelled());
    drop(cancellation.cancel_on_drop());
    assert!(cancellation.is_cancelled());
}

#[test]
fn a_cancelled_scope_interrupts_its_children_once_and_sleeps_until_they_end() {
    let (parent, interrupts) = (current(), AtomicUsize::new(0));
    cancelled().run(|| {
        hotthread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    assert_eq!(sleep(Duration::MAX), Err(Interrupted));
                    interrupts.fetch_add(1, SeqCst);
                    assert_eq!(sleep(BRIEF * 4), Ok(()), "interrupted again");
                    await_state(&parent, ThreadState::Waiting);
                });
            }
        });
    });
    assert_eq!(interrupts.into_inner(), 3);
    assert!(!hotthread::interrupted());
}

#[test]
fn a_cancellation_inside_a_scope_leaves_the_children_alone() {
    hotthread::scope(|scope| {
        scope.spawn(|| assert_eq!(sleep(BRIEF * 4), Ok(())));
        assert!(cancelled().run(check_interrupt).is_err());
    });
}

#[test]
fn dropping_a_future_stops_its_tokio_blocking_task() {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.max_blocking_threads(1).enable_time().build().unwrap();
    let (report, outcome) = mpsc::channel();
    runtime.block_on(async {
        let request = async {
            let cancellation = Cancellation::new();
            let _guard = cancellation.cancel_on_drop();
            let task = move || report.send((current(), cancellation.run(|| sleep(Duration::MAX))));
            tokio::task::spawn_blocking(task).await
        };
        assert!(tokio::time::timeout(BRIEF, request).await.is_err());
        let next = tokio::task::spawn_blocking(|| (current(), sleep(BRIEF))).await.unwrap();
        let (thread, result) = outcome.recv().unwrap();
        assert_eq!(result, Err(Interrupted));
        assert_eq!(next, (thread, Ok(())));
    });
}

#[test]
fn a_task_cancelled_as_it_finishes_never_disturbs_the_next_on_rayon() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let (report, outcomes) = mpsc::channel();
    for round in 0..2000 {
        let cancellation = Cancellation::new();
        let (task, started, next) = (cancellation.clone(), report.clone(), report.clone());
        pool.spawn_fifo(move || {
            task.run(|| {
                started.send(true).unwrap();
                (0..round % 200 * 20).for_each(|_| std::hint::spin_loop());
            });
        });
        pool.spawn_fifo(move || {
            let is_clean = sleep(Duration::from_micros(20)).is_ok() && !current().is_interrupted();
            next.send(is_clean).unwrap();
        });
        assert!(outcomes.recv().unwrap());
        cancellation.cancel();
        assert!(outcomes.recv().unwrap(), "round {round}");
    }
}

#[test]
fn cancelling_stops_a_parallel_iterator() {
    use rayon::prelude::*;

    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    let (cancellation, has_begun) = (Cancellation::new(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            eventually("a task begins", || has_begun.load(SeqCst));
            cancellation.cancel();
        });
        let task = |_| {
            has_begun.store(true, SeqCst);
            cancellation.run(|| sleep(Duration::MAX))
        };
        assert_eq!(pool.install(|| (0..100).into_par_iter().try_for_each(task)), Err(Interrupted));
    });
    assert_eq!(pool.broadcast(|_| check_interrupt()), [Ok(()); 3]);
}

#[test]
fn an_isolated_task_is_safe_from_the_task_that_steals_it() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let (report, outcome) = mpsc::channel();
    pool.install(|| {
        rayon::spawn(move || {
            report.send(Cancellation::new().run_isolated(check_interrupt)).unwrap();
        });
        assert_eq!(cancelled().run(rayon::yield_now), Some(rayon::Yield::Executed));
    });
    assert_eq!(outcome.recv().unwrap(), Ok(()));
}
