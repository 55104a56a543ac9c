//! Attaching, registering, a thread's data, and what a mutator can say about itself.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32};
use std::sync::{Arc, Weak};

use hotthread::current;

use super::*;
use crate::heap::{allocations, assert_no_leak};

#[test]
fn a_thread_is_attached_until_its_last_handle_goes() {
    let runtime = Runtime::new();
    assert!(Mutator::current().is_none() && runtime.mutator().is_none());
    let first = runtime.attach();
    let handles = [runtime.attach(), first.clone(), Mutator::current().unwrap()];
    assert!(handles.iter().all(|other| other.member() == first.member()));
    assert_eq!((first.runtime(), first.member().thread()), (&runtime, Some(&current())));
    drop(first);
    assert_eq!(runtime.members(), [runtime.member(&current()).unwrap()]);
    drop(handles);
    assert!(runtime.members().is_empty() && Mutator::current().is_none());
    assert_eq!(runtime.attach().member().data::<u8>(), None);
}

#[test]
fn a_thread_that_ends_attached_is_detached_and_its_data_dropped() {
    let (runtime, data) = (Runtime::new(), Arc::new(()));
    let (theirs, alive): (_, Weak<()>) = (runtime.clone(), Arc::downgrade(&data));
    finish(hotthread::spawn(move || theirs.attach().member().set_data(data).map(drop).unwrap()));
    assert_eq!(alive.strong_count(), 0);

    finish(spawn_mutator(&runtime, |mutator| {
        mutator.enter_native();
        std::mem::forget(mutator.clone());
    }));
    finish(spawn_mutator(&runtime, |mutator| std::mem::forget(mutator.clone())));
    assert!(stop(&runtime).members().is_empty());
}

#[test]
fn a_registered_child_is_seen_before_it_starts_and_waits_for_the_stop() {
    let (runtime, ran) = (Runtime::new(), Gate::closed());
    let place = runtime.register();
    place.member().set_data(AtomicU32::new(1)).unwrap();
    let stopped = stop(&runtime);
    let [member] = &stopped.members()[..] else { panic!("there is one member") };
    assert_eq!(member.thread(), None);
    let child = hotthread::spawn(|| {
        let mutator = place.attach();
        ran.open();
        mutator.member().data::<AtomicU32>().unwrap().load(Relaxed)
    });
    assert_stays_closed(ran);
    member.data::<AtomicU32>().unwrap().store(2, Relaxed);
    stopped.resume();
    assert_eq!(finish(child), 2);
}

#[test]
fn a_thread_that_attaches_during_a_stop_waits_unless_it_is_the_stopper() {
    let (runtime, ran) = (Runtime::new(), Gate::closed());
    let (stopped, theirs) = (stop(&runtime), runtime.clone());
    let late = hotthread::spawn(move || (theirs.attach(), ran.open()).1);
    eventually("it has a place", || stopped.members().len() == 1);
    assert_stays_closed(ran);
    runtime.attach().poll();
    drop(stopped);
    finish(late);
}

#[test]
fn a_place_is_given_up_when_dropped_or_refused() {
    let runtime = Runtime::new();
    drop(runtime.register());
    let mutator = runtime.attach();
    assert_panics("attached to this runtime already", || runtime.register().attach());
    assert_eq!(runtime.members(), [mutator.member().clone()]);
}

#[test]
fn data_is_set_once_and_found_by_its_type() {
    let mutator = Runtime::new().attach();
    assert_eq!(mutator.member().set_data(7_u8), Ok(&7));
    assert_eq!(mutator.member().set_data("more"), Err("more"));
    assert_eq!((mutator.member().data::<u8>(), mutator.member().data::<u16>()), (Some(&7), None));
}

#[test]
fn native_and_managed_nest_and_unwind() {
    let mutator = Runtime::new().attach();
    mutator.native(|| {
        mutator.native(|| mutator.managed(|| assert!(!mutator.is_native())));
        assert_panics("inside", || mutator.managed(|| panic!("inside")));
        assert!(mutator.is_native());
    });
    assert_panics("inside", || mutator.native(|| panic!("inside")));
    (0..2).for_each(|_| mutator.enter_native());
    mutator.leave_native();
    assert!(mutator.is_native());
    mutator.leave_native();
    assert_panics("isn't in native code", || mutator.leave_native());
}

