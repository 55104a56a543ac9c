//! A futex made of beds, each of which one thread can sleep in.
//!
//! ```text
//! sleeper:  list its bed;     full fence;  read the word;   sleep
//! waker:    change the word;  full fence;  read the count;  rouse the bed
//! ```

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use crate::sys::fence;
use crate::sys::shim::Lock;

const BUCKET_BITS: u32 = 7;

pub(in crate::sys) trait Bed: Sized {
    /// Gives `None` if the system refuses.
    fn new() -> Option<Self>;

    /// Ends the present sleep in this bed, or else the next.
    fn rouse(&self);
}

pub(in crate::sys) struct Sleepers<B>([Bucket<B>; 1 << BUCKET_BITS]);

#[repr(align(64))]
struct Bucket<B> {
    /// The length of `taken`, for a waker to read without the lock.
    count: AtomicUsize,
    beds: Lock<Beds<B>>,
}

struct Beds<B> {
    /// With the address of the word that each sleeps on.
    taken: Vec<(usize, Arc<B>)>,
    spare: Option<Arc<B>>,
}

impl<B> Beds<B> {
    const NONE: Self = Self { taken: Vec::new(), spare: None };
}

impl<B: Bed> Sleepers<B> {
    pub(in crate::sys) const fn new() -> Self {
        Self([const { Bucket { count: AtomicUsize::new(0), beds: Lock::new(Beds::NONE) } }; _])
    }

    /// Calls `sleep` if `word` is `expected`. A late waker may have roused the bed already. Gives
    /// `None` if there is no bed, or `sleep` does.
    pub(in crate::sys) fn wait(
        &self,
        word: &AtomicU32,
        expected: u32,
        sleep: impl FnOnce(&B) -> Option<()>,
    ) -> Option<()> {
        let (address, bucket) = self.bucket(word);
        let bed = bucket.change(|beds| {
            let bed = beds.spare.take().or_else(|| B::new().map(Arc::new))?;
            beds.taken.push((address, bed.clone()));
            Some(bed)
        })?;
        fence::full();
        let outcome = if word.load(Relaxed) == expected { sleep(&bed) } else { Some(()) };
        let _surplus = bucket.change(|beds| {
            beds.taken.retain(|(_, other)| !Arc::ptr_eq(other, &bed));
            beds.spare.replace(bed)
        });
        outcome
    }

    /// Wakes a thread that sleeps on `word`, which the caller has changed.
    pub(in crate::sys) fn wake(&self, word: &AtomicU32) {
        let (address, bucket) = self.bucket(word);
        fence::full();
        if bucket.count.load(Relaxed) == 0 {
            return;
        }
        let found = bucket.change(|beds| {
            let at = beds.taken.iter().position(|&(other, _)| other == address)?;
            Some(beds.taken.swap_remove(at))
        });
        found.inspect(|(_, bed)| bed.rouse());
    }

    /// Forgets the threads that vanished in a fork.
    ///
    /// # Safety
    /// The caller is the only thread of the process, and isn't in a call above.
    pub(in crate::sys) unsafe fn forget_all(&self) {
        for bucket in &self.0 {
            bucket.count.store(0, Relaxed);
            // SAFETY: by the caller's promise.
            unsafe { bucket.beds.reset(Beds::NONE) };
        }
    }

    fn bucket(&self, word: &AtomicU32) -> (usize, &Bucket<B>) {
        let address = std::ptr::from_ref(word).addr();
        (address, &self.0[super::bucket_of(address, BUCKET_BITS)])
    }
}

impl<B> Bucket<B> {
    fn change<R>(&self, change: impl FnOnce(&mut Beds<B>) -> R) -> R {
        let mut beds = self.beds.lock();
        let result = change(&mut beds);
        self.count.store(beds.taken.len(), Relaxed);
        result
    }
}
