//! A runtime: its members, and how a coordinator holds some of them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::member::{Place, Registration};
use super::turn::Turn;
use super::{Member, Mutator, fork};
use crate::sys::shim::{global, spin_loop};
use crate::sys::{self, Moment, fence};
use crate::thread::door::{Door, Patience};
use crate::thread::gate::Mode;
use crate::thread::queue::{self, Key};
use crate::thread::reason::Reason;
use crate::thread::registry::{self, Guarded};
use crate::thread::status::Activity;
use crate::thread::{Current, Record, Thread, ThreadId};

/// A set of threads that can be stopped together. Clones refer to the same runtime, and different
/// runtimes don't stop each other.
#[derive(Clone)]
pub struct Runtime(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) turn: Turn,
    pub(super) roll: Guarded<Roll>,
}

global! {
    /// Taken after a runtime's own turn, by a coordinator that belongs to another runtime (V3).
    pub(super) static OUTSIDERS: Turn = Turn::new();
}

#[derive(Default)]
pub(super) struct Roll {
    /// By their number, so oldest first.
    pub(super) members: BTreeMap<u64, Arc<Place>>,
    /// The members that aren't dormant (V4).
    pub(super) awake: BTreeMap<u64, Arc<Place>>,
    pub(super) by_thread: BTreeMap<ThreadId, Arc<Place>>,
    pub(super) last_number: u64,
    /// The thread that has stopped the world, or is stopping it.
    pub(super) stopper: Option<ThreadId>,
    /// The number of the member that a handshake holds, or waits for.
    pub(super) partner: Option<u64>,
    /// Of threads that held a lock when they detached. It may be a monitor that goes on moving.
    pub(super) departed: Vec<&'static Record>,
}

impl Roll {
    pub(super) fn is_dormant(&self, place: &Place) -> bool {
        !self.awake.contains_key(&place.number) && self.members.contains_key(&place.number)
    }
}

impl Runtime {
    /// A runtime with no threads. Unless [`Options`](crate::Options) forbid it, this enables
    /// the heavy fence, which can take 20 ms once.
    #[must_use]
    pub fn new() -> Self {
        // Adoption reads the options.
        let me = Current::get();
        fence::enable();
        let roll = Guarded::new(Roll::default());
        let runtime = Self(Arc::new(Shared { turn: Turn::new(), roll }));
        fork::watch(me, &runtime);
        runtime
    }

    /// Attaches the calling thread, which waits first if another has stopped the world. If it is
    /// attached already, this gives another handle.
    #[must_use = "the thread is detached as soon as this is dropped"]
    pub fn attach(&self) -> Mutator {
        self.mutator().unwrap_or_else(|| self.register().attach())
    }

    /// The calling thread's [`Mutator`] for this runtime, if it is attached.
    #[must_use]
    pub fn mutator(&self) -> Option<Mutator> {
        Mutator::find(|place| place.runtime == *self)
    }

    /// Makes a place for a thread that is yet to attach. Stops see that place and its data from now
    /// on, so a parent can leave the child's roots there before it starts the child.
    pub fn register(&self) -> Registration {
        Registration::new(self)
    }

    /// The attached and registered threads, oldest first.
    #[must_use]
    pub fn members(&self) -> Vec<Member> {
        self.0.roll.get(&registry::lock()).members.values().cloned().map(Member).collect()
    }

    /// The member that is this thread, if it is attached.
    #[must_use]
    pub fn member(&self, thread: &Thread) -> Option<Member> {
        self.0.roll.get(&registry::lock()).by_thread.get(&thread.id()).cloned().map(Member)
    }
}

impl Default for Runtime {
    fn default() -> Self {
        Self::new()
    }
}

impl PartialEq for Runtime {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Runtime {}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").field("members", &self.members()).finish()
    }
}

/// Whom a coordinator holds.
pub(super) enum Target {
    /// All but the coordinator, those who join later included.
    World,
    One(Arc<Place>),
}

/// A coordinator's turn. Its targets go on when it is dropped.
pub(super) struct Operation {
    pub(super) runtime: Runtime,
    target: Target,
    coordinator: ThreadId,
    is_outsider: bool,
}

