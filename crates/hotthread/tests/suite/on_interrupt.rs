//! Wake-up actions for blocking calls that the library doesn't own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use hotthread::{Cancellation, ThreadState, current, interrupted, on_interrupt, uninterruptibly};

use crate::support::{HANG, await_state, eventually};

/// Blocks in std's channel until the action runs, after calling `meanwhile`.
fn block_in_foreign_code(meanwhile: impl FnOnce()) -> hotthread::Thread {
    let (sender, receiver) = mpsc::channel();
    let body = || {
        meanwhile();
        receiver.recv_timeout(HANG).expect("the action never ran")
    };
    on_interrupt(|| sender.send(current()).unwrap(), body)
}

#[test]
fn the_interrupter_runs_the_action_and_the_flag_stays() {
    let (entered, has_entered) = mpsc::channel();
    let stuck = hotthread::spawn(move || {
        (block_in_foreign_code(|| entered.send(()).unwrap()), interrupted())
    });
    has_entered.recv().unwrap();
    stuck.thread().interrupt();
    assert_eq!(stuck.join().unwrap(), (current(), true));
}

#[test]
fn a_pending_interrupt_runs_the_action_first_and_only_once() {
    let log = Mutex::new(Vec::new());
    current().interrupt();
    let body = || {
        log.lock().unwrap().push("body");
        current().interrupt();
    };
    on_interrupt(|| log.lock().unwrap().push("action"), body);
    assert_eq!(log.into_inner().unwrap(), ["action", "body"]);
    assert!(interrupted());
}

#[test]
fn the_action_never_runs_afterwards() {
    let has_run = AtomicBool::new(false);
    assert_eq!(on_interrupt(|| has_run.store(true, SeqCst), || 7), 7);
    current().interrupt();
    assert!(interrupted() && !has_run.into_inner());
}

#[test]
fn a_running_action_is_waited_for_even_by_a_panic() {
    for should_panic in [false, true] {
        let (me, has_begun, has_ended) =
            (current(), AtomicBool::new(false), AtomicBool::new(false));
        let action = || {
            has_begun.store(true, SeqCst);
            await_state(&me, ThreadState::Waiting);
            has_ended.store(true, SeqCst);
        };
        let body = || {
            let me = me.clone();
            std::thread::spawn(move || me.interrupt());
            eventually("the action begins", || has_begun.load(SeqCst));
            assert!(!should_panic, "expected");
        };
        let result = catch_unwind(AssertUnwindSafe(|| on_interrupt(action, body)));
        assert_eq!(result.is_err(), should_panic);
        assert!(has_ended.load(SeqCst) && interrupted());
    }
}

#[test]
fn nested_actions_run_innermost_first_though_one_panics() {
    let log = Mutex::new(Vec::new());
    let inner = || {
        log.lock().unwrap().push("inner");
        panic!("expected");
    };
    on_interrupt(
        || log.lock().unwrap().push("outer"),
        || on_interrupt(inner, || current().interrupt()),
    );
    assert_eq!(log.into_inner().unwrap(), ["inner", "outer"]);
    assert!(interrupted());
}

#[test]
fn a_shield_holds_the_action_back() {
    let has_run = AtomicBool::new(false);
    let action = || has_run.store(true, SeqCst);
    uninterruptibly(|| on_interrupt(action, || current().interrupt()));
    assert!(interrupted() && !has_run.load(SeqCst));
    on_interrupt(action, || {
        uninterruptibly(|| {
            current().interrupt();
            assert!(!has_run.load(SeqCst));
        });
        assert!(has_run.load(SeqCst));
    });
    assert!(interrupted());
}

#[test]
fn only_a_cancellation_around_the_call_runs_the_action() {
    let around = Cancellation::new();
    around.run(|| block_in_foreign_code(|| around.cancel()));

    let (inside, has_run) = (Cancellation::new(), AtomicBool::new(false));
    on_interrupt(|| has_run.store(true, SeqCst), || inside.run(|| inside.cancel()));
    assert!(!has_run.into_inner());
}

#[test]
fn an_action_is_not_failed_by_the_interrupt_that_it_answers() {
    let (sender, receiver) = hotthread::sync::channel::unbounded();
    let wake = || on_interrupt(|| sender.send(()).unwrap(), || ());
    current().interrupt();
    wake();
    assert!(interrupted());
    assert_eq!(receiver.try_recv(), Ok(()));

    let cancellation = Cancellation::new();
    cancellation.cancel();
    cancellation.run(wake);
    assert_eq!(receiver.try_recv(), Ok(()));
}

#[test]
fn an_action_leaves_its_runner_s_own_interrupt_alone() {
    let (entered, has_entered) = mpsc::channel();
    let stuck = hotthread::spawn(move || {
        let (sender, receiver) = mpsc::channel();
        let action = || sender.send(hotthread::check_interrupt()).unwrap();
        on_interrupt(action, || (entered.send(()), receiver.recv_timeout(HANG)).1)
    });
    has_entered.recv().unwrap();
    current().interrupt();
    stuck.thread().interrupt();
    assert!(interrupted());
    assert_eq!(stuck.join().unwrap(), Ok(Ok(())));
}

#[test]
fn a_deadline_runs_the_action() {
    let deadline = Instant::now() + Duration::from_millis(20);
    Cancellation::with_deadline(deadline).run(|| block_in_foreign_code(|| ()));
    assert!(Instant::now() >= deadline);
}

#[test]
fn the_thread_that_minds_a_deadline_ends_with_the_call() {
    let group = hotthread::ThreadGroup::new("minded");
    let count = || current().group().unwrap().threads().len();
    let caller = hotthread::Builder::new().group(&group).spawn(move || {
        Cancellation::with_timeout(HANG * 2).run(|| {
            assert_eq!(hotthread::sleep(Duration::from_millis(1)).map(|()| count()), Ok(1));
            assert_eq!(on_interrupt(|| (), count), 2);
            eventually("the timer ends", || count() == 1);
        });
    });
    caller.unwrap().join().unwrap();
}
