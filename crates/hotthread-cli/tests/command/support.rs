//! What the tests have in common.

use std::process::{Command, Output};
use std::sync::Barrier;
use std::time::{Duration, Instant};

use hotthread::{Builder, Monitor, Thread, inspect};

/// Only a hang reaches this, however busy the machine.
const HANG: Duration = Duration::from_secs(90);

pub struct Account;

/// Runs the calling test again in a process of its own, which does `body`.
pub fn in_own_process(body: impl FnOnce()) {
    const MARK: &str = "HOTTHREAD_TEST_IN_OWN_PROCESS";

    if std::env::var_os(MARK).is_some() {
        return body();
    }
    let test = std::thread::current().name().expect("a test's thread has its name").to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.args([&test, "--exact", "--nocapture"]).env(MARK, "1").output().unwrap();
    assert!(stdout(&output).contains("1 passed"), "{}{}", stdout(&output), stderr(&output));
}

pub fn attached(body: impl FnOnce()) {
    in_own_process(|| {
        hotthread::attach::enable().unwrap();
        body();
    });
}

/// The command with these arguments, in which `PID` stands for this process.
pub fn command(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hotthread"));
    let pid = format!("{} --timeout=90s", std::process::id());
    command.args(arguments.replace("PID", &pid).split_whitespace());
    command
}

/// Runs the command, which must end with this code.
#[track_caller]
pub fn run(arguments: &str, code: i32) -> Output {
    let output = command(arguments).output().unwrap();
    assert_eq!(output.status.code(), Some(code), "{arguments}: {}", stderr(&output));
    output
}

pub fn stdout(output: &Output) -> String {
    String::from_utf8(output.stdout.clone()).unwrap()
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8(output.stderr.clone()).unwrap()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < HANG, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Thread {
    Builder::new().name(name).spawn(work).unwrap().thread().clone()
}

pub fn spawn_parked(name: &str) -> Thread {
    let thread = spawn(name, hotthread::park);
    await_blocked(&thread);
    thread
}

/// Waits until `thread` has been blocked for some time.
pub fn await_blocked(thread: &Thread) {
    eventually("it blocks", || {
        let wait = inspect::snapshot().thread(thread.id()).and_then(|it| it.wait.clone());
        wait.is_some_and(|wait| !wait.duration.is_zero())
    });
}

/// Deadlocks two threads, "alice" and "bob".
pub fn deadlock() {
    static ACCOUNTS: [Monitor<Account>; 2] = [const { Monitor::new(Account) }; 2];
    static HALFWAY: Barrier = Barrier::new(2);

    #[inline(never)]
    fn transfer(from: usize) {
        let _from = ACCOUNTS[from].lock();
        HALFWAY.wait();
        let _to = ACCOUNTS[1 - from].lock();
    }
    spawn("alice", || transfer(0));
    spawn("bob", || transfer(1));
    eventually("they deadlock", || !inspect::deadlocks().is_empty());
}
