//! A runtime's own interrupt flag, and its copy of a thread's state.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use hotthread::ThreadState::*;
use hotthread::vm::{InterruptFlag, wake_for_interrupt};
use hotthread::{Interrupted, WaitError, current};

use super::*;

#[derive(Clone, Copy)]
struct Field(&'static AtomicBool);

impl Field {
    fn new() -> Self {
        Self(leak(AtomicBool::new(false)))
    }

    fn install(self, mutator: &Mutator) {
        // SAFETY: it only touches an atomic.
        unsafe { mutator.use_interrupt_flag(self) }
    }

    fn interrupt(self, thread: &Thread) {
        self.0.store(true, Relaxed);
        wake_for_interrupt(thread);
    }
}

impl InterruptFlag for Field {
    fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }

    fn take(&self) -> bool {
        self.0.swap(false, Relaxed)
    }
}

/// `call` must outlast a wake-up with the flag clear, and be ended by one with it set.
#[track_caller]
fn assert_answers(call: impl FnOnce() -> bool + Send + 'static) {
    let (field, returned) = (Field::new(), Gate::closed());
    let blocked = spawn_mutator(&Runtime::new(), move |mutator| {
        field.install(mutator);
        (call(), returned.open()).0
    });
    eventually("it blocks", || blocked.thread().state() != Runnable);
    wake_for_interrupt(blocked.thread());
    assert_stays_closed(returned);
    field.interrupt(blocked.thread());
    let thread = blocked.thread().clone();
    assert!(finish(blocked), "it wasn't told of the interrupt");
    assert!(!field.is_set() && !thread.is_interrupted());
}

#[test]
fn interruptible_calls_answer_the_runtimes_flag_and_clear_it() {
    let (free, taken, me) = (raw_monitor(), raw_monitor(), current());
    taken.enter();
    assert_answers(|| hotthread::sleep(Duration::MAX).is_err());
    assert_answers(move || me.join().is_err());
    assert_answers(|| taken.enter_interruptibly().is_err());
    assert_answers(|| (free.enter(), free.wait() == Err(WaitError::Interrupted)).1);
}

#[cfg(unix)]
#[test]
fn so_does_a_read() {
    use std::io::Read;
    let (reader, _writer) = std::io::pipe().unwrap();
    let mut reader = hotthread::io::Interruptible::new(reader).unwrap();
    assert_answers(move || reader.read(&mut [0]).is_err_and(|error| Interrupted::is(&error)));
}

#[test]
fn the_runtimes_flag_is_the_only_copy() {
    let (mutator, field) = (Runtime::new().attach(), Field::new());
    field.install(&mutator);
    field.0.store(true, Relaxed);
    (0..2).for_each(|_| hotthread::park());
    assert!(field.is_set(), "a park cleared it");
    assert_eq!(hotthread::uninterruptibly(|| hotthread::sleep(BRIEF)), Ok(()));
    assert_eq!(hotthread::sleep(HANG), Err(Interrupted));

    // The class library clears its field, and tells nobody.
    field.interrupt(&current());
    assert!(field.take());
    assert_eq!(in_full(|| hotthread::sleep(BRIEF)), Ok(()));

    field.interrupt(&current());
    drop(mutator);
    assert!(!hotthread::interrupted() && field.is_set(), "it was consulted after the detach");
}

