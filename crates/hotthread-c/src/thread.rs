//! `java.lang.Thread`'s calls on a given thread.

use std::ffi::{c_char, c_void};
use std::io::ErrorKind;
use std::mem::MaybeUninit;

use hotthread::{Builder, StartError, Thread, ThreadState};

use crate::boundary::{Context, call, hot_call};
use crate::convert::{answer, c_string, required, text, timeout, valid_priority, write};
use crate::group::ht_group;
use crate::status::Outcome;
use crate::status::ht_status::{self, *};
use crate::system::Shelter;

/// A handle to a thread that is new, running or ended. Any thread may use it.
pub struct ht_thread(pub(crate) Thread);

impl ht_thread {
    pub(crate) fn boxed(thread: Thread) -> Box<Self> {
        Box::new(Self(thread))
    }
}

/// A function of the user's. It must return: see "Leaving a callback" in the manual.
pub type ht_callback = Option<unsafe extern "C-unwind" fn(context: *mut c_void)>;

/// For `ht_thread_options`: a daemon if the thread that makes it is one.
pub const HT_DAEMON_INHERIT: i32 = 0;
/// For `ht_thread_options`: a daemon.
pub const HT_DAEMON_YES: i32 = 1;
/// For `ht_thread_options`: not a daemon.
pub const HT_DAEMON_NO: i32 = 2;

/// Settings for a new thread. Zero is the default of each.
#[repr(C)]
pub struct ht_thread_options {
    /// By default `Thread-N`.
    pub name: *const c_char,
    /// By default that of the thread that makes it.
    pub group: *const ht_group,
    /// In bytes. By default 2 MiB.
    pub stack_size: usize,
    /// From 1 to 10, and capped by the group. By default that of the thread that makes it.
    pub priority: i32,
    /// One of the `HT_DAEMON_` constants.
    pub daemon: i32,
}

impl ht_thread_options {
    /// # Safety
    /// Its pointers are null or valid.
    unsafe fn to_builder(&self) -> Outcome<Builder> {
        // SAFETY: by the caller's promise.
        let (name, group) = unsafe { (text(self.name), self.group.as_ref()) };
        let mut builder = match self.daemon {
            HT_DAEMON_INHERIT => Builder::new(),
            HT_DAEMON_YES | HT_DAEMON_NO => Builder::new().daemon(self.daemon == HT_DAEMON_YES),
            _ => return Err(HT_ILLEGAL_ARGUMENT.because(c"daemon is no HT_DAEMON_ constant")),
        };
        if let Some(name) = name {
            builder = builder.name(name);
        }
        if let Some(group) = group {
            builder = builder.group(&group.0);
        }
        if self.stack_size != 0 {
            builder = builder.stack_size(self.stack_size);
        }
        if self.priority != 0 {
            builder = builder.priority(valid_priority(self.priority)?);
        }
        Ok(builder)
    }
}

/// `Thread.State`, with the same ordinals.
#[repr(C)]
pub enum ht_state {
    /// Not started.
    HT_NEW = 0,
    /// Running, or blocked in something that this library doesn't see.
    HT_RUNNABLE = 1,
    /// Waiting to enter a monitor, or to enter it again after a wait.
    HT_BLOCKED = 2,
    /// In a wait, join or park with no timeout.
    HT_WAITING = 3,
    /// Asleep, or in a wait, join or park with a timeout.
    HT_TIMED_WAITING = 4,
    /// Ended.
    HT_TERMINATED = 5,
}

/// `new Thread`: makes a thread that will call `run(context)` once it is started. `options` may be
/// NULL. `pthread_cancel` has no effect on such a thread while `run` runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_thread_new(
    options: Option<&ht_thread_options>,
    run: ht_callback,
    context: *mut c_void,
    result: Option<&mut MaybeUninit<Box<ht_thread>>>,
) -> ht_status {
    answer(result, || {
        let (run, context) = (required!(run), Context(context));
        // SAFETY: by the crate's contract.
        let builder = options.map(|options| unsafe { options.to_builder() }).transpose()?;
        let handle = builder.unwrap_or_default().build(move || {
            let _shelter = Shelter::new();
            // SAFETY: by the crate's contract.
            context.call_back(|context| unsafe { run(context) });
        });
        Ok(ht_thread::boxed(handle.thread().clone()))
    })
}

/// `Thread.start`. `HT_ILLEGAL_THREAD_STATE` if it was started before. After `HT_OUT_OF_MEMORY`,
/// or `HT_NOT_PERMITTED` for its priority, the thread is still new and can be started again.
#[unsafe(no_mangle)]
pub extern "C" fn ht_thread_start(thread: Option<&ht_thread>) -> ht_status {
    call(|| {
        required!(thread).0.start().map_err(|error| match error {
            StartError::AlreadyStarted => HT_ILLEGAL_THREAD_STATE.caused_by(error),
            StartError::Refused(cause) if cause.kind() == ErrorKind::PermissionDenied => {
                cause.into()
            }
            _ => HT_OUT_OF_MEMORY.caused_by(error),
        })
    })
}

/// `Thread.currentThread`, as a new handle. It works on any thread, whoever started it.
#[unsafe(no_mangle)]
pub extern "C" fn ht_thread_current(result: Option<&mut MaybeUninit<Box<ht_thread>>>) -> ht_status {
    answer(result, || Ok(ht_thread::boxed(hotthread::current())))
}

