//! `hotthread trace`: streams the process's stints into a [`timeline`], so memory stays small.

mod timeline;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use hotthread::attach::wire::TraceMessage;

use super::connection::Connection;
use super::process::Process;
use crate::args::Trace;
use timeline::Timeline;

pub(super) fn run(args: &Trace) -> Result<()> {
    let process = Process::find(args.target.pid)?;
    let is_cut_short = super::catch_termination()?;
    let mut connection =
        Connection::open(&process, args.target.timeout, "trace", &args.buffer.to_string())?;
    let TraceMessage::Begin(origin) = connection.expect()? else {
        bail!("the trace of process {} has no beginning", process.pid);
    };
    let began = Instant::now();

    let default_path = format!("hotthread-{}.trace.json", process.pid).into();
    let path = args.output.as_ref().unwrap_or(&default_path);
    let unwritable = || format!("can't write {}", path.display());
    let (out, place): (Box<dyn Write>, _) = if path.as_os_str() == "-" {
        (Box::new(io::stdout()), "standard output".to_owned())
    } else {
        (Box::new(File::create(path).with_context(unwritable)?), path.display().to_string())
    };
    let mut timeline =
        Timeline::new(BufWriter::new(out), &process, origin).with_context(unwritable)?;
    tell(&format!("Recording for {}...", humantime::format_duration(args.length)));

    // Whatever goes wrong with the process, the file is finished.
    let ending = loop {
        match connection.receive() {
            Ok(Some(message)) => timeline.add(message).with_context(unwritable)?,
            ending => break ending,
        }
        if began.elapsed() >= args.length || is_cut_short.load(Relaxed) {
            connection.wind_up();
        }
    };
    let summary = timeline.finish().with_context(unwritable)?;
    tell(&format!(
        "Wrote {} events of {} threads to {place}; {} dropped. Open it at https://ui.perfetto.dev",
        summary.events, summary.threads, summary.dropped_events
    ));
    if summary.dropped_events > 0 {
        tell("Dropped events leave gaps in the timeline. A larger --buffer may help.");
    }
    if ending?.is_none() && !summary.is_complete {
        tell("The process ended first, so the waits that were under way are missing.");
    }
    Ok(())
}

fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "{message}");
}
