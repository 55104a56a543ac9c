//! Starts threads through std, but refuses where std would abort.
//!
//! A new std thread maps its own signal stack, and aborts the process if it can't. So the starter
//! first makes sure that address space and memory mappings are left for that.

use std::io;
use std::ptr;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

/// A stack and a signal stack, each with a guard.
const MAPPINGS_PER_THREAD: usize = 4;
/// Left to the rest of the program, so that it can go on after a refusal.
const SPARE_MAPPINGS: usize = 1024;
/// For a signal stack and the thread's first allocations.
const SPARE_BYTES_PER_THREAD: usize = 1 << 20;

/// Threads that were started here and haven't finished.
static RUNNING: AtomicUsize = AtomicUsize::new(0);
/// Those of them that may still have to map their signal stack.
static LAUNCHING: AtomicUsize = AtomicUsize::new(0);

/// Runs `main` on a new, detached thread.
pub(crate) fn spawn(
    name: &str,
    stack_size: Option<usize>,
    main: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    static DEFAULT_STACK: LazyLock<usize> = LazyLock::new(|| {
        std::env::var("RUST_MIN_STACK").ok().and_then(|size| size.parse().ok()).unwrap_or(2 << 20)
    });
    let stack_size = stack_size.unwrap_or(*DEFAULT_STACK);
    let (running, launching) = (Counted::new(&RUNNING), Counted::new(&LAUNCHING));
    check_thread_count(running.count)?;
    probe_room(stack_size, launching.count).map_err(|error| {
        let cause = format!("no address space or memory mappings are left for a thread: {error}");
        io::Error::new(io::ErrorKind::OutOfMemory, cause)
    })?;
    let builder = std::thread::Builder::new().name(name.replace('\0', "\u{fffd}"));
    let spawned = builder.stack_size(stack_size).spawn(move || {
        drop(launching);
        main();
        drop(running);
    });
    spawned.map(drop)
}

/// One unit of a counter, until dropped.
struct Counted {
    counter: &'static AtomicUsize,
    /// The counter's value with this unit added.
    count: usize,
}

impl Counted {
    fn new(counter: &'static AtomicUsize) -> Self {
        Self { counter, count: counter.fetch_add(1, Relaxed) + 1 }
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.counter.fetch_sub(1, Relaxed);
    }
}

fn check_thread_count(threads: usize) -> io::Result<()> {
    static MOST: LazyLock<Option<usize>> = LazyLock::new(|| {
        let limit = std::fs::read_to_string("/proc/sys/vm/max_map_count").ok()?;
        Some(limit.trim().parse::<usize>().ok()?.saturating_sub(SPARE_MAPPINGS))
    });
    let mappings = threads * MAPPINGS_PER_THREAD;
    if mappings > SPARE_MAPPINGS && MOST.is_some_and(|most| mappings > most) {
        let cause = format!("{threads} threads need more mappings than vm.max_map_count allows");
        return Err(io::Error::new(io::ErrorKind::OutOfMemory, cause));
    }
    Ok(())
}

/// Takes what a new stack and `launching` threads will need, and gives it back untouched.
fn probe_room(stack_size: usize, launching: usize) -> rustix::io::Result<()> {
    let page = rustix::param::page_size();
    let length = stack_size.saturating_add(launching.saturating_mul(SPARE_BYTES_PER_THREAD));
    let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
    // SAFETY: a new mapping at an address of the kernel's choice.
    let region = unsafe { mm::mmap_anonymous(ptr::null_mut(), length, ProtFlags::empty(), flags) }?;
    // Each odd page that differs from its neighbours adds two mappings. A thread may need a pair
    // for its signal stack and a pair for its allocator's arena; the new stack is one more.
    let split = (0..2 * launching + 1).try_for_each(|pair| {
        let odd_page = region.wrapping_byte_add((2 * pair + 1) * page);
        // SAFETY: the page is in the region, which has more than six for each thread.
        unsafe { mm::mprotect(odd_page, page, MprotectFlags::READ) }
    });
    // SAFETY: nothing refers to the region.
    unsafe { mm::munmap(region, length) }.and(split)
}
