//! What can be seen of a scenario's threads once a step has run its course.

use std::fmt::{self, Display};
use std::str::FromStr;

use anyhow::{Error, Result, bail};
use strum::{EnumDiscriminants, EnumIter, EnumString};

use crate::call::{GroupId, Role, Words};

/// `java.lang.Thread.State`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, EnumString, EnumIter,
)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum State {
    New,
    Runnable,
    Blocked,
    Waiting,
    TimedWaiting,
    Terminated,
}

/// How a call ended.
#[derive(Clone, Debug, PartialEq, Eq, strum::Display, EnumString, EnumDiscriminants)]
#[strum(serialize_all = "kebab-case")]
#[strum_discriminants(name(Ending), derive(PartialOrd, Ord))]
pub enum Outcome {
    Ok,
    True,
    False,
    /// The whole of the time limit passed. This is how a sleep should end.
    TimedOut,
    /// `InterruptedException`.
    Interrupted,
    /// `IllegalMonitorStateException`.
    NotOwner,
    /// `IllegalThreadStateException`.
    AlreadyStarted,
    /// `IllegalArgumentException`.
    OutOfRange,
    /// The thread's handler of uncaught exceptions ran.
    Uncaught,
    /// The system denied hotthread a higher priority, which HotSpot never asks for.
    Denied,
    /// A number, a name or a list.
    #[strum(default)]
    Value(String),
}

impl Outcome {
    pub fn value(value: impl Display) -> Self {
        Self::Value(value.to_string())
    }

    /// Sorted, because the order of a group's members differs between JDKs.
    pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> Self {
        let mut items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
        items.sort();
        Self::Value(format!("[{}]", items.join(",")))
    }
}

impl From<bool> for Outcome {
    fn from(answer: bool) -> Self {
        if answer { Self::True } else { Self::False }
    }
}

/// One thread after a step, such as `RUNNABLE 5 user g0 flag =ok`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub state: State,
    pub priority: u8,
    pub role: Role,
    pub group: Option<GroupId>,
    /// The interrupt flag.
    pub flag: bool,
    /// The end of the thread's call, if that came during this step.
    pub outcome: Option<Outcome>,
}

/// Every thread's status, in the order of their creation.
pub type Observation = Vec<Status>;

impl Status {
    pub fn was_denied(&self) -> bool {
        self.outcome == Some(Outcome::Denied)
    }
}

impl Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.state, self.priority, self.role)?;
        if let Some(group) = self.group {
            write!(f, " {group}")?;
        }
        if self.flag {
            write!(f, " flag")?;
        }
        if let Some(outcome) = &self.outcome {
            write!(f, " ={outcome}")?;
        }
        Ok(())
    }
}

impl FromStr for Status {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut words = Words(text.split_whitespace());
        let (state, priority, role) = (words.parse()?, words.parse()?, words.parse()?);
        let mut status = Self { state, priority, role, group: None, flag: false, outcome: None };
        for word in words.0 {
            match word.split_at_checked(1) {
                Some(("g", _)) => status.group = Some(word.parse()?),
                Some(("=", outcome)) => status.outcome = Some(outcome.parse()?),
                _ if word == "flag" => status.flag = true,
                _ => bail!("`{word}` is no part of a thread's status"),
            }
        }
        Ok(status)
    }
}

/// As much of a thread's status as a player must know to tell that a step is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cue {
    pub state: State,
    pub has_outcome: bool,
}

impl From<&Status> for Cue {
    fn from(status: &Status) -> Self {
        Self { state: status.state, has_outcome: status.outcome.is_some() }
    }
}

impl Display for Cue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.state, if self.has_outcome { "=" } else { "" })
    }
}