/// The library asserts this wherever it consults the flag.
#[test]
fn the_flag_is_not_consulted_while_a_busy_channel_stalls() {
    let (sender, receiver) = hotthread::sync::channel::bounded(1);
    let consumer = spawn_mutator(&Runtime::new(), move |mutator| {
        Field::new().install(mutator);
        receiver.iter().count()
    });
    for message in 0..5000 {
        sender.send(message).unwrap();
        if message % 500 == 499 {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    drop(sender);
    assert_eq!(finish(consumer), 5000);
}

#[test]
fn the_flag_is_not_consulted_during_a_stop() {
    let (runtime, field) = (Runtime::new(), Field::new());
    let sleeper = spawn_mutator(&runtime, move |mutator| {
        field.install(mutator);
        hotthread::sleep(Duration::MAX)
    });
    let stopped = stop(&runtime);
    field.interrupt(sleeper.thread());
    std::thread::sleep(BRIEF);
    assert!(field.is_set());
    drop(stopped);
    assert_eq!(finish(sleeper), Err(Interrupted));
}

#[test]
fn leaving_one_runtime_keeps_the_hook_of_another() {
    let ([first, second], field) = ([(); 2].map(|()| Runtime::new().attach()), Field::new());
    Field::new().install(&second);
    field.install(&first);
    States::new().observe(&second);
    drop(second);
    field.0.store(true, Relaxed);
    assert!(hotthread::interrupted());
}

// What JVMTI's `GetThreadState` gives, and `Thread.threadStatus` holds.
const RUNNABLE: u32 = 5;
const SLEEPING: u32 = 225;
const IN_WAIT: u32 = 401;
const IN_TIMED_WAIT: u32 = 417;
const PARKED: u32 = 657;
const TIMED_PARKED: u32 = 673;
const BLOCKED: u32 = 1025;
const TERMINATED: u32 = 2;

#[derive(Clone, Copy)]
struct States(&'static Mutex<Vec<u32>>);

impl States {
    fn new() -> Self {
        Self(leak(Mutex::default()))
    }

    fn observe(self, mutator: &Mutator) {
        // SAFETY: it uses only std.
        unsafe { mutator.on_state_change(move |state| self.0.lock().unwrap().push(state)) }
    }

    fn take(self) -> Vec<u32> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    fn await_last(self, state: u32) {
        eventually("the state is told", || self.0.lock().unwrap().last() == Some(&state));
    }
}

#[test]
fn each_state_is_told_in_jvmtis_encoding() {
    let (states, monitor, tick) = (States::new(), raw_monitor(), Duration::from_millis(1));
    monitor.enter();
    let thread = spawn_mutator(&Runtime::new(), move |mutator| {
        states.observe(mutator);
        monitor.enter();
        hotthread::park();
        hotthread::park_timeout(tick);
        hotthread::sleep(Duration::MAX).unwrap_err();
        assert!(monitor.wait_timeout(BRIEF).unwrap().timed_out());
        std::mem::forget(mutator.clone());
    });
    states.await_last(BLOCKED);
    monitor.exit().unwrap();
    states.await_last(PARKED);
    thread.thread().unpark();
    states.await_last(SLEEPING);
    thread.thread().interrupt();
    finish(thread);
    let calls: [&[u32]; 5] =
        [&[BLOCKED], &[PARKED], &[TIMED_PARKED], &[SLEEPING], &[IN_TIMED_WAIT, BLOCKED]];
    let between = calls.join(&RUNNABLE);
    assert_eq!(states.take(), [&[RUNNABLE], &between[..], &[RUNNABLE, TERMINATED]].concat());
}

#[test]
fn a_notified_waiter_is_blocked_by_the_time_that_notify_returns() {
    let (states, monitor) = (States::new(), raw_monitor());
    let waiter = spawn_mutator(&Runtime::new(), move |mutator| {
        monitor.enter();
        states.observe(mutator);
        monitor.wait().unwrap();
    });
    states.await_last(IN_WAIT);
    monitor.enter();
    monitor.notify().unwrap();
    assert_eq!(states.take(), [RUNNABLE, IN_WAIT, BLOCKED]);
    monitor.exit().unwrap();
    finish(waiter);
    assert_eq!(states.take(), [RUNNABLE]);
}

#[test]
fn a_panic_in_a_hook_does_not_unwind_through_a_wait() {
    struct Broken;

    impl InterruptFlag for Broken {
        fn is_set(&self) -> bool {
            panic!("in the flag")
        }

        fn take(&self) -> bool {
            panic!("in the flag")
        }
    }

    let (mutator, monitor) = (Runtime::new().attach(), raw_monitor());
    // SAFETY: they call nothing of the library's.
    unsafe {
        mutator.use_interrupt_flag(Broken);
        mutator.on_state_change(|_| panic!("in the observer"));
    }
    monitor.enter();
    assert!(monitor.wait_timeout(BRIEF).unwrap().timed_out());
    assert_eq!(unwind(monitor), 1);
}
