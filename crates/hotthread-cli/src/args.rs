//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, ValueEnum, value_parser};

const AFTER_HELP: &str = "\
The process must be built with hotthread's feature \"attach\", and either call
hotthread::attach::enable() or run with HOTTHREAD_OPTIONS=attach=on.
This command never sends a signal.

Exit codes: 0 success, 1 failure, 2 wrong usage, 3 dump found a deadlock.";

/// Look at the threads of a running process that uses hotthread
#[derive(Parser)]
#[command(name = "hotthread", version, after_help = AFTER_HELP)]
pub(crate) enum Action {
    /// List the processes that can be attached to
    List,
    /// Print every thread's state, locks and stack; exit with 3 if there is a deadlock
    Dump(Dump),
    /// Watch threads, processor use and the most contended locks
    Top(Top),
    /// Record a timeline of thread states and lock waits, for ui.perfetto.dev
    Trace(Trace),
}

#[derive(Args)]
pub(crate) struct Target {
    /// The process, as `hotthread list` shows it
    #[arg(value_parser = |text: &str| text.trim().parse::<std::num::NonZeroU32>().map(u32::from))]
    pub(crate) pid: u32,
    /// Give up if the process is silent for this long
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = time)]
    pub(crate) timeout: Duration,
}

#[derive(Args)]
pub(crate) struct Dump {
    #[command(flatten)]
    pub(crate) target: Target,
    /// The form of the dump
    #[arg(long, short, value_enum, ignore_case = true, default_value_t = Format::Text)]
    pub(crate) format: Format,
    /// Leave out stacks, so that no thread is interrupted
    #[arg(long)]
    pub(crate) no_stacks: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    /// As `jstack -l` prints it
    Text,
    /// All that is known, for programs
    Json,
    /// Who waits for whom, for Graphviz's `dot`
    #[value(alias = "dot", alias = "graphviz")]
    Graph,
}

#[derive(Args)]
pub(crate) struct Top {
    #[command(flatten)]
    pub(crate) target: Target,
    /// How often to update, from 50ms to 1m
    #[arg(long, short, value_name = "TIME", default_value = "1s", value_parser = interval)]
    pub(crate) interval: Duration,
    /// Print one interval as plain text and exit, as is done when the output is no terminal
    #[arg(long)]
    pub(crate) once: bool,
}

#[derive(Args)]
pub(crate) struct Trace {
    #[command(flatten)]
    pub(crate) target: Target,
    /// How long to record; Ctrl-C ends it sooner and keeps the trace
    #[arg(long = "for", value_name = "TIME", default_value = "5s", value_parser = time)]
    pub(crate) length: Duration,
    /// The file to write, or - for standard output [default: hotthread-PID.trace.json]
    #[arg(long, short, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    /// How many events the process may hold for us; it drops and counts the rest
    #[arg(long, value_name = "EVENTS", default_value_t = 1 << 16)]
    #[arg(value_parser = value_parser!(u32).range(1..=1 << 20))]
    pub(crate) buffer: u32,
}

fn time(text: &str) -> Result<Duration, String> {
    // To humantime, "M" is a month.
    match humantime::parse_duration(&text.trim().to_lowercase()) {
        Ok(Duration::ZERO) => Err("the time must be longer than zero".to_owned()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

fn interval(text: &str) -> Result<Duration, String> {
    let range = Duration::from_millis(50)..=Duration::from_secs(60);
    Some(time(text)?).filter(|time| range.contains(time)).ok_or("it must be from 50ms to 1m".into())
}
