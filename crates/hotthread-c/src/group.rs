//! `java.lang.ThreadGroup`.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use hotthread::ThreadGroup;

use crate::boundary::call;
use crate::convert::{self, answer, c_string, fill, required, text, timeout};
use crate::status::ht_status;
use crate::thread::ht_thread;

/// A handle to a thread group. The root is `system`, and its child `main` has the threads that this
/// library didn't start. A group lasts as long as a handle, a thread or a subgroup refers to it.
pub struct ht_group(pub(crate) ThreadGroup);

impl ht_group {
    pub(crate) fn boxed(group: ThreadGroup) -> Box<Self> {
        Box::new(Self(group))
    }
}

/// `new ThreadGroup`. With a NULL `parent` it goes under the calling thread's group.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_group_new(
    parent: Option<&ht_group>,
    name: *const c_char,
    result: Option<&mut MaybeUninit<Box<ht_group>>>,
) -> ht_status {
    answer(result, || {
        // SAFETY: by the crate's contract.
        let name = unsafe { text(name) };
        let name = required!(name);
        Ok(ht_group::boxed(match parent {
            Some(parent) => parent.0.subgroup(name),
            None => ThreadGroup::new(name),
        }))
    })
}

/// The group `system`, as a new handle.
#[unsafe(no_mangle)]
pub extern "C" fn ht_group_root(result: Option<&mut MaybeUninit<Box<ht_group>>>) -> ht_status {
    answer(result, || Ok(ht_group::boxed(ThreadGroup::root())))
}

/// Frees a handle. NULL is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn ht_group_release(group: Option<Box<ht_group>>) {
    drop(group);
}

/// `ThreadGroup.getName`, for `ht_string_release`.
#[unsafe(no_mangle)]
pub extern "C" fn ht_group_name(
    group: Option<&ht_group>,
    result: Option<&mut MaybeUninit<*mut c_char>>,
) -> ht_status {
    answer(result, || Ok(c_string(required!(group).0.name()).into_raw()))
}

/// `ThreadGroup.getParent`, as a new handle, or NULL for the root.
#[unsafe(no_mangle)]
pub extern "C" fn ht_group_parent(
    group: Option<&ht_group>,
    result: Option<&mut MaybeUninit<Option<Box<ht_group>>>>,
) -> ht_status {
    answer(result, || Ok(required!(group).0.parent().map(ht_group::boxed)))
}

/// `ThreadGroup.parentOf`: whether `other` is the group or is below it. False for a NULL `other`.
#[unsafe(no_mangle)]
pub extern "C" fn ht_group_parent_of(
    group: Option<&ht_group>,
    other: Option<&ht_group>,
    result: Option<&mut MaybeUninit<bool>>,
) -> ht_status {
    answer(result, || {
        let group = required!(group);
        Ok(other.is_some_and(|other| group.0.parent_of(&other.0)))
    })
}

/// `ThreadGroup.getMaxPriority`.
#[unsafe(no_mangle)]
pub extern "C" fn ht_group_max_priority(
    group: Option<&ht_group>,
    result: Option<&mut MaybeUninit<i32>>,
) -> ht_status {
    answer(result, || Ok(required!(group).0.max_priority().get().into()))
}

/// `ThreadGroup.setMaxPriority`, for the group and all below it, and capped by its parent. As in
/// Java, a number outside 1 to 10 is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn ht_group_set_max_priority(group: Option<&ht_group>, priority: i32) -> ht_status {
    call(|| {
        let group = required!(group);
        if let Some(priority) = convert::priority(priority) {
            group.0.set_max_priority(priority);
        }
        Ok(())
    })
}

/// `ThreadGroup.activeCount`: the number of live threads in and below the group.
#[unsafe(no_mangle)]
pub extern "C" fn ht_group_active_count(
    group: Option<&ht_group>,
    result: Option<&mut MaybeUninit<usize>>,
) -> ht_status {
    answer(result, || Ok(required!(group).0.active_count()))
}

/// `ThreadGroup.activeGroupCount`: the number of groups below it.
#[unsafe(no_mangle)]
pub extern "C" fn ht_group_active_group_count(
    group: Option<&ht_group>,
    result: Option<&mut MaybeUninit<usize>>,
) -> ht_status {
    answer(result, || Ok(required!(group).0.active_group_count()))
}

/// `ThreadGroup.enumerate`: stores a new handle to each live thread in and below the group, as far
/// as `capacity` goes. The result is the number stored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_group_threads(
    group: Option<&ht_group>,
    threads: *mut Box<ht_thread>,
    capacity: usize,
    result: Option<&mut MaybeUninit<usize>>,
) -> ht_status {
    answer(result, || {
        let handles = required!(group).0.threads().into_iter().map(ht_thread::boxed);
        // SAFETY: by the crate's contract.
        unsafe { fill(threads, capacity, handles) }
    })
}

/// `ht_group_threads`, for the groups below it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_group_groups(
    group: Option<&ht_group>,
    groups: *mut Box<ht_group>,
    capacity: usize,
    result: Option<&mut MaybeUninit<usize>>,
) -> ht_status {
    answer(result, || {
        let handles = required!(group).0.groups().into_iter().map(ht_group::boxed);
        // SAFETY: by the crate's contract.
        unsafe { fill(groups, capacity, handles) }
    })
}

/// `ThreadGroup.interrupt`, of each live thread in and below the group.
#[unsafe(no_mangle)]
pub extern "C" fn ht_group_interrupt(group: Option<&ht_group>) -> ht_status {
    call(|| {
        required!(group).0.interrupt();
        Ok(())
    })
}

/// `ht_thread_join` for every thread in and below the group but the caller, within one timeout.
#[unsafe(no_mangle)]
pub extern "C" fn ht_group_join(group: Option<&ht_group>, millis: i64) -> ht_status {
    call(|| {
        let group = &required!(group).0;
        Ok(match timeout(millis)? {
            Some(timeout) => group.join_timeout(timeout).map(drop),
            None => group.join(),
        }?)
    })
}
