//! The command line, and the rows that it selects.

use std::path::{self, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};

use crate::chart;
use crate::groups::Role;
use crate::report::Style;
use crate::row::{self, Group};

/// Times hotthread beside its peers, in interleaved rounds.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
pub struct Options {
    /// Rows or groups to run [default: the rows with goals of their own]
    #[arg(value_name = "ROW", value_delimiter = ',', value_parser = name)]
    rows: Vec<String>,

    /// Run every row
    #[arg(long, conflicts_with = "rows")]
    all: bool,

    /// Show the rows, their parameters and their contenders, and run nothing
    #[arg(long)]
    pub list: bool,

    /// Run only these contenders; `parking_lot` means both versions
    #[arg(long, value_name = "NAME,..", value_delimiter = ',', value_parser = name)]
    only: Vec<String>,

    /// Samples of each contender, of which the median is shown
    #[arg(long, value_name = "N", default_value_t = 5)]
    #[arg(value_parser = value_parser!(u16).range(1..))]
    pub rounds: u16,

    /// Milliseconds in a sample [default: each row's own]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=60_000))]
    millis: Option<u64>,

    /// Change a parameter in the rows that have it, as in `threads=8` or `capacity=1,16,1024`
    #[arg(long = "set", value_name = "NAME=N,..", value_parser = setting)]
    settings: Vec<Setting>,

    /// Show every round's figures, and every case of a sweep, on standard error
    #[arg(long, short)]
    pub verbose: bool,

    /// Print the tables as Markdown
    #[arg(long)]
    markdown: bool,

    /// Draw the headline rows' ratios as SVG; with no ROW, run only those
    #[arg(long, value_name = "FILE", value_parser = output)]
    #[arg(conflicts_with_all = ["settings", "list"])]
    pub chart: Option<PathBuf>,

    /// Write a Markdown page with a line for each case: hotthread beside its best peer
    #[arg(long, value_name = "FILE", value_parser = output, conflicts_with = "list")]
    pub page: Option<PathBuf>,

    /// For the copies of itself that this program starts
    #[arg(long, hide = true, exclusive = true)]
    pub role: Option<Role>,
}

#[derive(Clone)]
struct Setting {
    name: String,
    values: Vec<usize>,
}

fn name(typed: &str) -> Result<String> {
    Ok(typed.trim().to_lowercase())
}

/// Refuses now what could only fail after the run.
fn output(typed: &str) -> Result<PathBuf> {
    let path = path::absolute(typed)?;
    ensure!(!path.is_dir(), "it is a folder");
    ensure!(path.parent().is_some_and(Path::is_dir), "its folder doesn't exist");
    Ok(path)
}

fn setting(typed: &str) -> Result<Setting> {
    let (param, values) = typed.split_once('=').context("expected NAME=N, as in threads=8")?;
    let number = |n: &str| n.trim().parse().with_context(|| format!("{n:?} is not a whole number"));
    Ok(Setting {
        name: name(param)?,
        values: values.split(',').map(number).collect::<Result<_>>()?,
    })
}

impl Options {
    pub fn style(&self) -> Style {
        if self.markdown { Style::Markdown } else { Style::Terminal }
    }

    /// Narrows `groups` to what was asked for. A name that matches nothing is an error.
    pub fn select(&self, mut groups: Vec<Group>) -> Result<Vec<Group>> {
        self.select_rows(&mut groups)?;
        self.select_contenders(&mut groups)?;
        if self.chart.is_some() {
            let mut rows = groups.iter().flat_map(|group| &group.rows);
            let has_headline = rows.any(|row| chart::is_headline(row.name));
            ensure!(has_headline, "the chart shows none of the chosen rows");
        }
        for setting in &self.settings {
            setting.apply(&mut groups)?;
        }
        for row in groups.iter_mut().flat_map(|group| &mut group.rows) {
            row.duration = self.millis.map_or(row.duration, Duration::from_millis);
        }
        Ok(groups)
    }

    fn select_rows(&self, groups: &mut Vec<Group>) -> Result<()> {
        for asked in &self.rows {
            let has = |group: &Group| group.rows.iter().any(|row| row.name == asked);
            let exists = groups.iter().any(|group| group.name == asked || has(group));
            ensure!(exists, "there is no row or group {asked:?}; --list shows them");
        }
        let is_asked = |name: &str| self.rows.iter().any(|row| row == name);
        row::retain_rows(groups, |group, row| match self.rows[..] {
            [] if self.all || self.list => true,
            [] if self.chart.is_some() => chart::is_headline(row.name),
            [] => row.has_goals(),
            _ => is_asked(group) || is_asked(row.name),
        });
        Ok(())
    }

    fn select_contenders(&self, groups: &mut Vec<Group>) -> Result<()> {
        let means = |asked: &str, name: &str| {
            name == asked || name.split_once('-').is_some_and(|(library, _)| library == asked)
        };
        for asked in &self.only {
            let exists = groups.iter().flat_map(Group::contenders).any(|name| means(asked, name));
            ensure!(exists, "no chosen row has a contender {asked:?}; --list shows them");
        }
        row::retain_contenders(groups, |name| {
            self.only.is_empty() || self.only.iter().any(|asked| means(asked, name))
        });
        Ok(())
    }
}

impl Setting {
    fn apply(&self, groups: &mut [Group]) -> Result<()> {
        let Self { name, values } = self;
        let rows = groups.iter_mut().flat_map(|group| &mut group.rows);
        let params: Vec<_> =
            rows.flat_map(|row| &mut row.params).filter(|p| p.name == name).collect();
        ensure!(!params.is_empty(), "no chosen row has a parameter {name:?}; --list shows them");
        for param in params {
            let (least, most) = (param.allowed.start(), param.allowed.end());
            let fits = values.iter().all(|value| param.allowed.contains(value));
            ensure!(fits, "{name} must be from {least} to {most}");
            param.values.clone_from(values);
            param.is_overridden = true;
        }
        Ok(())
    }
}
