//! One short play of a scenario by a number of threads, under a watchdog.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Barrier, OnceLock, mpsc};
use std::time::{Duration, Instant};

use hotthread::{Builder, Thread};

/// How long a round may take before it counts as hung, on however loaded a machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);

pub(crate) struct Round {
    pub(crate) threads: usize,
    pub(crate) random: fastrand::Rng,
    steps: AtomicU64,
}

/// One thread's part in a round.
pub(crate) struct Worker<'a> {
    /// From zero.
    pub(crate) number: usize,
    pub(crate) random: fastrand::Rng,
    /// All of the round's threads, by number.
    pub(crate) team: &'a [Thread],
    is_over: &'a AtomicBool,
    steps: u64,
}

impl Round {
    /// Gives the number of steps taken. A panic on any thread, or a hang, ends the process.
    pub(crate) fn play(
        title: String,
        threads: usize,
        random: fastrand::Rng,
        scenario: impl FnOnce(&mut Self),
    ) -> u64 {
        std::panic::set_hook(Box::new(move |panic| {
            eprintln!("{title}: {panic}\n{}", std::backtrace::Backtrace::capture());
            std::process::exit(1);
        }));
        let (done, is_done) = mpsc::channel();
        let watchdog = std::thread::spawn(move || {
            if is_done.recv_timeout(PATIENCE).is_err() {
                panic!("no progress:\n{}", hotthread::inspect::snapshot_with_stacks());
            }
        });
        let mut round = Self { threads, random, steps: AtomicU64::new(0) };
        scenario(&mut round);
        done.send(()).expect("the watchdog is listening");
        watchdog.join().expect("a panic ends the process");
        round.steps.into_inner()
    }

    /// Runs `work` on each of the round's threads, and sums what they return.
    pub(crate) fn run(&mut self, work: impl Fn(&mut Worker<'_>) -> u64 + Sync) -> u64 {
        let length = Duration::from_millis(self.random.u64(2..30));
        let (team, is_over) = (&OnceLock::<Vec<Thread>>::new(), &AtomicBool::new(false));
        let (work, steps, started) = (&work, &self.steps, &Barrier::new(self.threads + 1));
        hotthread::scope(|scope| {
            let spawn = |number| {
                let random = self.random.fork();
                let part = move || {
                    let mut worker =
                        Worker { number, random, team: team.wait(), is_over, steps: 0 };
                    started.wait();
                    let result = work(&mut worker);
                    steps.fetch_add(worker.steps, Relaxed);
                    result
                };
                let builder = Builder::new().name(format!("worker {number}")).stack_size(256 << 10);
                builder.spawn_scoped(scope, part).expect("starting a worker")
            };
            let workers: Vec<_> = (0..self.threads).map(spawn).collect();
            team.get_or_init(|| workers.iter().map(|worker| worker.thread().clone()).collect());
            started.wait();
            std::thread::sleep(length);
            is_over.store(true, Relaxed);
            workers.into_iter().map(|worker| worker.join().expect("joining a worker")).sum()
        })
    }
}

impl Worker<'_> {
    /// Counts a step, unless the round is over. Each worker gets at least one.
    pub(crate) fn goes_on(&mut self) -> bool {
        let goes_on = self.steps == 0 || !self.is_over.load(Relaxed);
        self.steps += u64::from(goes_on);
        goes_on
    }

    pub(crate) fn one_in(&mut self, times: u32) -> bool {
        self.random.u32(..times) == 0
    }

    /// From a nanosecond to a millisecond, with each order of magnitude as likely.
    pub(crate) fn moment(&mut self) -> Duration {
        let scale = self.random.u32(..=20);
        Duration::from_nanos(self.random.u64(1..=1 << scale))
    }

    /// Mostly nothing; else a spin, a yield or a sleep, to move this thread against the others.
    pub(crate) fn dawdle(&mut self) {
        match self.random.u32(..256) {
            0 => std::thread::sleep(self.moment()),
            1..4 => std::thread::yield_now(),
            4..32 => {
                let until = Instant::now() + self.moment() / 64;
                while Instant::now() < until {}
            }
            _ => {}
        }
    }

    pub(crate) fn interrupt_anyone(&mut self) {
        self.team[self.random.usize(..self.team.len())].interrupt();
    }
}