/// Another handle to the same thread.
#[unsafe(no_mangle)]
pub extern "C" fn ht_thread_clone(
    thread: Option<&ht_thread>,
    result: Option<&mut MaybeUninit<Box<ht_thread>>>,
) -> ht_status {
    answer(result, || Ok(ht_thread::boxed(required!(thread).0.clone())))
}

/// Frees a handle. The thread runs on. NULL is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn ht_thread_release(thread: Option<Box<ht_thread>>) {
    drop(thread);
}

/// `Thread.join`, with 0 for no timeout. `ht_thread_is_alive` then says whether the time ran out.
///
/// In order: `HT_ILLEGAL_ARGUMENT` for a negative time; `HT_OK` at once if the thread isn't alive,
/// whatever the caller's interrupt flag; `HT_INTERRUPTED`.
#[unsafe(no_mangle)]
pub extern "C" fn ht_thread_join(thread: Option<&ht_thread>, millis: i64) -> ht_status {
    call(|| {
        let thread = &required!(thread).0;
        Ok(match timeout(millis)? {
            Some(timeout) => thread.join_timeout(timeout).map(drop),
            None => thread.join(),
        }?)
    })
}

/// `Thread.interrupt`. The flag is kept if the thread is new or has ended.
#[unsafe(no_mangle)]
pub extern "C" fn ht_thread_interrupt(thread: Option<&ht_thread>) -> ht_status {
    hot_call(|| {
        required!(thread).0.interrupt();
        Ok(())
    })
}

/// `Thread.isInterrupted`, which leaves the flag as it is. `ht_interrupted` clears it.
#[unsafe(no_mangle)]
pub extern "C" fn ht_thread_is_interrupted(
    thread: Option<&ht_thread>,
    result: Option<&mut MaybeUninit<bool>>,
) -> ht_status {
    hot_call(|| write(result, || Ok(required!(thread).0.is_interrupted())))
}

/// `Thread.isAlive`.
#[unsafe(no_mangle)]
pub extern "C" fn ht_thread_is_alive(
    thread: Option<&ht_thread>,
    result: Option<&mut MaybeUninit<bool>>,
) -> ht_status {
    answer(result, || Ok(required!(thread).0.is_alive()))
}

/// `Thread.isDaemon`.
#[unsafe(no_mangle)]
pub extern "C" fn ht_thread_is_daemon(
    thread: Option<&ht_thread>,
    result: Option<&mut MaybeUninit<bool>>,
) -> ht_status {
    answer(result, || Ok(required!(thread).0.is_daemon()))
}

/// `Thread.getState`.
#[unsafe(no_mangle)]
pub extern "C" fn ht_thread_state(
    thread: Option<&ht_thread>,
    result: Option<&mut MaybeUninit<ht_state>>,
) -> ht_status {
    answer(result, || {
        Ok(match required!(thread).0.state() {
            ThreadState::New => ht_state::HT_NEW,
            ThreadState::Runnable => ht_state::HT_RUNNABLE,
            ThreadState::Blocked => ht_state::HT_BLOCKED,
            ThreadState::Waiting => ht_state::HT_WAITING,
            ThreadState::TimedWaiting => ht_state::HT_TIMED_WAITING,
            ThreadState::Terminated => ht_state::HT_TERMINATED,
        })
    })
}

/// `Thread.getId`: a number from 1 that is never reused. Compare these, not handles.
#[unsafe(no_mangle)]
pub extern "C" fn ht_thread_id(
    thread: Option<&ht_thread>,
    result: Option<&mut MaybeUninit<u64>>,
) -> ht_status {
    answer(result, || Ok(required!(thread).0.id().get()))
}

/// `Thread.getName`, for `ht_string_release`.
#[unsafe(no_mangle)]
pub extern "C" fn ht_thread_name(
    thread: Option<&ht_thread>,
    result: Option<&mut MaybeUninit<*mut c_char>>,
) -> ht_status {
    answer(result, || Ok(c_string(&required!(thread).0.name()).into_raw()))
}

/// `Thread.setName`, which renames the thread for the system's tools too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_thread_set_name(
    thread: Option<&ht_thread>,
    name: *const c_char,
) -> ht_status {
    call(|| {
        // SAFETY: by the crate's contract.
        let name = unsafe { text(name) };
        required!(thread).0.set_name(required!(name));
        Ok(())
    })
}

/// `Thread.getPriority`.
#[unsafe(no_mangle)]
pub extern "C" fn ht_thread_priority(
    thread: Option<&ht_thread>,
    result: Option<&mut MaybeUninit<i32>>,
) -> ht_status {
    answer(result, || Ok(required!(thread).0.priority().get().into()))
}

/// `Thread.setPriority`, capped by the thread's group. `HT_ILLEGAL_ARGUMENT` outside 1 to 10, even
/// for a thread that has ended. `HT_NOT_PERMITTED` if the system refuses, and then nothing changes.
#[unsafe(no_mangle)]
pub extern "C" fn ht_thread_set_priority(thread: Option<&ht_thread>, priority: i32) -> ht_status {
    call(|| Ok(required!(thread).0.set_priority(valid_priority(priority)?)?))
}

/// `Thread.getThreadGroup`, as a new handle, or NULL once the thread has ended.
#[unsafe(no_mangle)]
pub extern "C" fn ht_thread_group(
    thread: Option<&ht_thread>,
    result: Option<&mut MaybeUninit<Option<Box<ht_group>>>>,
) -> ht_status {
    answer(result, || Ok(required!(thread).0.group().map(ht_group::boxed)))
}
