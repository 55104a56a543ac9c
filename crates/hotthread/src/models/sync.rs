//! The read-write lock, the condition variable, the semaphore, the barrier and channels.

use super::harness::*;
use crate::counters;
use crate::sync::channel::{self, Receiver, Sender};
use crate::sync::{
    Barrier, Condvar, Latch, Mutex, Once, RwLock, RwLockUpgradableReadGuard, Semaphore,
};

/// A lock that the caller has read so often, which decides how its next read goes.
fn lock_after_reads(reads: usize) -> &'static RwLock<Plain> {
    let lock = share(RwLock::<Plain>::default());
    (0..reads).for_each(|_| drop(lock.read()));
    lock
}

fn read_against_write(lock: &'static RwLock<Plain>) {
    rival(|| lock.write().bump());
    let seen = race(|| lock.read().get());
    sometimes("a read before the write", seen == 0);
    sometimes("a read after the write", seen == 1);
    sometimes_counted("a sleep", |met| met.sleeps);
    assert_eq!(lock.try_write().expect("an idle lock is taken").get(), 1);
}

#[test]
fn a_seated_reader_against_a_writer() {
    Model::ASYMMETRIC.check(|| read_against_write(lock_after_reads(1)));
}

#[test]
fn a_sharing_reader_against_a_writer() {
    Model::ASYMMETRIC.check(|| {
        let lock = lock_after_reads(1);
        rival_after(|| drop(lock.read()), || lock.write().bump());
        sometimes("a read before the write", race(|| lock.read().get()) == 0);
    });
}

#[test]
fn a_free_reader_against_a_writer() {
    for model in [Model::REAL, Model::ASYMMETRIC] {
        model.check(|| read_against_write(lock_after_reads(5)));
    }
}

#[test]
fn a_reader_with_a_biased_gate_against_a_writer() {
    Model::ASYMMETRIC.check(|| {
        let (lock, biases) = (share(RwLock::<Plain>::default()), counters::read().biases);
        while counters::read().biases == biases {
            drop(lock.write());
        }
        drop(lock.read());
        read_against_write(lock);
        sometimes_counted("a revocation", |met| met.revocations);
    });
}

#[test]
fn an_upgrade_against_a_writer() {
    Model::ASYMMETRIC.check(|| {
        let lock = lock_after_reads(0);
        let guard = lock.upgradable_read();
        rival(|| lock.write().bump());
        race(|| {
            let writer = RwLockUpgradableReadGuard::upgrade(guard);
            assert_eq!(writer.get(), 0);
            writer.bump();
        });
        assert_eq!(lock.read().get(), 2);
    });
}

#[test]
fn a_condvar_notify_races_an_interrupt() {
    Model::REAL.check(|| {
        let (mutex, changed) = (share(Mutex::new(())), share(Condvar::new()));
        let waiter = sleeper(|| changed.wait_interruptibly(&mut mutex.lock()).is_ok());
        rival(|| waiter.thread.interrupt());
        let was_notified = race(|| changed.notify_one());
        sometimes("a notify that came too late", !was_notified);
        assert_eq!(waiter.result(), was_notified);
    });
}

#[test]
fn a_once_runs_once_and_opens_a_latch() {
    Model::REAL.check(|| {
        let (once, latch, runs) =
            (share(Once::new()), share(Latch::new(1)), share(Plain::default()));
        rival(|| (once.call_once(|| runs.bump()), latch.count_down()));
        race(|| {
            once.call_once(|| runs.bump());
            assert_eq!(runs.get(), 1);
            latch.wait().unwrap();
        });
    });
}

#[test]
fn a_waiter_that_is_interrupted_passes_a_permit_on() {
    Model::REAL.check(|| {
        let semaphore = share(Semaphore::new(0));
        let first = sleeper(|| semaphore.acquire().is_ok());
        sleeper(|| drop(semaphore.acquire().unwrap()));
        race(|| (first.thread.interrupt(), semaphore.release(1)));
        sometimes("an interrupted acquire", !first.result());
        assert_eq!(semaphore.available_permits(), 1);
    });
}

#[test]
fn all_parties_pass_a_barrier_or_none() {
    Model::REAL.check(|| {
        let barrier = share(Barrier::new(2));
        let other = rival(|| barrier.wait().is_ok());
        let passed = race(|| (other.thread.interrupt(), barrier.wait().is_ok()).1);
        sometimes("a pass", passed);
        sometimes("a break", !passed);
        assert_eq!(other.result(), passed);
    });
}

/// The ends outlive the race, so that no disconnection makes up for a lost wake-up.
fn ends(capacity: Option<usize>) -> (&'static Sender<u32>, &'static Receiver<u32>) {
    let (sender, receiver) = capacity.map_or_else(channel::unbounded, channel::bounded);
    let ends = share(std::mem::ManuallyDrop::new((sender, receiver)));
    (&ends.0, &ends.1)
}

#[test]
fn a_message_wakes_its_receiver_and_room_its_sender() {
    for capacity in [Some(0), Some(1), None] {
        Model::REAL.check(move || {
            let (sender, receiver) = ends(capacity);
            let writes = share([Plain::default(), Plain::default()]);
            rival(|| (0..2).for_each(|n| (writes[n as usize].bump(), sender.send(n).unwrap()).0));
            race(|| {
                for number in 0..2 {
                    assert_eq!((receiver.recv(), writes[number as usize].get()), (Ok(number), 1));
                }
            });
            sometimes_counted("a sleep", |met| met.sleeps);
        });
    }
}

#[test]
fn a_message_wakes_its_receiver_with_a_light_fence() {
    Model::ASYMMETRIC.check(|| {
        let (sender, receiver) = ends(Some(2));
        sender.send(0).and_then(|()| sender.send(0)).unwrap();
        assert_eq!(receiver.try_iter().count(), 2);
        rival(|| receiver.recv().unwrap());
        race(|| sender.send(1).unwrap());
        sometimes_counted("a sleep", |met| met.sleeps);
    });
}

#[test]
fn a_receiver_that_is_interrupted_passes_a_message_on() {
    Model::REAL.check(|| {
        let (sender, receiver) = ends(Some(2));
        let first = sleeper(|| receiver.recv().map(|message| sender.try_send(message)).is_ok());
        let second = sleeper(|| receiver.recv());
        race(|| (first.thread.interrupt(), sender.send(7).unwrap()));
        sometimes("an interrupted receive", !first.result());
        assert_eq!(second.result(), Ok(7));
    });
}

#[test]
fn the_last_message_arrives_before_the_disconnection() {
    Model::REAL.check(|| {
        let (sender, receiver) = channel::bounded(1);
        rival(move || sender.send(7).unwrap());
        assert_eq!(race(|| receiver.iter().collect::<Vec<_>>()), [7]);
    });
}
