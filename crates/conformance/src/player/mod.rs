//! Plays a scenario on real threads, and compares what they show with what it says.
//!
//! Each thread of the scenario idles until it is handed a call, in a way that leaves it runnable
//! and touches neither its interrupt flag nor its park permit. A player hands over one call and
//! waits for its cues: first for the calls that are to end, then for every thread's state. Only
//! then does it read the rest, once. A thread that wakes when it shouldn't shows in that step or
//! in a later one, since no outcome is ever dropped.

mod jvm;
mod library;

use std::fmt::Write;
use std::time::Duration;

use anyhow::{Context, Result, bail};

pub use jvm::Jvm;
pub use library::Library;

use crate::call::Step;
use crate::observation::{Cue, Observation, Outcome, Status};
use crate::scenario::Scenario;

/// How long a player waits for its cues. Only a failing step takes so long.
const PATIENCE: Duration = Duration::from_secs(30);

/// An implementation of threads and monitors.
pub trait Player {
    /// What to call it in a report.
    const NAME: &str;

    /// Sets up fresh monitors, a group `g0`, and an idle thread `t0` in it.
    fn begin(&mut self) -> Result<()>;

    /// Makes the call, and reports what is to be seen at the cues, or when patience runs out.
    fn step(&mut self, step: Step, cues: &[Cue]) -> Result<Observation>;
}

/// Plays `scenario`, and returns it as `player` showed it.
///
/// Fails at the first difference, with the seed and the steps that led there. The scenario's
/// threads are then left as they are, so the player is of no further use.
pub fn play<P: Player>(player: &mut P, scenario: &Scenario) -> Result<Scenario> {
    let seed = scenario.seed;
    let mut played = Scenario { seed, steps: Vec::new() };
    let mut priorities = Priorities::Compared;
    player.begin()?;
    for (step, expected) in &scenario.steps {
        let cues: Vec<_> = expected.iter().map(Cue::from).collect();
        let seen = player.step(*step, &cues).and_then(|seen| {
            if seen.iter().any(Status::was_denied) {
                priorities = Priorities::Diverged;
            }
            compare(expected, &seen, priorities).map(|()| seen)
        });
        let seen = seen.with_context(|| {
            format!(
                "{} differs in seed {seed}, at step {}: `{step}`\n\
                 To replay it: cargo xtask conformance --seed {seed}\n\n{played}{step}",
                P::NAME,
                played.length() + 1,
            )
        })?;
        played.steps.push((*step, seen));
    }
    Ok(played)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Priorities {
    Compared,
    /// The system denied a raise, so for the rest of the scenario they can't match HotSpot's.
    Diverged,
}

fn compare(expected: &[Status], seen: &[Status], priorities: Priorities) -> Result<()> {
    if seen.len() != expected.len() {
        bail!("there are {} threads, not {}", seen.len(), expected.len());
    }
    let mut differences = String::new();
    for (thread, (expected, seen)) in expected.iter().zip(seen).enumerate() {
        let mut excused = seen.clone();
        if priorities == Priorities::Diverged {
            excused.priority = expected.priority;
        }
        if seen.was_denied() {
            excused.outcome = Some(Outcome::Ok);
        }
        if excused != *expected {
            writeln!(differences, "t{thread} should be `{expected}`, but is `{seen}`")?;
        }
    }
    if !differences.is_empty() {
        bail!("{}", differences.trim_end());
    }
    Ok(())
}
