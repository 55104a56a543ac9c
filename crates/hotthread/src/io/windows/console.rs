//! The console, which speaks UTF-16. As with std's `Stdin` and `Stdout`, users see UTF-8.
//!
//! A read of it must not be cancelled: the console would go on with it, and throw away the next
//! line. So a thread of its own makes the read, and keeps the line for whoever asks next. A process
//! has one console, so at most one such thread.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle};
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use windows_sys::Win32::Foundation::{ERROR_OPERATION_ABORTED, ERROR_SUCCESS, SetLastError};
use windows_sys::Win32::System::Console::ReadConsoleW;

use super::handle::with_file;
use crate::io::wait::through_door;
use crate::thread::queue::{self, Key};

/// What has been taken from the console, and not yet given to a reader.
struct Typed {
    text: VecDeque<u8>,
    /// The first half of a character, with which a read ended.
    half: Option<u16>,
    reader: Reader,
}

enum Reader {
    Idle,
    Reading,
    /// It met the end of the input or an error, which one caller is told.
    Ended(io::Result<()>),
}

static TYPED: Mutex<Typed> = Mutex::new(Typed::NOTHING);

fn typed() -> MutexGuard<'static, Typed> {
    TYPED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn read(
    console: BorrowedHandle<'_>,
    buffer: &mut [u8],
    timeout: Option<Duration>,
) -> io::Result<usize> {
    through_door(timeout, |door| {
        loop {
            if let Some(length) = typed().take_or_ask(console, buffer)? {
                return Ok(length);
            }
            let has_news = || {
                let typed = typed();
                !typed.text.is_empty() || !matches!(typed.reader, Reader::Reading)
            };
            queue::wait_until(door, Key::of(&TYPED), has_news)?;
        }
    })
}

/// std converts what goes to its own two streams. The write itself can't be interrupted.
pub(super) fn write(console: BorrowedHandle<'_>, bytes: &[u8]) -> io::Result<usize> {
    let (mut output, mut errors) = (io::stdout(), io::stderr());
    match console.as_raw_handle() {
        raw if raw == errors.as_raw_handle() => errors.write(bytes),
        raw if raw == output.as_raw_handle() => {
            output.write(bytes).and_then(|length| output.flush().map(|()| length))
        }
        _ => with_file(console, |mut file| file.write(bytes)),
    }
}

impl Typed {
    const NOTHING: Self = Self { text: VecDeque::new(), half: None, reader: Reader::Idle };

    /// Gives what there is, or else sees to it that the console is being read.
    fn take_or_ask(
        &mut self,
        console: BorrowedHandle<'_>,
        buffer: &mut [u8],
    ) -> io::Result<Option<usize>> {
        if !self.text.is_empty() {
            return self.text.read(buffer).map(Some);
        }
        match std::mem::replace(&mut self.reader, Reader::Idle) {
            Reader::Ended(outcome) => return outcome.map(|()| Some(0)),
            Reader::Reading => {}
            Reader::Idle => {
                let console = console.try_clone_to_owned()?;
                let thread = std::thread::Builder::new().name("hotthread-console".into());
                thread.spawn(move || read_for_others(console.as_handle()))?;
            }
        }
        self.reader = Reader::Reading;
        Ok(None)
    }

    fn add(&mut self, units: &[u16]) {
        let mut units: Vec<_> = self.half.take().into_iter().chain(units.iter().copied()).collect();
        self.half = units.pop_if(|last| (0xd800..0xdc00).contains(last));
        self.text.extend(String::from_utf16_lossy(&units).bytes());
    }
}

fn read_for_others(console: BorrowedHandle<'_>) {
    const CTRL_Z: u16 = 0x1a;

    let mut units = [0; 4096];
    let (into, room, mut length) = (units.as_mut_ptr().cast(), units.len() as u32, 0);
    // SAFETY: the buffer has room for that many units, and the call has ended when it returns.
    let has_read = unsafe {
        SetLastError(ERROR_SUCCESS);
        ReadConsoleW(console.as_raw_handle(), into, room, &mut length, ptr::null()) != 0
    };
    let error = io::Error::last_os_error();
    let mut typed = typed();
    typed.reader = match units[..length as usize] {
        _ if !has_read => Reader::Ended(Err(error)),
        // Ctrl-C ends a read with success, no text, and this error. Whoever still waits asks again.
        [] if error.raw_os_error() == Some(ERROR_OPERATION_ABORTED as i32) => Reader::Idle,
        [] | [CTRL_Z, ..] => Reader::Ended(Ok(())),
        ref units => {
            typed.add(units);
            Reader::Idle
        }
    };
    drop(typed);
    queue::wake_all(Key::of(&TYPED));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_may_be_split_between_reads() {
        let mut typed = Typed::NOTHING;
        "é🦀".encode_utf16().for_each(|unit| typed.add(&[unit]));
        assert_eq!(io::read_to_string(&mut typed.text).unwrap(), "é🦀");
    }
}
