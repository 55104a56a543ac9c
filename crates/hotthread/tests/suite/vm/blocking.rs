//! Each blocking call is safe by itself, and doesn't return during a stop.

use std::time::Duration;

use hotthread::{Cancellation, Monitor, ReentrantMonitor};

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
