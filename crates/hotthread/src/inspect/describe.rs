//! Turns a survey into the data that users get.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use super::search::{self, Knot};
use super::survey::{Seat, Survey, kind_of_hold, kind_of_wait};
use super::{
    DeadOwner, Deadlock, HeldLock, Link, Object, Snapshot, Stack, ThreadInfo, ThreadName, Wait,
};
use crate::ThreadState;
use crate::sys::OsThread;
use crate::thread::census::Member;
use crate::thread::queue::Key;

pub(super) fn process() -> Snapshot {
    // These come first, so that a thread that we start meanwhile isn't taken for a stranger.
    let mut strangers = OsThread::all();
    let (mut survey, knots) = search::settle();
    await_launches(&mut survey.members);
    let known: HashSet<_> = survey.members.iter().filter_map(|member| member.os_thread).collect();
    strangers.retain(|os_thread| !known.contains(os_thread));

    let (dead, alive): (Vec<_>, Vec<_>) =
        (0..survey.members.len()).partition(|&seat| survey.members[seat].has_ended());
    let members = alive.into_iter().map(|seat| member(&survey, seat));
    let dead_owner = |seat| DeadOwner { thread: name(&survey, seat), holds: holds(&survey, seat) };
    Snapshot {
        process_id: std::process::id(),
        runtime: concat!("hotthread ", env!("CARGO_PKG_VERSION")).to_owned(),
        taken_at: SystemTime::now(),
        threads: members.chain(strangers.into_iter().filter_map(stranger)).collect(),
        dead_owners: dead.into_iter().map(dead_owner).filter(|o| !o.holds.is_empty()).collect(),
        deadlocks: knots.iter().map(|knot| deadlock(&survey, knot)).collect(),
    }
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

fn member(survey: &Survey, seat: Seat) -> ThreadInfo {
    let member = &survey.members[seat];
    ThreadInfo {
        name: member.name.clone(),
        id: Some(member.thread.id()),
        group: member.group.as_ref().map(|group| group.name().to_owned()),
        priority: Some(member.priority),
        is_daemon: member.thread.is_daemon(),
        is_interrupted: member.thread.is_interrupted(),
        state: member.episode.map_or(ThreadState::Runnable, |episode| episode.status.state()),
        age: survey.taken.since(member.started),
        wait: wait(survey, seat),
        holds: holds(survey, seat),
        ..as_the_system_sees(member.os_thread)
    }
}

/// A thread that never called this library, unless it has just ended.
fn stranger(os_thread: OsThread) -> Option<ThreadInfo> {
    let (name, age) = os_thread.name_and_age()?;
    Some(ThreadInfo { name, age, ..as_the_system_sees(Some(os_thread)) })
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

pub(super) fn deadlock(survey: &Survey, knot: &Knot) -> Deadlock {
    let link = |&(waiter, blocker): &(Seat, Seat)| {
        let blocker = name(survey, blocker);
        let wait = Wait { blocker: Some(blocker.id), ..wait(survey, waiter)? };
        Some(Link { waiter: name(survey, waiter), wait, blocker })
    };
    Deadlock {
        kind: knot.kind,
        links: knot.links.iter().filter_map(link).collect(),
        stuck_behind: knot.behind.iter().map(|&seat| name(survey, seat)).collect(),
    }
}

fn name(survey: &Survey, seat: Seat) -> ThreadName {
    let member = &survey.members[seat];
    ThreadName { id: member.thread.id(), name: member.name.clone() }
}

fn wait(survey: &Survey, seat: Seat) -> Option<Wait> {
    let episode = survey.members[seat].episode?;
    let type_name = episode.label.map(|label| label().into());
    Some(Wait {
        kind: kind_of_wait(&episode),
        object: episode.object().map(|key| Object { address: address(key), type_name }),
        blocker: survey.blockers(seat).next().map(|seat| survey.members[seat].thread.id()),
        duration: survey.taken.since(episode.since),
        is_timed: episode.status.is_timed(),
    })
}

fn holds(survey: &Survey, seat: Seat) -> Vec<HeldLock> {
    let holds = survey.members[seat].holds.iter().map(|&(key, hold)| {
        let type_name = survey.label_of(key).map(|label| label().into());
        let object = Object { address: address(key), type_name };
        HeldLock { object, kind: kind_of_hold(hold), count: u64::from(hold.depth) + 1 }
    });
    holds.collect()
}

fn address(object: Key) -> u64 {
    object.to_bits() as u64
}
