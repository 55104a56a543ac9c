//! The runtime: objects with a monitor in their header, roots, and a copying collector.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};
use std::time::Duration;

use hotthread::vm::{self, InterruptFlag, Member, Mutator, Registration, Runtime, Stopped};
use hotthread::{Monitor, RawMonitor, WaitError, Waited};

/// Every object has the same fields. Zeroed memory is a new one.
#[repr(C)]
pub struct Object {
    /// First, so that a monitor's address is its object's.
    pub monitor: RawMonitor,
    /// Of a thread's object, like `threadStatus` and `interrupted` in `java.lang.Thread`.
    pub state: AtomicU32,
    is_interrupted: AtomicBool,
    pub value: AtomicU64,
    pub link: Slot,
    /// Its copy, during a collection.
    forwarding: Slot,
}

/// A place for a reference, which the collector updates.
#[derive(Default)]
pub struct Slot(AtomicPtr<Object>);

impl Slot {
    pub fn set(&self, object: &Object) {
        self.0.store(ptr::from_ref(object).cast_mut(), Release);
    }

    /// # Safety
    /// The slot is a root or a field, and no collection begins while the result is in use.
    unsafe fn follow<'a>(&self) -> &'a Object {
        // SAFETY: by the caller's promise it is up to date, and stays so.
        unsafe { self.0.load(Acquire).as_ref() }.expect("the slot has been set")
    }
}

/// Names a slot that every thread can reach.
#[derive(Clone, Copy)]
pub struct Global(pub usize);

/// A thread's own roots, which hang on its `Member`.
#[derive(Default)]
struct Roots {
    thread_object: Slot,
}

fn roots(member: &Member) -> &Roots {
    member.data().expect("`Context::register` gives each member its roots")
}

/// Memory for objects. Each collection makes a new one and frees the old.
struct Space {
    objects: NonNull<[Object]>,
    used: usize,
}

// SAFETY: it owns its objects, which are made of atomics.
unsafe impl Send for Space {}

impl Space {
    fn new(capacity: usize) -> Self {
        // SAFETY: all fields of an object may be zero.
        let objects = unsafe { Box::<[Object]>::new_zeroed_slice(capacity).assume_init() };
        Self { objects: NonNull::from(Box::leak(objects)), used: 0 }
    }

    fn at(&self, index: usize) -> *mut Object {
        self.objects.as_ptr().cast::<Object>().wrapping_add(index)
    }

    fn take(&mut self) -> Option<*mut Object> {
        let object = (self.used < self.objects.len()).then(|| self.at(self.used))?;
        self.used += 1;
        Some(object)
    }

    /// The object at an address, if that is in this space.
    fn find(&self, address: usize) -> Option<*mut Object> {
        let index = address.checked_sub(self.at(0).addr())? / size_of::<Object>();
        (index < self.used).then(|| self.at(index))
    }

    /// Copies the slot's object here, unless that has been done, and points the slot at the copy.
    ///
    /// # Safety
    /// The world is stopped, and the slot is empty or still refers to the old space.
    unsafe fn evacuate(&mut self, slot: &Slot) {
        // SAFETY: the old space is freed only after the collection.
        let Some(old) = (unsafe { slot.0.load(Relaxed).as_ref() }) else { return };
        if old.forwarding.0.load(Relaxed).is_null() {
            let new = self.take().expect("both spaces have the same size");
            // SAFETY: nobody else uses either. The monitor is copied like any other bytes.
            unsafe { new.copy_from_nonoverlapping(old, 1) };
            old.forwarding.0.store(new, Relaxed);
        }
        slot.0.store(old.forwarding.0.load(Relaxed), Relaxed);
    }
}

impl Drop for Space {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and no slot refers to it any more. The bytes are spoilt first,
        // so that a late use of a monitor can't pass by luck.
        unsafe {
            self.at(0).write_bytes(0xff, self.objects.len());
            drop(Box::from_raw(std::hint::black_box(self.objects.as_ptr()) as *mut [Spoilt]));
        }
    }
}

type Spoilt = std::mem::MaybeUninit<Object>;

pub struct Heap {
    runtime: Runtime,
    /// Held only inside `no_safepoint`, or while the world is stopped.
    space: Monitor<Space>,
    globals: Box<[Slot]>,
    pub collections: AtomicU64,
    /// How many monitors have moved while a thread held them or waited for them.
    pub monitors_followed: AtomicU64,
}

impl Heap {
    pub fn new(capacity: usize, globals: usize) -> Self {
        Self {
            runtime: Runtime::new(),
            space: Monitor::new(Space::new(capacity)),
            globals: (0..globals).map(|_| Slot::default()).collect(),
            collections: AtomicU64::new(0),
            monitors_followed: AtomicU64::new(0),
        }
    }

