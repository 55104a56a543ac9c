//! Starting threads until the system has no room for more.

use std::ptr;
use std::time::Duration;

use hotthread::ThreadState::New;
use hotthread::{Builder, StartError, ThreadGroup};
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect, munmap};
use rustix::param::page_size;
use rustix::process::Resource;

use super::{drop_privileges, set_soft_limit};
use crate::support::*;

/// Starts threads until one is refused, and starts that one after `make_room`.
fn start_until_refused(make_room: impl FnOnce()) {
    let group = ThreadGroup::new("crowd");
    let sleeper = || Builder::new().group(&group).build(|| hotthread::sleep(Duration::MAX));
    let attempts = (0..2_000).map(|started| (started, sleeper()));
    let (started, refused) = attempts
        .into_iter()
        .find(|(_, handle)| matches!(handle.thread().start(), Err(StartError::Refused(_))))
        .expect("the limit is reached");
    assert_eq!((refused.thread().state(), group.active_count()), (New, started));
    make_room();
    refused.thread().start().unwrap();
    group.interrupt();
    group.join().unwrap();
    assert!(finish(refused).is_err());
}

#[test]
fn a_start_is_refused_when_processes_run_out() {
    isolated("", || {
        drop_privileges();
        let usual = set_soft_limit(Resource::Nproc, Some(8));
        start_until_refused(|| {
            assert_panics("failed to spawn thread", || {
                set_soft_limit(Resource::Nproc, Some(0));
                hotthread::spawn(|| ())
            });
            set_soft_limit(Resource::Nproc, usual);
        });
    });
}

#[test]
fn a_start_is_refused_when_address_space_runs_out() {
    const SPARE: &str = "HOTTHREAD_TEST_SPARE_KIB";
    let exhaust = || {
        let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
        let pages: u64 = statm.split(' ').next().unwrap().parse().unwrap();
        let spare: u64 = std::env::var(SPARE).unwrap().parse().unwrap();
        let usual = set_soft_limit(Resource::As, Some(pages * page_size() as u64 + (spare << 10)));
        start_until_refused(|| _ = set_soft_limit(Resource::As, usual));
    };
    // Around the size of one stack, where std would abort; and with room for allocators' arenas.
    for spare in (2_048..2_080).step_by(4).chain([20_000, 70_000, 300_000]) {
        let output = in_own_process(|command| _ = command.env(SPARE, spare.to_string()), exhaust);
        assert!(output.status.success(), "with {spare} KiB: {}", stderr(&output));
    }
}

#[test]
fn a_start_is_refused_when_mappings_run_out() {
    isolated("", || {
        let limit = std::fs::read_to_string("/proc/sys/vm/max_map_count").unwrap();
        let limit: usize = limit.trim().parse().unwrap();
        if limit > 1 << 21 {
            // Other limits bind long before this one, and reaching it would take gigabytes.
            return eprintln!("not run, as vm.max_map_count is {limit}");
        }
        let used = std::fs::read_to_string("/proc/self/maps").unwrap().lines().count();
        let _most = take_mappings(limit - used - 600);
        // A thread that is still starting must survive the refusal of the next, whatever is left.
        for round in 0..60 {
            let spare = take_mappings([20, 20, 20, 220][round % 4] + round / 4);
            let rest = take_mappings(1_000);
            drop(spare);
            // The library trusts for a moment what it last found out.
            std::thread::sleep(BRIEF / 2);
            start_until_refused(|| drop(rest));
        }
    });
}

/// Uses up about `count` memory mappings, or all that are left, until the result is dropped.
fn take_mappings(count: usize) -> impl Drop {
    struct Region(*mut std::ffi::c_void, usize);
    impl Drop for Region {
        fn drop(&mut self) {
            // SAFETY: nothing refers to the region.
            unsafe { munmap(self.0, self.1) }.unwrap();
        }
    }
    let (length, flags) = (count * page_size(), MapFlags::PRIVATE | MapFlags::NORESERVE);
    // SAFETY: a new mapping at an address of the kernel's choice.
    let start = unsafe { mmap_anonymous(ptr::null_mut(), length, ProtFlags::empty(), flags) };
    let region = Region(start.unwrap(), length);
    for page in (1..count).step_by(2) {
        let page = region.0.wrapping_byte_add(page * page_size());
        // SAFETY: the page is in the region, which nothing uses.
        if unsafe { mprotect(page, page_size(), MprotectFlags::READ) }.is_err() {
            break;
        }
    }
    region
}
