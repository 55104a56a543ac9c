//! What a scenario's threads can be told to do, and how that is written down.

use std::fmt::{self, Display};
use std::str::{FromStr, SplitWhitespace};

use anyhow::{Context, Error, Result, ensure};
use strum::{EnumDiscriminants, EnumIter, EnumString};

/// The `n`th thread, monitor or group of a scenario, written `t0`, `m0` or `g0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id<const PREFIX: char>(pub usize);

pub type ThreadId = Id<'t'>;
pub type MonitorId = Id<'m'>;
pub type GroupId = Id<'g'>;

/// How many monitors a scenario has. It starts with these, thread `t0` and its group `g0`.
pub const MONITORS: usize = 3;

impl<const PREFIX: char> Display for Id<PREFIX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}", self.0)
    }
}

impl<const PREFIX: char> FromStr for Id<PREFIX> {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        let index = word.strip_prefix(PREFIX).and_then(|digits| digits.parse().ok());
        index.map(Self).with_context(|| format!("`{word}` is not a name like `{PREFIX}0`"))
    }
}

/// A time limit. None of them can race with the next step.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, EnumString, EnumIter,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Timeout {
    Zero,
    /// A millisecond, which passes within the step.
    Brief,
    /// A day, which never passes.
    Long,
    /// The largest time that the call accepts.
    Max,
    /// The call's untimed form.
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Role {
    User,
    Daemon,
}

/// One call. Threads and groups are numbered, and named, in the order of their creation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumDiscriminants)]
#[strum_discriminants(name(Kind), derive(strum::Display, EnumString, EnumIter, PartialOrd, Ord))]
#[strum_discriminants(strum(serialize_all = "kebab-case"))]
pub enum Call {
    /// Creates and starts a thread that inherits everything.
    Spawn,
    /// Creates a thread that inherits everything.
    Create,
    CreateIn(GroupId),
    CreateWith(u8, Role),
    Start(ThreadId),
    /// Returns from the thread's body.
    Finish,
    /// Throws out of the thread's body.
    Panic,
    Join(ThreadId, Timeout),
    IsAlive(ThreadId),
    Name(ThreadId),
    /// Gives the thread its caller's name and a `+`.
    Rename(ThreadId),
    SetPriority(ThreadId, u8),
    Sleep(Timeout),
    Yield,
    Interrupt(ThreadId),
    /// Tests and clears the caller's flag.
    Interrupted,
    Park(Timeout),
    Unpark(ThreadId),

    Enter(MonitorId),
    Exit(MonitorId),
    /// Enters and exits. Any number of threads can queue to do so, since their order won't show.
    Pass(MonitorId),
    /// Passes often enough to earn a bias.
    Bias(MonitorId),
    HoldsLock(MonitorId),
    Wait(MonitorId, Timeout),
    /// Waits, then exits once, so that several waiters can be notified together.
    WaitAndExit(MonitorId, Timeout),
    /// Waits briefly until another thread has entered: a timeout while the monitor is taken.
    Outwait(MonitorId),
    Notify(MonitorId),
    NotifyAll(MonitorId),

    /// Creates a child of the caller's group.
    NewGroup,
    Subgroup(GroupId),
    Parent(GroupId),
    ParentOf(GroupId, GroupId),
    MaxPriority(GroupId),
    /// Gives the maxima that every group is left with.
    SetMaxPriority(GroupId, u8),
    ActiveCount(GroupId),
    ActiveGroupCount(GroupId),
    Threads(GroupId),
    Groups(GroupId),
    InterruptGroup(GroupId),
}

/// Where a call's operands come from: the words of a line, or dice.
pub trait Operands {
    fn thread(&mut self) -> Result<ThreadId>;
    fn monitor(&mut self) -> Result<MonitorId>;
    fn group(&mut self) -> Result<GroupId>;
    fn timeout(&mut self) -> Result<Timeout>;
    fn priority(&mut self) -> Result<u8>;
    fn role(&mut self) -> Result<Role>;
}

