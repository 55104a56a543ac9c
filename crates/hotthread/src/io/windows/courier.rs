//! Writes that must not be cancelled, made by a thread of their own.
//!
//! The writer hands over a copy of its bytes, and waits. If it gives up, the copy counts as
//! written, like bytes in the pipe's own buffer, and the next write or flush waits for it. So no
//! byte is lost or repeated, and there is at most one copy.

use std::io;
use std::os::windows::io::{AsHandle, BorrowedHandle, OwnedHandle};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use crate::io::wait::through_door;
use crate::thread::door::{Door, GaveUp};
use crate::thread::queue::{self, Key};

type BlockingWrite = fn(BorrowedHandle<'_>, &[u8]) -> io::Result<usize>;

pub(super) struct Courier {
    write: BlockingWrite,
    longest_write: usize,
    desk: Mutex<Desk>,
}

#[derive(Default)]
struct Desk {
    /// The thread starts with the first write, and ends after this is dropped.
    thread: Option<mpsc::Sender<Parcel>>,
    latest: Option<Arc<Receipt>>,
}

struct Parcel {
    /// A handle of its own, as the writer's may be closed first.
    pipe: OwnedHandle,
    bytes: Vec<u8>,
    receipt: Arc<Receipt>,
}

struct Receipt(Mutex<Progress>);

enum Progress {
    Underway,
    Ended(io::Result<usize>),
    Reported,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Receipt {
    fn has_ended(&self) -> bool {
        !matches!(*lock(&self.0), Progress::Underway)
    }

    fn wait(&self, door: &Door) -> Result<(), GaveUp> {
        queue::wait_until(door, Key::of(self), || self.has_ended())
    }

    /// The write's result, if it has one that nobody has been told.
    fn take(&self) -> Option<io::Result<usize>> {
        let mut progress = lock(&self.0);
        match std::mem::replace(&mut *progress, Progress::Reported) {
            Progress::Ended(result) => Some(result),
            other => {
                *progress = other;
                None
            }
        }
    }
}

impl Courier {
    pub(super) fn new(write: BlockingWrite, longest_write: usize) -> Self {
        Self { write, longest_write, desk: Mutex::default() }
    }

    pub(super) fn write(
        &self,
        pipe: BorrowedHandle<'_>,
        bytes: &[u8],
        timeout: Option<Duration>,
    ) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(self.longest_write)];
        through_door(timeout, |door| {
            let receipt = self.hand_over(&mut self.await_desk(door)?, pipe, bytes)?;
            // An interrupt stays pending, and fails the next call.
            let _ = receipt.wait(door);
            Ok(receipt.take().unwrap_or(Ok(bytes.len()))?)
        })
    }

    /// Waits until the system has all that counts as written.
    pub(super) fn flush(&self, timeout: Option<Duration>) -> io::Result<()> {
        let Some(latest) = lock(&self.desk).underway() else { return Ok(()) };
        through_door(timeout, |door| Ok(latest.wait(door)?))
    }

    /// Gives the desk once nothing is under way.
    fn await_desk(&self, door: &Door) -> Result<MutexGuard<'_, Desk>, GaveUp> {
        loop {
            let desk = lock(&self.desk);
            let Some(latest) = desk.underway() else { return Ok(desk) };
            drop(desk);
            latest.wait(door)?;
        }
    }

    fn hand_over(
        &self,
        desk: &mut MutexGuard<'_, Desk>,
        pipe: BorrowedHandle<'_>,
        bytes: &[u8],
    ) -> io::Result<Arc<Receipt>> {
        let receipt = Arc::new(Receipt(Mutex::new(Progress::Underway)));
        let pipe = pipe.try_clone_to_owned()?;
        let thread = desk.thread.take().map_or_else(|| start(self.write), Ok)?;
        let parcel = Parcel { pipe, bytes: bytes.to_vec(), receipt: Arc::clone(&receipt) };
        desk.thread.insert(thread).send(parcel).expect("the thread outlives its sender");
        desk.latest = Some(Arc::clone(&receipt));
        Ok(receipt)
    }
}

impl Desk {
    fn underway(&self) -> Option<Arc<Receipt>> {
        self.latest.clone().filter(|latest| !latest.has_ended())
    }
}

fn start(write: BlockingWrite) -> io::Result<mpsc::Sender<Parcel>> {
    let (sender, parcels) = mpsc::channel();
    std::thread::Builder::new().name("hotthread-pipe".into()).spawn(move || {
        for Parcel { pipe, bytes, receipt } in parcels {
            let result = write(pipe.as_handle(), &bytes);
            // First, so that the reader sees the end as soon as the writer closes its own.
            drop(pipe);
            *lock(&receipt.0) = Progress::Ended(result);
            queue::wake_all(Key::of(&*receipt));
        }
    })?;
    Ok(sender)
}
