//! Starts threads through std, but refuses where std would abort.
//!
//! A new std thread maps its own signal stack, and aborts the process if it can't. So the starter
//! first makes sure that address space and memory mappings are left for that.
//!
//! It finds out by taking them. That could starve a thread that is still *launching*, so a probe
//! waits for those first. Threads that are started in quick succession share one probe.

use std::cell::Cell;
use std::io;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::time::Duration;

use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

use crate::sys::first_use::{ChildHandler, Memo};
use crate::sys::shim::Lock;
use crate::sys::{Moment, Precision};

/// A stack and a signal stack, each with a guard.
const MAPPINGS_PER_THREAD: usize = 4;
/// Left to the rest of the program, so that it can go on after a refusal.
const SPARE_MAPPINGS: usize = 1024;
/// For a signal stack and the thread's first allocations.
const SPARE_BYTES_PER_THREAD: usize = 1 << 20;
/// What the C library may map for a new thread's arena. It does without if it must, but otherwise
/// takes that from the later threads of a batch.
const ARENA_BYTES: usize = if cfg!(target_pointer_width = "64") { 128 << 20 } else { 2 << 20 };
/// How many threads a probe finds room for.
const BATCH: usize = 32;
/// Of those, an allowance for threads that have given their room back and not yet unmapped it.
const DYING: usize = 8;
const MOST_REUSES: usize = 256;
/// For how long its answer is trusted.
const SHELF_LIFE: Duration = Duration::from_millis(10);
/// A launch that takes longer may be waiting for the caller: it needs the loader's lock, which a
/// library's constructor holds.
const LONGEST_LAUNCH: Duration = Duration::from_millis(100);

/// Threads that were started here and haven't finished.
static RUNNING: AtomicUsize = AtomicUsize::new(0);
/// Those of them that may still have to map their signal stack.
static LAUNCHING: AtomicU32 = AtomicU32::new(0);
/// Held to probe, and to add to [`LAUNCHING`].
static ROOM: Lock<Room> = Lock::new(Room::UNKNOWN);

/// Runs `main` on a new, detached thread.
pub(crate) fn spawn(
    name: &str,
    stack_size: Option<usize>,
    main: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    static DEFAULT_STACK: Memo = Memo::new();
    let default_stack = || {
        std::env::var("RUST_MIN_STACK").ok().and_then(|size| size.parse().ok()).unwrap_or(2 << 20)
    };
    let stack_size = stack_size.unwrap_or_else(|| DEFAULT_STACK.get(default_stack));
    let running = Running::new()?;
    let (launching, probe) = Launching::new(stack_size).map_err(|error| {
        let cause = format!("no address space or memory mappings are left for a thread: {error}");
        io::Error::new(io::ErrorKind::OutOfMemory, cause)
    })?;
    crate::sys::spawn_through_std(name, Some(stack_size), move || {
        LEASE.set(Some(Lease { probe, _running: running }));
        drop(launching);
        main();
    })
}

thread_local! {
    /// Set first, and so dropped after the user's thread-locals, whose destructors may take any time.
    static LEASE: Cell<Option<Lease>> = const { Cell::new(None) };
}

/// A thread's hold on the room that a probe found for it.
struct Lease {
    probe: Moment,
    _running: Running,
}

impl Drop for Lease {
    fn drop(&mut self) {
        ROOM.lock().take_back(self.probe);
    }
}

/// One unit of [`RUNNING`], until dropped.
struct Running;

impl Running {
    fn new() -> io::Result<Self> {
        let (threads, running) = (RUNNING.fetch_add(1, Relaxed) + 1, Self);
        check_thread_count(threads).map(|()| running)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, Relaxed);
    }
}

fn check_thread_count(threads: usize) -> io::Result<()> {
    static MOST: Memo = Memo::new();
    let most = || {
        let limit = std::fs::read_to_string("/proc/sys/vm/max_map_count").unwrap_or_default();
        limit.trim().parse().unwrap_or(usize::MAX).saturating_sub(SPARE_MAPPINGS)
    };
    let mappings = threads * MAPPINGS_PER_THREAD;
    if mappings > SPARE_MAPPINGS && mappings > MOST.get(most) {
        let cause = format!("{threads} threads need more mappings than vm.max_map_count allows");
        return Err(io::Error::new(io::ErrorKind::OutOfMemory, cause));
    }
    Ok(())
}

