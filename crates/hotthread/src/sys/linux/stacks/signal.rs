//! Has threads copy their own registers and stacks, in a signal handler.
//!
//! The signal is SIGURG. It is ignored by default, also after an `exec`; it doesn't pile up at a
//! thread that blocks it; and debuggers pass it on in silence. The handler takes no lock, allocates
//! nothing, and has the kernel do its reading, so that a bad stack pointer can't fault.
//!
//! ```text
//! handler:  count itself in;  read the request;  ...;  count itself out
//! asker:    withdraw the request;  wait for a count of zero;  free the request
//! ```

use std::ffi::{c_int, c_void};
use std::mem::{self, MaybeUninit};
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{ptr, slice};

use super::super::{wait, wake};
use super::memory::Memory;
use super::unwind::Registers;
use crate::sys::{Moment, OsThread, Precision};

const SIGNAL: c_int = libc::SIGURG;
/// How much is copied of one stack, and of all. Only what is used takes memory.
const MOST_OF_ONE: usize = 512 << 10;
const MOST_OF_ALL: usize = 256 << 20;
/// Time is counted in ticks without an answer, so a pause of the whole process silences nobody.
const TICK: Duration = Duration::from_millis(2);
/// A thread that blocks the signal after so many is given up. Any thread may do so for a moment.
const TICKS_FOR_MASK: u128 = 25;

static REQUEST: AtomicPtr<Request> = AtomicPtr::new(ptr::null_mut());
static HANDLERS_INSIDE: AtomicU32 = AtomicU32::new(0);
/// The handler that ours replaced. It is never freed.
static PREVIOUS: AtomicPtr<libc::sigaction> = AtomicPtr::new(ptr::null_mut());

/// A thread's state at one instant.
pub(super) struct Sample<'a> {
    pub(super) registers: Registers,
    /// From the stack pointer up.
    pub(super) stack: &'a [u8],
    /// Whether the stack may go on beyond this.
    pub(super) is_partial: bool,
}

pub(super) enum Reply<'a> {
    Sampled(Sample<'a>),
    Silent,
    Ended,
}

struct Request {
    /// By thread id.
    slots: Vec<Slot>,
    /// The slots that aren't taken yet, or are being filled. The asker sleeps on it.
    open: AtomicU32,
    arena: *mut [MaybeUninit<u8>],
    used: AtomicUsize,
    memory: Memory,
}

struct Slot {
    thread: OsThread,
    /// Whoever sets this, the thread or the asker, alone fills the outcome and so never waits.
    is_taken: AtomicBool,
    outcome: OnceLock<Outcome>,
}

enum Outcome {
    Copied { registers: Registers, bytes: Range<usize>, is_partial: bool },
    Masked,
    Ended,
}

