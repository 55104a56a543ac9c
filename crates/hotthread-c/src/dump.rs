//! Thread dumps, and what a language adds to them.

use std::borrow::Cow;
use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;

use hotthread::inspect::{self, Frame, Language, Listing};
use hotthread::{Thread, attach};

use crate::boundary::{Context, call};
use crate::convert::{answer, c_string, fill, required, text};
use crate::status::ht_status::{self, HT_ILLEGAL_ARGUMENT};
use crate::thread::{ht_callback, ht_thread};

/// For `ht_dump`: with each thread's native stack.
pub const HT_DUMP_STACKS: u32 = 1;
/// For `ht_dump`: as `jstack -l` prints it.
pub const HT_DUMP_LONG: u32 = 2;
/// For `ht_dump`: as JSON in place of text.
pub const HT_DUMP_JSON: u32 = 4;

/// Describes every thread and every deadlock as `jstack` does, for `ht_string_release`. No thread
/// is stopped. `flags` is 0, or `HT_DUMP_` constants joined by `|`.
#[unsafe(no_mangle)]
pub extern "C" fn ht_dump(flags: u32, result: Option<&mut MaybeUninit<*mut c_char>>) -> ht_status {
    answer(result, || {
        if flags & !(HT_DUMP_STACKS | HT_DUMP_LONG | HT_DUMP_JSON) != 0 {
            return Err(HT_ILLEGAL_ARGUMENT.because(c"a flag is no HT_DUMP_ constant"));
        }
        let has = |flag| flags & flag != 0;
        let snapshot =
            if has(HT_DUMP_STACKS) { inspect::snapshot_with_stacks() } else { inspect::snapshot() };
        let listing = if has(HT_DUMP_LONG) { Listing::Long } else { Listing::Short };
        let dump = if has(HT_DUMP_JSON) { snapshot.to_json() } else { snapshot.to_text(listing) };
        Ok(c_string(&dump).into_raw())
    })
}

/// `ThreadMXBean.findDeadlockedThreads`: stores the id of each thread in a deadlock, as far as
/// `capacity` goes. The result is the number stored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_find_deadlocked_threads(
    ids: *mut u64,
    capacity: usize,
    result: Option<&mut MaybeUninit<usize>>,
) -> ht_status {
    answer(result, || {
        let links = inspect::deadlocks().into_iter().flat_map(|deadlock| deadlock.links);
        // SAFETY: by the crate's contract.
        unsafe { fill(ids, capacity, links.map(|link| link.waiter.id.get())) }
    })
}

/// Lets `jstack`, `jcmd` and the `hotthread` command attach to the process, and makes SIGQUIT print
/// a dump. `HT_UNSUPPORTED` on any system but Linux, and `HT_NOT_PERMITTED` under `attach=off`.
#[unsafe(no_mangle)]
pub extern "C" fn ht_enable_attach() -> ht_status {
    call(|| Ok(attach::enable().map(drop)?))
}

/// A thread's frames in a dump that is being taken.
pub struct ht_frames(Vec<Frame>);

/// Tells dumps about a language's own frames and locks. Each function may be NULL.
///
/// They are called on the dumping thread while the others run, and must not wait without limit for
/// a thread or a lock, as those may be deadlocked.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ht_language_callbacks {
    /// Calls `ht_frames_push` for each of the thread's frames, innermost first. Both handles are
    /// lent for the call.
    pub frames: Option<
        unsafe extern "C-unwind" fn(
            context: *mut c_void,
            thread: *const ht_thread,
            frames: *mut ht_frames,
        ),
    >,
    /// The class of the object whose monitor is at `address`, or NULL if it isn't this language's.
    /// The object may be gone, so check the address before following it. The name is copied at once.
    pub lock_name:
        Option<unsafe extern "C-unwind" fn(context: *mut c_void, address: usize) -> *const c_char>,
    /// Called last, once the language has been released and no dump uses it.
    pub finish: ht_callback,
}

/// A language that dumps consult.
pub struct ht_language(#[expect(dead_code, reason = "dumps hold it weakly")] Arc<Foreign>);

struct Foreign {
    callbacks: ht_language_callbacks,
    context: Context,
}

impl Language for Foreign {
    fn frames(&self, thread: &Thread) -> Vec<Frame> {
        let (thread, mut frames) = (ht_thread(thread.clone()), ht_frames(Vec::new()));
        if let Some(list) = self.callbacks.frames {
            // SAFETY: by the crate's contract.
            self.context.call_back(|context| unsafe { list(context, &thread, &mut frames) });
        }
        frames.0
    }

    fn lock_name(&self, address: usize) -> Option<String> {
        let name = self.callbacks.lock_name?;
        // SAFETY: by the crate's contract.
        let name = self.context.call_back(|context| unsafe { text(name(context, address)) });
        name.map(Cow::into_owned)
    }
}

impl Drop for Foreign {
    fn drop(&mut self) {
        if let Some(finish) = self.callbacks.finish {
            // SAFETY: by the crate's contract.
            self.context.call_back(|context| unsafe { finish(context) });
        }
    }
}

/// Has every later dump consult a language, until that is released. `callbacks` is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_language_add(
    callbacks: Option<&ht_language_callbacks>,
    context: *mut c_void,
    result: Option<&mut MaybeUninit<Box<ht_language>>>,
) -> ht_status {
    answer(result, || {
        let language = Foreign { callbacks: *required!(callbacks), context: Context(context) };
        let language = Arc::new(language);
        inspect::add_language(&language);
        Ok(Box::new(ht_language(language)))
    })
}

/// Takes a language out of later dumps, and frees the handle. NULL is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn ht_language_release(language: Option<Box<ht_language>>) {
    call(|| {
        drop(language);
        Ok(())
    });
}

/// Adds a frame. `file` may be NULL, and `line` 0, if they aren't known.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ht_frames_push(
    frames: Option<&mut ht_frames>,
    function: *const c_char,
    file: *const c_char,
    line: u32,
) -> ht_status {
    call(|| {
        // SAFETY: by the crate's contract.
        let (function, file) = unsafe { (text(function), text(file)) };
        let (frames, mut frame) = (required!(frames), Frame::new(required!(function)));
        (frame.file, frame.line) = (file.map(Arc::from), (line > 0).then_some(line));
        frames.0.push(frame);
        Ok(())
    })
}
