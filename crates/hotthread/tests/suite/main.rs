//! Tests through the public API. They share one binary, which keeps the build short.

mod attach_parsers;
mod bias;
mod block_on;
mod built;
mod cancellation;
mod events;
mod foreign;
mod group;
mod heap;
mod inspect;
mod interrupt;
mod io;
mod join;
mod life;
#[cfg(target_os = "linux")]
mod linux;
mod monitor;
mod on_interrupt;
mod options;
mod panic;
mod park;
mod races;
mod rejected;
mod scope;
mod search;
mod sleep;
mod soundness;
mod support;
mod sync;
mod vm;
mod wait;
