//! Calls that return at once, and leave a monitor as it was.

use std::hint::black_box;
use std::time::Duration;

use super::{Entered, repeat, spelled};
use crate::harness::{Sample, Trial};
use crate::libraries::{Monitor, Monitors, contenders};
use crate::row::{Group, Row};

pub fn group() -> Group {
    let rows = [
        Row::new(
            "holds-lock",
            "holds_lock, by the owner",
            spelled!(|trial|
                [Hotthread] => {
                    let m = lib::Monitor::new(());
                    repeat(trial, || m.lock(), |_| black_box(&m).holds_lock())
                },
                [ParkingLot13, ParkingLot12, Usync] => {
                    let m = lib::ReentrantMutex::new(());
                    repeat(trial, || m.lock(), |_| black_box(&m).is_owned_by_current_thread())
                },
            ),
        ),
        Row::new(
            "holds-not",
            "holds_lock, by another thread",
            spelled!(|trial|
                [Hotthread] => {
                    let m = lib::Monitor::new(());
                    while_held(trial, m.lock(), || !black_box(&m).holds_lock())
                },
                [ParkingLot13, ParkingLot12, Usync] => {
                    let m = lib::ReentrantMutex::new(());
                    while_held(trial, m.lock(), || !black_box(&m).is_owned_by_current_thread())
                },
            ),
        ),
        Row::new(
            "is-locked",
            "is_locked, while another thread holds it",
            spelled!(|trial|
                [Hotthread] => {
                    let m = lib::Monitor::new(());
                    while_held(trial, m.lock(), || black_box(&m).is_locked())
                },
                [ParkingLot13, ParkingLot12, Usync] => {
                    let m = lib::Mutex::new(());
                    while_held(trial, m.lock(), || black_box(&m).is_locked())
                },
            ),
        ),
        Row::new(
            "try-refused",
            "try_lock, while another thread holds it",
            spelled!(|trial|
                [Hotthread] => {
                    let m = lib::Monitor::new(());
                    while_held(trial, m.lock(), || black_box(&m).try_lock().is_none())
                },
                [Std] => {
                    let m = lib::Mutex::new(());
                    while_held(trial, m.lock(), || black_box(&m).try_lock().is_err())
                },
                [ParkingLot13, ParkingLot12, Usync] => {
                    let m = lib::Mutex::new(());
                    while_held(trial, m.lock(), || black_box(&m).try_lock().is_none())
                },
            ),
        ),
        Row::new(
            "notify-nobody",
            "Lock, notify with no waiter, unlock",
            contenders!(notify for Monitors),
        ),
        Row::new(
            "notify-all-nobody",
            "The same with notify_all",
            contenders!(notify_all for Monitors),
        ),
        Row::new(
            "raw-notify",
            "RawMonitor::notify alone, with no waiter",
            spelled!(|trial|
                [Hotthread] => {
                    let m = lib::RawMonitor::new();
                    repeat(trial, || Entered::new(&m), |held| held.0.notify().is_ok())
                },
                [ParkingLot13, ParkingLot12, Usync] =>
                    repeat(trial, lib::Condvar::new, |condition| !condition.notify_one()),
            ),
        ),
        Row::new(
            "raw-notify-all",
            "RawMonitor::notify_all alone, with no waiter",
            spelled!(|trial|
                [Hotthread] => {
                    let m = lib::RawMonitor::new();
                    repeat(trial, || Entered::new(&m), |held| held.0.notify_all().is_ok())
                },
                [ParkingLot13, ParkingLot12] =>
                    repeat(trial, lib::Condvar::new, |condition| condition.notify_all() == 0),
                [Usync] => repeat(trial, lib::Condvar::new, |condition| !condition.notify_all()),
            ),
        ),
        Row::new(
            "wait-needless",
            "Lock, wait_while on a false condition, unlock",
            spelled!(|trial|
                [Hotthread] => repeat(trial, lib::Monitor::<bool>::default, |m| {
                    m.lock().wait_while(|is_busy| *is_busy).is_ok()
                }),
                [Std] => repeat(trial, <(lib::Mutex<bool>, lib::Condvar)>::default, |pair| {
                    let (m, condition) = &*pair;
                    condition.wait_while(m.lock().unwrap(), |is_busy| *is_busy).is_ok()
                }),
                [ParkingLot13, ParkingLot12] =>
                    repeat(trial, <(lib::Mutex<bool>, lib::Condvar)>::default, |(m, condition)| {
                        condition.wait_while(&mut m.lock(), |is_busy| *is_busy);
                        true
                    }),
            ),
        ),
        Row::new(
            "wait-zero",
            "wait_timeout with no time at all",
            spelled!(|trial|
                [Hotthread] => {
                    let m = lib::Monitor::new(());
                    repeat(trial, || m.lock(), |guard| {
                        guard.wait_timeout(Duration::ZERO).is_ok_and(|waited| waited.timed_out())
                    })
                },
                [ParkingLot13, ParkingLot12, Usync] => {
                    let (m, condition) = (lib::Mutex::new(()), lib::Condvar::new());
                    repeat(trial, || m.lock(), |guard| {
                        condition.wait_for(guard, Duration::ZERO).timed_out()
                    })
                },
            ),
        ),
    ];
    Group::wide("queries", "Calls that don't block", rows.map(|row| row.millis(10)))
}

/// Another thread repeats `call`, while this one keeps `_guard`.
fn while_held<G>(trial: &Trial, _guard: G, call: impl Fn() -> bool + Sync) -> Sample {
    repeat(trial, || (), |()| call())
}

fn notify<L: Monitors>(trial: &Trial) -> Sample {
    repeat(
        trial,
        || Monitor::<L, _>::new(()),
        |monitor| {
            monitor.notify(&mut monitor.lock());
            true
        },
    )
}

fn notify_all<L: Monitors>(trial: &Trial) -> Sample {
    repeat(
        trial,
        || Monitor::<L, _>::new(()),
        |monitor| {
            monitor.notify_all(&mut monitor.lock());
            true
        },
    )
}
