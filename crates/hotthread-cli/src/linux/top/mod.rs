//! `hotthread top`: the [`board`] keeps the figures, and the [`view`] draws them.

mod board;
mod view;

use std::io::{self, IsTerminal};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::Result;
use hotthread::attach::wire::Sample;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, KeyCode, KeyModifiers};

use super::connection::Connection;
use super::process::Process;
use crate::args::Top;
use board::{Board, Order};
use view::View;

pub(super) fn run(args: &Top) -> Result<()> {
    let process = Process::find(args.target.pid)?;
    let timeout = args.target.timeout.saturating_add(args.interval);
    let period = args.interval.as_millis().to_string();
    let mut connection = Connection::open(&process, timeout, "watch", &period)?;
    let mut board = Board::new(&process, connection.expect()?);
    if args.once || !io::stdout().is_terminal() {
        board.update(connection.expect()?);
        return super::print(&view::plain(&board));
    }
    let (sender, samples) = mpsc::sync_channel(1);
    std::thread::spawn(move || while sender.send(connection.receive()).is_ok() {});
    let shown = ratatui::try_init().map_err(Into::into).and_then(|it| show(it, board, &samples));
    // The terminal may have gone.
    let _ = ratatui::try_restore();
    if shown? == Ending::ProcessGone {
        super::print(&format!("Process {} has ended.\n", process.pid))?;
    }
    Ok(())
}

#[derive(PartialEq, Eq)]
enum Ending {
    Quit,
    ProcessGone,
}

fn show(
    mut terminal: DefaultTerminal,
    mut board: Board,
    samples: &Receiver<Result<Option<Sample>>>,
) -> Result<Ending> {
    const KEY_WAIT: Duration = Duration::from_millis(25);

    let is_terminated = super::catch_termination()?;
    let mut view = View::default();
    let mut is_stale = true;
    while !is_terminated.load(Relaxed) {
        if std::mem::take(&mut is_stale) {
            terminal.draw(|frame| view.draw(frame, &board))?;
        }
        if let Ok(sample) = samples.try_recv() {
            let Some(sample) = sample? else { return Ok(Ending::ProcessGone) };
            board.update(sample);
            is_stale = true;
        }
        if !event::poll(KEY_WAIT)? {
            continue;
        }
        is_stale = true;
        let Some(key) = event::read()?.as_key_press_event() else { continue };
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => break,
            KeyCode::Char('q' | 'Q') | KeyCode::Esc => break,
            KeyCode::Char('c' | 'C') => board.sort(Order::Processor),
            KeyCode::Char('w' | 'W') => board.sort(Order::Wait),
            KeyCode::Char('n' | 'N') => board.sort(Order::Name),
            KeyCode::Up | KeyCode::Char('k') => view.scroll(-1),
            KeyCode::Down | KeyCode::Char('j') => view.scroll(1),
            KeyCode::PageUp => view.turn_page(-1),
            KeyCode::PageDown | KeyCode::Char(' ') => view.turn_page(1),
            KeyCode::Home => view.scroll(isize::MIN),
            KeyCode::End => view.scroll(isize::MAX),
            _ => {}
        }
    }
    Ok(Ending::Quit)
}
