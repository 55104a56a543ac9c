//! Differential tests of hotthread against a real HotSpot.
//!
//! 1. [`generate`] draws a scenario from a seed. A model of Java's threads keeps it to steps
//!    whose outcome is fixed, and foretells which threads each step leaves blocked.
//! 2. [`Jvm`] plays the scenario. What HotSpot shows must be what the model foretold.
//! 3. [`Library`] plays it on hotthread, which must show what HotSpot did.
//!
//! A player is told which states to wait for, and so never guesses how long a step takes. It is
//! not told the results, interrupt flags, priorities or groups that it should find.

mod call;
mod coverage;
mod generate;
mod model;
mod observation;
mod player;
mod scenario;

pub use coverage::Coverage;
pub use generate::generate;
pub use player::{Jvm, Library, Player, play};
pub use scenario::Scenario;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/java.md")]
struct JavaPage;
