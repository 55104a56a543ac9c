//! Chrome's Trace Event Format, in its JSON object form.
//!
//! Each thread is a track of complete (`X`) events that never overlap, which Perfetto requires. A
//! gap means that nothing is known.

use std::collections::BTreeMap;
use std::io::{self, Write};

use hotthread::ThreadId;
use hotthread::attach::wire::{AGENT_NAME, Stint, TraceMessage};
use hotthread::inspect::{Object, Snapshot, WaitKind};
use serde::Serialize;
use serde_json::{Value, json};

use crate::linux::process::Process;
use crate::linux::text::activity;

pub(super) struct Timeline<W> {
    out: W,
    pid: u32,
    /// When the trace began, on the process's clock.
    origin: u64,
    end: Option<(u64, Snapshot)>,
    tracks: BTreeMap<ThreadId, Track>,
    summary: Summary,
}

#[derive(Default)]
struct Track {
    name: Option<String>,
    /// Where its last slice ends.
    filled_to: u64,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Summary {
    /// A run with the wait after it is one event.
    pub(super) events: u64,
    pub(super) dropped_events: u64,
    pub(super) threads: usize,
    /// Whether the process lived to the end of the trace.
    pub(super) is_complete: bool,
}

#[derive(Serialize)]
struct Slice<'a> {
    ph: char,
    pid: u32,
    tid: ThreadId,
    /// In microseconds, as is `dur`.
    ts: f64,
    dur: f64,
    cat: &'a str,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<LockArgs<'a>>,
}

#[derive(Serialize)]
struct LockArgs<'a> {
    address: String,
    r#type: Option<&'a str>,
}

#[derive(Clone, Copy)]
enum Doing<'a> {
    Running,
    Waiting(WaitKind, Option<&'a Object>),
}

impl<W: Write> Timeline<W> {
    pub(super) fn new(mut out: W, process: &Process, origin: u64) -> io::Result<Self> {
        let pid = process.pid;
        let name = json!({"ph": "M", "pid": pid, "name": "process_name", "args": {"name": process.command}});
        write!(out, "{{\"traceEvents\":[\n{name}")?;
        Ok(Self {
            out,
            pid,
            origin,
            end: None,
            tracks: BTreeMap::new(),
            summary: Summary::default(),
        })
    }

    pub(super) fn add(&mut self, message: TraceMessage) -> io::Result<()> {
        match message {
            TraceMessage::Begin(_) => {}
            TraceMessage::Batch { stints, dropped } => {
                self.summary.dropped_events = dropped;
                stints.into_iter().try_for_each(|stint| self.stint(stint))?;
            }
            TraceMessage::End { at, snapshot } => self.end = Some((at, snapshot)),
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> io::Result<Summary> {
        if let Some((at, snapshot)) = self.end.take() {
            self.fill_ends(at, &snapshot)?;
            self.summary.is_complete = true;
        }
        self.summary.threads = self.tracks.len();
        for (id, track) in std::mem::take(&mut self.tracks) {
            let args = json!({"name": track.name.unwrap_or_else(|| format!("#{id}"))});
            let name: Value =
                json!({"ph": "M", "pid": self.pid, "tid": id, "name": "thread_name", "args": args});
            self.write(&name)?;
        }
        writeln!(self.out, "\n],\"otherData\":{}}}", json!(self.summary))?;
        self.out.flush()?;
        Ok(self.summary)
    }

    fn stint(&mut self, Stint { thread, name, began, stopped, pause }: Stint) -> io::Result<()> {
        self.summary.events += 1;
        let track = self.tracks.entry(thread).or_default();
        track.name = name.or(track.name.take());
        self.slice(thread, began, stopped, Doing::Running)?;
        pause.map_or(Ok(()), |pause| {
            self.slice(
                thread,
                stopped,
                pause.until,
                Doing::Waiting(pause.kind, pause.object.as_ref()),
            )
        })
    }

    /// Adds what each thread was doing when the trace ended.
    fn fill_ends(&mut self, end: u64, snapshot: &Snapshot) -> io::Result<()> {
        let ago = |time: std::time::Duration| end.saturating_sub(time.as_nanos() as u64);
        for thread in snapshot.threads.iter().filter(|thread| thread.name != AGENT_NAME) {
            let Some(id) = thread.id else { continue };
            self.tracks.entry(id).or_default().name = Some(thread.name.clone());
            let stopped = thread.wait.as_ref().map_or(end, |wait| ago(wait.duration));
            // Otherwise it may not have run all the time since its last slice.
            if self.summary.dropped_events == 0 {
                self.slice(id, ago(thread.age), stopped, Doing::Running)?;
            }
            if let Some(wait) = &thread.wait {
                self.summary.events += 1;
                self.slice(id, stopped, end, Doing::Waiting(wait.kind, wait.object.as_ref()))?;
            }
        }
        Ok(())
    }

    /// Writes the part that lies within the trace and after the thread's other slices.
    fn slice(&mut self, tid: ThreadId, from: u64, until: u64, doing: Doing<'_>) -> io::Result<()> {
        let track = self.tracks.entry(tid).or_default();
        let from = from.max(self.origin).max(track.filled_to);
        let until = self.end.as_ref().map_or(until, |(end, _)| until.min(*end));
        if from >= until {
            return Ok(());
        }
        track.filled_to = until;
        let (cat, name, object) = match doing {
            Doing::Running => ("run", "Runnable".to_owned(), None),
            Doing::Waiting(kind, object) => {
                (if kind.is_for_lock() { "lock" } else { "wait" }, activity(kind, object), object)
            }
        };
        // Readers round `ts` and `dur` to nanoseconds one by one. Eighths are exact in binary and
        // in nanoseconds, so neighbours can't come to overlap.
        let micros = |time: u64| ((time - self.origin) / 125) as f64 / 8.0;
        let (ts, dur) = (micros(from), micros(until) - micros(from));
        let args = object.map(|object| LockArgs {
            address: format!("{:#018x}", object.address),
            r#type: object.type_name.as_deref(),
        });
        self.write(&Slice { ph: 'X', pid: self.pid, tid, ts, dur, cat, name: &name, args })
    }

    fn write(&mut self, event: &impl Serialize) -> io::Result<()> {
        self.out.write_all(b",\n")?;
        Ok(serde_json::to_writer(&mut self.out, event)?)
    }
}
