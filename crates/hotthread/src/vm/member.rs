//! A thread's place in a runtime.

use std::any::Any;
use std::fmt;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicUsize};
use std::sync::{Arc, OnceLock};

use super::{Mutator, Runtime};
use crate::thread::gate::{Attachment, Gate};
use crate::thread::panic::contain;
use crate::thread::registry::{self, Registry};
use crate::thread::{Current, Thread};

pub(super) struct Place {
    pub(super) gate: Gate,
    /// How deeply the thread is in native code. Only it touches this and the next three.
    pub(super) native_depth: AtomicUsize,
    /// The number of its `Mutator`s.
    pub(super) handles: AtomicUsize,
    /// Whether the thread's one flag hook is this runtime's.
    pub(super) owns_flag: AtomicBool,
    /// The same for its state hook.
    pub(super) owns_observer: AtomicBool,
    /// A compiler's copy of the poll byte. Read and written under the registry lock.
    poll_copy: AtomicPtr<AtomicU8>,
    pub(super) runtime: Runtime,
    pub(super) number: u64,
    pub(super) thread: OnceLock<Thread>,
    data: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Place {
    pub(super) fn arm(&self) {
        self.gate.arm();
        self.copy_poll_byte();
    }

    pub(super) fn disarm(&self) {
        self.gate.disarm();
        self.copy_poll_byte();
    }

    /// # Safety
    /// `byte` is null, or is valid until it is replaced or the thread detaches.
    pub(super) unsafe fn set_poll_copy(&self, byte: *const AtomicU8) {
        let _registry = registry::lock();
        self.poll_copy.store(byte.cast_mut(), Relaxed);
        self.copy_poll_byte();
    }

    fn copy_poll_byte(&self) {
        // SAFETY: it is valid until it is replaced, which needs the registry lock that we hold.
        if let Some(byte) = unsafe { self.poll_copy.load(Relaxed).as_ref() } {
            byte.store(self.gate.seems_armed().into(), Release);
        }
    }

    pub(super) fn is_listed(&self) -> bool {
        self.runtime.0.roll.get(&registry::lock()).members.contains_key(&self.number)
    }

    /// The caller has a reference of its own, so no data of the runtime's is dropped under the lock.
    pub(super) fn strike_off(&self, registry: &mut Registry) {
        self.poll_copy.store(std::ptr::null_mut(), Relaxed);
        let roll = self.runtime.0.roll.get_mut(registry);
        roll.members.remove(&self.number);
        roll.awake.remove(&self.number);
        self.thread.get().and_then(|thread| roll.by_thread.remove(&thread.id()));
        if let Some(record) = self.gate.record().filter(|record| record.held.has_any(registry)) {
            record.held.stay_movable();
            let mut departed = std::mem::take(&mut self.runtime.0.roll.get_mut(registry).departed);
            departed.retain(|other| other.index != record.index && other.held.has_any(registry));
            departed.push(record);
            self.runtime.0.roll.get_mut(registry).departed = departed;
        }
    }

    fn is_wanted_for_handshake(&self) -> bool {
        self.gate.seems_armed() && self.runtime.0.roll.get(&registry::lock()).stopper.is_none()
    }
}

impl Attachment for Place {
    fn gate(&self) -> &Gate {
        &self.gate
    }

    fn end_dormancy(self: Arc<Self>) {
        let mut registry = registry::lock();
        let roll = self.runtime.0.roll.get_mut(&mut registry);
        if roll.is_dormant(&self) {
            roll.awake.insert(self.number, Arc::clone(&self));
            if roll.stopper.is_none() && roll.partner != Some(self.number) {
                self.disarm();
                self.gate.release();
            }
        }
    }

