//! The program and its libraries, as the loader lists them.

use std::ptr;

use windows_sys::Win32::Foundation::HMODULE;
use windows_sys::Win32::System::LibraryLoader::GetModuleFileNameW;
use windows_sys::Win32::System::ProcessStatus::{
    K32EnumProcessModules, K32GetModuleInformation, MODULEINFO,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use crate::sys::trace::Module;

pub(crate) fn loaded_modules() -> Vec<Module> {
    const LONGEST_PATH: usize = 1 << 15;
    let mut path = vec![0; LONGEST_PATH];
    handles().into_iter().filter_map(|handle| describe(handle, &mut path)).collect()
}

fn handles() -> Vec<HMODULE> {
    let mut handles = vec![ptr::null_mut(); 256];
    loop {
        let (room, mut needed) = (size_of_val(&*handles) as u32, 0);
        // SAFETY: the list has that many bytes.
        let is_listed = unsafe {
            K32EnumProcessModules(GetCurrentProcess(), handles.as_mut_ptr(), room, &mut needed) != 0
        };
        let count = if is_listed { needed as usize / size_of::<HMODULE>() } else { 0 };
        handles.resize(count, ptr::null_mut());
        if !is_listed || needed <= room {
            return handles;
        }
    }
}

/// Gives `None` if the module has been unloaded.
fn describe(handle: HMODULE, path: &mut [u16]) -> Option<Module> {
    let (mut info, size) = (MODULEINFO::default(), size_of::<MODULEINFO>() as u32);
    // SAFETY: the system looks the handle up, and both buffers have the sizes that it is told.
    let length = unsafe {
        (K32GetModuleInformation(GetCurrentProcess(), handle, &mut info, size) != 0)
            .then(|| GetModuleFileNameW(handle, path.as_mut_ptr(), path.len() as u32))?
    };
    let base = info.lpBaseOfDll.addr();
    let name = String::from_utf16_lossy(&path[..length as usize]).into();
    // Windows' tools take addresses from the start of the image.
    Some(Module { name, memory: base..base + info.SizeOfImage as usize, bias: base })
}
