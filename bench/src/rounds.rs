//! Runs a row's contenders in interleaved rounds, and judges the outcome.
//!
//! Each round takes one sample from each contender, and starts one contender further on than the
//! round before. So a drift in the machine's speed falls on all alike.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{process, thread};

use anyhow::{Context, Result};

use crate::harness::{Sample, Trial, baton, median};
use crate::row::{Cases, Contender, FAIR_SHARE, Figure, OURS, Row};

/// How long past its time a sample may run before it counts as hung.
const PATIENCE: Duration = Duration::from_secs(30);

/// The samples of one row, at one choice of its parameters.
pub struct Outcome<'a> {
    pub row: &'a Row,
    pub trial: Trial,
    /// For each of the row's contenders, a sample from each round.
    pub samples: Vec<Vec<Sample>>,
    /// The cache-line round trip before each round.
    pub line_trips: Vec<f64>,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Missed,
    /// Fast enough, but at the cost of one of the threads.
    Unfair,
    Met,
    MetAim,
}

/// Measures each case of `row`, and calls `progress` after each round.
pub fn measure(row: &Row, rounds: u16, progress: impl Fn()) -> Result<Vec<Outcome<'_>>> {
    let count = row.contenders.len();
    let mut outcomes = Vec::new();
    for trial in row.trials() {
        let warm_up = Trial { duration: trial.duration / 4, ..trial.clone() };
        for contender in &row.contenders {
            sample(row, contender, &warm_up)?;
        }
        let samples = vec![Vec::new(); count];
        outcomes.push(Outcome { row, trial, samples, line_trips: Vec::new() });
    }
    // Rounds are outermost, so that one disturbance cannot spoil every sample of a case.
    for round in 0..usize::from(rounds) {
        for outcome in &mut outcomes {
            outcome.line_trips.push(baton::cache_line_round_trip());
            for index in (round..round + count).map(|position| position % count) {
                outcome.samples[index].push(sample(row, &row.contenders[index], &outcome.trial)?);
            }
        }
        progress();
    }
    Ok(outcomes)
}

/// Takes one sample. If it hangs, as it would after a lost wake-up, says whose it was and exits.
fn sample(row: &Row, contender: &Contender, trial: &Trial) -> Result<Sample> {
    let what = &format!("{} on `{}`", contender.name, row.label(trial));
    let limit = PATIENCE + 2 * trial.duration;
    thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            if ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                eprintln!("\nError: {what} has not finished after {} s", limit.as_secs());
                process::exit(1);
            }
        });
        (contender.run)(trial).with_context(|| format!("{what} failed"))
    })
}

/// The cases that go in the table. With nothing to compare, there is no worst, and all do.
pub fn reported<'a>(row: &Row, mut outcomes: Vec<Outcome<'a>>) -> Vec<Outcome<'a>> {
    if row.cases == Cases::Worst && outcomes.iter().all(|outcome| outcome.ratio().is_some()) {
        outcomes.sort_by(|a, b| a.ratio().partial_cmp(&b.ratio()).expect("times are positive"));
        outcomes.truncate(1);
    }
    outcomes
}

impl Outcome<'_> {
    /// The median of one of a contender's figures, if it ran and has that figure.
    pub fn median(&self, name: &str, figure: impl Fn(&Sample) -> Option<f64>) -> Option<f64> {
        let index = self.row.contenders.iter().position(|contender| contender.name == name)?;
        median(self.samples[index].iter().filter_map(figure))
    }

    pub fn time(&self, name: &str) -> Option<f64> {
        self.median(name, |sample| Some(sample.time))
    }

    pub fn least_served(&self, name: &str) -> Option<f64> {
        self.median(name, |sample| sample.least_served)
    }

    /// The name and time of the fastest peer.
    pub fn best_peer(&self) -> Option<(&'static str, f64)> {
        let peers = self.row.contenders.iter().filter(|contender| contender.name != OURS);
        let times = peers.filter_map(|peer| Some((peer.name, self.time(peer.name)?)));
        times.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The best peer's time over ours.
    pub fn ratio(&self) -> Option<f64> {
        Some(self.best_peer()?.1 / self.time(OURS)?)
    }

    /// What is held against the row's target.
    pub fn score(&self) -> Option<f64> {
        match self.row.figure {
            Figure::Time => self.ratio(),
            Figure::LeastServed => self.least_served(OURS),
        }
    }

    pub fn verdict(&self) -> Option<Verdict> {
        let (score, target) = (self.score()?, self.row.target?);
        let is_unfair = self.least_served(OURS).is_some_and(|share| share < FAIR_SHARE);
        Some(match target.aim() {
            _ if score < target.must() => Verdict::Missed,
            // These samples are too short to give each of many threads a time slice.
            None => Verdict::Met,
            Some(_) if is_unfair => Verdict::Unfair,
            Some(aim) if score < aim => Verdict::Met,
            Some(_) => Verdict::MetAim,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::rc::Rc;

    use super::*;
    use crate::row::Param;

    fn fixed(name: &'static str, time: f64, share: f64) -> Contender {
        Contender::native(name, move |_| Sample { least_served: Some(share), ..Sample::of(time) })
    }

    #[test]
    fn the_order_rotates_after_a_warm_up() {
        let order = Rc::new(RefCell::new(String::new()));
        let contenders = ["a", "b", "c"].map(|name| {
            let order = order.clone();
            Contender::native(name, move |_| {
                order.borrow_mut().push_str(name);
                Sample::of(1.0)
            })
        });
        let row = Row::new("row", "", contenders.into());
        measure(&row, 3, || order.borrow_mut().push(' ')).unwrap();
        assert_eq!(*order.borrow(), "abcabc bca cab ");
    }

    #[test]
    fn a_verdict_needs_the_ratio_to_the_best_peer_and_a_fair_share() {
        for (time, share, verdict) in [
            (6.0, 1.0, Verdict::Missed),
            (5.0, 1.0, Verdict::Met),
            (2.0, 1.0, Verdict::MetAim),
            (2.0, 0.5, Verdict::Unfair),
        ] {
            let all =
                [fixed("slow", 99.0, 1.0), fixed(OURS, time, share), fixed("fast", 10.0, 0.0)];
            let row = Row::new("row", "", all.into()).target(2.0, 3.0);
            assert_eq!(measure(&row, 1, || ()).unwrap()[0].verdict(), Some(verdict));
        }
    }

    #[test]
    fn the_floor_is_met_from_nine_tenths_up() {
        for (time, verdict) in [(10.1, Verdict::Missed), (10.0, Verdict::Met), (1.0, Verdict::Met)]
        {
            let row = Row::new("row", "", vec![fixed(OURS, time, 0.0), fixed("peer", 9.0, 1.0)]);
            assert_eq!(measure(&row.floor(), 1, || ()).unwrap()[0].verdict(), Some(verdict));
        }
    }

    #[test]
    fn a_sweep_reports_its_worst_case() {
        let ours = Contender::native(OURS, |trial| Sample::of(trial.get("run") as f64));
        let row = Row::new("sweep", "", vec![ours, fixed("peer", 10.0, 1.0)])
            .param(Param::new("run", [2, 5, 4], 1..=9))
            .cases(Cases::Worst);
        let shown = reported(&row, measure(&row, 1, || ()).unwrap());
        let shown: Vec<_> =
            shown.iter().map(|case| (row.label(&case.trial), case.ratio())).collect();
        assert_eq!(shown, [("sweep run=5".to_owned(), Some(2.0))]);
    }
}
