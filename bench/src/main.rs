//! Times hotthread beside its peers. docs/benchmarks.md gives the method.
//!
//! Imports point down:
//!
//! ```text
//! options  chart  report   what to run, and what came of it
//! rounds                   interleaves a row's contenders
//! groups/                  the rows and their workloads, a file for each group
//! row  libraries/          what a row is; each library behind the traits that workloads use
//! jvm  remote              HotSpot; any other process that takes samples
//! harness/                 threads, clocks and samples
//! ```

mod chart;
mod groups;
mod harness;
mod jvm;
mod libraries;
mod options;
mod remote;
mod report;
mod rounds;
mod row;

use std::io::{Write, stdout};
use std::{fs, panic, process};

use anyhow::{Context, Result};
use clap::Parser;

use crate::options::Options;
use crate::row::Group;

fn main() -> Result<()> {
    exit_on_panic();
    let options = Options::parse();
    if let Some(role) = options.role {
        return role.play();
    }
    let mut groups = options.select(groups::all())?;
    if options.list {
        return Ok(writeln!(stdout(), "{}", report::list(&groups, options.style()))?);
    }

    groups::prepare(&groups)?;
    let hotspot = start_hotspot(&mut groups)?;
    let header = report::header(options.rounds, hotspot.as_deref())?;
    writeln!(stdout(), "{header}")?;
    let mut page = format!("{}\n\n{header}\n", report::PAGE_TOP);

    let total: usize = groups.iter().map(|group| group.rows.len()).sum();
    let mut started = 0;
    let mut everything = Vec::new();
    for group in &groups {
        let mut outcomes = Vec::new();
        for row in &group.rows {
            started += 1;
            eprint!("[{started}/{total}] {} ", row.name);
            let measured = rounds::measure(row, options.rounds, || eprint!("."))?;
            eprintln!();
            if options.verbose {
                eprintln!("{}", report::rounds(&measured));
            }
            outcomes.extend(rounds::reported(row, measured));
        }
        writeln!(stdout(), "\n{}", report::results(group, &outcomes, options.style()))?;
        page += &report::page_section(group, &outcomes);
        everything.extend(outcomes);
    }
    if let Some(misses) = report::misses(&everything, options.style()) {
        writeln!(stdout(), "\n{misses}")?;
    }
    if let Some(path) = &options.page {
        fs::write(path, page).with_context(|| format!("cannot write the page to {path:?}"))?;
    }
    if let Some(path) = &options.chart {
        let svg = chart::draw(&everything).context("no headline row has a ratio to draw")?;
        fs::write(path, svg).with_context(|| format!("cannot write the chart to {path:?}"))?;
    }
    Ok(())
}

/// Starts the JVM if a row needs it, and returns its version. With no JDK, rows go without it.
fn start_hotspot(groups: &mut Vec<Group>) -> Result<Option<String>> {
    if !groups.iter().flat_map(Group::contenders).any(|name| name == jvm::NAME) {
        return Ok(None);
    }
    let version = jvm::start()?;
    if version.is_none() {
        eprintln!("HotSpot is left out: there is no JDK (`javac`) on PATH.");
        row::retain_contenders(groups, |name| name != jvm::NAME);
    }
    Ok(version)
}

/// A worker whose check fails would otherwise leave its partners blocked for good.
fn exit_on_panic() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        print(panic);
        process::exit(101);
    }));
}
