//! Thread groups, and the priorities that they cap.

use std::time::{Duration, Instant};

use hotthread::ThreadState::*;
use hotthread::{Builder, Interrupted, JoinHandle, Priority, ThreadGroup, current, sleep};

use crate::support::*;

pub fn priority(number: u8) -> Priority {
    Priority::new(number).unwrap()
}

fn sleeper_in(group: &ThreadGroup) -> JoinHandle<Result<(), Interrupted>> {
    Builder::new().group(group).spawn(|| sleep(Duration::MAX)).unwrap()
}

#[test]
fn the_root_is_system_and_its_child_is_main() {
    let (root, main) = (ThreadGroup::root(), current().group().unwrap());
    assert_eq!((root.name(), root.parent()), ("system", None));
    assert_eq!((main.name(), main.parent()), ("main", Some(root)));
    assert_eq!(ThreadGroup::new("child").parent(), Some(main));
}

#[test]
fn a_group_is_the_parent_of_itself_and_all_below() {
    let top = ThreadGroup::new("top");
    let (left, right) = (top.subgroup("twin"), top.subgroup("twin"));
    let leaf = left.subgroup("leaf");
    assert!(top.parent_of(&top) && top.parent_of(&leaf));
    assert!(!leaf.parent_of(&top) && !right.parent_of(&leaf) && left != right);
    assert_eq!(top.groups(), [left, leaf, right.clone()]);
    // Another test may be walking the whole tree, and refer to them for a moment.
    eventually("those that nothing refers to are gone", || top.active_group_count() == 1);
    assert_eq!(top.groups(), [right]);
}

#[test]
fn threads_and_groups_go_to_their_creators_group() {
    let group = ThreadGroup::new("inherited");
    let member = Builder::new().group(&group).spawn(|| {
        [finish(hotthread::spawn(|| current().group())), ThreadGroup::new("inner").parent()]
    });
    assert_eq!(finish(member.unwrap()), [Some(group.clone()), Some(group)]);
}

#[test]
fn a_group_counts_lists_and_interrupts_the_live_threads_in_and_below_it() {
    let outer = ThreadGroup::new("outer");
    let top = outer.subgroup("top");
    let below = top.subgroup("below");
    let [deep, first, second, bystander] = [&below, &top, &top, &outer].map(sleeper_in);
    let unstarted = Builder::new().group(&top).build(|| ());
    finish(Builder::new().group(&top).spawn(|| ()).unwrap());
    assert_eq!([&outer, &top, &below].map(ThreadGroup::active_count), [4, 3, 1]);
    assert_eq!(top.threads(), [&first, &second, &deep].map(|member| member.thread().clone()));

    top.interrupt();
    assert_eq!([first, second, deep].map(finish), [Err(Interrupted); 3]);
    assert!(!unstarted.thread().is_interrupted() && !bystander.thread().is_interrupted());
    assert_eq!(outer.threads(), [bystander.thread().clone()]);
    outer.interrupt();
    outer.join().unwrap();
    assert_eq!(outer.active_count(), 0);
}

#[test]
fn a_group_join_times_out_or_is_interrupted_while_a_member_lives() {
    let group = leak(ThreadGroup::new("joined"));
    let member = sleeper_in(&group.subgroup("below"));
    assert!(in_full(|| group.join_timeout(BRIEF)).unwrap().timed_out());
    assert!(in_full(|| group.join_until(Instant::now() + BRIEF)).unwrap().timed_out());
    let [quitter, patient] = [(); 2].map(|()| spawn_until(Waiting, || group.join()));
    quitter.thread().interrupt();
    assert_eq!(finish(quitter), Err(Interrupted));
    member.thread().interrupt();
    assert_eq!(finish(patient), Ok(()));
    assert!(member.is_finished());
}

#[test]
fn a_member_can_join_its_own_group() {
    let member = Builder::new().group(ThreadGroup::new("own")).spawn(|| {
        let other = hotthread::spawn(|| sleep(BRIEF));
        current().group().unwrap().join().unwrap();
        other.is_finished()
    });
    assert!(finish(member.unwrap()));
}

#[test]
fn a_very_deep_tree_needs_no_stack() {
    let build = || {
        let top = ThreadGroup::new("top");
        let leaf = (0..20_000).fold(top.clone(), |group, _| group.subgroup("next"));
        top.set_max_priority(Priority::MIN);
        assert_eq!((top.active_group_count(), leaf.max_priority()), (20_000, Priority::MIN));
        drop(leaf);
        assert_eq!(top.active_group_count(), 0);
    };
    isolated("", || finish(Builder::new().stack_size(128 << 10).spawn(build).unwrap()));
}

#[test]
fn a_priority_is_from_one_to_ten() {
    assert_eq!([Priority::MIN, Priority::NORM, Priority::MAX].map(Priority::get), [1, 5, 10]);
    assert_eq!((0..=255).filter(|&number| Priority::new(number).is_ok()).count(), 10);
    assert_eq!(Priority::new(11).unwrap_err().to_string(), "a priority is from 1 to 10, not 11");
}

#[test]
fn a_maximum_is_capped_by_the_parents_and_overwrites_those_below() {
    let top = ThreadGroup::new("top");
    let below = top.subgroup("below");
    let maxima = || [&top, &below, &below.subgroup("new")].map(|group| group.max_priority().get());
    assert_eq!(maxima(), [10, 10, 10]);
    top.set_max_priority(priority(4));
    below.set_max_priority(priority(9));
    assert_eq!(maxima(), [4, 4, 4]);
    below.set_max_priority(priority(2));
    assert_eq!(maxima(), [4, 2, 2]);
    top.set_max_priority(priority(7));
    assert_eq!(maxima(), [7, 7, 7]);
}

#[test]
fn a_maximum_caps_new_priorities_and_leaves_old_ones() {
    let group = ThreadGroup::new("capped");
    let member = Builder::new().group(&group);
    let old = member.clone().priority(priority(9)).build(|| ());
    group.set_max_priority(priority(3));
    assert_eq!(old.thread().priority(), priority(9));
    old.thread().set_priority(priority(8)).unwrap();
    let (asked, inherited) = (member.clone().priority(Priority::MAX), member);
    for thread in [old, asked.build(|| ()), inherited.build(|| ())] {
        assert_eq!(thread.thread().priority(), priority(3));
    }
}

#[test]
// The portable back end refuses priorities.
#[cfg(any(all(target_os = "linux", not(hotthread_portable)), target_os = "macos", windows))]
fn a_priority_is_inherited_when_a_thread_is_built_and_fixed_when_it_ends() {
    let child = elsewhere(|| {
        current().set_priority(priority(3)).unwrap();
        let child = Builder::new().build(|| current().priority());
        current().set_priority(priority(2)).unwrap();
        child
    });
    let thread = child.thread().clone();
    thread.start().unwrap();
    assert_eq!(finish(child), priority(3));
    thread.set_priority(Priority::MIN).unwrap();
    assert_eq!(thread.priority(), priority(3));
}
