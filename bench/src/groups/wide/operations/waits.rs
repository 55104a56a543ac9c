//! Each way to wait: until a timeout, and until another thread's notify.
//!
//! No peer can wait on its reentrant lock, so they all use a mutex and a condition variable.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::{Entered, LONG, Object, spelled};
use crate::groups::wide::variant;
use crate::harness::crew::{Crew, Report};
use crate::harness::{Padded, Sample, Trial};
use crate::row::{Contender, Group, OURS, Param, Row};

pub fn group() -> Group {
    let timeouts = expiries().map(|row| row.param(Param::new("micros", [20, 1000], 1..=1_000_000)));
    let rows = timeouts.into_iter().chain(rallies()).map(|row| row.millis(20));
    Group::wide("waits", "Ways to wait", rows)
}

fn expiries() -> [Row; 4] {
    let condvars = || {
        spelled!(|trial|
            [Std] => {
                let (m, condition) = (lib::Mutex::new(()), lib::Condvar::new());
                expire(trial, |timeout| {
                    let guard = m.lock().unwrap();
                    condition.wait_timeout_while(guard, timeout, |()| true).unwrap().1.timed_out()
                })
            },
            [ParkingLot13, ParkingLot12, Usync] => {
                let (m, condition) = (lib::Mutex::new(()), lib::Condvar::new());
                expire(trial, |timeout| condition.wait_for(&mut m.lock(), timeout).timed_out())
            },
        )
    };
    let row = |name, title, ours: fn(&Trial) -> Sample| {
        let mut row = Row::new(name, title, condvars());
        row.contenders.insert(0, Contender::native(OURS, ours));
        row
    };
    [
        row("wait-expires", "A wait_timeout that nobody ends", |trial| {
            let m = hotthread::Monitor::new(());
            expire(trial, |timeout| m.lock().wait_timeout(timeout).unwrap().timed_out())
        }),
        row("reentrant-expires", "The same by ReentrantMonitor's wait_until", |trial| {
            let m = hotthread::ReentrantMonitor::new(());
            expire(trial, |timeout| {
                m.lock().wait_until(Instant::now() + timeout).unwrap().timed_out()
            })
        }),
        row("raw-expires", "The same by RawMonitor's wait_timeout", |trial| {
            let m = hotthread::RawMonitor::new();
            expire(trial, |timeout| Entered::new(&m).0.wait_timeout(timeout).unwrap().timed_out())
        }),
        Row::new(
            "lock-expires",
            "lock_timeout, while another thread holds it",
            spelled!(|trial|
                [Hotthread] => {
                    let m = lib::Monitor::new(());
                    let _held = m.lock();
                    expire(trial, |timeout| m.lock_timeout(timeout).is_none())
                },
                [ParkingLot13, ParkingLot12] => {
                    let m = lib::Mutex::new(());
                    let _held = m.lock();
                    expire(trial, |timeout| m.try_lock_for(timeout).is_none())
                },
            ),
        ),
    ]
}

/// Another thread repeats `wait`, which says whether it timed out. The time includes the timeout.
fn expire(trial: &Trial, wait: impl Fn(Duration) -> bool + Sync) -> Sample {
    let timeout = Duration::from_micros(trial.get("micros") as u64);
    let finished = Crew::solo(Report::Contention).run(trial, |worker| {
        while worker.should_continue() {
            let start = Instant::now();
            let timed_out = worker.waiting(|| wait(timeout));
            assert!(timed_out && start.elapsed() >= timeout, "a wait ended early");
            worker.count(1);
        }
    });
    finished.sample
}

fn rallies() -> [Row; 3] {
    let untimed = |name, title, ours: fn(&Trial) -> Sample| {
        let mut row = variant("ping-pong", name, title);
        row.contenders.retain(|contender| contender.name != OURS);
        row.contenders.insert(0, Contender::native(OURS, ours));
        row
    };
    [
        Row::new(
            "timed-ping-pong",
            "A round trip by wait_timeout_while",
            spelled!(|trial|
                [Hotthread] => rally(trial, |m: &lib::Monitor<u64>, player| {
                    let mut hits = m.lock();
                    hits.wait_timeout_while(LONG, |hits| player.must_wait(*hits)).unwrap();
                    *hits = player.hit(*hits);
                    hits.notify();
                    *hits
                }),
                [Std] => rally(trial, |(m, turn): &(lib::Mutex<u64>, lib::Condvar), player| {
                    let must_wait = |hits: &mut u64| player.must_wait(*hits);
                    let waited = turn.wait_timeout_while(m.lock().unwrap(), LONG, must_wait);
                    let mut hits = waited.unwrap().0;
                    *hits = player.hit(*hits);
                    turn.notify_one();
                    *hits
                }),
                [ParkingLot13, ParkingLot12, Usync] =>
                    rally(trial, |(m, turn): &(lib::Mutex<u64>, lib::Condvar), player| {
                        let mut hits = m.lock();
                        while player.must_wait(*hits) {
                            turn.wait_for(&mut hits, LONG);
                        }
                        *hits = player.hit(*hits);
                        turn.notify_one();
                        *hits
                    }),
            ),
        ),
        untimed("reentrant-ping-pong", "A round trip on a ReentrantMonitor", |trial| {
            rally(trial, |m: &hotthread::ReentrantMonitor<u64>, player| {
                let mut guard = m.lock();
                guard.wait_while(|hits| player.must_wait(*hits)).unwrap();
                let mut hits = guard.borrow_mut();
                *hits = player.hit(*hits);
                guard.notify();
                *hits
            })
        }),
        untimed("raw-ping-pong", "A round trip on a RawMonitor", |trial| {
            rally(trial, |Object { header, count }, player| {
                let _held = Entered::new(header);
                while player.must_wait(count.load(Relaxed)) {
                    header.wait().unwrap();
                }
                let hits = player.hit(count.load(Relaxed));
                count.store(hits, Relaxed);
                header.notify().unwrap();
                hits
            })
        }),
    ]
}

/// One side of a rally, just before its next hit.
#[derive(Clone, Copy)]
struct Player {
    hits_before: u64,
    is_leaving: bool,
}

impl Player {
    /// The count of hits once a player has left.
    const OVER: u64 = u64::MAX;

    fn must_wait(self, hits: u64) -> bool {
        hits < self.hits_before
    }

    fn hit(self, hits: u64) -> u64 {
        if self.is_leaving { Self::OVER } else { hits.saturating_add(1) }
    }
}

/// `play` waits for the player's turn, hits and notifies. It returns the new count of hits.
fn rally<M: Default + Sync>(trial: &Trial, play: impl Fn(&M, Player) -> u64 + Sync) -> Sample {
    let court = Padded(M::default());
    let crew = Crew { threads: 2, counts_per_operation: 2, report: Report::Contention };
    let finished = crew.run(trial, |worker| {
        for hits_before in (worker.index as u64..).step_by(2) {
            let player = Player { hits_before, is_leaving: !worker.should_continue() };
            match worker.waiting(|| play(&court, player)) {
                Player::OVER => break,
                hits => assert_eq!(hits, hits_before + 1, "a player hit out of turn"),
            }
            worker.count(1);
        }
    });
    finished.sample
}
