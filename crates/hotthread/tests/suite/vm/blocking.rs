//! Each blocking call is safe by itself, and doesn't return during a stop.

use std::time::Duration;

use hotthread::counters::{self, Counters};
use hotthread::sync::{self, channel};
use hotthread::{Cancellation, Monitor, ReentrantMonitor, ThreadState};

use super::*;

/// `block` must last until `wake`, which is called during a stop.
#[track_caller]
fn assert_safe<T>(block: impl FnOnce() -> T + Send + 'static, wake: impl FnOnce(&Thread)) {
    let (runtime, ran) = (Runtime::new(), Gate::closed());
    let blocked = spawn_mutator(&runtime, move |_| drop((block(), ran.open())));
    // The thread never polls, so only its blocking can let this return.
    let stopped = stop(&runtime);
    assert_eq!(stopped.members().len(), 1, "the call didn't block");
    wake(blocked.thread());
    assert_stays_closed(ran);
    drop(stopped);
    finish(blocked);
}

#[test]
fn sleeps_and_parks() {
    assert_safe(|| hotthread::sleep(Duration::MAX).unwrap_err(), Thread::interrupt);
    assert_safe(hotthread::park, Thread::unpark);
    assert_safe(|| hotthread::park_timeout(HANG * 2), Thread::interrupt);
    assert_safe(|| hotthread::block_on(std::future::pending::<()>()), Thread::interrupt);
    let cancellation = leak(Cancellation::new());
    assert_safe(|| cancellation.run(hotthread::park), |_| cancellation.cancel());
}

#[test]
fn joins() {
    let [first, second] = [(); 2].map(|()| Gate::closed());
    assert_safe(|| hotthread::spawn(|| first.pass()).join().unwrap(), |_| first.open());
    assert_safe(
        || hotthread::scope(|scope| drop(scope.spawn(|| second.pass()))),
        |_| second.open(),
    );
}

#[test]
fn monitors() {
    let (plain, reentrant) = (leak(Monitor::new(())), leak(ReentrantMonitor::new(())));
    let guard = plain.lock();
    assert_safe(|| plain.lock_interruptibly().unwrap_err(), Thread::interrupt);
    assert_safe(|| drop(plain.lock()), |_| drop(guard));
    assert_safe(|| plain.lock().wait().unwrap(), |_| plain.lock().notify());
    assert_safe(|| reentrant.lock().wait().unwrap(), |_| reentrant.lock().notify_all());
}

#[test]
fn locks_and_conditions() {
    let (mutex, reentrant) = (leak(sync::Mutex::new(())), leak(sync::ReentrantMutex::new(())));
    let (table, condvar) = (leak(sync::RwLock::new(())), leak(sync::Condvar::new()));
    let guard = mutex.lock();
    assert_safe(|| drop(mutex.lock()), |_| drop(guard));
    let guard = reentrant.lock();
    assert_safe(|| drop(reentrant.lock()), |_| drop(guard));
    let guard = table.write();
    assert_safe(|| drop(table.read()), |_| drop(guard));
    let guard = table.read();
    assert_safe(|| drop(table.write()), |_| drop(guard));
    assert_safe(
        || condvar.wait(&mut mutex.lock()),
        |_| {
            assert!(condvar.notify_one());
            std::thread::sleep(BRIEF);
            assert!(mutex.try_lock_for(HANG).is_some(), "a stopped thread took the mutex");
        },
    );
}

#[test]
fn latches_and_their_like() {
    let (latch, barrier) = (leak(sync::Latch::new(1)), leak(sync::Barrier::new(2)));
    let (permits, once) = (leak(sync::Semaphore::new(0)), leak(sync::Once::new()));
    assert_safe(|| latch.wait().unwrap(), |_| latch.count_down());
    assert_safe(|| barrier.wait().unwrap(), |_| assert!(barrier.wait().is_ok()));
    assert_safe(|| permits.acquire().unwrap().forget(), |_| permits.release(1));
    assert_safe(|| once.wait(), |_| once.call_once(|| ()));
}

#[test]
fn channels() {
    for (sender, receiver) in [channel::unbounded(), channel::bounded(0), channel::bounded(1)] {
        assert_safe(move || receiver.recv().unwrap(), |_| sender.send(()).unwrap());
    }
    for capacity in [0, 1] {
        let (sender, receiver) = channel::bounded(capacity);
        let overfill = move || (0..=capacity).for_each(|_| sender.send(()).unwrap());
        assert_safe(overfill, |_| receiver.recv().unwrap());
    }
}

/// `take` must wait for one `give`. A stopped mutator is first in line for it.
#[track_caller]
fn assert_steps_aside(take: &'static (impl Fn() + Sync), give: impl Fn()) {
    let runtime = Runtime::new();
    let first = spawn_mutator(&runtime, move |_| take());
    await_state(first.thread(), ThreadState::Waiting);
    let stopped = stop(&runtime);
    let second = spawn_until(ThreadState::Waiting, take);
    give();
    finish(second);
    drop(stopped);
    give();
    finish(first);
}

#[test]
fn a_stopped_waiter_keeps_no_permit_or_message_from_those_behind_it() {
    let permits = leak(sync::Semaphore::new(0));
    assert_steps_aside(leak(|| permits.acquire().unwrap().forget()), || permits.release(1));
    for (sender, receiver) in [channel::unbounded(), channel::bounded(1)] {
        assert_steps_aside(leak(move || receiver.recv().unwrap()), || sender.send(()).unwrap());
    }
}

#[cfg(unix)]
#[test]
fn input_and_children() {
    use std::io::{Read, Write};
    use std::process::{Command, Stdio};

    let (reader, mut writer) = std::io::pipe().unwrap();
    let mut reader = hotthread::io::Interruptible::new(reader).unwrap();
    assert_safe(move || reader.read_exact(&mut [0]).unwrap(), |_| writer.write_all(b"x").unwrap());

    let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let input = child.stdin.take();
    assert_safe(move || hotthread::process::wait(&mut child).unwrap(), |_| drop(input));
}

#[test]
fn a_queue_that_a_stop_has_emptied_forms_again_in_its_old_order() {
    isolated("", || {
        let (runtime, entrants) = (Runtime::new(), leak(Monitor::new(Vec::new())));
        let await_count = |counter: fn(Counters) -> u64, count| {
            eventually("the queue changes", || counter(counters::read()) >= count);
        };
        let turns = [(); 8].map(|()| Gate::closed());
        let threads = turns.into_iter().enumerate().map(|(number, turn)| {
            spawn_mutator(&runtime, move |_| {
                turn.pass();
                entrants.lock().push(number);
            })
        });
        let (threads, held): (Vec<_>, _) = (threads.collect(), entrants.lock());
        // A stop resumes its threads in the order of their attachment, so they queue in the other.
        for (queued, turn) in (1..).zip(turns.iter().rev()) {
            turn.open();
            await_count(|met| met.queued, queued);
        }
        let stopped = stop(&runtime);
        drop(held);
        await_count(|met| met.step_downs, 8);
        let held = entrants.lock();
        // That entry has queued too, if the exit reserved the monitor.
        let queued = counters::read().queued;
        drop(stopped);
        await_count(|met| met.queued, queued + 8);
        drop(held);
        threads.into_iter().for_each(finish);
        // The first one back is the heir.
        let order = entrants.lock();
        assert!(order[1..].is_sorted_by(|earlier, later| earlier > later), "{:?}", *order);
    });
}
