//! Turns a survey into the data that users get.

use std::time::{Duration, SystemTime};

use super::language::Languages;
use super::search::{self, Knot};
use super::strangers::{self, Stranger};
use super::survey::{Seat, Survey, kind_of_wait};
use super::{
    DeadOwner, Deadlock, HeldLock, Link, LockKind, Object, Snapshot, Stack, ThreadInfo, ThreadName,
    Wait,
};
use crate::sys::OsThread;
use crate::thread::census::Member;
use crate::thread::queue::Key;
use crate::thread::reason::Label;
use crate::{Thread, ThreadState};

/// The ways to reach a thread of a snapshot.
#[cfg_attr(not(feature = "stacks"), expect(dead_code))]
pub(super) struct Subject {
    pub(super) os_thread: Option<OsThread>,
    pub(super) thread: Option<Thread>,
}

/// Gives a subject for each of the snapshot's threads.
pub(super) fn process() -> (Snapshot, Vec<Subject>) {
    let settle = || {
        let (mut survey, knots) = search::settle();
        await_launches(&mut survey.members);
        (survey, knots)
    };
    let (mut survey, mut knots) = settle();
    let strangers = strangers::as_before(&survey.members).unwrap_or_else(|| {
        // These come first, so that a thread that we start meanwhile isn't taken for a stranger.
        let all = OsThread::all();
        (survey, knots) = settle();
        strangers::among(all, &survey.members)
    });
    let (dead, alive): (Vec<_>, Vec<_>) =
        (0..survey.members.len()).partition(|&seat| survey.members[seat].has_ended());
    let describer = Describer { survey, languages: Languages::get() };
    let members = alive.into_iter().map(|seat| describer.member(seat));
    let (threads, subjects) = members.chain(strangers.into_iter().map(stranger)).unzip();
    let snapshot = Snapshot {
        process_id: std::process::id(),
        runtime: concat!("hotthread ", env!("CARGO_PKG_VERSION")).to_owned(),
        taken_at: SystemTime::now(),
        threads,
        dead_owners: dead.into_iter().filter_map(|seat| describer.dead_owner(seat)).collect(),
        deadlocks: knots.iter().map(|knot| describer.deadlock(knot)).collect(),
    };
    (snapshot, subjects)
}

pub(super) fn deadlocks() -> Vec<Deadlock> {
    let (survey, knots) = search::settle();
    let describer = Describer { survey, languages: Languages::get() };
    knots.iter().map(|knot| describer.deadlock(knot)).collect()
}

/// Gives threads that were just started a moment to tell the system's number for them.
fn await_launches(members: &mut [Member]) {
    const PAUSES: usize = 200;
    const PAUSE: Duration = Duration::from_micros(250);

    let mut pauses = 0..PAUSES;
    for member in members {
        while member.os_thread.is_none() && member.thread.is_alive() && pauses.next().is_some() {
            std::thread::sleep(PAUSE);
            member.refresh_os_thread();
        }
    }
}

fn stranger(Stranger { os_thread, name, age }: Stranger) -> (ThreadInfo, Subject) {
    let info = ThreadInfo { name, age, ..as_the_system_sees(Some(os_thread)) };
    (info, Subject { os_thread: Some(os_thread), thread: None })
}

fn as_the_system_sees(os_thread: Option<OsThread>) -> ThreadInfo {
    ThreadInfo {
        name: String::new(),
        id: None,
        os_id: os_thread.map(OsThread::id),
        group: None,
        priority: None,
        os_priority: os_thread.and_then(OsThread::native_priority),
        is_daemon: false,
        is_interrupted: false,
        state: ThreadState::Runnable,
        cpu_time: os_thread.and_then(OsThread::processor_time),
        age: Duration::ZERO,
        wait: None,
        holds: Vec::new(),
        stack: Stack::NotTaken,
        language_frames: Vec::new(),
    }
}

struct Describer {
    survey: Survey,
    languages: Languages,
}

impl Describer {
    fn member(&self, seat: Seat) -> (ThreadInfo, Subject) {
        let member = &self.survey.members[seat];
        let info = ThreadInfo {
            name: member.name.clone(),
            id: Some(member.thread.id()),
            group: member.group.as_ref().map(|group| group.name().to_owned()),
            priority: Some(member.priority),
            is_daemon: member.thread.is_daemon(),
            is_interrupted: member.thread.is_interrupted(),
            state: member.episode.map_or(ThreadState::Runnable, |episode| episode.status.state()),
            age: self.survey.taken.since(member.started),
            wait: self.wait(seat),
            holds: self.holds(seat),
            language_frames: self.languages.frames(&member.thread),
            ..as_the_system_sees(member.os_thread)
        };
        (info, Subject { os_thread: member.os_thread, thread: Some(member.thread.clone()) })
    }

    fn dead_owner(&self, seat: Seat) -> Option<DeadOwner> {
        let holds = self.holds(seat);
        (!holds.is_empty()).then(|| DeadOwner { thread: self.name(seat), holds })
    }

    fn deadlock(&self, knot: &Knot) -> Deadlock {
        let link = |&(waiter, blocker): &(Seat, Seat)| {
            let blocker = self.name(blocker);
            let wait = Wait { blocker: Some(blocker.id), ..self.wait(waiter)? };
            Some(Link { waiter: self.name(waiter), wait, blocker })
        };
        Deadlock {
            kind: knot.kind,
            links: knot.links.iter().filter_map(link).collect(),
            stuck_behind: knot.behind.iter().map(|&seat| self.name(seat)).collect(),
        }
    }

    fn name(&self, seat: Seat) -> ThreadName {
        let member = &self.survey.members[seat];
        ThreadName { id: member.thread.id(), name: member.name.clone() }
    }

    fn wait(&self, seat: Seat) -> Option<Wait> {
        let survey = &self.survey;
        let episode = survey.members[seat].episode?;
        Some(Wait {
            kind: kind_of_wait(&episode),
            object: episode.object().map(|key| self.object(key, episode.label)),
            blocker: survey.blockers(seat).next().map(|seat| survey.members[seat].thread.id()),
            duration: survey.taken.since(episode.since),
            is_timed: episode.status.is_timed(),
        })
    }

    fn holds(&self, seat: Seat) -> Vec<HeldLock> {
        let holds = self.survey.members[seat].holds.iter().map(|&(key, hold)| HeldLock {
            object: self.object(key, self.survey.label_of(key)),
            kind: if key.is_shared() { LockKind::Shared } else { LockKind::Monitor },
            count: u64::from(hold.depth) + 1,
        });
        holds.collect()
    }

    fn object(&self, key: Key, label: Option<Label>) -> Object {
        let type_name = self.languages.lock_name(key.address()).or_else(|| Some(label?().into()));
        Object { address: key.address() as u64, type_name }
    }
}
