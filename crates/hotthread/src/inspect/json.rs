//! Snapshots as JSON: in full, and in the JDK's form.

use std::time::UNIX_EPOCH;

use serde::Serialize;

use super::calendar::Utc;
use super::{LockKind, Object, Snapshot, ThreadInfo, WaitKind};

impl Snapshot {
    /// The whole snapshot as JSON, which [`from_json`](Self::from_json) reads back.
    #[must_use]
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a snapshot has only strings for keys")
    }

    /// Reads what [`to_json`](Self::to_json) wrote.
    ///
    /// # Errors
    /// Of the kind `InvalidData` or `UnexpectedEof`, with the place of the fault.
    pub fn from_json(json: &str) -> std::io::Result<Self> {
        Ok(serde_json::from_str(json)?)
    }

    /// The snapshot as JDK 25's `jcmd PID Thread.dump_to_file -format=json` writes it. That form
    /// has no deadlocks, and leaves out much else.
    #[must_use]
    pub fn to_jdk_json(&self) -> String {
        let nanos = self.taken_at.duration_since(UNIX_EPOCH).unwrap_or_default().subsec_nanos();
        let time = &format!("{}.{nanos:09}Z", Utc(self.taken_at)).replace(' ', "T");
        let container = Container {
            container: "<root>",
            parent: (),
            owner: (),
            threads: self.threads.iter().map(|thread| JdkThread::of(thread, time)).collect(),
            thread_count: self.threads.len().to_string(),
        };
        let thread_dump = ThreadDump {
            process_id: self.process_id.to_string(),
            time,
            runtime_version: &self.runtime,
            thread_containers: [container],
        };
        serde_json::to_string_pretty(&File { thread_dump }).expect("it has only strings for keys")
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct File<'a> {
    thread_dump: ThreadDump<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ThreadDump<'a> {
    process_id: String,
    time: &'a str,
    runtime_version: &'a str,
    thread_containers: [Container<'a>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Container<'a> {
    container: &'a str,
    parent: (),
    owner: (),
    threads: Vec<JdkThread<'a>>,
    thread_count: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JdkThread<'a> {
    tid: String,
    time: &'a str,
    name: &'a str,
    state: crate::ThreadState,
    #[serde(skip_serializing_if = "Option::is_none")]
    blocked_on: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting_on: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    park_blocker: Option<ParkBlocker>,
    stack: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    monitors_owned: Vec<MonitorsAtDepth>,
}

#[derive(Serialize)]
struct ParkBlocker {
    object: String,
}

#[derive(Serialize)]
struct MonitorsAtDepth {
    depth: usize,
    locks: Vec<String>,
}

impl<'a> JdkThread<'a> {
    fn of(thread: &'a ThreadInfo, time: &'a str) -> Self {
        let object_of = |kinds: &[WaitKind]| {
            let wait = thread.wait.as_ref().filter(|wait| kinds.contains(&wait.kind))?;
            wait.object.as_ref().map(identity)
        };
        let monitors = thread.holds.iter().filter(|lock| lock.kind == LockKind::Monitor);
        let locks: Vec<_> = monitors.map(|lock| identity(&lock.object)).collect();
        let frames = thread.language_frames.iter().chain(thread.stack.frames());
        Self {
            tid: thread.dump_id().to_string(),
            time,
            name: &thread.name,
            state: thread.state,
            blocked_on: object_of(&[WaitKind::MonitorEnter, WaitKind::MonitorReenter]),
            waiting_on: object_of(&[WaitKind::MonitorWait]),
            park_blocker: object_of(&[WaitKind::Lock, WaitKind::Condition, WaitKind::Io])
                .map(|object| ParkBlocker { object }),
            stack: frames.map(ToString::to_string).collect(),
            monitors_owned: Vec::from_iter(
                (!locks.is_empty()).then_some(MonitorsAtDepth { depth: 0, locks }),
            ),
        }
    }
}

fn identity(object: &Object) -> String {
    format!("{}@{:x}", object.class(), object.address)
}
