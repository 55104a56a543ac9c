//! Finds the threads that never called this library.
//!
//! Listing the system's threads costs as much as all the rest of a snapshot, and counting them next
//! to nothing. So the last snapshot's strangers are tried first, and serve if the count comes out.

use std::time::Duration;

use super::hash::Set;
use crate::sys::OsThread;
use crate::thread::census::Member;
use crate::thread::registry::{self, Guarded};

static LAST: Guarded<Vec<OsThread>> = Guarded::new(Vec::new());

pub(super) struct Stranger {
    pub(super) os_thread: OsThread,
    pub(super) name: String,
    pub(super) age: Duration,
}

/// The last snapshot's strangers, if they and the members are sure to be all threads there are.
pub(super) fn as_before(members: &[Member]) -> Option<Vec<Stranger>> {
    let last = LAST.get(&registry::lock()).clone();
    // Whoever was seen before this and is still there after it has been counted.
    let count = OsThread::count()?;
    let strangers = among(last, members);
    let is_counted = |member: &&Member| member.os_thread.is_some() && member.thread.is_alive();
    (members.iter().filter(is_counted).count() + strangers.len() == count).then_some(strangers)
}

/// Those of the candidates that aren't members, and haven't ended.
pub(super) fn among(mut candidates: Vec<OsThread>, members: &[Member]) -> Vec<Stranger> {
    let known: Set<_> = members.iter().filter_map(|member| member.os_thread).collect();
    candidates.retain(|candidate| !known.contains(candidate));
    let describe = |&os_thread: &OsThread| {
        os_thread.name_and_age().map(|(name, age)| Stranger { os_thread, name, age })
    };
    let strangers = candidates.iter().filter_map(describe).collect();
    *LAST.get_mut(&mut registry::lock()) = candidates;
    strangers
}
