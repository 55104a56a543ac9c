//! Priorities as nice values.

use std::io::ErrorKind::PermissionDenied;

use hotthread::ThreadState::New;
use hotthread::{Builder, Priority, StartError, ThreadGroup, current};
use rustix::process::{getpid, getpriority_process, setpriority_process};

use super::drop_privileges;
use crate::group::priority;
use crate::support::*;

fn nice() -> i32 {
    getpriority_process(None).unwrap()
}

/// The nice value that stands for a priority in a process that runs at `normal`.
fn nice_for(number: u8, normal: i32) -> i32 {
    (normal + 5 - i32::from(number)).clamp(-20, 19)
}

#[test]
fn each_priority_is_applied_if_the_system_allows_it() {
    let normal = nice();
    for number in 1..=10 {
        let expected = nice_for(number, normal);
        let is_allowed = elsewhere(|| setpriority_process(None, expected).is_ok());
        let at_start = Builder::new().priority(priority(number)).spawn(nice).map(finish);
        let later = elsewhere(|| current().set_priority(priority(number)).map(|()| nice()));
        for outcome in [at_start, later] {
            let expected = if is_allowed { Ok(expected) } else { Err(PermissionDenied) };
            assert_eq!(outcome.map_err(|error| error.kind()), expected);
        }
    }
    assert_eq!(nice(), normal);
}

#[test]
fn priorities_are_relative_to_the_process() {
    isolated("", || {
        let normal = (nice() + 7).min(19);
        for thread in [Some(getpid()), None] {
            setpriority_process(thread, normal).unwrap();
        }
        assert_eq!(current().priority(), Priority::NORM);
        let child = Builder::new().priority(priority(3)).spawn(nice).unwrap();
        assert_eq!(finish(child), nice_for(3, normal));
    });
}

#[test]
fn an_inherited_or_capped_priority_is_applied_too() {
    let normal = nice();
    let group = ThreadGroup::new("capped");
    group.set_max_priority(priority(2));
    let parent = Builder::new().group(group).spawn(|| {
        let foreign = elsewhere(|| current().priority().get());
        (
            nice(),
            finish(hotthread::spawn(nice)),
            nice_for(foreign, getpriority_process(Some(getpid())).unwrap()),
        )
    });
    let expected = nice_for(2, normal);
    assert_eq!(finish(parent.unwrap()), (expected, expected, expected));
}

#[test]
fn an_ordinary_user_lowers_only_the_target_and_is_refused_a_raise() {
    isolated("", || {
        drop_privileges();
        let normal = nice();
        let target = hotthread::spawn(|| (hotthread::park(), nice()).1);
        for number in [3, 3, 1] {
            target.thread().set_priority(priority(number)).unwrap();
        }
        let refusal = target.thread().set_priority(Priority::MAX).unwrap_err();
        assert_eq!(refusal.kind(), PermissionDenied);
        assert!(refusal.to_string().contains("priority 10"));
        assert_eq!(target.thread().priority(), Priority::MIN);
        target.thread().unpark();
        assert_eq!((finish(target), nice()), (nice_for(1, normal), normal));
    });
}

#[test]
fn a_refused_priority_leaves_the_thread_new_and_startable() {
    isolated("", || {
        drop_privileges();
        let group = ThreadGroup::new("refused");
        let handle = Builder::new().group(&group).priority(Priority::MAX).build(|| 7);
        for _ in 0..100 {
            let Err(StartError::Refused(refusal)) = handle.thread().start() else { panic!() };
            assert_eq!(refusal.kind(), PermissionDenied);
            assert_eq!((handle.thread().state(), group.active_count()), (New, 0));
        }
        handle.thread().set_priority(Priority::NORM).unwrap();
        handle.thread().start().unwrap();
        assert_eq!(finish(handle), 7);
    });
}
