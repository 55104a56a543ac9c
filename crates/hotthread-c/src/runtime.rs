//! A runtime, and a coordinator's side of safepoints: stops, handshakes and relocation.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;

use hotthread::RawMonitor;
use hotthread::vm::{HandshakeError, Member, Runtime, StopTimedOut, Stopped};

use crate::boundary::{Context, call};
use crate::convert::{answer, required, timeout};
use crate::monitor::ht_monitor;
use crate::status::Failure;
use crate::status::ht_status::{self, HT_ILLEGAL_THREAD_STATE, HT_TIMED_OUT};
use crate::thread::ht_thread;

/// A handle to a set of threads that can be stopped together. Any thread may use it.
pub struct ht_runtime(pub(crate) Runtime);

/// A stopped world. Any thread may use it, and resume it.
pub struct ht_stopped(Stopped);

/// Is shown a safe thread, with the `data` that it was registered or attached with. `thread` is
/// lent for the call, and is NULL for one that is yet to attach. It must not begin a stop or a
/// handshake.
pub type ht_visitor = Option<
    unsafe extern "C-unwind" fn(context: *mut c_void, thread: *const ht_thread, data: *mut c_void),
>;

/// Gives the new place of the monitor that was at `old`, or NULL if that hasn't moved or isn't in
/// the heap, or `HT_MONITOR_DIED` if its object has died while locked, so that the owner forgets it.
/// It must check the address before it follows it, and must not call this library.
pub type ht_forwarder = Option<
    unsafe extern "C-unwind" fn(context: *mut c_void, old: *mut ht_monitor) -> *mut ht_monitor,
>;

/// # Safety
/// `visit` can be called with `context`, on any thread, while the result lives.
unsafe fn visitor(
    visit: ht_visitor,
    context: *mut c_void,
) -> Result<impl Fn(&Member) + Send, Failure> {
    let (visit, context) = (required!(visit), Context(context));
    Ok(move |member: &Member| {
        // One with no data is in the middle of being registered, and has nothing to show yet.
        let Some(&Context(data)) = member.data() else { return };
        let thread = member.thread().cloned().map(ht_thread);
        let thread = thread.as_ref().map_or(ptr::null(), ptr::from_ref);
        // SAFETY: by the caller's promise.
        context.call_back(|context| unsafe { visit(context, thread, data) });
    })
}

impl From<StopTimedOut> for Failure {
    fn from(late: StopTimedOut) -> Self {
        HT_TIMED_OUT.caused_by(late)
    }
}

/// Makes a runtime with no threads. Runtimes don't stop each other.
#[unsafe(no_mangle)]
pub extern "C" fn ht_runtime_new(result: Option<&mut MaybeUninit<Box<ht_runtime>>>) -> ht_status {
    answer(result, || Ok(Box::new(ht_runtime(Runtime::new()))))
}

/// Frees the handle. Threads that are attached stay so. NULL is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn ht_runtime_release(runtime: Option<Box<ht_runtime>>) {
    drop(runtime);
}

/// Waits until every attached thread but the caller is safe, and keeps them so until
/// `ht_stopped_resume`. Any thread may call it. `millis` is 0 for no timeout.
///
/// Stops and handshakes take turns, so the holder of a stop must not ask for another. A mutator is
/// safe while it waits for its turn. After `HT_TIMED_OUT`, `ht_last_message` names the threads that
/// never polled.
#[unsafe(no_mangle)]
pub extern "C" fn ht_runtime_stop(
    runtime: Option<&ht_runtime>,
    millis: i64,
    result: Option<&mut MaybeUninit<Box<ht_stopped>>>,
) -> ht_status {
    answer(result, || {
        let runtime = &required!(runtime).0;
        Ok(Box::new(ht_stopped(match timeout(millis)? {
            Some(timeout) => runtime.stop_the_world_timeout(timeout)?,
            None => runtime.stop_the_world(),
        })))
    })
}

/// Calls `visit` for each attached and registered thread, oldest first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_stopped_visit(
    stopped: Option<&ht_stopped>,
    visit: ht_visitor,
    context: *mut c_void,
) -> ht_status {
    call(|| {
        // SAFETY: by the crate's contract.
        let (stopped, visit) = (required!(stopped), unsafe { visitor(visit, context) }?);
        stopped.0.members().iter().for_each(visit);
        Ok(())
    })
}

/// Tells the library where monitors have moved to. Call it once in each stop that moves any, after
/// copying their bytes and before using one at its new place. The old places can then be unmapped.
///
/// `forward` is asked about each monitor that an attached thread holds or waits for. Monitors that
/// move must be used only by this runtime's mutators, outside native code, and none may detach
/// while it holds one. The thread that asked for the stop is the caller, or isn't attached, or has
/// been in native code since before it handed the stop over.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_stopped_relocate(
    stopped: Option<&ht_stopped>,
    forward: ht_forwarder,
    context: *mut c_void,
) -> ht_status {
    /// The header's `HT_MONITOR_DIED`.
    const DIED: usize = 1;

    call(|| {
        let (stopped, forward) = (required!(stopped), required!(forward));
        let forward = |old: *const RawMonitor| {
            let old = old.cast_mut().cast();
            // SAFETY: by the crate's contract.
            let new = Context(context).call_back(|context| unsafe { forward(context, old) });
            match new.addr() {
                0 => None,
                DIED => Some(std::ptr::null()),
                _ => Some(new.cast_const().cast()),
            }
        };
        // SAFETY: the caller makes the same promises, and we block on monitors only by pointer.
        unsafe { stopped.0.relocate(forward) };
        Ok(())
    })
}

/// Lets the world go on, and frees `stopped`.
#[unsafe(no_mangle)]
pub extern "C" fn ht_stopped_resume(stopped: Option<Box<ht_stopped>>) -> ht_status {
    call(|| {
        required!(stopped).0.resume();
        Ok(())
    })
}

/// Calls `visit` while `thread` is safe, without stopping any other. It may run on either thread.
/// `millis` is 0 for no timeout.
///
/// `HT_ILLEGAL_THREAD_STATE` if the thread isn't attached, or detaches first. Neither then nor after
/// `HT_TIMED_OUT` has `visit` run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_runtime_handshake(
    runtime: Option<&ht_runtime>,
    thread: Option<&ht_thread>,
    millis: i64,
    visit: ht_visitor,
    context: *mut c_void,
) -> ht_status {
    call(|| {
        let (runtime, thread) = (required!(runtime), required!(thread));
        // SAFETY: by the crate's contract.
        let visit = unsafe { visitor(visit, context) }?;
        let outcome = match timeout(millis)? {
            Some(timeout) => runtime.0.handshake_timeout(&thread.0, timeout, visit),
            None => runtime.0.handshake(&thread.0, visit),
        };
        outcome.map_err(|error| match error {
            HandshakeError::TimedOut(late) => late.into(),
            _ => HT_ILLEGAL_THREAD_STATE.caused_by(error),
        })
    })
}

/// A handshake with each attached and registered thread in turn, within one timeout. After
/// `HT_TIMED_OUT`, `visit` has run for those before the one that `ht_last_message` names.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_runtime_handshake_each(
    runtime: Option<&ht_runtime>,
    millis: i64,
    visit: ht_visitor,
    context: *mut c_void,
) -> ht_status {
    call(|| {
        // SAFETY: by the crate's contract.
        let (runtime, visit) = (required!(runtime), unsafe { visitor(visit, context) }?);
        match timeout(millis)? {
            Some(timeout) => runtime.0.handshake_each_timeout(timeout, visit)?,
            None => runtime.0.handshake_each(visit),
        };
        Ok(())
    })
}
