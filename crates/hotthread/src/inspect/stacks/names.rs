//! Gives addresses their functions, files and lines.

use super::FrameFilter;
use crate::inspect::hash::Map;
use crate::inspect::{Frame, Stack};
use crate::sys;
use crate::sys::trace::{Module, Trace};

/// Running threads keep showing new addresses, so the memory for them needs a limit.
const MOST_REMEMBERED: usize = 1 << 16;

pub(super) struct Names {
    modules: Vec<Module>,
    /// The symboliser lists the modules once. It would take a later one for whichever was there.
    first_modules: Vec<Module>,
    /// The function at each address, after those that are inlined in it.
    frames: Map<usize, Vec<Frame>>,
}

impl Default for Names {
    fn default() -> Self {
        Self { modules: Vec::new(), first_modules: sys::loaded_modules(), frames: Map::default() }
    }
}

impl Names {
    pub(super) fn follow_loader(&mut self) {
        let modules = sys::loaded_modules();
        if modules != self.modules || self.frames.len() > MOST_REMEMBERED {
            self.frames.clear();
        }
        self.modules = modules;
    }

    pub(super) fn stack(&mut self, trace: &Trace, filter: FrameFilter) -> Stack {
        let mut frames = Vec::new();
        for &call in &trace.calls {
            let look_up = || look_up(call, &self.modules, &self.first_modules);
            frames.extend_from_slice(self.frames.entry(call).or_insert_with(look_up));
        }
        let kept = if filter == FrameFilter::Short { shorten(&frames) } else { &frames };
        if trace.is_truncated { Stack::Truncated(kept.into()) } else { Stack::Frames(kept.into()) }
    }
}

fn look_up(call: usize, modules: &[Module], first_modules: &[Module]) -> Vec<Frame> {
    let module = modules.iter().find(|module| module.memory.contains(&call));
    let nameless = Frame {
        module: module.map(|module| module.name.clone()),
        address: Some(call.wrapping_sub(module.map_or(0, |module| module.bias)) as u64),
        ..Frame::default()
    };
    let mut frames = Vec::new();
    if module == first_modules.iter().find(|module| module.memory.contains(&call)) {
        // It takes a return address, and looks just before that.
        backtrace::resolve(std::ptr::without_provenance_mut(call.wrapping_add(1)), |symbol| {
            frames.push(Frame {
                function: symbol.name().map(|name| format!("{name:#}").into()),
                file: symbol.filename().map(|file| file.to_string_lossy().into()),
                line: symbol.lineno().filter(|&line| line != 0),
                ..nameless.clone()
            });
        });
    }
    if frames.is_empty() { vec![nameless] } else { frames }
}

/// Whose source a frame is from. Names can't tell: users' code is inlined into our functions.
#[derive(PartialEq, Eq)]
enum Origin {
    ThisLibrary,
    /// The standard library, and the crates that this one calls.
    Support,
    Other,
}

fn origin(frame: &Frame) -> Origin {
    const SOURCES: &str = file!().split_at(file!().len() - "inspect/stacks/names.rs".len()).0;
    const SUPPORT: [&str; 4] = ["/rustc/", "/rustlib/src/", "/rustix-", "/backtrace-"];

    let is_in = |file: &str, part: &str| file.replace('\\', "/").contains(&part.replace('\\', "/"));
    match &frame.file {
        Some(file) if SUPPORT.iter().any(|part| is_in(file, part)) => Origin::Support,
        Some(file) if is_in(file, SOURCES) => Origin::ThisLibrary,
        // The compiler makes this one for `catch_unwind`, with no source.
        None if frame.function.as_deref() == Some("__rust_try") => Origin::Support,
        _ => Origin::Other,
    }
}

/// Keeps the frames from the outermost call into this library to the thread's own first function.
fn shorten(frames: &[Frame]) -> &[Frame] {
    // A panic's short backtrace ends at the same mark.
    let is_start = |frame: &Frame| {
        frame.function.as_ref().is_some_and(|name| name.contains("__rust_begin_short_backtrace"))
    };
    // Without debug information, the thread's function may have been inlined into the mark.
    let start = frames.iter().position(is_start);
    let end = start.map_or(frames.len(), |at| at + usize::from(frames[at].file.is_none()));
    let frames = &frames[..end];
    let is_other = |frame: &Frame| origin(frame) == Origin::Other;
    let (Some(first), Some(last)) =
        (frames.iter().position(is_other), frames.iter().rposition(is_other))
    else {
        return frames;
    };
    let call = frames[..first].iter().rposition(|frame| origin(frame) == Origin::ThisLibrary);
    // If the only such frames are the C library's, what lies between is all there is to show.
    if frames[first..=last].iter().all(|frame| frame.file.is_none()) {
        return frames;
    }
    &frames[call.unwrap_or(0)..=last]
}
