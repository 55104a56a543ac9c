//! What only Linux can show, or can refuse.

mod attach;
mod fork;
mod io;
// qemu ignores the limits on memory, and the portable back end leaves them to std.
#[cfg(not(any(hotthread_portable, hotthread_qemu)))]
mod limits;
// The portable back end refuses priorities.
#[cfg(not(hotthread_portable))]
mod priority;
mod system_calls;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Makes the process an ordinary user's, with no right to raise a priority.
fn drop_privileges() {
    const NOBODY: libc::uid_t = 65_534;
    set_soft_limit(Resource::Nice, Some(0));
    if rustix::process::geteuid().is_root() {
        // SAFETY: no memory is involved.
        assert_eq!(unsafe { libc::setuid(NOBODY) }, 0, "{}", std::io::Error::last_os_error());
    }
}

/// Gives the limit that was in force.
fn set_soft_limit(resource: Resource, current: Option<u64>) -> Option<u64> {
    let old = getrlimit(resource);
    setrlimit(resource, Rlimit { current, ..old }).unwrap();
    old.current
}
