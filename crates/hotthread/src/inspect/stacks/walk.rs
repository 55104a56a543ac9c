//! Threads that walk their own stacks, which needs nothing of the system.
//!
//! A blocked thread is given an errand and woken. It runs that before it sleeps again. It may have
//! just passed that point, so it is woken again until it answers or stops being blocked.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::sys::trace::{Answer, MOST_CALLS, Trace};
use crate::thread::status::Activity;
use crate::{Thread, ThreadId};

/// Time is counted in ticks without an answer, so a pause of the whole process silences nobody.
const TICK: Duration = Duration::from_micros(500);

#[inline(never)]
pub(super) fn own_stack() -> Trace {
    let mut trace = Trace::default();
    let here = (&raw const trace).addr();
    let visit = |frame: &backtrace::Frame| {
        // Not every system gives a stack pointer, by which to leave out the walk itself.
        let is_the_walk = trace.calls.is_empty() && (1..=here).contains(&frame.sp().addr());
        // A return address is just past its call. The walk may end with a null one.
        if let Some(call) = frame.ip().addr().checked_sub(1).filter(|_| !is_the_walk) {
            trace.is_truncated = trace.calls.len() == MOST_CALLS;
            trace.calls.extend((!trace.is_truncated).then_some(call));
        }
        !trace.is_truncated
    };
    // The crate's lock is shared with the program, which may hold it while it waits for this very
    // thread, or may have poisoned it. An errand must neither wait for that nor panic.
    // SAFETY: the systems' unwinders are thread-safe, but for dbghelp, which has its own lock.
    unsafe { backtrace::trace_unsynchronized(visit) };
    trace
}

/// Gives an answer for each thread. Calls must not overlap.
pub(super) fn ask(threads: &[Thread], patience: Duration) -> Vec<Answer> {
    let mut answers = vec![Answer::Unreachable; threads.len()];
    let mut asked: std::collections::HashMap<_, _> = (threads.iter().enumerate())
        .filter_map(|(at, thread)| Some((thread.id(), (at, thread.record()?))))
        .collect();
    let records: Vec<_> = asked.values().map(|&(_, record)| record).collect();
    // What is there came too late for the last call.
    inbox().clear();
    records.iter().for_each(|record| record.notice.set_errand(Some(answer)));
    let mut quiet = Duration::ZERO;
    loop {
        let before = asked.len();
        let mut running = Vec::new();
        for (&id, &(at, record)) in &asked {
            match record.status.activity() {
                Activity::Running => running.push(id),
                _ if !threads[at].is_alive() => running.push(id),
                // Some waits for I/O are in a system call, and some are ordinary.
                Activity::Io => {
                    threads[at].raise_false_alarm();
                    record.status.wake();
                }
                _ => record.status.wake(),
            }
        }
        // This comes second, as a thread may answer and then run on.
        for (id, trace) in std::mem::take(&mut *inbox()) {
            if let Some((at, _)) = asked.remove(&id) {
                answers[at] = Answer::Given(trace);
            }
        }
        running.iter().for_each(|id| _ = asked.remove(id));
        if asked.is_empty() || quiet > patience {
            break;
        }
        std::thread::sleep(TICK);
        quiet += TICK * u32::from(asked.len() == before);
    }
    records.iter().for_each(|record| record.notice.set_errand(None));
    asked.into_values().for_each(|(at, _)| answers[at] = Answer::Silent);
    answers
}

#[inline(never)]
fn answer() {
    let (id, mut trace) = (crate::current().id(), own_stack());
    // The first is this function's.
    trace.calls.drain(..trace.calls.len().min(1));
    inbox().push((id, trace));
}

fn inbox() -> MutexGuard<'static, Vec<(ThreadId, Trace)>> {
    static INBOX: Mutex<Vec<(ThreadId, Trace)>> = Mutex::new(Vec::new());
    INBOX.lock().unwrap_or_else(PoisonError::into_inner)
}
