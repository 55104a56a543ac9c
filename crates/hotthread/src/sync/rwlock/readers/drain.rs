//! The writer's side of the handshakes with [`Readers`].

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::{CLOSING, GATED, OPEN, PHASE, Readers, SHARED, WRITER_WAITS, all_records, sitter};
use crate::monitor::{self, Refusal};
use crate::sys::fence;
use crate::thread::door::{Door, GaveUp, Patience};
use crate::thread::queue::{self, Key, Queue};
use crate::thread::reason::{Label, Reason};
use crate::thread::status::Activity;
use crate::thread::{Current, Record};

/// A writer in the gate that waits for the readers to leave.
pub(super) struct Drain<'a> {
    pub(super) readers: &'a Readers,
    pub(super) me: Current,
    pub(super) label: Label,
    pub(super) patience: Patience,
}

impl Drain<'_> {
    #[inline(never)]
    pub(super) fn run(self) -> Result<(), Refusal> {
        let readers = self.readers;
        if readers.include_caller() {
            return Err(Refusal::AlreadyOwner);
        }
        let mode = readers.mode.load(Relaxed);
        if mode & OPEN != 0 {
            self.close(mode).inspect_err(|_| readers.mode.store(mode, Release))?;
        } else {
            if mode & SHARED != 0 {
                readers.mode.store(mode & !SHARED, Relaxed);
                fence::full();
            }
            self.await_admitted()?;
        }
        readers.mode.store(GATED, Relaxed);
        Ok(())
    }

    #[cold]
    fn close(&self, mode: u32) -> Result<(), GaveUp> {
        let readers = self.readers;
        readers.mode.store(mode & !PHASE | CLOSING, Relaxed);
        fence::heavy();
        self.await_admitted()?;
        for thread in all_records().filter(|thread| readers.is_listed(thread)) {
            if readers.tag(thread) == mode {
                self.await_unlisted(thread)?;
            } else {
                // The tag may be a later entry's, and seeing it doesn't show the read to be over.
                fence::heavy();
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn await_admitted(&self) -> Result<(), GaveUp> {
        for seat in &self.readers.seats {
            if let Some(thread) = sitter(seat) {
                if thread.index != self.me.record().index {
                    self.await_unlisted(thread)?;
                }
                seat.store(0, Relaxed);
            }
        }
        // Acquire: pairs with `leave_slow`.
        if self.readers.count.load(Acquire) == 0 { Ok(()) } else { self.await_counted() }
    }

    #[cold]
    fn await_counted(&self) -> Result<(), GaveUp> {
        let (count, door) = (&self.readers.count, self.door()?);
        let is_zero = || count.load(Acquire) & !WRITER_WAITS == 0;
        door.linger(is_zero);
        count.fetch_or(WRITER_WAITS, AcqRel);
        let outcome = queue::wait_until(&door, Key::of(count), is_zero);
        count.fetch_and(!WRITER_WAITS, Relaxed);
        outcome
    }

    /// Watches a reader as the heir of a monitor watches its owner.
    fn await_unlisted(&self, reader: &Record) -> Result<(), GaveUp> {
        let (record, key) = (self.me.record(), self.readers.key());
        let has_left = || !self.readers.is_listed(reader);
        if has_left() {
            return Ok(());
        }
        let door = self.door()?;
        door.linger(has_left);
        while !has_left() {
            door.check()?;
            let mut queue = Queue::lock(key);
            queue.push_back(record);
            monitor::watch(&queue, record, reader.index, key);
            drop(queue);
            fence::heavy();
            let _ = door.wait(|| record.node.is_signalled() || has_left());
            let mut queue = Queue::lock(key);
            monitor::unwatch(&queue, record, key);
            queue.remove(record);
        }
        Ok(())
    }

    fn door(&self) -> Result<Door, GaveUp> {
        self.patience.check(self.me)?;
        // For `confirm_readers`, which has only the key.
        std::ptr::from_ref(self.readers).expose_provenance();
        let reason = Reason::on(Activity::Acquiring, self.readers.key(), self.label);
        Ok(Door::open(self.me, reason, self.patience))
    }
}
