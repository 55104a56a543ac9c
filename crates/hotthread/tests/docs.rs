//! The Rust samples of the README and the manual, as doctests.

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
mod readme {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/attach.md")]
mod attach {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/dumps.md")]
mod dumps {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/events.md")]
mod events {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/interrupts.md")]
mod interrupts {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/java.md")]
mod java {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/migrating.md")]
mod migrating {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/runtimes.md")]
mod runtimes {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/sync.md")]
mod sync {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/threads.md")]
mod threads {}
