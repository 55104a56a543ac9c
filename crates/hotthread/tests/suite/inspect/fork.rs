use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hotthread::Monitor;
use hotthread::ThreadState::{Blocked, Waiting};
use hotthread::inspect;

use super::stacks::has_frame;
use super::{leak, outline, ring, start, start_until};
use crate::support::{HANG, isolated};

/// Runs `body` in a forked child, and requires it to succeed.
fn in_child(body: impl FnOnce() + std::panic::UnwindSafe) {
    // SAFETY: the child calls only this library and the allocator, which both prepare for a fork.
    unsafe {
        let child = libc::fork();
        assert!(child >= 0);
        if child == 0 {
            libc::alarm(HANG.as_secs() as _);
            libc::_exit(std::panic::catch_unwind(body).is_err().into());
        }
        let mut status = 0;
        while libc::waitpid(child, &mut status, 0) != child {
            assert_eq!(std::io::Error::last_os_error().kind(), std::io::ErrorKind::Interrupted);
        }
        assert_eq!(status, 0);
    }
}

#[test]
fn a_forked_child_dumps_only_its_own_threads() {
    static STOP: AtomicBool = AtomicBool::new(false);

    isolated("", || {
        let held = leak(Monitor::new(()));
        start_until("holder", Waiting, || drop((held.lock(), hotthread::park())));
        start_until("parked", Waiting, hotthread::park);
        ring(&["a", "b"]);
        drop(inspect::snapshot_with_stacks());
        let dumper = start("dumper", || {
            while !STOP.load(Relaxed) {
                drop(inspect::snapshot_with_stacks());
            }
        });
        for _ in 0..10 {
            in_child(std::panic::AssertUnwindSafe(|| {
                let me = hotthread::current().name();
                assert_eq!(inspect::deadlocks(), []);
                start_until("new", Blocked, || drop(held.lock()));
                let snapshot = inspect::snapshot_with_stacks();
                let names: Vec<_> = snapshot.threads.iter().map(|thread| &thread.name).collect();
                assert_eq!(names, [&me, "new"]);
                assert_eq!(snapshot.process_id, std::process::id());
                assert!(has_frame(&snapshot.threads[1], "lock"));
                assert_eq!(outline(&snapshot.deadlocks), ["new>holder"]);
            }));
        }
        STOP.store(true, Relaxed);
        dumper.join().unwrap();
    });
}
