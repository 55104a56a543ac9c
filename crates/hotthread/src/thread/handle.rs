//! The handle by which users know a thread.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::interrupt::Signals;
use super::life::{Body, Launch};
use super::panic::PanicHandler;
use super::queue::Key;
use super::record::{Index, Record};
use super::registry::{self, Guarded};
use super::{Priority, ThreadGroup, ThreadState};
use crate::sys::Moment;
use crate::sys::shim::AtomicU32;

/// A number that no other thread of this process has had or will have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
pub struct ThreadId(u64);

impl ThreadId {
    /// The number. Threads are numbered from 1, as they are built or adopted.
    #[must_use]
    pub fn get(self) -> u64 {
        self.0
    }

    pub(super) fn from_number(number: u64) -> Self {
        Self(number)
    }
}

impl fmt::Display for ThreadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A thread that may be new, running or ended. Clones refer to the same thread.
///
/// ```
/// use std::time::Duration;
///
/// let worker = hotthread::spawn(|| hotthread::sleep(Duration::MAX)).thread().clone();
/// assert!(worker.join_timeout(Duration::from_millis(1))?.timed_out());
/// worker.interrupt();
/// worker.join()?;
/// assert_eq!(worker.state().to_string(), "TERMINATED");
/// # Ok::<(), hotthread::Interrupted>(())
/// ```
#[derive(Clone)]
pub struct Thread(Arc<Identity>);

struct Identity {
    signals: Signals,
    id: ThreadId,
    role: Role,
    /// A [`Life`], changed under the registry lock.
    life: AtomicU32,
    details: Guarded<Details>,
}

/// Whether `join_non_daemon` waits for a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    User,
    Daemon,
    /// Started by someone else, so not waited for. Its children are not daemons.
    Adopted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Life {
    New,
    Alive(Index),
    Ended,
}

pub(super) struct Details {
    pub(super) name: String,
    /// `None` once the thread has ended.
    pub(super) group: Option<ThreadGroup>,
    pub(super) priority: Priority,
    pub(super) on_panic: Option<PanicHandler>,
    pub(super) stack_size: Option<usize>,
    pub(super) body: Option<Body>,
    pub(super) launch: Launch,
    /// When it was started or adopted.
    pub(super) started: Moment,
}

impl Details {
    /// With no name given, it is `Thread-N`.
    pub(super) fn new(name: Option<String>, group: ThreadGroup, priority: Priority) -> Self {
        static UNNAMED: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        Self {
            name: name.unwrap_or_else(|| format!("Thread-{}", UNNAMED.fetch_add(1, Relaxed))),
            group: Some(group),
            priority,
            on_panic: None,
            stack_size: None,
            body: None,
            launch: Launch::Idle,
            started: Moment::NEVER,
        }
    }
}

const ENDED: u32 = u32::MAX;

impl Thread {
    pub(super) fn new(role: Role, details: Details) -> Self {
        static LAST_ID: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        Self(Arc::new(Identity {
            signals: Signals::new(),
            id: ThreadId(LAST_ID.fetch_add(1, Relaxed) + 1),
            role,
            life: AtomicU32::new(0),
            details: Guarded::new(details),
        }))
    }

    /// The thread's id.
    #[must_use]
    pub fn id(&self) -> ThreadId {
        self.0.id
    }

    /// The thread's name. One that was given none is called `Thread-N`.
    #[must_use]
    pub fn name(&self) -> String {
        self.details().get(&registry::lock()).name.clone()
    }

    /// Renames the thread, for the system's tools too on Linux and Windows, and on macOS if it is
    /// the caller. Panic messages keep the name that it had when it started.
    pub fn set_name(&self, name: impl Into<String>) {
        let name = name.into();
        let mut registry = self.lock_when_launched();
        let details = self.details().get_mut(&mut registry);
        if let Launch::Running(os_thread) = details.launch {
            os_thread.set_name(&name);
        }
        details.name = name;
    }

    /// The thread's group, or `None` once it has ended.
    #[must_use]
    pub fn group(&self) -> Option<ThreadGroup> {
        self.details().get(&registry::lock()).group.clone()
    }

    /// Whether the thread is a daemon, for which [`join_non_daemon`](crate::join_non_daemon)
    /// doesn't wait.
    #[must_use]
    pub fn is_daemon(&self) -> bool {
        self.role() == Role::Daemon
    }

    /// Whether the thread has started and not ended.
    #[inline]
    #[must_use]
    pub fn is_alive(&self) -> bool {
        matches!(self.life(), Life::Alive(_))
    }

    /// What the thread was doing just now.
    #[must_use]
    pub fn state(&self) -> ThreadState {
        loop {
            let life = self.life();
            let state = match life {
                Life::New => ThreadState::New,
                Life::Alive(index) => index.record().status.state(),
                Life::Ended => ThreadState::Terminated,
            };
            // Otherwise the record may have told us about its next user.
            if self.life() == life {
                return state;
            }
        }
    }

    pub(super) fn role(&self) -> Role {
        self.0.role
    }

    #[inline]
    pub(super) fn life(&self) -> Life {
        // Acquire: who sees the end sees all that the thread did.
        match self.0.life.load(Acquire) {
            ENDED => Life::Ended,
            bits => Index::from_bits(bits).map_or(Life::New, Life::Alive),
        }
    }

    pub(super) fn set_life(&self, life: Life, _: &registry::Registry) {
        let bits = match life {
            Life::New => 0,
            Life::Alive(index) => index.to_bits(),
            Life::Ended => ENDED,
        };
        self.0.life.store(bits, Release);
    }

    #[inline]
    pub(crate) fn record(&self) -> Option<&'static Record> {
        match self.life() {
            Life::Alive(index) => Some(index.record()),
            Life::New | Life::Ended => None,
        }
    }

    #[inline]
    pub(super) fn signals(&self) -> &Signals {
        &self.0.signals
    }

    pub(super) fn details(&self) -> &Guarded<Details> {
        &self.0.details
    }

    /// The queue of those who wait for it to end.
    pub(super) fn end_key(&self) -> Key {
        Key::of(&self.0.life)
    }

    /// The queue of those who wait for it to get going.
    pub(super) fn launch_key(&self) -> Key {
        Key::of(&self.0.details)
    }
}

impl PartialEq for Thread {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Thread {}

impl Hash for Thread {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.id().hash(hasher);
    }
}

impl fmt::Debug for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Thread")
            .field("id", &self.id())
            .field("name", &self.name())
            .field("state", &self.state())
            .finish_non_exhaustive()
    }
}
