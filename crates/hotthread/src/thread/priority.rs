//! Priorities, and how they are applied to a thread.

use std::error::Error;
use std::{fmt, io};

use super::life::Launch;
use super::{Thread, registry};
use crate::sys::OsThread;

/// A thread's priority, from 1 to 10.
///
/// On Linux each step above [`NORM`](Self::NORM) is one nice value below the process's own. Only
/// a privileged process can raise a thread's priority, even back to where it was.
/// Windows has one level for each two priorities, and macOS one for each. Other Unix systems
/// refuse all but `NORM` as unsupported.
///
/// ```
/// use hotthread::Priority;
///
/// assert!(Priority::new(3)? < Priority::NORM);
/// assert!(Priority::new(11).is_err());
/// # Ok::<(), hotthread::InvalidPriority>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "json", serde(try_from = "u8", into = "u8"))]
pub struct Priority(u8);

impl Priority {
    /// The lowest priority, 1.
    pub const MIN: Self = Self(1);
    /// The default priority, 5.
    pub const NORM: Self = Self(5);
    /// The highest priority, 10.
    pub const MAX: Self = Self(10);

    /// The priority with this number.
    ///
    /// # Errors
    /// If it isn't from 1 to 10.
    pub const fn new(number: u8) -> Result<Self, InvalidPriority> {
        match number {
            1..=10 => Ok(Self(number)),
            _ => Err(InvalidPriority(number)),
        }
    }

    /// Its number.
    #[must_use]
    pub const fn get(self) -> u8 {
        self.0
    }

    /// The priority that is nearest to what the system gives `thread`.
    pub(super) fn of(thread: OsThread) -> Self {
        let number = i32::from(Self::NORM.0) + thread.priority();
        Self(number.clamp(Self::MIN.0.into(), Self::MAX.0.into()) as u8)
    }

    /// Whether the system gives this to a new thread by itself, if its starter has `starters`.
    pub(super) fn comes_free(self, starters: Self) -> bool {
        self == starters && (OsThread::INHERITS_PRIORITY || self == Self::NORM)
    }

    pub(super) fn apply_to(self, thread: OsThread) -> io::Result<()> {
        thread.set_priority(i32::from(self.0) - i32::from(Self::NORM.0)).map_err(|error| {
            io::Error::new(error.kind(), format!("the system refused priority {self}: {error}"))
        })
    }
}

impl Default for Priority {
    fn default() -> Self {
        Self::NORM
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl TryFrom<u8> for Priority {
    type Error = InvalidPriority;

    fn try_from(number: u8) -> Result<Self, InvalidPriority> {
        Self::new(number)
    }
}

impl From<Priority> for u8 {
    fn from(priority: Priority) -> Self {
        priority.0
    }
}

/// A number that is no [`Priority`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InvalidPriority(u8);

impl fmt::Display for InvalidPriority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a priority is from 1 to 10, not {}", self.0)
    }
}

impl Error for InvalidPriority {}

impl Thread {
    /// The thread's priority.
    #[must_use]
    pub fn priority(&self) -> Priority {
        self.details().get(&registry::lock()).priority
    }

    /// Sets the thread's priority, or its group's maximum if that is lower. It does nothing to a
    /// thread that has ended.
    ///
    /// # Errors
    /// If the system refuses. The priority is then unchanged.
    pub fn set_priority(&self, priority: Priority) -> io::Result<()> {
        let mut registry = self.lock_when_launched();
        let details = self.details().get(&registry);
        let Some(group) = &details.group else { return Ok(()) };
        let priority = priority.min(group.max_priority_in(&registry));
        // The thread can't end, and give its system id away, while the registry is locked.
        if let Launch::Running(os_thread) = details.launch {
            priority.apply_to(os_thread)?;
        }
        self.details().get_mut(&mut registry).priority = priority;
        Ok(())
    }
}
