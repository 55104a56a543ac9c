//! How a thread starts, is adopted, and ends.
//!
//! A starter gives the thread its record and lists it in its group before it asks the system, so
//! the thread is alive when `start` returns. A refusal undoes all of that.

use std::error::Error;
use std::sync::Once;
use std::{fmt, io, panic};

use super::current::Local;
use super::door::{Door, Patience};
use super::events::{self, Event};
use super::handle::{Details, Life, Role};
use super::reason::Reason;
use super::record::{OutOfRecords, Record};
use super::registry::{self, Registry};
use super::status::Activity;
use super::{Current, Priority, Thread, ThreadGroup, fork, queue};
use crate::options::Options;
use crate::sys::{self, OsThread, fence};

/// What a thread runs. It must not unwind.
pub(super) type Body = Box<dyn FnOnce() + Send>;

/// How far the system's thread has got.
pub(super) enum Launch {
    /// There is none, yet or any more.
    Idle,
    /// It was asked for, and hasn't reported.
    Pending,
    Running(OsThread),
    /// It couldn't get its priority, and has left the rest to its starter.
    Refused(io::Error),
}

/// What becomes of a thread's body if the system refuses the thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnRefusal {
    KeepBody,
    /// Nobody can start it later, when what it borrows may be gone.
    DropBody,
}

/// Why [`Thread::start`] failed.
#[derive(Debug)]
#[non_exhaustive]
pub enum StartError {
    /// The thread is running or has ended.
    AlreadyStarted,
    /// The system refused the thread, or its priority. It is still new, and can be started later.
    Refused(io::Error),
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AlreadyStarted => f.write_str("the thread was started before"),
            Self::Refused(cause) => write!(f, "the thread could not be started: {cause}"),
        }
    }
}

impl Error for StartError {}

impl From<StartError> for io::Error {
    fn from(error: StartError) -> Self {
        match error {
            StartError::AlreadyStarted => Self::new(io::ErrorKind::InvalidInput, error),
            StartError::Refused(cause) => cause,
        }
    }
}

impl Thread {
    /// Starts a thread that came from [`Builder::build`](crate::Builder::build).
    ///
    /// # Errors
    /// If it was started before, or the system refuses.
    pub fn start(&self) -> Result<(), StartError> {
        self.launch(OnRefusal::KeepBody)
    }

    pub(super) fn launch(&self, on_refusal: OnRefusal) -> Result<(), StartError> {
        let starter = Current::get().thread();
        let mut registry = self.lock_when_launched();
        let details = self.details().get(&registry);
        if self.life() != Life::New || details.body.is_none() {
            return Err(StartError::AlreadyStarted);
        }
        let (name, stack_size) = (details.name.clone(), details.stack_size);
        let starters = starter.details().get(&registry).priority;
        let priority = Some(details.priority).filter(|priority| !priority.comes_free(starters));
        let record = match self.enlist(Launch::Pending, &mut registry) {
            Ok(record) => record,
            Err(full) => return Err(self.refuse(io::Error::other(full), on_refusal, registry)),
        };
        drop(registry);

        let thread = self.clone();
        let refusal = match sys::spawn(&name, stack_size, move || thread.run(record, priority)) {
            Ok(()) => priority.and_then(|_| self.await_priority()),
            Err(refusal) => Some(refusal),
        };
        let Some(refusal) = refusal else { return Ok(()) };
        let mut registry = registry::lock();
        self.delist(Life::New, &mut registry);
        record.give_back(&mut registry);
        Err(self.refuse(refusal, on_refusal, registry))
    }

    /// Locks the registry at a time when no start of this thread is under way.
    pub(super) fn lock_when_launched(&self) -> Registry {
        self.lock_when(|launch| matches!(launch, Launch::Idle | Launch::Running(_)))
    }

    fn lock_when(&self, is_reached: fn(&Launch) -> bool) -> Registry {
        let lock_if_reached = || {
            Some(registry::lock())
                .filter(|registry| is_reached(&self.details().get(registry).launch))
        };
        loop {
            if let Some(registry) = lock_if_reached() {
                return registry;
            }
            let door =
                Door::open(Current::get(), Reason::plain(Activity::Running), Patience::ENDLESS);
            let _ = queue::wait_until(&door, self.launch_key(), || lock_if_reached().is_some());
        }
    }

    /// Gives the system's refusal of the new thread's priority, if there is one.
    fn await_priority(&self) -> Option<io::Error> {
        let mut registry = self.lock_when(|launch| !matches!(launch, Launch::Pending));
        let launch = &mut self.details().get_mut(&mut registry).launch;
        match std::mem::replace(launch, Launch::Pending) {
            Launch::Refused(refusal) => Some(refusal),
            other => {
                *launch = other;
                None
            }
        }
    }

