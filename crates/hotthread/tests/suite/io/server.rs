//! The `server` example, run as a program.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};

use super::*;
use crate::built;

const CLIENTS: usize = many(1000);

#[test]
fn ctrl_c_says_goodbye_to_a_thousand_idle_clients_within_the_usual_descriptor_limit() {
    let limit = getrlimit(Resource::Nofile);
    let current = limit.current.map(|current| current.max(limit.maximum.unwrap_or(4096).min(4096)));
    setrlimit(Resource::Nofile, Rlimit { current, ..limit }).unwrap();

    let mut command = Command::new("sh");
    let example = built::example("server");
    command.args(["-c", "ulimit -n 1024 && exec \"$0\" \"$@\""]);
    command.arg(example.get_program()).args(example.get_args());
    let mut server = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
    let address = lines.next().unwrap().strip_prefix("listening on ").unwrap().to_owned();
    let connect = |number: usize| {
        let mut client = TcpStream::connect(&address).unwrap();
        client.set_read_timeout(Some(HANG)).unwrap();
        let mut echo = number.to_le_bytes();
        client.write_all(&echo).and_then(|()| client.read_exact(&mut echo)).unwrap();
        assert_eq!(echo, number.to_le_bytes());
        client
    };
    let clients = std::panic::catch_unwind(|| (0..CLIENTS).map(connect).collect::<Vec<_>>());

    kill_process(Pid::from_child(&server), Signal::INT).unwrap();
    let has_ended = hotthread::process::wait_timeout(&mut server, HANG).unwrap().is_some();
    server.kill().unwrap();
    let output = server.wait_with_output().unwrap();
    assert!(has_ended && output.status.success() && output.stderr.is_empty(), "{output:?}");
    for client in clients.unwrap() {
        assert_eq!(io::read_to_string(client).unwrap(), "goodbye\n");
    }
    assert_eq!(lines.next().unwrap(), format!("said goodbye to {CLIENTS} clients"));
}

#[test]
fn a_port_that_is_taken_is_named() {
    let taken = listener();
    let port = taken.local_addr().unwrap().port().to_string();
    let output = built::example("server").arg(&port).output().unwrap();
    assert!(!output.status.success() && stderr(&output).contains(&port), "{output:?}");
}
