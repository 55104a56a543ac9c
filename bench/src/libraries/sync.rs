//! Read-write locks and channels.

use std::sync::{Mutex, mpsc};

use super::{Crossbeam, Flume, Hotthread, Library, ParkingLot12, ParkingLot13, Std, Usync};

pub trait RwLocks: Library {
    type Lock<T: Send + Sync>: Sync;

    fn new<T: Send + Sync>(value: T) -> Self::Lock<T>;
    fn read<T: Send + Sync>(lock: &Self::Lock<T>) -> impl std::ops::Deref<Target = T>;
    fn write<T: Send + Sync>(lock: &Self::Lock<T>) -> impl std::ops::DerefMut<Target = T>;
}

macro_rules! rwlocks {
    ($($library:ident = $($module:ident)::+ $(. $unwrap:ident)?;)*) => {$(
        impl RwLocks for $library {
            type Lock<T: Send + Sync> = $($module)::+::RwLock<T>;

            fn new<T: Send + Sync>(value: T) -> Self::Lock<T> {
                $($module)::+::RwLock::new(value)
            }

            #[inline(always)]
            fn read<T: Send + Sync>(lock: &Self::Lock<T>) -> impl std::ops::Deref<Target = T> {
                lock.read()$(.$unwrap())?
            }

            #[inline(always)]
            fn write<T: Send + Sync>(lock: &Self::Lock<T>) -> impl std::ops::DerefMut<Target = T> {
                lock.write()$(.$unwrap())?
            }
        }
    )*};
}

rwlocks! {
    Hotthread = hotthread::sync;
    Std = std::sync.unwrap;
    ParkingLot13 = parking_lot_013;
    ParkingLot12 = parking_lot_012;
    Usync = usync;
}

/// A channel of numbers.
pub trait Channels: Library {
    type Sender: Clone + Send;
    type Receiver: Sync;

    /// Unbounded if there is no capacity.
    fn new(capacity: Option<usize>, receivers: usize) -> (Self::Sender, Self::Receiver);
    fn send(sender: &Self::Sender, message: u64);
    /// Receives until the channel is empty and has no sender.
    fn recv_each(receiver: &Self::Receiver, each: impl FnMut(u64));
}

macro_rules! channels {
    ($($library:ident = $($module:ident)::+;)*) => {$(
        impl Channels for $library {
            type Sender = $($module)::+::Sender<u64>;
            type Receiver = $($module)::+::Receiver<u64>;

            fn new(capacity: Option<usize>, _: usize) -> (Self::Sender, Self::Receiver) {
                capacity.map_or_else($($module)::+::unbounded, $($module)::+::bounded)
            }

            #[inline(always)]
            fn send(sender: &Self::Sender, message: u64) {
                sender.send(message).expect("the receivers outlast the senders");
            }

            #[inline(always)]
            fn recv_each(receiver: &Self::Receiver, mut each: impl FnMut(u64)) {
                while let Ok(message) = receiver.recv() {
                    each(message);
                }
            }
        }
    )*};
}

channels! {
    Hotthread = hotthread::sync::channel;
    Crossbeam = crossbeam_channel;
    Flume = flume;
}

#[derive(Clone)]
pub enum StdSender {
    Bounded(mpsc::SyncSender<u64>),
    Unbounded(mpsc::Sender<u64>),
}

/// std's receiver can't be shared, so several threads take turns at a mutex, as in the Rust book.
pub struct StdReceiver {
    receiver: Mutex<mpsc::Receiver<u64>>,
    is_shared: bool,
}

impl Channels for Std {
    type Sender = StdSender;
    type Receiver = StdReceiver;

    fn new(capacity: Option<usize>, receivers: usize) -> (StdSender, StdReceiver) {
        let (sender, receiver) = match capacity.map(mpsc::sync_channel) {
            Some((sender, receiver)) => (StdSender::Bounded(sender), receiver),
            None => {
                let (sender, receiver) = mpsc::channel();
                (StdSender::Unbounded(sender), receiver)
            }
        };
        (sender, StdReceiver { receiver: Mutex::new(receiver), is_shared: receivers > 1 })
    }

    #[inline(always)]
    fn send(sender: &StdSender, message: u64) {
        let sent = match sender {
            StdSender::Bounded(sender) => sender.send(message),
            StdSender::Unbounded(sender) => sender.send(message),
        };
        sent.expect("the receivers outlast the senders");
    }

    #[inline(always)]
    fn recv_each(StdReceiver { receiver, is_shared }: &StdReceiver, each: impl FnMut(u64)) {
        if *is_shared {
            std::iter::from_fn(|| receiver.lock().unwrap().recv().ok()).for_each(each);
        } else {
            receiver.lock().unwrap().iter().for_each(each);
        }
    }
}
