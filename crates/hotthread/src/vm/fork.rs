//! Keeps runtimes usable in the child of a fork.
//!
//! Vanished threads are detached, as their data and poll bytes may lie on stacks that will be
//! reused. A stop or handshake that one of them had asked for is called off.

use std::sync::{Arc, Weak};

use super::Runtime;
use super::runtime::{OUTSIDERS, Shared};
use crate::sys::{ChildHandler, shim::global};
use crate::thread::Current;
use crate::thread::registry::{self, Guarded};

global! {
    static RUNTIMES: Guarded<Vec<Weak<Shared>>> = Guarded::new(Vec::new());
}

/// The caller has a record, so the handlers of `thread::fork` are there, and will run before ours.
pub(super) fn watch(_: Current, runtime: &Runtime) {
    static IN_CHILD: ChildHandler = ChildHandler::new(in_child);
    IN_CHILD.install();

    let mut registry = registry::lock();
    let runtimes = RUNTIMES.get_mut(&mut registry);
    if runtimes.len() == runtimes.capacity() {
        runtimes.retain(|runtime| runtime.strong_count() > 0);
    }
    runtimes.push(Arc::downgrade(&runtime.0));
}

extern "C" fn in_child() {
    let survivor = Current::existing().map(|me| me.thread().id());
    OUTSIDERS.reset_after_fork(survivor);
    let mut registry = registry::lock();
    let runtimes: Vec<_> = RUNTIMES.get(&registry).iter().filter_map(Weak::upgrade).collect();
    for runtime in runtimes {
        let members: Vec<_> = runtime.roll.get(&registry).members.values().cloned().collect();
        let is_called_off = runtime.turn.reset_after_fork(survivor);
        for place in members {
            if place.thread.get().is_some_and(|thread| !thread.is_alive()) {
                place.strike_off(&mut registry);
                // Dropping its data would run users' code, which is no job for a fork handler.
                std::mem::forget(place);
            } else if is_called_off {
                place.disarm();
            }
        }
        if is_called_off {
            let roll = runtime.roll.get_mut(&mut registry);
            (roll.stopper, roll.partner) = (None, None);
        }
    }
}
