//! Locks, latches and channels whose blocking calls can be interrupted, timed and inspected.
//!
//! | Types | A plain call |
//! |---|---|
//! | [`Mutex`], [`ReentrantMutex`], [`RwLock`], [`Condvar`], [`Once`] | has parking_lot's signature, and leaves an interrupt pending |
//! | [`Semaphore`], [`Latch`], [`Barrier`], [`channel`] | fails if the thread is interrupted, as in Java |
//!
//! The first group has `_interruptibly` forms, and [`uninterruptibly`](crate::uninterruptibly)
//! shields calls of the second.
//!
//! ```
//! use hotthread::sync::channel::{self, RecvError};
//!
//! let (_jobs, inbox) = channel::bounded::<u32>(16);
//! let worker = hotthread::spawn(move || inbox.recv());
//! worker.thread().interrupt();
//! assert_eq!(worker.join().unwrap(), Err(RecvError::Interrupted));
//! ```

// Whatever has an owner is built on monitors, which bring their fairness and their place in dumps.
// The rest waits in the queue table, under the address of the object.

mod barrier;
pub mod channel;
mod condvar;
mod forms;
mod guards;
mod latch;
mod mutex;
mod once;
#[cfg(feature = "lock_api")]
pub mod raw;
mod reentrant_mutex;
mod rwlock;
mod semaphore;

pub use barrier::{Barrier, BarrierError, BarrierWaitResult};
pub use condvar::{Condvar, WaitTimeoutResult};
pub use latch::Latch;
pub use mutex::{MappedMutexGuard, Mutex, MutexGuard};
pub use once::{Once, OnceState};
pub use reentrant_mutex::{MappedReentrantMutexGuard, ReentrantMutex, ReentrantMutexGuard};
pub(crate) use rwlock::readers::confirm_readers;
pub use rwlock::{
    MappedRwLockReadGuard, MappedRwLockWriteGuard, RwLock, RwLockReadGuard,
    RwLockUpgradableReadGuard, RwLockWriteGuard,
};
pub use semaphore::{Semaphore, SemaphorePermit};
