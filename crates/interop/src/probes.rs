//! The USDT probes, under gdb.
//!
//! gdb prints `fired NAME ARGUMENTS` for each. The subject ends by printing what must have fired,
//! as `expect NAME ARGUMENTS`, where an argument may be a range, or a `$name` that stands for the
//! same value wherever it is used.

use std::collections::HashMap;
use std::fmt::Write;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hotthread::ThreadState::{TimedWaiting, Waiting};
use hotthread::{Builder, Monitor, inspect};

/// HotSpot's probes and their arguments: `n` is a number, and `s` a pointer and a length.
const PROBES: [(&str, &str); 15] = [
    ("thread__start", "snnn"),
    ("thread__stop", "snnn"),
    ("thread__sleep__begin", "n"),
    ("thread__sleep__end", "n"),
    ("thread__yield", ""),
    ("thread__park__begin", "nnn"),
    ("thread__park__end", "n"),
    ("thread__unpark", "n"),
    ("monitor__contended__enter", "nns"),
    ("monitor__contended__entered", "nns"),
    ("monitor__contended__exit", "nns"),
    ("monitor__wait", "nnsn"),
    ("monitor__waited", "nns"),
    ("monitor__notify", "nns"),
    ("monitor__notifyAll", "nns"),
];

pub(crate) fn be_subject() -> Result<()> {
    const HOUR: Duration = Duration::from_secs(3600);
    static SHARED: Monitor<u8> = Monitor::new(0);

    let held = SHARED.lock();
    let worker = Builder::new().name("worker").daemon(true).spawn(|| {
        let mut shared = SHARED.lock();
        shared.wait().expect("nobody interrupts it yet");
        shared.wait_timeout(HOUR).expect("nobody interrupts it yet");
        drop(shared);
        hotthread::yield_now();
        hotthread::park();
        hotthread::sleep(HOUR).expect_err("it is interrupted");
    })?;
    let thread = worker.thread().clone();
    let info = || inspect::snapshot().thread(thread.id()).cloned();
    let wait = || info()?.wait.filter(|wait| !wait.duration.is_zero());

    crate::await_that(|| wait().is_some());
    let os_id = info().and_then(|info| info.os_id).context("the worker has no system id")?;
    let address = wait().and_then(|wait| wait.object).context("it waits for no lock")?.address;
    // Only the exit that wakes a sleeper is contended.
    crate::await_that(|| is_asleep(os_id));
    drop(held);
    crate::await_that(|| thread.state() == Waiting);
    SHARED.lock().notify();
    crate::await_that(|| thread.state() == TimedWaiting);
    SHARED.lock().notify_all();
    crate::await_that(|| thread.state() == Waiting);
    thread.unpark();
    crate::await_that(|| thread.state() == TimedWaiting);
    thread.interrupt();
    worker.join()?;

    let lock = format!("{address} \"{}\"", std::any::type_name_of_val(&SHARED));
    let (main, worker) = (hotthread::current().id(), thread.id());
    // The time is read as the probe fires, which a debugger delays.
    let hour = "3500000..=3600000";
    for expected in [
        format!("thread__start \"worker\" {worker} {os_id} 1"),
        format!("monitor__contended__enter {worker} {lock}"),
        format!("monitor__contended__exit {main} {lock}"),
        format!("monitor__contended__entered {worker} {lock}"),
        format!("monitor__wait {worker} {lock} 0"),
        format!("monitor__notify {main} {lock}"),
        format!("monitor__waited {worker} {lock}"),
        format!("monitor__wait {worker} {lock} {hour}"),
        format!("monitor__notifyAll {main} {lock}"),
        "thread__yield".to_owned(),
        "thread__park__begin $parker 0 0".to_owned(),
        "thread__unpark $parker".to_owned(),
        "thread__park__end $parker".to_owned(),
        format!("thread__sleep__begin {hour}"),
        "thread__sleep__end 1".to_owned(),
        format!("thread__stop \"worker\" {worker} {os_id} 1"),
    ] {
        println!("expect {expected}");
    }
    Ok(())
}

fn is_asleep(os_id: u64) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/self/task/{os_id}/stat"));
    stat.is_ok_and(|stat| stat.contains(") S "))
}

pub(crate) fn check() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, script()?)?;
    let mut gdb = Command::new("gdb");
    gdb.args(["-nx", "-batch", "-readnever", "-x"]).arg(file.path()).arg(std::env::current_exe()?);
    let output = gdb.env_remove("DEBUGINFOD_URLS").output().context("can't run gdb")?;
    let log = String::from_utf8([output.stdout, output.stderr].concat())?;
    let lines = |mark| log.lines().filter_map(move |line| line.strip_prefix(mark));

    let mut bound = HashMap::new();
    for expected in lines("expect ") {
        let has_fired = lines("fired ").any(|fired| is_match(expected, fired, &mut bound));
        ensure!(has_fired, "{expected} never fired:\n{log}");
    }
    for (name, _) in PROBES {
        let is_checked = lines("expect ").any(|line| line.split(' ').next() == Some(name));
        ensure!(is_checked, "the subject didn't get as far as {name}:\n{log}");
    }
    println!("All {} USDT probes fire under gdb, with HotSpot's arguments.", PROBES.len());
    Ok(())
}

fn script() -> Result<String> {
    let mut script = String::from("set language c\nset print thread-events off\n");
    for (name, arguments) in PROBES {
        writeln!(script, "break -probe-stap hotspot:{name}\ncommands\nsilent\necho fired {name}")?;
        let mut at = 0;
        for kind in arguments.chars() {
            script += "printf \" \"\n";
            if kind == 's' {
                writeln!(script, "output *(char *) $_probe_arg{at} @ $_probe_arg{}", at + 1)?;
            } else {
                writeln!(script, "output $_probe_arg{at}")?;
            }
            at += if kind == 's' { 2 } else { 1 };
        }
        writeln!(script, "if $_probe_argc != {at}\nprintf \" and more\"\nend")?;
        script += "echo \\n\ncontinue\nend\n";
    }
    Ok(script + "run probes-subject\n")
}

fn is_match<'a>(expected: &'a str, fired: &'a str, bound: &mut HashMap<&'a str, &'a str>) -> bool {
    let (expected, fired) = (expected.split(' '), fired.split(' '));
    let is_same_length = expected.clone().count() == fired.clone().count();
    is_same_length
        && expected.zip(fired).all(|(expected, fired)| match expected.split_once("..=") {
            Some((least, most)) => [least, fired, most].map(|n| n.parse::<u64>().ok()).is_sorted(),
            None if expected.starts_with('$') => *bound.entry(expected).or_insert(fired) == fired,
            None => expected == fired,
        })
}
