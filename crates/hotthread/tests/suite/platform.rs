//! Where the back ends differ. What only Linux can show is in `linux`.

use std::time::{Duration, Instant};

use hotthread::ThreadState::*;
use hotthread::{Interrupted, RawMonitor, counters, sleep};

use crate::support::*;

#[test]
fn a_bias_is_granted_only_where_the_heavy_fence_is_real() {
    isolated(BIASED, || {
        let monitor = RawMonitor::new();
        (0..70_000).for_each(|_| visit(&monitor));
        assert_eq!(counters::read().biases, u64::from(has_heavy_fence()));
    });
}

#[test]
fn no_sleep_ends_early_on_either_side_of_a_clock_tick() {
    for micros in [1, 99, 500, 1_001, 15_600, 31_999, 32_001, 48_000] {
        let (time, start) = (Duration::from_micros(micros), Instant::now());
        sleep(time).unwrap();
        assert!(start.elapsed() >= time, "{time:?} ended after {:?}", start.elapsed());
    }
}

/// Without a futex, sleepers share the buckets of a table, and these are more than it has.
#[test]
fn each_of_many_sleepers_is_woken_by_its_own_interrupt() {
    let sleepers: Vec<_> = (0..200).map(|_| hotthread::spawn(|| sleep(2 * HANG))).collect();
    sleepers.iter().for_each(|sleeper| await_state(sleeper.thread(), TimedWaiting));
    for sleeper in sleepers.into_iter().rev() {
        assert_eq!(sleeper.thread().state(), TimedWaiting);
        sleeper.thread().interrupt();
        assert_eq!(finish(sleeper), Err(Interrupted));
    }
}

/// Windows sleeps the last stretch in another way, which a waker must also reach.
#[test]
fn a_short_timed_wait_is_ended_by_its_waker() {
    const SHORT: Duration = Duration::from_millis(30);
    isolated("", || {
        eventually("a sleeping thread wakes in the first half of its time", || {
            let (start, sleeps) = (Gate::closed(), counters::read().sleeps);
            let parker = hotthread::spawn(|| {
                let began = Instant::now();
                start.open();
                hotthread::park_timeout(SHORT);
                began.elapsed()
            });
            start.pass();
            std::thread::sleep(SHORT / 10);
            let is_asleep = counters::read().sleeps > sleeps;
            parker.thread().unpark();
            finish(parker) < SHORT / 2 && is_asleep
        });
    });
}

/// Where values are kept under a key, a new thread gets the slot of an old one with its number.
#[test]
fn a_thread_inherits_nothing_from_one_that_ended_with_a_lock() {
    isolated("", || {
        let mut seen = std::collections::HashSet::new();
        for _ in 0..300 {
            let (id, held) = elsewhere(|| {
                let me = hotthread::current();
                leak(RawMonitor::new()).enter();
                (me.id(), me)
            });
            assert!(seen.insert(id) && !held.is_alive());
        }
    });
}

#[test]
#[cfg(all(unix, not(target_vendor = "apple"), any(hotthread_portable, not(target_os = "linux"))))]
fn the_portable_back_end_refuses_priorities() {
    use hotthread::{Builder, Priority, current};

    let refusals = [
        current().set_priority(Priority::MIN).unwrap_err(),
        Builder::new().priority(Priority::MAX).spawn(|| ()).unwrap_err(),
    ];
    for refusal in refusals {
        assert_eq!(refusal.kind(), std::io::ErrorKind::Unsupported);
        assert!(refusal.to_string().contains("unsupported on this system"), "{refusal}");
    }
    current().set_priority(Priority::NORM).unwrap();
}

#[cfg(windows)]
mod windows {
    use std::ffi::c_void;
    use std::ptr::{null, null_mut};

    use hotthread::{Builder, Priority, Thread, current};
    use windows_sys::Win32::Foundation::{CloseHandle, LocalFree};
    use windows_sys::Win32::System::Threading::*;

    use super::*;
    use crate::group::priority;

    fn own_level() -> i32 {
        // SAFETY: the calls have no preconditions.
        unsafe { GetThreadPriority(GetCurrentThread()) }
    }

    fn own_description() -> String {
        let mut text = null_mut();
        // SAFETY: the system gives a string that ends in a null, for us to free.
        unsafe {
            assert!(GetThreadDescription(GetCurrentThread(), &mut text) >= 0);
            let units: Vec<_> =
                (0..).map(|at| *text.add(at)).take_while(|&unit| unit != 0).collect();
            LocalFree(text.cast());
            String::from_utf16(&units).unwrap()
        }
    }

    #[test]
    fn priorities_map_to_levels_as_in_hotspot() {
        let levels = [
            THREAD_PRIORITY_LOWEST,
            THREAD_PRIORITY_BELOW_NORMAL,
            THREAD_PRIORITY_NORMAL,
            THREAD_PRIORITY_ABOVE_NORMAL,
            THREAD_PRIORITY_HIGHEST,
        ];
        for (number, level) in (1..=10).zip(levels.into_iter().flat_map(|level| [level; 2])) {
            let started = Builder::new().priority(priority(number)).spawn(own_level);
            assert_eq!(finish(started.unwrap()), level);
            let changed = spawn_until(Waiting, || (hotthread::park(), own_level()).1);
            changed.thread().set_priority(priority(number)).unwrap();
            changed.thread().unpark();
            assert_eq!(finish(changed), level);
        }
    }

    #[test]
    fn a_child_gets_its_starters_level_although_the_system_passes_none_on() {
        let starter = Builder::new().priority(Priority::MIN);
        let level = finish(starter.spawn(|| finish(hotthread::spawn(own_level))).unwrap());
        assert_eq!(level, THREAD_PRIORITY_LOWEST);
    }

    #[test]
    fn an_adopted_thread_reports_the_level_that_it_has() {
        let seen = elsewhere(|| {
            // SAFETY: the calls have no preconditions.
            unsafe { SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_ABOVE_NORMAL) };
            current().priority()
        });
        assert_eq!(seen, priority(7));
    }

    #[test]
    fn the_system_sees_a_threads_name_and_its_new_one() {
        let builder = Builder::new().name("caissière n° 1 🧾");
        let names = || (own_description(), hotthread::park(), own_description());
        let handle = builder.spawn(names).unwrap();
        await_state(handle.thread(), Waiting);
        handle.thread().set_name("retired");
        handle.thread().unpark();
        assert_eq!(finish(handle), ("caissière n° 1 🧾".into(), (), "retired".into()));
    }

    #[test]
    fn a_thread_from_create_thread_is_adopted_and_ends() {
        static ADOPTED: std::sync::OnceLock<Thread> = std::sync::OnceLock::new();
        extern "system" fn main(_: *mut c_void) -> u32 {
            ADOPTED.get_or_init(current);
            sleep(Duration::MAX).map_or(0, |()| 1)
        }

        // SAFETY: `main` ignores its argument, and the handle is ours.
        unsafe { CloseHandle(CreateThread(null(), 0, Some(main), null(), 0, null_mut())) };
        eventually("it is adopted", || ADOPTED.get().is_some());
        let thread = ADOPTED.wait();
        await_state(thread, TimedWaiting);
        thread.interrupt();
        assert!(!thread.join_timeout(HANG).unwrap().timed_out());
    }

    /// A wait in milliseconds can't do this, even with the shortest timer period.
    #[test]
    fn a_sleep_can_be_shorter_than_a_millisecond() {
        eventually("a short sleep ends in time", || {
            let start = Instant::now();
            sleep(Duration::from_micros(100)).unwrap();
            start.elapsed() < Duration::from_micros(950)
        });
    }
}
