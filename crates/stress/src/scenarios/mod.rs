//! What the threads of a round do: a file for each kind, with a `play` that panics on a fault.

mod bias;
mod cancel;
mod channel;
mod exclusion;
mod heap;
mod inspect;
mod life;
mod notify;
mod relay;
mod rwlock;
mod streams;
mod tokens;

use hotthread::counters::Counters;

use crate::round::Round;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Scenario {
    /// Every way to enter, on few monitors or many, among interrupts
    Exclusion,
    /// Owners earn biases, and visitors revoke them
    Bias,
    /// Single notifies race timeouts and interrupts
    Notify,
    /// A baton goes round by unpark, interrupt and notify, with no timeout to hide a loss
    Relay,
    /// Threads start, end and are joined
    Life,
    /// Snapshots and stacks are taken amid contention, and find only a planted deadlock
    Inspect,
    /// Tasks are cancelled as they start, block and finish
    Cancel,
    /// Bytes go round sockets and pipes, among interrupts and timeouts
    Streams,
    /// Readers, writers and upgraders share a lock
    Rwlock,
    /// A channel carries messages at full speed
    Channel,
    /// Tokens go round through a channel, a semaphore or a condition variable
    Tokens,
    /// A copying collector moves monitors that are held, queued for and waited on
    Heap,
}

impl Scenario {
    pub(crate) fn play(self, round: &mut Round) {
        match self {
            Self::Exclusion => exclusion::play(round),
            Self::Bias => bias::play(round),
            Self::Notify => notify::play(round),
            Self::Relay => relay::play(round),
            Self::Life => life::play(round),
            Self::Inspect => inspect::play(round),
            Self::Cancel => cancel::play(round),
            Self::Streams => streams::play(round),
            Self::Rwlock => rwlock::play(round),
            Self::Channel => channel::play(round),
            Self::Tokens => tokens::play(round),
            Self::Heap => heap::play(round),
        }
    }

    /// What the scenario must meet in every setting, and how often the process has met it.
    pub(crate) fn races(self, met: &Counters) -> Vec<(&'static str, u64)> {
        match self {
            Self::Exclusion => vec![("a queue", met.queued), ("a hand-off", met.handoffs)],
            Self::Notify => vec![
                ("an inflation", met.inflations),
                ("a deflation", met.deflations),
                ("a notify racing a timeout", met.timeout_races),
                ("a notify racing an interrupt", met.interrupt_races),
            ],
            Self::Bias | Self::Life | Self::Inspect => vec![],
            Self::Relay | Self::Cancel => vec![("a sleep", met.sleeps)],
            Self::Streams => vec![("an interrupt in a wait for a descriptor", met.rings)],
            Self::Rwlock | Self::Channel | Self::Tokens => {
                vec![("a sleep", met.sleeps)]
            }
            Self::Heap => vec![
                ("an entry queue that moved", met.queue_moves),
                ("an heir that was stopped", met.step_downs),
            ],
        }
    }
}
