//! Read locks, which have several holders.

use std::mem::forget;
use std::sync::mpsc;

use hotthread::ThreadState::{Blocked, Waiting};
use hotthread::inspect::{self, LockKind};
use hotthread::sync::{Mutex, RwLock};

use super::{info, leak, outline, start, start_until};
use crate::support::{await_state, isolated};

/// A lock finds its readers in one way when it is new, and in another after many reads.
const EARLIER_READS: [usize; 2] = [0, 100_000];

#[test]
fn a_cycle_is_found_through_any_of_many_readers() {
    isolated("", || {
        let cases = EARLIER_READS.into_iter().flat_map(|reads| [0, 1, 6].map(|n| (reads, n)));
        for (case, (reads, idlers)) in cases.enumerate() {
            let (lock, mutex) = (leak(RwLock::new(())), leak(Mutex::new(())));
            (0..reads).for_each(|_| drop(lock.read()));
            let idle = |_| start_until("idler", Waiting, || drop((lock.read(), hotthread::park())));
            let idlers: Vec<_> = (0..idlers).map(idle).collect();
            let (ready, is_ready) = mpsc::channel();
            let writer = start("writer", move || {
                let _mutex = mutex.lock();
                start_until("reader", Blocked, || drop((lock.read(), mutex.lock())));
                ready.send(()).unwrap();
                drop(lock.write());
            });
            is_ready.recv().unwrap();
            await_state(&writer, Waiting);
            let found = outline(&inspect::deadlocks());
            assert_eq!(found, vec!["writer>reader reader>writer"; case + 1]);
            let wanted = info(&writer).wait.unwrap().object.unwrap();
            for idler in idlers {
                let [held] = &info(&idler).holds[..] else { panic!("it holds one lock") };
                assert_eq!((&held.object, held.kind), (&wanted, LockKind::Shared));
            }
            let listed = format!("ownable synchronizers:\n\t- {wanted}\n");
            assert!(inspect::snapshot().to_string().contains(&listed));
        }
    });
}

#[test]
fn readers_are_all_listed_and_a_late_one_deadlocks_behind_a_writer() {
    isolated("", || {
        let lock = leak(RwLock::new(()));
        let _mine = lock.read();
        let first = start_until("first", Waiting, || {
            let _reading = lock.read();
            hotthread::park();
            start_until("late", Blocked, || drop(lock.read())).join().unwrap();
        });
        assert_eq!(info(&first).holds, info(&hotthread::current()).holds);
        assert_eq!(info(&first).holds.len(), 1);
        start_until("writer", Waiting, || drop(lock.write()));
        assert_eq!(inspect::deadlocks(), []);
        first.unpark();
        crate::support::eventually("it joins", || {
            info(&first).wait.is_some_and(|w| w.blocker.is_some())
        });
        assert_eq!(outline(&inspect::deadlocks()), ["first>late late>writer writer>first"]);
    });
}

#[test]
fn a_forgotten_read_guard_whose_address_is_reused_makes_no_deadlock() {
    isolated("", || {
        for reads in EARLIER_READS {
            let mutex = leak(Mutex::new(()));
            let ((give, take), (go, may_go)) = (mpsc::channel(), mpsc::channel());
            let stale = start("stale", move || {
                let mut lock = Box::new(RwLock::new(()));
                (0..reads).for_each(|_| drop(lock.read()));
                forget(lock.read());
                *lock = RwLock::new(());
                give.send(&*Box::leak(lock)).unwrap();
                may_go.recv().unwrap();
                drop(mutex.lock());
            });
            let lock = take.recv().unwrap();
            let _mine = lock.read();
            let writer = start_until("writer", Waiting, || drop((mutex.lock(), lock.write())));
            go.send(()).unwrap();
            await_state(&stale, Blocked);
            assert_eq!(inspect::deadlocks(), []);
            drop(_mine);
            writer.join().unwrap();
            stale.join().unwrap();
        }
    });
}
