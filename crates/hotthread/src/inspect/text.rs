//! HotSpot's thread dump, in the form of JDK 17, which dump analysers read.

use std::fmt::{self, Display, Formatter, Write};

use super::calendar::Utc;
use super::hash::Map;
use super::{
    Deadlock, DeadlockKind, Frame, HeldLock, Link, LockKind, Object, Snapshot, Stack, ThreadInfo,
    ThreadName, Wait, WaitKind,
};
use crate::ThreadId;

/// How much a thread dump says about locks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Listing {
    /// As `jstack` prints it.
    #[default]
    Short,
    /// As `jstack -l` prints it: each thread also lists its locks that aren't monitors.
    Long,
}

impl Snapshot {
    /// The snapshot as HotSpot's thread dump.
    ///
    /// In names, a double quote or a control character is written as Java would escape it
    /// (`\u0022`), and a backslash is doubled.
    #[must_use]
    pub fn to_text(&self, listing: Listing) -> String {
        let mut dump = Dump::of(self, listing);
        dump.write().expect("a string takes any text");
        dump.out
    }
}

/// The [long](Listing::Long) listing.
impl Display for Snapshot {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_text(Listing::Long))
    }
}

struct Dump<'a> {
    snapshot: &'a Snapshot,
    listing: Listing,
    /// For the section on deadlocks.
    threads: Map<ThreadId, &'a ThreadInfo>,
    /// Where in `out` each list of frames was first written, as many threads share one.
    written: Map<*const [Frame], std::ops::Range<usize>>,
    out: String,
}

impl<'a> Dump<'a> {
    fn of(snapshot: &'a Snapshot, listing: Listing) -> Self {
        const USUAL_LENGTH: usize = 512;

        let threads = snapshot.threads.iter().filter(|_| !snapshot.deadlocks.is_empty());
        let threads = threads.filter_map(|thread| Some((thread.id?, thread))).collect();
        let out = String::with_capacity(snapshot.threads.len() * USUAL_LENGTH);
        Self { snapshot, listing, threads, written: Map::default(), out }
    }

    fn write(&mut self) -> fmt::Result {
        let Snapshot { runtime, taken_at, threads, dead_owners, deadlocks, .. } = self.snapshot;
        writeln!(self.out, "{}", Utc(*taken_at))?;
        writeln!(self.out, "Full thread dump {} (native mode):\n", Escaped(runtime))?;
        threads.iter().try_for_each(|thread| self.thread(thread))?;
        // Analysers take this line for the end of the threads.
        self.out.push_str("JNI global refs: 0, weak refs: 0\n\n");
        for owner in dead_owners {
            writeln!(self.out, "Ended while holding locks: {} #{}", owner.thread, owner.thread.id)?;
            owner.holds.iter().try_for_each(|lock| writeln!(self.out, "\t- {}", lock.object))?;
            self.out.push('\n');
        }
        deadlocks.iter().try_for_each(|deadlock| self.deadlock(deadlock))?;
        match deadlocks.len() {
            0 => Ok(()),
            1 => writeln!(self.out, "\nFound 1 deadlock.\n"),
            count => writeln!(self.out, "\nFound {count} deadlocks.\n"),
        }
    }

    fn thread(&mut self, thread: &ThreadInfo) -> fmt::Result {
        self.heading(thread)?;
        self.stack_and_locks(thread)?;
        self.out.push('\n');
        if self.listing == Listing::Long && thread.id.is_some() {
            self.out.push_str("   Locked ownable synchronizers:\n");
            let mut locks = thread.holds.iter().filter(|l| l.kind != LockKind::Monitor).peekable();
            if locks.peek().is_none() {
                self.out.push_str("\t- None\n");
            }
            locks.try_for_each(|lock| writeln!(self.out, "\t- {}", lock.object))?;
            self.out.push('\n');
        }
        Ok(())
    }

