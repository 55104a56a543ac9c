//! An attached thread's side of safepoints.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use hotthread::vm::{self, InterruptFlag, Mutator, Registration, Runtime};

use crate::boundary::{Context, bare_call, call, hot_call};
use crate::convert::{answer, required, write};
use crate::runtime::ht_runtime;
use crate::status::Outcome;
use crate::status::ht_status::{self, HT_ILLEGAL_ARGUMENT, HT_ILLEGAL_THREAD_STATE};
use crate::thread::{ht_callback, ht_thread};

/// A thread's handle to its attachment. The header declares it, and `ht_poll` reads its first field.
#[repr(C)]
pub struct ht_mutator {
    poll_byte: *const u8,
    mutator: Mutator,
}

impl ht_mutator {
    fn boxed(mutator: Mutator) -> Box<Self> {
        Box::new(Self { poll_byte: mutator.poll_byte(), mutator })
    }

    /// The mutator, for a call that can afford to check whose it is.
    fn own(&self) -> Outcome<&Mutator> {
        if self.mutator.member().thread() != Some(&hotthread::current()) {
            return Err(HT_ILLEGAL_THREAD_STATE.because(c"the mutator is another thread's"));
        }
        Ok(&self.mutator)
    }

    fn has_ended(&self) -> bool {
        self.mutator.member().thread().is_some_and(|thread| !thread.is_alive())
    }
}

/// A place in a runtime for a thread that is yet to attach. Any thread may use it.
pub struct ht_registration {
    runtime: Runtime,
    registration: Registration,
}

impl ht_registration {
    fn new(runtime: &Runtime, data: *mut c_void) -> Self {
        let registration = runtime.register();
        assert!(registration.member().set_data(Context(data)).is_ok(), "a new member has no data");
        Self { runtime: runtime.clone(), registration }
    }
}

fn require_detached(runtime: &Runtime) -> Outcome {
    match runtime.mutator() {
        Some(_) => Err(HT_ILLEGAL_THREAD_STATE.because(c"the thread is attached already")),
        None => Ok(()),
    }
}

/// Reads a runtime's own interrupt flag. If it is set and `clear` is true, it also clears it.
pub type ht_flag_reader =
    Option<unsafe extern "C-unwind" fn(context: *mut c_void, clear: bool) -> bool>;

/// Is told a thread's new state, encoded as by JVMTI's `GetThreadState`.
pub type ht_state_observer = Option<unsafe extern "C-unwind" fn(context: *mut c_void, state: u32)>;

struct Flag<F>(F);

impl<F: Fn(bool) -> bool> InterruptFlag for Flag<F> {
    fn is_set(&self) -> bool {
        self.0(false)
    }

    fn take(&self) -> bool {
        self.0(true)
    }
}

/// Attaches the calling thread, which waits first if another has stopped the world. Stops and
/// handshakes are shown `data` until it detaches. `HT_ILLEGAL_THREAD_STATE` if it is attached to
/// this runtime already.
#[unsafe(no_mangle)]
pub extern "C" fn ht_runtime_attach(
    runtime: Option<&ht_runtime>,
    data: *mut c_void,
    result: Option<&mut MaybeUninit<Box<ht_mutator>>>,
) -> ht_status {
    answer(result, || {
        let runtime = &required!(runtime).0;
        require_detached(runtime)?;
        Ok(ht_mutator::boxed(ht_registration::new(runtime, data).registration.attach()))
    })
}

/// Makes a place for a thread that is yet to attach. Stops are shown `data` from now on, so a
/// parent can leave its child's roots there before it starts the child.
#[unsafe(no_mangle)]
pub extern "C" fn ht_runtime_register(
    runtime: Option<&ht_runtime>,
    data: *mut c_void,
    result: Option<&mut MaybeUninit<Box<ht_registration>>>,
) -> ht_status {
    answer(result, || Ok(Box::new(ht_registration::new(&required!(runtime).0, data))))
}

