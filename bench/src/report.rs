//! Turns rows and outcomes into tables.

use std::env::consts::{ARCH, OS};
use std::{io, thread};

use comfy_table::{CellAlignment, Table, presets};

use crate::harness::{Sample, baton, median};
use crate::rounds::{Outcome, Verdict};
use crate::row::{Figure, Group, OURS, Param, Row, Target};

#[derive(Clone, Copy)]
pub enum Style {
    Terminal,
    Markdown,
}

/// A figure beside a row's main one.
struct Detail {
    name: &'static str,
    read: fn(&Sample) -> Option<f64>,
    show: fn(f64) -> String,
}

const TIME: Detail = Detail { name: "time", read: |sample| Some(sample.time), show: time };
const DETAILS: [Detail; 3] = [
    Detail { name: "least served", read: |sample| sample.least_served, show: percent },
    Detail { name: "99.9% wait", read: |sample| sample.tail_wait, show: time },
    Detail { name: "processor time", read: |sample| sample.processor, show: time },
];

/// The conditions of the run.
pub fn header(rounds: u16, hotspot: Option<&str>) -> io::Result<String> {
    let processors = thread::available_parallelism()?;
    let hotspot = hotspot.unwrap_or("not run");
    let trip = time(baton::cache_line_round_trip());
    Ok(format!(
        "{OS} on {ARCH}. Processors: {processors}. Rounds: {rounds}. HotSpot: {hotspot}.\n\
         A cache line goes to another thread and back in {trip} (\"Line\": the same, by row).\n\
         Figures are medians. A ratio is the best peer's time over hotthread's."
    ))
}

/// What there is to run.
pub fn list(groups: &[Group], style: Style) -> String {
    let section = |group: &Group| {
        let mut table = new_table(style, ["Row", "Workload", "Sample", "Parameters"]);
        for row in &group.rows {
            let params: Vec<_> = row.params.iter().map(describe).collect();
            let sample = format!("{:?}", row.duration);
            table.add_row([row.name, row.title, &sample, &params.join(" ")]);
        }
        let (heading, contenders) = (heading(group, style), group.contenders().join(", "));
        format!("{heading}\n\nContenders: {contenders}\n\n{}", table.trim_fmt())
    };
    groups.iter().map(section).collect::<Vec<_>>().join("\n\n")
}

fn describe(Param { name, values, .. }: &Param) -> String {
    match values[..] {
        [first, _, .., last] => format!("{name}={first},..,{last}"),
        [first, last] => format!("{name}={first},{last}"),
        _ => format!("{name}={}", values[0]),
    }
}

/// A group's table of times and ratios, and that of its other figures if it has any.
pub fn results(group: &Group, outcomes: &[Outcome], style: Style) -> String {
    let names = group.contenders();
    let mut text = format!("{}\n\n{}", heading(group, style), summary(&names, outcomes, style));
    if let Some(details) = details(&names, outcomes, style) {
        text = format!("{text}\n\n{details}");
    }
    text
}

fn summary(names: &[&str], outcomes: &[Outcome], style: Style) -> String {
    let judgement = ["Ratio", "Must", "Aim", "Result", "Line"];
    let mut table = new_table(style, [&["Row"], names, &judgement].concat());
    for outcome in outcomes {
        let Row { figure, target, .. } = *outcome.row;
        let mut cells = vec![outcome.row.label(&outcome.trial)];
        cells.extend(names.iter().map(|name| match figure {
            Figure::Time => or_dash(outcome.time(name), time),
            Figure::LeastServed => or_dash(outcome.least_served(name), percent),
        }));
        cells.extend([
            or_dash(outcome.ratio().filter(|_| figure == Figure::Time), ratio),
            or_dash(target, |target| goal(figure, target.must())),
            or_dash(target.and_then(Target::aim), |aim| goal(figure, aim)),
            or_dash(outcome.verdict(), verdict),
            or_dash(median(outcome.line_trips.iter().copied()), time),
        ]);
        table.add_row(cells);
    }
    align_figures(table, 1)
}

fn details(names: &[&str], outcomes: &[Outcome], style: Style) -> Option<String> {
    let mut table = new_table(style, [&["Row", "Figure"], names].concat());
    for outcome in outcomes {
        let mut label = Some(outcome.row.label(&outcome.trial));
        for detail in DETAILS {
            let figures = names.iter().map(|name| outcome.median(name, detail.read));
            if figures.clone().any(|figure| figure.is_some()) {
                let lead = [label.take().unwrap_or_default(), detail.name.to_owned()];
                let figures = figures.map(|figure| or_dash(figure, detail.show));
                table.add_row(lead.into_iter().chain(figures).collect::<Vec<_>>());
            }
        }
    }
    (!table.is_empty()).then(|| align_figures(table, 2))
}

/// The cases that missed their targets, if any did, with the lowest ratio first.
pub fn misses(outcomes: &[Outcome], style: Style) -> Option<String> {
    let has_missed =
        |outcome: &&Outcome| matches!(outcome.verdict(), Some(Verdict::Missed | Verdict::Unfair));
    let mut missed: Vec<_> = outcomes.iter().filter(has_missed).collect();
    missed.sort_by(|a, b| a.ratio().partial_cmp(&b.ratio()).expect("times are positive"));
    let header = ["Row", "Best peer", "Its time", OURS, "Ratio", "Least served", "Line"];
    let mut table = new_table(style, header);
    for outcome in &missed {
        table.add_row([
            outcome.row.label(&outcome.trial),
            or_dash(outcome.best_peer(), |(name, _)| name.to_owned()),
            or_dash(outcome.best_peer(), |(_, nanos)| time(nanos)),
            or_dash(outcome.time(OURS), time),
            or_dash(outcome.ratio(), ratio),
            or_dash(outcome.least_served(OURS), percent),
            or_dash(median(outcome.line_trips.iter().copied()), time),
        ]);
    }
    let mark = match style {
        Style::Terminal => "",
        Style::Markdown => "### ",
    };
    let heading = format!("{mark}Missed: {} of {}", missed.len(), outcomes.len());
    (!missed.is_empty()).then(|| format!("{heading}\n\n{}", align_figures(table, 2)))
}

