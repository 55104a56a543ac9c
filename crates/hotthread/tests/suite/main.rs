//! Tests through the public API. They share one binary, which keeps the build short.
//!
//! `cargo xtask cross` sets `--cfg hotthread_cross`, and `hotthread_qemu` or `hotthread_wine` under those.

#![cfg_attr(
    any(not(target_os = "linux"), hotthread_cross),
    allow(dead_code, unused_imports, reason = "some tests are left out, and their helpers stay")
)]

mod attach_parsers;
// It needs a heavy fence. Wine, where the MinGW build is run, has none.
#[cfg(any(all(target_os = "linux", not(hotthread_portable)), target_env = "msvc"))]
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
mod platform;
mod races;
// It runs the compiler on the library as built for the host, and Wine has no compiler.
#[cfg(all(unix, not(hotthread_cross)))]
mod rejected;
mod scope;
mod search;
mod sleep;
mod soundness;
mod support;
mod sync;
mod vm;
mod wait;
