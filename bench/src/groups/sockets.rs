//! What being interruptible costs a socket. The peer is the same socket, used plainly.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use hotthread::io::Interruptible;

use crate::harness::crew::{Crew, Report};
use crate::harness::{Sample, Trial};
use crate::row::{Contender, Group, OURS, Param, Row};

pub fn group() -> Group {
    let interruptible = |stream| Interruptible::new(stream).expect("wrapping a socket");
    macro_rules! both {
        ($workload:ident) => {
            vec![
                Contender::native(OURS, move |trial| $workload(trial, connection(), interruptible)),
                Contender::native("std", |trial| $workload(trial, connection(), |stream| stream)),
            ]
        };
    }
    let rows = vec![
        Row::new("transfer", "Send a 64 KiB block over loopback TCP", both!(transfer))
            .param(Param::new("bytes", [64 << 10], 1..=64 << 20))
            .millis(100)
            .target(0.95, 1.0),
        Row::new("echo", "1-byte round trip over loopback TCP", both!(echo))
            .param(Param::new("bytes", [1], 1..=64 << 20))
            .millis(100)
            .target(0.8, 1.0),
    ];
    Group { name: "sockets", title: "Sockets", rows }
}

fn connection() -> [TcpStream; 2] {
    let connect = || {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let ends = [TcpStream::connect(listener.local_addr()?)?, listener.accept()?.0];
        ends.iter().try_for_each(|end| end.set_nodelay(true)).map(|()| ends)
    };
    connect().expect("connecting over loopback")
}

/// One thread writes blocks as fast as the other reads them.
fn transfer<S: Read + Write>(
    trial: &Trial,
    ends: [TcpStream; 2],
    wrap: impl Fn(TcpStream) -> S + Sync,
) -> Sample {
    converse(trial, ends, wrap, |_, _| (), |_, _| ())
}

/// One thread writes a block, and waits until the other has sent it back.
fn echo<S: Read + Write>(
    trial: &Trial,
    ends: [TcpStream; 2],
    wrap: impl Fn(TcpStream) -> S + Sync,
) -> Sample {
    let await_reply = |stream: &mut S, block: &mut [u8]| {
        let sent = std::mem::take(&mut block[0]);
        stream.read_exact(block).expect("reading the reply");
        assert_eq!(block[0], sent, "the reply differs");
    };
    converse(trial, ends, wrap, await_reply, |stream, block| {
        stream.write_all(block).expect("replying");
    })
}

/// A sender numbers its blocks, and a receiver checks and counts them.
fn converse<S: Read + Write>(
    trial: &Trial,
    ends: [TcpStream; 2],
    wrap: impl Fn(TcpStream) -> S + Sync,
    after_sending: impl Fn(&mut S, &mut [u8]) + Sync,
    after_receiving: impl Fn(&mut S, &[u8]) + Sync,
) -> Sample {
    const SENDER: usize = 0;
    let crew = Crew { threads: 2, counts_per_operation: 1, report: Report::Processor };
    let finished = crew.run(trial, |worker| {
        let end = &ends[worker.index];
        let mut stream = wrap(end.try_clone().expect("cloning a socket"));
        let (mut block, mut blocks) = (vec![0; trial.get("bytes")], 0_u64);
        if worker.index == SENDER {
            while worker.should_continue() {
                block[0] = blocks as u8;
                stream.write_all(&block).expect("sending");
                after_sending(&mut stream, &mut block);
                blocks += 1;
            }
            end.shutdown(Shutdown::Write).expect("ending the stream");
        } else {
            while stream.read_exact(&mut block).is_ok() {
                assert_eq!(block[0], blocks as u8, "a byte was lost or repeated");
                after_receiving(&mut stream, &block);
                worker.count(1);
                blocks += 1;
            }
        }
        blocks
    });
    assert_eq!(finished.outputs, [finished.total; 2], "not all that was sent arrived");
    finished.sample
}
