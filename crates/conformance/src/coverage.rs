//! Keeps a run from passing on what it never tried.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use strum::IntoEnumIterator;

use crate::call::{Call, Kind, Timeout};
use crate::model::{Case, Model};
use crate::observation::{Ending, State};
use crate::scenario::Scenario;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Goal {
    Call(Kind),
    Ending(Kind, Ending),
    Timeout(Kind, Timeout),
    State(State),
    Case(Case),
}

/// The calls, outcomes, time limits, states and corner cases that have yet to be met.
#[derive(Debug)]
pub struct Coverage {
    unmet: BTreeSet<Goal>,
}

impl Default for Coverage {
    fn default() -> Self {
        let mut unmet = BTreeSet::new();
        for kind in Kind::iter() {
            unmet.insert(Goal::Call(kind));
            unmet.extend(endings(kind).iter().map(|&ending| Goal::Ending(kind, ending)));
            unmet.extend(timeouts(kind).iter().map(|&timeout| Goal::Timeout(kind, timeout)));
        }
        unmet.extend(State::iter().map(Goal::State).chain(Case::iter().map(Goal::Case)));
        Self { unmet }
    }
}

impl Coverage {
    /// How many goals are left.
    pub fn unmet(&self) -> usize {
        self.unmet.len()
    }

    /// Ticks off all that `scenario` meets.
    pub fn add(&mut self, scenario: &Scenario) -> Result<()> {
        let mut model = Model::new();
        let mut last_calls = BTreeMap::new();
        for (step, threads) in &scenario.steps {
            model = (model.after(*step))
                .with_context(|| format!("seed {}: `{step}` has no one outcome", scenario.seed))?;
            let kind = Kind::from(step.call);
            last_calls.insert(step.actor.0, kind);
            let mut met = vec![Goal::Call(kind)];
            met.extend(timeout_of(step.call).map(|timeout| Goal::Timeout(kind, timeout)));
            met.extend(model.cases().iter().copied().map(Goal::Case));
            for (thread, status) in threads.iter().enumerate() {
                met.push(Goal::State(status.state));
                if let (Some(&kind), Some(outcome)) = (last_calls.get(&thread), &status.outcome) {
                    met.push(Goal::Ending(kind, outcome.into()));
                }
            }
            for goal in &met {
                self.unmet.remove(goal);
            }
        }
        Ok(())
    }

    /// Fails, and names them, if any goals are left.
    pub fn require_all(&self) -> Result<()> {
        ensure!(self.unmet.is_empty(), "these were never drawn: {:?}", self.unmet);
        Ok(())
    }
}

fn endings(kind: Kind) -> &'static [Ending] {
    use Ending::*;
    use Kind as K;
    match kind {
        K::Finish => &[],
        K::Panic => &[Uncaught],
        K::Start => &[Ok, AlreadyStarted],
        K::SetPriority => &[Ok, OutOfRange],
        K::Join => &[Ok, TimedOut, Interrupted],
        K::Sleep | K::Outwait => &[TimedOut, Interrupted],
        K::Wait => &[Ok, TimedOut, Interrupted, NotOwner],
        K::WaitAndExit => &[Ok, Interrupted],
        K::Exit | K::Notify | K::NotifyAll => &[Ok, NotOwner],
        K::IsAlive | K::Interrupted | K::HoldsLock | K::ParentOf => &[True, False],
        K::Name | K::Parent | K::MaxPriority | K::Threads | K::Groups => &[Value],
        K::ActiveCount | K::ActiveGroupCount | K::SetMaxPriority => &[Value],
        K::Spawn | K::Create | K::CreateIn | K::CreateWith | K::Rename => &[Ok],
        K::Yield | K::Interrupt | K::Park | K::Unpark | K::Enter | K::Pass | K::Bias => &[Ok],
        K::NewGroup | K::Subgroup | K::InterruptGroup => &[Ok],
    }
}

fn timeouts(kind: Kind) -> &'static [Timeout] {
    use Timeout::*;
    match kind {
        Kind::Sleep => &[Zero, Brief, Long, Max],
        Kind::Park => &[Zero, Brief, Long, Max, Never],
        Kind::Join | Kind::Wait => &[Brief, Long, Max, Never],
        _ => &[],
    }
}

fn timeout_of(call: Call) -> Option<Timeout> {
    match call {
        Call::Sleep(limit) | Call::Park(limit) | Call::Join(_, limit) | Call::Wait(_, limit) => {
            Some(limit)
        }
        _ => None,
    }
}
