//! What workloads are made of: a [`Trial`] in, a [`Sample`] out, and the threads between.
//!
//! Every thread here is started by std, whichever library is being timed. The classes of the same
//! names in `bench/java` do the same for HotSpot, and must be kept in step.

pub mod baton;
pub mod crew;
pub mod work;

use std::ops::Deref;
use std::time::Duration;

/// One request to run a workload.
#[derive(Clone, Debug)]
pub struct Trial {
    /// How long to measure for.
    pub duration: Duration,
    pub params: Vec<(&'static str, usize)>,
}

impl Trial {
    /// The value of a parameter that the row declares.
    pub fn get(&self, name: &str) -> usize {
        let param = self.params.iter().find(|(declared, _)| *declared == name);
        param.unwrap_or_else(|| panic!("the row declares no parameter `{name}`")).1
    }
}

/// What one trial measured. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    /// The time that the row is about, usually that of one operation.
    pub time: f64,
    /// Processor time for one operation, over all threads.
    pub processor: Option<f64>,
    /// The operations of the thread that did fewest, as a fraction of an even share.
    pub least_served: Option<f64>,
    /// The 99.9th percentile wait.
    pub tail_wait: Option<f64>,
}

impl Sample {
    /// A sample with no figure but its time.
    pub fn of(time: f64) -> Self {
        Self { time, ..Self::default() }
    }
}

/// Keeps a value off its neighbours' cache lines, which processors may fetch in pairs.
#[derive(Default)]
#[repr(align(128))]
pub struct Padded<T>(pub T);

impl<T> Deref for Padded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

pub fn nanos(duration: Duration) -> f64 {
    duration.as_nanos() as f64
}

/// The least value that `fraction` of all values do not exceed.
pub fn quantile(values: impl IntoIterator<Item = f64>, fraction: f64) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    let rank = ((values.len() as f64 * fraction).ceil() as usize).checked_sub(1)?;
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}

/// The middle value, or the lower of the middle two.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    quantile(values, 0.5)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_go_by_nearest_rank() {
        assert_eq!(median([]), None);
        assert_eq!(median([9.0, 1.0, 2.0]), Some(2.0));
        assert_eq!(quantile((1..=2000).rev().map(f64::from), 0.999), Some(1998.0));
        assert_eq!(quantile([1.0, 7.0], 0.999), Some(7.0));
    }
}
