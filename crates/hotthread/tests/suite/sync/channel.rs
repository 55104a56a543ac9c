use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hotthread::ThreadState::{TimedWaiting, Waiting};
use hotthread::sync::channel::*;

use super::{after_interrupt, despite_interrupt, interrupt_in};
use crate::support::*;

const CAPACITIES: [Option<usize>; 5] = [Some(0), Some(1), Some(3), Some(16), None];

fn channel<T>(capacity: Option<usize>) -> (Sender<T>, Receiver<T>) {
    capacity.map_or_else(unbounded, bounded)
}

#[test]
fn it_holds_exactly_its_capacity_in_order_lap_after_lap() {
    for capacity in [1, 2, 3, 16, 100] {
        let (sender, receiver) = bounded(capacity);
        for _ in 0..5 {
            for number in 0..capacity {
                assert_eq!((sender.len(), sender.is_full()), (number, false));
                sender.try_send(number).unwrap();
            }
            assert_eq!(sender.try_send(7), Err(TrySendError::Full(7)));
            assert!(receiver.is_full() && receiver.capacity() == Some(capacity));
            assert!(receiver.try_iter().eq(0..capacity));
            assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
        }
    }
}

#[test]
fn messages_of_any_size_cross_the_blocks_of_an_unbounded_channel() {
    fn check<T: PartialEq>(make: fn(usize) -> T) {
        let (sender, receiver) = unbounded();
        (0..1000).for_each(|number| sender.send(make(number)).unwrap());
        assert_eq!((receiver.len(), receiver.capacity()), (1000, None));
        drop(sender);
        assert!(receiver.into_iter().eq((0..1000).map(make)));
    }
    check(|_| ());
    check(|number| number.to_string());
    check(|number| [number; 1000]);
}

#[test]
fn a_send_that_fails_gives_the_message_back() {
    for capacity in [0, 1, 3] {
        let (sender, receiver) = bounded(capacity);
        let sender = leak(sender);
        assert_eq!(after_interrupt(|| sender.send(7)), Err(SendError::Interrupted(7)));
        (0..capacity).for_each(|number| despite_interrupt(|| sender.try_send(number).unwrap()));
        assert_eq!(interrupt_in(Waiting, || sender.send(7)), Err(SendError::Interrupted(7)));
        let timed = interrupt_in(TimedWaiting, || sender.send_timeout(7, Duration::MAX));
        assert_eq!(timed, Err(SendTimeoutError::Interrupted(7)));
        assert_eq!(in_full(|| sender.send_timeout(7, BRIEF)), Err(SendTimeoutError::Timeout(7)));
        assert_eq!(receiver.len(), capacity);

        let blocked = [(); 3].map(|()| spawn_until(Waiting, || sender.send(7)));
        drop(receiver);
        assert_eq!(blocked.map(finish), [Err(SendError::Disconnected(7)); 3]);
        assert_eq!(sender.try_send(7), Err(TrySendError::Disconnected(7)));
    }
}

#[test]
fn a_receive_that_fails_takes_nothing() {
    for capacity in CAPACITIES {
        let (sender, receiver) = channel(capacity);
        let receiver = leak(receiver);
        assert_eq!(interrupt_in(Waiting, || receiver.recv()), Err(RecvError::Interrupted));
        assert_eq!(in_full(|| receiver.recv_timeout(BRIEF)), Err(RecvTimeoutError::Timeout));
        let sending = hotthread::spawn(move || (sender.send(7), sender));
        assert_eq!(after_interrupt(|| receiver.recv()), Err(RecvError::Interrupted));
        assert_eq!(despite_interrupt(|| receiver.iter().next()), None);
        assert_eq!(despite_interrupt(|| hotthread::uninterruptibly(|| receiver.recv())), Ok(7));

        let blocked = [(); 3].map(|()| spawn_until(Waiting, || receiver.recv()));
        assert_eq!(finish(sending).0, Ok(()));
        assert_eq!(blocked.map(finish), [Err(RecvError::Disconnected); 3]);
        assert_eq!(receiver.try_recv(), Err(TryRecvError::Disconnected));
    }
}

