//! One reading of every thread, and who holds what according to it.

use std::sync::atomic::{Ordering, fence};

use super::WaitKind;
use super::hash::Map;
use crate::sys::Moment;
use crate::thread::census::{self, Member};
use crate::thread::queue::{Key, MOVES};
use crate::thread::reason::{Episode, Escape, Label};
use crate::thread::status::Activity;
use crate::thread::{Current, registry};
use crate::{monitor, sync};

/// A thread, by its place in [`Survey::members`].
pub(super) type Seat = usize;

pub(super) struct Survey {
    pub(super) members: Vec<Member>,
    pub(super) taken: Moment,
    locks: Map<usize, Lock>,
    /// For each member, whether only other threads can end its wait.
    stuck: Vec<Certainty>,
}

/// How far a wait can be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certainty {
    No,
    /// A thread is still on its way to sleep, or out of it. A later survey will tell.
    Maybe,
    Yes,
}

/// An object that is held or waited on.
#[derive(Default)]
struct Lock {
    label: Option<Label>,
    holders: Vec<Seat>,
    /// One of the threads that need its holders to let go.
    wanted_by: Option<Seat>,
    /// Whether such a thread bears the holders out (I2).
    is_confirmed: bool,
}

pub(super) fn kind_of_wait(episode: &Episode) -> WaitKind {
    match episode.status.activity() {
        Activity::Sleeping => WaitKind::Sleep,
        Activity::Parked => WaitKind::Park,
        Activity::Joining => WaitKind::Join,
        Activity::Waiting => WaitKind::MonitorWait,
        Activity::Entering => WaitKind::MonitorEnter,
        Activity::Notified | Activity::Requeued | Activity::Reentering => WaitKind::MonitorReenter,
        Activity::Acquiring => WaitKind::Lock,
        Activity::Running | Activity::Awaiting => WaitKind::Condition,
        Activity::Io => WaitKind::Io,
    }
}

impl Survey {
    pub(super) fn take() -> Self {
        // Adoption installs the handlers that keep a fork from inheriting our locks.
        Current::get();
        // An address must mean one monitor throughout, so a collector waits.
        let _moves = MOVES.lock();
        let mut members = census::take();
        let mut locks = index_locks(&mut members);
        for (&address, lock) in &mut locks {
            let key = Key::from_bits(address);
            if key.is_shared() {
                lock.find_readers(key, &mut members)
            } else {
                lock.find_owner(key, &mut members)
            }
        }
        // All of the above comes before each second look (I1).
        fence(Ordering::SeqCst);
        let stuck = members.iter().map(second_look).collect();
        Self { members, taken: Moment::now(), locks, stuck }
    }

    pub(super) fn label_of(&self, object: Key) -> Option<Label> {
        self.locks.get(&object.to_bits())?.label
    }

    /// The threads that must act before this one can go on.
    pub(super) fn blockers(&self, waiter: Seat) -> impl Iterator<Item = Seat> {
        let joined = self.members[waiter].episode.and_then(|episode| episode.joined());
        let joined = joined.and_then(|number| {
            let seat = self.members.binary_search_by_key(&number, |other| other.thread.id().get());
            seat.ok().filter(|&seat| !self.members[seat].has_ended())
        });
        let holders = self.wanted_lock(waiter).map_or(&[][..], |lock| &lock.holders);
        holders.iter().copied().chain(joined)
    }

    /// Whether the thread stays blocked for as long as one of its blockers is blocked or dead.
    pub(super) fn is_stuck(&self, waiter: Seat) -> Certainty {
        match self.wanted_lock(waiter) {
            Some(lock) if !lock.is_confirmed => self.stuck[waiter].min(Certainty::Maybe),
            _ => self.stuck[waiter],
        }
    }

    fn wanted_lock(&self, waiter: Seat) -> Option<&Lock> {
        let episode = self.members[waiter].episode.filter(|seen| kind_of_wait(seen).is_for_lock());
        self.locks.get(&episode?.object()?.to_bits())
    }
}

