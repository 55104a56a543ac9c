//! Where a sleeping thread can be found, so that its stack is read without waking it.
//!
//! The thread notes the registers of a frame that outlasts its sleep. A reader unwinds from there,
//! and keeps the result only if the thread hasn't left in the meantime.

use std::arch::asm;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use super::unwind::Registers;

/// Only one thread lands on it at a time.
#[derive(Default)]
pub(crate) struct Perch {
    /// Counts landings and departures, so it is odd while the thread is there.
    moves: AtomicU64,
    /// The program counter, the stack and frame pointers, and any link register.
    registers: [AtomicU64; 4],
}

/// Until this is dropped, the function that landed must not return.
pub(crate) struct Perched<'a>(&'a Perch);

impl Perch {
    /// Always inlined, as the registers must be those of the caller's frame.
    #[inline(always)]
    pub(crate) fn land(&self) -> Perched<'_> {
        for (place, value) in self.registers.iter().zip(own_registers()) {
            place.store(value, Relaxed);
        }
        // Release: pairs with `read`, and publishes the registers and the stack.
        self.moves.store(self.moves.load(Relaxed) + 1, Release);
        Perched(self)
    }

    /// Gives what `walk` found, if the thread was there throughout.
    pub(super) fn read<R>(&self, walk: impl FnOnce(Registers) -> R) -> Option<R> {
        let moves = Some(self.moves.load(Acquire)).filter(|moves| moves % 2 == 1)?;
        let found = walk(Registers::new(self.registers.each_ref().map(|one| one.load(Relaxed))));
        fence(Acquire);
        (self.moves.load(Relaxed) == moves).then_some(found)
    }
}

impl Drop for Perched<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.moves.store(self.0.moves.load(Relaxed) + 1, Relaxed);
        // A reader that sees any later change of the stack also sees the departure.
        fence(Release);
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn own_registers() -> [u64; 4] {
    let (counter, stack, frame);
    // SAFETY: it only copies registers. The outputs are named, or one of them might be `rbp`.
    unsafe {
        asm!("lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp",
            out("rax") counter, out("rcx") stack, out("rdx") frame, options(nomem, preserves_flags));
    }
    [counter, stack, frame, 0]
}

#[cfg(target_arch = "aarch64")]
#[inline(always)]
fn own_registers() -> [u64; 4] {
    let (counter, stack, frame, link);
    // SAFETY: it only copies registers. The outputs are named, or one of them might be `x30`.
    unsafe {
        asm!("adr x9, .", "mov x10, sp", "mov x11, x29", "mov x12, x30",
            out("x9") counter, out("x10") stack, out("x11") frame, out("x12") link,
            options(nomem, preserves_flags));
    }
    [counter, stack, frame, link]
}