/// Samples the threads, and gives each reply to `read`, in their order. Gives `None` if the system
/// doesn't allow it. Calls must not overlap.
pub(super) fn ask<R>(
    threads: &[OsThread],
    patience: Duration,
    mut read: impl FnMut(Reply<'_>) -> R,
) -> Option<Vec<R>> {
    let request = Request::new(threads).filter(|_| install_handler())?;
    let request = Arc::new(request);
    forget_handlers_of_parent();
    let previous = REQUEST.swap(Arc::as_ptr(&request).cast_mut(), SeqCst);
    assert!(previous.is_null(), "two requests for stacks overlap");
    request.signal_and_wait(patience);
    REQUEST.store(ptr::null_mut(), SeqCst);
    let mut ticks = 0..=patience.as_nanos() / TICK.as_nanos();
    while HANDLERS_INSIDE.load(SeqCst) != 0 {
        if ticks.next().is_none() {
            // A handler is stalled, and may yet use the request.
            mem::forget(request.clone());
            break;
        }
        std::thread::sleep(TICK / 16);
    }
    Some(threads.iter().map(|&thread| read(request.reply(thread))).collect())
}

/// In the child of a fork, the handlers that were counted are gone.
fn forget_handlers_of_parent() {
    static PROCESS: AtomicU32 = AtomicU32::new(0);
    if PROCESS.swap(std::process::id(), Relaxed) != std::process::id() {
        HANDLERS_INSIDE.store(0, SeqCst);
    }
}

impl Request {
    fn new(threads: &[OsThread]) -> Option<Self> {
        let memory = Memory::open()?;
        let slot = |&thread| Slot { thread, is_taken: false.into(), outcome: OnceLock::new() };
        let mut slots: Vec<_> = threads.iter().map(slot).collect();
        slots.sort_unstable_by_key(|slot| slot.thread.id());
        slots.dedup_by_key(|slot| slot.thread);
        let size = slots.len().saturating_mul(MOST_OF_ONE).min(MOST_OF_ALL);
        let mut arena = Vec::<MaybeUninit<u8>>::new();
        arena.try_reserve_exact(size).ok()?;
        // SAFETY: there is room for that many, and they need no value.
        unsafe { arena.set_len(size) };
        let (open, arena) = ((slots.len() as u32).into(), Box::into_raw(arena.into_boxed_slice()));
        Some(Self { slots, open, arena, used: 0.into(), memory })
    }

    fn signal_and_wait(&self, patience: Duration) {
        // Signalling again also finds those that have ended.
        let signal_the_rest = || {
            for slot in self.slots.iter().filter(|slot| !slot.is_taken.load(Relaxed)) {
                if !send(slot.thread) {
                    self.close(slot, || Outcome::Ended);
                }
            }
        };
        signal_the_rest();
        let mut quiet_ticks = 0;
        while let open @ 1.. = self.open.load(Relaxed)
            && quiet_ticks * TICK.as_nanos() < patience.as_nanos()
        {
            let tick_end = Moment::after(TICK);
            while self.open.load(Relaxed) == open && !tick_end.has_passed() {
                wait(&self.open, open, tick_end, Precision::Loose);
            }
            if self.open.load(Relaxed) != open {
                continue;
            }
            quiet_ticks += 1;
            signal_the_rest();
            if quiet_ticks.is_multiple_of(TICKS_FOR_MASK) {
                let waited_for = self.slots.iter().filter(|slot| !slot.is_taken.load(Relaxed));
                for slot in waited_for.filter(|slot| blocks_signal(slot.thread) == Some(true)) {
                    self.close(slot, || Outcome::Masked);
                }
            }
        }
    }

    fn slot(&self, thread: OsThread) -> Option<&Slot> {
        self.slots.get(self.slots.binary_search_by_key(&thread.id(), |slot| slot.thread.id()).ok()?)
    }

    fn close(&self, slot: &Slot, outcome: impl FnOnce() -> Outcome) {
        if !slot.is_taken.swap(true, Relaxed) {
            slot.outcome.get_or_init(outcome);
            if self.open.fetch_sub(1, Relaxed) == 1 {
                wake(&self.open);
            }
        }
    }

    /// Runs in the handler.
    fn copy_own_stack(&self, registers: Registers) -> Outcome {
        let top = registers.stack_pointer();
        // The C library keeps a thread's own data just above its stack, unless it is the main one.
        // SAFETY: the call has no preconditions, and may be made in a handler.
        let own_data = unsafe { libc::pthread_self() } as usize;
        let wanted = own_data.wrapping_sub(top).min(MOST_OF_ONE);
        let start = self.used.fetch_add(wanted, Relaxed).min(self.arena.len());
        let room = wanted.min(self.arena.len() - start);
        // SAFETY: that part of the arena is ours alone.
        let part = unsafe {
            slice::from_raw_parts_mut(self.arena.cast::<MaybeUninit<u8>>().add(start), room)
        };
        let copied = self.memory.copy(top, part);
        let is_partial = copied == MOST_OF_ONE || room < wanted;
        Outcome::Copied { registers, bytes: start..start + copied, is_partial }
    }

    fn reply(&self, thread: OsThread) -> Reply<'_> {
        match self.slot(thread).and_then(|slot| slot.outcome.get()) {
            Some(&Outcome::Copied { registers, ref bytes, is_partial }) => {
                // SAFETY: the handler filled this part of the arena before it set the outcome.
                let stack = unsafe {
                    slice::from_raw_parts(self.arena.cast::<u8>().add(bytes.start), bytes.len())
                };
                Reply::Sampled(Sample { registers, stack, is_partial })
            }
            Some(Outcome::Ended) => Reply::Ended,
            Some(Outcome::Masked) | None => Reply::Silent,
        }
    }
}

