//! What the tests have in common.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use hotthread::{JoinHandle, RawMonitor, Thread, ThreadState, counters};

/// Only a hang reaches this, however busy the machine.
pub const HANG: Duration = Duration::from_secs(90);
/// A timeout that a test waits out.
pub const BRIEF: Duration = Duration::from_millis(20);

/// A number of threads or rounds. qemu starts a thread a hundred times as slowly.
pub const fn many(count: usize) -> usize {
    if cfg!(hotthread_qemu) { count / 10 } else { count }
}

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

/// Spawns a thread, and waits until it is in `state`.
#[track_caller]
pub fn spawn_until<T: Send + 'static>(
    state: ThreadState,
    work: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    let handle = hotthread::spawn(work);
    await_state(handle.thread(), state);
    handle
}

/// The result of a thread that must end, and not by a panic.
#[track_caller]
pub fn finish<T>(handle: JoinHandle<T>) -> T {
    hotthread::uninterruptibly(|| handle.join_timeout(HANG)).unwrap()
}

/// Runs `work` on another thread.
#[track_caller]
pub fn elsewhere<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}

/// Lets any thread borrow `value`.
pub fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// Runs `work`, which must take at least [`BRIEF`].
#[track_caller]
pub fn in_full<T>(work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    assert!(start.elapsed() >= BRIEF, "it returned early, after {:?}", start.elapsed());
    result
}

/// Runs `work`, which must panic with a message that contains `part`.
#[track_caller]
pub fn assert_panics<T>(part: &str, work: impl FnOnce() -> T) {
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    let payload = result.err().expect("there was no panic");
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or(payload.downcast_ref().copied()).unwrap_or_default();
    assert!(text.contains(part), "{text:?} doesn't say {part:?}");
}

/// A flag that threads wait for without this library, so that they stay `Runnable`.
#[derive(Default)]
pub struct Gate(std::sync::OnceLock<()>);

impl Gate {
    pub fn closed() -> &'static Self {
        leak(Self::default())
    }

    pub fn open(&self) {
        self.0.get_or_init(|| ());
    }

    pub fn is_open(&self) -> bool {
        self.0.get().is_some()
    }

    #[track_caller]
    pub fn pass(&self) {
        eventually("the gate opens", || self.is_open());
    }
}

/// This test program. Under a runner, `current_exe` may name that instead.
fn own_program() -> PathBuf {
    std::path::absolute(std::env::args_os().next().unwrap()).unwrap()
}

/// The target that Cargo was given.
fn explicit_target() -> Option<String> {
    let system = if cfg!(target_vendor = "apple") { "apple" } else { std::env::consts::OS };
    let is_target =
        |name: &&str| name.split('-').count() > 2 && name.contains(&format!("-{system}"));
    // Cargo puts programs in `<target>/<profile>`.
    let folder = Path::new(env!("CARGO_BIN_EXE_search")).ancestors().nth(2)?;
    folder.file_name()?.to_str().filter(is_target).map(str::to_owned)
}

/// Runs a program that was built like this one, through Cargo's runner if it has one. Wine's
/// programs start each other without it.
pub fn command_for(program: &Path) -> Command {
    let variable = explicit_target()
        .filter(|_| cfg!(unix))
        .map(|target| format!("CARGO_TARGET_{}_RUNNER", target.to_uppercase().replace('-', "_")));
    let runner = variable.and_then(|name| std::env::var(name).ok()).unwrap_or_default();
    let mut words = runner.split_whitespace().map(Path::new).chain([program]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command
}

/// Runs the calling test again in a process of its own, set up by `prepare`, where it does `body`
/// and exits. The calling process gets that one's output.
pub fn in_own_process(prepare: impl FnOnce(&mut Command), body: impl FnOnce()) -> Output {
    const MARK: &str = "HOTTHREAD_TEST_IN_OWN_PROCESS";
    const BEGAN: &str = "the test's body began";

    if std::env::var_os(MARK).is_some() {
        // SAFETY: no memory is involved. The signal ends a process that hangs.
        #[cfg(unix)]
        let _ = unsafe { libc::alarm(2 * HANG.as_secs() as u32) };
        println!("{BEGAN}");
        body();
        std::process::exit(0);
    }
    let test = std::thread::current().name().expect("a test's thread has its name").to_owned();
    let mut command = command_for(&own_program());
    // With two test threads, each test has a thread of its own, named after it.
    command
        .args([&test, "--exact", "--nocapture", "--test-threads=2", "--include-ignored"])
        .env(MARK, "1");
    command.env("RUST_BACKTRACE", "0");
    prepare(&mut command);
    let output = command.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(BEGAN), "{test}: {output:?}");
    output
}

/// Runs `body` in a process of its own, with these `HOTTHREAD_OPTIONS`, and requires it to succeed.
pub fn isolated(options: &str, body: impl FnOnce()) -> Output {
    let output = in_own_process(|command| _ = command.env("HOTTHREAD_OPTIONS", options), body);
    assert!(output.status.success(), "{options}: {}\n{}", output.status, stderr(&output));
    output
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// The options under which monitors earn a bias.
pub const BIASED: &str = "heavy_fence=on";

/// Runs `body` in three processes: with real fences, with the heavy fence, and with biases too.
pub fn in_each_mode(body: impl Fn()) {
    for options in ["heavy_fence=off", "heavy_fence=on,biased_locking=off", BIASED] {
        isolated(options, &body);
    }
}

/// Under [`BIASED`], repeats `enter_and_leave` until that has earned a bias.
#[track_caller]
pub fn earn_bias(mut enter_and_leave: impl FnMut()) {
    if std::env::var("HOTTHREAD_OPTIONS").is_ok_and(|options| options == BIASED) {
        let before = counters::read().biases;
        let earned = (0..700).any(|_| {
            (0..100).for_each(|_| enter_and_leave());
            counters::read().biases > before
        });
        assert_eq!(earned, has_heavy_fence(), "whether 70,000 entries in a row earned a bias");
    }
}

/// Whether the system has a heavy fence, without which nothing is biased.
pub fn has_heavy_fence() -> bool {
    // Wine has none. It tells its programs where their drives are.
    cfg!(all(target_os = "linux", not(hotthread_portable)))
        || (cfg!(windows) && std::env::var_os("WINECONFIGDIR").is_none())
}

/// Enters and leaves `monitor`.
pub fn visit(monitor: &RawMonitor) {
    monitor.enter();
    monitor.exit().unwrap();
}

/// A new monitor. Under [`BIASED`], it is biased to the caller.
pub fn raw_monitor() -> &'static RawMonitor {
    let monitor = leak(RawMonitor::new());
    earn_bias(|| visit(monitor));
    monitor
}

/// The same, with a value.
pub fn monitor<T>(value: T) -> &'static hotthread::Monitor<T> {
    let monitor = leak(hotthread::Monitor::new(value));
    earn_bias(|| drop(monitor.lock()));
    monitor
}

/// Whether another thread can enter `monitor` at once.
pub fn is_free(monitor: &RawMonitor) -> bool {
    elsewhere(|| monitor.try_enter() && monitor.exit().is_ok())
}

/// Leaves `monitor` entirely, and says how deep the caller was in it.
pub fn unwind(monitor: &RawMonitor) -> usize {
    std::iter::from_fn(|| monitor.exit().ok()).count()
}