    fn refuse(
        &self,
        cause: io::Error,
        on_refusal: OnRefusal,
        mut registry: Registry,
    ) -> StartError {
        let body = &mut self.details().get_mut(&mut registry).body;
        let _dropped_unlocked = body.take_if(|_| on_refusal == OnRefusal::DropBody);
        drop(registry);
        queue::wake_all(self.launch_key());
        queue::wake_all(self.end_key());
        events::emit(Event::StartFailed { thread: self, error: &cause });
        StartError::Refused(cause)
    }

    /// The new thread's first and last function.
    fn run(self, record: &'static Record, priority: Option<Priority>) {
        let os_thread = OsThread::current();
        let applied = priority.map_or(Ok(()), |priority| priority.apply_to(os_thread));
        let mut registry = registry::lock();
        let details = self.details().get_mut(&mut registry);
        let body = details.body.take_if(|_| applied.is_ok());
        details.launch = applied.map_or_else(Launch::Refused, |()| Launch::Running(os_thread));
        drop(registry);
        queue::wake_all(self.launch_key());
        if let Some(body) = body {
            self.move_in(record);
            body();
        }
    }

    fn move_in(self, record: &'static Record) {
        Current::install(self, record);
        sys::at_thread_exit(finish);
    }

    fn enlist(
        &self,
        launch: Launch,
        registry: &mut Registry,
    ) -> Result<&'static Record, OutOfRecords> {
        let record = Record::take(registry)?;
        *record.user.get_mut(registry) = Some(self.clone());
        let details = self.details().get_mut(registry);
        details.launch = launch;
        details.started = sys::Moment::now();
        if let Some(group) = details.group.clone() {
            group.add(self, registry);
        }
        self.set_life(Life::Alive(record.index), registry);
        Ok(record)
    }

    fn delist(&self, life: Life, registry: &mut Registry) {
        let details = self.details().get_mut(registry);
        details.launch = Launch::Idle;
        if let Some(group) = details.group.clone() {
            group.remove(self, registry);
        }
        self.set_life(life, registry);
    }

    /// Makes the thread `Terminated`. Returns its group, which must not be dropped under the lock.
    #[must_use]
    pub(super) fn end(&self, registry: &mut Registry) -> Option<ThreadGroup> {
        self.delist(Life::Ended, registry);
        self.details().get_mut(registry).group.take()
    }
}

/// Where a thread without a record stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Adoption {
    Possible,
    UnderWay,
    /// It has ended once already, and std no longer knows it.
    Late,
}

/// Gives the calling thread, which someone else started, a handle and a record.
#[cold]
#[inline(never)]
pub(super) fn adopt(local: &Local) -> &'static Record {
    let name = match local.adoption.replace(Adoption::UnderWay) {
        // std panics if it is asked in a destructor that runs after its own.
        Adoption::Possible => {
            panic::catch_unwind(|| std::thread::current().name().map(str::to_owned)).unwrap_or(None)
        }
        Adoption::Late => None,
        Adoption::UnderWay => sys::die(format_args!("a global allocator can't use this library")),
    };
    prepare_process();
    let os_thread = OsThread::current();
    let details = Details::new(name, ThreadGroup::main(), Priority::of(os_thread));
    let thread = Thread::new(Role::Adopted, details);
    let enlisted = thread.enlist(Launch::Running(os_thread), &mut registry::lock());
    let record = enlisted.unwrap_or_else(|full| sys::die(format_args!("{full}")));
    thread.move_in(record);
    Options::start_services();
    record
}

fn prepare_process() {
    static PREPARED: Once = Once::new();
    PREPARED.call_once(|| {
        // Reading the options may forbid the fence.
        let _ = Options::current();
        fence::enable_if_quick();
        fork::install_handlers();
    });
}

/// Runs on each thread with a record, after its thread-local destructors.
fn finish() {
    let Some(me) = Current::existing() else { return };
    let (thread, record) = (me.thread().clone(), me.record());
    me.detach_all();
    me.trim_spill();
    let mut registry = registry::lock();
    let group = thread.end(&mut registry);
    // A record that lists a lock stays with its thread for ever, so that nobody inherits the lock.
    if record.held.list(&registry).next().is_none() {
        me.local().adoption.set(Adoption::Late);
        me.uninstall();
        record.give_back(&mut registry);
    }
    drop(registry);
    queue::wake_all(thread.end_key());
    // It may be the last handle, and own a panic handler of the user's.
    super::panic::contain(|| drop(group));
}
