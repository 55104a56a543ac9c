//! The rows. Each group has a file here, and a class of the same name in `bench/java`.
//!
//! A workload is a function from a `Trial` to a `Sample`, written once for all libraries.
//! It makes its own state, runs for the trial's duration, and then asserts that the state is right.
//! A new group needs only its file, its class if HotSpot takes part, and a line in [`all`].

mod c;
mod contended;
mod dumps;
mod safepoints;
mod sockets;
mod sync;
mod threads;
mod uncontended;
mod waiting;
mod wide;

pub use self::wide::Role;
use crate::row::Group;

pub fn all() -> Vec<Group> {
    let mut groups = vec![
        uncontended::group(),
        contended::group(),
        waiting::group(),
        threads::group(),
        dumps::group(),
        sockets::group(),
        sync::mutex(),
        sync::rwlocks(),
        sync::channels(),
        c::group(),
        safepoints::group(),
    ];
    groups.extend(wide::groups());
    groups
}

/// Builds what the rows of these groups need beside this program.
pub fn prepare(groups: &[Group]) -> anyhow::Result<()> {
    c::prepare(groups)?;
    wide::linking::prepare(groups)
}