// SAFETY: the arena is owned like a box, and each handler writes only a part that it has reserved.
unsafe impl Sync for Request {}
// SAFETY: as above.
unsafe impl Send for Request {}

impl Drop for Request {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and no handler can reach a request that is dropped.
        drop(unsafe { Box::from_raw(self.arena) });
    }
}

/// Returns whether the thread is still there.
fn send(thread: OsThread) -> bool {
    // SAFETY: the signal goes to a thread of this process, and is handled or ignored.
    unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), thread.id() as c_int, SIGNAL) == 0 }
}

fn blocks_signal(thread: OsThread) -> Option<bool> {
    let status = std::fs::read(format!("/proc/self/task/{}/status", thread.id())).ok()?;
    let status = String::from_utf8_lossy(&status);
    let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:"))?.trim();
    Some(u128::from_str_radix(mask, 16).ok()? >> (SIGNAL - 1) & 1 == 1)
}

/// Installs the handler the first time, and again if it was reset. A handler that came after ours
/// stays: it may call ours, and then ours must not call it.
fn install_handler() -> bool {
    // SAFETY: all zeros is a valid action, and the calls are given valid pointers. The handler is
    // safe at any point of any thread.
    unsafe {
        let mut found: libc::sigaction = mem::zeroed();
        if libc::sigaction(SIGNAL, ptr::null(), &mut found) != 0 {
            return false;
        }
        if is_function(&found) && !PREVIOUS.load(SeqCst).is_null() {
            return true;
        }
        PREVIOUS.store(Box::into_raw(Box::new(found)), SeqCst);
        let mut ours: libc::sigaction = mem::zeroed();
        ours.sa_sigaction = on_signal as Handler as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
        // No other handler can then jump out of ours.
        libc::sigfillset(&mut ours.sa_mask);
        libc::sigaction(SIGNAL, &ours, ptr::null_mut()) == 0
    }
}

fn is_function(action: &libc::sigaction) -> bool {
    ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
}

type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// # Safety
/// The arguments are those that the kernel gives a handler.
unsafe extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: by the caller's promise. The error number is the thread's own.
    let (is_directed, was_asked) = unsafe {
        let error_number = *libc::__errno_location();
        let was_asked = answer(Registers::of(&*context.cast()));
        *libc::__errno_location() = error_number;
        ((*info).si_code == libc::SI_TKILL, was_asked)
    };
    // SAFETY: the pointer was set before this handler was installed, and is never freed.
    let previous = unsafe { &*PREVIOUS.load(SeqCst) };
    if (is_directed && was_asked) || !is_function(previous) {
        return;
    }
    // SAFETY: the flag tells which type the function has, and it gets what the kernel would give.
    unsafe {
        if previous.sa_flags & libc::SA_SIGINFO != 0 {
            mem::transmute::<usize, Handler>(previous.sa_sigaction)(signal, info, context);
        } else {
            mem::transmute::<usize, unsafe extern "C" fn(c_int)>(previous.sa_sigaction)(signal);
        }
    }
}

/// Returns whether the caller's stack is asked for.
fn answer(registers: Registers) -> bool {
    if REQUEST.load(Relaxed).is_null() {
        return false;
    }
    HANDLERS_INSIDE.fetch_add(1, SeqCst);
    // SAFETY: a request that we see after counting ourselves in lasts until we count ourselves out.
    let request = unsafe { REQUEST.load(SeqCst).as_ref() };
    let me = OsThread::current();
    let asked = request.and_then(|request| Some((request, request.slot(me)?)));
    if let Some((request, slot)) = asked {
        request.close(slot, || request.copy_own_stack(registers));
    }
    let was_asked = asked.is_some();
    HANDLERS_INSIDE.fetch_sub(1, SeqCst);
    was_asked
}
