//! The tree of thread groups.

use std::any::Any;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{fmt, iter};

use super::handle::Role;
use super::panic::PanicHandler;
use super::registry::{self, Guarded, Registry};
use super::{Current, Interrupted, Priority, Thread, ThreadId, Waited};
use crate::sys::Moment;
use crate::sys::shim::{OnceLock, global};

/// A named set of threads and other groups. Clones refer to the same group.
///
/// The root is `system`. Its child `main` has the threads that this library didn't start. A group
/// lasts as long as a handle, a thread or a subgroup refers to it.
///
/// ```
/// use hotthread::{Builder, ThreadGroup};
///
/// let workers = ThreadGroup::new("workers");
/// for _ in 0..4 {
///     Builder::new().group(&workers).spawn(|| hotthread::sleep(std::time::Duration::MAX))?;
/// }
/// assert_eq!(workers.active_count(), 4);
/// workers.interrupt();
/// workers.join()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct ThreadGroup(Arc<Group>);

struct Group {
    name: String,
    parent: Option<ThreadGroup>,
    contents: Guarded<Contents>,
}

struct Contents {
    max_priority: Priority,
    on_panic: Option<PanicHandler>,
    /// Those that are alive.
    threads: BTreeMap<ThreadId, Thread>,
    subgroups: Vec<Weak<Group>>,
}

impl ThreadGroup {
    /// Makes a subgroup of the calling thread's group.
    #[must_use]
    pub fn new(name: impl Into<String>) -> Self {
        Self::of_caller().subgroup(name)
    }

    /// Makes a subgroup of this one, with the same maximum priority.
    #[must_use]
    pub fn subgroup(&self, name: impl Into<String>) -> Self {
        let name = name.into();
        let mut registry = registry::lock();
        let group = Self::unlisted(name, Some(self.clone()), self.max_priority_in(&registry));
        let subgroups = &mut self.0.contents.get_mut(&mut registry).subgroups;
        prune_when_full(subgroups, |subgroup| subgroup.strong_count() > 0);
        subgroups.push(Arc::downgrade(&group.0));
        group
    }

    /// The group `system`, which contains all others.
    #[must_use]
    pub fn root() -> Self {
        Self::main().parent().expect("main is below the root")
    }

    /// The group's name.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The group above this one, unless this is the root.
    #[must_use]
    pub fn parent(&self) -> Option<Self> {
        self.0.parent.clone()
    }

    /// Whether `other` is this group or is anywhere below it.
    #[must_use]
    pub fn parent_of(&self, other: &Self) -> bool {
        other.ancestry().any(|group| group == self)
    }

    /// The highest priority that a thread of this group can be given.
    #[must_use]
    pub fn max_priority(&self) -> Priority {
        self.max_priority_in(&registry::lock())
    }

    /// Sets the maximum of this group and of all below it, but no higher than its parent's.
    /// Existing threads keep their priority.
    pub fn set_max_priority(&self, priority: Priority) {
        self.with_tree(|tree, registry| {
            let cap = self.0.parent.as_ref().map_or(priority, |p| p.max_priority_in(registry));
            for group in tree {
                group.0.contents.get_mut(registry).max_priority = priority.min(cap);
            }
        });
    }

    /// Sets what runs when a thread in or below this group panics, unless that thread or a nearer
    /// group has a handler. See [`Builder::on_panic`](crate::Builder::on_panic).
    pub fn on_panic(&self, handler: impl Fn(&Thread, &(dyn Any + Send)) + Send + Sync + 'static) {
        let handler = PanicHandler::new(handler);
        let _dropped_unlocked =
            self.0.contents.get_mut(&mut registry::lock()).on_panic.replace(handler);
    }

    /// The number of live threads in and below this group.
    #[must_use]
    pub fn active_count(&self) -> usize {
        self.with_tree(|tree, registry| {
            tree.iter().map(|group| group.0.contents.get(registry).threads.len()).sum()
        })
    }

    /// The live threads in and below this group: its own, oldest first, then each subgroup's.
    #[must_use]
    pub fn threads(&self) -> Vec<Thread> {
        self.with_tree(|tree, registry| {
            let members = tree.iter().map(|group| &group.0.contents.get(registry).threads);
            members.flat_map(BTreeMap::values).cloned().collect()
        })
    }

    /// The number of groups below this one.
    #[must_use]
    pub fn active_group_count(&self) -> usize {
        self.with_tree(|tree, _| tree.len() - 1)
    }

    /// The groups below this one, each before its own subgroups.
    #[must_use]
    pub fn groups(&self) -> Vec<Self> {
        self.with_tree(|tree, _| tree[1..].to_vec())
    }

    /// Interrupts each live thread in and below this group.
    pub fn interrupt(&self) {
        self.threads().iter().for_each(Thread::interrupt);
    }

    /// Waits until no thread but the caller is alive in or below this group.
    ///
    /// # Errors
    /// If the caller is interrupted while there is such a thread.
    pub fn join(&self) -> Result<(), Interrupted> {
        self.join_those(Moment::NEVER, |_| true).map(drop)
    }

