//! Draws scenarios.
//!
//! A step is kept only if the model accepts it and the scenario can still be wound down after it.
//! So no scenario deadlocks, and each ends with all its threads terminated.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use fastrand::Rng;
use strum::IntoEnumIterator;

use crate::call::{Call, GroupId, Id, Kind, MONITORS, MonitorId, Operands, Role};
use crate::call::{Step, ThreadId, Timeout};
use crate::model::{Case, Model};
use crate::observation::State;
use crate::scenario::Scenario;

const MAX_LIVE_THREADS: usize = 6;
const MAX_THREADS: usize = 9;
const MAX_GROUPS: usize = 5;
/// About how many calls a scenario tries before it is wound down.
const TURNS: usize = 100;
/// The draws from which each step is chosen.
const DRAWS: usize = 8;

/// Runs of calls that lead towards corners, though their callers and operands are left to chance.
const MOTIFS: [&[Kind]; 8] = {
    use Kind::*;
    [
        &[Enter, WaitAndExit, Enter, WaitAndExit, Enter, WaitAndExit, Enter, Interrupt, Notify],
        &[Enter, WaitAndExit, Enter, WaitAndExit, Enter, NotifyAll, Interrupt, Exit],
        &[Enter, Enter, Outwait, Interrupt, Exit],
        &[Bias, Enter, Enter, Wait],
        &[Bias, Enter, Wait],
        &[Bias, Finish, Enter],
        &[Join, Join, Join, Finish],
        &[Unpark, Interrupt, Interrupted, Park, Park],
    ]
};

/// The scenario of `seed`, with what the model foretells of each step.
pub fn generate(seed: u64) -> Scenario {
    let mut rng = Rng::with_seed(seed);
    let monitors = rng.u8(1..=MONITORS as u8).into();
    let mut model = Model::new();
    let mut met = BTreeSet::new();
    let mut steps = Vec::new();
    for kind in plan(&mut rng) {
        let draws = (0..DRAWS).filter_map(|_| draw(kind, &model, monitors, &mut rng).ok());
        if let Some((step, next)) = choose(draws, &model, &met) {
            met.extend(next.cases());
            steps.push((step, next.observe()));
            model = next;
        }
    }
    while let Some((step, next)) = wind_down(&model) {
        steps.push((step, next.observe()));
        model = next;
    }
    Scenario { seed, steps }
}

/// The kinds of call to try: some spawns, then motifs and stretches of the deck by turns.
fn plan(rng: &mut Rng) -> Vec<Kind> {
    let deck = deck(rng);
    let mut plan = vec![Kind::Spawn; rng.u8(1..=5).into()];
    while plan.len() < TURNS {
        plan.extend(pick(rng, &MOTIFS).unwrap_or_default());
        plan.extend((0..rng.u8(..50)).filter_map(|_| pick(rng, &deck).ok()));
    }
    plan
}

/// The first playable draw, with those that meet a new case ahead of the rest.
fn choose(
    draws: impl Iterator<Item = Step>,
    model: &Model,
    met: &BTreeSet<Case>,
) -> Option<(Step, Model)> {
    let mut choices: Vec<_> = draws.filter_map(|step| Some((step, model.after(step)?))).collect();
    choices.sort_by_key(|(_, next)| next.cases().iter().all(|case| met.contains(case)));
    choices.into_iter().find(|(_, next)| is_playable(next))
}

/// Each scenario leaves out some calls and favours others, which reaches corners that an even
/// mixture would hardly ever meet.
fn deck(rng: &mut Rng) -> Vec<Kind> {
    let cards = |kind| {
        use Kind::*;
        let weight = match kind {
            Enter | Exit => 10,
            Wait | WaitAndExit | Outwait | Notify | Interrupt | Start | Park => 5,
            Pass | NotifyAll | Join | Unpark | Interrupted => 3,
            HoldsLock | Sleep | Finish | SetPriority | SetMaxPriority | Spawn => 2,
            _ => 1,
        };
        std::iter::repeat_n(kind, weight * [0, 1, 1, 1, 1, 3][usize::from(rng.u8(..6))])
    };
    Kind::iter().flat_map(cards).collect()
}

/// Draws with a fixed width, so that a seed means the same on 32-bit machines.
fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> Result<T> {
    let index = rng.u32(..items.len().max(1) as u32);
    items.get(index as usize).copied().context("there is nothing to pick")
}

