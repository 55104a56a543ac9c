//! The attach socket, as clients see it. Each test's process attaches to itself.

use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use hotthread::ThreadState::*;
use hotthread::inspect::{self, Snapshot};
use hotthread::{Builder, Options, attach};
use rustix::process::{Resource, Signal, getpid, kill_process};

use super::fork::in_child;
use crate::support::*;

fn socket() -> PathBuf {
    format!("/tmp/.java_pid{}", std::process::id()).into()
}

fn connect() -> UnixStream {
    let stream = UnixStream::connect(socket()).unwrap();
    stream.set_read_timeout(Some(HANG)).unwrap();
    stream
}

fn send(operation: &str, argument: &str) -> UnixStream {
    let mut stream = connect();
    stream.write_all(format!("1\0{operation}\0{argument}\0\0\0").as_bytes()).unwrap();
    stream
}

/// The status and the text.
fn reply(mut stream: UnixStream) -> (i32, String) {
    let mut reply = Vec::new();
    // Linux reports this after the reply if some of the request was left unread.
    if let Err(error) = stream.read_to_end(&mut reply) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    }
    let reply = String::from_utf8(reply).unwrap();
    let (status, text) = reply.split_once('\n').expect("a reply has a status");
    (status.parse().unwrap(), text.to_owned())
}

#[track_caller]
fn ask(operation: &str, argument: &str) -> String {
    let (status, text) = reply(send(operation, argument));
    assert_eq!(status, 0, "{text}");
    text
}

#[track_caller]
fn assert_refused(stream: UnixStream, expected_status: i32, part: &str) {
    let (status, text) = reply(stream);
    assert!(status == expected_status && text.contains(part), "{status}: {text}");
}

#[track_caller]
fn assert_served() {
    assert_eq!(ask("getversion", "options"), "1");
}

fn attached(body: impl FnOnce()) {
    isolated("", || {
        assert_eq!(attach::enable().unwrap(), socket());
        body();
    });
}

fn park_thread(name: &str) {
    #[inline(never)]
    fn park_for_ever() {
        loop {
            hotthread::park();
        }
    }
    await_state(Builder::new().name(name).spawn(park_for_ever).unwrap().thread(), Waiting);
}

fn quit() {
    kill_process(getpid(), Signal::QUIT).unwrap();
}

/// Sends standard error to a file, and gives a way to count the dumps in it.
fn count_dumps() -> impl Fn() -> usize {
    let file = tempfile::tempfile().unwrap();
    // SAFETY: both descriptors are open.
    assert_eq!(unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(&file), 2) }, 2);
    || fs::read_to_string("/proc/self/fd/2").unwrap().matches("JNI global refs").count()
}

#[test]
fn dumps_come_in_each_form() {
    attached(|| {
        park_thread("idler");
        for (operation, argument, has_locks, has_stacks) in [
            ("threaddump", "", false, true),
            ("threaddump", "-e -l", true, true),
            ("jcmd", "Thread.print", false, true),
            ("jcmd", " thread.PRINT  -l=TRUE -stacks=false\r\n", true, false),
        ] {
            let dump = ask(operation, argument);
            assert!(dump.contains("\n\"idler\" #") && dump.contains("\"hotthread agent\""));
            assert_eq!(dump.contains("Locked ownable synchronizers"), has_locks, "{argument}");
            assert_eq!(dump.contains("park_for_ever"), has_stacks, "{argument}");
        }
        let snapshot = Snapshot::from_json(&ask("snapshot", "")).unwrap();
        assert!(snapshot.threads.iter().any(|it| it.name == "idler" && it.state == Waiting));
    });
}

#[test]
fn help_describes_each_command_that_it_lists() {
    attached(|| {
        let help = ask("jcmd", "help");
        let names: Vec<_> = help.lines().skip(1).take_while(|line| !line.is_empty()).collect();
        assert!(names.contains(&"Thread.print") && names.contains(&"Thread.dump_to_file"));
        for name in names {
            assert!(ask("jcmd", &format!("help {name}")).contains(&format!("Syntax : {name}")));
        }
    });
}

#[test]
fn a_dump_goes_to_a_file_but_overwrites_only_if_told_to() {
    attached(|| {
        park_thread("idler");
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(format!("a dump of {}", std::process::id()));
        let command = |options| {
            format!("Thread.dump_to_file {options} \"{}/a dump of %p\"", folder.path().display())
        };
        assert_eq!(ask("jcmd", &command("")), format!("Created {}\n", path.display()));
        assert!(ask("jcmd", &command("-format=json")).contains("exists, use -overwrite"));
        assert!(fs::read_to_string(&path).unwrap().contains("\n\"idler\" #"));

        ask("jcmd", &command("-format=JSON -overwrite"));
        let json: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        assert_eq!(json["threadDump"]["processId"], std::process::id().to_string());

        fs::remove_file(&path).unwrap();
        symlink(folder.path().join("elsewhere"), &path).unwrap();
        assert_refused(send("jcmd", &command("-overwrite")), -1, "Failed to write");
        fs::remove_file(&path).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, &path, rustix::fs::Mode::RWXU).unwrap();
        assert_refused(send("jcmd", &command("-overwrite")), -1, "Failed to write");
    });
}

