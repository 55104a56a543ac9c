//! Decides whether a thread stays awake at the start of a wait, from how its last waits went.
//!
//! Staying awake has two stages: a short spin, which suits a waker on another core, and then
//! yields, which also suit a waker that needs this core. A stage that fails is skipped for twice
//! as many waits as the last time, and waits that were far too long for the yields don't count
//! toward their next try. So a thread that is woken rarely spends next to nothing here.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use super::queue::Key;
use super::status::Activity;
use crate::sys::shim::{scaled, spin_loop};
use crate::sys::{self, Moment};

/// About 5 µs. Raised by the bounded buffer, capped by the 32-thread barrier.
const SPINS: u32 = 300;
/// About 50 µs of processor time, which outlasts the wake-up of a partner that fell asleep.
const YIELDS: u32 = scaled(100, 0);
/// After a longer wait, staying awake isn't worth trying.
const HOPELESS: Duration = Duration::from_micros(700);
/// A yield this long gave a whole time slice to a busy thread, where a sleeper would have been
/// woken on time.
const SLOW_YIELD: Duration = Duration::from_micros(700);

/// How long a thread may spin through one wait after another. Shorter is fairer and slower.
const STINT: Duration = Duration::from_micros(400);
const WAITS_PER_LOOK: u32 = 64;

/// Waits of one kind tend to be alike in length.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Sleep,
    Park,
    Join,
    Notify,
    Sync,
    Io,
    /// The wait of a monitor's heir, which is far shorter than the wait to become that.
    OwnersExit,
    Other,
}

impl From<Activity> for Kind {
    #[inline]
    fn from(activity: Activity) -> Self {
        match activity {
            Activity::Sleeping => Self::Sleep,
            Activity::Parked => Self::Park,
            Activity::Joining => Self::Join,
            Activity::Waiting => Self::Notify,
            Activity::Awaiting => Self::Sync,
            Activity::Io => Self::Io,
            _ => Self::Other,
        }
    }
}

pub(super) struct SpinHistory {
    /// When it was last made to sleep, and its number of waits since.
    stint: Cell<(Moment, u32)>,
    habits: [Habit; Kind::Other as usize + 1],
}

/// Until when spinning is known to pay, by the hash of a monitor.
static SPINS_PAY_UNTIL: [AtomicU64; 1 << MONITOR_BITS] = [const { AtomicU64::new(0) }; _];
const MONITOR_BITS: u32 = 6;

/// No thread yields until then. A busy neighbour is the same to all, and each lesson is dear.
static YIELDS_RESUME: AtomicU64 = AtomicU64::new(0);
/// How many times the length of a slow yield they were last suspended for.
static SLOW_YIELD_PENALTY: AtomicU32 = AtomicU32::new(1);

fn yields_resume() -> Moment {
    Moment::from_bits(YIELDS_RESUME.load(Relaxed))
}

/// Whether a yield has lately lost a time slice to a busy thread.
#[inline]
pub(crate) fn are_cores_busy() -> bool {
    !yields_resume().has_passed()
}

/// One slow yield may be chance. If they keep coming, they soon cost a small share of the time.
fn suspend_yields(began: Moment, now: Moment) {
    let (resumed, lost) = (yields_resume(), now.since(began));
    // Another thread has met the same delay.
    if began < resumed {
        return;
    }
    let is_repeat = began.since(resumed) < lost * 4;
    let penalty = if is_repeat { (SLOW_YIELD_PENALTY.load(Relaxed) * 8).min(256) } else { 1 };
    SLOW_YIELD_PENALTY.store(penalty, Relaxed);
    YIELDS_RESUME.store((now + (lost * penalty).min(Duration::from_secs(1))).to_bits(), Relaxed);
}

/// The record of one kind of wait.
struct Habit {
    spinning: Stage,
    yielding: Stage,
}

struct Stage {
    skips_left: Cell<u8>,
    last_skips: Cell<u8>,
}

impl Stage {
    const fn new() -> Self {
        Self { skips_left: Cell::new(1), last_skips: Cell::new(7) }
    }

