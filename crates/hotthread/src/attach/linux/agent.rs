//! The thread that serves all clients. It never waits for one of them, and needs no other thread,
//! which a process in trouble might be refused.

use std::io::ErrorKind;
use std::os::unix::net::UnixListener;
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::client::{Client, Fate};
use super::quit::Bell;
use super::socket;
use crate::sys;

/// One more pushes out the client that is least missed.
const MOST_CLIENTS: usize = 32;
/// How long to rest when the system is out of descriptors or memory.
const REST: Duration = Duration::from_millis(100);

pub(super) fn run(mut listener: UnixListener, bell: &Bell, dumps: &SyncSender<()>) -> ! {
    let mut clients = Vec::new();
    loop {
        await_work(&listener, bell, &clients);
        if bell.has_rung() && !is_only_for_socket(&mut listener) {
            // If the channel is full, a dump that is yet to be taken will do for both.
            let _ = dumps.try_send(());
        }
        // One a round, so that a crowd can't push out a client that was never served.
        admit(&listener, &mut clients);
        clients.retain_mut(|client| client.serve() == Fate::Kept);
    }
}

fn await_work(listener: &UnixListener, bell: &Bell, clients: &[Client]) {
    let mut watched = vec![PollFd::new(listener, PollFlags::IN), PollFd::new(bell, PollFlags::IN)];
    watched.extend(clients.iter().map(Client::interest));
    let due = clients.iter().map(Client::due).min();
    let timeout = due.map(|due| due.saturating_duration_since(Instant::now()));
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    if poll(&mut watched, timeout.as_ref()).is_err_and(|errno| errno != Errno::INTR) {
        std::thread::sleep(REST);
    }
}

/// Any SIGQUIT brings back a deleted socket. One that a JDK tool sent for that prints no dump.
fn is_only_for_socket(listener: &mut UnixListener) -> bool {
    // The tool takes its file away as soon as it sees the socket.
    let is_asked_for = socket::is_asked_for();
    let restored = super::restore(listener).inspect_err(|error| sys::warn(format_args!("{error}")));
    restored.unwrap_or(false) && is_asked_for
}

fn admit(listener: &UnixListener, clients: &mut Vec<Client>) {
    match listener.accept() {
        Ok((stream, _)) => {
            let Some(client) = Client::admit(stream) else { return };
            if clients.len() == MOST_CLIENTS {
                let least_missed = (0..MOST_CLIENTS).min_by_key(|&at| clients[at].claim());
                clients.remove(least_missed.unwrap_or_default());
            }
            clients.push(client);
        }
        Err(error) if error.kind() == ErrorKind::WouldBlock => {}
        Err(_) => std::thread::sleep(REST),
    }
}
