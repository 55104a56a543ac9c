//! The `sync` module: its mutex, read-write locks and channels. HotSpot takes no part.

use std::hint::black_box;
use std::sync::Mutex;

use super::{contended, uncontended, waiting};
use crate::harness::crew::{Crew, Report, waiting};
use crate::harness::work::Work;
use crate::harness::{Padded, Sample, Trial};
use crate::libraries::{Channels, Hotthread, HotthreadMutex, RwLocks, contenders};
use crate::row::{Contender, Group, OURS, Param, Row};

/// `Monitor` is the peer here. The target leaves room for noise, as both run the same code.
pub fn mutex() -> Group {
    macro_rules! row {
        ($name:literal, $title:literal, $module:ident::$workload:ident) => {{
            let mutex = Contender::native(OURS, $module::$workload::<HotthreadMutex>);
            let monitor = Contender::native("monitor", $module::$workload::<Hotthread>);
            Row::new($name, $title, vec![mutex, monitor])
        }};
    }
    let rows = vec![
        row!("mutex-relock", "One thread relocks one mutex", uncontended::relock).target(0.9, 1.0),
        row!("mutex-create", "Create, lock once, drop", uncontended::create).target(0.9, 1.0),
        row!("mutex-fight", "2 threads fight over an empty critical section", contended::fight)
            .param(Param::threads(2))
            .target(0.9, 1.0),
        row!("condvar", "wait/notify round trip, 2 threads", waiting::ping_pong),
    ];
    Group { name: "mutex", title: "Mutex against Monitor", rows }
}

pub fn rwlocks() -> Group {
    let row = |name, title, writes: &[usize], work: usize| {
        let libraries = contenders!(share for [Hotthread, Std, ParkingLot13, ParkingLot12, Usync]);
        Row::new(name, title, libraries)
            .param(Param::new("threads", [1, 2, 8], 1..=4096))
            .param(Param::new("writes", writes, 0..=1000))
            .param(Param::new("inside", [work], 0..=1_000_000))
            .param(Param::new("outside", [work], 0..=1_000_000))
            .millis(100)
            .target(1.0, 2.0)
    };
    let rows = vec![
        row("read-heavy", "Empty sections, with `writes` in a thousand", &[0, 10], 0),
        row("write-heavy", "The same", &[500, 1000], 0),
        row("read-work", "The same, with work inside the lock and outside", &[10], 50),
    ];
    Group { name: "rwlocks", title: "Read-write locks", rows }
}

pub fn channels() -> Group {
    let row = |name, title, capacities: &[usize]| {
        Row::new(name, title, contenders!(stream for [Hotthread, Std, Crossbeam, Flume]))
            .param(Param::new("capacity", capacities, 0..=1_000_000))
            .param(Param::new("senders", [1, 8], 1..=1024))
            .param(Param::new("receivers", [1, 8], 1..=1024))
            .param(Param::new("outside", [0], 0..=1_000_000))
            .millis(100)
    };
    let rows = vec![
        row("channel-tight", "A message, where threads have to block", &[1, 16]).target(2.0, 2.0),
        row("channel-roomy", "A message, with room for many", &[1024]).target(1.0, 2.0),
        Row::new(
            "channel-burst",
            "A message, sent to an unbounded channel and received by the same thread",
            contenders!(burst for [Hotthread, Std, Crossbeam, Flume]),
        )
        .target(1.0, 2.0),
    ];
    Group { name: "channels", title: "Channels", rows }
}

fn share<L: RwLocks>(trial: &Trial) -> Sample {
    let [inside, outside] = ["inside", "outside"].map(|name| trial.get(name));
    let write_below = (u64::MAX / 1000).saturating_mul(trial.get("writes") as u64);
    let work = (inside + outside > 0).then(|| [inside, outside].map(Work::lasting));
    let lock = Padded(L::new([0_u64; 2]));
    let threads = trial.get("threads");
    let report = if threads > 1 { Report::Contention } else { Report::Time };
    let finished = Crew { threads, counts_per_operation: 1, report }.run(trial, |worker| {
        let (lock, mut random, mut writes) = (&*lock, worker.index as u64, 0);
        let busy = |place: usize, seed| _ = work.map(|work| black_box(work[place].on(seed)));
        while worker.should_continue() {
            random = random.wrapping_mul(0x5851_F42D_4C95_7F2D).wrapping_add(0x1405_7B7E_F767_814F);
            if random < write_below {
                let mut pair = waiting!(worker, L::write::<[u64; 2]>(black_box(lock)));
                pair[0] += 1;
                busy(0, pair[0]);
                pair[1] += 1;
                writes += 1;
            } else {
                let pair = waiting!(worker, L::read::<[u64; 2]>(black_box(lock)));
                let first = pair[0];
                busy(0, first);
                assert!(first == pair[1], "{} let a reader see half a write", L::NAME);
            }
            busy(1, random);
            worker.count(1);
        }
        writes
    });
    let writes: u64 = finished.outputs.iter().sum();
    assert_eq!(*L::read(&*lock), [writes; 2], "{} lost a write", L::NAME);
    finished.sample
}

/// Each end counts a message as often as its own side has threads, so even shares are equal.
fn stream<L: Channels>(trial: &Trial) -> Sample {
    let (senders, receivers) = (trial.get("senders"), trial.get("receivers"));
    let work = Some(trial.get("outside")).filter(|&nanos| nanos > 0).map(Work::lasting);
    let (sender, receiver) = L::new(Some(trial.get("capacity")), receivers);
    let handles = Mutex::new(vec![sender; senders]);
    let threads = senders + receivers;
    let crew = Crew { threads, counts_per_operation: threads, report: Report::Contention };
    let finished = crew.run(trial, |worker| {
        let (mut message, mut sum) = (0, 0_u64);
        let handle = handles.lock().unwrap().pop();
        let Some(sender) = handle else {
            L::recv_each(&receiver, |message| {
                work.map(|work| black_box(work.on(message)));
                sum = sum.wrapping_sub(message);
                worker.count(receivers as u64);
            });
            return sum;
        };
        while worker.should_continue() {
            message += 1;
            work.map(|work| black_box(work.on(message)));
            worker.waiting(|| L::send(&sender, message));
            sum = sum.wrapping_add(message);
            worker.count(senders as u64);
        }
        sum
    });
    let unaccounted = finished.outputs.into_iter().fold(0, u64::wrapping_add);
    assert_eq!(unaccounted, 0, "{} lost or repeated a message", L::NAME);
    finished.sample
}

fn burst<L: Channels>(trial: &Trial) -> Sample {
    const MESSAGES: u64 = 10_000;
    let finished = Crew::solo(Report::Time).run(trial, |worker| {
        while worker.should_continue() {
            let (sender, receiver) = L::new(None, 1);
            (0..MESSAGES).for_each(|message| L::send(&sender, message));
            drop(sender);
            let mut sum = 0;
            L::recv_each(&receiver, |message| sum += message);
            assert_eq!(sum, MESSAGES * (MESSAGES - 1) / 2, "{} lost a message", L::NAME);
            worker.count(MESSAGES);
        }
    });
    finished.sample
}
