//! `list` and `dump`, and what every action refuses.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::net::UnixListener;
use std::process::{Command, Stdio};

use hotthread::inspect::Snapshot;

use crate::support::*;

fn is_listed(pid: u32) -> bool {
    let list = stdout(&run("list", 0));
    list.lines().any(|line| line.split_whitespace().next() == Some(&pid.to_string()))
}

#[test]
fn a_process_is_listed_once_it_listens() {
    in_own_process(|| {
        assert!(!is_listed(std::process::id()));
        hotthread::attach::enable().unwrap();
        assert!(is_listed(std::process::id()));
    });
}

#[test]
fn the_exit_code_tells_of_a_deadlock_in_every_format() {
    attached(|| {
        assert_has(&stdout(&run("dump PID", 0)), "Full thread dump");
        deadlock();
        let text = stdout(&run("dump PID", 3));
        assert_has(&text, "Found 1 deadlock.");
        assert_has(&text, "transfer(");
        assert!(!stdout(&run("dump PID --no-stacks", 3)).contains("transfer("));
        let snapshot = Snapshot::from_json(&stdout(&run("dump PID --format JSON", 3))).unwrap();
        assert_eq!(snapshot.deadlocks[0].links[0].blocker.name, "bob");
        assert_has(&stdout(&run("dump PID -f graph", 3)), "color=red");
    });
}

#[test]
fn a_reader_may_leave_early() {
    attached(|| {
        deadlock();
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command("dump PID").stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), stderr(&output)), (Some(3), String::new()));
    });
}

#[test]
fn a_process_that_does_not_listen_is_left_alone_even_if_it_has_a_socket() {
    // Any signal but a harmless one would end it.
    let mut bystander = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let pid = bystander.id();
    let path = format!("/tmp/.java_pid{pid}");
    let _ = fs::remove_file(&path);
    let socket = UnixListener::bind(&path).unwrap();
    socket.set_nonblocking(true).unwrap();
    for action in ["dump", "top", "trace"] {
        assert_has(&stderr(&run(&format!("{action} {pid}"), 1)), "is not listening");
    }
    assert!(!is_listed(pid));
    fs::remove_file(path).unwrap();
    assert_eq!(socket.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert!(bystander.wait().unwrap().success());
}

#[test]
fn a_socket_that_is_gone_or_silent_is_explained() {
    attached(|| {
        let path = hotthread::attach::enable().unwrap();
        fs::remove_file(&path).unwrap();
        assert_has(&stderr(&run("dump PID", 1)), "is gone");
        let _silent = UnixListener::bind(&path).unwrap();
        let output = run(&format!("dump {} --timeout 50ms", std::process::id()), 1);
        fs::remove_file(&path).unwrap();
        assert_has(&stderr(&output), "did not answer for 50ms");
    });
}

#[test]
fn a_wrong_process_id_is_explained() {
    assert_has(&stderr(&run("dump 4000000000", 1)), "there is no process 4000000000");
    let thread = spawn_parked("idler");
    let tid = hotthread::inspect::snapshot().thread(thread.id()).unwrap().os_id.unwrap();
    let expected = format!("is a thread of process {}", std::process::id());
    assert_has(&stderr(&run(&format!("dump {tid}"), 1)), &expected);
}

#[test]
fn wrong_usage_has_a_code_of_its_own() {
    for (arguments, fault) in [
        ("", "Usage"),
        ("dump", "<PID>"),
        ("dump 0", "invalid value '0'"),
        ("dump PID --format xml", "possible values: text, json, graph"),
        ("top PID --interval 1ms", "from 50ms to 1m"),
        ("trace PID --for 5", "unit"),
        ("trace PID --for 0s", "longer than zero"),
        ("trace PID --buffer 0", "not in 1..="),
    ] {
        assert_has(&stderr(&run(arguments, 2)), fault);
    }
    assert_has(&stdout(&run("--help", 0)), "Exit codes");
}
