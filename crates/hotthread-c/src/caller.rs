//! Each thread's `Caller`, kept where a shared library reaches it quickly.

/// `get` gives `None` until the thread has called `set`.
pub(crate) use imp::{get, set};

/// Here `thread_local!` would call `__tls_get_addr`. Stable Rust can't ask for the initial-exec
/// model, in which a variable is at a fixed offset from the thread pointer, so it is spelt out.
#[cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu", target_abi = ""))]
mod imp {
    use std::arch::{asm, global_asm};
    use std::mem;

    use hotthread::vm::Caller;

    global_asm!(
        ".pushsection .tbss.hotthread_c_caller, \"awT\", @nobits",
        ".globl hotthread_c_caller",
        ".hidden hotthread_c_caller",
        ".type hotthread_c_caller, @object",
        ".size hotthread_c_caller, 8",
        ".balign 8",
        "hotthread_c_caller: .zero 8",
        ".popsection",
    );

    #[inline(always)]
    pub(crate) fn get() -> Option<Caller> {
        let caller: *const ();
        // SAFETY: it reads this thread's variable. That is zero, or is a `Caller`, which is a
        // transparent reference.
        unsafe {
            asm!(
                "mov {0}, qword ptr [rip + hotthread_c_caller@GOTTPOFF]",
                "mov {0}, qword ptr fs:[{0}]",
                out(reg) caller,
                options(pure, readonly, nostack, preserves_flags),
            );
            mem::transmute::<*const (), Option<Caller>>(caller)
        }
    }

    pub(crate) fn set(caller: Caller) {
        // SAFETY: it writes this thread's variable.
        unsafe {
            asm!(
                "mov {0}, qword ptr [rip + hotthread_c_caller@GOTTPOFF]",
                "mov qword ptr fs:[{0}], {1}",
                out(reg) _,
                in(reg) mem::transmute::<Caller, *const ()>(caller),
                options(nostack, preserves_flags),
            );
        }
    }
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu", target_abi = "")))]
mod imp {
    use std::cell::Cell;

    use hotthread::vm::Caller;

    thread_local!(static CALLER: Cell<Option<Caller>> = const { Cell::new(None) });

    #[inline(always)]
    pub(crate) fn get() -> Option<Caller> {
        CALLER.try_with(Cell::get).ok()?
    }

    pub(crate) fn set(caller: Caller) {
        // Where thread-locals are emulated, a late destructor may find it gone.
        let _ = CALLER.try_with(|slot| slot.set(Some(caller)));
    }
}
