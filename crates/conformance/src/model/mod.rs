//! Java's threads, monitors and groups, as a state machine without concurrency.
//!
//! [`Model::after`] applies a step and lets everything that it set off come to rest. It declines
//! a step whose outcome depends on timing or on the JDK's version, or in which hotthread differs
//! on purpose. The model is no authority: HotSpot has to confirm all that it foretells.

mod case;
mod groups;
mod monitors;
mod threads;

pub use case::Case;

use crate::call::{Call, GroupId, Id, MONITORS, MonitorId, Role, Step, ThreadId, Timeout};
use crate::observation::{Observation, Outcome, State, Status};
use groups::Group;
use monitors::{Claim, Monitor};

const PRIORITIES: std::ops::RangeInclusive<u8> = 1..=10;

/// The step is not one that can be compared.
struct Declined;

/// The end of the caller's call, or `None` if that is yet to come.
type Verdict = Result<Option<Outcome>, Declined>;

fn require(condition: bool) -> Result<(), Declined> {
    if condition { Ok(()) } else { Err(Declined) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Activity {
    New,
    /// Running, and ready for a step.
    Idle,
    Sleeping,
    Parked(Timeout),
    Joining(ThreadId, Timeout),
    Waiting(Claim, Timeout),
    Entering(Claim),
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Permit {
    Absent,
    FromUnpark,
    FromInterrupt,
    /// An interrupt ended a park, which may have returned before the interrupt's permit arrived.
    Unknown,
}

#[derive(Clone, Debug)]
struct Thread {
    activity: Activity,
    name: String,
    priority: u8,
    role: Role,
    group: GroupId,
    flag: bool,
    permit: Permit,
    outcome: Option<Outcome>,
}

impl Thread {
    fn state(&self) -> State {
        use Activity::*;
        match self.activity {
            New => State::New,
            Idle => State::Runnable,
            Entering(_) => State::Blocked,
            Parked(Timeout::Never) | Joining(_, Timeout::Never) | Waiting(_, Timeout::Never) => {
                State::Waiting
            }
            Sleeping | Parked(_) | Joining(..) | Waiting(..) => State::TimedWaiting,
            Ended => State::Terminated,
        }
    }

    fn is_alive(&self) -> bool {
        !matches!(self.activity, Activity::New | Activity::Ended)
    }

    fn resume(&mut self, outcome: Outcome) {
        self.activity = Activity::Idle;
        self.outcome = Some(outcome);
    }

    fn take_flag(&mut self) -> bool {
        std::mem::take(&mut self.flag)
    }
}

/// A scenario's world between two steps.
#[derive(Clone, Debug)]
pub struct Model {
    threads: Vec<Thread>,
    monitors: [Monitor; MONITORS],
    groups: Vec<Group>,
    /// The number of steps so far.
    clock: usize,
    /// What the last step met.
    cases: Vec<Case>,
}

impl Model {
    pub fn new() -> Self {
        let mut model = Self {
            threads: Vec::new(),
            monitors: Default::default(),
            groups: vec![Group::ROOT],
            clock: 0,
            cases: Vec::new(),
        };
        model.add_thread(Id(0), 5, Role::User).activity = Activity::Idle;
        model
    }

    /// The world after `step`, if there is only one that it can lead to.
    pub fn after(&self, step: Step) -> Option<Self> {
        let mut next = self.clone();
        next.apply(step).ok().map(|()| next)
    }

    fn apply(&mut self, Step { actor, call }: Step) -> Result<(), Declined> {
        require(self.thread(actor).activity == Activity::Idle)?;
        self.clock += 1;
        self.cases.clear();
        self.threads.iter_mut().for_each(|thread| thread.outcome = None);
        if let Some(outcome) = self.call(actor, call)? {
            self.thread_mut(actor).outcome = Some(outcome);
        }
        (0..MONITORS).try_for_each(|monitor| self.hand_over(Id(monitor)))
    }

    fn call(&mut self, me: ThreadId, call: Call) -> Verdict {
        let &Thread { group: my_group, priority: my_priority, role: my_role, .. } = self.thread(me);
        Ok(Some(match call {
            Call::Spawn => self.create(my_group, my_priority, my_role, Activity::Idle)?,
            Call::Create => self.create(my_group, my_priority, my_role, Activity::New)?,
            Call::CreateIn(group) => self.create(group, my_priority, my_role, Activity::New)?,
            Call::CreateWith(priority, role) => {
                self.create(my_group, priority, role, Activity::New)?
            }
            Call::Start(thread) => self.start(thread),
            Call::Finish => return self.end(me).map(|()| None),
            Call::Panic => self.end(me).map(|()| Outcome::Uncaught)?,
            Call::Join(thread, timeout) => return self.join(me, thread, timeout),
            Call::IsAlive(thread) => self.thread(thread).is_alive().into(),
            Call::Name(thread) => Outcome::value(&self.thread(thread).name),
            Call::Rename(thread) => {
                self.thread_mut(thread).name = format!("{}+", self.thread(me).name);
                Outcome::Ok
            }
            Call::SetPriority(thread, priority) => self.set_priority(thread, priority)?,
            Call::Sleep(timeout) => return self.sleep(me, timeout),
            Call::Yield => Outcome::Ok,
            Call::Interrupt(thread) => self.interrupt(thread),
            Call::Interrupted => self.thread_mut(me).take_flag().into(),
            Call::Park(timeout) => return self.park(me, timeout),
            Call::Unpark(thread) => self.unpark(thread),

            Call::Enter(monitor) => return self.enter(me, monitor, 1),
            Call::Pass(monitor) => return self.enter(me, monitor, 0),
            Call::Bias(monitor) => self.bias(me, monitor).map(|()| Outcome::Ok)?,
            Call::Exit(monitor) => self.exit(me, monitor),
            Call::HoldsLock(monitor) => self.holds(me, monitor).into(),
            Call::Wait(monitor, timeout) => return self.wait(me, monitor, timeout),
            Call::WaitAndExit(monitor, timeout) => return self.wait_and_exit(me, monitor, timeout),
            Call::Outwait(monitor) => return self.outwait(me, monitor),
            Call::Notify(monitor) => self.notify(me, monitor, 1),
            Call::NotifyAll(monitor) => self.notify(me, monitor, usize::MAX),

            Call::NewGroup => self.add_group(my_group),
            Call::Subgroup(parent) => self.add_group(parent),
            Call::Parent(group) => self.parent(group),
            Call::ParentOf(group, other) => self.encloses(group, other).into(),
            Call::MaxPriority(group) => Outcome::value(self.max_priority(group)),
            Call::SetMaxPriority(group, max) => self.set_max_priority(group, max)?,
            Call::ActiveCount(group) => Outcome::value(self.members(group).len()),
            Call::ActiveGroupCount(group) => Outcome::value(self.subgroups(group).len()),
            Call::Threads(group) => Outcome::list(self.members(group)),
            Call::Groups(group) => Outcome::list(self.subgroups(group)),
            Call::InterruptGroup(group) => self.interrupt_group(group),
        }))
    }

    pub fn observe(&self) -> Observation {
        let status = |thread: &Thread| Status {
            state: thread.state(),
            priority: thread.priority,
            role: thread.role,
            group: (thread.activity != Activity::Ended).then_some(thread.group),
            flag: thread.flag,
            outcome: thread.outcome.clone(),
        };
        self.threads.iter().map(status).collect()
    }

    pub fn cases(&self) -> &[Case] {
        &self.cases
    }

    pub fn thread_count(&self) -> usize {
        self.threads.len()
    }

    pub fn group_count(&self) -> usize {
        self.groups.len()
    }

    pub fn threads_in(&self, states: &[State]) -> Vec<ThreadId> {
        self.threads_where(|thread| states.contains(&thread.state()))
    }

    pub fn held_by(&self, thread: ThreadId) -> Vec<MonitorId> {
        (0..MONITORS).map(Id).filter(|&monitor| self.holds(thread, monitor)).collect()
    }

    fn threads_where(&self, wanted: impl Fn(&Thread) -> bool) -> Vec<ThreadId> {
        (0..self.threads.len()).map(Id).filter(|&id| wanted(self.thread(id))).collect()
    }

    fn thread(&self, id: ThreadId) -> &Thread {
        &self.threads[id.0]
    }

    fn thread_mut(&mut self, id: ThreadId) -> &mut Thread {
        &mut self.threads[id.0]
    }

    fn block(&mut self, me: ThreadId, activity: Activity) -> Verdict {
        self.thread_mut(me).activity = activity;
        Ok(None)
    }

    fn note(&mut self, case: Case, met: bool) {
        if met {
            self.cases.push(case);
        }
    }
}
