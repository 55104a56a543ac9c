//! The wrapper, and its reads and writes.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::ops::{Deref, Range};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, mem};

use super::{Descriptor, Port, bells};
use crate::check_interrupt;

/// A socket, pipe, terminal or file whose blocking calls an interrupt ends.
///
/// An interrupted call fails with an error that [`Interrupted::is`](crate::Interrupted::is)
/// recognises, and the stream can be used again. A pending interrupt fails a call even if it could
/// have gone ahead. As with std's sockets, a shared reference can read and write.
///
/// ```
/// use std::io::{Read, Write};
/// use hotthread::{Interrupted, io::Interruptible};
///
/// let (reader, mut writer) = std::io::pipe()?;
/// let reader = Interruptible::new(reader)?;
/// let mut word = [0; 5];
/// hotthread::scope(|scope| {
///     let stuck = scope.spawn(|| (&reader).read(&mut word));
///     stuck.thread().interrupt();
///     assert!(Interrupted::is(&stuck.join().unwrap().unwrap_err()));
/// });
/// writer.write_all(b"hello")?;
/// (&reader).read_exact(&mut word)?;
/// assert_eq!(&word, b"hello");
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// It uses the descriptor directly, so it passes by the buffers in std's `Stdin` and `Stdout`. For
/// lines, put a `BufReader` around it. Around one of std's sockets it dereferences to that socket,
/// and has its own form of each method that can block.
///
/// # Limits
/// - A read or write of a regular file runs to its end. The interrupt fails the next one.
/// - Some descriptors can only be asked whether they are ready, and then used in a blocking call.
///   If another reader or writer gets in between, that call is out of an interrupt's reach. On
///   Linux these are the master side of a pseudo-terminal, other devices, and a terminal or named
///   pipe that the process may not open again. On other Unix systems they are all but sockets. If
///   the descriptor is yours to change, making it non-blocking closes the gap.
/// - On Windows a write to the console runs to its end, and a call on a pipe can't be interrupted
///   while it waits for another thread's call on the same handle.
/// - A listener is made non-blocking, and so is every socket on Windows. No other flag changes.
pub struct Interruptible<T> {
    pub(super) inner: T,
    pub(super) port: Port,
    pub(super) read_timeout: Timeout,
    pub(super) write_timeout: Timeout,
    pub(super) unread: Unread,
}

impl<T: Descriptor> Interruptible<T> {
    /// Wraps anything that has a descriptor, owned or borrowed. A socket's timeouts carry over.
    ///
    /// # Errors
    /// If the descriptor can't be examined, or the first call finds the process out of descriptors.
    pub fn new(inner: T) -> io::Result<Self> {
        bells::prepare()?;
        let port = Port::of(&inner)?;
        let [read_timeout, write_timeout] = port.timeouts(&inner)?.map(Timeout::new);
        Ok(Self { inner, port, read_timeout, write_timeout, unread: Unread::default() })
    }

    /// `write_all` that can be resumed: it moves `remaining` past each byte that is written.
    ///
    /// # Errors
    /// If the thread is interrupted, or a write fails or times out.
    pub fn write_remaining(&self, remaining: &mut &[u8]) -> io::Result<()> {
        let mut writer = self;
        while !remaining.is_empty() {
            match writer.write(remaining)? {
                0 => return Err(ErrorKind::WriteZero.into()),
                written => *remaining = &remaining[written..],
            }
        }
        Ok(())
    }
}

impl<T> Interruptible<T> {
    /// What is wrapped. Its own blocking calls are not interruptible.
    pub fn get_ref(&self) -> &T {
        &self.inner
    }

    /// Unwraps it. After a failed `read_exact`, use [`into_parts`](Self::into_parts) instead.
    pub fn into_inner(self) -> T {
        self.inner
    }

    /// Unwraps it, with the bytes that a failed `read_exact` left for the next read.
    pub fn into_parts(self) -> (T, Vec<u8>) {
        (self.inner, self.unread.edit(mem::take).into())
    }

    /// Limits each later read, receive or accept, which then fails with [`ErrorKind::TimedOut`].
    /// With no time at all, such a call doesn't block.
    ///
    /// # Errors
    /// Never. The signature is that of std's sockets, so that this can stand in for them.
    pub fn set_read_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.read_timeout.set(timeout);
        Ok(())
    }

    /// As [`set_read_timeout`](Self::set_read_timeout), for each write or send.
    ///
    /// # Errors
    /// Never.
    pub fn set_write_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.write_timeout.set(timeout);
        Ok(())
    }

    /// The limit on each read.
    ///
    /// # Errors
    /// Never.
    pub fn read_timeout(&self) -> io::Result<Option<Duration>> {
        Ok(self.read_timeout.get())
    }

    /// The limit on each write.
    ///
    /// # Errors
    /// Never.
    pub fn write_timeout(&self) -> io::Result<Option<Duration>> {
        Ok(self.write_timeout.get())
    }
}

