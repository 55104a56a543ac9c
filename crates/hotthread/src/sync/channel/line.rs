//! The threads that wait on one side of a buffered channel.
//!
//! One of them, the *favourite*, stays awake for a moment and watches the buffer itself, which
//! costs the other side nothing. The rest sleep in a queue, after raising an alarm:
//!
//! ```text
//! other side:  move a message;    fence;  read the alarm, and rouse a sleeper if it is raised
//! sleeper:     raise the alarm;   fence;  look at the buffer, and rouse a sleeper if it is ready
//! ```
//!
//! L1. While the queue isn't empty, either the alarm is raised or one roused thread has the *duty*.
//! L2. That thread makes its own attempt, and then raises the alarm for the others, whether it
//!     succeeded, failed or gave up. So a wake-up is never lost, and spreads as far as there is work.
//! L3. It doesn't keep the duty while a listener runs or a safepoint holds it. Passing the duty on
//!     too often costs only a needless wake-up.
//!
//! If the favourite keeps running out of work, a second thread would only get in its way. A roused
//! thread then naps with the duty, and takes over when the favourite's turn has ended.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::time::Duration;

use super::error::Failure;
use crate::sys::shim::{AtomicU32, AtomicU64, scaled, spin_loop};
use crate::sys::{self, Moment, fence};
use crate::thread::door::{Door, Patience};
use crate::thread::gate::StandIn;
use crate::thread::queue::{self, Key, Queue};
use crate::thread::reason::{Label, Reason};
use crate::thread::record::Index;
use crate::thread::status::Activity;
use crate::thread::{Current, events};

/// The next move of a message must rouse a sleeper. Changed under the queue's lock.
const RAISED: u32 = 1;
/// The other side issues a real fence, so a sleeper needs no heavy one. That suits a channel whose
/// threads often sleep. It is cleared once they haven't for a while.
const FENCED: u32 = 1 << 1;
/// The alarm has been raised since the last review.
const RECENT: u32 = 1 << 2;
/// The distance between the positions at which `FENCED` is reviewed.
const REVIEW: u64 = scaled(256, 1);

/// The states of the queue, changed under its lock. `ASLEEP` may outlast the last sleeper.
const EMPTY: u32 = 0;
const ASLEEP: u32 = 1;
const ON_DUTY: u32 = 2;

/// How long the favourite of a busy channel keeps others waiting. Longer turns help throughput,
/// and hurt the longest wait.
const TURN: Duration = Duration::from_millis(1);
/// Each stall that takes a yield shortens the turn. Such a favourite probably shares a processor
/// with the other side, and the next one may not.
const YIELD_FINE_NANOS: u64 = 25_000;
/// The end of each nap takes a processor from the two favourites. A longer nap delays help for one
/// that has stopped keeping up, so the first is short.
const FIRST_NAP: Duration = Duration::from_micros(50);
const LATER_NAP: Duration = Duration::from_micros(400);
/// A favourite that runs out of work this often needs no help.
const STALL_PERIOD: Duration = Duration::from_micros(25);
const LEAST_STALLS: u32 = 2;

/// Each stall that ends with no sleep earns the line some yields. With enough of them, a favourite
/// goes by the line's record and not by its own, which its long waits in the queue have spoilt.
const CREDIT_PER_STALL: u32 = 4;
const LEAST_CREDIT: u32 = 100;
const MOST_CREDIT: u32 = 500;
/// About 1 µs, which outlasts a stall if the other side has a processor of its own.
const SPINS: u32 = scaled(50, 0);
/// After so many stalls in a row that took a yield, the other side probably needs this processor.
/// Then the favourite spins at only one stall in so many.
const VAIN_SPINS: u32 = 16;
/// The head start that the other side gets, in spins: at most about 2 µs. A longer one helps a
/// roomy channel's throughput, and delays the message after a burst.
const SLOTS_PER_SPIN: usize = 8;
const LONGEST_HEAD_START: usize = scaled(100, 0);
/// The favourite reads the clock at one in so many stalls.
const STALLS_PER_CLOCK: u32 = 4;
/// A yield this long gave a time slice to some other work, where a sleeper is woken on time.
const SLOW_YIELD: Duration = Duration::from_micros(700);

