//! What the tests have in common.

use std::process::{Command, Output};
use std::time::{Duration, Instant};

use hotthread::{Thread, ThreadState};

/// Only a hang reaches this, however busy the machine.
pub const HANG: Duration = Duration::from_secs(90);

/// Waits until `condition` holds.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < HANG, "never happened: {what}");
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// Waits until `thread` is in `state`.
#[track_caller]
pub fn await_state(thread: &Thread, state: ThreadState) {
    eventually(&format!("{thread:?} is {state}"), || thread.state() == state);
}

/// Runs the calling test again in a process of its own, set up by `prepare`, where it does `body`
/// and exits. The calling process gets that one's output.
pub fn in_own_process(prepare: impl FnOnce(&mut Command), body: impl FnOnce()) -> Output {
    const MARK: &str = "HOTTHREAD_TEST_IN_OWN_PROCESS";
    const BEGAN: &str = "the test's body began";

    if std::env::var_os(MARK).is_some() {
        println!("{BEGAN}");
        body();
        std::process::exit(0);
    }
    let test = std::thread::current().name().expect("a test's thread has its name").to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    // With two test threads, each test has a thread of its own, named after it.
    command.args([&test, "--exact", "--nocapture", "--test-threads=2"]).env(MARK, "1");
    prepare(&mut command);
    let output = command.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(BEGAN), "{test}: {output:?}");
    output
}

/// Runs `body` in a process of its own, with these `HOTTHREAD_OPTIONS`, and requires it to succeed.
pub fn isolated(options: &str, body: impl FnOnce()) -> Output {
    let output = in_own_process(|command| _ = command.env("HOTTHREAD_OPTIONS", options), body);
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{}\n{errors}", output.status);
    output
}
