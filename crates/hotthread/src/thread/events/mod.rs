//! What threads do, as it happens: for listeners, and as USDT probes under HotSpot's names.
//!
//! ```
//! use hotthread::events::{self, Event};
//!
//! let subscription = events::subscribe(|thread, event| {
//!     if let Event::ContendedEnter { lock } = event {
//!         eprintln!("{} waits for a {}", thread.name(), lock.type_name());
//!     }
//! });
//! # drop(subscription);
//! ```
//!
//! Only slow paths emit events, and with nobody listening each costs a few loads.

mod event;
mod listeners;
#[cfg(all(feature = "usdt", target_os = "linux", not(loom)))]
mod probes;

use std::fmt;
use std::sync::Arc;

pub use event::{Event, Lock, Obstacle};
pub(super) use listeners::Lease;
pub(crate) use listeners::is_heard;

use super::door::GaveUp;
use super::panic::contain;
use super::reason::Reason;
use super::status::Activity;
use super::{Current, Thread};
use crate::sys::Moment;

type Listener = dyn Fn(&Thread, &Event<'_>) + Send + Sync;

/// Calls `listener` for each event, on the thread concerned, until the result is dropped.
///
/// A listener may lock and block, and what it does makes no events. It may be called while its
/// thread holds any of the program's locks, so it should take only locks of its own. It never runs
/// while its thread is queued or in the middle of a wait, and holds up a safepoint while it runs.
/// Its calls are never interrupted. If it panics, the thread goes on.
pub fn subscribe(listener: impl Fn(&Thread, &Event<'_>) + Send + Sync + 'static) -> Subscription {
    // Adoption installs the handlers that keep a fork from inheriting the registry lock.
    Current::get();
    let listener: Arc<Listener> = Arc::new(listener);
    listeners::edit(|listeners| listeners.push(Arc::clone(&listener)));
    Subscription(listener)
}

/// Keeps a listener subscribed. An event that is on its way may still reach the listener after
/// this is dropped.
#[must_use = "the listener is unsubscribed as soon as this is dropped"]
pub struct Subscription(Arc<Listener>);

impl Drop for Subscription {
    fn drop(&mut self) {
        listeners::edit(|listeners| listeners.retain(|other| !Arc::ptr_eq(other, &self.0)));
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").finish_non_exhaustive()
    }
}

/// Reports something that the calling thread does in no time.
#[inline(always)]
pub(crate) fn emit(event: Event<'_>) {
    #[cfg(all(feature = "usdt", target_os = "linux", not(loom)))]
    probes::instant(&event);
    tell_listeners(|| Some(event));
}

/// Reports the beginning of a blocking call.
#[inline(always)]
pub(crate) fn opening(reason: Reason, deadline: Moment) {
    #[cfg(all(feature = "usdt", target_os = "linux", not(loom)))]
    probes::opening(reason, deadline);
    tell_listeners(|| Event::opening(reason, deadline));
}

/// Reports its end.
#[inline(always)]
pub(crate) fn closing(reason: Reason, gave_up: Option<GaveUp>) {
    #[cfg(all(feature = "usdt", target_os = "linux", not(loom)))]
    probes::closing(reason, gave_up);
    tell_listeners(|| Event::closing(reason, gave_up));
}

#[inline(always)]
fn tell_listeners<'a>(event: impl FnOnce() -> Option<Event<'a>>) {
    if is_heard()
        && let Some(event) = event()
    {
        deliver(&event);
    }
}

#[cold]
#[inline(never)]
fn deliver(event: &Event<'_>) {
    let me = Current::get();
    let thread = me.thread().clone();
    let is_in_door = me.record().status.activity() != Activity::Running;
    if is_in_door || me.local().is_in_listener.replace(true) {
        return;
    }
    let call = |listener: &Listener| contain(|| listener(&thread, event));
    me.pinned(&mut || me.aside(|| me.record().listeners.for_each(call)));
    me.local().is_in_listener.set(false);
}
