//! Reads this process's memory through the kernel, so that a bad address can't fault.

use std::ptr;

use crate::sys::OsThread;

/// No page is smaller. The kernel promises to stop only between the pieces that it is given.
const PIECE: usize = 4096;

/// Copies memory up to the first page that can't be read. Gives the number of bytes.
///
/// # Safety
/// `length` bytes at `to` are the caller's to write.
pub(super) unsafe fn copy(me: OsThread, from: usize, to: *mut u8, length: usize) -> usize {
    let mut done = 0;
    while done < length {
        let mut end = done;
        let pieces: [_; 8] = std::array::from_fn(|_| {
            let at = from.wrapping_add(end);
            let iov_len = (PIECE - at % PIECE).min(length - end);
            end += iov_len;
            libc::iovec { iov_base: ptr::without_provenance_mut(at), iov_len }
        });
        let target = libc::iovec { iov_base: to.wrapping_add(done).cast(), iov_len: end - done };
        // SAFETY: the kernel checks what it reads, and writes only the target.
        let count = unsafe {
            libc::process_vm_readv(me.id() as _, &target, 1, pieces.as_ptr(), pieces.len() as _, 0)
        };
        done += count.max(0) as usize;
        if done < end {
            break;
        }
    }
    done
}

/// Sandboxes and emulators may lack the call.
pub(super) fn can_copy() -> bool {
    static SOURCE: u8 = 1;
    // SAFETY: the target is one byte of our own.
    unsafe { copy(OsThread::current(), (&raw const SOURCE).expose_provenance(), &mut 0, 1) == 1 }
}

/// Reads words from a stack that is in use, a page at a time.
pub(super) struct Window {
    me: OsThread,
    start: usize,
    length: usize,
    bytes: [u8; PIECE],
}

impl Window {
    pub(super) fn new(me: OsThread) -> Self {
        Self { me, start: 0, length: 0, bytes: [0; PIECE] }
    }

    pub(super) fn word(&mut self, address: usize) -> Option<u64> {
        if address.wrapping_sub(self.start) >= self.length {
            self.start = address;
            let rest_of_page = PIECE - address % PIECE;
            // SAFETY: our buffer has room for a whole page.
            self.length = unsafe { copy(self.me, address, self.bytes.as_mut_ptr(), rest_of_page) };
        }
        word_in(&self.bytes[..self.length], address - self.start)
    }
}

pub(super) fn word_in(bytes: &[u8], at: usize) -> Option<u64> {
    bytes.get(at..)?.first_chunk().map(|&word| u64::from_ne_bytes(word))
}