/// `ht_runtime_attach` in a registered place. If it succeeds, it frees `registration`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_registration_attach(
    registration: Option<NonNull<ht_registration>>,
    result: Option<&mut MaybeUninit<Box<ht_mutator>>>,
) -> ht_status {
    answer(result, || {
        let registration = required!(registration);
        // SAFETY: by the crate's contract.
        require_detached(&unsafe { registration.as_ref() }.runtime)?;
        // SAFETY: it came from a box, which the caller gives up.
        let registration = unsafe { Box::from_raw(registration.as_ptr()) }.registration;
        Ok(ht_mutator::boxed(registration.attach()))
    })
}

/// Gives the place up. It doesn't wait for a stop or a handshake that is under way, which may still
/// be shown the data. NULL is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn ht_registration_release(registration: Option<Box<ht_registration>>) {
    drop(registration);
}

/// Another handle for the calling thread, or NULL if it isn't attached to `runtime`. A NULL
/// `runtime` means the one that it attached to last.
#[unsafe(no_mangle)]
pub extern "C" fn ht_mutator_current(
    runtime: Option<&ht_runtime>,
    result: Option<&mut MaybeUninit<Option<Box<ht_mutator>>>>,
) -> ht_status {
    answer(result, || {
        let mutator = runtime.map_or_else(Mutator::current, |runtime| runtime.0.mutator());
        Ok(mutator.map(ht_mutator::boxed))
    })
}

/// Frees a handle. The thread detaches when its last one is freed, or else when it ends.
/// `HT_ILLEGAL_THREAD_STATE` if it belongs to another thread that is alive. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_mutator_release(mutator: Option<NonNull<ht_mutator>>) -> ht_status {
    call(|| {
        let Some(mutator) = mutator else { return Ok(()) };
        // SAFETY: by the crate's contract.
        let handle = unsafe { mutator.as_ref() };
        if !handle.has_ended() {
            handle.own()?;
        }
        // SAFETY: it came from a box, which the caller gives up. No other thread uses the mutator.
        drop(unsafe { Box::from_raw(mutator.as_ptr()) });
        Ok(())
    })
}

/// The `data` that the thread was registered or attached with.
#[unsafe(no_mangle)]
pub extern "C" fn ht_mutator_data(
    mutator: Option<&ht_mutator>,
    result: Option<&mut MaybeUninit<*mut c_void>>,
) -> ht_status {
    let data = || Ok(required!(mutator).mutator.member().data::<Context>().expect("it is set").0);
    bare_call(|| write(result, data))
}

/// Stops here if a stop or a handshake wants the thread. `ht_poll` is the inline form.
#[unsafe(no_mangle)]
pub extern "C" fn ht_mutator_poll(mutator: Option<&ht_mutator>) -> ht_status {
    bare_call(|| {
        required!(mutator).mutator.poll();
        Ok(())
    })
}

/// Keeps a copy of the poll byte at `byte`, such as in a compiler's own thread block. Compiled code
/// loads it, and calls `ht_mutator_poll` unless it is zero. `byte` must last until it is replaced or
/// the thread detaches. NULL ends the copying.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_mutator_mirror_poll_byte(
    mutator: Option<&ht_mutator>,
    byte: *mut u8,
) -> ht_status {
    call(|| {
        let mutator = required!(mutator).own()?;
        // SAFETY: the caller makes the same promise.
        unsafe { mutator.mirror_poll_byte(byte.cast()) };
        Ok(())
    })
}

/// Begins native code, which doesn't touch the managed heap. The thread is safe in it. Calls nest.
#[unsafe(no_mangle)]
pub extern "C" fn ht_mutator_enter_native(mutator: Option<&ht_mutator>) -> ht_status {
    bare_call(|| {
        required!(mutator).mutator.enter_native();
        Ok(())
    })
}

/// Undoes one `ht_mutator_enter_native`. The last one waits if the world is stopped.
/// `HT_ILLEGAL_THREAD_STATE` if the thread isn't in native code.
#[unsafe(no_mangle)]
pub extern "C" fn ht_mutator_leave_native(mutator: Option<&ht_mutator>) -> ht_status {
    bare_call(|| {
        let mutator = &required!(mutator).mutator;
        if !mutator.is_native() {
            return Err(HT_ILLEGAL_THREAD_STATE.because(c"the thread isn't in native code"));
        }
        mutator.leave_native();
        Ok(())
    })
}

