//! Interruptible streams and child processes.

mod pipes;
pub mod process;
#[cfg(unix)]
mod server;
mod sockets;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::fmt::Debug;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use hotthread::io::{Descriptor, Interruptible};
use hotthread::{Cancellation, Interrupted, ThreadState, current};

use crate::support::*;

pub fn wrap<T: Descriptor>(inner: T) -> Interruptible<T> {
    Interruptible::new(inner).unwrap()
}

pub fn listener() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

pub fn tcp_pair() -> (TcpStream, TcpStream) {
    let listener = listener();
    let near = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (near, listener.accept().unwrap().0)
}

#[track_caller]
pub fn assert_interrupted<T: Debug>(result: io::Result<T>) {
    let error = result.unwrap_err();
    assert!(Interrupted::is(&error), "{error:?}");
    assert!(!current().is_interrupted());
}

/// Runs `call`, and does `then` on another thread once the caller has blocked.
pub fn once_blocked<T>(
    then: impl FnOnce(&hotthread::Thread) + Send,
    call: impl FnOnce() -> T,
) -> T {
    let me = current();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            await_state(&me, ThreadState::Waiting);
            // Time to get from the door into the system call. Either place must do.
            std::thread::sleep(Duration::from_millis(2));
            then(&me);
        });
        call()
    })
}

/// Requires that `call` blocks, and that each kind of interrupt ends it.
#[track_caller]
pub fn assert_interruptible<T: Debug>(mut call: impl FnMut() -> io::Result<T>) {
    assert_interrupted(once_blocked(hotthread::Thread::interrupt, &mut call));
    current().interrupt();
    assert_interrupted(call());
    let cancellation = Cancellation::new();
    assert_interrupted(once_blocked(|_| cancellation.cancel(), || cancellation.run(&mut call)));
    assert_interrupted(in_full(|| Cancellation::with_timeout(BRIEF).run(&mut call)));
}

#[track_caller]
pub fn assert_times_out<T: Debug>(call: impl FnOnce() -> io::Result<T>) {
    assert_eq!(in_full(call).unwrap_err().kind(), ErrorKind::TimedOut);
}

/// Bytes in which a loss or a repeat shows.
fn pattern(length: usize) -> Vec<u8> {
    (0..251).cycle().take(length).collect()
}

/// Requires all that is promised of reading from a stream.
pub fn check_reader<T: Descriptor>(reader: &Interruptible<T>, mut writer: impl Write + Send) {
    let (mut shared, mut buffer) = (reader, [0; 8]);
    assert_interruptible(|| shared.read(&mut buffer));
    reader.set_read_timeout(Some(BRIEF)).unwrap();
    assert_times_out(|| shared.read(&mut buffer));
    reader.set_read_timeout(Some(Duration::ZERO)).unwrap();
    assert_eq!(shared.read(&mut buffer).unwrap_err().kind(), ErrorKind::TimedOut);
    reader.set_read_timeout(None).unwrap();
    assert_eq!(shared.read(&mut []).unwrap(), 0);
    let send = |_: &_| writer.write_all(b"hello\n").unwrap();
    once_blocked(send, || shared.read_exact(&mut buffer[..6])).unwrap();
    assert_eq!(&buffer[..6], b"hello\n");
}

/// Fills a stream with writes that are larger than it holds, and then empties it.
pub fn check_writer<T: Descriptor>(writer: &Interruptible<T>, mut reader: impl Read) {
    let (bytes, mut sent) = (pattern(251 << 13), 0);
    let mut flood = || -> io::Result<()> {
        loop {
            let mut remaining = &bytes[sent % 251..];
            let result = writer.write_remaining(&mut remaining);
            sent += bytes.len() - sent % 251 - remaining.len();
            result?;
        }
    };
    assert_interruptible(&mut flood);
    writer.set_write_timeout(Some(BRIEF)).unwrap();
    assert_times_out(&mut flood);
    writer.set_write_timeout(None).unwrap();

    let mut received = vec![0; sent];
    reader.read_exact(&mut received).unwrap();
    assert!(sent > 0 && received == pattern(sent), "a byte was lost or repeated");
    let mut writer = writer;
    writer.write_all(&[255]).unwrap();
    reader.read_exact(&mut received[..1]).unwrap();
    assert_eq!(received[0], 255, "more was written than was reported");
}

/// Several readers are woken for each byte. Those who lose must stay within an interrupt's reach.
pub fn check_rivals<T: Descriptor + Sync>(reader: &Interruptible<T>, mut writer: impl Write) {
    let (report, reports) = std::sync::mpsc::channel();
    hotthread::scope(|scope| {
        let rival = || {
            let (mut reader, mut byte) = (reader, [0]);
            while let Ok(1) = reader.read(&mut byte) {
                report.send(byte[0]).unwrap();
            }
        };
        let rivals = [(); 4].map(|()| scope.spawn(rival));
        for byte in 0..100 {
            writer.write_all(&[byte]).unwrap();
            assert_eq!(reports.recv_timeout(HANG), Ok(byte));
        }
        rivals.iter().for_each(|rival| rival.thread().interrupt());
        rivals.into_iter().for_each(|rival| rival.join_timeout(HANG).unwrap());
    });
}

/// Sends bytes while both ends are interrupted again and again.
pub fn check_under_fire(reader: impl Descriptor + Send, writer: impl Descriptor + Send) {
    fn persist(mut call: impl FnMut() -> io::Result<()>) {
        while let Err(error) = call() {
            assert!(Interrupted::is(&error), "{error:?}");
        }
    }

    let bytes = &pattern(20_000);
    hotthread::scope(|scope| {
        let sender = scope.spawn(|| {
            let writer = wrap(writer);
            for mut piece in bytes.chunks(13) {
                persist(|| writer.write_remaining(&mut piece));
            }
        });
        let receiver = scope.spawn(|| {
            let (mut reader, mut received) = (wrap(reader), vec![0; bytes.len()]);
            received.chunks_mut(17).for_each(|piece| persist(|| reader.read_exact(piece)));
            received
        });
        eventually("all has arrived", || {
            sender.thread().interrupt();
            receiver.thread().interrupt();
            receiver.is_finished()
        });
        assert!(receiver.join().unwrap() == *bytes, "a byte was lost or repeated");
    });
}

#[test]
fn an_interrupt_is_recognised_through_wrappers_and_is_no_signal() {
    let error = io::Error::from(Interrupted);
    assert_ne!(error.kind(), ErrorKind::Interrupted);
    let explained = anyhow::Error::from(error).context("reading the header");
    assert!(Interrupted::is(&io::Error::other(io::Error::other(explained))));
    assert!(!Interrupted::is(&io::Error::other("the thread was interrupted")));
}