/// Keeps a value off its neighbours' cache lines, which processors may fetch in pairs.
#[repr(align(128))]
pub(super) struct Padded<T>(pub(super) T);

/// Where a side has got to, and how much room the channel has.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    pub(super) position: u64,
    pub(super) capacity: usize,
}

pub(super) struct Line {
    /// Read by the other side for each message.
    alarm: Padded<AtomicU32>,
    waiters: Padded<Waiters>,
}

struct Waiters {
    queue_state: AtomicU32,
    /// The rest are hints, which affect only speed.
    favourite: AtomicU32,
    /// The last thread that was roused, and the yields that the favourite may spend.
    on_duty: AtomicU32,
    credit: AtomicU32,
    /// The stalls since one ended with no yield.
    yielded_stalls: AtomicU32,
    turn_ends: AtomicU64,
    /// How often a favourite has had to wait, and the side's position when one last did.
    stalls: AtomicU32,
    stalled_at: AtomicU64,
}

impl Line {
    pub(super) fn new() -> Self {
        let waiters = Waiters {
            queue_state: AtomicU32::new(EMPTY),
            favourite: AtomicU32::new(0),
            on_duty: AtomicU32::new(0),
            credit: AtomicU32::new(0),
            yielded_stalls: AtomicU32::new(0),
            turn_ends: AtomicU64::new(0),
            stalls: AtomicU32::new(0),
            stalled_at: AtomicU64::new(0),
        };
        Self { alarm: Padded(AtomicU32::new(FENCED)), waiters: Padded(waiters) }
    }

    /// Called by the other side, after the move that took it to `position`.
    #[inline(always)]
    pub(super) fn notify(&self, position: u64) {
        fence::light();
        if self.alarm.0.load(Relaxed) != 0 {
            self.notify_fenced(position);
        }
    }

    #[inline(never)]
    fn notify_fenced(&self, position: u64) {
        fence::full();
        let alarm = self.alarm.0.load(Relaxed);
        if alarm & RAISED != 0 {
            self.rouse();
        } else if position.is_multiple_of(REVIEW) && fence::is_asymmetric() {
            let calmer = if alarm & RECENT != 0 { FENCED } else { 0 };
            // Release: the sleeper that finds `FENCED` clear must know that the heavy fence works.
            let _ = self.alarm.0.compare_exchange(alarm, calmer, AcqRel, Relaxed);
        }
    }

    /// For a channel that is ready for good.
    pub(super) fn wake_all(&self) {
        queue::wake_all(self.key());
    }

    /// Repeats `attempt` until it isn't blocked, waiting in between for `is_ready`.
    #[inline(always)]
    pub(super) fn wait<R>(
        &self,
        label: Label,
        patience: Patience,
        pace: Pace,
        is_ready: impl Fn() -> bool,
        mut attempt: impl FnMut() -> Result<R, Failure>,
    ) -> Result<R, Failure> {
        let me = Current::get();
        self.let_batch_form(pace);
        loop {
            let reason = Reason::on(Activity::Awaiting, self.key(), label);
            let door = Door::open(me, reason, patience).with_stand_in(&STAND_IN);
            let outcome = if !self.watch(&door, &is_ready) && self.sleep(&door, &is_ready) {
                self.attempt_on_duty(door, &is_ready, &mut attempt)
            } else {
                drop(door);
                attempt()
            };
            match outcome {
                Err(Failure::Blocked) => patience.check(me)?,
                outcome => return outcome,
            }
        }
    }

    /// L2, for a thread that was roused.
    #[cold]
    fn attempt_on_duty<R>(
        &self,
        door: Door,
        is_ready: &dyn Fn() -> bool,
        attempt: &mut impl FnMut() -> Result<R, Failure>,
    ) -> Result<R, Failure> {
        if events::is_heard() {
            self.pass_duty(is_ready);
            drop(door);
            return attempt();
        }
        drop(door);
        let mut outcome = Err(Failure::Blocked);
        Current::get().pinned(&mut || outcome = attempt());
        // The kernel draws a thread to its waker's processor, so in a busy channel this side should
        // wake its own successor.
        let is_busy = outcome.is_ok() && self.waiters.0.credit.load(Relaxed) >= LEAST_CREDIT;
        self.pass_duty(&|| is_busy || is_ready());
        outcome
    }

