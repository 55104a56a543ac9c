//! The `search` example, run as a program.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout, Command, Output, Stdio};

use tempfile::TempDir;

use crate::built;
use crate::support::*;

fn tree(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, contents) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    folder
}

/// More files than the queue holds, with far more matches than a pipe does.
fn large_tree() -> TempDir {
    let folder = tree(&[]);
    for number in 0..200 {
        fs::write(folder.path().join(number.to_string()), "needle\n".repeat(200)).unwrap();
    }
    folder
}

fn command(folder: &TempDir, args: &[&str]) -> Command {
    let mut command = built::example("search");
    command.current_dir(folder).args(args).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// The exit status, the sorted matches, and standard error.
fn run(folder: &TempDir, args: &[&str]) -> (i32, Vec<String>, String) {
    let output = command(folder, args).output().unwrap();
    let text = String::from_utf8(output.stdout.clone()).unwrap().replace('\\', "/");
    let mut lines: Vec<_> = text.split_terminator('\n').map(str::to_owned).collect();
    lines.sort();
    (output.status.code().unwrap(), lines, stderr(&output))
}

/// A search of the large tree that has printed a match, and can't finish until the rest is read.
fn stalled(folder: &TempDir) -> (Child, BufReader<ChildStdout>) {
    let mut child = command(folder, &["needle", "."]).spawn().unwrap();
    let mut matches = BufReader::new(child.stdout.take().unwrap());
    assert!(matches.read_line(&mut String::new()).unwrap() > 0);
    (child, matches)
}

fn await_exit(mut child: Child) -> Output {
    eventually("the program ends", || child.try_wait().unwrap().is_some());
    child.wait_with_output().unwrap()
}

#[test]
fn it_prints_each_line_that_has_the_fixed_string() {
    let folder = tree(&[
        ("a.txt", b"a.c\nabc\n\nA.C\nxa.c a.cx"),
        ("deep/er/with space", b"\n  a.c\n"),
        (".hidden", b"a.c\n"),
        ("empty", b""),
        ("binary", b"a.c\n\0"),
    ]);
    let (status, lines, summary) = run(&folder, &["a.c", "."]);
    let expected =
        ["./.hidden:1:a.c", "./a.txt:1:a.c", "./a.txt:5:xa.c a.cx", "./deep/er/with space:2:  a.c"];
    assert_eq!((status, lines), (0, expected.map(String::from).into()));
    assert!(summary.starts_with("matches: 4, files: 5,"), "{summary}");
    assert_eq!(run(&folder, &["xa.c", "a.txt"]).1, ["a.txt:5:xa.c a.cx"]);
}

#[test]
fn it_loses_and_mixes_nothing_in_a_large_tree() {
    let (status, lines, _) = run(&large_tree(), &["needle", "."]);
    let each_file = |file| (1..=200).map(move |line| format!("./{file}:{line}:needle"));
    let mut expected: Vec<_> = (0..200).flat_map(each_file).collect();
    expected.sort();
    assert!(status == 0 && lines == expected);
}

#[test]
fn no_match_is_status_one() {
    for folder in [tree(&[]), tree(&[("a", b"hay\n")])] {
        let (status, lines, summary) = run(&folder, &["needle", "."]);
        assert!(status == 1 && lines.is_empty() && summary.starts_with("matches: 0,"));
    }
}

#[test]
fn windows_line_ends_other_encodings_and_long_lines_are_searched() {
    let long = format!("{}needle", "x".repeat(100_000));
    let folder = tree(&[
        ("crlf", b"hay\r\nneedle\r\n"),
        ("latin1", b"caf\xe9\nna\xefve needle\n"),
        ("long", long.as_bytes()),
        ("utf8", "née needle\n".as_bytes()),
    ]);
    let long = format!("./long:1:{long}");
    let expected =
        ["./crlf:2:needle", "./latin1:2:na\u{fffd}ve needle", &long, "./utf8:1:née needle"];
    assert_eq!(run(&folder, &["needle", "."]).1, expected);
    assert_eq!(run(&folder, &["née", "."]).1, ["./utf8:1:née needle"]);
}

#[test]
fn first_prints_exactly_one_match() {
    let folder = large_tree();
    for _ in 0..10 {
        let (status, lines, summary) = run(&folder, &["--first", "needle", "."]);
        assert!(status == 0 && lines.len() == 1 && summary.starts_with("matches: 1,"), "{summary}");
    }
}

#[test]
fn a_timeout_stops_it_even_if_nobody_reads() {
    let folder = large_tree();
    let output = await_exit(command(&folder, &["needle", ".", "--timeout=50ms"]).spawn().unwrap());
    assert_eq!(output.status.code(), Some(124));
    assert!(stderr(&output).contains("timed out"));
}

#[test]
fn a_timeout_is_read_as_people_type_it() {
    let folder = tree(&[("a", b"needle\n")]);
    for time in ["600", " 600.5 ", "10M", "1h 30s", "1e18"] {
        assert_eq!(run(&folder, &["needle", ".", "--timeout", time]).0, 0, "{time}");
    }
    for time in ["--timeout=soon", "--timeout=-1", "--timeout=nan", "--timeout="] {
        let (status, _, error) = run(&folder, &["needle", ".", time]);
        assert!(status == 2 && error.contains("--timeout"), "{time}: {error}");
    }
}

#[test]
fn a_closed_pipe_stops_it_quietly() {
    let folder = large_tree();
    let (child, matches) = stalled(&folder);
    drop(matches);
    let output = await_exit(child);
    let summary = stderr(&output);
    assert!(output.status.success() && summary.lines().count() == 1, "{summary}");
    assert!(!summary.contains("files: 200,"), "{summary}");
}

#[test]
fn a_missing_folder_is_named() {
    let (status, lines, errors) = run(&tree(&[]), &["needle", "nowhere"]);
    assert!(status == 2 && lines.is_empty() && errors.contains("nowhere"), "{errors}");
}

#[test]
fn it_does_not_search_its_own_output() {
    let folder = tree(&[("output", b"needle\n")]);
    let output = fs::File::options().append(true).open(folder.path().join("output")).unwrap();
    let mut command = command(&folder, &["--first", "needle", "output"]);
    assert_eq!(command.stdout(output).output().unwrap().status.code(), Some(1));
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::OsStr;
    use std::io::Read;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::symlink;

    use rustix::process::{Pid, Signal, kill_process};

    use super::*;

    #[test]
    fn ctrl_c_stops_it_with_a_summary() {
        let folder = large_tree();
        let (child, mut matches) = stalled(&folder);
        kill_process(Pid::from_child(&child), Signal::INT).unwrap();
        let output = await_exit(child);
        assert_eq!(output.status.code(), Some(130));
        assert!(stderr(&output).contains("interrupted"));
        let mut rest = String::new();
        matches.read_to_string(&mut rest).unwrap();
        assert!(rest.split_inclusive('\n').all(|line| line.ends_with(":needle\n")));
    }

    #[test]
    fn links_and_pipes_are_skipped_and_odd_names_are_not() {
        let folder = tree(&[]);
        let path = |name: &[u8]| folder.path().join(OsStr::from_bytes(name));
        fs::write(path(b"caf\xe9"), "needle\n").unwrap();
        symlink(".", path(b"loop")).unwrap();
        symlink("nowhere", path(b"dangling")).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, path(b"pipe"), 0o600.into()).unwrap();
        let (status, lines, _) = run(&folder, &["needle", "."]);
        assert_eq!((status, lines), (0, vec!["./caf\u{fffd}:1:needle".into()]));
    }

    #[test]
    fn a_failed_read_or_write_is_an_error() {
        let folder = tree(&[("a", b"needle\n")]);
        // Its first page isn't mapped, so not even root can read it.
        let (status, _, errors) = run(&folder, &["needle", "/proc/self/mem"]);
        assert!(status == 2 && errors.contains("/proc/self/mem: "), "{errors}");
        let full = fs::File::options().write(true).open("/dev/full").unwrap();
        let output = command(&folder, &["needle", "."]).stdout(full).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
    }
}
