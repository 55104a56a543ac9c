//! Runs the program as a user would, with samples too short to mean anything.

use std::process::Command;

struct Run {
    succeeded: bool,
    stdout: String,
    stderr: String,
}

fn command(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hotthread-bench"));
    command.args(["--rounds=1", "--millis=1", "--markdown"]).args(args.split_whitespace());
    command
}

fn run(command: &mut Command) -> Run {
    let output = command.output().unwrap();
    Run {
        succeeded: output.status.success(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// The first cell of each line that has one, in every table of a run that must succeed.
fn labels(run: &Run) -> Vec<&str> {
    assert!(run.succeeded, "{}", run.stderr);
    let cells = run.stdout.lines().filter_map(|line| line.strip_prefix("| ")?.split('|').next());
    cells.map(str::trim).filter(|cell| !["", "Row"].contains(cell)).collect()
}

/// Each workload checks its own result, in HotSpot too if there is a JDK.
#[test]
fn every_listed_row_runs() {
    let (list, all) = (
        run(&mut command("--list")),
        run(&mut command("--all --set run=1,5000 --set threads=2 --set monitors=100")),
    );
    let (listed, ran) = (labels(&list), labels(&all));
    assert!(listed.len() >= 16, "{}", list.stdout);
    for row in listed {
        assert!(ran.iter().any(|label| label.split(' ').next() == Some(row)), "{row} did not run");
    }
}

#[test]
fn rows_contenders_and_parameters_can_be_chosen() {
    let chosen = run(&mut command("Fight-2,relock --only STD,parking_lot --set threads=1,3"));
    assert_eq!(labels(&chosen)[..3], ["relock", "fight-2 threads=1", "fight-2 threads=3"]);
    for (name, is_shown) in [("std", true), ("parking_lot-0.12", true), ("usync", false)] {
        assert_eq!(chosen.stdout.contains(name), is_shown, "{}", chosen.stdout);
    }
}

#[test]
fn a_missing_jdk_is_reported_and_the_rest_runs() {
    let without = run(command("spawn").env("PATH", env!("CARGO_TARGET_TMPDIR")));
    assert!(labels(&without).contains(&"spawn"));
    assert!(without.stderr.contains("HotSpot is left out"), "{}", without.stderr);
}

#[test]
fn row_names_are_unique() {
    let list = run(&mut command("--list"));
    let mut names = labels(&list);
    names.sort_unstable();
    assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
}

#[test]
fn the_default_run_leaves_out_the_rows_that_have_only_the_floor() {
    let (default, named) =
        (run(&mut command("--only usync --set run=1")), run(&mut command("nest --only usync")));
    let has_nest = |run| labels(run).contains(&"nest depth=1");
    assert!(labels(&default).contains(&"relock") && !has_nest(&default) && has_nest(&named));
}

#[test]
fn the_chart_has_a_bar_for_each_headline_row_that_ran() {
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/chart.svg");
    let drawn = run(command("relock create try-lock --only hotthread,std --chart").arg(path));
    assert!(drawn.succeeded, "{}", drawn.stderr);
    assert_eq!(std::fs::read_to_string(path).unwrap().matches("<rect").count(), 2);
}

#[test]
fn the_page_has_a_line_for_each_case() {
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/page.md");
    let written = run(command("fight-2 --set threads=1,3 --only hotthread,std --page").arg(path));
    assert!(written.succeeded, "{}", written.stderr);
    let page = std::fs::read_to_string(path).unwrap();
    let is_whole = |line: &&str| {
        line.contains("| std |") && line.matches('|').count() == 9 && line.contains("s / ")
    };
    assert_eq!(page.lines().filter(is_whole).count(), 2, "{page}");
}

#[test]
fn a_mistake_is_named() {
    for (args, message) in [
        ("relok", r#"no row or group "relok""#),
        ("park --only usync", r#"no chosen row has a contender "usync""#),
        ("relock --set threads=2", r#"no chosen row has a parameter "threads""#),
        ("buffer --set capacity=0", "capacity must be from 1 to"),
        ("--set threads=many", r#""many" is not a whole number"#),
        ("--chart no/such/folder.svg", "its folder doesn't exist"),
        ("nest --chart unwritten.svg", "the chart shows none of the chosen rows"),
        ("--set threads", "expected NAME=N"),
    ] {
        let refused = run(&mut command(args));
        assert!(
            !refused.succeeded && refused.stderr.contains(message),
            "{args}: {}",
            refused.stderr
        );
    }
}
