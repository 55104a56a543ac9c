//! HotSpot as a contender: one JVM for the whole run, which is idle between its own samples.
//!
//! `bench/java/Driver.java` is a [`Remote`] whose greeting is its version.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::harness::work::STEPS_PER_MILLISECOND;
use crate::harness::{Sample, Trial};
use crate::remote::Remote;

pub const NAME: &str = "hotspot";

const FLAGS: [&str; 5] = [
    // Or the compiler would remove the locks that are being timed.
    "-XX:-EliminateLocks",
    // This collector has no threads that would run during other contenders' samples.
    "-XX:+UseSerialGC",
    // A small nursery is in memory and in cache once the warm-up is over.
    "-Xmn16m",
    // Thread dumps are asked for on its socket.
    "-XX:+StartAttachListener",
    // Later JDKs would warn of the library for the JNI row.
    "--enable-native-access=ALL-UNNAMED",
];

static JVM: Mutex<Option<Remote>> = Mutex::new(None);

/// Starts the JVM and returns its name and version, or `None` if there is no JDK on `PATH`.
pub fn start() -> Result<Option<String>> {
    let Some(classes) = compile()? else { return Ok(None) };
    let mut java = Command::new("java");
    java.arg(format!("-Djava.library.path={}", classes.display()));
    java.args(FLAGS).arg("-cp").arg(classes).arg("Driver");
    let (jvm, version) = Remote::start(&mut java)?;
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
            let mut rustc = Command::new("rustc");
            rustc.args(["--edition=2024", "--crate-type=cdylib", "-O", "--out-dir"]).arg(&classes);
            let status = rustc.arg(folder.join("empty.rs")).status();
            ensure!(
                status.context("cannot start `rustc`")?.success(),
                "`rustc` failed on empty.rs"
            );
            Ok(Some(classes))
        }
    }
}

/// Runs `workload`, a `static Sample method(Trial)` that is named as `Class.method`.
pub fn run(workload: &str, trial: &Trial) -> Result<Sample> {
    let mut jvm = JVM.lock().unwrap();
    let jvm = jvm.as_mut().context("the JVM has not been started")?;
    let mut trial = trial.clone();
    trial.params.push(("steps_per_millisecond", *STEPS_PER_MILLISECOND));
    jvm.sample(workload, &trial)
}
