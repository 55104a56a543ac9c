//! A first-in-first-out list of threads, linked through their records.
//!
//! The links are atomics only so that records can be shared. Each list is protected by a lock.

use std::sync::atomic::Ordering::Relaxed;

use super::record::{Index, Record};
use crate::sys::shim::AtomicU32;

/// A reference to a thread's record, or to none.
pub(crate) struct Link(AtomicU32);

impl Link {
    pub(super) fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<Index> {
        Index::from_bits(self.0.load(Relaxed))
    }

    #[inline]
    pub(crate) fn set(&self, index: Option<Index>) {
        self.0.store(index.map_or(0, Index::to_bits), Relaxed);
    }
}

/// A thread's neighbours in a circular list. They mean nothing while it is in none.
pub(crate) struct Links {
    next: Link,
    previous: Link,
}

impl Links {
    pub(super) fn new() -> Self {
        Self { next: Link::new(), previous: Link::new() }
    }

    pub(super) fn next(&self) -> Option<Index> {
        self.next.get()
    }

    /// Leaves word for a thread that another one took off its list.
    pub(crate) fn mark_removed(&self) {
        self.next.set(None);
    }

    pub(crate) fn is_marked_removed(&self) -> bool {
        self.next.get().is_none()
    }
}

/// A list is known by its first thread, so it fits wherever an [`Index`] does.
pub(crate) struct List<F> {
    front: Option<Index>,
    links: F,
}

impl<F: Fn(&Record) -> &Links> List<F> {
    #[inline]
    pub(crate) fn new(front: Option<Index>, links: F) -> Self {
        Self { front, links }
    }

    #[inline]
    pub(crate) fn front(&self) -> Option<Index> {
        self.front
    }

    #[inline]
    pub(crate) fn push_back(&mut self, thread: Index) {
        let last = self.front.and_then(|front| self.links_of(front).previous.get());
        let front = *self.front.get_or_insert(thread);
        self.connect(last.unwrap_or(thread), thread);
        self.connect(thread, front);
    }

    /// Takes out a member, and writes nothing to its record.
    #[inline]
    pub(crate) fn remove(&mut self, thread: Index) {
        let links = self.links_of(thread);
        let next = links.next.get().filter(|&next| next != thread);
        if let (Some(previous), Some(next)) = (links.previous.get(), next) {
            self.connect(previous, next);
        }
        if self.front == Some(thread) {
            self.front = next;
        }
    }

    #[inline]
    fn connect(&self, first: Index, second: Index) {
        self.links_of(first).next.set(Some(second));
        self.links_of(second).previous.set(Some(first));
    }

    #[inline]
    fn links_of(&self, thread: Index) -> &'static Links {
        (self.links)(thread.record())
    }
}
