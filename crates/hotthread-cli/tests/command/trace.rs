//! `trace`, and the format that it writes.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Duration;

use hotthread::Monitor;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::*;

/// Starts a trace, and waits until it records.
fn start(options: &str) -> Child {
    let mut command = command(&format!("trace PID --for 1h --output - {options}"));
    let mut trace = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(trace.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert_has(&line, "Recording");
    trace
}

/// Ends it as Ctrl-C would.
fn finish(trace: Child) -> Value {
    kill_process(Pid::from_child(&trace), Signal::INT).unwrap();
    let output = trace.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    let trace: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_has(&stderr(&output), &format!("; {} dropped", trace["otherData"]["dropped_events"]));
    trace
}

/// The slices of each thread, by its name. Checks each event against the Trace Event Format.
fn tracks(trace: &Value) -> HashMap<&str, Vec<&Value>> {
    let (mut names, mut slices) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
    let mut ends = HashMap::new();
    for event in trace["traceEvents"].as_array().unwrap() {
        assert_eq!(event["pid"], std::process::id());
        let (tid, name) = (event["tid"].as_u64(), event["args"]["name"].as_str());
        match (event["ph"].as_str().unwrap(), event["name"].as_str().unwrap()) {
            ("M", "process_name") => assert!(name.is_some()),
            ("M", "thread_name") => _ = names.insert(tid.unwrap(), name.unwrap()),
            ("X", _) => {
                let [start, length] = ["ts", "dur"].map(|key| event[key].as_f64().unwrap());
                let last_end = ends.insert(tid, start + length).unwrap_or(0.0);
                assert!(length >= 0.0 && start >= last_end, "{event} overlaps");
                slices.entry(tid.unwrap()).or_default().push(event);
            }
            _ => panic!("{event} is of no known kind"),
        }
    }
    slices.into_iter().map(|(tid, slices)| (names[&tid], slices)).collect()
}

fn names<'a>(slices: &[&'a Value]) -> Vec<&'a str> {
    slices.iter().map(|slice| slice["name"].as_str().unwrap()).collect()
}

#[test]
fn waits_are_shown_whether_they_begin_and_end_inside_the_trace_or_not() {
    const ODD_NAME: &str = "\"quoted\"\n},{";
    const NAP: Duration = Duration::from_millis(30);
    static ACCOUNT: Monitor<Account> = Monitor::new(Account);

    attached(|| {
        spawn_parked(ODD_NAME);
        let early = spawn_parked("early");
        let trace = start("");
        early.unpark();
        early.join().unwrap();
        let account = ACCOUNT.lock();
        let brief = spawn("brief", || drop(ACCOUNT.lock()));
        await_blocked(&brief);
        hotthread::sleep(NAP).unwrap();
        drop(account);
        brief.join().unwrap();
        spawn_parked("late");

        let trace = finish(trace);
        let tracks = tracks(&trace);
        assert_eq!(names(&tracks[ODD_NAME]), ["Parked"]);
        assert_eq!(names(&tracks["early"]), ["Parked", "Runnable"]);
        assert_eq!(tracks["early"][0]["ts"], 0.0);
        assert_eq!(names(&tracks["late"]), ["Runnable", "Parked"]);
        assert_eq!(
            names(&tracks["brief"]),
            ["Runnable", "Blocked on Monitor<Account>", "Runnable"]
        );
        let blocked = tracks["brief"][1];
        assert!(blocked["dur"].as_f64().unwrap() >= NAP.as_micros() as f64, "{blocked}");
        assert_has(blocked["args"]["type"].as_str().unwrap(), "support::Account");
        assert_eq!(trace["otherData"]["dropped_events"], 0);
    });
}

#[test]
fn every_event_is_either_written_or_counted_as_dropped() {
    const PARKS: u64 = 50_000;

    attached(|| {
        // Nobody reads the trace meanwhile, so all buffers fill.
        let trace = start("--buffer 16");
        let busy = spawn("busy", || {
            for _ in 0..PARKS {
                hotthread::current().unpark();
                hotthread::park();
            }
        });
        eventually("it ends", || !busy.is_alive());

        let trace = finish(trace);
        let [written, dropped] =
            ["events", "dropped_events"].map(|key| trace["otherData"][key].as_u64().unwrap());
        assert!(dropped > 0 && tracks(&trace).contains_key("busy"));
        assert_eq!(written + dropped, PARKS + 1, "each park is one, and so is the thread's end");
    });
}

#[test]
fn it_ends_by_itself_and_names_its_file() {
    attached(|| {
        deadlock();
        let folder = tempfile::tempdir().unwrap();
        let output = command("trace PID --for 100MS").current_dir(&folder).output().unwrap();
        let name = format!("hotthread-{}.trace.json", std::process::id());
        assert_has(&stderr(&output), &name);
        let trace =
            serde_json::from_slice(&std::fs::read(folder.path().join(name)).unwrap()).unwrap();
        let alice = &tracks(&trace)["alice"];
        assert_eq!(names(alice), ["Blocked on Monitor<Account>"]);
        assert!(alice[0]["dur"].as_f64().unwrap() >= 100_000.0);

        let nowhere = format!("trace PID -o {}/missing/trace.json", folder.path().display());
        assert_has(&stderr(&run(&nowhere, 1)), "can't write");
    });
}