#[test]
fn a_bad_request_is_told_its_fault() {
    attached(|| {
        for (operation, argument, fault) in [
            ("load", "", "Operation load not recognized!"),
            ("watch", "0", "from 50 to 60000"),
            ("trace", "99999999999", "from 1 to 1048576"),
            ("jcmd", "GC.run", "Unknown diagnostic command"),
            ("jcmd", "Thread.print -x", "Unknown argument '-x' in diagnostic command."),
            ("jcmd", "Thread.print -l=maybe", "-l is true or false"),
            ("jcmd", "Thread.dump_to_file", "'filepath' is mandatory"),
            ("jcmd", "Thread.dump_to_file -format=xml a", "plain or json"),
            ("jcmd", "Thread.dump_to_file 'a", "quote is not closed"),
            ("jcmd", &"x".repeat(1025), "over 1024 bytes"),
        ] {
            assert_refused(send(operation, argument), -1, fault);
        }
        for (bytes, status, fault) in [
            (&b"2\x0024\0threaddump streaming=1\0\0"[..], 101, "version 1"),
            (b"1\0\xff\0\0\0\0", -1, "UTF-8"),
            (b"1\0threaddump\0", -1, "incomplete"),
        ] {
            let mut stream = connect();
            stream.write_all(bytes).unwrap();
            stream.shutdown(Shutdown::Write).unwrap();
            assert_refused(stream, status, fault);
        }
        let mut endless = connect();
        endless.write_all(b"1\0").unwrap();
        while endless.write_all(&[b'x'; 4096]).is_ok() {}
        assert_refused(endless, -1, "over 16 bytes");
        assert_served();
    });
}

#[test]
fn slow_clients_hold_up_nobody() {
    attached(|| {
        // Its dump is more than a socket holds.
        park_thread(&"long name ".repeat(400_000));
        let mut unread = BufReader::new(send("jcmd", "Thread.print -stacks=false"));
        assert!(unread.fill_buf().unwrap().starts_with(b"0\n"));
        let silent: Vec<_> = (0..100).map(|_| connect()).collect();
        assert_served();
        drop(send("jcmd", "Thread.print -stacks=false"));

        let mut silent = silent.into_iter();
        // The first was pushed out by the others, and the last runs out of time.
        silent.next().unwrap().read_to_end(&mut Vec::new()).unwrap();
        assert_refused(silent.next_back().unwrap(), -1, "too long");
        let dump = std::io::read_to_string(unread).unwrap();
        assert!(dump.len() > 4_000_000 && dump.contains("JNI global refs"));
    });
}

#[test]
fn a_feed_runs_beside_other_clients_until_its_own_has_had_enough() {
    attached(|| {
        for (operation, argument) in [("watch", "50"), ("trace", "100")] {
            let stream = send(operation, argument);
            let mut lines = BufReader::new(&stream).lines().map(Result::unwrap);
            assert_eq!(lines.next().unwrap(), "0");
            assert_eq!(lines.by_ref().take(3).filter(|line| line.starts_with('{')).count(), 3);
            assert_served();
            in_child(|| hotthread::sleep(BRIEF).unwrap());
            stream.shutdown(Shutdown::Write).unwrap();
            assert_eq!(lines.any(|line| line.starts_with("{\"end\"")), operation == "trace");
        }
    });
}

#[test]
fn a_request_may_arrive_in_pieces() {
    attached(|| {
        let mut stream = connect();
        for byte in b"1\0getversion\0\0\0\0" {
            stream.write_all(&[*byte]).unwrap();
            std::thread::yield_now();
        }
        assert_eq!(reply(stream), (0, "1".to_owned()));
    });
}

#[test]
fn clients_are_served_when_no_thread_can_be_started() {
    isolated("", || {
        super::drop_privileges();
        attach::enable().unwrap();
        super::set_soft_limit(Resource::Nproc, Some(0));
        assert!(std::thread::Builder::new().spawn(|| ()).is_err());
        assert!(ask("jcmd", "Thread.print -stacks=false").contains("Full thread dump"));
    });
}

/// Checks the socket's mode, and that it is gone after the exit.
fn socket_is_private_under(umask: libc::mode_t) {
    let output = isolated("", || {
        // SAFETY: no memory is involved.
        unsafe { libc::umask(umask) };
        eprint!("{}", attach::enable().unwrap().display());
        let metadata = fs::symlink_metadata(socket()).unwrap();
        assert!(metadata.file_type().is_socket());
        assert_eq!(metadata.mode() & 0o7777, 0o600);
    });
    assert!(stderr(&output).starts_with("/tmp/") && !fs::exists(stderr(&output)).unwrap());
}

