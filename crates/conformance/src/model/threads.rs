//! Life cycle, sleep, interrupts and parking.

use super::{Activity, Case, Declined, Model, PRIORITIES, Permit, Thread, Verdict, require};
use crate::call::{GroupId, Role, ThreadId, Timeout};
use crate::observation::Outcome;

impl Model {
    pub(super) fn add_thread(&mut self, group: GroupId, priority: u8, role: Role) -> &mut Thread {
        let id = self.threads.len();
        self.threads.push(Thread {
            activity: Activity::New,
            name: format!("t{id}"),
            priority: priority.min(self.max_priority(group)),
            role,
            group,
            flag: false,
            permit: Permit::Absent,
            outcome: None,
        });
        &mut self.threads[id]
    }

    pub(super) fn create(
        &mut self,
        group: GroupId,
        priority: u8,
        role: Role,
        activity: Activity,
    ) -> Result<Outcome, Declined> {
        require(PRIORITIES.contains(&priority))?;
        self.note(Case::PriorityCappedAtCreation, priority > self.max_priority(group));
        self.add_thread(group, priority, role).activity = activity;
        Ok(Outcome::Ok)
    }

    pub(super) fn start(&mut self, thread: ThreadId) -> Outcome {
        if self.thread(thread).activity != Activity::New {
            return Outcome::AlreadyStarted;
        }
        self.thread_mut(thread).activity = Activity::Idle;
        Outcome::Ok
    }

    pub(super) fn end(&mut self, me: ThreadId) -> Result<(), Declined> {
        // HotSpot would release them, and hotthread would not.
        require(self.held_by(me).is_empty())?;
        self.thread_mut(me).activity = Activity::Ended;
        let joiners = self.joiners(me);
        self.note(Case::EndWithSeveralJoiners, joiners.len() > 1);
        joiners.into_iter().for_each(|joiner| self.thread_mut(joiner).resume(Outcome::Ok));
        Ok(())
    }

    fn joiners(&self, target: ThreadId) -> Vec<ThreadId> {
        self.threads_where(|it| matches!(it.activity, Activity::Joining(id, _) if id == target))
    }

    pub(super) fn join(&mut self, me: ThreadId, target: ThreadId, timeout: Timeout) -> Verdict {
        // Java's zero means for ever.
        require(timeout != Timeout::Zero)?;
        if !self.thread(target).is_alive() {
            let ended = self.thread(target).activity == Activity::Ended;
            self.note(Case::JoinBeforeStart, !ended);
            self.note(Case::JoinAfterEndWithFlag, ended && self.thread(me).flag);
            return Ok(Some(Outcome::Ok));
        }
        self.note(Case::JoinSelf, target == me);
        self.note(Case::JoinBesideAnother, target != me && !self.joiners(target).is_empty());
        self.block_interruptibly(me, Activity::Joining(target, timeout), timeout)
    }

    pub(super) fn sleep(&mut self, me: ThreadId, timeout: Timeout) -> Verdict {
        require(timeout != Timeout::Never)?;
        self.block_interruptibly(me, Activity::Sleeping, timeout)
    }

    fn block_interruptibly(&mut self, me: ThreadId, to: Activity, timeout: Timeout) -> Verdict {
        if self.thread_mut(me).take_flag() {
            return Ok(Some(Outcome::Interrupted));
        }
        match timeout {
            Timeout::Zero | Timeout::Brief => Ok(Some(Outcome::TimedOut)),
            Timeout::Long | Timeout::Max | Timeout::Never => self.block(me, to),
        }
    }

    pub(super) fn set_priority(&mut self, id: ThreadId, wanted: u8) -> Result<Outcome, Declined> {
        if !PRIORITIES.contains(&wanted) {
            return Ok(Outcome::OutOfRange);
        }
        // JDK 17 would ignore the call, and JDK 25 would not.
        require(self.thread(id).activity != Activity::Ended)?;
        let max = self.max_priority(self.thread(id).group);
        self.note(Case::PriorityCappedWhenSet, wanted > max);
        self.thread_mut(id).priority = wanted.min(max);
        Ok(Outcome::Ok)
    }

    pub(super) fn interrupt(&mut self, id: ThreadId) -> Outcome {
        let thread = self.thread_mut(id);
        let had_flag = std::mem::replace(&mut thread.flag, true);
        if thread.is_alive() {
            thread.permit = Permit::FromInterrupt;
        }
        match thread.activity {
            Activity::Idle => {}
            Activity::New => self.cases.push(Case::InterruptBeforeStart),
            Activity::Ended => self.cases.push(Case::InterruptAfterEnd),
            activity @ (Activity::Sleeping | Activity::Joining(..)) => {
                thread.flag = false;
                thread.resume(Outcome::Interrupted);
                self.note(Case::InterruptSleeper, activity == Activity::Sleeping);
                self.note(Case::InterruptJoiner, activity != Activity::Sleeping);
            }
            Activity::Parked(_) => {
                thread.permit = Permit::Unknown;
                thread.resume(Outcome::Ok);
                self.cases.push(Case::InterruptParked);
            }
            Activity::Waiting(claim, _) => self.abandon_wait(id, claim),
            Activity::Entering(claim) => self.note(claim.case_of_interrupt(), !had_flag),
        }
        Outcome::Ok
    }

    pub(super) fn park(&mut self, me: ThreadId, timeout: Timeout) -> Verdict {
        if timeout == Timeout::Zero {
            return Ok(Some(Outcome::Ok));
        }
        let thread = self.thread_mut(me);
        let permit = std::mem::replace(&mut thread.permit, Permit::Absent);
        match permit {
            _ if timeout == Timeout::Brief => {}
            _ if thread.flag => self.cases.push(Case::ParkWithFlag),
            Permit::FromUnpark => self.cases.push(Case::ParkWithPermit),
            Permit::FromInterrupt => self.cases.push(Case::ParkWithPermitOfClearedInterrupt),
            Permit::Unknown => return Err(Declined),
            Permit::Absent => return self.block(me, Activity::Parked(timeout)),
        }
        Ok(Some(Outcome::Ok))
    }

    pub(super) fn unpark(&mut self, id: ThreadId) -> Outcome {
        let thread = self.thread_mut(id);
        match thread.activity {
            Activity::Ended => {}
            Activity::New => self.cases.push(Case::UnparkBeforeStart),
            Activity::Parked(_) => {
                thread.resume(Outcome::Ok);
                self.cases.push(Case::UnparkParked);
            }
            activity => {
                let before = std::mem::replace(&mut thread.permit, Permit::FromUnpark);
                self.note(Case::UnparkTwice, before == Permit::FromUnpark);
                self.note(Case::UnparkOtherwiseBlocked, activity != Activity::Idle);
            }
        }
        Outcome::Ok
    }
}
