//! The JDK's `jstack` and `jcmd`, against a deadlocked process.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Barrier;

use anyhow::{Context, Result, ensure};
use hotthread::{Builder, Monitor, inspect};
use serde_json::Value;

/// What every text dump of the subject has.
const DUMP: &[&str] = &[
    "Full thread dump hotthread",
    "\n\"zoë\" #",
    "java.lang.Thread.State: BLOCKED (on object monitor)",
    "transfer(",
    "\t- waiting to lock <0x",
    "Found 1 deadlock.",
];
const LONG_LISTING: &str = "Locked ownable synchronizers";

/// Deadlocks, says so, and ends with its standard input. Only the option switches attach on.
pub(crate) fn be_subject() -> Result<()> {
    Builder::new().name("zoë").spawn(|| transfer(0))?;
    Builder::new().name("bob").spawn(|| transfer(1))?;
    crate::await_that(|| !inspect::deadlocks().is_empty());
    println!("ready");
    Ok(io::read_to_string(io::stdin()).map(drop)?)
}

#[inline(never)]
fn transfer(from: usize) {
    static ACCOUNTS: [Monitor<u64>; 2] = [const { Monitor::new(0) }; 2];
    static HALFWAY: Barrier = Barrier::new(2);

    let _from = ACCOUNTS[from].lock();
    HALFWAY.wait();
    let _to = ACCOUNTS[1 - from].lock();
}

pub(crate) fn check(version: u32) -> Result<()> {
    let (home, full_version) = find(version)?;
    let folder = tempfile::tempdir()?;
    let mut subject = Command::new(std::env::current_exe()?)
        .arg("jdk-subject")
        .env("HOTTHREAD_OPTIONS", "attach=on")
        .current_dir(&folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let ready = subject.stdout.take().and_then(|out| BufReader::new(out).lines().next());
    ready.context("the subject didn't start")??;
    let socket = PathBuf::from(format!("/tmp/.java_pid{}", subject.id()));
    ensure!(socket.exists(), "the subject has no socket");

    let tools = Tools { home, pid: subject.id().to_string() };
    tools.check_dumps()?;
    tools.check_help_and_errors()?;
    tools.check_files(folder.path())?;
    // The tool now asks for the socket with a file and SIGQUIT.
    fs::remove_file(&socket)?;
    require(&tools.run("jstack PID", 0)?, DUMP)?;

    let ending = subject.wait_with_output()?;
    ensure!(ending.status.success() && ending.stderr.is_empty(), "the subject ended in {ending:?}");
    ensure!(!socket.exists(), "the socket outlived its process");
    println!("jstack and jcmd of JDK {full_version} work on hotthread.");
    Ok(())
}

/// Gives the JDK's home and its full version.
fn find(version: u32) -> Result<(PathBuf, String)> {
    let variable = format!("JDK{version}_HOME");
    let installed = fs::read_dir("/usr/lib/jvm").into_iter().flatten().flatten();
    let homes = match std::env::var_os(&variable) {
        Some(home) => vec![PathBuf::from(home)],
        None => installed.map(|entry| entry.path()).collect(),
    };
    let describe = |home: PathBuf| {
        let release = fs::read_to_string(home.join("release")).ok()?;
        let full = release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION="))?;
        let full = full.trim_matches('"').to_owned();
        let is_wanted = full.split(['.', '-']).next()? == version.to_string();
        (is_wanted && home.join("bin/jstack").exists()).then_some((home, full))
    };
    let found = homes.into_iter().find_map(describe);
    found.with_context(|| format!("JDK {version} wasn't found; set {variable} to its home"))
}

struct Tools {
    home: PathBuf,
    pid: String,
}

impl Tools {
    fn check_dumps(&self) -> Result<()> {
        for line in
            ["jstack PID", "jstack -l PID", "jcmd PID Thread.print", "jcmd PID Thread.print -l -e"]
        {
            let dump = self.run(line, 0)?;
            require(&dump, DUMP)?;
            ensure!(dump.contains(LONG_LISTING) == line.contains("-l"), "{line} gave:\n{dump}");
        }
        Ok(())
    }

    fn check_help_and_errors(&self) -> Result<()> {
        require(&self.run("jcmd PID help", 0)?, &["\nThread.dump_to_file\n", "\nThread.print\n"])?;
        require(&self.run("jcmd PID help Thread.print", 0)?, &["Syntax : Thread.print", "-l :"])?;
        require(&self.run("jcmd PID VM.version", 0)?, &["hotthread "])?;
        require(&self.run("jcmd PID GC.run", 1)?, &["Unknown diagnostic command"])?;
        require(&self.run("jcmd PID Thread.print -x", 1)?, &["Unknown argument '-x'"])
    }

    /// `folder` is the subject's working directory.
    fn check_files(&self, folder: &Path) -> Result<()> {
        let path = folder.join("a dump");
        require(&self.run("jcmd PID Thread.dump_to_file FILE", 0)?, &["Created /", "/a dump\n"])?;
        require(&self.run("jcmd PID Thread.dump_to_file -format=json FILE", 0)?, &["exists"])?;
        require(&fs::read_to_string(&path)?, DUMP)?;

        self.run("jcmd PID Thread.dump_to_file -format=json -overwrite FILE", 0)?;
        let json: Value = serde_json::from_slice(&fs::read(&path)?)?;
        let mut threads =
            json["threadDump"]["threadContainers"][0]["threads"].as_array().into_iter().flatten();
        let is_there =
            threads.any(|thread| thread["name"] == "zoë" && thread["state"] == "BLOCKED");
        ensure!(is_there && json["threadDump"]["processId"] == self.pid, "it wrote {json:#}");
        Ok(())
    }

    /// Gives all that the tool printed. It must end with this code.
    fn run(&self, line: &str, code: i32) -> Result<String> {
        let mut words = line.split(' ').map(|word| match word {
            "PID" => &self.pid,
            "FILE" => "\"a dump\"",
            _ => word,
        });
        let tool = self.home.join("bin").join(words.next().unwrap_or_default());
        let output = Command::new(&tool).args(words).env("LC_ALL", "C.UTF-8").output()?;
        let text = String::from_utf8([output.stdout, output.stderr].concat())?;
        ensure!(output.status.code() == Some(code), "{tool:?}: {line}: {}\n{text}", output.status);
        Ok(text)
    }
}

fn require(text: &str, parts: &[&str]) -> Result<()> {
    for part in parts {
        ensure!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
    Ok(())
}
