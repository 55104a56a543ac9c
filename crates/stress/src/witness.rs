//! Data that shows when two threads are inside one lock.

use std::cell::Cell;
use std::hint::black_box;

use crate::round::Worker;

/// Plain memory, so that a sanitizer sees a missing ordering too.
#[derive(Default)]
pub(crate) struct Witness {
    occupant: Cell<Option<usize>>,
    visits: Cell<u64>,
}

impl Witness {
    /// Runs `inside` as the only occupant. Gives 1, for the caller's own count of visits.
    pub(crate) fn visit<'a>(
        &self,
        worker: &mut Worker<'a>,
        inside: impl FnOnce(&mut Worker<'a>),
    ) -> u64 {
        let me = Some(worker.number);
        assert_eq!(self.occupant.replace(me), None, "two threads are inside one lock");
        let visits = black_box(self).visits.get();
        inside(worker);
        black_box(self).visits.set(visits + 1);
        assert_eq!(self.occupant.take(), me, "two threads were inside one lock");
        1
    }

    pub(crate) fn visits(&self) -> u64 {
        self.visits.get()
    }
}
