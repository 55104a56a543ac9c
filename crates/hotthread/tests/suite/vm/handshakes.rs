//! Holding one thread at a time, and what that gives dumps.

use std::assert_matches;
use std::sync::{Arc, Mutex};

use hotthread::ThreadState::*;
use hotthread::inspect::{self, Frame, Language};
use hotthread::vm::{HandshakeError, Member};

use super::*;

#[test]
fn a_handshake_holds_its_target_and_nobody_else() {
    in_each_mode(|| {
        let runtime = Runtime::new();
        let [target, other] = [(); 2].map(|()| Poller::start(&runtime));
        let met = runtime.handshake(target.thread(), |member| {
            target.assert_stands_still();
            other.assert_runs();
            member.thread().cloned()
        });
        assert_eq!(met.unwrap().as_ref(), Some(target.thread()));
        assert_panics("inside", || runtime.handshake(target.thread(), |_| panic!("inside")));
        target.assert_runs();
        [target, other].into_iter().for_each(Poller::end);
    });
}

#[test]
fn a_blocked_target_stays_blocked_until_it_is_over() {
    let (runtime, ran) = (Runtime::new(), Gate::closed());
    let parked = spawn_mutator(&runtime, |_| (hotthread::park(), ran.open()).1);
    let wake = |member: &Member| (member.thread().unwrap().unpark(), assert_stays_closed(ran));
    runtime.handshake(parked.thread(), wake).unwrap();
    finish(parked);
}

#[test]
fn a_target_that_is_ending_keeps_the_appointment() {
    let (runtime, done) = (Runtime::new(), Gate::closed());
    let ending = spawn_mutator(&runtime, |_| done.pass());
    let (theirs, target) = (runtime.clone(), ending.thread().clone());
    let is_alive = |member: &Member| member.thread().unwrap().is_alive();
    let asker = spawn_until(Waiting, move || theirs.handshake(&target, is_alive));
    done.open();
    assert!(finish(asker).unwrap());
    let thread = ending.thread().clone();
    finish(ending);
    assert_matches!(runtime.handshake(&thread, |_| ()), Err(HandshakeError::NotAttached));
}

#[test]
fn a_timed_handshake_names_a_deaf_target_and_does_not_run() {
    let (runtime, done) = (Runtime::new(), Gate::closed());
    let deaf = spawn_mutator(&runtime, |_| done.pass());
    let outcome = in_full(|| runtime.handshake_timeout(deaf.thread(), BRIEF, |_| panic!("it ran")));
    let Err(HandshakeError::TimedOut(late)) = outcome else { panic!("{outcome:?}") };
    assert_eq!(late.threads(), [deaf.thread().clone()]);
    let late = runtime.handshake_each_timeout(BRIEF, |_| panic!("it ran")).unwrap_err();
    assert_eq!(late.threads(), [deaf.thread().clone()]);
    done.open();
    finish(deaf);
}

#[test]
fn each_member_is_met_once_with_the_caller_and_the_unborn() {
    let runtime = Runtime::new();
    let (poller, _me, _unborn) = (Poller::start(&runtime), runtime.attach(), runtime.register());
    let met = runtime.handshake_each(|member| member.thread().cloned());
    assert_eq!(met, [Some(poller.thread().clone()), Some(hotthread::current()), None]);
    poller.end();
}

#[test]
fn mutators_can_shake_hands_with_each_other_at_once() {
    let runtime = Runtime::new();
    let shake = |mutator: &Mutator| {
        (0..200).for_each(|_| assert!(!mutator.runtime().handshake_each(|_| ()).is_empty()));
    };
    [(); 3].map(|()| spawn_mutator(&runtime, shake)).into_iter().for_each(finish);
}

/// Reads a thread's frames in a handshake, which is timed as the thread may never poll.
struct Interpreter {
    runtime: Runtime,
    account: usize,
}

type CallStack = Mutex<Vec<Frame>>;

impl Language for Interpreter {
    fn frames(&self, thread: &Thread) -> Vec<Frame> {
        let read = |member: &Member| member.data::<CallStack>().unwrap().lock().unwrap().clone();
        match self.runtime.handshake_timeout(thread, BRIEF, read) {
            Err(HandshakeError::TimedOut(_)) => vec![Frame::new("<does not poll>")],
            frames => frames.unwrap_or_default(),
        }
    }

    fn lock_name(&self, address: usize) -> Option<String> {
        (address == self.account).then(|| "bank.Account".into())
    }
}

#[test]
fn dumps_show_a_languages_frames_and_locks_and_outlast_a_deaf_thread() {
    isolated("", || {
        let (runtime, account, done) = (Runtime::new(), raw_monitor(), Gate::closed());
        let address = std::ptr::from_ref(account).addr();
        let language = Arc::new(Interpreter { runtime: runtime.clone(), account: address });
        inspect::add_language(&language);
        let deaf = spawn_mutator(&runtime, |_| done.pass());
        let parked = spawn_mutator(&runtime, |mutator| {
            let frames = vec![Frame::new("Bank.transfer").at("Bank.java", 12)];
            mutator.member().set_data::<CallStack>(frames.into()).unwrap();
            account.enter();
            hotthread::park();
        });
        await_state(parked.thread(), Waiting);
        drop(runtime.handshake(parked.thread(), |_| ()));
        let dump = inspect::snapshot().to_string();
        for part in ["at Bank.transfer(Bank.java:12)", "(a bank.Account)", "<does not poll>"] {
            assert!(dump.contains(part), "no {part:?} in:\n{dump}");
        }
        done.open();
        parked.thread().unpark();
        [deaf, parked].into_iter().for_each(finish);
    });
}
