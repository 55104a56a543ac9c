//! The plain data that an inspection gives.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::{Priority, ThreadId, ThreadState};

/// The threads of a process, their locks and their deadlocks. It displays as HotSpot's thread dump.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Snapshot {
    /// The system's number for the process.
    pub process_id: u32,
    /// The name and version of the library that took it.
    pub runtime: String,
    /// When it was taken.
    pub taken_at: SystemTime,
    /// The threads that have an id, oldest first, and then those that never called this library.
    pub threads: Vec<ThreadInfo>,
    /// The threads that ended while holding a lock.
    pub dead_owners: Vec<DeadOwner>,
    /// What [`deadlocks`](super::deadlocks) would have returned.
    pub deadlocks: Vec<Deadlock>,
}

impl Snapshot {
    /// The thread with this id, if it was alive.
    #[must_use]
    pub fn thread(&self, id: ThreadId) -> Option<&ThreadInfo> {
        self.threads.iter().find(|thread| thread.id == Some(id))
    }
}

/// One live thread. A thread that never called this library has no id, group or priority.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct ThreadInfo {
    /// Its name, or else the system's name for it.
    pub name: String,
    /// Its id in this library.
    pub id: Option<ThreadId>,
    /// The system's number for it, once it runs.
    pub os_id: Option<u64>,
    /// The name of its group.
    pub group: Option<String>,
    /// Its priority.
    pub priority: Option<Priority>,
    /// Its priority in the system's terms: on Linux, the nice value.
    pub os_priority: Option<i32>,
    /// Whether it is a daemon.
    pub is_daemon: bool,
    /// Whether its interrupt flag is set.
    pub is_interrupted: bool,
    /// What it was doing.
    pub state: ThreadState,
    /// The processor time that it has used.
    pub cpu_time: Option<Duration>,
    /// The time since it was started, or adopted.
    pub age: Duration,
    /// What it waits for, if it is blocked in this library.
    pub wait: Option<Wait>,
    /// The locks that it holds, by address. A monitor that it released to wait isn't among them.
    pub holds: Vec<HeldLock>,
    /// Its native stack.
    pub stack: Stack,
    /// The frames that a language runtime gave for it, innermost first.
    pub language_frames: Vec<Frame>,
}

/// A blocking call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Wait {
    /// Which call.
    pub kind: WaitKind,
    /// The lock, channel or other object that it is on.
    pub object: Option<Object>,
    /// The thread that must act first: the one that is joined, or the owner of the lock that is
    /// wanted. Of several readers, it is the oldest.
    pub blocker: Option<ThreadId>,
    /// How long it has lasted. A monitor's wait and the re-entry after it count as one.
    pub duration: Duration,
    /// Whether it has a deadline.
    pub is_timed: bool,
}

/// The ways in which a thread blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "json", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum WaitKind {
    /// It sleeps.
    Sleep,
    /// It is parked.
    Park,
    /// It waits for a thread to end.
    Join,
    /// It waits on a monitor, to be notified.
    MonitorWait,
    /// It waits to enter a monitor.
    MonitorEnter,
    /// Its wait on a monitor was notified, timed out or interrupted, and it needs the monitor back.
    MonitorReenter,
    /// It waits for a lock's readers to leave.
    Lock,
    /// It waits for something that nobody owns, such as a channel or a latch.
    Condition,
    /// It waits for a descriptor or a child process.
    Io,
}

impl WaitKind {
    /// Whether the wait lasts until others let go of its object.
    #[must_use]
    pub fn is_for_lock(self) -> bool {
        matches!(self, Self::MonitorEnter | Self::MonitorReenter | Self::Lock)
    }
}

/// A lock, or something else that threads wait on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Object {
    /// Its address, which tells it from others. For a monitor, that of its lock word.
    pub address: u64,
    /// Its type, as `std::any::type_name` or a language runtime gives it. A lock's type is known
    /// while some thread waits on it.
    pub type_name: Option<Cow<'static, str>>,
}

/// A lock that a thread holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct HeldLock {
    /// The lock.
    pub object: Object,
    /// How it is held.
    pub kind: LockKind,
    /// How many times the thread has entered it.
    pub count: u64,
}

/// The ways in which a lock is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "json", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum LockKind {
    /// A monitor, or a mutex or write lock, which is made of one.
    Monitor,
    /// A read lock, which others may hold too.
    Shared,
}

/// A thread that ended, or vanished in a fork, while holding locks. They stay locked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct DeadOwner {
    /// The thread.
    pub thread: ThreadName,
    /// What it held. A lock whose guard was forgotten is listed even if it has since been dropped.
    pub holds: Vec<HeldLock>,
}

/// A thread's id, with the name that it had.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct ThreadName {
    /// The id.
    pub id: ThreadId,
    /// The name.
    pub name: String,
}

/// Threads that can never go on. It displays as in HotSpot's thread dump.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Deadlock {
    /// Why they can't.
    pub kind: DeadlockKind,
    /// For a cycle, its waits in order from its oldest thread: each one's blocker is the next one's
    /// waiter. For a dead owner, every wait for a lock of that thread.
    pub links: Vec<Link>,
    /// The other threads that wait for these, directly or not.
    pub stuck_behind: Vec<ThreadName>,
}

/// The causes of a deadlock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "json", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum DeadlockKind {
    /// Each thread waits for the next.
    Cycle,
    /// A thread ended while holding a lock that others want.
    DeadOwner,
}

/// One thread's wait for another.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Link {
    /// The thread that waits.
    pub waiter: ThreadName,
    /// Its blocking call.
    pub wait: Wait,
    /// The thread that holds the lock, or that is joined.
    pub blocker: ThreadName,
}

/// A thread's native stack.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "json", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Stack {
    /// It wasn't asked for, or this thread can't be asked.
    NotTaken,
    /// The thread didn't answer in time.
    NoAnswer,
    /// Its frames, innermost first. Threads with equal stacks share them.
    Frames(Arc<[Frame]>),
    /// Only its innermost frames, as it is too deep.
    Truncated(Arc<[Frame]>),
}

impl Stack {
    /// The frames that are known, innermost first.
    #[must_use]
    pub fn frames(&self) -> &[Frame] {
        match self {
            Self::NotTaken | Self::NoAnswer => &[],
            Self::Frames(frames) | Self::Truncated(frames) => frames,
        }
    }
}

/// A call on a stack. An inlined call is a frame too. It displays as `function(file:line)`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Frame {
    /// The function's name, demangled.
    pub function: Option<Arc<str>>,
    /// The source file.
    pub file: Option<Arc<str>>,
    /// The line in that file.
    pub line: Option<u32>,
    /// The program or library that has the code.
    pub module: Option<Arc<str>>,
    /// The address of the code: as `addr2line` takes it if the module is known, else in memory.
    pub address: Option<u64>,
}
