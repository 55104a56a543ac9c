//! Configuring and creating threads.

use std::any::Any;
use std::borrow::Borrow;
use std::sync::Arc;
use std::{io, mem};

use super::handle::{Details, Role};
use super::join::Outcome;
use super::life::{Body, OnRefusal};
use super::panic::{self, PanicHandler};
use super::{Current, JoinHandle, Priority, Thread, ThreadGroup};

/// Runs `work` on a new thread, with the defaults of [`Builder`].
///
/// ```
/// assert_eq!(hotthread::spawn(|| 6 * 7).join().unwrap(), 42);
/// ```
///
/// # Panics
/// If the system refuses. [`Builder::spawn`] returns that as an error.
#[track_caller]
pub fn spawn<F, T>(work: F) -> JoinHandle<T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    Builder::new().spawn(work).expect("failed to spawn thread")
}

/// Settings for a new thread. Its group, priority and daemon status are by default those of the
/// thread that builds it.
///
/// ```
/// use hotthread::{Builder, Priority, ThreadState};
///
/// let indexer = Builder::new().name("indexer").priority(Priority::MIN).build(|| "done");
/// assert_eq!(indexer.thread().state(), ThreadState::New);
/// indexer.thread().start()?;
/// assert_eq!(indexer.join()?, "done");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "a builder does nothing until it spawns or builds"]
pub struct Builder {
    name: Option<String>,
    stack_size: Option<usize>,
    priority: Option<Priority>,
    daemon: Option<bool>,
    group: Option<ThreadGroup>,
    on_panic: Option<PanicHandler>,
}

impl Builder {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the thread. Panics and stack overflows are reported under this name.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Sets the size of the stack in bytes. The default is std's.
    pub fn stack_size(self, bytes: usize) -> Self {
        Self { stack_size: Some(bytes), ..self }
    }

    /// Sets the priority, or the group's maximum if that is lower. If the system refuses it, the
    /// thread doesn't start.
    pub fn priority(self, priority: Priority) -> Self {
        Self { priority: Some(priority), ..self }
    }

    /// Sets whether [`join_non_daemon`](crate::join_non_daemon) passes over the thread.
    pub fn daemon(self, daemon: bool) -> Self {
        Self { daemon: Some(daemon), ..self }
    }

    /// Puts the thread in `group`.
    pub fn group(self, group: impl Borrow<ThreadGroup>) -> Self {
        Self { group: Some(group.borrow().clone()), ..self }
    }

    /// Sets what runs if the thread panics, in place of its groups' handlers and the default one.
    ///
    /// A handler runs on the panicking thread, after std's panic hook and the unwinding. It is
    /// shown the payload, which then goes to the joiner. A panic in a handler is only reported.
    pub fn on_panic(
        self,
        handler: impl Fn(&Thread, &(dyn Any + Send)) + Send + Sync + 'static,
    ) -> Self {
        Self { on_panic: Some(PanicHandler::new(handler)), ..self }
    }

    /// Makes a thread that is [`New`](crate::ThreadState::New) until [`Thread::start`].
    #[must_use = "the thread does nothing until it is started"]
    pub fn build<F, T>(self, work: F) -> JoinHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        // SAFETY: nothing is borrowed.
        unsafe { self.build_unchecked(work, || ()) }
    }

    /// Makes a thread and starts it.
    ///
    /// # Errors
    /// If the system refuses the thread or its priority.
    pub fn spawn<F, T>(self, work: F) -> io::Result<JoinHandle<T>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.build(work).launched()
    }

    /// [`spawn`](Self::spawn), for work that borrows.
    ///
    /// # Errors
    /// If the system refuses the thread or its priority.
    ///
    /// # Safety
    /// All that `work` and its result borrow must outlive the thread. A join that is interrupted
    /// or times out does not show that the thread has ended.
    pub unsafe fn spawn_unchecked<F, T>(self, work: F) -> io::Result<JoinHandle<T>>
    where
        F: FnOnce() -> T + Send,
        T: Send,
    {
        // SAFETY: by the caller's promise; and a refused thread's work is dropped at once.
        unsafe { self.build_unchecked(work, || ()) }.launched()
    }

    /// The thread calls `note_panic` if `work` panics.
    ///
    /// # Safety
    /// All that the closures and the result borrow must last until the thread has ended, or its
    /// body has been dropped.
    pub(super) unsafe fn build_unchecked<'a, T: Send + 'a>(
        self,
        work: impl FnOnce() -> T + Send + 'a,
        note_panic: impl FnOnce() + Send + 'a,
    ) -> JoinHandle<T> {
        let outcome = Outcome::new();
        let theirs = Arc::clone(&outcome);
        let body: Box<dyn FnOnce() + Send + 'a> = Box::new(move || {
            theirs.replace(Some(panic::run_with_handlers(work).inspect_err(|_| note_panic())));
            // With no handle left, this drops the result.
            panic::contain(|| drop(theirs));
        });
        // SAFETY: only the lifetime changes, and the caller vouches for that.
        let body = unsafe { mem::transmute::<Box<dyn FnOnce() + Send + 'a>, Body>(body) };
        JoinHandle { thread: self.into_thread(body), outcome }
    }

    fn into_thread(self, body: Body) -> Thread {
        let creator = Current::get().thread();
        let group = self.group.unwrap_or_else(ThreadGroup::of_caller);
        let priority =
            self.priority.unwrap_or_else(|| creator.priority()).min(group.max_priority());
        let role =
            if self.daemon.unwrap_or(creator.is_daemon()) { Role::Daemon } else { Role::User };
        let details = Details {
            on_panic: self.on_panic,
            stack_size: self.stack_size,
            body: Some(body),
            ..Details::new(self.name, group, priority)
        };
        Thread::new(role, details)
    }
}

impl<T> JoinHandle<T> {
    /// Starts a thread that nobody else has a handle to. If that fails, its work has been dropped.
    pub(super) fn launched(self) -> io::Result<Self> {
        self.thread.launch(OnRefusal::DropBody)?;
        Ok(self)
    }
}
