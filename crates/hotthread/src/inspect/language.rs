//! What a language runtime adds to dumps.

use std::borrow::Cow;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Weak};

use super::Frame;
use crate::Thread;
use crate::thread::Current;
use crate::thread::registry::{self, Guarded};

/// Tells dumps about a language's own frames and locks. See [`add_language`].
///
/// It is called on the inspecting thread, which holds no lock of this library's, while the other
/// threads run. It must not wait without limit for a thread or a lock, as those may be deadlocked.
/// A panic counts as having nothing to say.
pub trait Language: Send + Sync {
    /// The thread's frames in this language, innermost first. None if it isn't this runtime's.
    fn frames(&self, thread: &Thread) -> Vec<Frame> {
        let _ = thread;
        Vec::new()
    }

    /// The name of the class whose object has its lock at this address, if that is this runtime's.
    /// The object may have been freed since, so the address must be checked before it is followed.
    fn lock_name(&self, address: usize) -> Option<String> {
        let _ = address;
        None
    }
}

static LANGUAGES: Guarded<Vec<Weak<dyn Language>>> = Guarded::new(Vec::new());

/// Has every later snapshot consult `language`, for as long as the caller keeps that alive.
///
/// ```
/// use hotthread::Thread;
/// use hotthread::inspect::{self, Frame, Language};
/// use std::sync::Arc;
///
/// struct Interpreter;
///
/// impl Language for Interpreter {
///     fn frames(&self, _: &Thread) -> Vec<Frame> {
///         vec![Frame::new("Bank.transfer").at("Bank.java", 12)]
///     }
/// }
///
/// let interpreter = Arc::new(Interpreter);
/// inspect::add_language(&interpreter);
/// assert!(inspect::snapshot().to_string().contains("\tat Bank.transfer(Bank.java:12)\n"));
/// ```
pub fn add_language(language: &Arc<impl Language + 'static>) {
    // Adoption installs the handlers that keep a fork from inheriting the lock.
    Current::get();
    let mut registry = registry::lock();
    let languages = LANGUAGES.get_mut(&mut registry);
    languages.retain(|language| language.strong_count() > 0);
    languages.push(Arc::downgrade(language) as _);
}

/// The languages that were there when an inspection began.
pub(super) struct Languages(Vec<Arc<dyn Language>>);

impl Languages {
    pub(super) fn get() -> Self {
        Self(LANGUAGES.get(&registry::lock()).iter().filter_map(Weak::upgrade).collect())
    }

    pub(super) fn frames(&self, thread: &Thread) -> Vec<Frame> {
        self.0.iter().flat_map(|language| guarded(|| language.frames(thread))).collect()
    }

    pub(super) fn lock_name(&self, address: usize) -> Option<Cow<'static, str>> {
        self.0.iter().find_map(|language| guarded(|| language.lock_name(address))).map(Cow::Owned)
    }
}

fn guarded<T: Default>(call: impl FnOnce() -> T) -> T {
    panic::catch_unwind(AssertUnwindSafe(call)).unwrap_or_default()
}

impl Frame {
    /// A frame of this function, with nothing else known.
    #[must_use]
    pub fn new(function: impl Into<Arc<str>>) -> Self {
        Self { function: Some(function.into()), ..Self::default() }
    }

    /// The frame, at this place in the source.
    #[must_use]
    pub fn at(self, file: impl Into<Arc<str>>, line: u32) -> Self {
        Self { file: Some(file.into()), line: Some(line), ..self }
    }
}
