//! Draws the headline ratios as bars on a logarithmic scale, in SVG.
//!
//! The background is clear, and each colour has about the same contrast with white as with black.

use crate::report;
use crate::rounds::Outcome;

/// The rows that are drawn, and what each is called there. Labels are XML.
const HEADLINES: [(&str, &str); 13] = [
    ("relock", "One thread relocks a monitor"),
    ("create", "Create, lock once, drop"),
    ("turns", "Two threads use monitors in turn"),
    ("fight-2", "2 threads fight over one lock"),
    ("fight-16", "16 threads fight over one lock"),
    ("work", "4 threads, with work in and out"),
    ("ping-pong", "wait/notify round trip"),
    ("buffer", "Bounded buffer, 8 threads"),
    ("barrier", "Barrier, 32 threads"),
    ("park", "park/unpark round trip"),
    ("interrupt", "Interrupt round trip"),
    ("spawn", "Start and join a thread"),
    ("sleep", "Lateness of a 1 ms sleep"),
];

const INK: &str = "#727b86";
const FASTER: &str = "#2f81f7";
const SLOWER: &str = "#d1600f";

const WIDTH: f64 = 800.0;
/// Where the least and the greatest mark of the scale lie.
const LEFT: f64 = 260.0;
const RIGHT: f64 = 610.0;
const TOP: f64 = 58.0;
const LINE: f64 = 26.0;
/// More labels than this would touch.
const MOST_MARKS: usize = 8;

pub fn is_headline(row: &str) -> bool {
    HEADLINES.iter().any(|(name, _)| *name == row)
}

struct Bar {
    label: &'static str,
    ratio: f64,
    peer: &'static str,
}

/// The chart of whichever headline rows have a ratio, if any has.
pub fn draw(outcomes: &[Outcome]) -> Option<String> {
    let bar = |(name, label)| {
        let outcome = outcomes.iter().find(|outcome| outcome.row.name == name)?;
        Some(Bar { label, ratio: outcome.ratio()?, peer: outcome.best_peer()?.0 })
    };
    let bars: Vec<_> = HEADLINES.into_iter().filter_map(bar).collect();
    (!bars.is_empty()).then(|| svg(&bars))
}

/// The powers of two that take in 1 and every ratio.
fn marks(bars: &[Bar]) -> Vec<f64> {
    let powers = || bars.iter().map(|bar| bar.ratio.log2());
    let (least, most) = (powers().fold(0.0, f64::min).floor(), powers().fold(1.0, f64::max).ceil());
    (least as i32..=most as i32).map(|power| 2_f64.powi(power)).collect()
}

fn svg(bars: &[Bar]) -> String {
    let marks = marks(bars);
    let x =
        |ratio: f64| LEFT + (RIGHT - LEFT) * (ratio / marks[0]).log2() / (marks.len() - 1) as f64;
    let bottom = TOP + LINE * bars.len() as f64;
    let height = bottom + 28.0;
    let title = "hotthread's speed against the best alternative";
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="14" fill="{INK}">"#
        ),
        format!("<title>{title}</title>"),
        format!(r#"<text x="8" y="22" font-size="17" font-weight="bold">{title}</text>"#),
        String::from(
            r#"<text x="8" y="42" font-size="13">The fastest peer's time over hotthread's, from one run, on a logarithmic scale</text>"#,
        ),
    ];
    let stride = marks.len().div_ceil(MOST_MARKS);
    for &mark in marks.iter().filter(|mark| mark.log2().round() as i32 % stride as i32 == 0) {
        let (x, y, opacity) = (x(mark), bottom + 18.0, if mark == 1.0 { 1.0 } else { 0.25 });
        lines.push(format!(
            r#"<path d="M{x:.1} {TOP}V{bottom}" stroke="{INK}" stroke-opacity="{opacity}"/><text x="{x:.1}" y="{y}" font-size="12" text-anchor="middle">{mark}x</text>"#
        ));
    }
    for (index, Bar { label, ratio, peer }) in bars.iter().enumerate() {
        let top = TOP + LINE * index as f64 + 5.0;
        let (from, to, baseline) = (x(ratio.min(1.0)), x(ratio.max(1.0)), top + 13.0);
        let colour = if *ratio < 1.0 { SLOWER } else { FASTER };
        let (width, figure) = (to - from, report::ratio(*ratio));
        let (figure_end, peer_start) = (RIGHT + 56.0, RIGHT + 66.0);
        lines.extend([
            format!(r#"<text x="8" y="{baseline}">{label}</text>"#),
            format!(r#"<rect x="{from:.1}" y="{top}" width="{width:.1}" height="16" fill="{colour}"/>"#),
            format!(
                r#"<text x="{figure_end}" y="{baseline}" text-anchor="end" font-weight="bold" fill="{colour}">{figure}</text>"#
            ),
            format!(r#"<text x="{peer_start}" y="{baseline}" font-size="13">{peer}</text>"#),
        ]);
    }
    lines.join("\n") + "\n</svg>\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loss_points_left_of_one_and_a_gain_right() {
        let bars = [0.5, 8.0].map(|ratio| Bar { label: "row", ratio, peer: "std" });
        assert_eq!(marks(&bars), [0.5, 1.0, 2.0, 4.0, 8.0]);
        let svg = svg(&bars);
        assert!(
            svg.contains(&format!(r#"x="260.0" y="63" width="87.5" height="16" fill="{SLOWER}""#))
        );
        assert!(
            svg.contains(&format!(r#"x="347.5" y="89" width="262.5" height="16" fill="{FASTER}""#))
        );
    }
}
