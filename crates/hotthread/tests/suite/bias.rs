//! Earning and revoking a bias, with the counters as proof.

use hotthread::ThreadState::*;
use hotthread::{NotOwner, Options, RawMonitor, counters};

use crate::support::*;

fn biases_after_a_long_streak() -> u64 {
    let monitor = RawMonitor::new();
    (0..70_000).for_each(|_| visit(&monitor));
    counters::read().biases
}

#[test]
fn a_bias_is_earned_once_and_kept() {
    isolated(BIASED, || {
        let monitor = RawMonitor::new();
        (0..100).for_each(|_| visit(&monitor));
        assert_eq!(counters::read().biases, 0);
        earn_bias(|| visit(&monitor));
        monitor.enter();
        monitor.notify_all().unwrap();
        assert!(monitor.holds_lock());
        elsewhere(|| assert!(monitor.is_locked() && !monitor.holds_lock()));
        monitor.exit().unwrap();
        (0..70_000).for_each(|_| visit(&monitor));
        let counts = counters::read();
        assert_eq!((counts.biases, counts.revocations), (1, 0));
    });
}

#[test]
fn there_is_no_bias_when_it_or_the_heavy_fence_is_off() {
    for options in ["heavy_fence=on,biased_locking=off", "heavy_fence=off"] {
        isolated(options, || assert_eq!(biases_after_a_long_streak(), 0));
    }
}

#[test]
fn biased_locking_can_be_switched_while_running() {
    isolated(BIASED, || {
        let biased = raw_monitor();
        let mut options = Options::current();
        options.biased_locking = false;
        options.apply().unwrap();
        assert_eq!(biases_after_a_long_streak(), 1);
        assert!(is_free(biased));
        options.biased_locking = true;
        options.apply().unwrap();
        assert_eq!(biases_after_a_long_streak(), 2);
    });
}

#[test]
fn a_monitor_that_is_used_in_short_turns_earns_no_bias() {
    isolated(BIASED, || {
        let monitor = RawMonitor::new();
        for _ in 0..100 {
            (0..500).for_each(|_| visit(&monitor));
            elsewhere(|| visit(&monitor));
        }
        assert_eq!(counters::read().biases, 0);
    });
}

#[test]
fn a_revocation_raises_the_price_of_the_next_bias() {
    isolated(BIASED, || {
        let monitor = RawMonitor::new();
        let [first, second] = [(); 2].map(|()| {
            let mut entries = 0;
            earn_bias(|| (visit(&monitor), entries += 1).0);
            assert!(is_free(&monitor));
            entries
        });
        assert_eq!(counters::read().revocations, 2);
        assert!(second > 2 * first, "{first} entries, then {second}");
    });
}

#[test]
fn a_bias_is_revoked_while_its_owner_is_blocked_elsewhere_or_dead() {
    isolated(BIASED, || {
        // The owner is in a call of std's, and can't help.
        let of_blocked = raw_monitor();
        assert!(is_free(of_blocked));
        let of_dead = finish(hotthread::spawn(raw_monitor));
        assert!(of_dead.try_enter());
        assert_eq!(counters::read().revocations, 2);
    });
}

#[test]
fn a_revocation_leaves_the_owner_its_hold_and_depth() {
    isolated(BIASED, || {
        let monitor = raw_monitor();
        (0..3).for_each(|_| monitor.enter());
        let entrant = spawn_until(Blocked, || visit(monitor));
        assert_eq!(counters::read().revocations, 1);
        monitor.enter();
        (0..3).for_each(|_| monitor.exit().unwrap());
        assert!(entrant.thread().join_timeout(BRIEF).unwrap().timed_out());
        assert_eq!(unwind(monitor), 1);
        finish(entrant);
    });
}

#[test]
fn an_owner_can_wait_and_enter_again_after_a_revocation_that_failed() {
    isolated(BIASED, || {
        // Neighbours never share a home slot, which would cost the second its bias.
        let [waited_on, reentered] = leak([const { RawMonitor::new() }; 2]);
        earn_bias(|| visit(waited_on));
        earn_bias(|| visit(reentered));
        [waited_on, reentered].into_iter().for_each(RawMonitor::enter);
        assert!(!is_free(waited_on) && !is_free(reentered));
        assert_eq!(counters::read().revocations, 2);
        assert!(waited_on.wait_timeout(BRIEF).unwrap().timed_out());
        for monitor in [waited_on, reentered] {
            assert_eq!(unwind(monitor), 1);
            monitor.enter();
            assert!(!is_free(monitor));
            assert_eq!(unwind(monitor), 1);
            assert!(is_free(monitor));
        }
    });
}

#[test]
fn a_thread_that_follows_a_dead_bias_owner_does_not_hold_its_monitor() {
    isolated(BIASED, || {
        let monitor = finish(hotthread::spawn(raw_monitor));
        finish(hotthread::spawn(|| {
            assert_eq!((monitor.holds_lock(), monitor.exit()), (false, Err(NotOwner)));
            monitor.enter();
            assert!(!is_free(monitor));
            monitor.exit().unwrap();
        }));
        assert!(is_free(monitor));
    });
}

#[test]
fn a_biased_monitor_stays_held_while_its_owners_list_grows_and_shrinks() {
    isolated(BIASED, || {
        let (biased, done) = (raw_monitor(), Gate::closed());
        biased.enter();
        let revoker = hotthread::spawn(|| {
            while !done.is_open() {
                assert!(!biased.try_enter());
            }
        });
        let others: Vec<_> = (0..5_000).map(|_| RawMonitor::new()).collect();
        eventually("the bias is revoked meanwhile", || {
            others.iter().for_each(RawMonitor::enter);
            others.iter().for_each(|other| other.exit().unwrap());
            counters::read().revocations == 1
        });
        done.open();
        finish(revoker);
    });
}

#[test]
fn a_biased_monitor_whose_home_slot_is_taken_still_excludes() {
    isolated(BIASED, || {
        let biased = raw_monitor();
        leak([const { RawMonitor::new() }; 1_000]).iter().for_each(RawMonitor::enter);
        biased.enter();
        assert!(!is_free(biased));
        assert_eq!(unwind(biased), 1);
        assert!(is_free(biased));
    });
}
