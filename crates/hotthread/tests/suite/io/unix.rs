//! Unix sockets, named pipes and terminals.

use std::fs::File;
use std::io::pipe;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};

use rustix::fs::{Mode, OFlags, fcntl_getfl};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::tcgetattr;

use super::*;

/// Elsewhere a rival reader of a blocking pipe or terminal is a documented limit.
const HAS_BYPASS: bool = cfg!(all(target_os = "linux", not(hotthread_portable)));

/// The master and slave sides of a new terminal.
fn terminal() -> (File, File) {
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let slave = rustix::fs::open(ptsname(&master, []).unwrap(), flags, Mode::empty()).unwrap();
    (master.into(), slave.into())
}

fn raw_terminal() -> (File, File) {
    let (master, slave) = terminal();
    // SAFETY: the descriptor is open, and all zeros are valid settings. qemu 7 lacks the requests
    // that rustix would make.
    unsafe {
        let mut settings = std::mem::zeroed();
        assert_eq!(libc::tcgetattr(slave.as_raw_fd(), &mut settings), 0);
        libc::cfmakeraw(&mut settings);
        assert_eq!(libc::tcsetattr(slave.as_raw_fd(), libc::TCSANOW, &settings), 0);
    }
    (master, slave)
}

fn is_blocking(fd: impl AsFd) -> bool {
    !fcntl_getfl(fd).unwrap().contains(OFlags::NONBLOCK)
}

fn check_both_ends(reader: impl AsFd + Sync, writer: impl AsFd, has_no_gap: bool) {
    let plain = |fd: &dyn AsFd| File::from(fd.as_fd().try_clone_to_owned().unwrap());
    let (reader, writer) = (wrap(reader), wrap(writer));
    check_reader(&reader, plain(&writer));
    if has_no_gap {
        check_rivals(&reader, plain(&writer));
    }
    check_writer(&writer, plain(&reader));
    assert!(is_blocking(&reader) && is_blocking(&writer));
}

#[test]
fn a_unix_stream_works_and_stays_blocking() {
    let (near, far) = UnixStream::pair().unwrap();
    check_both_ends(near, far, true);
}

#[test]
fn a_pipe_works_and_stays_blocking() {
    let (reader, writer) = pipe().unwrap();
    check_both_ends(reader, writer, HAS_BYPASS);
}

#[test]
fn a_named_pipe_works_and_ends_with_its_last_writer() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fifo");
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    let (reader, writer) = std::thread::scope(|scope| {
        let reader = scope.spawn(|| File::open(&path).unwrap());
        let writer = File::create(&path).unwrap();
        (reader.join().unwrap(), writer)
    });
    check_both_ends(&reader, writer, HAS_BYPASS);
    assert_eq!(wrap(reader).read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_terminal_works_in_both_directions() {
    let (master, slave) = raw_terminal();
    check_both_ends(&slave, &master, HAS_BYPASS);
    check_both_ends(&master, &slave, false);
}

#[test]
fn a_descriptor_that_is_non_blocking_still_waits_and_has_no_gap() {
    let (master, slave) = raw_terminal();
    rustix::io::ioctl_fionbio(&master, true).unwrap();
    let master = wrap(master);
    check_reader(&master, &slave);
    check_rivals(&master, &slave);
}

#[test]
fn a_reader_of_the_terminal_ends_with_no_key_press_and_changes_no_flag() {
    let (_master, slave) = terminal();
    let state = |fd: &dyn AsFd| format!("{:?}", (fcntl_getfl(fd), tcgetattr(fd)));
    let read = || {
        let before = state(&io::stdin());
        let reader = spawn_until(ThreadState::Waiting, || wrap(io::stdin()).read(&mut [0]));
        assert_eq!(state(&io::stdin()), before);
        reader.thread().interrupt();
        assert_interrupted(finish(reader));
        assert_eq!(state(&io::stdin()), before);
    };
    let output = in_own_process(|command| _ = command.stdin(slave), read);
    assert!(output.status.success(), "{}", stderr(&output));
}

#[test]
fn a_copy_from_an_endless_device_can_be_interrupted() {
    let mut zeros = wrap(File::open("/dev/zero").unwrap());
    let mut null = wrap(File::options().write(true).open("/dev/null").unwrap());
    assert_interrupted(Cancellation::with_timeout(BRIEF).run(|| io::copy(&mut zeros, &mut null)));
}

#[test]
fn a_unix_listener_accepts_blocking_connections() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    assert_eq!(Interruptible::connect_unix(&path).unwrap_err().kind(), ErrorKind::NotFound);
    let plain = UnixListener::bind(&path).unwrap();
    let listener = wrap(&plain);
    assert_interruptible(|| listener.accept());
    let client = Interruptible::connect_unix(&path).unwrap();
    let (server, _) = listener.accept().unwrap();
    assert!(is_blocking(&client) && is_blocking(&server));
    check_reader(&server, &client);
}

#[test]
fn unix_datagrams_tell_their_sender() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["near", "far"].map(|name| folder.path().join(name));
    let [near, far] = paths.each_ref().map(|path| wrap(UnixDatagram::bind(path).unwrap()));
    let mut buffer = [0; 8];
    assert_interruptible(|| near.recv_from(&mut buffer));
    far.send_to(b"named", &paths[0]).unwrap();
    wrap(UnixDatagram::unbound().unwrap()).send_to(b"not", &paths[0]).unwrap();
    let (length, sender) = near.recv_from(&mut buffer).unwrap();
    assert_eq!((length, sender.as_pathname()), (5, Some(&*paths[1])));
    let (length, sender) = near.recv_from(&mut buffer).unwrap();
    assert_eq!((length, sender.is_unnamed()), (3, true));
}
