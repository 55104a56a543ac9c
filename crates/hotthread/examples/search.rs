//! Searches a folder tree for a fixed string, with a group of threads that one interrupt stops.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use clap::Parser;
use hotthread::{Builder, Interrupted, Monitor, ThreadGroup};
use memchr::memmem::Finder;
use same_file::Handle;
use walkdir::WalkDir;

/// Prints `path:line number:line` for each line that contains TEXT.
///
/// Binary files and symbolic links are skipped. Exits with 0 if there was a match, 1 if there was
/// none, 2 after an error, 124 on a timeout and 130 on Ctrl-C.
#[derive(Parser)]
struct Args {
    text: String,
    folder: PathBuf,
    /// Stop at the first match
    #[arg(long)]
    first: bool,
    /// Stop after this long, such as 2s, 300ms or 1.5 (seconds)
    #[arg(long, value_parser = parse_time)]
    timeout: Option<Duration>,
}

fn parse_time(text: &str) -> anyhow::Result<Duration> {
    Ok(match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds)?,
        Err(_) => humantime::parse_duration(&text.to_lowercase())?,
    })
}

/// A bounded queue. `None` tells a worker that there are no more files.
#[derive(Default)]
struct Queue(Monitor<VecDeque<Option<PathBuf>>>);

impl Queue {
    const CAPACITY: usize = 64;

    fn put(&self, file: Option<PathBuf>) -> Result<(), Interrupted> {
        let mut files = self.0.lock_interruptibly()?;
        files.wait_while(|files| files.len() == Self::CAPACITY)?;
        files.push_back(file);
        files.notify_all();
        Ok(())
    }

    fn take(&self) -> Result<Option<PathBuf>, Interrupted> {
        let mut files = self.0.lock_interruptibly()?;
        files.wait_while(|files| files.is_empty())?;
        files.notify_all();
        Ok(files.pop_front().flatten())
    }
}

struct Search {
    args: Args,
    group: ThreadGroup,
    queue: Queue,
    output: Monitor<io::Stdout>,
    /// It may be a file in the folder, which would then grow for ever.
    output_file: Option<Handle>,
    matches: AtomicU64,
    files: AtomicU64,
    errors: AtomicU64,
}

impl Search {
    fn walk(&self, workers: usize) -> Result<(), Interrupted> {
        for entry in WalkDir::new(&self.args.folder) {
            hotthread::check_interrupt()?;
            match entry {
                Ok(file) if file.file_type().is_file() => self.queue.put(Some(file.into_path()))?,
                Ok(_) => {}
                Err(error) => self.complain(error),
            }
        }
        (0..workers).try_for_each(|_| self.queue.put(None))
    }

    fn work(&self) -> Result<(), Interrupted> {
        while let Some(path) = self.queue.take()? {
            self.files.fetch_add(1, Relaxed);
            match self.search(&path) {
                Ok(()) => {}
                Err(error) if error.is::<Interrupted>() => return Err(Interrupted),
                Err(error) => self.complain(format_args!("{}: {error}", path.display())),
            }
        }
        Ok(())
    }

    fn search(&self, path: &Path) -> anyhow::Result<()> {
        let (file, finder) = (Handle::from_path(path)?, Finder::new(&self.args.text));
        let mut reader = BufReader::new(file.as_file());
        if Some(&file) == self.output_file.as_ref() || reader.fill_buf()?.contains(&0) {
            return Ok(());
        }
        for (number, line) in (1..).zip(reader.split(b'\n')) {
            hotthread::check_interrupt()?;
            let line = line?;
            if finder.find(&line).is_some() {
                self.print(path, number, line.strip_suffix(b"\r").unwrap_or(&line))?;
            }
        }
        Ok(())
    }

    fn print(&self, path: &Path, number: u64, line: &[u8]) -> Result<(), Interrupted> {
        let line = String::from_utf8_lossy(line);
        let mut output = self.output.lock_interruptibly()?;
        // Whoever held the monitor last may have stopped the group.
        hotthread::check_interrupt()?;
        self.matches.fetch_add(1, Relaxed);
        let written = writeln!(output, "{}:{number}:{line}", path.display());
        if self.args.first || written.is_err() {
            self.group.interrupt();
        }
        match written {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => self.complain(error),
            _ => {}
        }
        Ok(())
    }

    fn complain(&self, error: impl std::fmt::Display) {
        self.errors.fetch_add(1, Relaxed);
        eprintln!("search: {error}");
    }
}

fn main() -> anyhow::Result<ExitCode> {
    let search: &Search = Box::leak(Box::new(Search {
        args: Args::parse(),
        group: ThreadGroup::new("search"),
        queue: Queue::default(),
        output: Monitor::new(io::stdout()),
        output_file: Handle::stdout().ok(),
        matches: AtomicU64::new(0),
        files: AtomicU64::new(0),
        errors: AtomicU64::new(0),
    }));
    let main = hotthread::current();
    ctrlc::set_handler(move || main.interrupt())?;

    let start = Instant::now();
    let workers = hotthread::available_parallelism()?.get();
    let member = |name: String| Builder::new().name(name).group(&search.group);
    // Nothing is printed, and so nobody stops the group, until all have joined it.
    let starting = search.output.lock();
    for number in 0..workers {
        member(format!("worker-{number}")).spawn(|| search.work())?;
    }
    member("walker".into()).spawn(move || search.walk(workers))?;
    drop(starting);

    let stopped = match search.group.join_timeout(search.args.timeout.unwrap_or(Duration::MAX)) {
        Ok(waited) if waited.timed_out() => Some((" (timed out)", 124)),
        Ok(_) => None,
        Err(Interrupted) => Some((" (interrupted)", 130)),
    };
    search.group.interrupt();
    // A worker that is stuck in a write, because nobody reads, is left behind.
    let _ = search.group.join_timeout(Duration::from_millis(200));

    let (matches, files) = (search.matches.load(Relaxed), search.files.load(Relaxed));
    let status = if search.errors.load(Relaxed) > 0 { 2 } else { u8::from(matches == 0) };
    let (note, status) = stopped.unwrap_or(("", status));
    eprintln!("matches: {matches}, files: {files}, time: {:.1?}{note}", start.elapsed());
    Ok(ExitCode::from(status))
}
