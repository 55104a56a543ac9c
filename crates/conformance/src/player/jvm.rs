//! HotSpot, in a child process that runs the player in `java/`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::{PATIENCE, Player};
use crate::call::{MONITORS, Step};
use crate::observation::{Cue, Observation};

const NEEDS_JDK: &str = "the conformance tests need `javac` and `java` of JDK 17 or later on PATH";

const SOURCES: [(&str, &str); 4] = [
    ("Actor.java", include_str!("../../java/Actor.java")),
    ("LockingFrame.java", include_str!("../../java/LockingFrame.java")),
    ("Player.java", include_str!("../../java/Player.java")),
    ("Stage.java", include_str!("../../java/Stage.java")),
];

const FLAGS: [&str; 9] = [
    // Standard output carries the replies.
    "-XX:+DisplayVMOutputToStderr",
    "-XX:-PrintWarnings",
    "-Xlog:disable",
    "-XX:+UseSerialGC",
    // Bias monitors however often that is revoked, in JDK 17. Later ones have no biased locking.
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:+UseBiasedLocking",
    "-XX:BiasedLockingDecayTime=2000000000",
    "-XX:BiasedLockingBulkRevokeThreshold=100000000",
    "-XX:BiasedLockingBulkRebiasThreshold=100000000",
];

/// The JVM on `PATH`. It is stopped when this is dropped.
#[derive(Debug)]
pub struct Jvm {
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    version: String,
    _classes: TempDir,
}

impl Jvm {
    /// Compiles the Java player and starts it.
    pub fn start() -> Result<Self> {
        let classes = tempfile::tempdir()?;
        for (name, source) in SOURCES {
            std::fs::write(classes.path().join(name), source)?;
        }
        let javac = Command::new("javac")
            .args(["--release", "17"])
            .args(SOURCES.map(|(name, _)| name))
            .current_dir(&classes)
            .status();
        ensure!(javac.context(NEEDS_JDK)?.success(), "javac failed; {NEEDS_JDK}");

        let mut process = Command::new("java")
            .args(FLAGS)
            .args(["-cp", ".", "Player", &PATIENCE.as_secs().to_string()])
            .current_dir(&classes)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context(NEEDS_JDK)?;
        let requests = process.stdin.take().expect("it is piped");
        let replies = BufReader::new(process.stdout.take().expect("it is piped"));
        let mut jvm =
            Self { process, requests, replies, version: String::new(), _classes: classes };
        jvm.version = jvm.ask("version").context(NEEDS_JDK)?;
        Ok(jvm)
    }

    /// The JVM's name and version.
    pub fn version(&self) -> &str {
        &self.version
    }

    fn ask(&mut self, request: &str) -> Result<String> {
        self.requests.write_all(format!("{request}\n").as_bytes()).context("the JVM has ended")?;
        let mut reply = String::new();
        ensure!(self.replies.read_line(&mut reply)? > 0, "the JVM has ended");
        Ok(reply.trim_end().to_owned())
    }
}

impl Player for Jvm {
    const NAME: &str = "HotSpot";

    fn begin(&mut self) -> Result<()> {
        self.ask(&format!("begin {MONITORS}")).map(drop)
    }

    fn step(&mut self, step: Step, cues: &[Cue]) -> Result<Observation> {
        let cues: Vec<_> = cues.iter().map(Cue::to_string).collect();
        let reply = self.ask(&format!("{step}|{}", cues.join(" ")))?;
        let threads: Result<_> = reply.split('|').map(str::parse).collect();
        threads.with_context(|| format!("the JVM replied `{reply}`"))
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        // It may have ended already, and there is nobody to tell.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
