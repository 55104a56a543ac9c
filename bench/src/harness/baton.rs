//! Two threads that take turns. The one whose turn it isn't stays on its processor.

use std::hint::spin_loop;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread;
use std::time::{Duration, Instant};

use super::{Padded, median, nanos};

/// How long the scheduler gets to move two threads that it has started on one processor.
const SEPARATION_LIMIT: Duration = Duration::from_millis(100);
/// A round trip that takes more nanoseconds than this has gone through the scheduler.
const SLOWEST_LINE_TRIP: f64 = 2000.0;
/// However short the trial, each thread takes over from the other at least twice.
const LEAST_TURNS: u64 = 5;
/// About a millisecond. Linux is slow to separate two threads that yield to each other sooner.
const SPINS_BEFORE_YIELD: u32 = 1 << 16;

static HAS_TWO_PROCESSORS: LazyLock<bool> =
    LazyLock::new(|| thread::available_parallelism().is_ok_and(|count| count.get() > 1));

/// The number of the current turn. One thread has the even turns, and the other the odd ones.
#[derive(Default)]
struct Baton(Padded<AtomicU64>);

impl Baton {
    const DROPPED: u64 = u64::MAX;

    /// Waits for `turn`. False if there are no more turns.
    fn receive(&self, turn: u64) -> bool {
        let spins = if *HAS_TWO_PROCESSORS { SPINS_BEFORE_YIELD } else { 1 };
        loop {
            for _ in 0..spins {
                match self.0.load(Acquire) {
                    Self::DROPPED => return false,
                    current if current == turn => return true,
                    _ => spin_loop(),
                }
            }
            thread::yield_now();
        }
    }

    fn pass(&self, next: u64) {
        self.0.store(next, Release);
    }

    /// Passes straight back whatever [`Baton::time_round_trip`] sends.
    fn echo(&self) {
        for number in (1..).step_by(2).take_while(|&number| self.receive(number)) {
            self.pass(number + 1);
        }
    }

    /// Waits until the two threads run side by side, if they can, and times a round trip.
    fn time_round_trip(&self) -> f64 {
        const BATCHES: usize = 15;
        const TRIPS: u32 = 20;
        let deadline = Instant::now() + SEPARATION_LIMIT;
        let (mut number, mut times) = (0, Vec::new());
        while times.is_empty() || (times.len() < BATCHES && Instant::now() < deadline) {
            let start = Instant::now();
            for _ in 0..TRIPS {
                self.pass(number + 1);
                number += 2;
                self.receive(number);
            }
            let time = nanos(start.elapsed() / TRIPS);
            if time < SLOWEST_LINE_TRIP || !*HAS_TWO_PROCESSORS || start > deadline {
                times.push(time);
            }
        }
        self.pass(Self::DROPPED);
        median(times).expect("there are batches")
    }
}

/// How many turns were taken, and the time spent inside them.
pub struct Turns {
    pub count: u64,
    pub inside: Duration,
}

/// Has two threads call `turn` alternately for `duration`. Passing the turn is not timed.
pub fn take_turns(duration: Duration, turn: impl Fn() + Sync) -> Turns {
    let (lead_in, baton) = (Baton::default(), Baton::default());
    let runner = |first: u64| {
        match first {
            0 => _ = lead_in.time_round_trip(),
            _ => lead_in.echo(),
        }
        let mut own = Turns { count: 0, inside: Duration::ZERO };
        let deadline = Instant::now() + duration;
        for number in (first..).step_by(2).take_while(|&number| baton.receive(number)) {
            let start = Instant::now();
            if start > deadline && number >= LEAST_TURNS {
                break;
            }
            turn();
            own.inside += start.elapsed();
            own.count += 1;
            baton.pass(number + 1);
        }
        baton.pass(Baton::DROPPED);
        own
    };
    thread::scope(|scope| {
        let runners = [0, 1].map(|first| scope.spawn(move || runner(first)));
        let [even, odd] = runners.map(|runner| runner.join().expect("a runner panicked"));
        Turns { count: even.count + odd.count, inside: even.inside + odd.inside }
    })
}

/// The nanoseconds that a cache line takes to another processor and back, just now.
pub fn cache_line_round_trip() -> f64 {
    let baton = Baton::default();
    thread::scope(|scope| {
        scope.spawn(|| baton.echo());
        baton.time_round_trip()
    })
}
