//! Each public operation of the three monitors, beside the nearest one that a peer has.
//!
//! The libraries spell these differently, so a row gives each spelling, and they share a driver.

mod entries;
mod queries;
mod waits;

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use hotthread::RawMonitor;

use crate::harness::crew::{Crew, Report};
use crate::harness::{Sample, Trial};
use crate::row::Group;

/// A timeout that no sample reaches.
const LONG: Duration = Duration::from_secs(3600);
/// Calls between two looks at the stop signal.
const BATCH: u64 = 1000;

pub fn groups() -> [Group; 4] {
    [entries::alone(), entries::contended(), queries::group(), waits::group()]
}

/// What a runtime would put a `RawMonitor` in. Only the owner writes the count.
#[derive(Default)]
struct Object {
    header: RawMonitor,
    count: AtomicU64,
}

/// Contenders that each evaluate an expression, in which `lib` is their library's module.
macro_rules! spelled {
    (|$trial:ident| $([$($library:ident),+] => $sample:expr),+ $(,)?) => {
        vec![$($($crate::row::Contender::native(
            <$crate::libraries::$library as $crate::libraries::Library>::NAME,
            move |$trial| {
                spelled!(use $library);
                $sample
            },
        ),)+)+]
    };
    (use Hotthread) => {
        #[allow(unused_imports, reason = "rows on an `Object` name no other type")]
        use hotthread as lib;
    };
    (use Std) => { use std::sync as lib; };
    (use ParkingLot13) => { use parking_lot_013 as lib; };
    (use ParkingLot12) => { use parking_lot_012 as lib; };
    (use Usync) => { use usync as lib; };
}
use spelled;

/// One thread calls `hold`, and then repeats `call`, which says whether its answer was right.
fn repeat<G>(
    trial: &Trial,
    hold: impl Fn() -> G + Sync,
    call: impl Fn(&mut G) -> bool + Sync,
) -> Sample {
    let finished = Crew::solo(Report::Processor).run(trial, |worker| {
        let mut held = hold();
        while worker.should_continue() {
            for _ in 0..BATCH {
                assert!(call(std::hint::black_box(&mut held)), "a call gave the wrong answer");
            }
            worker.count(BATCH);
        }
    });
    finished.sample
}

/// Holds a `RawMonitor` until it is dropped.
struct Entered<'a>(&'a RawMonitor);

impl<'a> Entered<'a> {
    fn new(monitor: &'a RawMonitor) -> Self {
        monitor.enter();
        Self(monitor)
    }
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        self.0.exit().expect("this thread entered it");
    }
}
