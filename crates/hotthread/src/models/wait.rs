//! Inflation and deflation against entry, and notify against interrupt and timeout.

use std::time::Duration;

use super::harness::*;
use crate::WaitError;

impl Room {
    /// Waits for a visit, and then counts its own.
    fn follow(&self) {
        self.monitor.enter();
        if self.visits.get() == 0 {
            self.monitor.wait().unwrap();
            assert!(self.visits.get() > 0, "a wait ended with no notify");
        }
        self.leave();
    }

    fn visit_and_notify(&self) {
        self.monitor.enter();
        self.monitor.notify().unwrap();
        self.leave();
    }
}

#[test]
fn notify_ends_a_wait() {
    for model in [Model::REAL, Model::ASYMMETRIC, Model::ASYMMETRIC.pace(Pace::Racing)] {
        model.check(|| {
            let room = share(Room::default());
            rival(|| room.visit_and_notify());
            race(|| room.follow());
            sometimes_counted("an inflation", |met| met.inflations);
            sometimes_counted("a deflation", |met| met.deflations);
            room.expect_idle(2);
        });
    }
}

/// The bystander must carry the wait set through its own entry and exit.
#[test]
fn inflation_and_deflation_against_entry() {
    Model::ASYMMETRIC.shallow().check(|| {
        let room = share(Room::default());
        room.monitor.enter();
        rival(|| room.visit_and_notify());
        rival(|| room.visit());
        race(|| {
            room.monitor.wait().unwrap();
            room.leave();
        });
        room.expect_idle(3);
    });
}

#[test]
fn notify_all_ends_every_wait() {
    Model::ASYMMETRIC.shallow().check(|| {
        let room = share(Room::default());
        rival(|| room.follow());
        rival(|| room.follow());
        race(|| {
            room.monitor.enter();
            room.monitor.notify_all().unwrap();
            room.leave();
        });
        room.expect_idle(3);
    });
}

/// One is woken at once, one becomes the heir, and one is invited to overtake it.
#[test]
fn notify_all_wakes_in_waves() {
    Model::ASYMMETRIC.shallow().check(|| {
        let room = share(Room::default());
        (0..3).for_each(|_| _ = sleeper(|| room.follow()));
        race(|| {
            room.monitor.enter();
            room.monitor.notify_all().unwrap();
            room.leave();
        });
        room.expect_idle(4);
    });
}

/// Puts a fickle waiter ahead of a patient one, and notifies once while `disturb` ends the first
/// wait. The notify must go to one of the two. Gives whether it went to the fickle one.
fn notify_against(
    wait: fn(&Room) -> bool,
    disturb: impl FnOnce(&'static crate::Thread),
) -> (bool, &'static crate::Thread) {
    let room = share(Room::default());
    let fickle = sleeper(move || {
        room.monitor.enter();
        let was_notified = wait(room);
        if was_notified {
            assert_eq!(room.visits.get(), 1, "a wait ended with no notify");
            room.monitor.notify().unwrap();
        }
        room.monitor.exit().unwrap();
        was_notified
    });
    sleeper(|| room.follow());
    let thread = fickle.thread;
    race(|| {
        room.monitor.enter();
        disturb(thread);
        room.monitor.notify().unwrap();
        room.leave();
    });
    room.expect_idle(2);
    (fickle.result(), thread)
}

#[test]
fn a_notify_is_not_lost_to_an_interrupt() {
    Model::ASYMMETRIC.check(|| {
        let wait = |room: &Room| room.monitor.wait() != Err(WaitError::Interrupted);
        let (was_notified, fickle) = notify_against(wait, crate::Thread::interrupt);
        assert_eq!(fickle.is_interrupted(), was_notified, "an interrupt is either told or kept");
        sometimes("the interrupt first", !was_notified);
        sometimes_counted("the notify just in time", |met| met.interrupt_races);
    });
}

#[test]
fn a_notify_is_not_lost_to_a_timeout() {
    Model::ASYMMETRIC.pace(Pace::Expiring).check(|| {
        let wait =
            |room: &Room| !room.monitor.wait_timeout(Duration::from_secs(1)).unwrap().timed_out();
        let (was_notified, _) = notify_against(wait, |_| expire_timeouts_now());
        sometimes("the timeout first", !was_notified);
        sometimes_counted("the notify just in time", |met| met.timeout_races);
    });
}

/// The waiter may be anywhere on its way to sleep, and the interrupter holds no lock.
#[test]
fn a_free_interrupt_against_wait_and_notify() {
    Model::REAL.shallow().check(|| {
        let room = share(Room::default());
        let waiter = rival_after(
            || room.monitor.enter(),
            || {
                let waited = room.monitor.wait();
                room.leave();
                waited
            },
        );
        let thread = waiter.thread;
        rival(|| thread.interrupt());
        race(|| room.visit_and_notify());
        assert_eq!(waiter.result().is_ok(), thread.is_interrupted());
        room.expect_idle(2);
    });
}
