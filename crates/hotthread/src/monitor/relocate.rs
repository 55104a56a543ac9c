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

/// # Safety
/// `forward` gives the new place of each monitor that has moved, and of no other. Only the threads
/// of `records` use such monitors. Each is stopped, blocked, dead, in native code, or the caller,
/// and stays so until this returns.
pub(crate) unsafe fn relocate(
    records: &[&'static Record],
    mut forward: impl FnMut(*const RawMonitor) -> Option<NonNull<RawMonitor>>,
) {
    let registry = registry::lock();
    let holds: Vec<Vec<_>> = records.iter().map(|r| r.held.list(&registry).collect()).collect();
    drop(registry);
    let subjects: Vec<_> = records.iter().filter_map(|&r| Some((r, awaited_monitor(r)?))).collect();

    // The collector's code runs with no lock held, and before anything has changed.
    let mut moved = HashMap::new();
    let keys = holds.iter().flatten().map(|&(key, _)| key).filter(|key| !key.is_shared());
    for key in keys.chain(subjects.iter().map(|&(_, key)| key)) {
        moved.entry(key).or_insert_with(|| {
            let new = forward(std::ptr::without_provenance(key.to_bits()))?;
            // SAFETY: by the caller's promise, the monitor is there now.
            Some(unsafe { Place::from_raw(new) })
        });
    }
    let new_place = |key: Key| moved.get(&key).copied().flatten();

    // One monitor's new address may be another's old one, so all are taken out before any is put in.
    let _moves = MOVES.lock();
    let mut registry = registry::lock();
    for (record, holds) in records.iter().zip(holds) {
        let moving = holds.into_iter().filter_map(|(old, hold)| Some((old, new_place(old)?, hold)));
        let moving: Vec<_> =
            moving.map(|(old, new, hold)| (old, new.key(), unbias(record, new, hold))).collect();
        // SAFETY: the thread is in native code, where it takes this lock, or leaves its list alone.
        unsafe { record.held.rekey(&moving, &mut registry) };
    }
    drop(registry);

    let mut queues = Vec::new();
    for (record, old) in subjects {
        if let Some(new) = new_place(old) {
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
