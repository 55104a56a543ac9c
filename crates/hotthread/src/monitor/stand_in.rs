//! An entry queue during a safepoint.
//!
//! An heir that is stopped leaves the queue until it runs again. Those behind it may be the
//! collector, or threads that the collector waits for. The word isn't touched, as it may be moving.
//!
//! A long stop so empties the queue, and the threads come back in any order. Each goes ahead of
//! those that stepped down after it, or frequent stops could keep it at the back for ever.

use std::time::Duration;

use super::entry;
use crate::counters::Counter;
use crate::sys::Moment;
use crate::thread::Current;
use crate::thread::gate::StandIn;
use crate::thread::queue::{MOVES, Queue};

/// An heir that first stepped down this long ago is due at once, as the world may never run for a
/// whole turn.
pub(super) const OWED_AFTER: Duration = Duration::from_millis(20);

pub(super) static STAND_IN: StandIn = StandIn { step_down, rejoin };

fn step_down(me: Current) {
    Counter::StepDown.bump();
    let _moves = MOVES.lock();
    let (me, key) = (me.record(), me.record().notice.object());
    let mut queue = Queue::lock(key);
    let now = Moment::now();
    queue.remove(me);
    me.node.set_stepped_down(me.node.stepped_down().min(now));
    if let Some(heir) = queue.front() {
        entry::begin_wait_for_turn(heir, now);
        entry::rouse(queue, heir, key);
    }
}

fn rejoin(me: Current) {
    let me = me.record();
    let mut queue = Queue::lock(me.notice.object());
    // The heir keeps its place, as it may be acting on it (M4).
    let junior = queue.followers().find(|other| other.node.stepped_down() > me.node.stepped_down());
    match junior {
        Some(junior) => {
            Counter::Queued.bump();
            queue.insert_before(junior, me);
        }
        None => entry::join_queue(&mut queue, me),
    }
}