fn index_locks(members: &mut [Member]) -> Map<usize, Lock> {
    let mut locks = Map::<usize, Lock>::default();
    locks.reserve(members.len());
    for (seat, member) in members.iter_mut().enumerate() {
        if let Some(episode) = member.episode
            && let Some(object) = episode.object()
        {
            let lock = locks.entry(object.to_bits()).or_default();
            lock.label = episode.label;
            lock.wanted_by =
                lock.wanted_by.or(kind_of_wait(&episode).is_for_lock().then_some(seat));
            // It lists its monitor for an instant at each end of a wait.
            member.holds.retain(|&(key, _)| key != object);
        }
        // An entry that moves within the spill can be read twice.
        member.holds.sort_unstable_by_key(|(key, _)| key.to_bits());
        member.holds.dedup_by_key(|(key, _)| *key);
        for (key, _) in &member.holds {
            locks.entry(key.to_bits()).or_default().holders.push(seat);
        }
    }
    locks
}

impl Lock {
    /// Leaves one owner at most. Several can list a monitor: one after another, by a biased entry
    /// that is backed out, or by a forgotten guard whose address was used again.
    fn find_owner(&mut self, key: Key, members: &mut [Member]) {
        let watched = self.wanted_by.and_then(|_| monitor::watched_owner(key));
        self.is_confirmed = watched.is_some();
        let owner = match watched {
            Some(owner) => self.holders.iter().copied().find(|&s| members[s].record.index == owner),
            None if self.holders.len() < 2 => return,
            None => self.only_lasting_claim(key, members),
        };
        self.keep_holders(key, members, |seat| Some(seat) == owner);
    }

    /// Drops the entries of forgotten guards, if a writer's wait lets them be told.
    fn find_readers(&mut self, key: Key, members: &mut [Member]) {
        let Some(writer) = self.wanted_by.map(|seat| members[seat].record) else { return };
        let claim = |&seat: &Seat| {
            let Member { record, holds, .. } = &members[seat];
            (*record, holds[holds.partition_point(|(held, _)| held.to_bits() < key.to_bits())].1)
        };
        let claims: Vec<_> = self.holders.iter().map(claim).collect();
        if let Some(verdicts) = sync::confirm_readers(key, writer, &claims) {
            self.is_confirmed = true;
            let mut verdicts = verdicts.into_iter();
            self.keep_holders(key, members, |_| verdicts.next() == Some(true));
        }
    }

    fn keep_holders(
        &mut self,
        key: Key,
        members: &mut [Member],
        mut holds: impl FnMut(Seat) -> bool,
    ) {
        for seat in self.holders.extract_if(.., |&mut seat| !holds(seat)) {
            members[seat].holds.retain(|&(held, _)| held != key);
        }
    }

    /// The one live thread that still lists the lock. If another holds it, a dead thread doesn't.
    fn only_lasting_claim(&self, key: Key, members: &[Member]) -> Option<Seat> {
        let registry = registry::lock();
        let mut lasting = self.holders.iter().copied().filter(|&seat| {
            let member = &members[seat];
            !member.has_ended() && member.record.held.list(&registry).any(|(held, _)| held == key)
        });
        lasting.next().filter(|_| lasting.next().is_none())
    }
}

/// Judges a thread by I1 and I3.
fn second_look(member: &Member) -> Certainty {
    let Some(first) = member.episode else { return Certainty::No };
    // The flag comes first: a thread that clears it doesn't sleep again in that episode.
    let is_interrupted = member.thread.is_interrupted();
    let Some(second) = member.record.episode() else {
        return Certainty::No;
    };
    if !first.is_same_as(&second) || first.status.is_timed() {
        return Certainty::No;
    }
    // A thread that was notified in its sleep hasn't woken to say that nothing ends its re-entry.
    let is_reentry = kind_of_wait(&first) == WaitKind::MonitorReenter;
    match if is_reentry { Some(Escape::None) } else { second.escape } {
        Some(Escape::Deadline) => Certainty::No,
        Some(Escape::Interrupt) if is_interrupted => Certainty::Maybe,
        Some(_) if second.status.is_asleep() => Certainty::Yes,
        _ => Certainty::Maybe,
    }
}
