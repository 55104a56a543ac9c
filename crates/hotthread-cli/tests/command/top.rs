//! `top`, as plain text and on a terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::time::Duration;

use hotthread::Monitor;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use crate::support::*;

fn top() -> String {
    stdout(&run("top PID --interval 100ms", 0))
}

/// The cells of the first line that has `part`.
fn cells<'a>(text: &'a str, part: &str) -> Option<Vec<&'a str>> {
    Some(text.lines().find(|line| line.contains(part))?.split_whitespace().collect())
}

#[test]
fn it_shows_who_is_stuck_on_whom() {
    attached(|| {
        deadlock();
        spawn_parked("two\nlines\x1b[2J");
        let top = top();
        assert_has(&top, "1 DEADLOCK");
        let first = top.lines().skip_while(|line| !line.contains("THREAD")).nth(1).unwrap();
        assert_has(first, "DEADLOCKED");
        assert_has(&cells(&top, " alice ").unwrap().join(" "), "Monitor<Account>, held by");
        assert_has(&top, " 1 Monitor<Account>, held by alice");
        assert_eq!(cells(&top, r"two\nlines\u{1b}[2J").unwrap()[2..4], ["WAITING", "0.0"]);
    });
}

#[test]
fn it_counts_processor_use_and_waits_that_have_ended() {
    struct Hot;
    static HOT: Monitor<Hot> = Monitor::new(Hot);

    attached(|| {
        spawn("spinner", || {
            loop {
                std::hint::spin_loop();
            }
        });
        for _ in 0..2 {
            spawn("rival", || {
                loop {
                    let _hot = HOT.lock();
                    hotthread::sleep(Duration::from_millis(2)).unwrap();
                }
            });
        }
        eventually("an interval has both", || {
            let top = top();
            let percent: f64 = cells(&top, "spinner").unwrap()[3].parse().unwrap();
            let locks = top.split_once("CONTENDED LOCK").unwrap().1;
            percent > 0.0 && cells(locks, "Monitor<Hot>").is_some_and(|cells| cells[2] != "0")
        });
    });
}

#[test]
fn a_terminal_is_drawn_on_and_then_restored() {
    attached(|| {
        spawn_parked("idler");
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let mut terminal = File::from(openpt(flags).unwrap());
        unlockpt(&terminal).unwrap();
        let size = Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };
        tcsetwinsize(&terminal, size).unwrap();
        let side = || ioctl_tiocgptpeer(&terminal, flags).unwrap();
        let mut command = command("top PID");
        // SAFETY: the call is safe in a forked child. It keeps the command off our own terminal.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut command, || {
                Ok(rustix::process::setsid().map(drop)?)
            })
        };
        let mut top = command.stdin(side()).stdout(side()).spawn().unwrap();
        drop(command);

        let mut screen = Vec::new();
        let mut await_text = |mut terminal: &File, text: &str| {
            while !screen.ends_with(text.as_bytes()) {
                let mut byte = [0];
                terminal.read_exact(&mut byte).expect(text);
                screen.extend(byte);
            }
        };
        await_text(&terminal, "idler");
        terminal.write_all(b"njq").unwrap();
        await_text(&terminal, "\x1b[?1049l");
        assert!(top.wait().unwrap().success());
        assert!(tcgetattr(&terminal).unwrap().local_modes.contains(LocalModes::ECHO));
    });
}
