//! Carries an interrupt into a blocking call that this library doesn't own.

use std::cell::Cell;
use std::mem;

use super::door::Patience;
use super::frames::{Action, Kind};
use super::park::park_by;
use super::wakeup::Wakeup;
use super::{Builder, Current, Thread, uninterruptibly};
use crate::sys::Moment;

/// Runs `body`. If the thread is interrupted meanwhile, or a [`Cancellation`] around this call is
/// cancelled, `action` is run to wake it.
///
/// The action runs at most once, on the thread that interrupts. If an interrupt is pending already
/// it runs on the calling thread, before `body`. So it must work however early it comes: set a
/// flag, close or send, and don't merely notify. It has finished or been dropped when this call
/// returns, so it may borrow, and must not wait for a lock that the caller holds throughout. A
/// panic in it is reported by the panic hook, and goes no further. Its own calls are never
/// interrupted.
///
/// The interrupt stays pending, so follow this with [`check_interrupt`](crate::check_interrupt).
///
/// ```
/// use std::sync::mpsc;
///
/// let (sender, receiver) = mpsc::channel::<Option<u32>>();
/// let consumer = hotthread::spawn(move || {
///     let message = hotthread::on_interrupt(|| _ = sender.send(None), || receiver.recv());
///     hotthread::check_interrupt().map(|()| message)
/// });
/// consumer.thread().interrupt();
/// assert_eq!(consumer.join().unwrap(), Err(hotthread::Interrupted));
/// ```
///
/// # Panics
/// Inside a cancellation with a deadline, a thread is started for the length of the call, to run
/// the action on time. It panics if the system refuses that thread.
///
/// [`Cancellation`]: crate::Cancellation
pub fn on_interrupt<R>(action: impl FnOnce() + Send, body: impl FnOnce() -> R) -> R {
    let me = Current::get();
    let _timer = Timer::start(me);
    let work: Box<dyn FnOnce() + Send + '_> = Box::new(action);
    // SAFETY: only the lifetime changes. `Registered` is dropped before this function ends, and
    // either drops the work or waits until whoever took it has finished.
    let work: Box<dyn FnOnce() + Send> = unsafe { mem::transmute(work) };
    let work = Cell::new(Some(work));
    let action = Action { work, is_owed: Cell::new(false), finished: Wakeup::new(me) };
    let registered = Registered { me, action };
    // This clears an old wake-up from a runtime, to which the action would otherwise be owed.
    me.must_answer_interrupt();
    me.in_frame(Kind::Action(&registered.action), || {
        if me.must_answer_interrupt() {
            me.thread().fire_due_frames();
        }
        body()
    })
}

/// Dropped after the action's frame is unlinked, when nobody can take its work any more.
struct Registered {
    me: Current,
    action: Action,
}

impl Drop for Registered {
    fn drop(&mut self) {
        if self.action.work.take().is_none() {
            self.action.finished.take(self.me, Patience::ENDLESS).expect("nothing ends it early");
        }
    }
}

/// A thread that minds a cancellation's deadline for one that is stuck in foreign code.
struct Timer(Thread);

impl Timer {
    fn start(me: Current) -> Option<Self> {
        let deadline = me.cancellation_deadline();
        if deadline == Moment::NEVER || deadline.has_passed() {
            return None;
        }
        let stuck = me.thread().clone();
        let timer = Builder::new().name("hotthread-deadline").daemon(true).spawn(move || {
            uninterruptibly(|| park_by(deadline));
            if deadline.has_passed() {
                stuck.fire_due_frames();
            }
        });
        Some(Self(timer.expect("failed to spawn a thread to mind the deadline").thread().clone()))
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.0.unpark();
    }
}
