//! What models are written with.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, Once};
use std::time::Instant;

use crate::counters::{self, Counters};
use crate::sys::fence;
use crate::sys::model::atomic::{self, Rereads};
pub(super) use crate::sys::model::clock::{Pace, expire_all as expire_timeouts_now};
use crate::sys::model::{clock, run};
use crate::sys::shim::global;
use crate::{RawMonitor, Thread};

/// The exit code of a model that found a fault, which `cargo xtask loom` knows.
const FOUND_A_FAULT: i32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fences {
    Real,
    /// Enabled before the first thread exists. Each thread still has its last real fence to come.
    Asymmetric,
}

/// How a model is explored.
#[derive(Clone, Copy)]
pub(super) struct Model {
    pub(super) fences: Fences,
    pub(super) pace: Pace,
    /// How often a run may switch away from a thread that could go on.
    pub(super) preemptions: usize,
    /// How often a run may read a value that has been overwritten. A missed handshake takes one.
    pub(super) stale_reads: usize,
    pub(super) rereads: Rereads,
}

static SEEN: Mutex<BTreeMap<&str, bool>> = Mutex::new(BTreeMap::new());

impl Model {
    pub(super) const REAL: Self = Self {
        fences: Fences::Real,
        pace: Pace::Stopped,
        preemptions: 2,
        stale_reads: 1,
        rereads: Rereads::Free,
    };
    pub(super) const ASYMMETRIC: Self = Self { fences: Fences::Asymmetric, ..Self::REAL };

    pub(super) fn pace(self, pace: Pace) -> Self {
        Self { pace, ..self }
    }

    /// For a model that is small enough.
    pub(super) const fn deep(self) -> Self {
        Self { preemptions: 3, stale_reads: 2, ..self }
    }

    /// For a model that is too large for the usual bounds.
    pub(super) const fn shallow(self) -> Self {
        Self { rereads: Rereads::Counted, ..self }
    }

    /// Plays `model` in every way that the bound allows. `LOOM_MAX_PREEMPTIONS` overrides that.
    pub(super) fn check(self, model: impl Fn() + Send + Sync + 'static) {
        // The counters, and `SEEN`, belong to the whole process.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        static RUNS: AtomicU64 = AtomicU64::new(0);
        let _turn = ONE_AT_A_TIME.lock();
        prepare_process();

        let mut builder = loom::model::Builder::new();
        let bound = *builder.preemption_bound.get_or_insert(self.preemptions);
        builder.max_branches = 10_000;
        let start = Instant::now();
        builder.check(move || {
            RUNS.fetch_add(1, Relaxed);
            run::play(|| {
                let _ = &*STAGE;
                if self.fences == Fences::Asymmetric {
                    fence::enable();
                }
                let _ = crate::current();
                clock::set_pace(self.pace);
                atomic::allow_stale_reads(self.stale_reads, self.rereads);
                model();
            });
        });
        let (runs, time) = (RUNS.swap(0, Relaxed), start.elapsed());
        print!("[{:?}, {bound} preemptions: {runs} runs, {time:.1?}] ", self.fences);
        for (what, was_seen) in std::mem::take(&mut *SEEN.lock().unwrap()) {
            assert!(was_seen, "no run had {what}");
        }
    }
}

fn prepare_process() {
    static PREPARED: Once = Once::new();
    PREPARED.call_once(|| {
        // The library would catch a thread's panic, and loom can't go on after one of its own.
        std::panic::set_hook(Box::new(|panic| {
            eprintln!("{panic}");
            std::process::exit(FOUND_A_FAULT);
        }));
        // What the library does once in a process would make a model's first run unlike the rest.
        loom::model(|| run::play(|| drop(crate::current())));
    });
}

/// Fails the model unless `happened` is true in at least one run.
pub(super) fn sometimes(what: &'static str, happened: bool) {
    *SEEN.lock().unwrap().entry(what).or_default() |= happened;
}

/// [`sometimes`], for one of the library's counters having risen in this run.
pub(super) fn sometimes_counted(what: &'static str, counter: fn(Counters) -> u64) {
    sometimes(what, counter(counters::read()) > counter(STAGE.counted_before));
}

/// Lets all of a model's threads refer to a value.
pub(super) fn share<T: 'static>(value: T) -> &'static T {
    // SAFETY: models keep nothing from one run to the next.
    unsafe { run::keep(value) }
}

/// A number in plain memory. loom fails a run in which two uses of it aren't ordered.
#[derive(Default)]
pub(super) struct Plain(loom::cell::Cell<u32>);

