//! HotSpot as a contender: one JVM for the whole run, which is idle between its own samples.
//!
//! `bench/java/Driver.java` first prints its version, and then answers each line with a line:
//!
//! ```text
//! > Contention.fight nanos=100000000 threads=2
//! < time=38.1 processor=70.2 least_served=0.97 tail_wait=5210.0
//! ```
//!
//! It ends when its input does. An exception goes to standard error, and ends it too.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Mutex;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use crate::harness::work::STEPS_PER_MILLISECOND;
use crate::harness::{Sample, Trial};

pub const NAME: &str = "hotspot";

const FLAGS: [&str; 4] = [
    // Or the compiler would remove the locks that are being timed.
    "-XX:-EliminateLocks",
    // This collector has no threads that would run during other contenders' samples.
    "-XX:+UseSerialGC",
    // A small nursery is in memory and in cache once the warm-up is over.
    "-Xmn16m",
    // Thread dumps are asked for on its socket.
    "-XX:+StartAttachListener",
];

static JVM: Mutex<Option<Jvm>> = Mutex::new(None);

struct Jvm {
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Jvm {
    fn reply(&mut self) -> Result<String> {
        let mut line = String::new();
        ensure!(self.replies.read_line(&mut line)? > 0, "the JVM ended without answering");
        Ok(line.trim_end().to_owned())
    }
}

/// Starts the JVM and returns its name and version, or `None` if there is no JDK on `PATH`.
pub fn start() -> Result<Option<String>> {
    let Some(classes) = compile()? else { return Ok(None) };
    let mut java = Command::new("java");
    java.args(FLAGS).arg("-cp").arg(classes).arg("Driver");
    let java = java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let java = java.context("cannot start `java`")?;
    let mut jvm = Jvm {
        requests: java.stdin.expect("it is piped"),
        replies: BufReader::new(java.stdout.expect("it is piped")),
    };
    let version = jvm.reply()?;
    *JVM.lock().unwrap() = Some(jvm);
    Ok(Some(version))
}

/// Compiles all of `bench/java` into a folder beside this program.
fn compile() -> Result<Option<PathBuf>> {
    let classes = env::current_exe()?.with_file_name("classes");
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("java");
    let mut javac = Command::new("javac");
    javac.args(["-J-XX:TieredStopAtLevel=1", "-encoding", "UTF-8", "-d"]).arg(&classes);
    for entry in fs::read_dir(&folder).with_context(|| format!("cannot read {folder:?}"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "java") {
            javac.arg(path);
        }
    }
    match javac.status() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        status => {
            let status = status.context("cannot start `javac`")?;
            ensure!(status.success(), "`javac` failed on {folder:?}, which needs JDK 17 or later");
            Ok(Some(classes))
        }
    }
}

/// Runs `workload`, a `static Sample method(Trial)` that is named as `Class.method`.
pub fn run(workload: &str, trial: &Trial) -> Result<Sample> {
    let mut jvm = JVM.lock().unwrap();
    let jvm = jvm.as_mut().context("the JVM has not been started")?;
    let (nanos, steps) = (trial.duration.as_nanos(), *STEPS_PER_MILLISECOND);
    let params: String =
        trial.params.iter().map(|(name, value)| format!(" {name}={value}")).collect();
    let request = format!("{workload} nanos={nanos} steps_per_millisecond={steps}{params}\n");
    jvm.requests.write_all(request.as_bytes())?;
    let reply = jvm.reply()?;
    parse(&reply).with_context(|| format!("the JVM answered {reply:?}"))
}

fn parse(reply: &str) -> Result<Sample> {
    let mut sample = Sample::default();
    for figure in reply.split(' ') {
        match figure.split_once('=') {
            Some(("time", value)) => sample.time = value.parse()?,
            Some(("processor", value)) => sample.processor = Some(value.parse()?),
            Some(("least_served", value)) => sample.least_served = Some(value.parse()?),
            Some(("tail_wait", value)) => sample.tail_wait = Some(value.parse()?),
            _ => bail!("{figure:?} is not a figure"),
        }
    }
    Ok(sample)
}
