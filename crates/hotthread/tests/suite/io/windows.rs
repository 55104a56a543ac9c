//! The console and the null device.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;

use windows_sys::Win32::System::Console::{
    INPUT_RECORD, INPUT_RECORD_0, KEY_EVENT, KEY_EVENT_RECORD, KEY_EVENT_RECORD_0,
    WriteConsoleInputW,
};
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use super::*;

fn type_line(console: &File, text: &str) {
    const ENTER: u16 = 0x0d;
    for unit in text.encode_utf16().chain([ENTER]) {
        let key = KEY_EVENT_RECORD {
            bKeyDown: 1,
            wRepeatCount: 1,
            wVirtualKeyCode: if unit == ENTER { ENTER } else { 0 },
            uChar: KEY_EVENT_RECORD_0 { UnicodeChar: unit },
            ..KEY_EVENT_RECORD::default()
        };
        let event =
            INPUT_RECORD { EventType: KEY_EVENT as u16, Event: INPUT_RECORD_0 { KeyEvent: key } };
        // SAFETY: the console is open, and there is one event.
        assert_ne!(unsafe { WriteConsoleInputW(console.as_raw_handle(), &event, 1, &mut 0) }, 0);
    }
}

#[test]
fn a_reader_of_the_console_ends_with_no_key_press_and_then_gets_the_next_line() {
    let read = || {
        let console = File::options().read(true).write(true).open("CONIN$").unwrap();
        let (mut lines, mut line) = (BufReader::new(wrap(&console)), String::new());
        assert_interruptible(|| lines.read_line(&mut line));
        let dump_and_type = |reader: &hotthread::Thread| {
            let snapshot = hotthread::inspect::snapshot_with_stacks();
            type_line(&console, "héllo");
            assert!(!snapshot.thread(reader.id()).unwrap().stack.frames().is_empty(), "{snapshot}");
        };
        once_blocked(dump_and_type, || lines.read_line(&mut line)).unwrap();
        assert_eq!(line, "héllo\r\n");
    };
    let output = in_own_process(|command| _ = command.creation_flags(CREATE_NO_WINDOW), read);
    assert!(output.status.success(), "{}", stderr(&output));
}

#[test]
fn the_null_device_is_at_its_end() {
    assert_eq!(wrap(File::open("NUL").unwrap()).read(&mut [0]).unwrap(), 0);
}