    /// [`join`](Self::join) for at most `timeout`.
    ///
    /// # Errors
    /// If the caller is interrupted while there is a thread to wait for.
    pub fn join_timeout(&self, timeout: Duration) -> Result<Waited, Interrupted> {
        self.join_those(Moment::after(timeout), |_| true)
    }

    /// [`join`](Self::join) until `deadline` at the latest.
    ///
    /// # Errors
    /// If the caller is interrupted while there is a thread to wait for.
    pub fn join_until(&self, deadline: Instant) -> Result<Waited, Interrupted> {
        self.join_those(Moment::at(deadline), |_| true)
    }

    fn join_those(
        &self,
        deadline: Moment,
        counts: fn(&Thread) -> bool,
    ) -> Result<Waited, Interrupted> {
        let caller = Current::get().thread().id();
        // Those that we wait for may start others.
        loop {
            let mut threads = self.threads();
            threads.retain(|thread| thread.id() != caller && counts(thread));
            if threads.is_empty() {
                return Ok(Waited::IN_TIME);
            }
            for thread in threads {
                if thread.join_by(deadline)?.timed_out() {
                    return Ok(Waited::TIMED_OUT);
                }
            }
        }
    }

    pub(super) fn main() -> Self {
        global! {
            static MAIN: OnceLock<ThreadGroup> = OnceLock::new();
        }
        let make = || Self::unlisted("system".into(), None, Priority::MAX).subgroup("main");
        MAIN.get_or_init(make).clone()
    }

    pub(super) fn of_caller() -> Self {
        Current::get().thread().group().unwrap_or_else(Self::main)
    }

    pub(super) fn max_priority_in(&self, registry: &Registry) -> Priority {
        self.0.contents.get(registry).max_priority
    }

    pub(super) fn nearest_panic_handler(&self, registry: &Registry) -> Option<PanicHandler> {
        self.ancestry().find_map(|group| group.0.contents.get(registry).on_panic.clone())
    }

    pub(super) fn add(&self, thread: &Thread, registry: &mut Registry) {
        self.0.contents.get_mut(registry).threads.insert(thread.id(), thread.clone());
    }

    pub(super) fn remove(&self, thread: &Thread, registry: &mut Registry) {
        self.0.contents.get_mut(registry).threads.remove(&thread.id());
    }

    fn unlisted(name: String, parent: Option<Self>, max_priority: Priority) -> Self {
        let (threads, subgroups) = Default::default();
        let contents = Guarded::new(Contents { max_priority, on_panic: None, threads, subgroups });
        Self(Arc::new(Group { name, parent, contents }))
    }

    fn ancestry(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |group| group.0.parent.as_ref())
    }

    /// Shows this group and all below it, in preorder, under the registry lock.
    fn with_tree<R>(&self, visit: impl FnOnce(&[Self], &mut Registry) -> R) -> R {
        // Declared before the lock, and so dropped after it: these may be the last handles.
        let (mut tree, mut unvisited) = (Vec::new(), vec![self.clone()]);
        let mut registry = registry::lock();
        while let Some(group) = unvisited.pop() {
            let subgroups = &group.0.contents.get(&registry).subgroups;
            unvisited.extend(subgroups.iter().rev().filter_map(Weak::upgrade).map(Self));
            tree.push(group);
        }
        visit(&tree, &mut registry)
    }
}

/// Waits until every thread that this library started has ended, apart from daemons and the
/// caller. A JVM does this after `main`; a Rust process exits unless `main` calls it.
///
/// ```
/// use hotthread::Builder;
///
/// let worker = hotthread::spawn(|| println!("saved"));
/// Builder::new().daemon(true).spawn(hotthread::park)?;
/// hotthread::join_non_daemon()?;
/// assert!(!worker.thread().is_alive());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If the caller is interrupted while there is such a thread.
pub fn join_non_daemon() -> Result<(), Interrupted> {
    ThreadGroup::root().join_those(Moment::NEVER, |thread| thread.role() == Role::User).map(drop)
}

/// Called before each push, this keeps a list in proportion to its live items, in amortised
/// constant time.
pub(super) fn prune_when_full<T>(items: &mut Vec<T>, is_live: impl FnMut(&T) -> bool) {
    if items.len() == items.capacity() {
        items.retain(is_live);
        items.reserve(items.len());
    }
}

impl Drop for Group {
    /// A loop, as recursion would overflow the stack on a long chain of groups.
    fn drop(&mut self) {
        let mut parent = self.parent.take();
        while let Some(mut group) = parent.and_then(|parent| Arc::into_inner(parent.0)) {
            parent = group.parent.take();
        }
    }
}

impl PartialEq for ThreadGroup {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for ThreadGroup {}

impl Hash for ThreadGroup {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        Arc::as_ptr(&self.0).hash(hasher);
    }
}

impl fmt::Debug for ThreadGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadGroup")
            .field("name", &self.name())
            .field("max_priority", &self.max_priority())
            .finish_non_exhaustive()
    }
}
