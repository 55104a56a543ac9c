//! Revocation against the owner's entry and exit, against other revokers, and against a new bias.

use super::harness::*;
use crate::counters;

impl Room {
    /// Biases the monitor to the caller.
    fn earn_bias(&self) {
        let before = counters::read().biases;
        while counters::read().biases == before {
            self.monitor.enter();
            self.monitor.exit().unwrap();
        }
    }
}

fn biased_room() -> &'static Room {
    let room = share(Room::default());
    room.earn_bias();
    room
}

fn expect_revoked(room: &Room, visits: u32) {
    sometimes_counted("a revocation", |met| met.revocations);
    room.expect_idle(visits);
}

#[test]
fn revocation_against_entry_and_exit() {
    Model::ASYMMETRIC.deep().check(|| {
        let room = biased_room();
        rival(|| room.visit());
        race(|| room.visit());
        sometimes_counted("a sleep", |met| met.sleeps);
        expect_revoked(room, 2);
    });
}

#[test]
fn revocation_against_nested_entry() {
    Model::ASYMMETRIC.check(|| {
        let room = biased_room();
        room.monitor.enter();
        rival(|| room.visit());
        race(|| {
            room.visit();
            assert!(room.monitor.holds_lock());
            room.leave();
            assert!(!room.monitor.holds_lock());
        });
        expect_revoked(room, 3);
    });
}

/// A revoker that gives up leaves the word revoked, for the owner or anyone else to finish.
#[test]
fn a_failed_try_leaves_the_monitor_usable() {
    Model::ASYMMETRIC.deep().check(|| {
        let room = biased_room();
        let trier = rival(|| room.leave_if(room.monitor.try_enter()));
        race(|| (0..2).for_each(|_| room.visit()));
        let entries = trier.result();
        sometimes("a refusal", entries == 0);
        expect_revoked(room, 2 + entries);
    });
}

#[test]
fn two_revokers() {
    Model::ASYMMETRIC.shallow().check(|| {
        let room = biased_room();
        rival(|| room.visit());
        rival(|| room.visit());
        race(|| room.visit());
        expect_revoked(room, 3);
    });
}

/// The owner may lose its bias, and earn another, while the contender is stalled.
#[test]
fn a_contender_against_a_grant() {
    Model::ASYMMETRIC.shallow().check(|| {
        let room = biased_room();
        let before = counters::read().biases;
        rival(|| room.visit());
        race(|| (0..6).for_each(|_| room.visit()));
        sometimes("a second bias", counters::read().biases > before);
        expect_revoked(room, 7);
    });
}

#[test]
fn revocation_against_a_wait() {
    Model::ASYMMETRIC.check(|| {
        let room = biased_room();
        room.monitor.enter();
        rival(|| {
            room.monitor.enter();
            room.monitor.notify().unwrap();
            room.leave();
        });
        race(|| {
            room.monitor.wait().unwrap();
            room.leave();
        });
        expect_revoked(room, 2);
    });
}

/// The owner's record, and with it the bias, may go to the next thread that starts.
#[test]
fn revocation_against_the_heir_of_a_dead_owner() {
    Model::ASYMMETRIC.check(|| {
        let room = share(Room::default());
        crate::spawn(|| room.earn_bias()).join().unwrap();
        rival(|| room.visit());
        race(|| room.visit());
        expect_revoked(room, 2);
    });
}
