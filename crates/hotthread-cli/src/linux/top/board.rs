//! The figures of the latest interval, from two samples. All its text is safe to print.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use hotthread::attach::wire::Sample;
use hotthread::inspect::{Object, ThreadInfo};
use hotthread::{ThreadId, ThreadState};

use crate::linux::process::Process;
use crate::linux::text::{activity, printable, short_type};

#[derive(Default)]
pub(super) struct Board {
    pub(super) title: String,
    pub(super) threads: Vec<ThreadRow>,
    /// The one that was waited for longest comes first.
    pub(super) locks: Vec<LockRow>,
    pub(super) deadlocks: usize,
    pub(super) dropped: u64,
    pub(super) order: Order,
    /// `None` until there are two samples.
    pub(super) interval: Option<Duration>,
    last_at: Option<u64>,
}

pub(super) struct ThreadRow {
    pub(super) os_id: Option<u64>,
    pub(super) name: String,
    /// `None` for a thread that never called the library, which can't tell what it does.
    pub(super) state: Option<ThreadState>,
    /// Of one processor.
    pub(super) cpu_percent: f64,
    pub(super) cpu_time: Duration,
    pub(super) waited: Option<Duration>,
    pub(super) doing: String,
    pub(super) is_deadlocked: bool,
}

#[derive(Default)]
pub(super) struct LockRow {
    pub(super) address: u64,
    pub(super) type_name: String,
    /// Those that ended in the interval.
    pub(super) waits: u64,
    /// By all threads together in the interval, those that still wait included.
    pub(super) waited: Duration,
    pub(super) longest: Duration,
    pub(super) waiters: usize,
    pub(super) owner: String,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Order {
    #[default]
    Processor,
    Wait,
    Name,
}

impl Board {
    pub(super) fn new(process: &Process, first: Sample) -> Self {
        let title = format!("{} {}", process.pid, process.command);
        let mut board = Self { title, ..Self::default() };
        board.update(first);
        board
    }

    pub(super) fn update(&mut self, sample: Sample) {
        let last_at = self.last_at.replace(sample.at);
        self.interval = last_at.map(|last| Duration::from_nanos(sample.at.saturating_sub(last)));
        let snapshot = &sample.snapshot;
        let living = snapshot.threads.iter().filter_map(|it| Some((it.id?, it.name.as_str())));
        let dead = snapshot.dead_owners.iter().map(|it| (it.thread.id, it.thread.name.as_str()));
        let names = living.chain(dead).collect();
        self.threads = self.thread_rows(&sample, &names);
        self.locks = self.lock_rows(&sample, &names);
        (self.deadlocks, self.dropped) = (snapshot.deadlocks.len(), sample.dropped);
        self.sort(self.order);
    }

    pub(super) fn sort(&mut self, order: Order) {
        self.order = order;
        self.threads.sort_by(|a, b| {
            let by_order = match order {
                Order::Processor => b.cpu_percent.total_cmp(&a.cpu_percent),
                Order::Wait => b.waited.cmp(&a.waited),
                Order::Name => a.name.cmp(&b.name),
            };
            b.is_deadlocked.cmp(&a.is_deadlocked).then(by_order).then(a.os_id.cmp(&b.os_id))
        });
    }

    fn thread_rows(&self, sample: &Sample, names: &Names<'_>) -> Vec<ThreadRow> {
        let earlier: HashMap<_, _> =
            self.threads.iter().map(|it| (it.os_id, it.cpu_time)).collect();
        let links = sample.snapshot.deadlocks.iter().flat_map(|deadlock| &deadlock.links);
        let deadlocked: HashSet<_> = links.map(|link| Some(link.waiter.id)).collect();
        let row = |thread: &ThreadInfo| {
            let cpu_time = thread.cpu_time.unwrap_or_default();
            let used =
                cpu_time.saturating_sub(*earlier.get(&thread.os_id).unwrap_or(&Duration::ZERO));
            ThreadRow {
                os_id: thread.os_id,
                name: printable(&thread.name),
                state: thread.id.map(|_| thread.state),
                cpu_percent: self.interval.map_or(0.0, |it| 100.0 * used.div_duration_f64(it)),
                cpu_time,
                waited: thread.wait.as_ref().map(|wait| wait.duration),
                doing: printable(&doing(thread, names)),
                is_deadlocked: deadlocked.contains(&thread.id),
            }
        };
        sample.snapshot.threads.iter().map(row).collect()
    }

    fn lock_rows(&self, sample: &Sample, names: &Names<'_>) -> Vec<LockRow> {
        let new_row = |lock: &Object| LockRow {
            address: lock.address,
            type_name: printable(&short_type(lock)),
            ..LockRow::default()
        };
        let ended = sample.locks.iter().map(|sums| LockRow {
            waits: sums.waits,
            waited: Duration::from_nanos(sums.waited),
            longest: Duration::from_nanos(sums.longest),
            ..new_row(&sums.lock)
        });
        let mut rows: HashMap<_, _> = ended.map(|row| (row.address, row)).collect();
        let waits = sample.snapshot.threads.iter().filter_map(|thread| thread.wait.as_ref());
        for wait in waits.filter(|wait| wait.kind.is_for_lock()) {
            let Some(lock) = &wait.object else { continue };
            let row = rows.entry(lock.address).or_insert_with(|| new_row(lock));
            row.waiters += 1;
            row.owner = wait.blocker.map(|id| printable(name_of(id, names))).unwrap_or_default();
            // The time of a re-entry includes the wait for a notify, which is no contention.
            if wait.kind != hotthread::inspect::WaitKind::MonitorReenter {
                row.waited += wait.duration.min(self.interval.unwrap_or_default());
                row.longest = row.longest.max(wait.duration);
            }
        }
        let mut rows: Vec<_> = rows.into_values().collect();
        rows.sort_by_key(|row| (Reverse(row.waited), row.address));
        rows
    }
}

type Names<'a> = HashMap<ThreadId, &'a str>;

fn name_of<'a>(id: ThreadId, names: &Names<'a>) -> &'a str {
    names.get(&id).unwrap_or(&"a thread that has ended")
}

fn doing(thread: &ThreadInfo, names: &Names<'_>) -> String {
    let Some(wait) = &thread.wait else { return String::new() };
    let activity = activity(wait.kind, wait.object.as_ref());
    match (wait.blocker.map(|id| name_of(id, names)), &wait.object) {
        // The state says the rest, and a terminal is narrow.
        (Some(owner), Some(lock)) => format!("{}, held by {owner}", short_type(lock)),
        (Some(joined), None) => format!("{activity} {joined}"),
        (None, _) => activity,
    }
}