/// How deeply the thread is in native code. It is 0 in managed code.
#[unsafe(no_mangle)]
pub extern "C" fn ht_mutator_native_depth(
    mutator: Option<&ht_mutator>,
    result: Option<&mut MaybeUninit<usize>>,
) -> ht_status {
    bare_call(|| write(result, || Ok(required!(mutator).mutator.native_depth())))
}

/// Enters or leaves native code as far as `depth`. A call from native code back into the runtime
/// sets 0, and then the old depth again. After a `longjmp`, set the depth of the `setjmp`.
#[unsafe(no_mangle)]
pub extern "C" fn ht_mutator_set_native_depth(
    mutator: Option<&ht_mutator>,
    depth: usize,
) -> ht_status {
    bare_call(|| {
        let mutator = &required!(mutator).mutator;
        if depth.cast_signed() < 0 {
            return Err(HT_ILLEGAL_ARGUMENT.because(c"the depth is negative"));
        }
        mutator.set_native_depth(depth);
        Ok(())
    })
}

/// Calls `run(context)` as managed code that no stop may come into: in it, polls, blocking calls
/// and native code neither count as safe nor stop. So it must not wait for a thread that a stop may
/// hold.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_mutator_no_safepoint(
    mutator: Option<&ht_mutator>,
    run: ht_callback,
    context: *mut c_void,
) -> ht_status {
    call(|| {
        let (mutator, run) = (&required!(mutator).mutator, required!(run));
        // SAFETY: by the crate's contract.
        mutator.no_safepoint(|| Context(context).call_back(|context| unsafe { run(context) }));
        Ok(())
    })
}

/// Makes the thread's interruptible calls answer to a flag of the runtime's, until it detaches. To
/// interrupt it, set that flag and call `ht_thread_wake_for_interrupt`.
///
/// Only the thread itself calls `read`, and never while it counts as blocked, so the flag may be in
/// an object that moves, unless the thread blocks in native code. `read` must not call this library.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_mutator_use_interrupt_flag(
    mutator: Option<&ht_mutator>,
    read: ht_flag_reader,
    context: *mut c_void,
) -> ht_status {
    call(|| {
        let (mutator, read, context) = (required!(mutator), required!(read), Context(context));
        // SAFETY: by the crate's contract.
        let flag = Flag(move |clear| context.call_back(|context| unsafe { read(context, clear) }));
        // SAFETY: the caller makes the same promise.
        unsafe { mutator.own()?.use_interrupt_flag(flag) };
        Ok(())
    })
}

/// Wakes a thread to consult its runtime's flag, which the caller has set. It gives the park
/// permit, as an interrupt does, and sets no flag of its own.
#[unsafe(no_mangle)]
pub extern "C" fn ht_thread_wake_for_interrupt(thread: Option<&ht_thread>) -> ht_status {
    hot_call(|| {
        vm::wake_for_interrupt(&required!(thread).0);
        Ok(())
    })
}

/// Calls `observe` with the thread's state, now and at each change until it detaches.
///
/// The thread makes the calls itself, and never while it counts as blocked. The exception is a
/// notified waiter's change to BLOCKED, which the notifier reports. Calls never overlap. `observe`
/// must not call this library.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_mutator_on_state_change(
    mutator: Option<&ht_mutator>,
    observe: ht_state_observer,
    context: *mut c_void,
) -> ht_status {
    call(|| {
        let (mutator, observe) = (required!(mutator), required!(observe));
        let context = Context(context);
        // SAFETY: by the crate's contract.
        let observer = move |state| context.call_back(|context| unsafe { observe(context, state) });
        // SAFETY: the caller makes the same promise.
        unsafe { mutator.own()?.on_state_change(observer) };
        Ok(())
    })
}
