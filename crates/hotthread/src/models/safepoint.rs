//! Stops and handshakes against polls, native code, blocking calls, attaching, and entry queues.

use std::ptr;

use super::harness::*;
use crate::RawMonitor;
use crate::vm::{Mutator, Runtime};

/// A runtime, and a heap that its mutators and its collector both write.
#[derive(Default)]
struct World {
    runtime: Runtime,
    heap: Plain,
}

impl World {
    fn collect(&self) -> u32 {
        let _stopped = self.runtime.stop_the_world();
        self.heap.bump();
        self.heap.get()
    }

    /// The mutator lasts until the thread detaches or ends.
    fn attach(&self) {
        std::mem::forget(self.runtime.attach());
    }

    /// A rival that is attached and running when the race begins, and native when it is done.
    fn mutator(&'static self, part: impl FnOnce(&Mutator) + Send + 'static) -> Rival<()> {
        rival_after(
            || self.attach(),
            || {
                let mutator = Mutator::current().unwrap();
                part(&mutator);
                mutator.enter_native();
            },
        )
    }
}

fn stop_against(model: Model, part: fn(&World, &Mutator)) {
    model.check(move || {
        let world = share(World::default());
        world.mutator(move |mutator| {
            world.heap.bump();
            part(world, mutator);
            world.heap.bump();
        });
        let seen = race(|| world.collect());
        sometimes("a stop in the middle", seen == 2);
        sometimes("a stop at the end", seen == 3);
        assert_eq!(world.heap.get(), 3);
    });
}

#[test]
fn a_stop_against_native_code_with_real_fences() {
    stop_against(Model::REAL.deep(), |_, mutator| mutator.native(|| ()));
}

#[test]
fn a_stop_against_native_code_with_asymmetric_fences() {
    stop_against(Model::ASYMMETRIC.deep(), |_, mutator| mutator.native(|| ()));
}

#[test]
fn a_stop_against_a_poll() {
    stop_against(Model::ASYMMETRIC.deep(), |_, mutator| mutator.poll());
}

#[test]
fn a_stop_against_detaching_and_attaching() {
    Model::ASYMMETRIC.check(|| {
        let world = share(World::default());
        rival(|| (world.runtime.attach(), world.heap.bump()).1);
        let seen = race(|| world.collect());
        sometimes("the stop first", seen == 1);
        sometimes("the mutator first", seen == 2);
    });
}

#[test]
fn a_wake_up_during_a_stop() {
    Model::ASYMMETRIC.check(|| {
        let world = share(World::default());
        let parked = world.mutator(|_| (crate::park(), world.heap.bump()).1);
        let seen = race(|| (parked.thread.unpark(), world.collect()).1);
        sometimes("the stop first", seen == 1);
        sometimes("the mutator first", seen == 2);
    });
}

/// The first stop leaves the thread dormant, unless it has woken by then.
#[test]
fn a_dormant_thread_wakes_around_the_next_stop_or_handshake() {
    let nexts: [fn(&World, &crate::Thread); 2] = [
        |world, _| _ = world.collect(),
        |world, thread| world.runtime.handshake(thread, |_| world.heap.bump()).unwrap(),
    ];
    for next in nexts {
        Model::ASYMMETRIC.check(move || {
            let world = share(World::default());
            let parked = world.mutator(|_| (crate::park(), world.heap.bump()).1);
            race(|| {
                let stopped = world.runtime.stop_the_world();
                parked.thread.unpark();
                world.heap.bump();
                drop(stopped);
                next(world, parked.thread);
            });
            assert_eq!(world.heap.get(), 3);
        });
    }
}

#[test]
fn a_stop_and_then_a_handshake() {
    Model::ASYMMETRIC.check(|| {
        let world = share(World::default());
        let target = world.mutator(|mutator| (mutator.native(|| ()), world.heap.bump()).1);
        race(|| {
            world.collect();
            world.runtime.handshake(target.thread, |_| world.heap.bump()).unwrap();
        });
        assert_eq!(world.heap.get(), 3);
    });
}

#[test]
fn two_mutators_stop_each_other() {
    Model::ASYMMETRIC.check(|| {
        let world = share(World::default());
        let mutator = world.runtime.attach();
        world.mutator(|_| _ = world.collect());
        let seen = race(|| (world.collect(), drop(mutator)).0);
        sometimes("ours first", seen == 1);
        sometimes("theirs first", seen == 2);
    });
}

#[test]
fn a_stopped_heir_makes_way_for_the_collector() {
    Model::ASYMMETRIC.pace(Pace::Racing).shallow().check(|| {
        let (world, room) = (share(World::default()), share(Room::default()));
        room.monitor.enter();
        world.mutator(|_| room.visit());
        race(|| {
            let _stopped = world.runtime.stop_the_world();
            room.leave();
            room.visit();
        });
        sometimes_counted("a step down", |met| met.step_downs);
        sometimes_counted("a reservation", |met| met.handoffs);
        room.expect_idle(3);
    });
}

#[test]
fn a_move_against_an_heir_that_steps_down() {
    Model::ASYMMETRIC.shallow().check(|| {
        let world = share(World::default());
        let (old, moved) = (share(RawMonitor::new()), share(std::sync::OnceLock::new()));
        old.enter();
        world.mutator(move |_| {
            // SAFETY: the move is followed by `relocate`.
            unsafe { RawMonitor::enter_raw(old) };
            world.heap.bump();
            moved.get().map(|new: &&RawMonitor| new.exit()).unwrap().unwrap();
        });
        race(|| {
            let stopped = world.runtime.stop_the_world();
            old.exit().unwrap();
            // SAFETY: the world is stopped, and the old word isn't used again.
            let new = *moved.get_or_init(|| share(unsafe { ptr::read(old) }));
            world.heap.bump();
            // SAFETY: it is the only monitor.
            unsafe { stopped.relocate(|_| Some(new)) };
        });
        sometimes_counted("a step down", |met| met.step_downs);
        sometimes_counted("a queue that moved", |met| met.queue_moves);
        assert_eq!(world.heap.get(), 2);
    });
}
