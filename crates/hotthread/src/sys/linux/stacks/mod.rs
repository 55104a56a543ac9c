//! The stacks of other threads, whatever they are doing.
//!
//! A thread that sleeps in this library is read where it lies ([`perch`]). Any other is sent a
//! signal. It may then hold the allocator's or the loader's lock, so its handler only copies its
//! registers and stack ([`signal`]). Stacks are unwound by the asker ([`unwind`]), with no thread
//! stopped, from copies of the unwind tables ([`modules`](super::modules)).

mod memory;
mod perch;
mod signal;
mod unwind;

pub(crate) use perch::Perch;
pub(crate) use unwind::Sampler;