    fn heading(&mut self, thread: &ThreadInfo) -> fmt::Result {
        let out = &mut self.out;
        write!(out, "\"{}\" ", Escaped(&thread.name))?;
        if let (Some(id), Some(priority)) = (thread.id, thread.priority) {
            write!(out, "#{id} {}prio={priority} ", if thread.is_daemon { "daemon " } else { "" })?;
        }
        write!(out, "os_prio={}", thread.os_priority.unwrap_or(0))?;
        let (cpu, age) = (thread.cpu_time.unwrap_or_default(), thread.age);
        write!(out, " cpu={}.{:02}ms", cpu.as_millis(), cpu.subsec_micros() % 1000 / 10)?;
        write!(out, " elapsed={}.{:02}s", age.as_secs(), age.subsec_millis() / 10)?;
        let (tid, nid) = (Address(thread.dump_id()), thread.os_id.unwrap_or(0));
        let (doing, detail) = match thread.wait.as_ref().map(|wait| wait.kind) {
            None => ("runnable", ""),
            Some(WaitKind::Sleep) => ("waiting on condition", " (sleeping)"),
            Some(WaitKind::MonitorEnter) => ("waiting for monitor entry", " (on object monitor)"),
            Some(WaitKind::Join | WaitKind::MonitorWait | WaitKind::MonitorReenter) => {
                ("in Object.wait()", " (on object monitor)")
            }
            Some(WaitKind::Park | WaitKind::Lock | WaitKind::Condition | WaitKind::Io) => {
                ("waiting on condition", " (parking)")
            }
        };
        writeln!(out, " tid={tid} nid={nid:#x} {doing}  [0x0000000000000000]")?;
        writeln!(out, "   java.lang.Thread.State: {}{detail}", thread.state)
    }

    /// No frame is known to own a lock, so all locks follow the first.
    fn stack_and_locks(&mut self, thread: &ThreadInfo) -> fmt::Result {
        let (mut first, mut second) = (&thread.language_frames[..], thread.stack.frames());
        if first.is_empty() {
            std::mem::swap(&mut first, &mut second);
        }
        let (top, below) = first.split_at(first.len().min(1));
        self.frames(top)?;
        thread.wait.iter().try_for_each(|wait| self.wait(wait))?;
        thread.holds.iter().try_for_each(|lock| self.hold(lock))?;
        self.frames(below)?;
        self.frames(second)?;
        self.out.write_str(match thread.stack {
            Stack::NoAnswer => "\t(no stack: the thread did not answer)\n",
            Stack::Truncated(_) => "\t(more frames are left out)\n",
            Stack::NotTaken | Stack::Frames(_) => "",
        })
    }

    fn frames(&mut self, frames: &[Frame]) -> fmt::Result {
        if frames.is_empty() {
            return Ok(());
        }
        if let Some(earlier) = self.written.get(&std::ptr::from_ref(frames)) {
            self.out.extend_from_within(earlier.clone());
            return Ok(());
        }
        let start = self.out.len();
        frames.iter().try_for_each(|frame| writeln!(self.out, "\tat {frame}"))?;
        self.written.insert(frames, start..self.out.len());
        Ok(())
    }

    fn wait(&mut self, wait: &Wait) -> fmt::Result {
        let verb = match wait.kind {
            WaitKind::MonitorEnter => "waiting to lock",
            WaitKind::MonitorReenter => "waiting to re-lock in wait()",
            WaitKind::MonitorWait | WaitKind::Join => "waiting on",
            _ => "parking to wait for ",
        };
        match (&wait.object, wait.blocker) {
            (Some(object), _) => writeln!(self.out, "\t- {verb} {object}"),
            // As in Java, a join is a wait on the thread. Its address is its `tid`.
            (None, Some(joined)) => {
                writeln!(self.out, "\t- {verb} <{}> (a hotthread::Thread)", Address(joined.get()))
            }
            (None, None) => Ok(()),
        }
    }

    fn hold(&mut self, lock: &HeldLock) -> fmt::Result {
        /// HotSpot prints as many frames, and so as many levels of recursion.
        const MOST_LEVELS: u64 = 1024;

        let levels = if lock.kind == LockKind::Monitor { lock.count.min(MOST_LEVELS) } else { 0 };
        (0..levels).try_for_each(|_| writeln!(self.out, "\t- locked {}", lock.object))
    }