    /// Watching the next slot takes its cache line from the other side for each message. So a side
    /// that has just moved several messages first lets the other get ahead.
    #[inline]
    fn let_batch_form(&self, Pace { position, capacity }: Pace) {
        let stalled_at = &self.waiters.0.stalled_at;
        let batch = position.wrapping_sub(stalled_at.load(Relaxed));
        stalled_at.store(position, Relaxed);
        if batch > 1 && sys::is_multiprocessor() {
            (0..(capacity / SLOTS_PER_SPIN).min(LONGEST_HEAD_START)).for_each(|_| spin_loop());
        }
    }

    /// Stays awake for a moment, if the caller is or can be the favourite. Returns whether the
    /// channel became ready.
    #[inline(always)]
    fn watch(&self, door: &Door, is_ready: &impl Fn() -> bool) -> bool {
        let (waiters, me) = (&self.waiters.0, door.record().index.to_bits());
        let is_favourite = || self.is_favourite(door);
        let stalls = waiters.stalls.load(Relaxed).wrapping_add(1);
        if waiters.queue_state.load(Relaxed) == EMPTY {
            waiters.favourite.store(me, Relaxed);
        } else if !is_favourite() {
            return false;
        } else if stalls.is_multiple_of(STALLS_PER_CLOCK) && self.turn_ends().has_passed() {
            waiters.favourite.store(0, Relaxed);
            if let Some(successor) = Index::from_bits(waiters.on_duty.load(Relaxed)) {
                successor.record().status.wake();
            }
            return false;
        }
        waiters.stalls.store(stalls, Relaxed);
        let is_over = || is_ready() || !is_favourite();
        let mut credit = waiters.credit.load(Relaxed);
        if credit >= LEAST_CREDIT {
            credit = door.safely(|| self.stay_awake(door, credit, is_over));
        } else {
            door.linger(is_over);
        }
        let is_served = is_favourite() && is_ready();
        let earned = if is_served { CREDIT_PER_STALL } else { 0 };
        waiters.credit.store((credit + earned).min(MOST_CREDIT), Relaxed);
        is_served
    }

    /// Spins, and then yields at most `credit` times, until `is_over`. Gives the credit that is left.
    #[inline]
    fn stay_awake(&self, door: &Door, credit: u32, is_over: impl Fn() -> bool) -> u32 {
        let waiters = &self.waiters.0;
        let yielded = waiters.yielded_stalls.load(Relaxed);
        let may_pay = yielded < VAIN_SPINS || yielded.is_multiple_of(VAIN_SPINS);
        let spin = |_| {
            spin_loop();
            is_over()
        };
        if may_pay && sys::is_multiprocessor() && (0..SPINS).any(spin) {
            waiters.yielded_stalls.store(0, Relaxed);
            return credit;
        }
        waiters.yielded_stalls.store(yielded.wrapping_add(1), Relaxed);
        let sooner = self.turn_ends().to_bits().saturating_sub(YIELD_FINE_NANOS);
        waiters.turn_ends.store(sooner, Relaxed);
        yield_until(door, credit, is_over)
    }

    fn turn_ends(&self) -> Moment {
        Moment::from_bits(self.waiters.0.turn_ends.load(Relaxed))
    }

    /// Waits in the queue. Returns whether the caller was roused, and so has the duty.
    #[cold]
    fn sleep(&self, door: &Door, is_ready: &dyn Fn() -> bool) -> bool {
        let waiters = &self.waiters.0;
        if door.check().is_err() {
            return false;
        }
        let (me, start) = (door.record(), Moment::now());
        let mut queue = Queue::lock(self.key());
        let is_favourite = self.is_favourite(door);
        // Its next wait may well be short, and then it can go on without sleeping again.
        let keeps_turn = is_favourite && start < self.turn_ends();
        let is_next = keeps_turn || queue.front().is_none();
        if keeps_turn {
            queue.push_front(me)
        } else {
            queue.push_back(me)
        }
        let stalls = waiters.stalls.load(Relaxed);
        if waiters.queue_state.load(Relaxed) == ON_DUTY {
            drop(queue);
        } else {
            self.raise(queue, is_ready);
        }
        if !(is_favourite && is_next) {
            door.doze(|| me.node.is_signalled());
        }
        if queue::await_removal(door, self.key()).is_err() {
            return false;
        }
        // Only a thread that came from the back begins a turn, or two could keep the front for ever.
        if !keeps_turn {
            self.take_over(door, (start, stalls));
        }
        true
    }

