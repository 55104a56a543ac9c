//! HotSpot's thread subsystem as a Rust library: threads that can be interrupted, joined with a
//! timeout and inspected, and four-byte monitors with wait and notify.
//!
//! The thread calls are shaped like `std::thread`, and work on any thread, whoever started it.
//!
//! ```
//! use hotthread::{self as thread, Interrupted, Monitor};
//!
//! static JOBS: Monitor<Vec<u32>> = Monitor::new(Vec::new());
//!
//! let worker = thread::spawn(|| -> Result<(), Interrupted> {
//!     loop {
//!         let mut jobs = JOBS.lock();
//!         jobs.wait_while(|jobs| jobs.is_empty())?;
//!         println!("job {:?}", jobs.pop());
//!     }
//! });
//! worker.thread().interrupt();
//! assert_eq!(worker.join().unwrap(), Err(Interrupted));
//! ```
//!
//! | To | See |
//! |---|---|
//! | Start, join and stop threads | [`spawn`], [`Builder`], [`scope`], [`Thread`], [`ThreadGroup`] |
//! | Lock, wait and notify | [`Monitor`], [`ReentrantMonitor`], [`RawMonitor`] |
//! | Replace parking_lot or a channel | [`sync`] |
//! | Interrupt a read, or a wait for a child | [`io`], [`process`], [`on_interrupt`] |
//! | Cancel a task on a pool | [`Cancellation`] |
//! | Find out why a program hangs | [`inspect`], [`events`] |
//! | Stop the world in a language runtime | [`vm`] |
//! | Change process-wide settings | [`Options`] |
//!
//! | Cargo feature | Adds |
//! |---|---|
//! | `usdt` (default) | USDT probes on Linux |
//! | `stacks` | Native stacks in snapshots |
//! | `json` | Snapshots as JSON |
//! | `attach` | The module `attach`, for `jstack` and the `hotthread` command |
//! | `lock_api` | The module `sync::raw`. |
//! | `counters` | The module `counters` |
//!
//! A global allocator must not use this library, which itself allocates.

#[cfg(feature = "attach")]
pub mod attach;
#[cfg(feature = "counters")]
pub mod counters;
#[cfg(not(feature = "counters"))]
mod counters;
pub mod inspect;
pub mod io;
#[cfg(all(test, loom))]
mod models;
mod monitor;
mod options;
pub mod process;
pub mod sync;
mod sys;
mod thread;
pub mod vm;

pub use std::thread::{AccessError, LocalKey, Result, available_parallelism, panicking};

pub use monitor::{
    Monitor, MonitorGuard, NotOwner, RawMonitor, ReentrantMonitor, ReentrantMonitorGuard, WaitError,
};
pub use options::{AttachMode, HeavyFence, Options, OptionsError, YieldAction, ZeroSleep};
pub use thread::events;
pub use thread::{
    Builder, Interrupted, InvalidPriority, JoinError, JoinHandle, Panic, Priority, Scope,
    ScopedJoinHandle, StartError, Thread, ThreadGroup, ThreadId, ThreadState, Waited,
    check_interrupt, clear_default_panic_handler, current, interrupted, join_non_daemon, park,
    park_timeout, park_until, scope, set_default_panic_handler, sleep, sleep_until, spawn,
    uninterruptibly, yield_now,
};
pub use thread::{
    CancelOnDrop, Cancellation, block_on, block_on_timeout, block_on_until, on_interrupt,
};
#[expect(deprecated)]
pub use thread::{park_timeout_ms, sleep_ms};

/// What the option `attach=on` starts. The options lie at the bottom and attach at the top, so
/// they meet here and neither layer below names the one above.
#[cfg(feature = "attach")]
const START_ATTACH: options::Starter = Some(attach::enable_by_option);
#[cfg(not(feature = "attach"))]
const START_ATTACH: options::Starter = None;
