//! Entry, exit, wait and notify.

use super::{Activity, Case, Declined, Model, Verdict, require};
use crate::call::{Id, MonitorId, ThreadId, Timeout};
use crate::observation::Outcome;

#[derive(Clone, Debug, Default)]
pub(super) struct Monitor {
    hold: Option<Hold>,
    /// Longest waiter first.
    wait_set: Vec<ThreadId>,
    /// Changes no outcome. It is followed only to tell which cases were met.
    bias: Option<ThreadId>,
}

#[derive(Clone, Copy, Debug)]
struct Hold {
    owner: ThreadId,
    depth: u32,
    since: usize,
}

/// What a thread that is outside a monitor will do when it gets in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Claim {
    monitor: MonitorId,
    /// How often it holds the monitor once its call has returned. At zero it only passes through.
    depth: u32,
    origin: Origin,
    since: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    Entry,
    Notified,
    /// A wait that no notification has ended.
    Wait,
}

impl Claim {
    pub(super) fn case_of_interrupt(self) -> Case {
        match self.origin {
            Origin::Entry => Case::InterruptEntering,
            Origin::Notified => Case::InterruptAfterNotify,
            Origin::Wait => Case::InterruptAfterTimeout,
        }
    }
}

impl Model {
    fn is_free(&self, monitor: MonitorId) -> bool {
        self.monitors[monitor.0].hold.is_none()
    }

    pub(super) fn holds(&self, thread: ThreadId, monitor: MonitorId) -> bool {
        self.hold_of(thread, monitor).is_some()
    }

    fn hold_of(&self, thread: ThreadId, monitor: MonitorId) -> Option<Hold> {
        self.monitors[monitor.0].hold.filter(|hold| hold.owner == thread)
    }

    fn set_depth(&mut self, monitor: MonitorId, hold: Hold, depth: u32) {
        self.monitors[monitor.0].hold = (depth > 0).then_some(Hold { depth, ..hold });
    }

    /// The threads that are blocked on `monitor`.
    fn entrants(&self, monitor: MonitorId) -> Vec<(ThreadId, Claim)> {
        let entrant = |id| match self.thread(id).activity {
            Activity::Entering(claim) if claim.monitor == monitor => Some((id, claim)),
            _ => None,
        };
        (0..self.threads.len()).map(Id).filter_map(entrant).collect()
    }

    /// Gives a free monitor to whoever is blocked on it, unless their order would show.
    pub(super) fn hand_over(&mut self, monitor: MonitorId) -> Result<(), Declined> {
        if !self.is_free(monitor) {
            return Ok(());
        }
        let entrants = self.entrants(monitor);
        require(entrants.len() == 1 || entrants.iter().all(|(_, claim)| claim.depth == 0))?;
        self.note(Case::SeveralThreadsLetIn, entrants.len() > 1);
        for (owner, Claim { depth, origin, .. }) in entrants {
            self.set_depth(monitor, Hold { owner, depth, since: self.clock }, depth);
            let thread = self.thread_mut(owner);
            let outcome = match origin {
                Origin::Entry | Origin::Notified => Outcome::Ok,
                Origin::Wait if thread.take_flag() => Outcome::Interrupted,
                Origin::Wait => Outcome::TimedOut,
            };
            thread.resume(outcome);
        }
        Ok(())
    }

    /// Enters `monitor`, and is left holding it `depth` times more than before.
    pub(super) fn enter(&mut self, me: ThreadId, monitor: MonitorId, depth: u32) -> Verdict {
        self.meet_bias(me, monitor);
        if let Some(hold) = self.hold_of(me, monitor) {
            self.set_depth(monitor, hold, hold.depth + depth);
            return Ok(Some(Outcome::Ok));
        }
        let claim = Claim { monitor, depth, origin: Origin::Entry, since: self.clock };
        self.block(me, Activity::Entering(claim))
    }

    pub(super) fn bias(&mut self, me: ThreadId, monitor: MonitorId) -> Result<(), Declined> {
        let Monitor { hold, wait_set, .. } = &self.monitors[monitor.0];
        require(hold.is_none() && wait_set.is_empty())?;
        self.meet_bias(me, monitor);
        self.monitors[monitor.0].bias = Some(me);
        Ok(())
    }

    fn meet_bias(&mut self, me: ThreadId, monitor: MonitorId) {
        let Some(favourite) = self.monitors[monitor.0].bias else { return };
        self.cases.push(if favourite == me {
            Case::BiasedEnteredByItsThread
        } else if self.holds(favourite, monitor) {
            Case::BiasedEnteredWhileHeld
        } else if self.thread(favourite).is_alive() {
            Case::BiasedEnteredWhileFree
        } else {
            Case::BiasedEnteredAfterItsThreadEnded
        });
        self.monitors[monitor.0].bias.take_if(|favourite| *favourite != me);
    }