#[test]
fn a_compilers_own_poll_byte_is_armed_with_the_gate() {
    let (runtime, mirrored) = (Runtime::new(), Gate::closed());
    let byte = leak(AtomicU8::new(9));
    let compiled = spawn_mutator(&runtime, |mutator| {
        // SAFETY: the byte is leaked.
        unsafe { mutator.mirror_poll_byte(byte) };
        assert_eq!(byte.load(Relaxed), 0);
        mirrored.open();
        eventually("the byte is armed", || byte.load(Relaxed) != 0);
        mutator.poll();
        assert_eq!(byte.load(Relaxed), 0);
    });
    mirrored.pass();
    drop(stop(&runtime));
    finish(compiled);
    byte.store(9, Relaxed);
    drop(stop(&runtime));
    assert_eq!(byte.load(Relaxed), 9, "it was written after its thread had gone");
}

#[test]
fn polls_and_transitions_allocate_nothing() {
    let mutator = Runtime::new().attach();
    let work = || mutator.native(|| mutator.no_safepoint(|| Mutator::current().unwrap().poll()));
    assert_eq!(allocations(work), 0);
}

#[test]
fn runtimes_and_members_leave_nothing_behind() {
    isolated("", || {
        let lasting = Runtime::new();
        assert_no_leak(20_000, || {
            let runtime = Runtime::new();
            let mutators = [runtime.attach(), lasting.attach()];
            mutators[0].member().set_data(vec![0_u8; 64]).unwrap();
            drop(runtime.stop_the_world());
        });
    });
}

#[test]
fn two_runtimes_do_not_stop_each_other() {
    let [one, other] = [(); 2].map(|()| Runtime::new());
    let pollers = [&one, &other].map(Poller::start);
    let stopped = stop(&one);
    pollers[1].assert_runs();
    drop(stop(&other));
    pollers[1].assert_runs();
    pollers[0].assert_stands_still();
    drop(stopped);
    pollers.into_iter().for_each(Poller::end);
}

#[test]
fn a_thread_in_two_runtimes_runs_only_when_neither_holds_it() {
    let [one, other] = [(); 2].map(|()| Runtime::new());
    let (second, [attached, ran]) = (other.clone(), [(); 2].map(|()| Gate::closed()));
    let both = spawn_mutator(&one, move |first| {
        let second = second.attach();
        assert_eq!(Mutator::current().unwrap().member(), second.member());
        assert_eq!(first.runtime().mutator().unwrap().member(), first.member());
        attached.open();
        hotthread::park();
        ran.open();
    });
    attached.pass();
    let stops = [&one, &other].map(stop);
    both.thread().unpark();
    for stopped in stops {
        assert_stays_closed(ran);
        drop(stopped);
    }
    finish(both);
}

#[test]
fn members_of_two_runtimes_can_each_stop_one() {
    let runtimes = leak([(); 2].map(|()| Runtime::new()));
    let ready = leak(std::sync::Barrier::new(2));
    let stoppers = [0, 1].map(|mine: usize| {
        hotthread::spawn(move || {
            let _mutators = runtimes.each_ref().map(Runtime::attach);
            ready.wait();
            (0..200).for_each(|_| drop(runtimes[mine].stop_the_world()));
        })
    });
    stoppers.into_iter().for_each(finish);
    let _mutators = runtimes.each_ref().map(Runtime::attach);
    let _both_at_once = runtimes.each_ref().map(stop);
}

#[test]
fn no_safepoint_holds_off_each_of_a_threads_runtimes() {
    let [one, other] = [(); 2].map(|()| Runtime::new());
    let (second, pinned) = (other.clone(), Gate::closed());
    let both = spawn_mutator(&one, move |first| {
        let _second = second.attach();
        first.no_safepoint(|| {
            pinned.open();
            hotthread::park();
        });
    });
    pinned.pass();
    await_state(both.thread(), hotthread::ThreadState::Waiting);
    assert_holds_up(&other, both.thread());
    both.thread().unpark();
    finish(both);
}
