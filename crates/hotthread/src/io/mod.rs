//! Sockets, pipes, terminals and standard input that an interrupt can reach.
//!
//! Wrap a stream in [`Interruptible`]. A call that an interrupt ends has moved no data, and gives
//! an error that [`Interrupted::is`](crate::Interrupted::is) recognises. The stream stays open.

// A call is tried in a form that can't block. If it would have blocked, the thread goes through
// the door and waits on two things: the descriptor, and a `bell` that an interrupt rings. Then it
// tries again. No data moves during the wait, so giving up loses none. Handles on Windows are the
// exception, and have their own protocol.
//
// A system's back end provides the names that are imported from `os` below, and no more.

pub(crate) mod bell;
mod bells;
mod interruptible;
#[cfg(unix)]
mod local;
mod net;
mod wait;

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod os;

pub use interruptible::Interruptible;
pub use net::Listener;
pub use os::Descriptor;
pub(crate) use os::wait_for_child;
use os::{OsChime, Port, RECV_FLAGS, SEND_FLAGS, await_ready, descriptor_limit, stream_socket};