#[test]
fn a_message_that_races_an_interrupt_reaches_one_receiver() {
    for capacity in CAPACITIES.repeat(many(20)) {
        let (sender, receiver) = channel(capacity);
        let [first, second] = [receiver.clone(), receiver]
            .map(|receiver| spawn_until(Waiting, move || receiver.recv()));
        first.thread().interrupt();
        sender.send(7).unwrap();
        if finish(first).is_ok() {
            sender.send(7).unwrap();
        }
        assert_eq!(finish(second), Ok(7));
    }
}

#[test]
fn a_burst_wakes_a_sleeper_for_each_message() {
    for capacity in CAPACITIES {
        let (sender, receiver) = channel(capacity);
        let receiver = leak(receiver);
        let sleepers = [(); 8].map(|()| spawn_until(Waiting, || receiver.recv().unwrap()));
        (0..8).for_each(|bit| sender.send(1 << bit).unwrap());
        assert_eq!(sleepers.map(finish).iter().sum::<u32>(), 255);
    }
}

#[test]
fn a_rendezvous_needs_a_partner() {
    let (sender, receiver) = bounded(0);
    assert_eq!(sender.try_send(1), Err(TrySendError::Full(1)));
    let partner = hotthread::spawn(move || receiver.recv());
    eventually("the receiver waits", || sender.try_send(2).is_ok());
    assert_eq!(finish(partner), Ok(2));
}

#[test]
fn crowds_lose_repeat_and_reorder_nothing() {
    const EACH: u32 = many(3000) as u32;
    in_each_mode(|| {
        for capacity in CAPACITIES {
            let (sender, receiver) = channel(capacity);
            for who in 0..3 {
                let sender = sender.clone();
                hotthread::spawn(move || (0..EACH).try_for_each(|n| sender.send((who, n))));
            }
            drop(sender);
            let receivers = [receiver.clone(), receiver.clone(), receiver].map(|receiver| {
                let mut last = HashMap::new();
                let in_order = move |&(who, n): &_| assert!(last.insert(who, n) < Some(n));
                hotthread::spawn(move || receiver.iter().inspect(in_order).collect::<Vec<_>>())
            });
            let mut all = receivers.map(finish).concat();
            all.sort_unstable();
            assert!(all.into_iter().eq((0..3).flat_map(|who| (0..EACH).map(move |n| (who, n)))));
        }
    });
}

#[test]
fn the_last_receiver_drops_each_message_once_even_past_a_panic() {
    struct Message(#[expect(dead_code)] Arc<()>, u32);

    impl Drop for Message {
        fn drop(&mut self) {
            assert!(self.1 != 1, "planned");
        }
    }

    for capacity in [Some(500), None] {
        let ((sender, receiver), alive) = (channel(capacity), Arc::new(()));
        (0..500).for_each(|number| sender.send(Message(alive.clone(), number)).unwrap());
        drop(receiver.clone());
        assert_eq!(Arc::strong_count(&alive), 501);
        assert_panics("planned", || drop(receiver));
        assert_eq!(Arc::strong_count(&alive), 1);
    }
}

#[test]
fn an_impossible_capacity_is_refused() {
    assert_panics("no memory for a channel", || bounded::<u8>(usize::MAX));
}

#[test]
fn errors_need_nothing_of_the_message() {
    struct Opaque;

    let (sender, _) = unbounded();
    let error: Box<dyn std::error::Error + Send + Sync> = sender.send(Opaque).unwrap_err().into();
    assert_eq!(format!("{error}: {error:?}"), "the channel has no receiver left: Disconnected(..)");
}

#[test]
fn a_listener_that_blocks_holds_up_no_other_receiver() {
    let (sender, receiver) = leak(unbounded());
    let first = spawn_until(Waiting, || receiver.recv().unwrap());
    std::thread::sleep(BRIEF);
    let (subject, heard, served) = (first.thread().clone(), Gate::closed(), Gate::closed());
    let _subscription = hotthread::events::subscribe(move |thread, _| {
        if *thread == subject {
            heard.open();
            while !served.is_open() {
                std::thread::sleep(BRIEF);
            }
        }
    });
    sender.send(1).unwrap();
    heard.pass();
    assert_eq!(receiver.try_recv(), Ok(1));
    let second = spawn_until(Waiting, || receiver.recv().unwrap());
    std::thread::sleep(BRIEF);
    sender.send(2).unwrap();
    assert_eq!(finish(second), 2);
    served.open();
    sender.send(3).unwrap();
    assert_eq!(finish(first), 3);
}
