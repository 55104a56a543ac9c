//! Following monitors that a collector has moved.
//!
//! The word has all of an idle monitor, and the wait set hangs from it, so those move with its
//! bytes. What goes by address is on the threads' side: their lists, the subjects of their waits,
//! and the entry queues. So the work is in proportion to the threads, and not to the heap.

use std::collections::HashMap;
use std::ptr::NonNull;

use super::RawMonitor;
use super::entry;
use super::word::{Place, State, Word};
use crate::thread::held::Hold;
use crate::thread::queue::{Key, MOVES, Queue};
use crate::thread::status::Activity;
use crate::thread::{Record, registry};

#[derive(Clone, Copy)]
enum Fate<'a> {
    Stayed,
    Moved(Place<'a>),
    Died,
}

/// # Safety
/// `forward` gives the new place of each monitor that has moved, null for one that is gone, and
/// nothing for any other. Only the threads of `records` use such monitors. Each is stopped, blocked,
/// in native code, detached, or the caller, and stays so until this returns.
pub(crate) unsafe fn relocate(
    records: &[&'static Record],
    mut forward: impl FnMut(*const RawMonitor) -> Option<*const RawMonitor>,
) {
    let registry = registry::lock();
    let holds: Vec<Vec<_>> = records.iter().map(|r| r.held.list(&registry).collect()).collect();
    drop(registry);
    let subjects: Vec<_> = records.iter().filter_map(|&r| Some((r, awaited_monitor(r)?))).collect();

    // The collector's code runs with no lock held, and before anything has changed.
    let mut fates = HashMap::new();
    let keys = holds.iter().flatten().map(|&(key, _)| key).filter(|key| !key.is_shared());
    for key in keys.chain(subjects.iter().map(|&(_, key)| key)) {
        fates.entry(key).or_insert_with(|| {
            let answer = forward(std::ptr::without_provenance(key.to_bits()));
            match answer.map(|new| NonNull::new(new.cast_mut())) {
                None => Fate::Stayed,
                // SAFETY: by the caller's promise, the monitor is there now.
                Some(Some(new)) => Fate::Moved(unsafe { Place::from_raw(new) }),
                Some(None) => Fate::Died,
            }
        });
    }
    let fate_of = |key| fates.get(&key).copied().unwrap_or(Fate::Stayed);

    // One monitor's new address may be another's old one, so all are taken out before any is put in.
    let _moves = MOVES.lock();
    let mut registry = registry::lock();
    for (record, holds) in records.iter().zip(holds) {
        let (mut gone, mut arrived) = (Vec::new(), Vec::new());
        for (old, hold) in holds {
            match fate_of(old) {
                Fate::Stayed => continue,
                Fate::Moved(new) => arrived.push((new.key(), unbias(record, new, hold))),
                Fate::Died => {}
            }
            gone.push(old);
        }
        // SAFETY: by the caller's promise.
        unsafe { record.held.rekey(&gone, &arrived, &mut registry) };
    }
    drop(registry);

    let mut queues = Vec::new();
    for (record, old) in subjects {
        if let Fate::Moved(new) = fate_of(old) {
            record.notice.move_subject(new.as_ptr().cast());
            queues.push((new.key(), entry::take_queue(Queue::lock(old), old)));
        }
    }
    for (new, threads) in queues {
        entry::restore_queue(Queue::lock(new), new, threads);
    }
}

fn awaited_monitor(record: &Record) -> Option<Key> {
    use Activity::*;
    let episode = record.episode()?;
    let is_monitor =
        matches!(episode.status.activity(), Entering | Waiting | Notified | Requeued | Reentering);
    episode.object().filter(|_| is_monitor)
}

/// A monitor that is held away from its home can't be biased.
fn unbias(owner: &Record, place: Place<'_>, hold: Hold) -> Hold {
    match place.load().state() {
        State::Biased(index) | State::Revoked(index) if index == owner.index => {
            place.store(Word::held(index));
            Hold { displaced: Word::free(index).to_bits(), ..hold }
        }
        _ => hold,
    }
}
