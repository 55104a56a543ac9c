//! Reads this process's memory through the kernel, so that a bad address can't fault.

use std::fs::File;
use std::mem::MaybeUninit;
use std::ptr;

use crate::sys::OsThread;

/// No page is smaller. The kernel promises to stop only between the pieces that it is given.
const PIECE: usize = 4096;

pub(super) enum Memory {
    /// By `process_vm_readv`, on a thread that outlives this.
    Call(OsThread),
    /// By `/proc/self/mem`, as some sandboxes and emulators lack that call.
    File(File),
}

impl Memory {
    pub(super) fn open() -> Option<Self> {
        static KNOWN: u64 = 0x0123_4567_89ab_cdef;
        let address = (&raw const KNOWN).expose_provenance();
        let works = |memory: &Self| Window::new(memory).word(address) == Some(KNOWN);
        let by_file = || File::open("/proc/self/mem").ok().map(Self::File).filter(works);
        Some(Self::Call(OsThread::current())).filter(works).or_else(by_file)
    }

    /// Fills `to` up to the first page that can't be read, and gives the number of bytes. A signal
    /// handler may call it.
    pub(super) fn copy(&self, from: usize, to: &mut [MaybeUninit<u8>]) -> usize {
        match self {
            Self::Call(thread) => copy_by_call(*thread, from, to),
            Self::File(file) => {
                rustix::io::pread(file, to, from as u64).map_or(0, |(filled, _)| filled.len())
            }
        }
    }
}

fn copy_by_call(thread: OsThread, from: usize, to: &mut [MaybeUninit<u8>]) -> usize {
    let mut done = 0;
    while done < to.len() {
        let mut end = done;
        let pieces: [_; 8] = std::array::from_fn(|_| {
            let at = from.wrapping_add(end);
            let iov_len = (PIECE - at % PIECE).min(to.len() - end);
            end += iov_len;
            libc::iovec { iov_base: ptr::without_provenance_mut(at), iov_len }
        });
        let target = libc::iovec { iov_base: to[done..].as_mut_ptr().cast(), iov_len: end - done };
        let (id, count) = (thread.id() as libc::pid_t, pieces.len() as _);
        // SAFETY: the kernel checks what it reads, and writes only the target.
        let copied = unsafe { libc::process_vm_readv(id, &target, 1, pieces.as_ptr(), count, 0) };
        done += copied.max(0) as usize;
        if done < end {
            break;
        }
    }
    done
}

/// Reads words from a stack that is in use, a page at a time.
pub(super) struct Window<'a> {
    memory: &'a Memory,
    start: usize,
    length: usize,
    bytes: [MaybeUninit<u8>; PIECE],
}

impl<'a> Window<'a> {
    pub(super) fn new(memory: &'a Memory) -> Self {
        Self { memory, start: 0, length: 0, bytes: [MaybeUninit::uninit(); PIECE] }
    }

    pub(super) fn word(&mut self, address: usize) -> Option<u64> {
        if address.wrapping_sub(self.start) >= self.length {
            self.start = address;
            self.length = self.memory.copy(address, &mut self.bytes[..PIECE - address % PIECE]);
        }
        // SAFETY: that many bytes were filled.
        word_in(unsafe { self.bytes[..self.length].assume_init_ref() }, address - self.start)
    }
}

pub(super) fn word_in(bytes: &[u8], at: usize) -> Option<u64> {
    bytes.get(at..)?.first_chunk().map(|&word| u64::from_ne_bytes(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_read_across_pages_and_survive_a_bad_address() {
        let source: Vec<u8> = (0..20 * PIECE).map(|at| (at % 251) as u8).collect();
        let by_file = Memory::File(File::open("/proc/self/mem").unwrap());
        for memory in [Memory::open().unwrap(), by_file] {
            let mut target = vec![MaybeUninit::new(0); source.len() - 3];
            let count = memory.copy(source[3..].as_ptr().expose_provenance(), &mut target);
            // SAFETY: it was made with values.
            assert_eq!(unsafe { target[..count].assume_init_ref() }, &source[3..]);
            assert_eq!([8, usize::MAX].map(|at| Window::new(&memory).word(at)), [None; 2]);
        }
    }
}