impl Call {
    pub fn new(kind: Kind, from: &mut impl Operands) -> Result<Self> {
        Ok(match kind {
            Kind::Spawn => Self::Spawn,
            Kind::Create => Self::Create,
            Kind::CreateIn => Self::CreateIn(from.group()?),
            Kind::CreateWith => Self::CreateWith(from.priority()?, from.role()?),
            Kind::Start => Self::Start(from.thread()?),
            Kind::Finish => Self::Finish,
            Kind::Panic => Self::Panic,
            Kind::Join => Self::Join(from.thread()?, from.timeout()?),
            Kind::IsAlive => Self::IsAlive(from.thread()?),
            Kind::Name => Self::Name(from.thread()?),
            Kind::Rename => Self::Rename(from.thread()?),
            Kind::SetPriority => Self::SetPriority(from.thread()?, from.priority()?),
            Kind::Sleep => Self::Sleep(from.timeout()?),
            Kind::Yield => Self::Yield,
            Kind::Interrupt => Self::Interrupt(from.thread()?),
            Kind::Interrupted => Self::Interrupted,
            Kind::Park => Self::Park(from.timeout()?),
            Kind::Unpark => Self::Unpark(from.thread()?),
            Kind::Enter => Self::Enter(from.monitor()?),
            Kind::Exit => Self::Exit(from.monitor()?),
            Kind::Pass => Self::Pass(from.monitor()?),
            Kind::Bias => Self::Bias(from.monitor()?),
            Kind::HoldsLock => Self::HoldsLock(from.monitor()?),
            Kind::Wait => Self::Wait(from.monitor()?, from.timeout()?),
            Kind::WaitAndExit => Self::WaitAndExit(from.monitor()?, from.timeout()?),
            Kind::Outwait => Self::Outwait(from.monitor()?),
            Kind::Notify => Self::Notify(from.monitor()?),
            Kind::NotifyAll => Self::NotifyAll(from.monitor()?),
            Kind::NewGroup => Self::NewGroup,
            Kind::Subgroup => Self::Subgroup(from.group()?),
            Kind::Parent => Self::Parent(from.group()?),
            Kind::ParentOf => Self::ParentOf(from.group()?, from.group()?),
            Kind::MaxPriority => Self::MaxPriority(from.group()?),
            Kind::SetMaxPriority => Self::SetMaxPriority(from.group()?, from.priority()?),
            Kind::ActiveCount => Self::ActiveCount(from.group()?),
            Kind::ActiveGroupCount => Self::ActiveGroupCount(from.group()?),
            Kind::Threads => Self::Threads(from.group()?),
            Kind::Groups => Self::Groups(from.group()?),
            Kind::InterruptGroup => Self::InterruptGroup(from.group()?),
        })
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Call::*;
        let kind = Kind::from(self);
        match self {
            Spawn | Create | Finish | Panic | Yield | Interrupted | NewGroup => write!(f, "{kind}"),
            Start(t) | IsAlive(t) | Name(t) | Rename(t) | Interrupt(t) | Unpark(t) => {
                write!(f, "{kind} {t}")
            }
            Enter(m) | Exit(m) | Pass(m) | Bias(m) | HoldsLock(m) | Outwait(m) | Notify(m)
            | NotifyAll(m) => write!(f, "{kind} {m}"),
            CreateIn(g) | Subgroup(g) | Parent(g) | MaxPriority(g) | ActiveCount(g)
            | ActiveGroupCount(g) | Threads(g) | Groups(g) | InterruptGroup(g) => {
                write!(f, "{kind} {g}")
            }
            Sleep(timeout) | Park(timeout) => write!(f, "{kind} {timeout}"),
            Join(t, timeout) => write!(f, "{kind} {t} {timeout}"),
            Wait(m, timeout) | WaitAndExit(m, timeout) => write!(f, "{kind} {m} {timeout}"),
            CreateWith(priority, role) => write!(f, "{kind} {priority} {role}"),
            SetPriority(t, priority) => write!(f, "{kind} {t} {priority}"),
            SetMaxPriority(g, priority) => write!(f, "{kind} {g} {priority}"),
            ParentOf(g, other) => write!(f, "{kind} {g} {other}"),
        }
    }
}

/// A call and the idle thread that makes it, such as `t1 wait m0 long`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub actor: ThreadId,
    pub call: Call,
}

impl Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.actor, self.call)
    }
}

impl FromStr for Step {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut words = Words(text.split_whitespace());
        let step = Self { actor: words.parse()?, call: Call::new(words.parse()?, &mut words)? };
        ensure!(words.0.next().is_none(), "`{step}` takes no more operands");
        Ok(step)
    }
}

/// The rest of a line.
pub struct Words<'a>(pub SplitWhitespace<'a>);

impl Words<'_> {
    pub fn parse<T: FromStr<Err: Into<Error>>>(&mut self) -> Result<T> {
        let word = self.0.next().context("a word is missing")?;
        word.parse().map_err(Into::into).with_context(|| format!("cannot read `{word}`"))
    }
}

impl Operands for Words<'_> {
    fn thread(&mut self) -> Result<ThreadId> {
        self.parse()
    }

    fn monitor(&mut self) -> Result<MonitorId> {
        self.parse()
    }

    fn group(&mut self) -> Result<GroupId> {
        self.parse()
    }

    fn timeout(&mut self) -> Result<Timeout> {
        self.parse()
    }

    fn priority(&mut self) -> Result<u8> {
        self.parse()
    }

    fn role(&mut self) -> Result<Role> {
        self.parse()
    }
}
