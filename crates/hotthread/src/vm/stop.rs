//! Stopping the world.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use super::runtime::{Operation, Target};
use super::{Member, Runtime};
use crate::monitor::{self, RawMonitor};
use crate::sys::Moment;
use crate::thread::{Thread, registry};

impl Runtime {
    /// Waits until every attached thread but the caller is safe, and keeps them so until the result
    /// is dropped. Any thread may call it.
    ///
    /// Stops and handshakes take turns, in order, so a thread that holds a [`Stopped`] must not ask
    /// for another. A mutator is safe while it waits for its turn: its objects may have moved by
    /// the time that this returns.
    pub fn stop_the_world(&self) -> Stopped {
        self.stop_by(Moment::NEVER).expect("there is no deadline")
    }

    /// [`stop_the_world`](Self::stop_the_world) within `timeout`.
    ///
    /// # Errors
    /// If the time runs out. The threads that had stopped then go on. A caller that is itself held
    /// by another's stop learns of it only when that one ends.
    pub fn stop_the_world_timeout(&self, timeout: Duration) -> Result<Stopped, StopTimedOut> {
        self.stop_by(Moment::after(timeout))
    }

    fn stop_by(&self, deadline: Moment) -> Result<Stopped, StopTimedOut> {
        Operation::begin(self, Target::World, deadline).map(Stopped).map_err(StopTimedOut)
    }
}

/// A stopped world. It resumes when this is dropped, on any thread.
///
/// The thread that asked for the stop isn't held by it. If that is a mutator and hands this to a
/// collector, it must be in native code from before it does so until the collection is over.
#[must_use = "the world resumes as soon as this is dropped"]
pub struct Stopped(Operation);

impl Stopped {
    /// The attached and registered threads, oldest first.
    #[must_use]
    pub fn members(&self) -> Vec<Member> {
        self.0.runtime.members()
    }

    /// Lets the world go on.
    pub fn resume(self) {}

    /// Tells the library where monitors have moved to. Call it once in each stop that moves any,
    /// after copying them and before using one at its new place.
    ///
    /// `forward` is asked once about each lock that an attached thread holds or waits for, and
    /// answers `None` if that hasn't moved or isn't in the heap. It must check an address before it
    /// follows it. A null answer says that the object has died while locked, and its owner then
    /// forgets it. The old places aren't touched again, so they can then be unmapped.
    ///
    /// The locks of threads that detached or ended while holding them are asked about too.
    ///
    /// # Safety
    /// - Each answer points to a copy of the old monitor's four bytes, made during this stop. A
    ///   monitor that a thread waits on or for is alive.
    /// - Monitors that move are used only by this runtime's mutators, outside native code, and are
    ///   blocked on only through [`RawMonitor::enter_raw`] and its like. No reference to one lasts
    ///   across a safepoint.
    /// - The thread that asked for the stop is the caller, or isn't attached, or stays in native
    ///   code or blocked on something that doesn't move.
    pub unsafe fn relocate(
        &self,
        forward: impl FnMut(*const RawMonitor) -> Option<*const RawMonitor>,
    ) {
        let registry = registry::lock();
        let roll = self.0.runtime.0.roll.get(&registry);
        let members = roll.members.values().filter_map(|place| place.gate.record());
        let mut records: Vec<_> = members.chain(roll.departed.iter().copied()).collect();
        drop(registry);
        // One that departed may be back.
        records.sort_unstable_by_key(|record| record.index.to_bits());
        records.dedup_by_key(|record| record.index);
        // SAFETY: the members are safe, the departed have stayed movable, and the caller promises
        // the rest.
        unsafe { monitor::relocate(&records, forward) }
    }
}

impl fmt::Debug for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stopped").field(&self.0.runtime).finish()
    }
}

/// The world didn't stop in time.
#[derive(Clone, Debug)]
pub struct StopTimedOut(pub(super) Vec<Thread>);

impl StopTimedOut {
    /// The threads that never polled. There are none if another stop or handshake took the time.
    #[must_use]
    pub fn threads(&self) -> &[Thread] {
        &self.0
    }
}

impl fmt::Display for StopTimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0[..] {
            [] => f.write_str("timed out behind another stop or handshake"),
            threads => {
                let names: Vec<_> = threads.iter().map(Thread::name).collect();
                write!(f, "timed out waiting for these threads to poll: {names:?}")
            }
        }
    }
}

impl Error for StopTimedOut {}