fn draw(kind: Kind, model: &Model, monitors: usize, rng: &mut Rng) -> Result<Step> {
    let idle = model.threads_in(&[State::Runnable]);
    let mut owners = idle.clone();
    owners.retain(|&thread| !model.held_by(thread).is_empty());
    // Left to chance, most of these calls would be made without the monitor.
    let wants_owner = matches!(
        kind,
        Kind::Exit
            | Kind::Wait
            | Kind::WaitAndExit
            | Kind::Outwait
            | Kind::Notify
            | Kind::NotifyAll
    );
    let (actor, monitors) = if wants_owner && rng.u8(..10) > 0 {
        let actor = pick(rng, &owners)?;
        (actor, model.held_by(actor))
    } else {
        (pick(rng, &idle)?, (0..monitors).map(Id).collect())
    };
    Ok(Step { actor, call: Call::new(kind, &mut Dice { rng, model, monitors })? })
}

struct Dice<'a> {
    rng: &'a mut Rng,
    model: &'a Model,
    monitors: Vec<MonitorId>,
}

impl Operands for Dice<'_> {
    fn thread(&mut self) -> Result<ThreadId> {
        // Threads that aren't running count twice.
        let stopped = [State::New, State::Blocked, State::Waiting, State::TimedWaiting];
        let mut threads = self.model.threads_in(&stopped);
        threads.extend((0..self.model.thread_count()).map(Id));
        pick(self.rng, &threads)
    }

    fn monitor(&mut self) -> Result<MonitorId> {
        pick(self.rng, &self.monitors)
    }

    fn group(&mut self) -> Result<GroupId> {
        pick(self.rng, &Vec::from_iter((0..self.model.group_count()).map(Id)))
    }

    fn timeout(&mut self) -> Result<Timeout> {
        pick(self.rng, &Vec::from_iter(Timeout::iter().chain([Timeout::Never])))
    }

    fn priority(&mut self) -> Result<u8> {
        Ok(self.rng.u8(0..=11))
    }

    fn role(&mut self) -> Result<Role> {
        pick(self.rng, &[Role::User, Role::Daemon])
    }
}

fn is_playable(model: &Model) -> bool {
    let unfinished = |model: &Model| model.thread_count() - ended(model);
    let small = model.thread_count() <= MAX_THREADS && model.group_count() <= MAX_GROUPS;
    small && (1..=MAX_LIVE_THREADS).contains(&unfinished(model)) && {
        let next = |model: &Model| wind_down(model).map(|(_, next)| next);
        std::iter::successors(next(model), next).any(|model| unfinished(&model) == 0)
    }
}

fn ended(model: &Model) -> usize {
    model.threads_in(&[State::Terminated]).len()
}

/// A step towards the end: an exit, whatever frees a waiting thread, a start, or last a finish.
fn wind_down(model: &Model) -> Option<(Step, Model)> {
    let attempt = |actor, call| {
        let step = Step { actor, call };
        model.after(step).map(|next| (step, next))
    };
    let idle = model.threads_in(&[State::Runnable]);
    let (&first, &last) = (idle.first()?, idle.last()?);
    let exit = |&owner: &ThreadId| {
        model.held_by(owner).into_iter().find_map(|monitor| attempt(owner, Call::Exit(monitor)))
    };
    let free = |waiter| {
        let is_free = |next: &Model| next.threads_in(&[State::Runnable]).contains(&waiter);
        attempt(first, Call::Interrupt(waiter)).filter(|(_, next)| is_free(next))
    };
    let release_joiners = |&thread: &ThreadId| {
        let had_joiners = |next: &Model| next.threads_in(&[State::Runnable]).len() >= idle.len();
        attempt(thread, Call::Finish).filter(|(_, next)| had_joiners(next))
    };
    let waiters = model.threads_in(&[State::Waiting, State::TimedWaiting]);
    (idle.iter().find_map(exit))
        .or_else(|| idle.iter().find_map(release_joiners))
        .or_else(|| waiters.into_iter().find_map(free))
        .or_else(|| attempt(first, Call::Start(*model.threads_in(&[State::New]).first()?)))
        .or_else(|| attempt(last, Call::Finish))
}
