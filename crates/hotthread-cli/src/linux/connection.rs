//! One request over the attach socket, and its reply as lines of JSON.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use rustix::net::sockopt::socket_peercred;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketType, connect, socket};
use serde::de::DeserializeOwned;

use super::process::Process;
use super::text::printable;

/// Far more than the stacks of all the threads that Linux allows.
const MOST_LINE_BYTES: u64 = 1 << 30;

pub(super) struct Connection {
    pid: u32,
    timeout: Duration,
    reader: BufReader<UnixStream>,
}

impl Connection {
    pub(super) fn open(
        process: &Process,
        timeout: Duration,
        operation: &str,
        argument: &str,
    ) -> Result<Self> {
        let pid = process.pid;
        let stream = dial(process, timeout).with_context(|| format!("can't attach to {pid}"))?;
        let mut connection = Self { pid, timeout, reader: BufReader::new(stream) };
        // If we were refused at once, the reply says why.
        let request = format!("1\0{operation}\0{argument}\0\0\0");
        let _ = connection.reader.get_ref().write_all(request.as_bytes());
        if connection.line()?.ok_or_else(|| connection.hung_up())? != b"0\n" {
            let cause = connection.line()?.unwrap_or_default();
            let cause = printable(String::from_utf8_lossy(&cause).trim_end());
            return Err(anyhow!("process {pid} refused: {cause}"));
        }
        Ok(connection)
    }

    /// The next message, or `None` if the process has closed the socket.
    pub(super) fn receive<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        match serde_json::from_slice(&self.line()?.unwrap_or_default()) {
            Err(error) if error.is_eof() => Ok(None),
            message => message.map(Some).with_context(|| {
                format!("can't read the reply of process {}; is its hotthread newer?", self.pid)
            }),
        }
    }

    pub(super) fn expect<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.receive()?.ok_or_else(|| self.hung_up())
    }

    /// Asks the process to send its last messages.
    pub(super) fn wind_up(&self) {
        // If it has gone, the next read says so.
        let _ = self.reader.get_ref().shutdown(Shutdown::Write);
    }

    fn line(&mut self) -> Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        let read = self.reader.by_ref().take(MOST_LINE_BYTES).read_until(b'\n', &mut line);
        match read.as_ref().map_err(io::Error::kind) {
            Ok(0) | Err(ErrorKind::ConnectionReset) => Ok(None),
            Err(ErrorKind::WouldBlock) => {
                let (pid, time) = (self.pid, humantime::format_duration(self.timeout));
                Err(anyhow!("process {pid} did not answer for {time}; is it stopped?"))
            }
            _ => Ok(Some(read.map(|_| line)?)),
        }
    }

    fn hung_up(&self) -> anyhow::Error {
        anyhow!("process {} ended, or hung up, before it had answered", self.pid)
    }
}

fn dial(process: &Process, timeout: Duration) -> Result<UnixStream> {
    let stream = UnixStream::from(socket(AddressFamily::UNIX, SocketType::STREAM, None)?);
    stream.set_read_timeout(Some(timeout))?;
    // This one also bounds the wait in a full backlog.
    stream.set_write_timeout(Some(timeout))?;
    connect(&stream, &SocketAddrUnix::new(&process.socket)?)?;
    let peer = socket_peercred(&stream)?.pid.as_raw_nonzero().get();
    ensure!(peer.cast_unsigned() == process.pid, "its socket is answered by process {peer}");
    Ok(stream)
}
