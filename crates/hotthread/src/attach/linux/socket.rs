//! The socket's file, in a directory where any user may have laid a trap.

use std::fs::{self, Metadata, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, lchown};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use rustix::fs::Mode;
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::{getegid, geteuid};

use super::explain;

/// The JDK's tools look here whatever `TMPDIR` says.
const DIRECTORY: &str = "/tmp";
const OWNER_ONLY: u32 = 0o600;
const BACKLOG: i32 = 128;

pub(super) fn path() -> PathBuf {
    format!("{DIRECTORY}/.java_pid{}", std::process::id()).into()
}

/// Tells the file that we made from another that took its name.
#[derive(PartialEq, Eq)]
pub(super) struct SocketFile {
    device: u64,
    inode: u64,
}

impl SocketFile {
    fn of(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }

    pub(super) fn is_in_place(&self) -> bool {
        fs::symlink_metadata(path()).is_ok_and(|metadata| Self::of(&metadata) == *self)
    }

    pub(super) fn remove(&self) {
        if self.is_in_place() {
            let _ = fs::remove_file(path());
        }
    }
}

/// Makes the socket under a name that nobody can guess, and then renames it. So it appears ready
/// and private, and replaces a stale socket or a link without following it.
pub(super) fn listen() -> io::Result<(UnixListener, SocketFile)> {
    let path = path();
    let create = || {
        if is_answered(&path)? {
            return Err(io::Error::new(io::ErrorKind::AddrInUse, "something else answers there"));
        }
        let draft = path.with_extension(format!("{:016x}", RandomState::new().hash_one(())));
        let socket = new_socket()?;
        // Linux gives the file the mode of the socket, less the umask.
        rustix::fs::fchmod(&socket, Mode::from_raw_mode(OWNER_ONLY))?;
        net::bind(&socket, &SocketAddrUnix::new(&draft)?)?;
        let file = publish(&socket, &draft, &path).inspect_err(|_| _ = fs::remove_file(&draft))?;
        Ok((socket.into(), file))
    };
    create().map_err(|error| explain(error, format_args!("can't listen on {}", path.display())))
}

fn publish(socket: &OwnedFd, draft: &Path, path: &Path) -> io::Result<SocketFile> {
    net::listen(socket, BACKLOG)?;
    let metadata = fs::symlink_metadata(draft)?;
    if metadata.mode() & OWNER_ONLY != OWNER_ONLY {
        fs::set_permissions(draft, Permissions::from_mode(OWNER_ONLY))?;
    }
    // The JDK's tools refuse a socket that got its group from the directory.
    if metadata.gid() != getegid().as_raw() {
        lchown(draft, None, Some(getegid().as_raw()))?;
    }
    fs::rename(draft, path)?;
    Ok(SocketFile::of(&metadata))
}

/// A JVM in this process may have the name, or a process of another PID namespace.
fn is_answered(path: &Path) -> io::Result<bool> {
    if !fs::symlink_metadata(path).is_ok_and(|metadata| metadata.file_type().is_socket()) {
        return Ok(false);
    }
    let connected = net::connect(new_socket()?, &SocketAddrUnix::new(path)?);
    Ok(matches!(connected, Ok(()) | Err(Errno::AGAIN)))
}

fn new_socket() -> io::Result<OwnedFd> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    Ok(net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?)
}

fn is_trusted(user: u32) -> bool {
    user == 0 || user == geteuid().as_raw()
}

/// The file's mode isn't enough: it can be changed, and some privileges override it.
pub(super) fn is_from_trusted_user(stream: &UnixStream) -> bool {
    // rustix's form of this call has no room for the pid 0 of a peer outside our PID namespace.
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: u32::MAX };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    let fd = std::os::fd::AsRawFd::as_raw_fd(stream);
    // SAFETY: `peer` is writable, and `size` is its size.
    let code = unsafe {
        libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size)
    };
    code == 0 && is_trusted(peer.uid)
}

/// Whether a JDK tool has left the file by which it says that its SIGQUIT asks for the socket.
pub(super) fn is_asked_for() -> bool {
    let name = format!(".attach_pid{}", std::process::id());
    let trigger = |directory| fs::symlink_metadata(Path::new(directory).join(&name)).ok();
    [".", DIRECTORY].into_iter().filter_map(trigger).any(|file| is_trusted(file.uid()))
}
