//! Native stacks.
//!
//! They are taken in three steps, of which only the first involves the threads. The system samples
//! them if it can. Those that it missed, and that are blocked in this library, are woken to [`walk`]
//! their own stacks. Then addresses get their [`names`].

mod names;
mod walk;

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::describe::{self, Subject};
use super::hash::Map;
use super::{Snapshot, Stack};
use crate::sys::trace::Answer;
use crate::sys::{self, OsThread, Sampler};
use names::Names;

/// Describes every thread of the process, with its native stack, by the default [`StackOptions`].
///
/// On Linux this installs a handler for SIGURG and sends it to each thread that isn't asleep in
/// this library, which can make a system call in foreign code fail with `EINTR`. The first call
/// also reads the program's symbols.
///
/// ```
/// let snapshot = hotthread::inspect::snapshot_with_stacks();
/// let me = snapshot.thread(hotthread::current().id()).unwrap();
/// for frame in me.stack.frames() {
///     println!("at {frame}");
/// }
/// ```
#[must_use]
pub fn snapshot_with_stacks() -> Snapshot {
    StackOptions::default().snapshot()
}

/// How stacks are taken.
///
/// ```
/// use hotthread::inspect::{StackMethod, StackOptions};
///
/// let without_signals = StackOptions::default().method(StackMethod::Wake).snapshot();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct StackOptions {
    method: StackMethod,
    patience: Duration,
    frames: FrameFilter,
}

/// How threads are asked for their stacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StackMethod {
    /// Threads that sleep in this library are read undisturbed, and all others are interrupted by a
    /// signal. That needs Linux on x86-64 or AArch64. Those that it misses are then asked as by
    /// [`Wake`](Self::Wake).
    #[default]
    Signal,
    /// Threads that are blocked in this library, also for I/O, are woken to walk their own
    /// stacks and then go on waiting. Other threads are left alone, and have no stack.
    Wake,
}

/// Which frames are kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FrameFilter {
    /// Leaves out what starts a thread and, given debug information, the insides of this library.
    #[default]
    Short,
    /// Keeps them all.
    Full,
}

impl Default for StackOptions {
    fn default() -> Self {
        Self {
            method: StackMethod::Signal,
            patience: Duration::from_secs(1),
            frames: FrameFilter::Short,
        }
    }
}

impl StackOptions {
    /// Sets how threads are asked.
    pub fn method(self, method: StackMethod) -> Self {
        Self { method, ..self }
    }

    /// Sets how long each method waits for threads that don't answer, all of them together. The
    /// default is a second.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Sets which frames are kept.
    pub fn frames(self, frames: FrameFilter) -> Self {
        Self { frames, ..self }
    }

    /// Describes every thread of the process, and then takes their stacks.
    #[must_use]
    pub fn snapshot(self) -> Snapshot {
        let (mut snapshot, subjects) = describe::process();
        let mut tools = lock_tools();
        let tools = tools.get_or_insert_default();
        let answers = self.ask(&mut tools.sampler, &subjects);
        tools.names.follow_loader();
        let mut named = Map::default();
        for (thread, answer) in snapshot.threads.iter_mut().zip(&answers) {
            thread.stack = match answer {
                Answer::Given(trace) => named
                    .entry(trace)
                    .or_insert_with(|| tools.names.stack(trace, self.frames))
                    .clone(),
                Answer::Silent => Stack::NoAnswer,
                Answer::Unreachable => Stack::NotTaken,
            };
        }
        snapshot
    }

    fn ask(self, sampler: &mut Sampler, subjects: &[Subject]) -> Vec<Answer> {
        let me = OsThread::current();
        let mut answers = vec![Answer::Unreachable; subjects.len()];
        if let Some(at) = subjects.iter().position(|subject| subject.os_thread == Some(me)) {
            answers[at] = Answer::Given(walk::own_stack());
        }
        if self.method == StackMethod::Signal {
            let perch = |subject: &Subject| Some(&subject.thread.as_ref()?.record()?.notice.perch);
            ask_the_rest(subjects, &mut answers, perch, |them| sampler.peek(them));
            // A record passes to another thread when its own has ended.
            for (subject, answer) in subjects.iter().zip(&mut answers) {
                if subject.thread.as_ref().is_some_and(|thread| !thread.is_alive()) {
                    *answer = Answer::Unreachable;
                }
            }
            let other = |subject: &Subject| subject.os_thread.filter(|&os_thread| os_thread != me);
            ask_the_rest(subjects, &mut answers, other, |them| sampler.sample(them, self.patience));
        }
        let thread = |subject: &Subject| subject.thread.clone();
        ask_the_rest(subjects, &mut answers, thread, |them| walk::ask(them, self.patience));
        answers
    }
}

/// Asks the threads that have given no stack yet, and that `reach` has a way to.
fn ask_the_rest<T>(
    subjects: &[Subject],
    answers: &mut [Answer],
    reach: impl Fn(&Subject) -> Option<T>,
    ask: impl FnOnce(&[T]) -> Vec<Answer>,
) {
    let rest = subjects.iter().zip(answers).filter(|(_, old)| !matches!(old, Answer::Given(_)));
    let (threads, places): (Vec<_>, Vec<_>) =
        rest.filter_map(|(subject, place)| Some((reach(subject)?, place))).unzip();
    for (place, answer) in places.into_iter().zip(ask(&threads)) {
        if !matches!(answer, Answer::Unreachable) {
            *place = answer;
        }
    }
}

/// What is kept from one dump to the next.
#[derive(Default)]
struct Tools {
    sampler: Sampler,
    names: Names,
}

type ToolsGuard = MutexGuard<'static, Option<Tools>>;

/// One thread takes stacks at a time. A fork waits for it, or the child would inherit this lock
/// and the symboliser's.
fn lock_tools() -> ToolsGuard {
    static TOOLS: Mutex<Option<Tools>> = Mutex::new(None);
    static IS_FORK_SAFE: AtomicBool = AtomicBool::new(false);
    thread_local!(static FORKING: Cell<Option<ManuallyDrop<ToolsGuard>>> = const { Cell::new(None) });

    extern "C" fn before_fork() {
        FORKING.set(Some(ManuallyDrop::new(lock_tools())));
    }
    extern "C" fn after_fork() {
        FORKING.take().map(ManuallyDrop::into_inner);
    }

    // These are later than the registry's, so they lock first, as we do.
    if !IS_FORK_SAFE.swap(true, Relaxed) {
        sys::at_fork(before_fork, after_fork, after_fork);
    }
    TOOLS.lock().unwrap_or_else(PoisonError::into_inner)
}
