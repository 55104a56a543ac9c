//! USDT probes, with the names and arguments of HotSpot's. Arguments are worked out only while a
//! tracer is attached.

#![expect(non_snake_case, reason = "a probe's function has the probe's name")]

use std::time::Duration;

use probe::probe_lazy;

use super::{Event, Lock};
use crate::sys::{Moment, OsThread};
use crate::thread::door::GaveUp;
use crate::thread::reason::Reason;
use crate::thread::status::Activity;
use crate::thread::{Current, Thread};

const NANOSECOND: Duration = Duration::from_nanos(1);
const MILLISECOND: Duration = Duration::from_millis(1);

/// Defines a function that fires one probe. Inlining would copy the probe's site into other crates,
/// and one function for several would have to search for the probe on every call.
macro_rules! probe {
    ($name:ident($($parameter:tt)*) $({ $setup:stmt })? $(, $argument:expr)*) => {
        #[inline(never)]
        fn $name($($parameter)*) {
            $($setup)?
            probe_lazy!(hotspot, $name $(, $argument)*);
        }
    };
}

/// A probe whose arguments begin with the thread's id, the lock's address and its type.
macro_rules! monitor_probe {
    ($name:ident $(, $deadline:ident)?) => {
        probe!(
            $name(lock: Lock $(, $deadline: Moment)?),
            Current::get().thread().id().get(),
            lock.address(),
            lock.type_name().as_ptr(),
            lock.type_name().len()
            $(, time_left($deadline, MILLISECOND))?
        );
    };
}

macro_rules! thread_probe {
    ($name:ident) => {
        probe!(
            $name() { let name = std::cell::LazyCell::new(|| Current::get().thread().name()) },
            name.as_ptr(),
            name.len(),
            Current::get().thread().id().get(),
            OsThread::current().id(),
            Current::get().thread().is_daemon()
        );
    };
}

thread_probe!(thread__start);
thread_probe!(thread__stop);
probe!(thread__yield());
probe!(thread__sleep__begin(deadline: Moment), time_left(deadline, MILLISECOND));
probe!(thread__sleep__end(gave_up: Option<GaveUp>), gave_up == Some(GaveUp::Interrupted));
probe!(thread__park__begin(deadline: Moment), own_parker(), 0, time_left(deadline, NANOSECOND));
probe!(thread__park__end(), own_parker());
probe!(thread__unpark(target: &Thread), parker(target));
monitor_probe!(monitor__contended__enter);
monitor_probe!(monitor__contended__entered);
monitor_probe!(monitor__contended__exit);
monitor_probe!(monitor__wait, deadline);
monitor_probe!(monitor__waited);
monitor_probe!(monitor__notify);
monitor_probe!(monitor__notifyAll);

#[inline(always)]
pub(super) fn opening(reason: Reason, deadline: Moment) {
    match (reason.activity(), reason.lock()) {
        (Activity::Sleeping, _) => thread__sleep__begin(deadline),
        (Activity::Parked, _) => thread__park__begin(deadline),
        (Activity::Entering | Activity::Acquiring, Some(lock)) => monitor__contended__enter(lock),
        (Activity::Waiting, Some(lock)) => monitor__wait(lock, deadline),
        _ => {}
    }
}

#[inline(always)]
pub(super) fn closing(reason: Reason, gave_up: Option<GaveUp>) {
    match (reason.activity(), reason.lock()) {
        (Activity::Sleeping, _) => thread__sleep__end(gave_up),
        (Activity::Parked, _) => thread__park__end(),
        (Activity::Entering | Activity::Acquiring, Some(lock)) if gave_up.is_none() => {
            monitor__contended__entered(lock);
        }
        (Activity::Waiting, Some(lock)) => monitor__waited(lock),
        _ => {}
    }
}

#[inline(always)]
pub(super) fn instant(event: &Event<'_>) {
    match *event {
        Event::ThreadStart => thread__start(),
        Event::ThreadEnd => thread__stop(),
        Event::Yield => thread__yield(),
        Event::Unpark { target } => thread__unpark(target),
        Event::ContendedExit { lock } => monitor__contended__exit(lock),
        Event::Notify { lock } => monitor__notify(lock),
        Event::NotifyAll { lock } => monitor__notifyAll(lock),
        _ => {}
    }
}

/// Rounded up, as zero stands for no timeout.
fn time_left(deadline: Moment, unit: Duration) -> u128 {
    if deadline == Moment::NEVER {
        return 0;
    }
    deadline.since(Moment::now()).as_nanos().div_ceil(unit.as_nanos()).clamp(1, isize::MAX as u128)
}

fn parker(thread: &Thread) -> usize {
    std::ptr::from_ref(thread.signals()).addr()
}

fn own_parker() -> usize {
    parker(&Current::get().thread())
}
