//! One-time initialisation. The thread that initialises holds a monitor, on which others block.

use std::any::type_name;
use std::fmt;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use super::forms;
use super::guards::Entered;
use crate::monitor::{RawMonitor, Refusal};
use crate::sys::Moment;
use crate::sys::shim::AtomicU32;
use crate::thread::door::{Door, Patience};
use crate::thread::queue::{self, Key};
use crate::thread::reason::Reason;
use crate::thread::status::Activity;
use crate::thread::{Current, Interrupted, Waited};

/// How far a [`Once`] has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OnceState {
    /// No closure has run.
    New,
    /// The last closure panicked.
    Poisoned,
    /// A closure is running.
    InProgress,
    /// A closure has returned.
    Done,
}

impl OnceState {
    /// Whether the last closure panicked.
    #[must_use]
    pub const fn poisoned(self) -> bool {
        matches!(self, Self::Poisoned)
    }

    /// The same as [`poisoned`](Self::poisoned), by std's name.
    #[must_use]
    pub const fn is_poisoned(self) -> bool {
        self.poisoned()
    }

    /// Whether a closure has returned.
    #[must_use]
    pub const fn done(self) -> bool {
        matches!(self, Self::Done)
    }

    /// The same as [`done`](Self::done).
    #[must_use]
    pub const fn is_completed(self) -> bool {
        self.done()
    }
}

/// Runs one closure, once. Other callers block until it has returned, and then see all that it did.
///
/// ```
/// use hotthread::sync::Once;
///
/// static SETUP: Once = Once::new();
///
/// let mut runs = 0;
/// SETUP.call_once(|| runs += 1);
/// SETUP.call_once(|| runs += 1);
/// assert_eq!(runs, 1);
/// ```
///
/// # Panics
/// A closure that panics poisons it, and then every call but the `_force` forms panics. So does a
/// call that would block from inside its own closure.
#[derive(Default)]
#[repr(C)]
pub struct Once {
    running: RawMonitor,
    /// An `OnceState`, written only by the holder of `running`.
    state: AtomicU32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Poison {
    Panics,
    IsIgnored,
}

impl Once {
    /// One that has run nothing.
    #[must_use]
    pub const fn new() -> Self {
        Self { running: RawMonitor::new(), state: AtomicU32::new(OnceState::New as u32) }
    }

    /// One that will run nothing.
    #[must_use]
    pub const fn new_completed() -> Self {
        Self { running: RawMonitor::new(), state: AtomicU32::new(OnceState::Done as u32) }
    }

    /// How far it had got just now.
    pub fn state(&self) -> OnceState {
        use OnceState::*;
        [New, Poisoned, InProgress, Done][self.state.load(Acquire) as usize]
    }

    /// Whether a closure has returned.
    #[inline]
    pub fn is_completed(&self) -> bool {
        // Acquire: pairs with `Run`, and shows what the closure did.
        self.state.load(Acquire) == OnceState::Done as u32
    }

    /// Runs `init` if no closure has run, or waits for the one that is running. An interrupt stays
    /// pending.
    #[inline]
    #[track_caller]
    pub fn call_once<F: FnOnce()>(&self, init: F) {
        forms::granted(self.call(Poison::Panics, |_| init(), || Patience::ENDLESS));
    }

    /// [`call_once`](Self::call_once), which also runs after a panic, and tells `init` of it.
    #[inline]
    #[track_caller]
    pub fn call_once_force<F: FnOnce(OnceState)>(&self, init: F) {
        forms::granted(self.call(Poison::IsIgnored, init, || Patience::ENDLESS));
    }

    /// [`call_once`](Self::call_once), unless another closure is running. Returns whether one has
    /// completed.
    #[inline]
    #[track_caller]
    pub fn try_call_once(&self, init: impl FnOnce()) -> bool {
        self.try_call_once_for(Duration::ZERO, init)
    }

    /// [`try_call_once`](Self::try_call_once), waiting at most `timeout` for another closure.
    #[inline]
    #[track_caller]
    pub fn try_call_once_for(&self, timeout: Duration, init: impl FnOnce()) -> bool {
        let patience = || Patience::uninterruptible(Moment::after(timeout));
        self.call(Poison::Panics, |_| init(), patience).is_ok()
    }

    /// [`call_once`](Self::call_once), unless the caller is interrupted.
    ///
    /// # Errors
    /// If the caller is interrupted, before or while it waits. `init` has then not run.
    #[track_caller]
    pub fn call_once_interruptibly(&self, init: impl FnOnce()) -> Result<(), Interrupted> {
        let patience = || Patience::interruptible(Moment::NEVER);
        forms::interruptibly(|| self.call(Poison::Panics, |_| init(), patience)).map(drop)
    }