// SAFETY: loom's threads are one real thread.
unsafe impl Sync for Plain {}

impl Plain {
    pub(super) fn get(&self) -> u32 {
        self.0.get()
    }

    pub(super) fn bump(&self) {
        self.0.set(self.get() + 1);
    }
}

/// A monitor, and data for it to protect.
#[derive(Default)]
pub(super) struct Room {
    pub(super) monitor: RawMonitor,
    pub(super) visits: Plain,
}

impl Room {
    pub(super) fn visit(&self) {
        self.monitor.enter();
        self.leave();
    }

    /// Counts a visit, and exits.
    pub(super) fn leave(&self) {
        self.visits.bump();
        self.monitor.exit().unwrap();
    }

    /// Visits if `has_entered`, which is then counted as 1.
    pub(super) fn leave_if(&self, has_entered: bool) -> u32 {
        if has_entered {
            self.leave();
        }
        has_entered.into()
    }

    /// Checks that no visit was lost, and that the monitor is at rest.
    pub(super) fn expect_idle(&self, visits: u32) {
        assert!(self.monitor.try_enter(), "an idle monitor is taken");
        assert_eq!(self.visits.get(), visits);
        self.monitor.exit().unwrap();
    }
}

/// Keeps the start and end of threads out of a race, as their locks would order it by accident.
struct Stage {
    counted_before: Counters,
    has_begun: Cell<bool>,
    racing: Cell<usize>,
    rivals: RefCell<Vec<Thread>>,
}

global! {
    static STAGE: Stage = Stage {
        counted_before: counters::read(),
        has_begun: Cell::new(false),
        racing: Cell::new(0),
        rivals: RefCell::default(),
    };
}

/// A thread that takes part in the [`race`].
pub(super) struct Rival<T: 'static> {
    pub(super) thread: &'static Thread,
    result: &'static Mutex<Option<T>>,
}

impl<T> Rival<T> {
    /// What it returned, once the race is over.
    pub(super) fn result(self) -> T {
        self.result.lock().unwrap().take().expect("the race is over")
    }
}

/// Starts a thread that will run `part` in the [`race`].
pub(super) fn rival<T: Send>(part: impl FnOnce() -> T + Send + 'static) -> Rival<T> {
    rival_after(|| (), part)
}

/// A [`rival`] that first runs `setup`, alone and before this returns.
pub(super) fn rival_after<T: Send>(
    setup: impl FnOnce() + Send + 'static,
    part: impl FnOnce() -> T + Send + 'static,
) -> Rival<T> {
    enrol(setup, || STAGE.has_begun.get(), part)
}

fn enrol<T: Send>(
    setup: impl FnOnce() + Send + 'static,
    may_begin: fn() -> bool,
    part: impl FnOnce() -> T + Send + 'static,
) -> Rival<T> {
    let (result, number) = (share(Mutex::new(None)), STAGE.rivals.borrow().len());
    STAGE.racing.update(|racing| racing + 1);
    run::spawn(move || {
        let me = crate::current();
        setup();
        STAGE.rivals.borrow_mut().push(me);
        run::announce_progress();
        run::wait_for(may_begin);
        let value = part();
        *result.lock().unwrap() = Some(value);
        STAGE.racing.update(|racing| racing - 1);
        if STAGE.racing.get() == 0 {
            run::announce_progress();
        }
        run::linger();
        run::announce_progress();
        run::linger();
    });
    run::wait_for(|| STAGE.rivals.borrow().len() > number);
    Rival { thread: share(STAGE.rivals.borrow()[number].clone()), result }
}

/// A rival that begins at once, and is asleep in the library when this returns.
pub(super) fn sleeper<T: Send>(part: impl FnOnce() -> T + Send + 'static) -> Rival<T> {
    run::until_asleep(|| enrol(|| (), || true, part))
}

/// Starts a thread, and returns when it is asleep in the library.
pub(super) fn start_and_settle(thread: &Thread) {
    run::until_asleep(|| thread.start().unwrap());
}

/// Makes every timeout run out at some point of the [`race`]. It takes one of the four threads.
pub(super) fn expire_timeouts() {
    clock::set_pace(Pace::Expiring);
    rival(clock::expire_all);
}

/// Runs `part` against the rivals, and returns when all are done.
pub(super) fn race<T>(part: impl FnOnce() -> T) -> T {
    STAGE.has_begun.set(true);
    run::announce_progress();
    let result = part();
    run::wait_for(|| STAGE.racing.get() == 0);
    run::hear_lingerers();
    result
}
