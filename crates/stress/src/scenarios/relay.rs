//! A baton goes round a ring. Each lap uses one kind of wake-up, and losing one hangs the round.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use hotthread::{Interrupted, Monitor, Thread};

use crate::round::Round;

#[derive(Clone, Copy)]
enum Call {
    Unpark,
    Notify,
    InterruptSleep,
    InterruptWait,
    InterruptJoin,
}

#[derive(Default)]
struct Station {
    /// How often the baton has come here.
    arrivals: AtomicUsize,
    bell: Monitor<()>,
}

pub(super) fn play(round: &mut Round) {
    use Call::*;
    let mut calls = [Unpark, Notify, InterruptSleep, InterruptWait, InterruptJoin];
    round.random.shuffle(&mut calls);
    let stations: Vec<_> = (0..round.threads).map(|_| Station::default()).collect();
    let (is_last_lap, main) = (AtomicBool::new(false), hotthread::current());
    round.run(|worker| {
        let next = (worker.number + 1) % stations.len();
        for lap in 1.. {
            // Runs of laps, so that spinning gets the time to adapt.
            let call = calls[lap / 16 % calls.len()];
            if worker.number != 0 {
                stations[worker.number].receive(call, lap, &main);
            }
            if !worker.goes_on() && worker.number == 0 {
                is_last_lap.store(true, Relaxed);
            }
            let is_last = is_last_lap.load(Relaxed);
            worker.dawdle();
            stations[next].send(call, lap, &worker.team[next]);
            if worker.number == 0 {
                stations[0].receive(call, lap, &main);
            }
            if is_last {
                break;
            }
        }
        0
    });
}

impl Station {
    fn send(&self, call: Call, lap: usize, receiver: &Thread) {
        self.arrivals.store(lap, Release);
        match call {
            Call::Unpark => receiver.unpark(),
            Call::Notify => self.bell.lock().notify(),
            _ => receiver.interrupt(),
        }
    }

    fn receive(&self, call: Call, lap: usize, outliving: &Thread) {
        let has_come = || self.arrivals.load(Acquire) == lap;
        match call {
            Call::Unpark => {
                while !has_come() {
                    hotthread::park();
                }
            }
            Call::Notify => assert_eq!(self.bell.lock().wait_while(|()| !has_come()), Ok(())),
            Call::InterruptSleep => assert_eq!(hotthread::sleep(Duration::MAX), Err(Interrupted)),
            Call::InterruptWait => assert_eq!(self.bell.lock().wait(), Err(Interrupted)),
            Call::InterruptJoin => assert_eq!(outliving.join(), Err(Interrupted)),
        }
        assert!(has_come(), "woken before the baton came");
    }
}