impl<T: Descriptor> Read for &Interruptible<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_vectored(&mut [IoSliceMut::new(buffer)])
    }

    fn read_vectored(&mut self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let batch = first_batch(buffers);
        let buffers = &mut buffers[batch];
        if buffers.first().is_none_or(|buffer| buffer.is_empty()) {
            return Ok(check_interrupt().map(|()| 0)?);
        }
        match self.unread.serve(|unread| unread.read_vectored(buffers))? {
            Some(length) => Ok(length),
            None => self.port.read(&self.inner, buffers, self.read_timeout.get()),
        }
    }

    /// If it fails, the next reads give again whatever it had read so far.
    fn read_exact(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        let mut filled = 0;
        while filled < buffer.len() {
            let error = match self.read(&mut buffer[filled..]) {
                Ok(0) => ErrorKind::UnexpectedEof.into(),
                Ok(length) => {
                    filled += length;
                    continue;
                }
                Err(error) => error,
            };
            self.unread.put_back(&buffer[..filled]);
            return Err(error);
        }
        Ok(())
    }

    /// If a read fails, `text` gets the whole characters so far, and the next reads give the rest.
    fn read_to_string(&mut self, text: &mut String) -> io::Result<usize> {
        let mut bytes = Vec::new();
        self.read_to_end(&mut bytes).inspect_err(|_| {
            let whole = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            text.push_str(whole);
            self.unread.put_back(&bytes[whole.len()..]);
        })?;
        bytes.as_slice().read_to_string(text)
    }
}

impl<T: Descriptor> Write for &Interruptible<T> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(buffer)])
    }

    fn write_vectored(&mut self, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
        self.port.write(&self.inner, &buffers[first_batch(buffers)], self.write_timeout.get())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.port.flush(self.write_timeout.get())
    }
}

/// As many buffers as one call takes, from the first that isn't empty.
#[inline]
fn first_batch(buffers: &[impl Deref<Target = [u8]>]) -> Range<usize> {
    /// `IOV_MAX` on Linux, macOS and the BSDs, and so under Wine.
    const MOST_BUFFERS: usize = 1024;

    let start = buffers.iter().position(|buffer| !buffer.is_empty()).unwrap_or(0);
    start..buffers.len().min(start + MOST_BUFFERS)
}

impl<T: Descriptor> Read for Interruptible<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self).read(buffer)
    }

    fn read_vectored(&mut self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        (&*self).read_vectored(buffers)
    }

    /// If it fails, the next reads give again whatever it had read so far.
    fn read_exact(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        (&*self).read_exact(buffer)
    }

    fn read_to_string(&mut self, text: &mut String) -> io::Result<usize> {
        (&*self).read_to_string(text)
    }
}

impl<T: Descriptor> Write for Interruptible<T> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        (&*self).write(buffer)
    }

    fn write_vectored(&mut self, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
        (&*self).write_vectored(buffers)
    }

    fn flush(&mut self) -> io::Result<()> {
        (&*self).flush()
    }
}

impl<T: fmt::Debug> fmt::Debug for Interruptible<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Interruptible").field(&self.inner).finish()
    }
}

/// Nanoseconds. A longer time than fits is cut to some 584 years.
pub(super) struct Timeout(AtomicU64);

impl Timeout {
    const NONE: u64 = u64::MAX;

    pub(super) fn new(timeout: Option<Duration>) -> Self {
        let longest = u128::from(Self::NONE - 1);
        Self(timeout.map_or(Self::NONE, |time| time.as_nanos().min(longest) as u64).into())
    }

    fn set(&self, timeout: Option<Duration>) {
        self.0.store(Self::new(timeout).0.into_inner(), Relaxed);
    }

    #[inline]
    pub(super) fn get(&self) -> Option<Duration> {
        Some(self.0.load(Relaxed)).filter(|&nanos| nanos != Self::NONE).map(Duration::from_nanos)
    }
}

/// What a failed `read_exact` had taken from the stream.
#[derive(Default)]
pub(super) struct Unread {
    /// Spares each read the lock. Written under it.
    has_bytes: AtomicBool,
    bytes: Mutex<VecDeque<u8>>,
}

impl Unread {
    fn put_back(&self, bytes: &[u8]) {
        self.edit(|unread| {
            unread.extend(bytes);
            unread.rotate_right(bytes.len());
        });
    }

    /// Lets `read` at the bytes, if there are any.
    #[inline]
    pub(super) fn serve(
        &self,
        read: impl FnOnce(&mut VecDeque<u8>) -> io::Result<usize>,
    ) -> io::Result<Option<usize>> {
        if !self.has_bytes.load(Relaxed) {
            return Ok(None);
        }
        check_interrupt()?;
        self.edit(|unread| (!unread.is_empty()).then(|| read(unread))).transpose()
    }

    fn edit<R>(&self, change: impl FnOnce(&mut VecDeque<u8>) -> R) -> R {
        let mut bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        let result = change(&mut bytes);
        if bytes.is_empty() {
            *bytes = VecDeque::new();
        }
        self.has_bytes.store(!bytes.is_empty(), Relaxed);
        result
    }
}
