use std::time::{Duration, Instant};

use hotthread::ThreadState::*;
use hotthread::inspect::{self, LockKind, WaitKind};
use hotthread::{Builder, Monitor, Priority, RawMonitor, ReentrantMonitor, ThreadGroup};

use super::{info, leak, start_until};
use crate::support::*;

#[test]
// The portable back end refuses priorities.
#[cfg(any(all(target_os = "linux", not(hotthread_portable)), target_os = "macos", windows))]
fn a_thread_is_described() {
    let before = Instant::now();
    let builder = Builder::new().name("clerk").daemon(true).group(ThreadGroup::new("office"));
    let handle = builder.priority(Priority::MIN).spawn(|| hotthread::sleep(HANG)).unwrap();
    let clerk = handle.thread();
    await_state(clerk, TimedWaiting);
    let pause = Duration::from_millis(20);
    eventually("its wait grows", || info(clerk).wait.unwrap().duration >= pause);
    let seen = info(clerk);
    assert_eq!((seen.name.as_str(), seen.group.as_deref()), ("clerk", Some("office")));
    assert_eq!((seen.priority, seen.state), (Some(Priority::MIN), TimedWaiting));
    assert!(seen.is_daemon && !seen.is_interrupted);
    let wait = seen.wait.unwrap();
    assert_eq!((wait.kind, wait.is_timed, wait.object), (WaitKind::Sleep, true, None));
    assert!(wait.duration <= seen.age && seen.age <= before.elapsed());
    #[cfg(target_os = "linux")]
    {
        let comm = format!("/proc/self/task/{}/comm", seen.os_id.unwrap());
        assert_eq!(std::fs::read_to_string(comm).unwrap(), "clerk\n");
        assert!(seen.os_priority > info(&hotthread::current()).os_priority);
    }
    clerk.interrupt();
    clerk.join().unwrap();
    assert_eq!(inspect::snapshot().thread(clerk.id()), None);
}

#[test]
// The portable back end doesn't know it.
#[cfg(any(all(target_os = "linux", not(hotthread_portable)), target_os = "macos", windows))]
fn processor_time_is_each_threads_own() {
    let idler = start_until("idler", Waiting, hotthread::park);
    let enough = info(&idler).cpu_time.unwrap() + Duration::from_millis(30);
    eventually("we have run", || info(&hotthread::current()).cpu_time.unwrap() > enough);
    assert!(info(&idler).cpu_time.unwrap() < enough);
    idler.unpark();
}

#[test]
fn a_wait_names_its_lock_its_type_and_its_owner() {
    struct Account;
    let (account, me) = (leak(ReentrantMonitor::new(Account)), hotthread::current());
    let _twice = (account.lock(), account.lock());
    assert_eq!(info(&me).holds[0].object.type_name, None);
    let teller = start_until("teller", Blocked, || drop(account.lock()));
    let (wait, held) = (info(&teller).wait.unwrap(), info(&me).holds.remove(0));
    assert_eq!((wait.kind, wait.blocker), (WaitKind::MonitorEnter, Some(me.id())));
    assert_eq!(
        (wait.object, held.kind, held.count),
        (Some(held.object.clone()), LockKind::Monitor, 2)
    );
    assert_eq!(held.object.address, std::ptr::from_ref(account).addr() as u64);
    let type_name = held.object.type_name.unwrap();
    assert!(type_name.contains("ReentrantMonitor<") && type_name.ends_with("::Account>"));
}

#[test]
fn a_biased_lock_is_listed_while_it_is_held() {
    isolated(BIASED, || {
        let (lock, me) = (Monitor::new(()), hotthread::current());
        eventually("a bias is earned, if one can be", || {
            (0..100_000).for_each(|_| drop(lock.lock()));
            (hotthread::counters::read().biases > 0) == has_heavy_fence()
        });
        assert_eq!(info(&me).holds, []);
        let _held = lock.lock();
        assert_eq!(info(&me).holds.len(), 1);
    });
}

#[test]
fn thousands_of_held_locks_are_all_listed() {
    let locks: Vec<_> = (0..5000).map(|_| RawMonitor::new()).collect();
    locks.iter().for_each(RawMonitor::enter);
    let listed = info(&hotthread::current()).holds.into_iter().map(|lock| lock.object.address);
    assert!(listed.eq(locks.iter().map(|lock| std::ptr::from_ref(lock).addr() as u64)));
    locks.iter().for_each(|lock| lock.exit().unwrap());
}

#[test]
// The other back ends can't list threads.
#[cfg(any(all(target_os = "linux", not(hotthread_portable)), windows))]
fn a_thread_that_never_called_the_library_is_listed() {
    let meeting = leak(std::sync::Barrier::new(2));
    let before = Instant::now();
    let builder = std::thread::Builder::new().name("a) (b 1 2".into());
    builder.spawn(|| (meeting.wait(), meeting.wait())).unwrap();
    meeting.wait();
    let mut threads = inspect::snapshot().threads;
    meeting.wait();
    threads.retain(|thread| thread.name == "a) (b 1 2");
    let [stranger] = &threads[..] else { panic!("{threads:?}") };
    assert_eq!((stranger.id, stranger.state), (None, Runnable));
    assert!(stranger.os_id.is_some() && stranger.cpu_time.is_some());
    assert!(stranger.age < before.elapsed() + Duration::from_secs(1));
}

#[test]
// The other back ends can't list threads.
#[cfg(any(all(target_os = "linux", not(hotthread_portable)), windows))]
fn a_stranger_that_takes_anothers_place_is_noticed() {
    isolated("", || {
        for name in ["first", "second", "third"] {
            let meeting = leak(std::sync::Barrier::new(2));
            let builder = std::thread::Builder::new().name(name.into());
            let stranger = builder.spawn(|| (meeting.wait(), meeting.wait())).unwrap();
            meeting.wait();
            for _ in 0..2 {
                assert!(inspect::snapshot().threads.iter().any(|thread| thread.name == name));
            }
            meeting.wait();
            stranger.join().unwrap();
        }
    });
}
