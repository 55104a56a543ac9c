//! One run of a model: its threads, and the memory that is fresh for it.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::sys::Moment;

/// Including the model's first thread. loom allows five, but each costs every heavy fence a step.
pub(super) const THREADS: usize = 4;

/// What a thread is blocked on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    Futex {
        address: usize,
        deadline: Moment,
    },
    /// Something in [`wait_for`].
    Progress,
    /// Another thread's sleep, in [`until_asleep`].
    Sleeper,
    /// The end of the model, in [`linger`].
    End {
        thread: usize,
    },
}

#[derive(Default)]
struct Run {
    /// By the address of the static that each stands for.
    globals: BTreeMap<usize, &'static dyn Any>,
    kept: Vec<Rc<dyn Any>>,
    /// In the order in which they were first hashed.
    addresses: Vec<usize>,
    blocked: Vec<(Cause, loom::thread::Thread)>,
    started: usize,
    running: usize,
}

std::thread_local!(static RUN: RefCell<Run> = RefCell::default());

loom::thread_local! {
    static NUMBER: Cell<usize> = Cell::new(0);
    static EXIT_HOOK: Cell<Option<fn()>> = Cell::new(None);
}

/// Runs `model` as the first thread, waits for the others, and frees what the run made.
pub(crate) fn play(model: impl FnOnce()) {
    super::atomic::prepare();
    super::fences::prepare();
    super::clock::prepare();
    model();
    for thread in 0..THREADS {
        unblock(|cause| cause == Cause::End { thread });
        wait_for(|| lingering() == RUN.with_borrow(|run| run.running));
    }
    run_exit_hook();
    drop(RUN.take());
}

/// Gives a value the lifetime of a static.
///
/// # Safety
/// The reference must not be used after the run.
pub(crate) unsafe fn keep<T: 'static>(value: T) -> &'static T {
    let kept = Rc::new(value);
    let address = Rc::as_ptr(&kept);
    RUN.with_borrow_mut(|run| run.kept.push(kept));
    // SAFETY: it is freed only when the run ends.
    unsafe { &*address }
}

/// A static whose value is made anew in each run.
pub(crate) struct Global<T>(pub(crate) fn() -> T);

impl<T: 'static> std::ops::Deref for Global<T> {
    type Target = T;

    fn deref(&self) -> &T {
        let key = std::ptr::from_ref(self).addr();
        let value = RUN.with_borrow(|run| run.globals.get(&key).copied()).unwrap_or_else(|| {
            // SAFETY: only a model's threads reach these statics, and they end with the run.
            let value = unsafe { keep(self.0()) };
            RUN.with_borrow_mut(|run| run.globals.insert(key, value));
            value
        });
        value.downcast_ref().expect("a static has one type")
    }
}

/// Stands in for an address in a hash. loom replays runs, and real addresses would differ.
pub(crate) fn hashable(address: usize) -> usize {
    RUN.with_borrow_mut(|run| {
        let known = run.addresses.iter().position(|&known| known == address);
        align_of::<u32>()
            * known.unwrap_or_else(|| {
                run.addresses.push(address);
                run.addresses.len() - 1
            })
    })
}

/// The calling thread's number, below [`THREADS`].
pub(super) fn thread_number() -> usize {
    NUMBER.with(Cell::get)
}

pub(crate) fn spawn(main: impl FnOnce() + Send + 'static) {
    let number = RUN.with_borrow_mut(|run| {
        (run.started, run.running) = (run.started + 1, run.running + 1);
        run.started
    });
    assert!(number < THREADS, "a model has at most {THREADS} threads");
    loom::thread::spawn(move || {
        NUMBER.with(|mine| mine.set(number));
        main();
        run_exit_hook();
        RUN.with_borrow_mut(|run| run.running -= 1);
        announce_progress();
    });
}

pub(crate) fn at_thread_exit(hook: fn()) {
    EXIT_HOOK.with(|mine| mine.set(Some(hook)));
}

fn run_exit_hook() {
    EXIT_HOOK.with(Cell::take).inspect(|hook| hook());
}

/// Runs `start`, and then lets other threads run until one more of them sleeps on a futex.
pub(crate) fn until_asleep<R>(start: impl FnOnce() -> R) -> R {
    let sleepers = || count_blocked(|cause| matches!(cause, Cause::Futex { .. }));
    let before = sleepers();
    in_same_step(|| {
        let result = start();
        while sleepers() == before {
            block(Cause::Sleeper);
        }
        result
    })
}

/// Runs `steps` in one order only. What conflicts with them is tried ahead of the step before.
pub(super) fn in_same_step<R>(steps: impl FnOnce() -> R) -> R {
    std::thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });
    if IS_INSIDE.replace(true) {
        return steps();
    }
    loom::stop_exploring();
    let result = steps();
    loom::explore();
    IS_INSIDE.set(false);
    result
}

fn count_blocked(counts: fn(Cause) -> bool) -> usize {
    RUN.with_borrow(|run| run.blocked.iter().filter(|(cause, _)| counts(*cause)).count())
}

fn lingering() -> usize {
    count_blocked(|cause| matches!(cause, Cause::End { .. }))
}

/// Lets each thread in [`linger`] go on, alone, until it has announced progress and lingers again.
/// That orders all that they did before the caller's next step.
pub(crate) fn hear_lingerers() {
    let all = lingering();
    for thread in 0..THREADS {
        unblock(|cause| cause == Cause::End { thread });
        wait_for(|| lingering() == all);
    }
}

/// Blocks until [`hear_lingerers`] or the model's end, when threads go on one at a time.
pub(crate) fn linger() {
    block(Cause::End { thread: thread_number() });
}

/// Blocks until `is_reached`. Whoever makes that true then calls [`announce_progress`].
pub(crate) fn wait_for(is_reached: impl Fn() -> bool) {
    while !is_reached() {
        block(Cause::Progress);
    }
}

pub(crate) fn announce_progress() {
    unblock(|cause| cause == Cause::Progress);
}

/// loom's park token also ends other waits, so only a thread that is listed here is unparked.
pub(super) fn block(cause: Cause) {
    let me = loom::thread::current();
    RUN.with_borrow_mut(|run| run.blocked.push((cause, me)));
    loom::thread::park();
}

pub(super) fn unblock(is_over: impl Fn(Cause) -> bool) {
    let woken: Vec<_> =
        RUN.with_borrow_mut(|run| run.blocked.extract_if(.., |(at, _)| is_over(*at)).collect());
    woken.iter().for_each(|(_, thread)| thread.unpark());
}
