//! What a row is: a workload's contenders, its parameters and its target.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::Result;

use crate::harness::{Sample, Trial};
use crate::jvm;

/// The contender that all others are compared with.
pub const OURS: &str = "hotthread";

/// The least-served share that every contended row must reach.
pub const FAIR_SHARE: f64 = 0.6;

/// The ratio that no shape may fall below.
const FLOOR: f64 = 0.9;

/// Rows that share a table.
pub struct Group {
    pub name: &'static str,
    pub title: &'static str,
    pub rows: Vec<Row>,
}

impl Group {
    /// A group whose rows are held to the floor alone.
    pub fn wide(
        name: &'static str,
        title: &'static str,
        rows: impl IntoIterator<Item = Row>,
    ) -> Self {
        Self { name, title, rows: rows.into_iter().map(Row::floor).collect() }
    }

    /// The name of each contender in any of the rows, once.
    pub fn contenders(&self) -> Vec<&'static str> {
        let mut names = Vec::new();
        for contender in self.rows.iter().flat_map(|row| &row.contenders) {
            if !names.contains(&contender.name) {
                names.push(contender.name);
            }
        }
        names
    }
}

/// Drops the contenders that aren't wanted, and the rows and groups that are then empty.
pub fn retain_contenders(groups: &mut Vec<Group>, wanted: impl Fn(&str) -> bool) {
    for row in groups.iter_mut().flat_map(|group| &mut group.rows) {
        row.contenders.retain(|contender| wanted(contender.name));
    }
    retain_rows(groups, |_, row| !row.contenders.is_empty());
}

/// Drops the rows that aren't wanted, given their group's name, and the groups that are then empty.
pub fn retain_rows(groups: &mut Vec<Group>, wanted: impl Fn(&str, &Row) -> bool) {
    groups.retain_mut(|group| {
        group.rows.retain(|row| wanted(group.name, row));
        !group.rows.is_empty()
    });
}

/// One implementation of a row's workload.
pub struct Contender {
    pub name: &'static str,
    pub run: Box<Workload>,
}

type Workload = dyn Fn(&Trial) -> Result<Sample>;

impl Contender {
    /// A workload in this process. It panics if it finds its own result wrong.
    pub fn native(name: &'static str, run: impl Fn(&Trial) -> Sample + 'static) -> Self {
        Self { name, run: Box::new(move |trial| Ok(run(trial))) }
    }

    /// A workload in `bench/java`, named as `Class.method`.
    pub fn hotspot(workload: &'static str) -> Self {
        Self { name: jvm::NAME, run: Box::new(move |trial| jvm::run(workload, trial)) }
    }
}

/// The figure by which a row is judged.
#[derive(Clone, Copy, PartialEq)]
pub enum Figure {
    /// Targets are ratios: the best peer's time over ours.
    Time,
    /// Targets are fractions of an even share.
    LeastServed,
}

#[derive(Clone, Copy)]
pub enum Target {
    /// A row's own goals. These rows make up the default run.
    Goals { must: f64, aim: f64 },
    /// Only the ratio that every shape has to reach.
    Floor,
}

impl Target {
    pub fn must(self) -> f64 {
        match self {
            Self::Goals { must, .. } => must,
            Self::Floor => FLOOR,
        }
    }

    pub fn aim(self) -> Option<f64> {
        match self {
            Self::Goals { aim, .. } => Some(aim),
            Self::Floor => None,
        }
    }
}

/// Which cases are shown, when a parameter has several values.
#[derive(Clone, Copy, PartialEq)]
pub enum Cases {
    Each,
    /// Only the one in which hotthread does worst against its peers.
    Worst,
}

/// A number that a workload reads with [`Trial::get`], and that `--set` can change.
pub struct Param {
    pub name: &'static str,
    pub values: Vec<usize>,
    pub allowed: RangeInclusive<usize>,
    pub is_overridden: bool,
}

impl Param {
    pub fn new(
        name: &'static str,
        values: impl Into<Vec<usize>>,
        allowed: RangeInclusive<usize>,
    ) -> Self {
        Self { name, values: values.into(), allowed, is_overridden: false }
    }

    pub fn threads(default: usize) -> Self {
        Self::thread_counts([default])
    }

    pub fn thread_counts(values: impl Into<Vec<usize>>) -> Self {
        Self::new("threads", values, 1..=4096)
    }
}

pub struct Row {
    pub name: &'static str,
    pub title: &'static str,
    pub contenders: Vec<Contender>,
    pub params: Vec<Param>,
    /// The length of one sample.
    pub duration: Duration,
    pub figure: Figure,
    pub target: Option<Target>,
    pub cases: Cases,
}

impl Row {
    pub fn new(name: &'static str, title: &'static str, contenders: Vec<Contender>) -> Self {
        Self {
            name,
            title,
            contenders,
            params: Vec::new(),
            duration: Duration::from_millis(60),
            figure: Figure::Time,
            target: None,
            cases: Cases::Each,
        }
    }

    pub fn param(mut self, param: Param) -> Self {
        self.params.push(param);
        self
    }

    pub fn millis(self, millis: u64) -> Self {
        Self { duration: Duration::from_millis(millis), ..self }
    }

    pub fn figure(self, figure: Figure) -> Self {
        Self { figure, ..self }
    }

    pub fn target(self, must: f64, aim: f64) -> Self {
        Self { target: Some(Target::Goals { must, aim }), ..self }
    }

    pub fn floor(self) -> Self {
        Self { target: Some(Target::Floor), ..self }
    }

    pub fn has_goals(&self) -> bool {
        matches!(self.target, Some(Target::Goals { .. }))
    }

    /// Gives other values to a parameter that the row has.
    pub fn with(mut self, name: &str, values: impl Into<Vec<usize>>) -> Self {
        let param = self.params.iter_mut().find(|param| param.name == name);
        param.unwrap_or_else(|| panic!("the row has no parameter `{name}`")).values = values.into();
        self
    }

    pub fn cases(self, cases: Cases) -> Self {
        Self { cases, ..self }
    }

    /// A trial for each combination of the parameters' values.
    pub fn trials(&self) -> Vec<Trial> {
        let bare = Trial { duration: self.duration, params: Vec::new() };
        self.params.iter().fold(vec![bare], |trials, param| {
            let extend = |trial: &Trial, value| {
                let mut trial = trial.clone();
                trial.params.push((param.name, value));
                trial
            };
            let with_each = |trial| param.values.iter().map(move |&value| extend(trial, value));
            trials.iter().flat_map(with_each).collect()
        })
    }

    /// The row's name, and whichever of the trial's parameters the name doesn't imply.
    pub fn label(&self, trial: &Trial) -> String {
        let varied = self.params.iter().filter(|p| p.is_overridden || p.values.len() > 1);
        let varied = varied.map(|param| format!(" {}={}", param.name, trial.get(param.name)));
        self.name.to_owned() + &varied.collect::<String>()
    }
}
