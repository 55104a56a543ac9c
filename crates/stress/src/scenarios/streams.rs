//! Bytes go round a ring of sockets and pipes, while the threads interrupt and cancel each other.
//!
//! Each thread checks that its bytes come in order, so a loss or a repeat shows. Nobody closes a
//! stream or has a timeout at the end, so an interrupt that fails to wake a thread hangs the round.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hotthread::io::{Descriptor, Interruptible};
use hotthread::{Cancellation, Interrupted};

use crate::round::{Round, Worker};

/// Keeps a round within the usual limit on descriptors.
const LONGEST_RING: usize = 64;

pub(super) fn play(round: &mut Round) {
    if round.random.bool() {
        play_on(round, io::pipe);
    } else {
        let listener = TcpListener::bind("127.0.0.1:0").expect("listening on loopback");
        play_on(round, || {
            let writer = TcpStream::connect(listener.local_addr()?)?;
            writer.set_nodelay(true)?;
            Ok((listener.accept()?.0, writer))
        });
    }
}

fn play_on<R, W>(round: &mut Round, link: impl Fn() -> io::Result<(R, W)>)
where
    R: Descriptor + Sync,
    W: Descriptor + Sync,
{
    let wrap = |(reader, writer)| Ok((Interruptible::new(reader)?, Interruptible::new(writer)?));
    let links: io::Result<Vec<_>> =
        (0..round.threads.min(LONGEST_RING)).map(|_| link().and_then(wrap)).collect();
    let (links, is_over) = (links.expect("opening the streams"), AtomicBool::new(false));
    round.run(|worker| {
        if let Some((reader, _)) = links.get(worker.number) {
            pass_on(reader, &links[(worker.number + 1) % links.len()].1, &is_over, worker);
        }
        0
    });
}

fn pass_on<R: Descriptor, W: Descriptor>(
    mut reader: &Interruptible<R>,
    mut writer: &Interruptible<W>,
    is_over: &AtomicBool,
    worker: &mut Worker<'_>,
) {
    let (mut received, mut sent) = (0_usize, 0_usize);
    // The first thread starts with some bytes to pass on.
    let credit = if worker.number == 0 { worker.random.usize(1..64) } else { 0 };
    // An interrupt that is taken here publishes `is_over`.
    while !is_over.load(Relaxed) && worker.goes_on() {
        let timeout = worker.one_in(8).then(|| worker.moment());
        let cancellation = timeout.map_or_else(Cancellation::new, Cancellation::with_timeout);
        reader.set_read_timeout(worker.one_in(8).then(|| worker.moment())).expect("infallible");
        let result = cancellation.run(|| {
            if sent < received + credit {
                let bytes: Vec<_> = (sent..received + credit).map(|number| number as u8).collect();
                sent += writer.write(&bytes[..worker.random.usize(1..=bytes.len())])?;
                return Ok(());
            }
            let mut bytes = vec![0; worker.random.usize(1..8)];
            // One that wants more than is in flight must give up, and lose nothing by that.
            let length = match timeout {
                Some(_) => reader.read_exact(&mut bytes).map(|()| bytes.len())?,
                None => reader.read(&mut bytes)?,
            };
            for &byte in &bytes[..length] {
                assert_eq!(byte, received as u8, "a byte was lost or repeated");
                received += 1;
            }
            io::Result::Ok(())
        });
        if let Err(error) = result {
            assert!(Interrupted::is(&error) || error.kind() == ErrorKind::TimedOut, "{error}");
        }
        if worker.one_in(4) {
            worker.interrupt_anyone();
        }
        worker.dawdle();
    }
    if !is_over.swap(true, Relaxed) {
        worker.team.iter().for_each(hotthread::Thread::interrupt);
    }
}
