//! Calls from the C library: at the very end of a thread, and around a fork.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::sync::LazyLock;

use super::{Key, insist};
use crate::sys::shim::per_thread;

/// The C library runs key destructors in rounds, after Rust's thread-local destructors or together
/// with them in the first round. Waiting for the second puts us behind all of those.
#[derive(Clone, Copy)]
enum Exit {
    Unarmed,
    NextRound(fn()),
    ThisRound(fn()),
    Done,
}

per_thread! {
    fn exit() -> &'static Cell<Exit> = Cell::new(Exit::Unarmed);
}

/// Runs `hook` on the calling thread as it ends, after its thread-local destructors. It doesn't
/// run when the whole process exits.
pub(crate) fn at_thread_exit(hook: fn()) {
    exit().set(match exit().get() {
        // Only a late destructor asks again, and there may be no round to spare.
        Exit::Done => Exit::ThisRound(hook),
        _ => Exit::NextRound(hook),
    });
    arm();
}

fn arm() {
    static KEY: LazyLock<Key> = LazyLock::new(|| Key::new(on_round));
    // SAFETY: the destructor ignores the value.
    unsafe { KEY.set(ptr::dangling_mut()) };
}

extern "C" fn on_round(_: *mut c_void) {
    match exit().replace(Exit::Done) {
        Exit::NextRound(hook) => {
            exit().set(Exit::ThisRound(hook));
            arm();
        }
        Exit::ThisRound(hook) => hook(),
        Exit::Unarmed | Exit::Done => {}
    }
}

/// Has the forking thread call `before`, and then `in_parent` or `in_child`.
pub(crate) fn at_fork(
    before: extern "C" fn(),
    in_parent: extern "C" fn(),
    in_child: unsafe extern "C" fn(),
) {
    // SAFETY: the handlers are functions, which last for ever, and each runs where its name says.
    let code = unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    insist(code, "pthread_atfork");
}
