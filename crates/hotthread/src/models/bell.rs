//! Threads that wait for descriptors on one shared bell, against their interrupters.

use std::sync::atomic::Ordering::Relaxed;

use super::harness::*;
use crate::interrupted;
use crate::io::bell::{Bell, Chime};
use crate::sys::shim::AtomicU32;
use crate::sys::{self, Moment, Precision};
use crate::thread::Current;
use crate::thread::door::{Door, Patience};
use crate::thread::reason::Reason;
use crate::thread::status::Activity;

/// An eventfd. It orders nothing, so `calls` shows whether the bell orders its uses.
struct FakeChime {
    is_readable: AtomicU32,
    calls: Plain,
}

impl FakeChime {
    fn change_to(&self, is_readable: u32) {
        self.calls.bump();
        assert_ne!(
            self.is_readable.swap(is_readable, Relaxed),
            is_readable,
            "calls must alternate"
        );
    }

    /// As with `poll`, a thread that is woken looks again, and misses a chime that was hushed.
    fn poll(&self, deadline: Moment) {
        while self.is_readable.fetch_add(0, Relaxed) == 0 {
            sys::wait(&self.is_readable, 0, deadline, Precision::Loose);
        }
    }
}

impl Chime for &FakeChime {
    fn sound(&self) {
        self.change_to(1);
        sys::wake(&self.is_readable);
    }

    fn hush(&self) {
        self.change_to(0);
    }
}

fn new_bell() -> (&'static Bell<&'static FakeChime>, &'static FakeChime) {
    let chime = share(FakeChime { is_readable: AtomicU32::new(0), calls: Plain::default() });
    (share(Bell::new(chime)), chime)
}

/// Waits for a descriptor that is never ready.
fn read_until_interrupted(bell: &Bell<&FakeChime>) {
    let patience = Patience::interruptible(Moment::NEVER);
    let door = Door::open(Current::get(), Reason::plain(Activity::Io), patience);
    while bell.listen(&door, |chime, deadline| chime.poll(deadline)).is_ok() {}
    drop(door);
    assert!(interrupted());
}

fn expect_quiet(chime: &FakeChime) {
    assert_eq!(chime.is_readable.load(Relaxed), 0, "the next listener would spin");
    sometimes("a ring", chime.calls.get() > 0);
}

#[test]
fn an_interrupt_ends_a_wait_for_a_descriptor() {
    Model::REAL.deep().check(|| {
        let (bell, chime) = new_bell();
        let reader = rival(|| read_until_interrupted(bell));
        race(|| reader.thread.interrupt());
        expect_quiet(chime);
    });
}

#[test]
fn neither_of_two_listeners_misses_its_interrupt() {
    Model::REAL.check(|| {
        let (bell, chime) = new_bell();
        let first = sleeper(|| read_until_interrupted(bell));
        let second = rival(|| read_until_interrupted(bell));
        race(|| [&first, &second].iter().for_each(|reader| reader.thread.interrupt()));
        expect_quiet(chime);
        sometimes("a second ring", chime.calls.get() > 2);
        sometimes_counted("a wait for quiet", |met| met.sleeps);
    });
}

/// The second is interrupted only once the first has returned, so it must rejoin by itself.
#[test]
fn a_listener_that_was_woken_for_another_goes_back_to_waiting() {
    Model::REAL.check(|| {
        let (bell, chime) = new_bell();
        let second = sleeper(|| read_until_interrupted(bell)).thread;
        let first = rival(|| {
            read_until_interrupted(bell);
            second.interrupt();
        });
        race(|| first.thread.interrupt());
        expect_quiet(chime);
    });
}
