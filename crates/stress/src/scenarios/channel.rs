//! Senders and receivers of one channel at full speed, among timeouts and interrupts.

use std::sync::Mutex;

use hotthread::sync::channel::{self, Receiver, RecvTimeoutError, Sender};

use crate::round::{Round, Worker};

/// Who sent it, and its number among that sender's.
type Message = Box<(usize, u64)>;

pub(super) fn play(round: &mut Round) {
    let capacity = [0, 1, 2, 7, 64, 1024].get(round.random.usize(..7));
    let (sender, receiver) = capacity.map_or_else(channel::unbounded, |&n| channel::bounded(n));
    let senders = round.random.usize(1..round.threads.max(2));
    let handles = Mutex::new(vec![sender; senders]);
    let (sent, received) = (Mutex::new(0), Mutex::new(0));
    round.run(|worker| {
        let handle = handles.lock().unwrap().pop();
        let (total, count) = match handle {
            Some(sender) => (&sent, send(&sender, worker)),
            None => (&received, receive(&receiver, worker)),
        };
        *total.lock().unwrap() += count;
        0
    });
    let total = |count: Mutex<u64>| count.into_inner().unwrap();
    assert_eq!(total(sent), total(received), "a message was lost or repeated");
}

fn send(sender: &Sender<Message>, worker: &mut Worker<'_>) -> u64 {
    let mut count = 0;
    while worker.goes_on() {
        let message = Box::new((worker.number, count));
        let is_sent = match worker.random.u32(..16) {
            0 => sender.try_send(message).is_ok(),
            1 => sender.send_timeout(message, worker.moment()).is_ok(),
            _ => sender.send(message).is_ok(),
        };
        count += u64::from(is_sent);
        if worker.one_in(512) {
            worker.interrupt_anyone();
            worker.dawdle();
        }
    }
    count
}

fn receive(receiver: &Receiver<Message>, worker: &mut Worker<'_>) -> u64 {
    let (mut count, mut last) = (0, vec![None; worker.team.len()]);
    loop {
        let timeout = if worker.one_in(16) { worker.moment() } else { std::time::Duration::MAX };
        match receiver.recv_timeout(timeout).map(|message| *message) {
            Ok((from, number)) => {
                assert!(last[from].replace(number) < Some(number), "messages were reordered");
                count += 1;
            }
            Err(RecvTimeoutError::Disconnected) => return count,
            Err(_) => worker.dawdle(),
        }
    }
}
