//! Waiting for children.

use std::process::{Child, Command, Stdio};
use std::time::Instant;

use hotthread::process::{wait, wait_timeout, wait_until};

use super::*;

/// A shell that waits for commands.
pub fn shell() -> Child {
    let mut command = Command::new(if cfg!(windows) { "cmd" } else { "sh" });
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
}

pub fn check_child() {
    let mut child = shell();
    let mut commands = child.stdin.take().unwrap();
    assert_interruptible(|| wait(&mut child));
    assert_eq!(in_full(|| wait_timeout(&mut child, BRIEF)).unwrap(), None);
    assert_eq!(wait_until(&mut child, Instant::now()).unwrap(), None);
    let status = once_blocked(|_| commands.write_all(b"exit 7\n").unwrap(), || wait(&mut child));
    assert_eq!(status.unwrap().code(), Some(7));
    assert_eq!(child.wait().unwrap().code(), Some(7));
    assert_eq!(wait(&mut child).unwrap().code(), Some(7));
}

#[test]
fn a_child_lives_on_after_an_interrupt() {
    check_child();
}

#[test]
fn only_an_untimed_wait_closes_standard_input() {
    let mut child = shell();
    assert_eq!(wait_timeout(&mut child, BRIEF).unwrap(), None);
    current().interrupt();
    assert_interrupted(wait(&mut child));
    assert!(child.stdin.is_some());
    wait(&mut child).unwrap();
}

#[test]
fn a_child_that_has_ended_leaves_an_interrupt_pending() {
    let mut child = shell();
    child.kill().unwrap();
    assert!(!wait_timeout(&mut child, Duration::MAX).unwrap().unwrap().success());
    current().interrupt();
    assert!(wait(&mut child).is_ok() && hotthread::interrupted());
}

#[test]
fn the_pipes_of_a_child_can_be_interrupted() {
    let mut child = shell();
    let (mut output, mut text) = (wrap(child.stdout.take().unwrap()), Vec::new());
    assert_interruptible(|| output.read_to_end(&mut text));
    // Wine's shell takes each read for a line, so the command must arrive in one piece.
    let mut commands = child.stdin.take().unwrap();
    commands.write_all(b"echo marker\n").unwrap();
    wrap(commands).write_all(b"\n").unwrap();
    output.read_to_end(&mut text).unwrap();
    assert!(String::from_utf8_lossy(&text).contains("marker"));
    wait(&mut child).unwrap();
}
