//! What ends a thread's wait for a descriptor: a second descriptor, which is made readable.
//!
//! Several threads may listen to one bell, so that descriptors don't run out. A ring wakes them
//! all, and those for whom it wasn't meant go back to waiting.
//!
//! | State | Listeners | Ended by                                             |
//! |-------|-----------|------------------------------------------------------|
//! | quiet | any       | A listener's interrupter, who then sounds the chime. |
//! | rung  | no new    | The last listener to leave, who first hushes it.     |
//!
//! The chime stays readable until each listener has left, so none can miss it. A bell is rung only
//! through a listener's alarm, which holds that listener back until the chime has been sounded.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::counters::Counter;
use crate::sys::Moment;
use crate::sys::shim::AtomicU32;
use crate::thread::Current;
use crate::thread::door::{Door, GaveUp};
use crate::thread::queue::{self, Key};

/// Something that a system call can wait for. The two calls alternate.
pub(crate) trait Chime: Sync {
    fn sound(&self);
    fn hush(&self);
}

const RUNG: u32 = 1;
const LISTENER: u32 = 2;

pub(crate) struct Bell<C> {
    state: AtomicU32,
    chime: C,
}

impl<C: Chime> Bell<C> {
    pub(crate) fn new(chime: C) -> Self {
        Self { state: AtomicU32::new(0), chime }
    }

    /// Blocks in `wait`, which must return when the chime sounds or at the moment that it is given.
    /// Gives `None` if it didn't get as far as that.
    pub(crate) fn listen<R>(
        &self,
        door: &Door,
        wait: impl FnOnce(&C, Moment) -> R,
    ) -> Result<Option<R>, GaveUp> {
        door.check()?;
        let is_quiet = || self.state.load(Relaxed) & RUNG == 0;
        if !is_quiet() {
            return queue::wait_until(door, Key::of(self), is_quiet).map(|()| None);
        }
        // The door may hold the thread for a safepoint, so it must have left the bell by then.
        Ok(door.wait_outside(|deadline| {
            let _listening = self.join()?;
            let wait = || (!door.is_alerted()).then(|| wait(&self.chime, deadline));
            Current::get().with_alarm(&|| self.ring(), wait)
        }))
    }

    fn join(&self) -> Option<Listening<'_, C>> {
        let add = |state| (state & RUNG == 0).then_some(state + LISTENER);
        // Acquire: pairs with `Listening::drop`, so that the chime is hushed before we wait on it.
        self.state.try_update(Acquire, Relaxed, add).ok().map(|_| Listening(self))
    }

    fn ring(&self) {
        if self.state.fetch_or(RUNG, AcqRel) & RUNG == 0 {
            Counter::Ring.bump();
            self.chime.sound();
        }
    }
}

struct Listening<'a, C: Chime>(&'a Bell<C>);

impl<C: Chime> Drop for Listening<'_, C> {
    fn drop(&mut self) {
        // AcqRel: the last to leave comes after every listener's wait, and after the sounding.
        if self.0.state.fetch_sub(LISTENER, AcqRel) == RUNG | LISTENER {
            self.0.chime.hush();
            self.0.state.store(0, Release);
            queue::wake_all(Key::of(self.0));
        }
    }
}