    /// Attaches a thread that has no object of its own.
    pub fn enter(&self) -> Context<'_> {
        Context { heap: self, mutator: self.runtime.attach() }
    }

    /// Attaches a thread whose flag and state are fields of the object that its parent made.
    pub fn enter_as(&self, place: Registration) -> Context<'_> {
        let mutator = place.attach();
        let [flag, state] = [(); 2].map(|()| ThreadObject(mutator.member().clone()));
        // SAFETY: they only read and write fields.
        unsafe {
            mutator.use_interrupt_flag(flag);
            mutator.on_state_change(move |bits| state.get().state.store(bits, Relaxed));
        }
        Context { heap: self, mutator }
    }

    /// Cheney's algorithm.
    fn collect(&self, stopped: &Stopped) {
        let mut old = self.space.lock();
        let mut new = Space::new(old.objects.len());
        let members = stopped.members();
        let own = members.iter().filter_map(Member::data::<Roots>).map(|own| &own.thread_object);
        for root in self.globals.iter().chain(own) {
            // SAFETY: the world is stopped, and each slot is visited once.
            unsafe { new.evacuate(root) };
        }
        let mut scanned = 0;
        while scanned < new.used {
            // SAFETY: the same, and the object has been copied there.
            unsafe { new.evacuate(&(*new.at(scanned)).link) };
            scanned += 1;
        }
        let forward = |monitor: *const RawMonitor| {
            let object = old.find(monitor.addr())?;
            self.monitors_followed.fetch_add(1, Relaxed);
            // SAFETY: it is in the old space. Null says that the object has died.
            Some(unsafe { &*object }.forwarding.0.load(Relaxed).cast_const().cast())
        };
        // SAFETY: threads reach monitors only through `Context`, which blocks by raw pointer and only
        // on rooted objects, and whose references end before each safepoint.
        unsafe { stopped.relocate(forward) };
        *old = new;
        self.collections.fetch_add(1, Relaxed);
    }
}

/// What the library's hooks see of a thread.
struct ThreadObject(Member);

impl ThreadObject {
    fn get(&self) -> &Object {
        // SAFETY: hooks are called by running mutators, and ours never block in native code.
        unsafe { roots(&self.0).thread_object.follow() }
    }
}

impl InterruptFlag for ThreadObject {
    fn is_set(&self) -> bool {
        self.get().is_interrupted.load(Acquire)
    }

    fn take(&self) -> bool {
        self.get().is_interrupted.swap(false, Acquire)
    }
}

/// A thread's access to the heap. Whatever may be a safepoint takes `&mut self`, so the compiler
/// sees to it that no reference to an object lasts across one.
pub struct Context<'a> {
    heap: &'a Heap,
    mutator: Mutator,
}

impl Context<'_> {
    pub fn get(&self, global: Global) -> &Object {
        self.follow(&self.heap.globals[global.0])
    }

    pub fn follow(&self, slot: &Slot) -> &Object {
        // SAFETY: the thread is running, and reaches no safepoint while it is borrowed.
        unsafe { slot.follow() }
    }

    pub fn own_object(&self) -> &Object {
        self.follow(&roots(self.mutator.member()).thread_object)
    }

    /// Makes an object, which `store` must put somewhere before the next safepoint.
    pub fn allocate<R>(&mut self, value: u64, store: impl FnOnce(&Self, &Object) -> R) -> R {
        loop {
            if let Some(object) = self.mutator.no_safepoint(|| self.heap.space.lock().take()) {
                // SAFETY: it is zeroed, and there is no safepoint until `store` returns.
                let object = unsafe { &*object };
                object.value.store(value, Relaxed);
                return store(self, object);
            }
            // Another thread may collect while this one waits for its turn.
            let collections = self.heap.collections.load(Relaxed);
            let stopped = self.heap.runtime.stop_the_world();
            if self.heap.collections.load(Relaxed) == collections {
                self.heap.collect(&stopped);
            }
        }
    }

    pub fn define(&mut self, global: Global, value: u64) {
        self.allocate(value, |context, object| context.heap.globals[global.0].set(object));
    }

    /// Makes the object of a thread that is yet to start. Collections see it from now on.
    pub fn register(&mut self) -> Registration {
        self.allocate(0, |context, object| {
            let place = context.heap.runtime.register();
            let roots = place.member().set_data(Roots::default()).ok().expect("it has no data");
            roots.thread_object.set(object);
            place
        })
    }

    /// Interrupts the thread that `choose` picks by its number among so many.
    pub fn interrupt(&self, choose: impl FnOnce(usize) -> usize) {
        // The last collection saw all of these, and no other comes during this call.
        let members = self.heap.runtime.members();
        let member = &members[choose(members.len())];
        self.follow(&roots(member).thread_object).is_interrupted.store(true, Release);
        member.thread().inspect(|thread| vm::wake_for_interrupt(thread));
    }

    pub fn lock(&mut self, global: Global) {
        // SAFETY: the collector relocates it, and it is loaded again for its next use.
        unsafe { RawMonitor::enter_raw(self.monitor(global)) }
    }

    pub fn unlock(&self, global: Global) {
        self.get(global).monitor.exit().expect("the thread holds it, wherever it is now");
    }

    pub fn wait(&mut self, global: Global, timeout: Duration) -> Result<Waited, WaitError> {
        // SAFETY: as in `lock`.
        unsafe { RawMonitor::wait_timeout_raw(self.monitor(global), timeout) }
    }

    pub fn poll(&mut self) {
        self.mutator.poll();
    }

    pub fn native(&mut self, work: impl FnOnce()) {
        self.mutator.native(work);
    }

    fn monitor(&self, global: Global) -> *const RawMonitor {
        self.heap.globals[global.0].0.load(Acquire).cast()
    }
}
