//! Stacks before they have names, as every back end gives them.

use std::ops::Range;
use std::sync::Arc;

/// The most calls that are taken from one stack, as in HotSpot.
pub(crate) const MOST_CALLS: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Trace {
    /// For each frame, innermost first, an address within the instruction that it is at.
    pub(crate) calls: Vec<usize>,
    pub(crate) is_truncated: bool,
}

/// What came of asking a thread for its stack.
#[derive(Clone, Debug)]
pub(crate) enum Answer {
    Given(Trace),
    Silent,
    /// The thread has ended, or can't be asked in this way.
    Unreachable,
}

/// The program, or a library that it has loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Module {
    pub(crate) name: Arc<str>,
    pub(crate) memory: Range<usize>,
    /// An address in memory, less the one that the file states.
    pub(crate) bias: usize,
}

/// For a system that can't take the stack of a thread that doesn't help.
#[allow(dead_code)]
#[derive(Default)]
pub(crate) struct NoSampler;

#[allow(dead_code)]
impl NoSampler {
    pub(crate) fn peek(&mut self, perches: &[&NoPerch]) -> Vec<Answer> {
        vec![Answer::Unreachable; perches.len()]
    }

    pub(crate) fn sample(
        &mut self,
        threads: &[super::OsThread],
        _: std::time::Duration,
    ) -> Vec<Answer> {
        vec![Answer::Unreachable; threads.len()]
    }
}

/// What goes with [`NoSampler`].
#[allow(dead_code)]
#[derive(Default)]
pub(crate) struct NoPerch(());

#[allow(dead_code)]
impl NoPerch {
    pub(crate) fn land(&self) -> impl Sized {}
}
