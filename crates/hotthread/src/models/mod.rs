//! Models for loom, which runs them on the library's own code: `cargo xtask loom`.
//!
//! A file holds one topic. A model uses the public calls, and [`harness`] for its threads. It fails
//! on a panic, a deadlock or a data race, and if no run reached what it was written to reach.

mod bell;
mod bias;
mod cancel;
mod harness;
mod join;
mod park;
mod safepoint;
mod sync;
mod thin;
mod wait;
