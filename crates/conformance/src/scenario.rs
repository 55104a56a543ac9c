//! A scenario, and its text: a line for each step, with the threads that the step changed.
//!
//! ```text
//! seed 7
//! t0 spawn                 | t0 RUNNABLE 5 user g0 =ok | t1 RUNNABLE 5 user g0
//! t1 sleep long            | t1 TIMED_WAITING 5 user g0
//! t0 interrupt t1          | t0 RUNNABLE 5 user g0 =ok | t1 RUNNABLE 5 user g0 =interrupted
//! ```

use std::fmt::{self, Display};

use anyhow::{Context, Result, bail};

use crate::call::{Id, Step, ThreadId};
use crate::observation::{Observation, Status};

/// Steps, each with what is to be seen after it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scenario {
    pub(crate) seed: u64,
    pub(crate) steps: Vec<(Step, Observation)>,
}

impl Scenario {
    /// What it was drawn from.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The number of steps.
    pub fn length(&self) -> usize {
        self.steps.len()
    }

    /// Whether the system denied a thread the priority that it was to get.
    pub fn was_denied_a_priority(&self) -> bool {
        self.steps.iter().flat_map(|(_, threads)| threads).any(Status::was_denied)
    }

    /// Reads scenarios as they are displayed. Blank lines and `#` comments are skipped.
    pub fn parse_all(text: &str) -> Result<Vec<Self>> {
        let mut scenarios = Vec::new();
        for (number, line) in (1..).zip(text.lines()) {
            parse_line(line.trim(), &mut scenarios).with_context(|| format!("line {number}"))?;
        }
        Ok(scenarios)
    }

    /// What the step at `index` shows if it changes nothing.
    fn unchanged(&self, index: usize) -> Observation {
        let before = self.steps[..index].last().map_or(&[][..], |(_, threads)| threads);
        before.iter().map(|status| Status { outcome: None, ..status.clone() }).collect()
    }
}

fn parse_line(line: &str, scenarios: &mut Vec<Scenario>) -> Result<()> {
    if line.is_empty() || line.starts_with('#') {
        return Ok(());
    }
    if let Some(seed) = line.strip_prefix("seed ") {
        scenarios.push(Scenario { seed: seed.parse()?, steps: Vec::new() });
        return Ok(());
    }
    let scenario = scenarios.last_mut().context("a step comes before any seed")?;
    let mut fields = line.split('|');
    let step = fields.next().unwrap_or_default().parse()?;
    let mut threads = scenario.unchanged(scenario.length());
    for change in fields {
        let (thread, status) = change.trim().split_once(' ').context("a status is missing")?;
        match thread.parse::<ThreadId>()? {
            Id(index) if index < threads.len() => threads[index] = status.parse()?,
            Id(index) if index == threads.len() => threads.push(status.parse()?),
            _ => bail!("{thread} comes before t{}", threads.len()),
        }
    }
    scenario.steps.push((step, threads));
    Ok(())
}

impl Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "seed {}", self.seed)?;
        for (index, (step, threads)) in self.steps.iter().enumerate() {
            write!(f, "{:26}", step.to_string())?;
            let unchanged = self.unchanged(index);
            for (thread, status) in threads.iter().enumerate() {
                if unchanged.get(thread) != Some(status) {
                    write!(f, " | t{thread} {status}")?;
                }
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
