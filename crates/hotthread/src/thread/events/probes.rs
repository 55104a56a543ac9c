//! USDT probes, with the names and arguments of HotSpot's. Arguments are worked out only while a
//! tracer is attached.

use probe::probe_lazy;

use super::Event;
use crate::sys::{Moment, OsThread};
use crate::thread::door::GaveUp;
use crate::thread::reason::Reason;
use crate::thread::status::Activity;
use crate::thread::{Current, Thread};

/// Fires a probe whose arguments begin with the thread's id, the lock's address and its type.
macro_rules! monitor_probe {
    ($name:ident, $lock:expr $(, $more:expr)?) => {
        _ = probe_lazy!(
            hotspot,
            $name,
            Current::get().thread().id().get(),
            $lock.address(),
            $lock.type_name().as_ptr(),
            $lock.type_name().len()
            $(, $more)?
        )
    };
}

macro_rules! thread_probe {
    ($name:ident) => {{
        let name = std::cell::LazyCell::new(|| Current::get().thread().name());
        probe_lazy!(
            hotspot,
            $name,
            name.as_ptr(),
            name.len(),
            Current::get().thread().id().get(),
            OsThread::current().id(),
            Current::get().thread().is_daemon()
        );
    }};
}

#[inline(never)]
pub(super) fn opening(reason: Reason, deadline: Moment) {
    // Zero stands for no timeout.
    let left = |unit: u128| match deadline {
        Moment::NEVER => 0,
        _ => deadline.since(Moment::now()).as_nanos().div_ceil(unit).clamp(1, isize::MAX as u128),
    };
    match (reason.activity(), reason.lock()) {
        (Activity::Sleeping, _) => _ = probe_lazy!(hotspot, thread__sleep__begin, left(1_000_000)),
        (Activity::Parked, _) => {
            _ = probe_lazy!(hotspot, thread__park__begin, own_parker(), 0, left(1))
        }
        (Activity::Entering | Activity::Acquiring, Some(lock)) => {
            monitor_probe!(monitor__contended__enter, lock);
        }
        (Activity::Waiting, Some(lock)) => monitor_probe!(monitor__wait, lock, left(1_000_000)),
        _ => {}
    }
}

#[inline(never)]
pub(super) fn closing(reason: Reason, gave_up: Option<GaveUp>) {
    match (reason.activity(), reason.lock()) {
        (Activity::Sleeping, _) => {
            probe_lazy!(hotspot, thread__sleep__end, gave_up == Some(GaveUp::Interrupted));
        }
        (Activity::Parked, _) => _ = probe_lazy!(hotspot, thread__park__end, own_parker()),
        (Activity::Entering | Activity::Acquiring, Some(lock)) if gave_up.is_none() => {
            monitor_probe!(monitor__contended__entered, lock);
        }
        (Activity::Waiting, Some(lock)) => monitor_probe!(monitor__waited, lock),
        _ => {}
    }
}

#[inline(never)]
pub(super) fn instant(event: &Event<'_>) {
    match *event {
        Event::ThreadStart => thread_probe!(thread__start),
        Event::ThreadEnd => thread_probe!(thread__stop),
        Event::Yield => _ = probe_lazy!(hotspot, thread__yield),
        Event::Unpark { target } => _ = probe_lazy!(hotspot, thread__unpark, parker(target)),
        Event::ContendedExit { lock } => monitor_probe!(monitor__contended__exit, lock),
        Event::Notify { lock } => monitor_probe!(monitor__notify, lock),
        Event::NotifyAll { lock } => monitor_probe!(monitor__notifyAll, lock),
        _ => {}
    }
}

fn parker(thread: &Thread) -> usize {
    std::ptr::from_ref(thread.signals()).addr()
}

fn own_parker() -> usize {
    parker(&Current::get().thread())
}
