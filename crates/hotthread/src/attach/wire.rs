//! What the `hotthread` command reads from the operations `watch` and `trace`: after the status, a
//! line of JSON for each message, until the client shuts its side of the socket.
//!
//! Times are nanoseconds on a clock of the process's own.

use serde::{Deserialize, Serialize};

use crate::ThreadId;
use crate::inspect::{Object, Snapshot, WaitKind};

/// The name of the thread that serves clients. It fills the 15 bytes that Linux keeps, and by it a
/// tool tells this library's socket from a JVM's or a stale one.
pub const AGENT_NAME: &str = "hotthread agent";

/// What `watch` sends after each period, and once at first.
#[derive(Debug, Serialize, Deserialize)]
pub struct Sample {
    /// When it was taken.
    pub at: u64,
    /// The threads, without stacks.
    pub snapshot: Snapshot,
    /// The locks that were waited for longest, by the waits that ended in this period.
    pub locks: Vec<Contention>,
    /// How many waits have gone uncounted so far.
    pub dropped: u64,
}

/// The waits for one lock.
#[derive(Debug, Serialize, Deserialize)]
pub struct Contention {
    /// The lock.
    pub lock: Object,
    /// How many there were.
    pub waits: u64,
    /// Their sum, as far as they lay in the period.
    pub waited: u64,
    /// The longest, as far as it lay in the watch.
    pub longest: u64,
}

/// What `trace` sends.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TraceMessage {
    /// The first message, with the time from which nothing is missed. Earlier times mean no more
    /// than "before that".
    Begin(u64),
    /// Sent many times a second, even if it is empty.
    Batch {
        /// Each thread's are in order.
        stints: Vec<Stint>,
        /// How many have found the buffer full so far.
        dropped: u64,
    },
    /// The trace has ended. The stints that were still in the buffer follow.
    End {
        /// When.
        at: u64,
        /// Shows the waits that hadn't ended.
        snapshot: Snapshot,
    },
}

/// A thread ran, and then waited or ended. Each stands alone, so a dropped one leaves only a gap.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stint {
    /// The thread.
    pub thread: ThreadId,
    /// Its name, in its first stint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// When it began to run.
    pub began: u64,
    /// When it stopped running.
    pub stopped: u64,
    /// `None` if it ended.
    pub pause: Option<Pause>,
}

/// A blocking call that has ended.
#[derive(Debug, Serialize, Deserialize)]
pub struct Pause {
    /// Which call. All waits for a lock count as `MonitorEnter`.
    pub kind: WaitKind,
    /// What it was on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<Object>,
    /// When it ended.
    pub until: u64,
}