impl Operation {
    /// Waits until the targets are safe. On a timeout it gives the threads that were in the way.
    pub(super) fn begin(
        runtime: &Runtime,
        target: Target,
        deadline: Moment,
    ) -> Result<Self, Vec<Thread>> {
        let (me, patience) = (Current::get(), Patience::uninterruptible(deadline));
        if runtime.0.turn.take(me, patience).is_err() {
            return Err(stragglers(runtime));
        }
        let is_outsider = Mutator::find(|place| place.runtime != *runtime).is_some();
        if is_outsider && OUTSIDERS.take_reentrantly(me, patience).is_err() {
            runtime.0.turn.give_back();
            return Err(Vec::new());
        }
        let coordinator = me.thread().id();
        let operation = Self { runtime: runtime.clone(), target, coordinator, is_outsider };
        let mut unsure = operation.arm();
        if !await_quick_stops(&mut unsure) {
            fence::heavy();
            unsure.retain(|place| !place.gate.is_safe());
        }
        if !unsure.is_empty() {
            let door = open_door(me, Key::of(&*runtime.0), patience);
            for place in unsure {
                if queue::wait_until(&door, place.gate.key(), || place.gate.is_safe()).is_err() {
                    // The last of them may just have made it.
                    let late = stragglers(runtime);
                    return if late.is_empty() { Ok(operation) } else { Err(late) };
                }
            }
        }
        Ok(operation)
    }

    /// Gives the targets that may not be safe yet.
    fn arm(&self) -> Vec<Arc<Place>> {
        let mut registry = registry::lock();
        let roll = self.runtime.0.roll.get_mut(&mut registry);
        match &self.target {
            Target::World => roll.stopper = Some(self.coordinator),
            Target::One(place) => roll.partner = Some(place.number),
        }
        let is_other = |place: &&Arc<Place>| {
            place.thread.get().is_none_or(|thread| thread.id() != self.coordinator)
        };
        self.targets(roll).filter(is_other).for_each(|place| place.arm());
        fence::full();
        let unsure = self.targets(roll).filter(|place| !place.gate.is_held());
        unsure.filter(is_other).cloned().collect()
    }

    /// Those that aren't dormant.
    fn targets<'a>(&'a self, roll: &'a Roll) -> impl Iterator<Item = &'a Arc<Place>> {
        let (all, one) = match &self.target {
            Target::World => (Some(roll.awake.values()), None),
            Target::One(place) => (None, Some(place).filter(|place| !roll.is_dormant(place))),
        };
        all.into_iter().flatten().chain(one)
    }
}

/// Spins while threads reach their polls, which saves the heavy fence. Returns whether all did.
fn await_quick_stops(unsure: &mut Vec<Arc<Place>>) -> bool {
    /// About what that fence costs.
    const SPINS: u32 = 200;

    for _ in 0..if sys::is_multiprocessor() { SPINS } else { 0 } {
        unsure.retain(|place| !place.gate.is_held());
        if unsure.first().is_none_or(|place| place.gate.is_in(Mode::Native)) {
            break;
        }
        spin_loop();
    }
    unsure.is_empty()
}

impl Drop for Operation {
    fn drop(&mut self) {
        // A fork may have called it off.
        if !self.runtime.0.turn.is_held_by(self.coordinator) {
            return;
        }
        let mut registry = registry::lock();
        let roll = self.runtime.0.roll.get_mut(&mut registry);
        (roll.stopper, roll.partner) = (None, None);
        if matches!(self.target, Target::World) {
            // They are members still, so none is dropped here.
            roll.awake.retain(|_, place| !place.gate.can_stay_armed());
        }
        self.targets(roll).for_each(|place| place.disarm());
        fence::full();
        self.targets(roll).for_each(|place| place.gate.release());
        drop(registry);
        if self.is_outsider {
            OUTSIDERS.give_back();
        }
        self.runtime.0.turn.give_back();
    }
}

/// The threads that were asked to stop, and haven't.
fn stragglers(runtime: &Runtime) -> Vec<Thread> {
    let registry = registry::lock();
    let members = runtime.0.roll.get(&registry).awake.values();
    let late = members.filter(|place| place.gate.seems_armed() && !place.gate.is_safe());
    late.filter_map(|place| place.thread.get().cloned()).collect()
}

/// Shows the caller as waiting for a runtime.
pub(super) fn open_door(me: Current, key: Key, patience: Patience) -> Door {
    Door::open(me, Reason::on(Activity::Awaiting, key, std::any::type_name::<Runtime>), patience)
}