#[test]
fn the_socket_is_private_under_a_lax_umask() {
    socket_is_private_under(0);
}

#[test]
fn the_socket_is_usable_under_a_strict_umask() {
    socket_is_private_under(0o777);
}

#[test]
#[ignore = "needs root, to act as two users"]
fn another_user_is_refused_even_if_the_mode_lets_it_connect() {
    attached(|| {
        let path = socket();
        let as_stranger = |check: &dyn Fn(std::io::Result<UnixStream>)| {
            in_child(|| {
                super::drop_privileges();
                check(UnixStream::connect(&path));
            });
        };
        as_stranger(&|stream| assert_eq!(stream.unwrap_err().kind(), ErrorKind::PermissionDenied));
        fs::set_permissions(&path, Permissions::from_mode(0o666)).unwrap();
        as_stranger(&|stream| assert_refused(stream.unwrap(), -1, "own user and root"));
    });
}

#[test]
fn a_stale_socket_is_replaced_but_a_live_one_is_not() {
    isolated("", || {
        let _ = fs::remove_file(socket());
        let other = UnixListener::bind(socket()).unwrap();
        let refusal = attach::enable().unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::AddrInUse, "{refusal}");
        drop(other);
        attach::enable().unwrap();
        assert_served();
    });
}

#[test]
fn a_link_in_the_socket_s_place_is_not_followed() {
    isolated("", || {
        let victim = tempfile::NamedTempFile::new().unwrap();
        fs::write(&victim, "precious").unwrap();
        let _ = fs::remove_file(socket());
        symlink(&victim, socket()).unwrap();
        attach::enable().unwrap();
        assert_served();
        assert_eq!(fs::read_to_string(&victim).unwrap(), "precious");
    });
}

#[test]
fn sigquit_prints_a_dump_even_if_standard_error_is_locked() {
    attached(|| {
        let dumps = count_dumps();
        let _locked = std::io::stderr().lock();
        for count in 1..=2 {
            quit();
            eventually("a dump is printed", || dumps() == count);
        }
    });
}

#[test]
fn a_tool_s_sigquit_brings_back_a_deleted_socket() {
    attached(|| {
        let dumps = count_dumps();
        let trigger = format!("/tmp/.attach_pid{}", std::process::id());
        fs::remove_file(socket()).unwrap();
        File::create(&trigger).unwrap();
        quit();
        eventually("the socket is back", || socket().exists());
        fs::remove_file(trigger).unwrap();
        assert!(ask("threaddump", "").contains("Full thread dump"));
        assert_eq!(dumps(), 0);
    });
}

#[test]
#[cfg(not(hotthread_qemu))] // qemu 7 aborts if the child starts a thread.
fn a_forked_child_is_served_only_if_it_asks_and_leaves_its_parent_s_socket_alone() {
    attached(|| {
        in_child(|| {
            assert!(UnixStream::connect(socket()).is_err());
            std::process::exit(0);
        });
        in_child(|| {
            attach::enable().unwrap();
            let snapshot = Snapshot::from_json(&ask("snapshot", "")).unwrap();
            assert_eq!(snapshot.process_id, std::process::id());
            std::process::exit(0);
        });
        assert_served();
    });
}

#[test]
fn in_a_forked_child_sigquit_does_what_it_did_before() {
    isolated("", || {
        super::set_soft_limit(Resource::Core, Some(0));
        // SAFETY: no handler is involved. A shell may have had us ignore the signal.
        unsafe { libc::signal(libc::SIGQUIT, libc::SIG_DFL) };
        attach::enable().unwrap();
        let mut command = std::process::Command::new("true");
        // SAFETY: raising a signal is safe in a forked child.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut command, || {
                libc::raise(libc::SIGQUIT);
                Ok(())
            })
        };
        assert_eq!(command.status().unwrap().signal(), Some(libc::SIGQUIT));
    });
}

#[test]
#[cfg(not(hotthread_portable))] // That back end can't list the agent's thread.
fn the_option_starts_attach_at_the_first_use() {
    isolated("Attach = ON", || {
        assert!(UnixStream::connect(socket()).is_err());
        drop(hotthread::Monitor::new(0).lock());
        assert_served();
        attach::enable().unwrap();
        let agents = inspect::snapshot().threads.into_iter().filter(|t| t.name.contains("agent"));
        assert_eq!(agents.count(), 1);
        hotthread::join_non_daemon().unwrap();
    });
}

#[test]
fn the_option_works_in_code_too() {
    isolated("", || {
        drop(hotthread::current());
        assert!(UnixStream::connect(socket()).is_err());
        "attach".parse::<Options>().unwrap().apply().unwrap();
        assert_served();
    });
}

#[test]
fn the_option_can_forbid_attach() {
    isolated("attach=off", || {
        "attach=on".parse::<Options>().unwrap().apply().unwrap();
        assert_eq!(attach::enable().unwrap_err().kind(), ErrorKind::PermissionDenied);
        assert!(UnixStream::connect(socket()).is_err());
    });
}
