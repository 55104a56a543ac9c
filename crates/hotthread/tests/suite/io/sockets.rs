//! TCP and UDP, on loopback.

use std::io::{IoSlice, IoSliceMut};
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;

use super::*;

#[test]
fn a_tcp_stream_reads_and_writes() {
    let (near, far) = tcp_pair();
    let near = wrap(near);
    check_reader(&near, &far);
    check_rivals(&near, &far);
    check_writer(&near, &far);
    drop(far);
    assert_eq!((&near).read(&mut [0]).unwrap(), 0);
}

#[test]
fn no_byte_is_lost_under_a_hail_of_interrupts() {
    let (near, far) = tcp_pair();
    check_under_fire(near, far);
}

#[test]
fn a_socket_keeps_its_timeouts_and_a_clone_gets_them() {
    let (near, _far) = tcp_pair();
    near.set_read_timeout(Some(BRIEF * 5)).unwrap();
    let mut clone = wrap(near).try_clone().unwrap();
    assert_eq!(clone.write_timeout().unwrap(), None);
    assert_times_out(|| clone.read(&mut [0]));

    clone.set_read_timeout(Some(Duration::MAX)).unwrap();
    let reader =
        spawn_until(ThreadState::TimedWaiting, move || assert_interrupted(clone.read(&mut [0])));
    reader.thread().interrupt();
    finish(reader);
}

#[test]
fn a_peek_waits_and_leaves_the_data() {
    let (near, mut far) = tcp_pair();
    let (mut near, mut byte) = (wrap(near), [0]);
    assert_interruptible(|| near.peek(&mut byte));
    far.write_all(b"x").unwrap();
    assert_eq!(near.peek(&mut byte).unwrap(), 1);
    near.set_read_timeout(Some(BRIEF)).unwrap();
    assert_times_out(|| near.read_exact(&mut [0; 2]));
    assert_eq!((near.peek(&mut byte).unwrap(), byte), (1, *b"x"));
    assert_eq!(near.into_parts().1, b"x");
}

#[test]
fn vectored_calls_take_any_number_of_buffers() {
    let (near, far) = tcp_pair();
    let (mut near, mut far) = (wrap(near), wrap(far));
    let mut slices = vec![IoSlice::new(b"ab"); 2000];
    slices[..1500].fill(IoSlice::new(b""));
    assert!(near.write_vectored(&slices).unwrap() >= 2);
    let (mut first, mut second) = ([0], [0]);
    let mut slices: Vec<_> = (0..1500).map(|_| IoSliceMut::new(&mut [])).collect();
    slices.extend([IoSliceMut::new(&mut first), IoSliceMut::new(&mut second)]);
    assert_eq!(far.read_vectored(&mut slices).unwrap(), 2);
    assert_eq!([first, second], [*b"a", *b"b"]);
}

#[test]
fn a_listener_accepts_after_an_interrupt() {
    let plain = Arc::new(listener());
    let address = plain.local_addr().unwrap();
    let listener = wrap(plain);
    assert_interruptible(|| listener.accept());
    listener.set_read_timeout(Some(BRIEF)).unwrap();
    assert_times_out(|| listener.incoming().next().unwrap());
    listener.set_read_timeout(None).unwrap();

    let client = Interruptible::connect(address).unwrap();
    let (server, peer) = listener.accept().unwrap();
    assert_eq!(peer, client.local_addr().unwrap());
    check_reader(&server, &client);
}

#[test]
fn those_who_lose_a_connection_to_another_acceptor_can_be_interrupted() {
    let listener = leak(wrap(listener()));
    let accept_all = || assert_interrupted(listener.incoming().try_for_each(|c| c.map(drop)));
    let acceptors = [(); 4].map(|()| spawn_until(ThreadState::Waiting, accept_all));
    for _ in 0..30 {
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        assert_eq!(client.read(&mut [0]).unwrap(), 0);
    }
    acceptors.iter().for_each(|acceptor| acceptor.thread().interrupt());
    acceptors.into_iter().for_each(finish);
}

#[test]
fn a_connection_reports_a_refusal_and_tries_the_next_address() {
    // The port of a connected socket is ours, and nothing listens on it.
    let (near, _far) = tcp_pair();
    let (closed, open) = (near.local_addr().unwrap(), listener());
    assert_eq!(Interruptible::connect(closed).unwrap_err().kind(), ErrorKind::ConnectionRefused);
    let addresses = [closed, open.local_addr().unwrap()];
    assert_eq!(Interruptible::connect(&addresses[..]).unwrap().peer_addr().unwrap(), addresses[1]);
    let none: &[SocketAddr] = &[];
    assert_eq!(Interruptible::connect(none).unwrap_err().kind(), ErrorKind::InvalidInput);
    current().interrupt();
    assert_interrupted(Interruptible::connect(addresses[1]));
}

/// Linux leaves a client waiting while the listener's queue is full.
#[cfg(target_os = "linux")]
#[test]
fn a_connection_that_gets_no_answer_can_be_interrupted() {
    let listener = listener();
    rustix::net::listen(&listener, 0).unwrap();
    let address = listener.local_addr().unwrap();
    let _fills_the_queue = TcpStream::connect(address).unwrap();
    let mut queue = [rustix::event::PollFd::new(&listener, rustix::event::PollFlags::IN)];
    rustix::event::poll(&mut queue, None).unwrap();
    assert_interruptible(|| Interruptible::connect(address));
    assert_times_out(|| Interruptible::connect_timeout(&address, BRIEF));
}

#[test]
fn udp_keeps_datagrams_whole() {
    let [near, far] = [(); 2].map(|()| wrap(UdpSocket::bind("127.0.0.1:0").unwrap()));
    let [near_address, far_address] = [&near, &far].map(|socket| socket.local_addr().unwrap());
    let mut buffer = [0; 8];
    assert_interruptible(|| near.recv_from(&mut buffer));
    far.send_to(b"one", near_address).unwrap();
    far.connect(near_address).unwrap();
    far.send(b"").unwrap();
    far.send(b"three").unwrap();
    assert_eq!(near.peek_from(&mut buffer).unwrap(), (3, far_address));
    assert_eq!(near.recv_from(&mut buffer).unwrap(), (3, far_address));
    assert_eq!(near.recv(&mut buffer).unwrap(), 0);
    assert_eq!(near.peek(&mut buffer).unwrap(), 5);
    assert_eq!((near.recv(&mut buffer).unwrap(), &buffer[..5]), (5, &b"three"[..]));
    assert_interruptible(|| near.recv(&mut buffer));
}