pub const PAGE_TOP: &str = "# Figures

`cargo xtask bench --page` wrote this. [Benchmarks](benchmarks.md) has the hardware, the method and the causes of the
losses. Each pair is hotthread's figure and then its best peer's. A missed target is in bold.";

/// A group's part of the page. Its cells aren't padded, so that one figure changes one line.
pub fn page_section(group: &Group, outcomes: &[Outcome]) -> String {
    let line = |outcome: &Outcome| {
        let peer = outcome.best_peer().map_or("-", |(name, _)| name);
        let pair = |Detail { read, show, .. }| {
            let [ours, theirs] = [OURS, peer].map(|name| outcome.median(name, read));
            or_dash(ours, |ours| format!("{} / {}", show(ours), or_dash(theirs, show)))
        };
        let mut ratio = or_dash(outcome.ratio(), ratio);
        let mut details = DETAILS.map(pair);
        match (outcome.verdict(), outcome.row.figure) {
            (Some(Verdict::Missed), Figure::Time) => ratio = format!("**{ratio}**"),
            (Some(Verdict::Missed | Verdict::Unfair), _) => {
                details[0] = format!("**{}**", details[0])
            }
            _ => {}
        }
        let must = outcome.row.target.map(|target| goal(outcome.row.figure, target.must()));
        let (label, must) = (outcome.row.label(&outcome.trial), must.unwrap_or("-".into()));
        format!(
            "| {label} | {ratio} | {must} | {peer} | {} | {} |\n",
            pair(TIME),
            details.join(" | ")
        )
    };
    format!(
        "\n## {}\n\n\
         | Row | Ratio | Must | Best peer | Time | Least served | 99.9% wait | Processor time |\n\
         |---|---|---|---|---|---|---|---|\n{}",
        group.title,
        outcomes.iter().map(line).collect::<String>()
    )
}

/// Every figure of every round.
pub fn rounds(outcomes: &[Outcome]) -> String {
    let case = |outcome: &Outcome| {
        let label = outcome.row.label(&outcome.trial);
        let mut header = vec![label, or_dash(outcome.ratio(), ratio)];
        header.extend((1..=outcome.line_trips.len()).map(|round| format!("round {round}")));
        let mut table = new_table(Style::Terminal, header);
        let mut add = |what: &str, whose: &str, figures: Vec<String>| {
            table.add_row([vec![what.to_owned(), whose.to_owned()], figures].concat());
        };
        add("cache line", "", outcome.line_trips.iter().copied().map(time).collect());
        for Detail { name, read, show } in [TIME].into_iter().chain(DETAILS) {
            for (contender, samples) in outcome.row.contenders.iter().zip(&outcome.samples) {
                if samples.iter().any(|sample| read(sample).is_some()) {
                    let figures = samples.iter().map(|sample| or_dash(read(sample), show));
                    add(name, contender.name, figures.collect());
                }
            }
        }
        align_figures(table, 2) + "\n"
    };
    outcomes.iter().map(case).collect::<Vec<_>>().join("\n")
}

fn heading(Group { name, title, .. }: &Group, style: Style) -> String {
    match style {
        Style::Terminal => format!("{name}: {title}"),
        Style::Markdown => format!("### {title}"),
    }
}

fn new_table(style: Style, header: impl Into<comfy_table::Row>) -> Table {
    let mut table = Table::new();
    table.set_header(header).load_style(match style {
        Style::Terminal => presets::NOTHING,
        Style::Markdown => presets::ASCII_MARKDOWN,
    });
    table
}

fn align_figures(mut table: Table, text_columns: usize) -> String {
    for column in table.column_iter_mut().skip(text_columns) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table.trim_fmt()
}

fn or_dash<T>(figure: Option<T>, show: impl Fn(T) -> String) -> String {
    figure.map_or_else(|| "-".to_owned(), show)
}

fn goal(figure: Figure, goal: f64) -> String {
    match figure {
        Figure::Time => format!("{goal}x"),
        Figure::LeastServed => percent(goal),
    }
}

fn verdict(verdict: Verdict) -> String {
    let text = match verdict {
        Verdict::Missed => "MISSED",
        Verdict::Unfair => "MISSED: unfair",
        Verdict::Met => "met",
        Verdict::MetAim => "met aim",
    };
    text.to_owned()
}

fn time(nanos: f64) -> String {
    match nanos {
        ..999.5 => format!("{} ns", three_digits(nanos)),
        999.5..999_500.0 => format!("{} µs", three_digits(nanos / 1e3)),
        _ => format!("{} ms", three_digits(nanos / 1e6)),
    }
}

pub fn ratio(ratio: f64) -> String {
    format!("{}x", three_digits(ratio))
}

fn percent(fraction: f64) -> String {
    format!("{:.0}%", fraction * 100.0)
}

fn three_digits(value: f64) -> String {
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn times_have_three_digits_and_a_unit() {
        let shown = [1.104, 9.999, 285.4, 999.7, 41_230.0, 5.8e6].map(super::time);
        assert_eq!(shown, ["1.10 ns", "10.0 ns", "285 ns", "1.00 µs", "41.2 µs", "5.80 ms"]);
    }
}
