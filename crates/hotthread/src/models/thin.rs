//! A thin monitor's exit against contenders, with each kind of fence and across the switch.

use std::time::Duration;

use super::harness::*;
use crate::sys::fence;
use crate::thread::Current;
use crate::thread::queue::Key;

/// The caller holds it, and has had its last real fence if fences are asymmetric.
fn held_room() -> &'static Room {
    let room = share(Room::default());
    room.monitor.enter();
    room.monitor.exit().unwrap();
    room.monitor.enter();
    room
}

fn exit_against_a_contender() {
    let room = held_room();
    rival(|| room.visit());
    race(|| room.leave());
    sometimes_counted("a sleep", |met| met.sleeps);
    room.expect_idle(2);
}

#[test]
fn exit_wakes_a_contender_with_real_fences() {
    Model::REAL.deep().check(exit_against_a_contender);
}

#[test]
fn exit_wakes_a_contender_with_asymmetric_fences() {
    Model::ASYMMETRIC.deep().check(exit_against_a_contender);
}

/// The owner's first exit may be its last with a real fence, and the contender may miss the switch.
#[test]
fn exit_wakes_a_contender_across_the_switch() {
    Model::REAL.shallow().check(|| {
        let room = share(Room::default());
        rival(|| room.visit());
        rival(fence::enable);
        race(|| (0..2).for_each(|_| room.visit()));
        room.expect_idle(3);
    });
}

/// The contender has relied on real fences, so the owner's next exit still needs one.
#[test]
fn exit_wakes_a_contender_that_missed_the_switch() {
    Model::REAL.deep().check(|| {
        let room = held_room();
        rival(|| room.visit());
        race(|| {
            fence::enable();
            room.leave();
        });
        room.expect_idle(2);
    });
}

/// No fence takes part, so this shows that the word's own orderings protect the data.
#[test]
fn try_enter_alone_excludes_and_publishes() {
    Model::ASYMMETRIC.deep().check(|| {
        let room = share(Room::default());
        let attempt = || room.leave_if(room.monitor.try_enter());
        let other = rival(attempt);
        let visits = race(attempt) + other.result();
        assert!(visits > 0, "both failed on a free monitor");
        sometimes("a refusal", visits == 1);
        room.expect_idle(visits);
    });
}

#[test]
fn an_owner_that_comes_back_overtakes_or_hands_off() {
    for pace in [Pace::Stopped, Pace::Racing] {
        Model::ASYMMETRIC.pace(pace).check(move || {
            let room = held_room();
            rival(|| room.visit());
            race(|| {
                room.leave();
                room.visit();
            });
            if pace == Pace::Racing {
                sometimes_counted("a hand-off", |met| met.handoffs);
            }
            room.expect_idle(3);
        });
    }
}

#[test]
fn two_contenders_both_get_in() {
    for model in [Model::REAL, Model::ASYMMETRIC.pace(Pace::Racing)] {
        model.shallow().check(|| {
            let room = held_room();
            rival(|| room.visit());
            rival(|| room.visit());
            race(|| room.leave());
            room.expect_idle(3);
        });
    }
}

/// The monitor may have been reserved for the thread that gives up.
#[test]
fn an_interrupted_heir_passes_its_duty_on() {
    Model::ASYMMETRIC.pace(Pace::Racing).shallow().check(|| {
        let room = held_room();
        let quitter = rival(|| room.leave_if(room.monitor.enter_interruptibly().is_ok()));
        rival(|| room.visit());
        race(|| {
            quitter.thread.interrupt();
            room.leave();
        });
        let is_pending = quitter.thread.is_interrupted();
        let entries = quitter.result();
        assert_eq!(entries == 1, is_pending, "an interrupt is either told or kept");
        sometimes("an entry despite the interrupt", is_pending);
        room.expect_idle(2 + entries);
    });
}

#[test]
fn a_timed_entry_leaves_nothing_behind() {
    Model::ASYMMETRIC.check(|| {
        let room = held_room();
        let timed = rival(|| room.leave_if(room.monitor.enter_timeout(Duration::from_secs(1))));
        expire_timeouts();
        race(|| room.leave());
        let entries = timed.result();
        sometimes("a timeout", entries == 0);
        sometimes_counted("a hand-off", |met| met.handoffs);
        room.expect_idle(1 + entries);
    });
}

/// Its home in the owner's list, where alerts are raised, belongs to another monitor.
#[test]
fn exit_from_a_spilled_monitor_wakes_a_contender() {
    Model::ASYMMETRIC.deep().check(|| {
        let is_spilled =
            |room: &Room| Current::get().spilled_hold(Key::of(&room.monitor)).is_some();
        let room = std::iter::repeat_with(held_room).find(|room| is_spilled(room)).unwrap();
        rival(|| room.visit());
        race(|| room.leave());
        sometimes_counted("a sleep", |met| met.sleeps);
        room.expect_idle(2);
    });
}
