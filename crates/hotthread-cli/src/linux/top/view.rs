//! Draws the board on a terminal, or as plain text.

use std::fmt::Write;

use hotthread::ThreadState::{self, Blocked, Runnable, TimedWaiting, Waiting};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};

use super::board::{Board, LockRow, Order, ThreadRow};
use crate::linux::text::brief;

const MOST_LOCKS_ON_SCREEN: usize = 8;

/// Which threads are on the screen.
#[derive(Default)]
pub(super) struct View {
    first: usize,
    page: usize,
}

impl View {
    pub(super) fn scroll(&mut self, rows: isize) {
        self.first = self.first.saturating_add_signed(rows);
    }

    pub(super) fn turn_page(&mut self, pages: isize) {
        self.scroll(pages * self.page.cast_signed());
    }

    pub(super) fn draw(&mut self, frame: &mut Frame<'_>, board: &Board) {
        let area = frame.area();
        let locks = board.locks.len().min(MOST_LOCKS_ON_SCREEN).min(usize::from(area.height) / 4);
        let locks = lock_table(&board.locks[..locks], board.locks.is_empty());
        let heights = [3, locks.len() as u16 + 1].map(Constraint::Length);
        let [top, middle, bottom, footer] =
            Layout::vertical([heights[0], Constraint::Fill(1), heights[1], Constraint::Length(1)])
                .areas(area);
        self.page = usize::from(middle.height).saturating_sub(1);
        self.first = self.first.min(board.threads.len().saturating_sub(self.page));
        let shown = self.first..board.threads.len().min(self.first + self.page);
        let order = match board.order {
            Order::Processor => "CPU",
            Order::Wait => "wait",
            Order::Name => "name",
        };
        let keys = format!(
            "q quit  ↑↓ scroll  sort: c CPU, w wait, n name  ({}-{} of {}, by {order})",
            shown.start + 1,
            shown.end,
            board.threads.len()
        );
        let threads = thread_table(&board.threads[shown], name_width(board, area.width / 5));
        let locks = [vec![Line::default()], locks].concat();
        let keys = vec![keys.dim().into()];
        for (lines, area) in
            [(summary(board), top), (threads, middle), (locks, bottom), (keys, footer)]
        {
            lines.iter().zip(area.rows()).for_each(|(line, row)| frame.render_widget(line, row));
        }
    }
}

pub(super) fn plain(board: &Board) -> String {
    let threads = thread_table(&board.threads, name_width(board, 60));
    let parts = [summary(board), threads, lock_table(&board.locks, board.locks.is_empty())];
    parts
        .join(&Line::default())
        .iter()
        .map(|line| format!("{}\n", line.to_string().trim_end()))
        .collect()
}

fn summary(board: &Board) -> Vec<Line<'static>> {
    let mut counts = format!("{} threads", board.threads.len());
    let states = [(Runnable, "runnable"), (Blocked, "blocked"), (Waiting, "waiting")];
    for (state, word) in states {
        let is_in = |row: &&ThreadRow| match row.state {
            Some(TimedWaiting) => state == Waiting,
            other => other == Some(state),
        };
        let _ = write!(counts, ", {} {word}", board.threads.iter().filter(is_in).count());
    }
    let cpu: f64 = board.threads.iter().map(|row| row.cpu_percent).sum();
    let mut line = Line::from(format!("{counts}  CPU {cpu:.0}%"));
    if board.deadlocks > 0 {
        let plural = if board.deadlocks == 1 { "" } else { "S" };
        line.push_span(format!("  {} DEADLOCK{plural}", board.deadlocks).red().bold());
    }
    if board.dropped > 0 {
        line.push_span(format!("  {} waits uncounted", board.dropped).yellow());
    }
    vec![board.title.clone().bold().into(), line]
}

fn name_width(board: &Board, most: u16) -> usize {
    let widths = board.threads.iter().map(|row| Span::raw(&row.name).width());
    widths.max().unwrap_or(0).min(most.into()).max("THREAD".len())
}

fn thread_table(rows: &[ThreadRow], name_width: usize) -> Vec<Line<'static>> {
    let line = |[id, name, state, cpu, time, waited, doing]: [&str; 7]| {
        let name = fit(name, name_width);
        Line::from(format!("{id:>7} {name} {state:<13} {cpu:>5} {time:>7} {waited:>7} {doing}"))
    };
    let heading = line(["TID", "THREAD", "STATE", "CPU%", "TIME", "WAITED", "ON"]).reversed();
    let rows = rows.iter().map(|row| {
        let state = match row.state {
            _ if row.is_deadlocked => "DEADLOCKED".to_owned(),
            Some(state) => state.to_string(),
            None => "-".to_owned(),
        };
        let cells = [
            &row.os_id.map(|id| id.to_string()).unwrap_or_default(),
            &row.name,
            &state,
            &format!("{:.1}", row.cpu_percent),
            &brief(row.cpu_time),
            &row.waited.map(brief).unwrap_or_default(),
            &row.doing,
        ];
        line(cells.map(String::as_str)).style(style_of(row.state, row.is_deadlocked))
    });
    std::iter::once(heading).chain(rows).collect()
}

fn style_of(state: Option<ThreadState>, is_deadlocked: bool) -> Style {
    match state {
        _ if is_deadlocked => Style::new().red().bold(),
        Some(Runnable) => Color::Green.into(),
        Some(Blocked) => Color::Yellow.into(),
        Some(_) => Style::new(),
        None => Style::new().dim(),
    }
}

fn lock_table(rows: &[LockRow], is_uncontended: bool) -> Vec<Line<'static>> {
    let line = |[address, waited, waits, longest, waiters, lock]: [&str; 6]| {
        Line::from(format!("{address:<14} {waited:>7} {waits:>7} {longest:>7} {waiters:>7} {lock}"))
    };
    let heading = line(["CONTENDED LOCK", "WAITED", "WAITS", "LONGEST", "WAITING", "TYPE"]);
    let rows = rows.iter().map(|row| {
        let held_by = if row.owner.is_empty() { "" } else { ", held by " };
        let cells = [
            format!("{:#x}", row.address),
            brief(row.waited),
            row.waits.to_string(),
            brief(row.longest),
            row.waiters.to_string(),
            format!("{}{held_by}{}", row.type_name, row.owner),
        ];
        line(cells.each_ref().map(String::as_str))
    });
    let none = is_uncontended.then(|| "none".dim().into());
    std::iter::once(heading.reversed()).chain(rows).chain(none).collect()
}

/// Cuts or pads `text` to a number of the terminal's columns.
fn fit(text: &str, width: usize) -> String {
    let width_of = |text: &str| Span::raw(text).width();
    let mut fitted = text.to_owned();
    if width_of(text) > width {
        let ends = text.char_indices().map(|(at, _)| at);
        let end = ends.take_while(|&end| width_of(&text[..end]) < width).last().unwrap_or(0);
        fitted.replace_range(end.., "…");
    }
    let padding = " ".repeat(width.saturating_sub(width_of(&fitted)));
    fitted + &padding
}
