//! Searches a folder tree for a fixed string, with a group of threads that one interrupt stops.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use clap::Parser;
use hotthread::{Builder, Interrupted, Monitor, ThreadGroup};
use memchr::memmem::Finder;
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
    /// The number of matches. Holding it also gives the right to print one.
    matches: Monitor<u64>,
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
        let finder = Finder::new(&self.args.text);
        while let Some(path) = self.queue.take()? {
            self.files.fetch_add(1, Relaxed);
            if let Err(error) = self.search(&path, &finder)? {
                self.complain(format_args!("{}: {error}", path.display()));
            }
        }
        Ok(())
    }

    fn search(&self, path: &Path, finder: &Finder) -> Result<io::Result<()>, Interrupted> {
        let lines = File::open(path).map(BufReader::new).and_then(|mut file| {
            let is_text = !file.fill_buf()?.contains(&0);
            Ok(is_text.then(|| file.split(b'\n')).into_iter().flatten())
        });
        let Ok(lines) = lines else { return Ok(lines.map(drop)) };
        for (number, line) in (1..).zip(lines) {
            hotthread::check_interrupt()?;
            let Ok(line) = line else { return Ok(line.map(drop)) };
            if finder.find(&line).is_some() {
                self.print(path, number, line.strip_suffix(b"\r").unwrap_or(&line))?;
            }
        }
        Ok(Ok(()))
    }

    fn print(&self, path: &Path, number: u64, line: &[u8]) -> Result<(), Interrupted> {
        let mut matches = self.matches.lock();
        // Whoever held the monitor last may have stopped the group.
        hotthread::check_interrupt()?;
        let line = String::from_utf8_lossy(line);
        match writeln!(io::stdout(), "{}:{number}:{line}", path.display()) {
            Ok(()) => *matches += 1,
            Err(error) => {
                if error.kind() != io::ErrorKind::BrokenPipe {
                    self.complain(error);
                }
                self.group.interrupt();
            }
        }
        if self.args.first {
            self.group.interrupt();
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
        matches: Monitor::new(0),
        files: AtomicU64::new(0),
        errors: AtomicU64::new(0),
    }));
    let main = hotthread::current();
    ctrlc::set_handler(move || main.interrupt())?;

    let start = Instant::now();
    let workers = hotthread::available_parallelism()?.get();
    let member = |name: String| Builder::new().name(name).group(&search.group);
    // Nothing is printed, and so nobody stops the group, until all have joined it.
    let starting = search.matches.lock();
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
    // A second Ctrl-C ends the program, should a worker be stuck in a write.
    search.group.join()?;

    let (matches, files) = (*search.matches.lock(), search.files.load(Relaxed));
    let status = if search.errors.load(Relaxed) > 0 { 2 } else { u8::from(matches == 0) };
    let (note, status) = stopped.unwrap_or(("", status));
    eprintln!("{matches} matches, {files} files searched in {:.1?}{note}", start.elapsed());
    Ok(ExitCode::from(status))
}
