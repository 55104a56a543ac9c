//! Finds the processes that listen, from `/proc` alone, so that no other is ever disturbed.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use hotthread::attach::wire::AGENT_NAME;

use super::text::printable;

/// A process that has hotthread's agent and its socket.
pub(super) struct Process {
    pub(super) pid: u32,
    pub(super) threads: u32,
    /// Safe to print.
    pub(super) command: String,
    pub(super) socket: PathBuf,
}

impl Process {
    /// Those that this user may attach to.
    pub(super) fn all() -> Result<Vec<Self>> {
        let entries = fs::read_dir("/proc").context("can't read /proc")?.flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        Ok(pids.filter_map(|pid| Self::find(pid).ok()).collect())
    }

    pub(super) fn find(pid: u32) -> Result<Self> {
        let Some(status) = Status::read(pid) else { bail!("there is no process {pid}") };
        ensure!(status.pid == pid, "{pid} is a thread of process {}", status.pid);
        let me = rustix::process::geteuid();
        ensure!(
            me.is_root() || me.as_raw() == status.user,
            "process {pid} belongs to user {}; attach as that user or as root",
            status.user
        );
        // The first way reaches into a container. It is shut if the process can't be debugged.
        let name = format!("tmp/.java_pid{}", status.inner_pid);
        let ways = [format!("/proc/{pid}/root/{name}"), format!("/{name}")];
        let ways = ways.into_iter().take(if status.inner_pid == pid { 2 } else { 1 });
        let socket = ways.map(PathBuf::from).find(|path| {
            fs::symlink_metadata(path).is_ok_and(|file| {
                file.file_type().is_socket() && [0, status.user].contains(&file.uid())
            })
        });
        match (socket, has_agent(pid)) {
            (Some(socket), true) => {
                let command = read_lossy(format!("/proc/{pid}/cmdline")).unwrap_or_default();
                let command = printable(command.replace('\0', " ").trim_end());
                Ok(Self { pid, threads: status.threads, command, socket })
            }
            (None, true) => bail!(
                "the socket /{name} of process {pid} is gone; `kill -QUIT {pid}` brings it back"
            ),
            (_, false) => bail!(
                "process {pid} is not listening; it must be built with hotthread's feature \
                 \"attach\", and call attach::enable() or run with HOTTHREAD_OPTIONS=attach=on"
            ),
        }
    }
}

fn has_agent(pid: u32) -> bool {
    let mut tasks = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    tasks.any(|task| {
        read_lossy(task.path().join("comm")).is_some_and(|name| name.trim_end() == AGENT_NAME)
    })
}

/// From proc_pid_status(5).
struct Status {
    pid: u32,
    /// In its own PID namespace.
    inner_pid: u32,
    /// The effective one.
    user: u32,
    threads: u32,
}

impl Status {
    fn read(pid: u32) -> Option<Self> {
        let text = read_lossy(format!("/proc/{pid}/status"))?;
        let numbers = |field| {
            let line = text.lines().find_map(|line| line.strip_prefix(field)).unwrap_or_default();
            line.split_whitespace().filter_map(|number| number.parse().ok())
        };
        Some(Self {
            pid: numbers("Tgid:").next()?,
            inner_pid: numbers("NStgid:").next_back().unwrap_or(pid),
            user: numbers("Uid:").nth(1)?,
            threads: numbers("Threads:").next()?,
        })
    }
}

fn read_lossy(path: impl AsRef<std::path::Path>) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
}
