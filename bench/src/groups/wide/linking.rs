//! Locking code that is compiled elsewhere: in `bench/foreign`, linked or loaded.

use std::env;
use std::hint::black_box;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use hotthread_bench_foreign as foreign;

use crate::harness::crew::Crew;
use crate::harness::{Padded, Sample, Trial};
use crate::libraries::{Hotthread, Monitors, ParkingLot12, ParkingLot13, Std, Usync, contenders};
use crate::row::{Group, Param, Row};

const NAME: &str = "linking";

pub fn group() -> Group {
    let rows = [
        Row::new(
            "other-crate",
            "Lock in another crate, without LTO",
            contenders!(linked for Monitors),
        ),
        Row::new("shared-library", "Lock in a shared library", contenders!(loaded for Monitors)),
    ];
    let rows = rows.map(|row| {
        row.param(Param::thread_counts([1, 2]))
            .param(Param::new("monitors", [1, 4096], 1..=100_000_000))
            .millis(20)
    });
    Group::wide(NAME, "Calls that aren't inlined", rows)
}

/// Has Cargo put the shared library beside this program, if a row needs that. It is already built.
pub fn prepare(groups: &[Group]) -> Result<()> {
    if groups.iter().any(|group| group.name == NAME) {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--quiet", "--workspace"]).current_dir(env!("CARGO_MANIFEST_DIR"));
        let status = cargo.args((!cfg!(debug_assertions)).then_some("--release")).status()?;
        ensure!(status.success(), "{cargo:?} failed with {status}");
    }
    Ok(())
}

type Increment<L> = fn(&<L as Monitors>::Lock<u64>);

trait Foreign: Monitors {
    const INCREMENT: Increment<Self>;
    const SYMBOL: &str;
}

macro_rules! foreign {
    ($($library:ident = $function:ident,)*) => {$(
        impl Foreign for $library {
            const INCREMENT: Increment<Self> = foreign::$function;
            const SYMBOL: &str = stringify!($function);
        }
    )*};
}

foreign! {
    Hotthread = increment_hotthread,
    Std = increment_std,
    ParkingLot13 = increment_parking_lot_013,
    ParkingLot12 = increment_parking_lot_012,
    Usync = increment_usync,
}

fn linked<L: Foreign>(trial: &Trial) -> Sample {
    call::<L>(trial, L::INCREMENT)
}

#[expect(unsafe_code, reason = "nothing else loads a library")]
fn loaded<L: Foreign>(trial: &Trial) -> Sample {
    static LIBRARY: LazyLock<libloading::Library> = LazyLock::new(|| {
        let name = libloading::library_filename("hotthread_bench_foreign");
        let path = env::current_exe().expect("this program has a path").with_file_name(name);
        // SAFETY: it is our own crate, which does nothing when loaded. It is never unloaded.
        unsafe { libloading::Library::new(path) }.expect("`prepare` has put it there")
    });
    // SAFETY: the compilation that made `L::INCREMENT` made this symbol, so it has that type.
    let increment = unsafe { LIBRARY.get::<Increment<L>>(L::SYMBOL.as_bytes()) };
    call::<L>(trial, *increment.expect("the library exports it"))
}

/// Each thread goes round the monitors. Only `increment`'s copy of the library ever locks them.
fn call<L: Monitors>(trial: &Trial, increment: Increment<L>) -> Sample {
    let counters: Vec<_> = (0..trial.get("monitors")).map(|_| Padded(L::new(0))).collect();
    let finished = Crew::contending(trial).run(trial, |worker| {
        let increment = black_box(increment);
        for counter in counters.iter().cycle() {
            if !worker.should_continue() {
                break;
            }
            worker.waiting(|| increment(counter));
            worker.count(1);
        }
    });
    let sum: u64 = counters.into_iter().map(|Padded(counter)| L::into_inner::<u64>(counter)).sum();
    assert_eq!(sum, finished.total, "{} lost an update", L::NAME);
    finished.sample
}
