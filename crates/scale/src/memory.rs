//! Resident memory, as monitors are used and threads come and go.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hotthread::{Builder, Monitor, RawMonitor};

const MILLION: usize = 1_000_000;
/// For the allocator's own drift. The smallest block, leaked each time, would be eight times this.
const ALLOWANCE_MB: f64 = 2.0;

fn resident_mb() -> Result<f64> {
    let usage = memory_stats::memory_stats().context("the system doesn't tell memory use")?;
    Ok(usage.physical_mem as f64 / 1e6)
}

pub(crate) fn monitors() -> Result<()> {
    let before = resident_mb()?;
    let monitors: Vec<_> = (0..MILLION).map(|_| RawMonitor::new()).collect();
    for monitor in &monitors {
        monitor.enter();
        // The shortest wait that really leaves the monitor.
        monitor.wait_timeout(Duration::from_nanos(1))?;
        monitor.exit()?;
    }
    let taken = resident_mb()? - before;
    println!("{MILLION} monitors, each waited on, take {taken:.2} MB");
    ensure!(taken < 4.0 + ALLOWANCE_MB, "that is more than four bytes each");
    Ok(())
}

pub(crate) fn threads() -> Result<()> {
    const AT_ONCE: usize = 20;
    const REPORTS: usize = 10;
    static ENDED: Monitor<usize> = Monitor::new(0);

    let (start, mut first) = (Instant::now(), None);
    for _ in 0..REPORTS {
        for _ in 0..MILLION / REPORTS / AT_ONCE {
            let spawn = |_| Builder::new().stack_size(crate::STACK).spawn(|| *ENDED.lock() += 1);
            for handle in (0..AT_ONCE).map(spawn).collect::<Result<Vec<_>, _>>()? {
                handle.join()?;
            }
        }
        let (ended, resident, time) = (*ENDED.lock(), resident_mb()?, start.elapsed());
        println!("{ended:>7} threads have ended after {time:>5.1?}: {resident:.2} MB");
        let growth = resident - *first.get_or_insert(resident);
        ensure!(growth < ALLOWANCE_MB, "memory has grown by {growth:.2} MB");
    }
    Ok(())
}