    /// Tries the stage if it is due, and learns from the result.
    #[inline]
    fn attempt(&self, stage: impl FnOnce() -> bool) -> bool {
        if self.skips_left.get() > 0 {
            return false;
        }
        let paid = stage();
        if paid {
            self.last_skips.set(self.last_skips.get() / 2);
        } else {
            self.skips_left.set(self.last_skips.get());
            self.last_skips.set(self.last_skips.get().saturating_mul(2) | 1);
        }
        paid
    }

    fn skip_once(&self) {
        self.skips_left.update(|skips| skips.max(1));
    }

    fn count_skip(&self) {
        self.skips_left.set(self.skips_left.get().saturating_sub(1));
    }
}

impl SpinHistory {
    pub(super) const fn new() -> Self {
        Self {
            habits: [const { Habit { spinning: Stage::new(), yielding: Stage::new() } }; _],
            stint: Cell::new((Moment::PAST, 0)),
        }
    }

    /// Spins for a moment, if that has lately paid. Returns whether `is_over` came true.
    #[inline]
    pub(super) fn spin(&self, kind: Kind, is_over: impl Fn() -> bool) -> bool {
        let spin = || {
            (0..SPINS).any(|_| {
                spin_loop();
                is_over()
            })
        };
        !self.must_make_way(kind)
            && sys::is_multiprocessor()
            && self.habit(kind).spinning.attempt(spin)
    }

    /// Shares among a monitor's waiters the news that spinning pays. One that had learned otherwise
    /// would give up each core that it gets, to those that spin.
    #[inline]
    pub(super) fn compare_notes(&self, monitor: Key) {
        let own = &self.habit(Kind::Notify).spinning;
        let shared = &SPINS_PAY_UNTIL[monitor.hash(MONITOR_BITS)];
        if own.skips_left.get() > 0 {
            if !Moment::from_bits(shared.load(Relaxed)).has_passed() {
                own.skips_left.set(0);
            }
        } else if own.last_skips.get() == 0 && self.stint.get().1.is_multiple_of(WAITS_PER_LOOK) {
            shared.store(Moment::after(2 * STINT).to_bits(), Relaxed);
        }
    }

    /// Two threads that spin for each other would keep their cores from all other waiters.
    #[inline]
    fn must_make_way(&self, kind: Kind) -> bool {
        let (since, waits) = self.stint.get();
        self.stint.set((since, waits.wrapping_add(1)));
        let is_over =
            (waits % WAITS_PER_LOOK == WAITS_PER_LOOK - 1) && (since + STINT).has_passed();
        if is_over {
            self.stint.set((Moment::now(), 0));
            self.habit(kind).yielding.skip_once();
        }
        is_over
    }

    /// Yields for a while, if that has lately paid. Returns whether `is_over` came true.
    pub(super) fn yield_from(
        &self,
        kind: Kind,
        start: Moment,
        deadline: Moment,
        mut is_over: impl FnMut() -> bool,
    ) -> bool {
        let mut before = start;
        let yields = || {
            for _ in 0..YIELDS {
                sys::yield_now();
                let now = Moment::now();
                if now.since(before) > SLOW_YIELD {
                    suspend_yields(before, now);
                    return false;
                }
                if is_over() {
                    return true;
                }
                // A timeout is left to the timer.
                if now + HOPELESS > deadline {
                    return false;
                }
                before = now;
            }
            false
        };
        start >= yields_resume() && self.habit(kind).yielding.attempt(yields)
    }

    /// Notes that a wait outlasted the spin, and then ended with a wake-up after `length`.
    pub(super) fn learn(&self, kind: Kind, length: Duration) {
        let Habit { spinning, yielding } = self.habit(kind);
        spinning.count_skip();
        if length < HOPELESS {
            yielding.count_skip();
        } else {
            yielding.skip_once();
        }
    }

    #[inline]
    fn habit(&self, kind: Kind) -> &Habit {
        &self.habits[kind as usize]
    }
}
