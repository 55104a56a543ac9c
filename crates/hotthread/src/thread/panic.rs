//! What happens when a thread panics: its handlers, and the payload that a joiner gets.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe, RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::{fmt, mem};

use super::events::{self, Event};
use super::registry::{self, Guarded};
use super::{Thread, current};
use crate::sys::shim::global;

type HandlerFn = dyn Fn(&Thread, &(dyn Any + Send)) + Send + Sync;

#[derive(Clone)]
pub(super) struct PanicHandler(Arc<HandlerFn>);

impl PanicHandler {
    pub(super) fn new(
        handler: impl Fn(&Thread, &(dyn Any + Send)) + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(handler))
    }
}

// A handler is only ever called on a thread that is about to end.
impl UnwindSafe for PanicHandler {}
impl RefUnwindSafe for PanicHandler {}

impl fmt::Debug for PanicHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PanicHandler")
    }
}

global! {
    static DEFAULT: Guarded<Option<PanicHandler>> = Guarded::new(None);
}

/// Sets what runs when a thread panics and neither it nor any of its groups has a handler. See
/// [`Builder::on_panic`](crate::Builder::on_panic).
///
/// ```
/// hotthread::set_default_panic_handler(|thread, _| eprintln!("{} has failed", thread.name()));
/// assert!(hotthread::spawn(|| panic!("no disk")).join().is_err());
/// ```
pub fn set_default_panic_handler(
    handler: impl Fn(&Thread, &(dyn Any + Send)) + Send + Sync + 'static,
) {
    let handler = PanicHandler::new(handler);
    let _dropped_unlocked = DEFAULT.get_mut(&mut registry::lock()).replace(handler);
}

/// Undoes [`set_default_panic_handler`].
pub fn clear_default_panic_handler() {
    let _dropped_unlocked = DEFAULT.get_mut(&mut registry::lock()).take();
}

/// Runs the calling thread's work, and the nearest handler if that panics.
pub(super) fn run_with_handlers<T>(work: impl FnOnce() -> T) -> Result<T, Panic> {
    events::emit(Event::ThreadStart);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    events::emit(Event::ThreadEnd);
    let thread = current();
    let mut registry = registry::lock();
    // Taken in any case, as it may own a handle to its own thread.
    let own = thread.details().get_mut(&mut registry).on_panic.take();
    let inherited = || {
        let group = thread.details().get(&registry).group.as_ref()?;
        group.nearest_panic_handler(&registry).or_else(|| DEFAULT.get(&registry).clone())
    };
    let handler = own.or_else(|| result.is_err().then(inherited)?);
    drop(registry);
    contain(|| {
        if let (Some(handler), Err(payload)) = (handler, &result) {
            handler.0(&thread, &**payload);
        }
    });
    result.map_err(Panic)
}

/// Runs users' code where nothing may unwind. The panic hook has reported any panic.
pub(crate) fn contain(work: impl FnOnce()) {
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(work)) {
        // Even a payload's destructor can panic.
        panic::catch_unwind(AssertUnwindSafe(|| drop(payload))).unwrap_or_else(mem::forget);
    }
}

/// The value with which a thread panicked.
pub struct Panic(Box<dyn Any + Send>);

// SAFETY: through `&Panic` the payload is reached only as a type that is `Sync`.
unsafe impl Sync for Panic {}

impl Panic {
    /// The text that was given to `panic!`, unless the payload is something else.
    #[must_use]
    pub fn message(&self) -> Option<&str> {
        self.downcast_ref().copied().or_else(|| self.downcast_ref().map(String::as_str))
    }

    /// The payload, if it is a `T`.
    #[must_use]
    pub fn downcast_ref<T: Any + Sync>(&self) -> Option<&T> {
        self.0.downcast_ref()
    }

    /// The payload, as std's `join` gives it.
    #[must_use]
    pub fn into_payload(self) -> Box<dyn Any + Send> {
        self.0
    }

    /// Continues the panic on the calling thread.
    pub fn resume(self) -> ! {
        panic::resume_unwind(self.0)
    }

    pub(super) fn of_vanished_thread() -> Self {
        Self(Box::new("the thread vanished before it had a result, as in a fork"))
    }
}

impl fmt::Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message() {
            Some(message) => message.fmt(f),
            None => self.0.fmt(f),
        }
    }
}