/// One unit of [`LAUNCHING`], until dropped. There is room for its thread.
struct Launching;

impl Launching {
    /// Also gives the expiry of the probe that found the room, which tells it from other probes.
    fn new(stack_size: usize) -> rustix::io::Result<(Self, Moment)> {
        static IN_CHILD: ChildHandler = ChildHandler::new(forget_launches);
        IN_CHILD.install();

        let mut room = ROOM.lock();
        if room.threads == 0 || room.stack_size < stack_size || room.expiry.has_passed() {
            // If the probe fails, the old room is not reused.
            room.reuses = 0;
            *room = room.renewed(stack_size)?;
        }
        room.threads -= 1;
        LAUNCHING.fetch_add(1, Relaxed);
        Ok((Self, room.expiry))
    }
}

impl Drop for Launching {
    fn drop(&mut self) {
        // Release: pairs with `Room::renewed`, whose probe must come after our mappings.
        if LAUNCHING.fetch_sub(1, Release) == 1 {
            super::wake(&LAUNCHING);
        }
    }
}

/// # Safety
/// The caller is the only thread of the process.
unsafe extern "C" fn forget_launches() {
    LAUNCHING.store(0, Relaxed);
    // SAFETY: we are alone, and no code that holds this lock forks.
    unsafe { ROOM.reset(Room::UNKNOWN) };
}

/// What is left of the room that the last probe found.
struct Room {
    threads: usize,
    reuses: usize,
    stack_size: usize,
    expiry: Moment,
}

impl Room {
    const UNKNOWN: Self = Self { threads: 0, reuses: 0, stack_size: 0, expiry: Moment::PAST };

    /// Finds room for one thread, or if possible for a batch when the last probe was recent.
    fn renewed(&self, stack_size: usize) -> rustix::io::Result<Self> {
        let is_burst = !self.expiry.has_passed();
        let deadline = Moment::after(LONGEST_LAUNCH);
        while let launching @ 1.. = LAUNCHING.load(Acquire)
            && !deadline.has_passed()
        {
            super::wait(&LAUNCHING, launching, deadline, Precision::Loose);
        }
        let bytes = stack_size.saturating_add(SPARE_BYTES_PER_THREAD);
        let (threads, reuses) =
            if is_burst && probe(BATCH, bytes.saturating_add(ARENA_BYTES)).is_ok() {
                (BATCH - DYING, MOST_REUSES)
            } else {
                probe(1, bytes).map(|()| (1, 0))?
            };
        Ok(Self { threads, reuses, stack_size, expiry: Moment::after(SHELF_LIFE) })
    }

    /// Lets a new thread have the room of one that is ending, if this probe found it.
    fn take_back(&mut self, probe: Moment) {
        if probe == self.expiry && self.reuses > 0 {
            self.reuses -= 1;
            self.threads += 1;
        }
    }
}

/// Takes what some threads will need, and gives it back untouched.
fn probe(threads: usize, bytes_each: usize) -> rustix::io::Result<()> {
    let (page, length) = (rustix::param::page_size(), bytes_each.saturating_mul(threads));
    let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
    // SAFETY: a new mapping at an address of the kernel's choice.
    let region = unsafe { mm::mmap_anonymous(ptr::null_mut(), length, ProtFlags::empty(), flags) }?;
    // Each odd page that differs from its neighbours adds two mappings. A thread may need a pair
    // each for its stack, its signal stack and its allocator's arena.
    let split = (0..3 * threads).try_for_each(|pair| {
        let odd_page = region.wrapping_byte_add((2 * pair + 1) * page);
        // SAFETY: the page is in the region, which has more than six for each thread.
        unsafe { mm::mprotect(odd_page, page, MprotectFlags::READ) }
    });
    // SAFETY: nothing refers to the region.
    unsafe { mm::munmap(region, length) }.and(split)
}
