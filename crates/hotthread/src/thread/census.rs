//! Lists the threads that have a record, for those who inspect them.

use super::held::Hold;
use super::life::Launch;
use super::queue::Key;
use super::reason::Episode;
use super::registry::{self, Registry};
use super::{Priority, Record, Thread, ThreadGroup};
use crate::sys::{Moment, OsThread};

/// A thread that is alive, or that ended while holding a lock.
pub(crate) struct Member {
    pub(crate) thread: Thread,
    pub(crate) record: &'static Record,
    pub(crate) name: String,
    /// `None` if the thread has ended.
    pub(crate) group: Option<ThreadGroup>,
    pub(crate) priority: Priority,
    /// `None` if the thread has ended, or hasn't begun to run.
    pub(crate) os_thread: Option<OsThread>,
    pub(crate) started: Moment,
    pub(crate) episode: Option<Episode>,
    /// Read after the episode, so it is exact if that episode is later seen to go on.
    pub(crate) holds: Vec<(Key, Hold)>,
}

impl Member {
    pub(crate) fn has_ended(&self) -> bool {
        self.group.is_none()
    }

    /// Asks again for the system's thread.
    pub(crate) fn refresh_os_thread(&mut self) {
        self.os_thread = os_thread_of(&self.thread, &registry::lock());
    }
}

/// Every member, oldest first.
pub(crate) fn take() -> Vec<Member> {
    let registry = registry::lock();
    let member = |record: &'static Record| {
        let thread = record.user.get(&registry).as_ref()?;
        let details = thread.details().get(&registry);
        let (episode, mut holds) = (record.episode(), Vec::new());
        // Unlike `collect`, this makes one tight loop of each part of the list.
        record.held.list(&registry).for_each(|hold| holds.push(hold));
        Some(Member {
            thread: thread.clone(),
            record,
            name: details.name.clone(),
            group: details.group.clone(),
            priority: details.priority,
            os_thread: os_thread_of(thread, &registry),
            started: details.started,
            episode,
            holds,
        })
    };
    let records = Record::all(&registry);
    let mut members = Vec::with_capacity(records.size_hint().1.unwrap_or(0));
    members.extend(records.filter_map(member));
    drop(registry);
    members.retain(|member| !member.has_ended() || !member.holds.is_empty());
    members.sort_by_cached_key(|member| member.thread.id());
    members
}

fn os_thread_of(thread: &Thread, registry: &Registry) -> Option<OsThread> {
    match thread.details().get(registry).launch {
        Launch::Running(os_thread) => Some(os_thread),
        _ => None,
    }
}
