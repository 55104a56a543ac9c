//! The stacks of other threads, whatever they are doing.
//!
//! A thread may be interrupted while it holds the allocator's or the loader's lock, so its signal
//! handler only copies its registers and stack ([`signal`]). The copy is unwound afterwards, with
//! no thread stopped ([`unwind`]), by copies of the unwind tables ([`modules`]).

mod modules;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod signal;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod unwind;

pub(crate) use modules::loaded_modules;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(crate) use unwind::Sampler;

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) use crate::sys::trace::NoSampler as Sampler;
