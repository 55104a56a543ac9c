//! One process's share of a run: its options, its cores, and its rounds.

use std::time::{Duration, Instant};

use anyhow::ensure;
use clap::ValueEnum;
use hotthread::{HeavyFence, Options, counters};

use crate::name;
use crate::round::{PATIENCE, Round};
use crate::scenarios::Scenario;

/// Small rounds meet the most races in a second, so they come most often.
const THREADS: [usize; 11] = [3, 2, 4, usize::MAX, 2, 8, 3, 32, 2, 5, 200];

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Locking {
    /// Bias and the heavy fence
    Biased,
    /// The heavy fence, and no bias
    Thin,
    /// Real fences, so a bias is allowed but must never be granted
    Fenced,
    /// Real fences, and no bias
    Plain,
    /// Real fences at first, and the heavy fence from some time in the first round
    Switching,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Cores {
    All,
    #[cfg(target_os = "linux")]
    One,
}

#[derive(Clone, Copy)]
pub(crate) struct Setting {
    pub(crate) locking: Locking,
    pub(crate) cores: Cores,
}

impl Locking {
    fn grants_biases(self) -> bool {
        matches!(self, Self::Biased | Self::Switching)
    }

    pub(crate) fn apply(self) -> anyhow::Result<()> {
        let mut options = Options::default();
        (options.biased_locking, options.heavy_fence) = match self {
            Self::Biased => (true, HeavyFence::On),
            Self::Thin => (false, HeavyFence::On),
            Self::Fenced => (true, HeavyFence::Off),
            Self::Plain => (false, HeavyFence::Off),
            Self::Switching => (true, HeavyFence::Auto),
        };
        Ok(options.apply()?)
    }
}

impl Setting {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Cores::value_variants().iter().flat_map(|&cores| {
            Locking::value_variants().iter().map(move |&locking| Self { locking, cores })
        })
    }

    /// Plays rounds in this process, which must not have used the library yet.
    pub(crate) fn play(
        self,
        scenarios: &[Scenario],
        seed: u64,
        most_threads: usize,
        time: Duration,
    ) -> anyhow::Result<()> {
        let mut random = fastrand::Rng::with_seed(seed);
        self.prepare(&mut random)?;
        let label = format!("{} locking, {} cores", name(&self.locking), name(&self.cores));
        let start = Instant::now();
        let (mut rounds, mut peak, mut steps) = (0, 0, 0);
        while start.elapsed() < time || rounds < scenarios.len() || self.unmet(scenarios).is_some()
        {
            if let Some(race) = self.unmet(scenarios) {
                ensure!(start.elapsed() < time + PATIENCE, "{label}: never met {race}");
            }
            // The second term shifts the pairing, whatever the number of scenarios.
            let size =
                THREADS[(rounds + rounds / (scenarios.len() * THREADS.len())) % THREADS.len()];
            let (scenario, threads) = (scenarios[rounds % scenarios.len()], size.min(most_threads));
            let title = format!("{label}, round {rounds}: {}, {threads} threads", name(&scenario));
            steps += Round::play(title, threads, random.fork(), |round| scenario.play(round));
            (rounds, peak) = (rounds + 1, peak.max(threads));
        }
        let met = counters::read();
        ensure!(self.locking.grants_biases() || met.biases == 0, "{label}: a bias was granted");
        println!("{label}: {rounds} rounds, up to {peak} threads, {steps} steps\n    {met:?}");
        Ok(())
    }

    fn prepare(self, random: &mut fastrand::Rng) -> anyhow::Result<()> {
        #[cfg(target_os = "linux")]
        if self.cores == Cores::One {
            use anyhow::Context;
            use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

            let mut one = CpuSet::new();
            one.set(sched_getcpu());
            sched_setaffinity(None, &one).context("pinning to one core")?;
        }
        self.locking.apply()?;
        if self.locking == Locking::Switching {
            // That this thread exists also keeps the library from switching at its first use.
            let delay = Duration::from_micros(random.u64(1000..5000));
            std::thread::spawn(move || {
                std::thread::sleep(delay);
                Locking::Biased.apply().expect("the heavy fence can always be asked for");
            });
        }
        Ok(())
    }

    /// A race that the scenarios are there to meet, and haven't met yet.
    fn unmet(self, scenarios: &[Scenario]) -> Option<&'static str> {
        let met = counters::read();
        let mut races = scenarios.iter().flat_map(|scenario| scenario.races(&met));
        if scenarios.contains(&Scenario::Bias)
            && self.locking.grants_biases()
            && met.revocations == 0
        {
            return Some("a revocation");
        }
        races.find(|&(_, count)| count == 0).map(|(race, _)| race)
    }
}