    fn deadlock(&mut self, deadlock: &Deadlock) -> fmt::Result {
        writeln!(self.out, "\n{deadlock}")?;
        self.out.push_str("Java stack information for the threads listed above:\n");
        self.out.push_str("===================================================\n");
        for link in &deadlock.links {
            writeln!(self.out, "{}:", link.waiter)?;
            if let Some(&thread) = self.threads.get(&link.waiter.id) {
                self.stack_and_locks(thread)?;
            }
        }
        Ok(())
    }
}

impl Display for Deadlock {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "Found one Java-level deadlock:\n=============================")?;
        let ending = if self.kind == DeadlockKind::DeadOwner { ", which has ended" } else { "" };
        self.links.iter().try_for_each(|link| writeln!(f, "\n{link}{ending}"))?;
        if let Some((first, others)) = self.stuck_behind.split_first() {
            write!(f, "\nStuck behind it: {first}")?;
            others.iter().try_for_each(|thread| write!(f, ", {thread}"))?;
            writeln!(f)?;
        }
        Ok(())
    }
}

impl Display for Link {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { waiter, wait, blocker } = self;
        let Some(object) = &wait.object else {
            return write!(f, "{waiter}:\n  waiting for a thread to end,\n  which is {blocker}");
        };
        let (at, class) = (Address(object.address), Escaped(object.class()));
        if wait.kind == WaitKind::Lock {
            writeln!(f, "{waiter}:\n  waiting for ownable synchronizer {at}, (a {class}),")?;
        } else {
            writeln!(f, "{waiter}:\n  waiting to lock monitor {at} (object {at}, a {class}),")?;
        }
        write!(f, "  which is held by {blocker}")
    }
}

/// The name, quoted and escaped.
impl Display for ThreadName {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", Escaped(&self.name))
    }
}

impl ThreadInfo {
    /// The `tid` of a dump, which a thread without an id needs too.
    pub(super) fn dump_id(&self) -> u64 {
        const STRANGER: u64 = 1 << 48;
        self.id.map_or(STRANGER | self.os_id.unwrap_or(0), ThreadId::get)
    }
}

impl Object {
    /// What stands for a Java class in a dump.
    pub(super) fn class(&self) -> &str {
        self.type_name.as_deref().unwrap_or("lock")
    }
}

/// `<address> (a Type)`.
impl Display for Object {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "<{}> (a {})", Address(self.address), Escaped(self.class()))
    }
}

impl Display for Frame {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (&self.function, self.address) {
            (Some(function), _) => write!(f, "{}(", Escaped(function))?,
            (None, Some(address)) => write!(f, "{address:#x}(")?,
            (None, None) => f.write_str("unknown(")?,
        }
        match (self.file.as_ref().or(self.module.as_ref()), self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line})", Escaped(file)),
            (Some(file), None) => write!(f, "{})", Escaped(file)),
            (None, _) => f.write_str("Unknown Source)"),
        }
    }
}

/// Displays with all sixteen digits.
pub(super) struct Address(pub(super) u64);

impl Display for Address {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        // The formatter's own padding writes one character at a time.
        let digits = (u64::BITS - (self.0 | 1).leading_zeros()).div_ceil(4) as usize;
        write!(f, "{}{:x}", &"0x0000000000000000"[..18 - digits], self.0)
    }
}

/// Users' text, which can't end a line or a quotation, nor command a terminal.
pub(super) struct Escaped<'a>(pub(super) &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        // Beyond the controls: Unicode's line ends, and what reverses the direction of a line.
        let is_special = |c: char| {
            c.is_control()
                || matches!(c, '"' | '\\' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        };
        // With no early exit, the compiler tests many bytes at once.
        let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\');
        if self.0.bytes().fold(true, |all, byte| all & is_plain(byte)) {
            return f.write_str(self.0);
        }
        let mut rest = self.0;
        while let Some((at, special)) = rest.char_indices().find(|&(_, c)| is_special(c)) {
            f.write_str(&rest[..at])?;
            match special {
                '\\' => f.write_str(r"\\")?,
                _ => write!(f, "\\u{:04x}", u32::from(special))?,
            }
            rest = &rest[at + special.len_utf8()..];
        }
        f.write_str(rest)
    }
}
