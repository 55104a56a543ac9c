//! Unwinds other threads' stacks.

use std::time::Duration;

use framehop::{CacheNative, ExplicitModuleSectionInfo, UnwindRegsNative, UnwinderNative};

use super::super::modules::{Pinned, for_each_module};
use super::memory::{self, Memory, Window};
use super::perch::Perch;
use super::signal::{self, Reply};
use crate::sys::OsThread;
use crate::sys::trace::{Answer, MOST_CALLS, Module, Trace};

/// What unwinding needs of a thread's registers.
#[derive(Clone, Copy)]
pub(super) struct Registers {
    counter: u64,
    rest: UnwindRegsNative,
}

impl Registers {
    pub(super) fn stack_pointer(self) -> usize {
        self.rest.sp() as usize
    }
}

#[cfg(target_arch = "x86_64")]
impl Registers {
    pub(super) fn new([counter, stack, frame, _]: [u64; 4]) -> Self {
        Self { counter, rest: UnwindRegsNative::new(counter, stack, frame) }
    }

    pub(super) fn of(context: &libc::ucontext_t) -> Self {
        let get = |register| context.uc_mcontext.gregs[register as usize] as u64;
        Self::new([get(libc::REG_RIP), get(libc::REG_RSP), get(libc::REG_RBP), 0])
    }
}

#[cfg(target_arch = "aarch64")]
impl Registers {
    pub(super) fn new([counter, stack, frame, link]: [u64; 4]) -> Self {
        // A return address may be signed in the bits above the usual 48.
        let mask = framehop::aarch64::PtrAuthMask(u64::MAX >> 16);
        Self { counter, rest: UnwindRegsNative::new_with_ptr_auth_mask(mask, link, stack, frame) }
    }

    pub(super) fn of(context: &libc::ucontext_t) -> Self {
        let saved = &context.uc_mcontext;
        Self::new([saved.pc, saved.sp, saved.regs[29], saved.regs[30]])
    }
}

/// Takes the stacks of other threads. A process has one at most.
#[derive(Default)]
pub(crate) struct Sampler {
    unwinder: UnwinderNative<Vec<u8>>,
    rules: CacheNative,
    /// Those whose tables the unwinder has.
    modules: Vec<Module>,
}

impl Sampler {
    /// Gives the stack of each thread that stays on its perch, and disturbs none.
    pub(crate) fn peek(&mut self, perches: &[&Perch]) -> Vec<Answer> {
        let Some(memory) = Memory::open() else { return vec![Answer::Unreachable; perches.len()] };
        self.follow_loader();
        let peek = |perch: &&Perch| {
            let mut window = Window::new(&memory);
            let trace = perch.read(|registers| self.unwind(registers, |at| window.word(at)));
            trace.map_or(Answer::Unreachable, Answer::Given)
        };
        perches.iter().map(peek).collect()
    }

    /// Gives an answer for each thread. It waits until none has come for `patience` in all.
    pub(crate) fn sample(&mut self, threads: &[OsThread], patience: Duration) -> Vec<Answer> {
        if threads.is_empty() {
            return Vec::new();
        }
        self.follow_loader();
        let answers = signal::ask(threads, patience, |reply| match reply {
            Reply::Sampled(sample) => {
                let (top, mut ran_out) = (sample.registers.stack_pointer(), false);
                let mut trace = self.unwind(sample.registers, |address| {
                    let word = memory::word_in(sample.stack, address.wrapping_sub(top));
                    ran_out = word.is_none();
                    word
                });
                trace.is_truncated |= ran_out && sample.is_partial;
                Answer::Given(trace)
            }
            Reply::Silent => Answer::Silent,
            Reply::Ended => Answer::Unreachable,
        });
        answers.unwrap_or_else(|| vec![Answer::Unreachable; threads.len()])
    }

    fn follow_loader(&mut self) {
        let (mut loaded, mut tables) = (Vec::new(), Vec::new());
        for_each_module(&mut |pinned| {
            let Some(module) = pinned.module() else { return };
            if !self.modules.contains(&module) {
                tables.extend(copy_tables(&pinned, &module));
            }
            loaded.push(module);
        });
        for gone in self.modules.iter().filter(|module| !loaded.contains(module)) {
            self.unwinder.remove_module(gone.memory.start as u64);
        }
        tables.into_iter().for_each(|tables| self.unwinder.add_module(tables));
        self.modules = loaded;
    }

    fn unwind(&mut self, from: Registers, mut word: impl FnMut(usize) -> Option<u64>) -> Trace {
        let mut read = |address| word(address as usize).ok_or(());
        let mut frames =
            self.unwinder.iter_frames(from.counter, from.rest, &mut self.rules, &mut read);
        // An error is an end too: some threads' first frames don't say that they are the first.
        let mut rest = std::iter::from_fn(|| frames.next().ok()?);
        let mut calls = Vec::with_capacity(32);
        calls.extend(rest.by_ref().take(MOST_CALLS).map(|at| at.address_for_lookup() as usize));
        Trace { is_truncated: calls.len() == MOST_CALLS && rest.next().is_some(), calls }
    }
}

/// Copies `.eh_frame_hdr` and `.eh_frame` from memory, as the module may be unloaded at any time
/// and its file may be gone.
fn copy_tables(pinned: &Pinned<'_>, module: &Module) -> Option<framehop::Module<Vec<u8>>> {
    /// A header's version, and how it points to `.eh_frame`: by 32 bits, from the pointer's place.
    const VERSION_AND_ENCODING: [u8; 2] = [1, 0x1b];
    const POINTER_AT: usize = 4;

    // Nothing in memory tells where `.eh_frame` ends, but its segment has little else after it.
    let copy = |start: usize, most: usize| {
        let mut readable =
            pinned.segments(libc::PT_LOAD).filter(|(_, flags)| flags & libc::PF_R != 0);
        let (segment, _) = readable.find(|(memory, _)| memory.contains(&start))?;
        let mut bytes = vec![0; most.min(segment.end - start)];
        let source = std::ptr::with_exposed_provenance(start);
        // SAFETY: the bytes are in a readable segment of a module that stays loaded meanwhile.
        unsafe { bytes.as_mut_ptr().copy_from_nonoverlapping(source, bytes.len()) };
        Some(bytes)
    };
    let (at, _) = pinned.segments(libc::PT_GNU_EH_FRAME).next()?;
    let header =
        copy(at.start, at.len()).filter(|bytes| bytes.starts_with(&VERSION_AND_ENCODING))?;
    let distance = i32::from_ne_bytes(*header.get(POINTER_AT..)?.first_chunk()?);
    let frames_at = (at.start + POINTER_AT).wrapping_add_signed(distance as isize);
    let frames = copy(frames_at, usize::MAX)?;

    // The tables' addresses are all relative, so those in memory can stand for the stated ones.
    let range = |start: usize, length: usize| start as u64..(start + length) as u64;
    let memory = range(module.memory.start, module.memory.len());
    let sections = ExplicitModuleSectionInfo {
        base_svma: memory.start,
        eh_frame_hdr_svma: Some(range(at.start, header.len())),
        eh_frame_hdr: Some(header),
        eh_frame_svma: Some(range(frames_at, frames.len())),
        eh_frame: Some(frames),
        ..Default::default()
    };
    Some(framehop::Module::new(String::new(), memory.clone(), memory.start, sections))
}
