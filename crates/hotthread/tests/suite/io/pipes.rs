//! Pipes, files and standard input, and std's helpers on top of them.

use std::io::{BufRead, BufReader, Seek, pipe};

use super::*;

#[test]
fn a_pipe_reads() {
    let (reader, writer) = pipe().unwrap();
    let mut reader = wrap(reader);
    check_reader(&reader, &writer);
    assert_eq!(once_blocked(|_| drop(writer), || reader.read(&mut [0])).unwrap(), 0);
}

#[test]
fn a_large_write_to_a_full_pipe_can_be_interrupted() {
    let (reader, writer) = pipe().unwrap();
    let mut writer = wrap(writer);
    check_writer(&writer, &reader);
    let broken = once_blocked(|_| drop(reader), || writer.write_all(&pattern(1 << 21)));
    assert_eq!(broken.unwrap_err().kind(), ErrorKind::BrokenPipe);
}

#[test]
fn no_byte_is_lost_under_a_hail_of_interrupts() {
    let (reader, writer) = pipe().unwrap();
    check_under_fire(reader, writer);
}

#[test]
fn an_interrupted_read_exact_returns_and_loses_nothing() {
    let (reader, mut writer) = pipe().unwrap();
    let (mut reader, mut buffer) = (wrap(reader), [0; 6]);
    writer.write_all(b"abc").unwrap();
    assert_interruptible(|| reader.read_exact(&mut buffer));
    reader.read_exact(&mut buffer[..1]).unwrap();
    writer.write_all(b"defg").unwrap();
    reader.read_exact(&mut buffer).unwrap();
    assert_eq!(&buffer, b"bcdefg");
}

#[test]
fn an_interrupted_copy_or_read_line_returns_and_keeps_what_it_read() {
    let (reader, mut writer) = pipe().unwrap();
    let (mut reader, mut copy, mut line) = (wrap(reader), Vec::new(), String::new());
    writer.write_all(b"abc").unwrap();
    assert_interruptible(|| io::copy(&mut reader, &mut copy));
    assert_eq!(copy, b"abc");

    let mut lines = BufReader::new(reader);
    writer.write_all(b"half ").unwrap();
    assert_interruptible(|| lines.read_line(&mut line));
    writer.write_all(b"a line\n").unwrap();
    lines.read_line(&mut line).unwrap();
    assert_eq!(line, "half a line\n");
}

#[test]
fn a_read_to_string_that_is_interrupted_inside_a_character_loses_nothing() {
    let (reader, mut writer) = pipe().unwrap();
    let (mut reader, mut text) = (wrap(reader), String::new());
    let (first, last) = "café".as_bytes().split_at(4);
    writer.write_all(first).unwrap();
    assert_interruptible(|| reader.read_to_string(&mut text));
    assert_eq!(text, "caf");
    writer.write_all(last).unwrap();
    drop(writer);
    assert_eq!(reader.read_to_string(&mut text).unwrap(), 2);
    assert_eq!(text, "café");
}

#[test]
fn a_pending_interrupt_fails_a_call_that_need_not_block() {
    let mut file = tempfile::tempfile().unwrap();
    wrap(&file).write_all(b"contents").unwrap();
    file.rewind().unwrap();
    let (mut file, mut text) = (wrap(file), String::new());
    current().interrupt();
    assert_interrupted(file.read_to_string(&mut text));
    file.read_to_string(&mut text).unwrap();
    assert_eq!(text, "contents");
}

#[test]
fn a_shielded_read_sits_out_an_interrupt() {
    let (reader, mut writer) = pipe().unwrap();
    let mut reader = wrap(reader);
    let interrupt_and_write = |thread: &hotthread::Thread| {
        thread.interrupt();
        std::thread::sleep(BRIEF);
        writer.write_all(b"x").unwrap();
    };
    let read = || hotthread::uninterruptibly(|| reader.read(&mut [0]));
    assert_eq!(once_blocked(interrupt_and_write, read).unwrap(), 1);
    assert!(hotthread::interrupted());
}

#[test]
fn a_thread_local_destructor_can_wait() {
    struct Late(Interruptible<io::PipeReader>);

    impl Drop for Late {
        fn drop(&mut self) {
            assert_times_out(|| self.0.read(&mut [0]));
        }
    }

    thread_local!(static LATE: std::cell::OnceCell<Late> = const { std::cell::OnceCell::new() });
    let (reader, _writer) = pipe().unwrap();
    finish(hotthread::spawn(|| {
        LATE.with(|late| {
            let mut reader = &late.get_or_init(|| Late(wrap(reader))).0;
            reader.set_read_timeout(Some(BRIEF)).unwrap();
            assert_times_out(|| reader.read(&mut [0]));
        });
    }));
}

#[test]
fn a_reader_of_piped_standard_input_ends_with_no_input() {
    let (reader, _writer) = pipe().unwrap();
    let read = || assert_interruptible(|| wrap(io::stdin()).read(&mut [0]));
    let output = in_own_process(|command| _ = command.stdin(reader), read);
    assert!(output.status.success(), "{}", stderr(&output));
}

#[test]
fn a_cancel_reaches_a_reader_for_whose_lock_an_action_waits() {
    let (cancellation, monitor, acted) = (Cancellation::new(), monitor(()), Gate::closed());
    let (reader, _writer) = pipe().unwrap();
    let (first, second) = (cancellation.clone(), cancellation.clone());
    let action = || {
        drop(monitor.lock());
        acted.open();
    };
    let began = Gate::closed();
    let foreign_call = || {
        began.open();
        acted.pass();
    };
    let actor =
        hotthread::spawn(move || first.run(|| hotthread::on_interrupt(action, foreign_call)));
    began.pass();
    let holder = spawn_until(ThreadState::Waiting, move || {
        let _held = monitor.lock();
        second.run(|| wrap(reader).read(&mut [0]))
    });
    std::thread::sleep(BRIEF);
    finish(hotthread::spawn(move || cancellation.cancel()));
    finish(actor);
    assert_interrupted(finish(holder));
}

#[test]
fn a_write_to_a_childs_input_takes_all_that_fits() {
    let mut child = process::shell();
    let mut input = wrap(child.stdin.take().unwrap());
    assert_eq!(input.write(b"exit 7\n").unwrap(), 7);
    input.flush().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(7));
}