    pub(super) fn exit(&mut self, me: ThreadId, monitor: MonitorId) -> Outcome {
        let Some(hold) = self.hold_of(me, monitor) else { return Outcome::NotOwner };
        let mut holds = self.monitors.iter().filter_map(|other| other.hold);
        let out_of_order = holds.any(|other| other.owner == me && other.since > hold.since);
        self.note(Case::ExitOutOfOrder, out_of_order && hold.depth == 1);
        self.set_depth(monitor, hold, hold.depth - 1);
        Outcome::Ok
    }

    pub(super) fn wait(&mut self, me: ThreadId, monitor: MonitorId, timeout: Timeout) -> Verdict {
        // Java's zero means for ever.
        require(timeout != Timeout::Zero)?;
        let Some(Hold { depth, .. }) = self.hold_of(me, monitor) else {
            return Ok(Some(Outcome::NotOwner));
        };
        if self.thread_mut(me).take_flag() {
            self.cases.push(Case::WaitWithFlag);
            return Ok(Some(Outcome::Interrupted));
        }
        let was_biased = self.monitors[monitor.0].bias.take().is_some();
        self.note(Case::BiasedWaitedOn, was_biased);
        self.note(Case::WaitAtDepth, depth > 1);
        self.note(Case::WaitHoldingAnother, self.held_by(me).len() > 1);
        self.monitors[monitor.0].hold = None;
        let claim = Claim { monitor, depth, origin: Origin::Wait, since: self.clock };
        if timeout == Timeout::Brief {
            return self.block(me, Activity::Entering(claim));
        }
        self.monitors[monitor.0].wait_set.push(me);
        self.block(me, Activity::Waiting(claim, timeout))
    }

    pub(super) fn wait_and_exit(
        &mut self,
        me: ThreadId,
        monitor: MonitorId,
        timeout: Timeout,
    ) -> Verdict {
        require(self.holds(me, monitor) && timeout != Timeout::Brief)?;
        let outcome = self.wait(me, monitor, timeout)?;
        if let Activity::Waiting(claim, _) = &mut self.thread_mut(me).activity {
            claim.depth -= 1;
        } else {
            self.exit(me, monitor);
        }
        Ok(outcome)
    }

    pub(super) fn outwait(&mut self, me: ThreadId, monitor: MonitorId) -> Verdict {
        require(self.holds(me, monitor) && !self.thread(me).flag)?;
        require(matches!(self.entrants(monitor)[..], [(_, Claim { depth: 1.., .. })]))?;
        self.wait(me, monitor, Timeout::Long)?;
        self.hand_over(monitor)?;
        if let Activity::Waiting(claim, _) = self.thread(me).activity {
            self.leave_wait_set(me, claim);
        }
        Ok(None)
    }

    /// An interrupt has ended `waiter`'s wait.
    pub(super) fn abandon_wait(&mut self, waiter: ThreadId, claim: Claim) {
        self.note(Case::InterruptWaiterWhileMonitorIsTaken, !self.is_free(claim.monitor));
        self.leave_wait_set(waiter, claim);
    }

    fn leave_wait_set(&mut self, waiter: ThreadId, claim: Claim) {
        self.monitors[claim.monitor.0].wait_set.retain(|&other| other != waiter);
        self.thread_mut(waiter).activity = Activity::Entering(claim);
    }

    /// Notifies up to `limit` waiters.
    pub(super) fn notify(&mut self, me: ThreadId, monitor: MonitorId, limit: usize) -> Outcome {
        if !self.holds(me, monitor) {
            return Outcome::NotOwner;
        }
        let waiters = self.monitors[monitor.0].wait_set.clone();
        let entrants = self.entrants(monitor);
        self.note(Case::NotifyNobody, waiters.is_empty());
        self.note(Case::NotifyOneOfSeveral, waiters.len() > limit);
        self.note(Case::NotifyAllOfSeveral, waiters.len().min(limit) > 1);
        for waiter in waiters.into_iter().take(limit) {
            if let Activity::Waiting(claim, _) = self.thread(waiter).activity {
                let was_ahead =
                    |other: Claim| other.origin == Origin::Wait && other.since < claim.since;
                let passed = entrants.iter().any(|&(_, other)| was_ahead(other));
                self.note(Case::NotifyPastDepartedWaiter, passed && limit == 1);
                self.leave_wait_set(waiter, Claim { origin: Origin::Notified, ..claim });
            }
        }
        Outcome::Ok
    }
}
