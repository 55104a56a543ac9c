//! What cooperating with a collector costs a thread, and how soon the world stops.

use std::hint::black_box;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use hotthread::ThreadState;
use hotthread::vm::{Mutator, Runtime};

use crate::harness::crew::{Crew, Report};
use crate::harness::{Sample, Trial, median, nanos};
use crate::row::{Contender, Group, OURS, Param, Row};

/// Operations between two looks at the stop signal.
const BATCH: u64 = 10_000;
/// Between two stops, so that the busy thread is running again.
const PAUSE: Duration = Duration::from_micros(500);

pub fn group() -> Group {
    let poll = Contender::native(OURS, |trial| repeat(trial, Mutator::poll));
    let native =
        Contender::native(OURS, |trial| repeat(trial, |mutator| mutator.native(|| black_box(()))));
    let stop = vec![Contender::native(OURS, stop), Contender::hotspot("Safepoints.stop")];
    let rows = vec![
        Row::new("poll", "A poll in a tight loop, which must cost under 0.5 ns", vec![poll]),
        Row::new(
            "native",
            "Enter and leave native code, against an empty JNI call",
            vec![native, Contender::hotspot("Safepoints.call")],
        )
        .target(4.0, 6.0),
        Row::new("stop", "Stop one busy thread and others that sleep", stop)
            .param(Param::new("threads", [1, 16, 1000], 1..=12_000))
            .target(2.0, 4.0),
    ];
    Group { name: "safepoints", title: "Safepoints", rows }
}

fn repeat(trial: &Trial, operation: impl Fn(&Mutator) + Sync) -> Sample {
    let runtime = Runtime::new();
    let finished = Crew::solo(Report::Time).run(trial, |worker| {
        let mutator = runtime.attach();
        while worker.should_continue() {
            for _ in 0..BATCH {
                operation(&mutator);
            }
            worker.count(BATCH);
        }
    });
    finished.sample
}

/// The time is the median stop's, from the call to its return.
fn stop(trial: &Trial) -> Sample {
    let (count, runtime, is_over) = (trial.get("threads"), Runtime::new(), AtomicBool::new(false));
    let mut times = Vec::new();
    thread::scope(|scope| {
        scope.spawn(|| {
            let mutator = runtime.attach();
            while !is_over.load(Relaxed) {
                mutator.poll();
            }
        });
        for _ in 1..count {
            let sleep = || (runtime.attach(), hotthread::sleep(Duration::MAX)).1;
            let builder = thread::Builder::new().stack_size(256 << 10);
            builder.spawn_scoped(scope, sleep).expect("starting");
        }
        let attached =
            || runtime.members().into_iter().filter_map(|member| member.thread().cloned());
        let asleep = || attached().filter(|thread| thread.state() == ThreadState::TimedWaiting);
        while attached().count() < count || asleep().count() < count - 1 {
            thread::sleep(PAUSE);
        }
        let start = Instant::now();
        while times.is_empty() || start.elapsed() < trial.duration {
            thread::sleep(PAUSE);
            let asked = Instant::now();
            let _stopped = runtime.stop_the_world();
            times.push(nanos(asked.elapsed()));
        }
        assert_eq!(runtime.stop_the_world().members().len(), count, "hotthread lost a thread");
        is_over.store(true, Relaxed);
        asleep().for_each(|thread| thread.interrupt());
    });
    Sample::of(median(times).expect("there is at least one"))
}
