//! Joining threads.

use std::error::Error;
use std::time::{Duration, Instant};

use hotthread::ThreadState::*;
use hotthread::{Builder, Interrupted, JoinError, current, interrupted};

use crate::support::*;

#[test]
fn any_number_of_threads_join_one() {
    let target = leak(hotthread::spawn(hotthread::park).thread().clone());
    let join = || (target.join(), target.state());
    let mut joiners: Vec<_> = (0..20).map(|_| spawn_until(Waiting, join)).collect();
    // The first, one in the middle and the last give up, which must not disturb the rest.
    for quitter in [19, 10, 0].map(|at| joiners.remove(at)) {
        quitter.thread().interrupt();
        assert_eq!(finish(quitter).0, Err(Interrupted));
    }
    target.unpark();
    joiners.into_iter().for_each(|joiner| assert_eq!(finish(joiner), (Ok(()), Terminated)));
}

#[test]
fn a_join_that_fails_gives_the_handle_back() {
    let handle = Builder::new().build(|| (hotthread::park(), 7).1);
    let Err(JoinError::NotStarted(handle)) = handle.join() else { panic!() };
    handle.thread().start().unwrap();
    let Err(JoinError::TimedOut(handle)) = handle.join_timeout(Duration::ZERO) else { panic!() };
    let Err(JoinError::TimedOut(handle)) = in_full(|| handle.join_timeout(BRIEF)) else { panic!() };
    let handle = in_full(|| handle.join_until(Instant::now() + BRIEF)).unwrap_err().into_handle();
    current().interrupt();
    let Err(JoinError::Interrupted(handle)) = handle.unwrap().join() else { panic!() };
    assert!(!interrupted());
    handle.thread().unpark();
    assert_eq!(handle.join().unwrap(), 7);
}

#[test]
fn joining_a_new_or_ended_thread_neither_blocks_nor_touches_the_flag() {
    let (new, ended) = (Builder::new().build(|| ()), hotthread::spawn(|| 7));
    ended.thread().join().unwrap();
    current().interrupt();
    for thread in [new.thread(), ended.thread()] {
        assert_eq!(thread.join(), Ok(()));
        assert!(!thread.join_timeout(Duration::ZERO).unwrap().timed_out());
    }
    assert!(ended.is_finished() && !new.is_finished());
    assert_eq!(ended.join().unwrap(), 7);
    assert!(interrupted());
}

#[test]
fn a_thread_that_joins_itself_waits_for_a_timeout_or_an_interrupt() {
    assert!(in_full(|| current().join_timeout(BRIEF)).unwrap().timed_out());
    let stuck = spawn_until(Waiting, || current().join());
    stuck.thread().interrupt();
    assert_eq!(finish(stuck), Err(Interrupted));
}

#[test]
fn a_join_error_works_with_the_question_mark_whatever_the_result() {
    struct Opaque;
    fn join(handle: hotthread::JoinHandle<Opaque>) -> Result<Opaque, Box<dyn Error + Send + Sync>> {
        Ok(handle.join()?)
    }
    let message = |handle| join(handle).err().unwrap().to_string();
    assert_eq!(message(hotthread::spawn(|| panic!("oops"))), "the thread panicked: oops");
    assert_eq!(message(Builder::new().build(|| Opaque)), "the thread has not been started");
}

#[test]
fn a_join_that_races_the_end_of_its_thread_never_hangs() {
    for round in 0..many(500) as u64 {
        let mut handle = hotthread::spawn(move || round);
        if round % 2 == 0 {
            match handle.join_timeout(Duration::from_micros(round / 2)) {
                Ok(result) => {
                    assert_eq!(result, round);
                    continue;
                }
                Err(error) => handle = error.into_handle().unwrap(),
            }
        }
        assert_eq!(finish(handle), round);
    }
}
