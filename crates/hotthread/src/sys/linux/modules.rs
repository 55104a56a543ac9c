//! The program and its libraries, as the loader lists them.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::sync::LazyLock;

use crate::sys::trace::Module;

/// A module that can't be unloaded while this is borrowed.
pub(super) struct Pinned<'a>(&'a libc::dl_phdr_info);

pub(crate) fn loaded_modules() -> Vec<Module> {
    let mut modules = Vec::new();
    for_each_module(&mut |pinned| modules.extend(pinned.module()));
    modules
}

pub(super) fn for_each_module(mut visit: &mut dyn FnMut(Pinned<'_>)) {
    unsafe extern "C" fn each(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: `visit` is the reference below, and the loader's `info` lasts for this call.
        unsafe { (*visit.cast::<&mut dyn FnMut(Pinned<'_>)>())(Pinned(&*info)) };
        0
    }
    // SAFETY: the callback takes its last argument for what it is.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visit).cast()) };
}

impl Pinned<'_> {
    pub(super) fn module(&self) -> Option<Module> {
        static PROGRAM: LazyLock<std::path::PathBuf> =
            LazyLock::new(|| std::env::current_exe().unwrap_or_default());

        let loaded = || self.segments(libc::PT_LOAD).map(|(memory, _)| memory);
        let memory = loaded().map(|part| part.start).min()?..loaded().map(|part| part.end).max()?;
        // SAFETY: a name that isn't null is a C string of the loader's.
        let path =
            (!self.0.dlpi_name.is_null()).then(|| unsafe { CStr::from_ptr(self.0.dlpi_name) });
        let path = path.filter(|path| !path.is_empty());
        let name = path.map_or_else(|| PROGRAM.to_string_lossy(), CStr::to_string_lossy).into();
        Some(Module { name, memory, bias: self.0.dlpi_addr as usize })
    }

    /// Where each segment of this kind is in memory, and its flags.
    pub(super) fn segments(&self, kind: u32) -> impl Iterator<Item = (Range<usize>, u32)> {
        let headers = (0..self.0.dlpi_phnum.into()).map(|at| {
            // SAFETY: the loader has this many program headers there.
            unsafe { &*self.0.dlpi_phdr.add(at) }
        });
        headers.filter(move |header| header.p_type == kind).map(|header| {
            let start = self.0.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            (start..start + header.p_memsz as usize, header.p_flags)
        })
    }
}
