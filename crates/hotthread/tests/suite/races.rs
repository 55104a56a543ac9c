//! Threads that really compete. `cargo xtask stress` does this at length.

use std::assert_matches;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use hotthread::ThreadState::*;
use hotthread::{Monitor, counters};

use crate::support::*;
use crate::wait::{End, notify, wait_nested, waiter};

fn spin(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {}
}

/// An addition that overlapping owners would lose.
fn add_slowly(count: &mut u64) {
    let before = std::hint::black_box(*count);
    if before.is_multiple_of(512) {
        std::thread::yield_now();
    }
    *count = before + 1;
}

#[test]
fn every_form_of_entry_excludes_every_other() {
    in_each_mode(|| {
        let count = monitor(0);
        let forms: [fn(&'static Monitor<u64>) -> _; _] = [
            |count| Some(count.lock()),
            |count| Some(count.lock()),
            |count| count.try_lock(),
            |count| count.lock_timeout(Duration::from_micros(20)),
            |count| count.lock_interruptibly().ok(),
        ];
        let adders = forms.map(|lock| {
            hotthread::spawn(move || {
                (0..10_000)
                    .filter_map(|_| lock(count))
                    .map(|mut count| add_slowly(&mut count))
                    .count()
            })
        });
        eventually("all end", || {
            adders.iter().for_each(|adder| adder.thread().interrupt());
            adders.iter().all(|adder| adder.is_finished())
        });
        let added: usize = adders.map(finish).iter().sum();
        assert_eq!(*count.lock(), added as u64);
    });
}

#[test]
// It needs a heavy fence, like the tests in `bias`.
#[cfg(any(all(target_os = "linux", not(hotthread_portable)), target_env = "msvc"))]
fn revocations_that_race_the_owner_and_each_other_lose_nothing() {
    isolated(BIASED, || {
        let (count, added) = (monitor(0), leak(AtomicU64::new(0)));
        let add = || (add_slowly(&mut count.lock()), added.fetch_add(1, Relaxed));
        let revokers = [(); 2].map(|()| {
            hotthread::spawn(move || {
                for bias in 1..=8 {
                    eventually("a new bias", || counters::read().biases >= bias);
                    add();
                }
            })
        });
        while !revokers.iter().all(|revoker| revoker.is_finished()) {
            add();
        }
        revokers.into_iter().for_each(finish);
        assert_eq!(*count.lock(), added.load(Relaxed));
        assert!(counters::read().revocations > 0);
    });
}

#[test]
fn a_bounded_queue_with_single_notifies_delivers_everything_in_order() {
    const ITEMS: u32 = 3_000;
    in_each_mode(|| {
        let queue = monitor(VecDeque::new());
        let producer = hotthread::spawn(|| {
            for item in 0..ITEMS {
                let mut queue = queue.lock();
                queue.wait_while(|queue| queue.len() == 2).unwrap();
                queue.push_back(item);
                queue.notify();
            }
        });
        for item in 0..ITEMS {
            let mut queue = queue.lock();
            queue.wait_while(|queue| queue.is_empty()).unwrap();
            assert_eq!(queue.pop_front(), Some(item));
            queue.notify();
        }
        finish(producer);
        let counts = counters::read();
        assert!(counts.inflations > 0 && counts.inflations == counts.deflations, "{counts:?}");
    });
}

#[test]
fn a_notify_that_races_an_interrupt_reaches_exactly_one_waiter() {
    isolated("", || {
        let monitor = raw_monitor();
        for round in 0..many(200) as u64 {
            let [first, second] = [(); 2].map(|()| waiter(monitor));
            monitor.enter();
            first.thread().interrupt();
            spin(Duration::from_nanos(round * round));
            monitor.notify().unwrap();
            monitor.exit().unwrap();
            let first = finish(first);
            second.thread().interrupt();
            let ends = (first, finish(second));
            assert!(
                matches!(
                    ends,
                    (End::NotifiedWithFlagSet, End::Interrupted)
                        | (End::Interrupted, End::Notified | End::NotifiedWithFlagSet)
                ),
                "{ends:?}"
            );
        }
    });
}

#[test]
fn a_notify_that_races_a_timeout_reaches_exactly_one_waiter() {
    const TIMEOUT: Duration = Duration::from_millis(1);
    isolated("", || {
        let monitor = raw_monitor();
        for round in 0..many(200) as u64 {
            let began = leak(std::sync::OnceLock::new());
            let first = hotthread::spawn(|| {
                began.get_or_init(Instant::now);
                wait_nested(monitor, Some(TIMEOUT))
            });
            eventually("it has waited", || !matches!(first.thread().state(), Runnable));
            let second = waiter(monitor);
            spin(
                (TIMEOUT + Duration::from_micros(round / 2)).saturating_sub(began.wait().elapsed()),
            );
            notify(monitor);
            let is_second_notified = second.thread().state() != Waiting;
            assert_eq!(
                finish(first),
                if is_second_notified { End::TimedOut } else { End::Notified }
            );
            second.thread().interrupt();
            assert_eq!(finish(second) != End::Interrupted, is_second_notified);
        }
    });
}

#[test]
fn a_timed_entry_that_expires_during_an_exit_leaves_the_monitor_to_the_next() {
    const TIMEOUT: Duration = Duration::from_millis(2);
    in_each_mode(|| {
        let monitor = raw_monitor();
        for round in 0..many(60) as u64 {
            monitor.enter();
            let deadline = Instant::now() + TIMEOUT;
            let timed =
                hotthread::spawn(move || monitor.enter_until(deadline).then(|| unwind(monitor)));
            eventually("it has queued", || timed.thread().state() != Runnable);
            let third = spawn_until(Blocked, || visit(monitor));
            spin(deadline.saturating_duration_since(Instant::now()) + Duration::from_micros(round));
            monitor.exit().unwrap();
            finish(third);
            assert_matches!(finish(timed), None | Some(1));
        }
    });
}

#[test]
fn a_thread_that_relocks_at_once_starves_nobody() {
    isolated(BIASED, || {
        let (monitor, holds, done) = (raw_monitor(), leak(AtomicU64::new(0)), Gate::closed());
        let hog = hotthread::spawn(|| {
            while !done.is_open() {
                monitor.enter();
                holds.fetch_add(1, Relaxed);
                spin(Duration::from_micros(100));
                monitor.exit().unwrap();
            }
        });
        // Counted in holds, not time. The scheduler can still spoil a try, by stopping this thread.
        let mut quick_entries = 0;
        eventually("ten entries each wait for fewer than thirty holds", || {
            let before = holds.load(Relaxed);
            eventually("the hog runs", || holds.load(Relaxed) > before);
            let before = holds.load(Relaxed);
            assert!(monitor.enter_timeout(HANG));
            quick_entries += u32::from(holds.load(Relaxed) - before < 30);
            monitor.exit().unwrap();
            quick_entries >= 10 && counters::read().handoffs > 0
        });
        done.open();
        finish(hog);
    });
}

#[test]
fn a_crowd_on_one_monitor_is_woken_interrupted_and_joined() {
    const CROWD: usize = many(1_000);
    isolated("", || {
        let (arrivals, group) = (monitor(0), hotthread::ThreadGroup::new("crowd"));
        let member = hotthread::Builder::new().group(&group).stack_size(64 << 10);
        let wait_twice = || {
            let mut arrivals = arrivals.lock();
            [(); 2].map(|()| (*arrivals += 1, arrivals.wait()).1.is_ok())
        };
        let crowd: Vec<_> = (0..CROWD).map(|_| member.clone().spawn(wait_twice).unwrap()).collect();
        eventually("all wait", || *arrivals.lock() == CROWD);
        arrivals.lock().notify_all();
        eventually("all wait again", || *arrivals.lock() == 2 * CROWD);
        group.interrupt();
        group.join().unwrap();
        assert!(crowd.into_iter().all(|member| finish(member) == [true, false]));
    });
}

#[test]
fn the_heavy_fence_can_be_switched_on_amid_a_fight() {
    isolated("", || {
        let set = |text: &str| text.parse::<hotthread::Options>().unwrap().apply().unwrap();
        set("heavy_fence=off");
        let (count, done) = (monitor(0), Gate::closed());
        let fighters = [(); 3].map(|()| {
            hotthread::spawn(|| {
                (0..).take_while(|_| !done.is_open()).map(|_| add_slowly(&mut count.lock())).count()
            })
        });
        for options in ["heavy_fence=off", "heavy_fence=on"] {
            set(options);
            let before = *count.lock();
            eventually("the fight goes on", || *count.lock() > before + 10_000);
        }
        done.open();
        let added: usize = fighters.map(finish).iter().sum();
        assert_eq!(*count.lock(), added as u64);
    });
}