    /// Becomes the favourite, after the turn of one that has stalled often since `mark`.
    fn take_over(&self, door: &Door, mut mark: (Moment, u32)) {
        let waiters = &self.waiters.0;
        // The favourite ends its own turn, unless it has lost its processor.
        let (due, mut nap) = (Moment::after(TURN * 2), FIRST_NAP);
        waiters.on_duty.store(door.record().index.to_bits(), Relaxed);
        while waiters.favourite.load(Relaxed) != 0 {
            let (now, stalls) = (Moment::now(), waiters.stalls.load(Relaxed));
            let (time, count) = (now.since(mark.0), stalls.wrapping_sub(mark.1));
            let is_busy = count >= LEAST_STALLS && time < STALL_PERIOD * count;
            if !is_busy || now >= due || door.nap(nap).is_err() {
                break;
            }
            (mark, nap) = ((now, stalls), LATER_NAP);
        }
        waiters.favourite.store(door.record().index.to_bits(), Relaxed);
        waiters.yielded_stalls.store(0, Relaxed);
        waiters.turn_ends.store(Moment::after(TURN).to_bits(), Relaxed);
    }

    #[inline(always)]
    fn is_favourite(&self, door: &Door) -> bool {
        self.waiters.0.favourite.load(Relaxed) == door.record().index.to_bits()
    }

    #[cold]
    fn pass_duty(&self, is_ready: &dyn Fn() -> bool) {
        let queue = Queue::lock(self.key());
        if queue.front().is_some() {
            self.raise(queue, is_ready);
        } else {
            self.waiters.0.queue_state.store(EMPTY, Relaxed);
        }
    }

    fn raise(&self, queue: Queue, is_ready: &dyn Fn() -> bool) {
        self.waiters.0.queue_state.store(ASLEEP, Relaxed);
        let alarm = self.alarm.0.fetch_or(RAISED | FENCED | RECENT, AcqRel);
        drop(queue);
        // If an earlier thread is still in its heavy fence, its look covers what ours may miss.
        if alarm & FENCED == 0 {
            fence::heavy()
        } else {
            fence::full()
        }
        if is_ready() {
            self.rouse();
        }
    }

    fn rouse(&self) {
        let mut queue = Queue::lock(self.key());
        if self.alarm.0.fetch_and(!RAISED, Relaxed) & RAISED != 0 {
            let sleeper = queue.pop_front();
            let state = if sleeper.is_some() { ON_DUTY } else { EMPTY };
            self.waiters.0.queue_state.store(state, Relaxed);
            if let Some(sleeper) = sleeper {
                queue.release(sleeper);
            }
        }
    }

    #[inline(always)]
    fn key(&self) -> Key {
        // Exposed for `STAND_IN`, which has only the key.
        Key::from_bits(std::ptr::from_ref(self).expose_provenance())
    }
}

/// L3, for a thread that is stopped.
static STAND_IN: StandIn = StandIn {
    step_down: |me| {
        let address = me.record().notice.object().address();
        // SAFETY: the caller is in `Line::wait`, which borrows the line.
        unsafe { &*std::ptr::with_exposed_provenance::<Line>(address) }.pass_duty(&|| true);
    },
    rejoin: |_| (),
};

/// Yields at most `credit` times, until `is_over`. Gives the credit that is left.
fn yield_until(door: &Door, credit: u32, is_over: impl Fn() -> bool) -> u32 {
    let mut before = Moment::now();
    for left in (0..credit).rev() {
        sys::yield_now();
        let now = Moment::now();
        if now.since(std::mem::replace(&mut before, now)) > SLOW_YIELD {
            break;
        }
        if is_over() || door.may_give_up() {
            return left;
        }
    }
    0
}