    /// [`call_once_interruptibly`](Self::call_once_interruptibly), waiting at most `timeout` for
    /// another closure.
    ///
    /// # Errors
    /// As for `call_once_interruptibly`.
    #[track_caller]
    pub fn call_once_interruptibly_timeout(
        &self,
        timeout: Duration,
        init: impl FnOnce(),
    ) -> Result<Waited, Interrupted> {
        let patience = || Patience::interruptible(Moment::after(timeout));
        forms::interruptibly(|| self.call(Poison::Panics, |_| init(), patience)).map(waited)
    }

    /// Blocks until another thread's closure has returned. An interrupt stays pending.
    #[track_caller]
    pub fn wait(&self) {
        forms::granted(self.await_end(Poison::Panics, Patience::ENDLESS));
    }

    /// [`wait`](Self::wait), which outlasts closures that panic.
    #[track_caller]
    pub fn wait_force(&self) {
        forms::granted(self.await_end(Poison::IsIgnored, Patience::ENDLESS));
    }

    /// [`wait`](Self::wait), unless the caller is interrupted.
    ///
    /// # Errors
    /// If the caller is interrupted, before or meanwhile.
    #[track_caller]
    pub fn wait_interruptibly(&self) -> Result<(), Interrupted> {
        let patience = Patience::interruptible(Moment::NEVER);
        forms::interruptibly(|| self.await_end(Poison::Panics, patience)).map(drop)
    }

    /// [`wait_interruptibly`](Self::wait_interruptibly) for at most `timeout`.
    ///
    /// # Errors
    /// If the caller is interrupted, before or meanwhile.
    #[track_caller]
    pub fn wait_interruptibly_timeout(&self, timeout: Duration) -> Result<Waited, Interrupted> {
        let patience = Patience::interruptible(Moment::after(timeout));
        forms::interruptibly(|| self.await_end(Poison::Panics, patience)).map(waited)
    }

    #[inline]
    #[track_caller]
    fn call(
        &self,
        poison: Poison,
        init: impl FnOnce(OnceState),
        patience: impl FnOnce() -> Patience,
    ) -> Result<(), Refusal> {
        if !self.is_completed()
            && let Some(running) = self.await_turn(poison, patience())?
        {
            self.run(running, init);
        }
        Ok(())
    }

    #[cold]
    fn run(&self, _running: Entered<'_>, init: impl FnOnce(OnceState)) {
        let before = self.state();
        let mut run = Run { once: self, ending: OnceState::Poisoned };
        self.state.store(OnceState::InProgress as u32, Release);
        // Those who wait for a closure to begin go on to the monitor, where they have an owner.
        queue::wake_all(Key::of(&self.state));
        init(before);
        run.ending = OnceState::Done;
    }

    /// Waits until no closure is running. Gives the right to run one, unless one has completed.
    #[cold]
    #[track_caller]
    fn await_turn(
        &self,
        poison: Poison,
        patience: Patience,
    ) -> Result<Option<Entered<'_>>, Refusal> {
        let running = Entered::new::<Self>(&self.running, || patience);
        match self.state() {
            OnceState::Done => Ok(None),
            OnceState::Poisoned if poison == Poison::Panics => {
                panic!("this Once was poisoned by a closure that panicked")
            }
            _ => running.map(Some),
        }
    }

    #[track_caller]
    fn await_end(&self, poison: Poison, patience: Patience) -> Result<(), Refusal> {
        let key = Key::of(&self.state);
        let is_idle = || match self.state() {
            OnceState::New => true,
            OnceState::Poisoned => poison == Poison::IsIgnored,
            OnceState::InProgress | OnceState::Done => false,
        };
        while !self.is_completed() {
            if is_idle() {
                let reason = Reason::on(Activity::Awaiting, key, type_name::<Self>);
                let door = Door::open(Current::get(), reason, patience);
                queue::wait_until(&door, key, || !is_idle())?;
            }
            self.await_turn(poison, patience)?;
        }
        Ok(())
    }
}

/// Records how a closure ended.
struct Run<'a> {
    once: &'a Once,
    ending: OnceState,
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        self.once.state.store(self.ending as u32, Release);
    }
}

fn waited(completed: Option<()>) -> Waited {
    completed.map_or(Waited::TIMED_OUT, |()| Waited::IN_TIME)
}

impl fmt::Debug for Once {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Once").field("state", &self.state()).finish()
    }
}
