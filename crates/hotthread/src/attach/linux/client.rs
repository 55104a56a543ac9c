//! One connection: its request as it trickles in, and its reply as it trickles out.

use std::io::{self, ErrorKind, Read};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::net::{SendFlags, send};

use super::answer::{Reply, answer};
use super::feed::Supply;
use super::request::{self, Request};
use super::socket;

/// For the whole request.
const REQUEST_TIME: Duration = Duration::from_secs(5);
/// For each piece of the reply. It is long, as a person may be paging through a dump.
const STALL_TIME: Duration = Duration::from_secs(120);

pub(super) struct Client {
    stream: UnixStream,
    stage: Stage,
    deadline: Instant,
}

enum Stage {
    Asking(Vec<u8>),
    Reading(Outbox),
}

#[derive(PartialEq, Eq)]
pub(super) enum Fate {
    Kept,
    Dropped,
}

impl Client {
    pub(super) fn admit(stream: UnixStream) -> Option<Self> {
        stream.set_nonblocking(true).ok()?;
        let deadline = Instant::now() + REQUEST_TIME;
        let mut client = Self { stream, stage: Stage::Asking(Vec::new()), deadline };
        if socket::is_from_trusted_user(&client.stream) {
            return Some(client);
        }
        client.reply(Reply::refusal("Only the process's own user and root may attach"));
        client.serve();
        None
    }

    pub(super) fn interest(&self) -> PollFd<'_> {
        let mut flags = PollFlags::IN;
        if let Stage::Reading(outbox) = &self.stage {
            flags.set(PollFlags::IN, outbox.reply.feed.as_ref().is_some_and(|it| !it.has_ended()));
            flags.set(PollFlags::OUT, !outbox.reply.bytes.is_empty());
        }
        PollFd::new(&self.stream, flags)
    }

    /// When it must be served even if its socket stays quiet.
    pub(super) fn due(&self) -> Instant {
        match &self.stage {
            Stage::Reading(Outbox { reply: Reply { bytes, feed: Some(feed) }, .. })
                if bytes.is_empty() =>
            {
                feed.due()
            }
            _ => self.deadline,
        }
    }

    /// Orders clients by their right to stay. The one that has been silent longest has least.
    pub(super) fn claim(&self) -> impl Ord + use<> {
        self.deadline
    }

    /// Does all that can be done without waiting.
    pub(super) fn serve(&mut self) -> Fate {
        self.advance().unwrap_or(Fate::Dropped)
    }

    fn advance(&mut self) -> io::Result<Fate> {
        if let Stage::Asking(received) = &mut self.stage {
            let room = (request::MOST_BYTES - received.len()) as u64;
            let has_ended = is_done((&self.stream).take(room).read_to_end(received))?;
            let reply = match Request::parse(received) {
                Ok(Some(request)) => answer(&request),
                Err(malformed) => malformed.into(),
                Ok(None) if has_ended => Reply::refusal("The request is incomplete"),
                Ok(None) if Instant::now() < self.deadline => return Ok(Fate::Kept),
                Ok(None) => Reply::refusal("The request took too long to arrive"),
            };
            self.reply(reply);
        }
        let Stage::Reading(outbox) = &mut self.stage else { return Ok(Fate::Kept) };
        let supply = outbox.top_up(&self.stream)?;
        let is_sent = is_done(outbox.send(&self.stream, &mut self.deadline))?;
        let is_over =
            if is_sent { supply == Supply::Exhausted } else { Instant::now() >= self.deadline };
        Ok(if is_over { Fate::Dropped } else { Fate::Kept })
    }

    fn reply(&mut self, reply: Reply) {
        self.stage = Stage::Reading(Outbox { reply, sent: 0 });
        self.deadline = Instant::now() + STALL_TIME;
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // Closing wouldn't end the reply if a forked child had a copy of the descriptor.
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}

struct Outbox {
    reply: Reply,
    sent: usize,
}

impl Outbox {
    fn top_up(&mut self, mut stream: &UnixStream) -> io::Result<Supply> {
        let Reply { bytes, feed: Some(feed) } = &mut self.reply else {
            return Ok(Supply::Exhausted);
        };
        // The client ends a feed by shutting its side, or by sending anything.
        if !feed.has_ended() && is_done(stream.read(&mut [0]))? {
            feed.end(bytes);
        }
        if bytes.is_empty() && feed.refill(bytes) == Supply::Exhausted {
            self.reply.feed = None;
            return Ok(Supply::Exhausted);
        }
        Ok(Supply::Open)
    }

    /// Puts off the deadline each time the client takes something.
    fn send(&mut self, stream: &UnixStream, deadline: &mut Instant) -> io::Result<()> {
        while self.sent < self.reply.bytes.len() {
            self.sent += send(stream, &self.reply.bytes[self.sent..], SendFlags::NOSIGNAL)?;
            *deadline = Instant::now() + STALL_TIME;
        }
        self.reply.bytes.clear();
        self.sent = 0;
        Ok(())
    }
}

/// Whether a transfer got to its end, rather than to where it would have blocked.
fn is_done<T>(transfer: io::Result<T>) -> io::Result<bool> {
    match transfer {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
        other => other.map(|_| true),
    }
}