    fn detach(self: Arc<Self>) {
        let me = Current::get();
        if self.owns_flag.swap(false, Relaxed) {
            // SAFETY: there is no new hook.
            unsafe { me.set_flag_hook(None) };
        }
        if self.owns_observer.swap(false, Relaxed) {
            // SAFETY: the same.
            unsafe { me.set_state_hook(None) };
        }
        // While the thread runs no stop can be complete, so none sees it half gone.
        self.gate.leave_native();
        // A stop is as well served by the thread's going, but a handshake would come to nothing.
        if self.is_wanted_for_handshake() {
            self.gate.stop();
        }
        self.strike_off(&mut registry::lock());
        me.detach(&self.gate);
        contain(|| drop(self));
    }
}

/// A thread that is attached to a [`Runtime`], or is registered to be.
#[derive(Clone)]
pub struct Member(pub(super) Arc<Place>);

impl Member {
    /// The thread, unless it is yet to attach.
    #[must_use]
    pub fn thread(&self) -> Option<&Thread> {
        self.0.thread.get()
    }

    /// Hangs the runtime's own data on the thread, such as its roots or its allocation buffer.
    ///
    /// A stop or a handshake is ordered after all that the thread did before it and before all
    /// that it does afterwards, so atomics in the data can be `Relaxed`.
    ///
    /// # Errors
    /// If it has data already. `data` is then given back.
    pub fn set_data<T: Any + Send + Sync>(&self, data: T) -> Result<&T, T> {
        let mut unused = Some(data);
        let stored = self.0.data.get_or_init(|| Box::new(unused.take().expect("it runs once")));
        unused.map_or_else(|| Ok(stored.downcast_ref().expect("it was just stored")), Err)
    }

    /// The data, if there is any and it is a `T`.
    #[inline]
    #[must_use]
    pub fn data<T: Any>(&self) -> Option<&T> {
        self.0.data.get()?.downcast_ref()
    }
}

impl PartialEq for Member {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Member {}

impl fmt::Debug for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Member").field(&self.thread()).finish()
    }
}

/// A place in a [`Runtime`] for a thread that is yet to attach. It is safe until then, and dropping
/// it gives the place up.
#[derive(Debug)]
#[must_use = "the place is given up as soon as this is dropped"]
pub struct Registration(Member);

impl Registration {
    pub(super) fn new(runtime: &Runtime) -> Self {
        let gate = Gate::new();
        let mut registry = registry::lock();
        let roll = runtime.0.roll.get_mut(&mut registry);
        roll.last_number += 1;
        let place = Arc::new(Place {
            gate,
            native_depth: 0.into(),
            handles: 0.into(),
            owns_flag: false.into(),
            owns_observer: false.into(),
            poll_copy: AtomicPtr::default(),
            runtime: runtime.clone(),
            number: roll.last_number,
            thread: OnceLock::new(),
            data: OnceLock::new(),
        });
        if roll.stopper.is_some() {
            place.arm();
        }
        roll.members.insert(place.number, Arc::clone(&place));
        roll.awake.insert(place.number, Arc::clone(&place));
        Self(Member(place))
    }

    /// The member that the thread will be.
    #[must_use]
    pub fn member(&self) -> &Member {
        &self.0
    }

    /// Attaches the calling thread in this place. It waits first if another has stopped the world.
    ///
    /// # Panics
    /// If the thread is attached to the runtime already.
    #[must_use = "the thread is detached as soon as this is dropped"]
    #[track_caller]
    pub fn attach(self) -> Mutator {
        let (me, place) = (Current::get(), &self.0.0);
        assert!(
            place.runtime.mutator().is_none(),
            "the thread is attached to this runtime already"
        );
        let thread = place.thread.get_or_init(|| me.thread().clone());
        let mut registry = registry::lock();
        let roll = place.runtime.0.roll.get_mut(&mut registry);
        roll.by_thread.insert(thread.id(), Arc::clone(place));
        if roll.stopper == Some(thread.id()) {
            place.disarm();
        }
        place.gate.assign(me.record());
        drop(registry);
        me.attach(Arc::clone(place) as _);
        Mutator::new(Arc::clone(place))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if self.0.thread().is_none() {
            self.0.0.strike_off(&mut registry::lock());
        }
    }
}
