//! The whole API on many shapes. Each row is held to the floor, and runs only when asked for.
//!
//! HotSpot takes no part. A row that only changes the shape of a core row borrows its workload.

mod crowds;
mod handoff;
pub mod linking;
mod many;
mod nesting;
mod operations;
mod programs;
mod surroundings;

pub use self::surroundings::Role;
use super::{contended, threads, uncontended, waiting};
use crate::jvm;
use crate::row::{Group, Row};

pub fn groups() -> Vec<Group> {
    let shapes = [
        crowds::threads(),
        crowds::waiters(),
        crowds::sections(),
        many::group(),
        nesting::group(),
        handoff::group(),
        linking::group(),
        #[cfg(target_os = "linux")]
        surroundings::one_core(),
        surroundings::no_fence(),
        surroundings::neighbours(),
        programs::group(),
    ];
    operations::groups().into_iter().chain(shapes).collect()
}

/// A copy of one of the core rows, without HotSpot.
fn core_row(name: &str) -> Option<Row> {
    let groups = [uncontended::group(), contended::group(), waiting::group(), threads::group()];
    let mut row = groups.into_iter().flat_map(|group| group.rows).find(|row| row.name == name)?;
    row.contenders.retain(|contender| contender.name != jvm::NAME);
    Some(row)
}

/// The core row `original` under another name, with shorter samples.
fn variant(original: &str, name: &'static str, title: &'static str) -> Row {
    Row { name, title, ..core_row(original).expect("it is a core row") }.millis(30)
}
