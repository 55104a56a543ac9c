//! One name for what has a socket and what has a handle.

use std::fs::File;
use std::io::{PipeReader, PipeWriter, Stderr, StderrLock, Stdin, StdinLock, Stdout, StdoutLock};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::windows::io::{
    AsHandle, AsSocket, BorrowedHandle, BorrowedSocket, OwnedHandle, OwnedSocket,
};
use std::process::{ChildStderr, ChildStdin, ChildStdout};
use std::rc::Rc;
use std::sync::Arc;

use crate::io::Interruptible;

/// What [`Interruptible`] can wrap. On Windows that is each of std's types with a socket or a
/// handle that can be read or written. For another type, wrap its `as_socket()` or `as_handle()`.
pub trait Descriptor {
    #[doc(hidden)]
    fn borrow_descriptor(&self) -> Borrowed<'_>;
}

#[derive(Debug)]
pub enum Borrowed<'a> {
    Socket(BorrowedSocket<'a>),
    Handle(BorrowedHandle<'a>),
}

macro_rules! descriptors {
    ($variant:ident by $borrow:ident: $($type:ty),*) => {$(
        impl Descriptor for $type {
            fn borrow_descriptor(&self) -> Borrowed<'_> {
                Borrowed::$variant(self.$borrow())
            }
        }
    )*};
}
descriptors!(Socket by as_socket: TcpStream, TcpListener, UdpSocket, OwnedSocket, BorrowedSocket<'_>);
descriptors!(Handle by as_handle: File, PipeReader, PipeWriter, OwnedHandle, BorrowedHandle<'_>);
descriptors!(Handle by as_handle: Stdin, Stdout, Stderr, StdinLock<'_>, StdoutLock<'_>, StderrLock<'_>);
descriptors!(Handle by as_handle: ChildStdin, ChildStdout, ChildStderr);

macro_rules! descriptors_by_reference {
    ($($pointer:ty),*) => {$(
        impl<T: Descriptor + ?Sized> Descriptor for $pointer {
            fn borrow_descriptor(&self) -> Borrowed<'_> {
                T::borrow_descriptor(self)
            }
        }
    )*};
}
descriptors_by_reference!(&T, &mut T, Box<T>, Rc<T>, Arc<T>);

impl<T: Descriptor> Descriptor for Interruptible<T> {
    fn borrow_descriptor(&self) -> Borrowed<'_> {
        self.inner.borrow_descriptor()
    }
}

impl<T: AsSocket> AsSocket for Interruptible<T> {
    fn as_socket(&self) -> BorrowedSocket<'_> {
        self.inner.as_socket()
    }
}

impl<T: AsHandle> AsHandle for Interruptible<T> {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.inner.as_handle()
    }
}
