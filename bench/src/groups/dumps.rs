//! Thread dumps of a crowd of blocked threads, asked for over the attach socket.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use hotthread::{Monitor, ThreadState, attach, inspect};

use crate::harness::{Sample, Trial, median, nanos};
use crate::row::{Contender, Group, OURS, Param, Row};

/// What `jstack` sends.
const WITH_STACKS: &[u8] = b"1\0threaddump\0\0\0\0";
const WITHOUT_STACKS: &[u8] = b"1\0jcmd\0Thread.print -stacks=false\0\0\0";

pub fn group() -> Group {
    let row = |name, title, ours: fn(&Trial) -> Sample| {
        Row::new(name, title, vec![Contender::native(OURS, ours), Contender::hotspot("Dumps.dump")])
            .param(Param::new("threads", [1000], 1..=12_000))
            .millis(100)
    };
    let rows = vec![
        row("dump", "States, locks and the deadlock search", |trial| {
            dump(trial, WITHOUT_STACKS, "- waiting to lock")
        })
        .target(2.0, 4.0),
        row("dump-stacks", "The same, with native stacks", |trial| {
            dump(trial, WITH_STACKS, "hold_one_and_want_another")
        })
        .target(0.1, 1.0),
    ];
    Group { name: "dumps", title: "Thread dumps", rows }
}

/// The time is the median dump's. Each dump must show `mark` for each thread of the crowd.
fn dump(trial: &Trial, request: &[u8], mark: &str) -> Sample {
    let count = trial.get("threads");
    let path = attach::enable().expect("opening the attach socket");
    let gate = Monitor::new(());
    let mut times = Vec::new();
    thread::scope(|scope| {
        let _closed = gate.lock();
        for _ in 0..count {
            let builder = thread::Builder::new().stack_size(256 << 10);
            builder.spawn_scoped(scope, || hold_one_and_want_another(&gate)).expect("starting");
        }
        let is_blocked = |thread: &&inspect::ThreadInfo| thread.state == ThreadState::Blocked;
        while inspect::snapshot().threads.iter().filter(is_blocked).count() < count {
            thread::sleep(Duration::from_millis(1));
        }
        let mut reply = Vec::new();
        // The first loads the symbols.
        ask(&path, request, &mut reply);
        let start = Instant::now();
        while times.is_empty() || start.elapsed() < trial.duration {
            times.push(nanos(ask(&path, request, &mut reply)));
            let shown = str::from_utf8(&reply).expect("a dump is text").matches(mark).count();
            assert!(shown >= count, "hotthread's dump has {mark:?} for {shown} of {count} threads");
        }
    });
    Sample::of(median(times).expect("there is at least one"))
}

#[inline(never)]
fn hold_one_and_want_another(gate: &Monitor<()>) {
    let own = Monitor::new(());
    let _both = (own.lock(), gate.lock());
}

/// Gives the time from connecting to the end of the reply.
fn ask(path: &Path, request: &[u8], reply: &mut Vec<u8>) -> Duration {
    reply.clear();
    let start = Instant::now();
    let mut socket = UnixStream::connect(path).expect("connecting");
    socket.write_all(request).and_then(|()| socket.read_to_end(reply)).expect("asking for a dump");
    start.elapsed()
}
