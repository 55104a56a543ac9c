//! hotthread for C. `include/hotthread.h` is generated from this crate, and docs/c.md is its manual.
//!
//! Each function's body goes through `boundary`, which turns panics and errors into a status. A
//! pointer that may be null is an `Option`, a handle is a `Box`, and a result is a `MaybeUninit`.
//! The tests are in C, and `cargo xtask test-c` runs them.
//!
//! # Safety
//! For every function: each pointer is null or valid for what its type says, a string ends in NUL,
//! a handle isn't released while a call uses it, and a callback can be called with its context
//! for as long as the function says.

#![expect(non_camel_case_types, reason = "the names are those of the header")]
#![expect(clippy::missing_safety_doc, reason = "it stands once, above")]
#![expect(missing_debug_implementations, reason = "only C uses these types")]

pub mod blocking;
mod boundary;
mod caller;
mod convert;
pub mod dump;
pub mod group;
pub mod monitor;
pub mod mutator;
pub mod process;
pub mod runtime;
pub mod status;
/// cbindgen:ignore
mod system;
pub mod thread;
