//! The core rows on one processor, without the heavy fence, and beside a busy process.
//!
//! The first two are fixed for a process. So this program starts a copy of itself in that
//! [`Role`], which takes the samples of all contenders.

use std::cell::RefCell;
use std::hint::black_box;
use std::process::Command;
use std::rc::Rc;
use std::{env, thread};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;

use super::{core_row, variant};
use crate::groups::waiting::barrier;
use crate::harness::Trial;
use crate::libraries::contenders;
use crate::remote::{self, Remote};
use crate::row::{Contender, Group, Param, Row};

/// The rows in which threads meet, and so depend most on the scheduler.
const MEETINGS: [&str; 7] =
    ["fight-2", "fight-16", "work", "ping-pong", "buffer", "barrier", "park"];

/// What a copy of this program is started for.
#[derive(Clone, Copy, ValueEnum)]
pub enum Role {
    #[cfg(target_os = "linux")]
    OneCore,
    NoFence,
    /// Keeps one processor busy.
    Neighbour,
}

impl Role {
    fn name(self) -> String {
        self.to_possible_value().expect("no role is skipped").get_name().to_owned()
    }

    fn start(self) -> Result<Remote> {
        let mut command = Command::new(env::current_exe()?);
        if matches!(self, Self::NoFence) {
            command.env("HOTTHREAD_OPTIONS", "heavy_fence=off");
        }
        Ok(Remote::start(command.arg("--role").arg(self.name()))?.0)
    }

    /// Runs in the copy, until the original is done with it.
    pub fn play(self) -> Result<()> {
        match self {
            #[cfg(target_os = "linux")]
            Self::OneCore => keep_to_one_processor()?,
            Self::NoFence => {}
            Self::Neighbour => _ = thread::spawn(stay_busy),
        }
        remote::serve(|workload, trial| {
            let (row, name) = workload.split_once('/').context("expected ROW/CONTENDER")?;
            let contenders = core_row(row).into_iter().flat_map(|row| row.contenders);
            match contenders.into_iter().find(|contender| contender.name == name) {
                Some(contender) => (contender.run)(trial),
                None => bail!("there is no workload {workload:?}"),
            }
        })
    }

    /// The core row `original`, named after this role.
    fn row(self, original: &'static str) -> Row {
        let title = core_row(original).expect("it is a core row").title;
        variant(original, format!("{}-{original}", self.name()).leak(), title)
    }

    /// Rows whose samples are taken by one copy, which starts when it is first needed.
    fn remote_rows(self, originals: &[&'static str]) -> Vec<Row> {
        let copy = Rc::new(RefCell::new(None));
        let row = |&original| {
            let mut row = self.row(original);
            for contender in &mut row.contenders {
                let (copy, workload) = (copy.clone(), format!("{original}/{}", contender.name));
                contender.run = Box::new(move |trial| match &mut *copy.borrow_mut() {
                    Some(copy) => Remote::sample(copy, &workload, trial),
                    none => none.insert(self.start()?).sample(&workload, trial),
                });
            }
            row
        };
        originals.iter().map(row).collect()
    }
}

/// With no spin hint, which a hypervisor may take as a cue to run something else.
fn stay_busy() {
    loop {
        black_box(());
    }
}

/// Threads that are started later inherit it.
#[cfg(target_os = "linux")]
fn keep_to_one_processor() -> Result<()> {
    use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

    let mut only = CpuSet::new();
    only.set(sched_getcpu());
    sched_setaffinity(None, &only).context("cannot keep to one processor")
}

#[cfg(target_os = "linux")]
pub fn one_core() -> Group {
    let originals = [&["relock", "create", "turns"][..], &MEETINGS, &["interrupt", "spawn"]];
    Group::wide("one-core", "On one processor", Role::OneCore.remote_rows(&originals.concat()))
}

pub fn no_fence() -> Group {
    let originals = [&["relock", "create", "turns"][..], &MEETINGS].concat();
    Group::wide("no-fence", "With the heavy fence off", Role::NoFence.remote_rows(&originals))
}

pub fn neighbours() -> Group {
    let meetings = MEETINGS.map(|original| match Role::Neighbour.row(original) {
        row if original == "barrier" => row.with("threads", [4, 32]),
        row => row,
    });
    let condvar = Row {
        contenders: contenders!(barrier for [HotthreadMutex, Std, ParkingLot13, ParkingLot12, Usync]),
        ..variant("barrier", "neighbour-condvar", "The barrier on a Mutex and a Condvar")
    };
    let rows = meetings.into_iter().chain([condvar.with("threads", [4, 32])]).map(|row| {
        let mut row = row.param(Param::new("busy", [1, 2], 0..=256));
        row.contenders = row.contenders.into_iter().map(beside_neighbours).collect();
        row
    });
    Group::wide("neighbours", "Beside `busy` processes that never sleep", rows)
}

fn beside_neighbours(Contender { name, run }: Contender) -> Contender {
    let run = move |trial: &Trial| {
        let neighbours = (0..trial.get("busy")).map(|_| Role::Neighbour.start());
        let _neighbours = neighbours.collect::<Result<Vec<_>>>()?;
        run(trial)
    };
    Contender { name, run: Box::new(run) }
}
