//! Threads that repeat an operation until they are told to stop.
//!
//! The calling thread sleeps through three spans, while the workers run without a break:
//!
//! 1. The lead-in lasts until every worker is running, and a little longer. It isn't measured, so
//!    a thread gains nothing by starting first.
//! 2. The window gives throughput, processor time and each worker's share. Workers read no clock.
//! 3. If [`Report::Contention`] is asked for, workers go on a little, and time some of their waits.

use std::sync::Barrier;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

use super::{Padded, Sample, Trial, nanos, quantile};

const LEAD_IN: Duration = Duration::from_millis(5);
const POLL: Duration = Duration::from_millis(1);
/// Timed waits are about this many nanoseconds apart, or the clock would be the workload.
const WAIT_SPACING: f64 = 400.0;

/// The figures that a sample has.
#[derive(Clone, Copy, PartialEq)]
pub enum Report {
    Time,
    /// Time and processor time.
    Processor,
    /// Time, processor time, the least-served share and the tail wait.
    Contention,
}

/// The shape of a workload.
pub struct Crew {
    pub threads: usize,
    /// How many counts make one operation: 2 if both ends count an item that they hand over.
    pub counts_per_operation: usize,
    pub report: Report,
}

/// What a crew did.
pub struct Finished<T> {
    pub sample: Sample,
    /// All that the workers counted, inside the window or not. Workloads check their state by it.
    pub total: u64,
    /// What each worker returned.
    pub outputs: Vec<T>,
}

#[derive(Default)]
struct Signals {
    running: AtomicUsize,
    stop: AtomicBool,
    /// Workers time one wait in this many, or none while it is 0.
    wait_stride: AtomicU64,
}

/// One thread's part in a crew.
pub struct Worker<'a> {
    pub index: usize,
    signals: &'a Signals,
    count: u64,
    published: &'a AtomicU64,
    next_timed: u64,
    waits: Vec<f64>,
}

impl Worker<'_> {
    #[inline(always)]
    pub fn should_continue(&self) -> bool {
        !self.signals.stop.load(Relaxed)
    }

    /// Notes that this worker has been served `more` more times.
    #[inline(always)]
    pub fn count(&mut self, more: u64) {
        self.count += more;
        self.published.store(self.count, Relaxed);
    }

    /// Calls `wait`, whose duration is what the row reports as a wait.
    #[inline(always)]
    pub fn waiting<T>(&mut self, wait: impl FnOnce() -> T) -> T {
        let stride = self.signals.wait_stride.load(Relaxed);
        let start = (stride != 0 && self.count >= self.next_timed).then(Instant::now);
        let outcome = wait();
        if let Some(start) = start {
            self.record_wait(start, stride);
        }
        outcome
    }

    #[cold]
    fn record_wait(&mut self, start: Instant, stride: u64) {
        self.waits.push(nanos(start.elapsed()));
        self.next_timed = self.count + stride;
    }
}

/// [`Worker::waiting`] around one call, which stays inline as it would with no timing around it.
macro_rules! waiting {
    ($worker:expr, $call:expr) => {
        $worker.waiting(
            #[inline(always)]
            || $call,
        )
    };
}
pub(crate) use waiting;

impl Crew {
    /// One thread on its own.
    pub fn solo(report: Report) -> Self {
        Self { threads: 1, counts_per_operation: 1, report }
    }

    /// As many equal workers as the trial has `threads`, with all figures.
    pub fn contending(trial: &Trial) -> Self {
        Self { threads: trial.get("threads"), counts_per_operation: 1, report: Report::Contention }
    }

    /// Runs `body` on each thread. It must return soon after [`Worker::should_continue`] says no.
    pub fn run<T: Send>(
        &self,
        trial: &Trial,
        body: impl Fn(&mut Worker) -> T + Sync,
    ) -> Finished<T> {
        self.run_erased(trial, &body)
    }

    /// Compiled once for each `T`, not once for each workload and library.
    fn run_erased<T: Send>(
        &self,
        trial: &Trial,
        body: &(dyn Fn(&mut Worker) -> T + Sync),
    ) -> Finished<T> {
        let signals = Padded(Signals::default());
        let counts: Vec<Padded<AtomicU64>> = (0..self.threads).map(|_| Padded::default()).collect();
        let all_started = Barrier::new(self.threads + 1);
        let work = |index: usize| {
            let (signals, published) = (&*signals, &*counts[index]);
            let mut worker =
                Worker { index, signals, count: 0, published, next_timed: 0, waits: Vec::new() };
            all_started.wait();
            signals.running.fetch_add(1, Relaxed);
            (body(&mut worker), worker.waits)
        };
        thread::scope(|scope| {
            let workers: Vec<_> =
                (0..self.threads).map(|index| scope.spawn(move || work(index))).collect();
            all_started.wait();
            let mut sample = self.supervise(trial.duration, &signals, &counts);
            let (outputs, waits): (_, Vec<_>) =
                workers.into_iter().map(|worker| worker.join().expect("a worker panicked")).unzip();
            sample.tail_wait = quantile(waits.into_iter().flatten(), 0.999);
            Finished { sample, total: read(&counts).iter().sum(), outputs }
        })
    }

    fn supervise(
        &self,
        duration: Duration,
        signals: &Signals,
        counts: &[Padded<AtomicU64>],
    ) -> Sample {
        while signals.running.load(Relaxed) < self.threads {
            thread::sleep(POLL);
        }
        thread::sleep(LEAD_IN);
        let sample = self.measure_window(duration, counts);
        if self.report == Report::Contention {
            // Odd, so as not to keep step with a lock that does something every 2^n entries.
            signals.wait_stride.store((WAIT_SPACING / sample.time) as u64 | 1, Relaxed);
            thread::sleep(duration / 4);
        }
        signals.stop.store(true, Relaxed);
        sample
    }

    fn measure_window(&self, duration: Duration, counts: &[Padded<AtomicU64>]) -> Sample {
        let (processor, start, before) = (ProcessTime::now(), Instant::now(), read(counts));
        thread::sleep(duration);
        while read(counts) == before {
            thread::sleep(POLL);
        }
        let (after, elapsed, processor) = (read(counts), start.elapsed(), processor.elapsed());

        let served = || after.iter().zip(&before).map(|(after, before)| (after - before) as f64);
        let total: f64 = served().sum();
        let operations = total / self.counts_per_operation as f64;
        let least_served = served().fold(total, f64::min) / (total / self.threads as f64);
        Sample {
            time: nanos(elapsed) / operations,
            processor: (self.report != Report::Time).then(|| nanos(processor) / operations),
            least_served: (self.report == Report::Contention).then_some(least_served),
            tail_wait: None,
        }
    }
}

fn read(counts: &[Padded<AtomicU64>]) -> Vec<u64> {
    counts.iter().map(|count| count.load(Relaxed)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_starved_worker_shows_as_least_served() {
        let trial = Trial { duration: POLL, params: Vec::new() };
        let crew = Crew { threads: 2, counts_per_operation: 1, report: Report::Contention };
        let finished = crew.run(&trial, |worker| {
            let mut served = 0;
            while worker.index == 0 && worker.should_continue() {
                served += 1;
                worker.count(1);
            }
            served
        });
        assert_eq!(finished.sample.least_served, Some(0.0));
        assert_eq!(finished.outputs, [finished.total, 0]);
    }
}
