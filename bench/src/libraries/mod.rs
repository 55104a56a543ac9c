//! Each library behind the small traits that workloads are generic over.
//!
//! Adapters are always inlined, so a workload compiles as if it called the library itself.

mod monitors;
mod reentrant;
mod sync;
mod threads;

pub use monitors::{Monitor, Monitors};
pub use reentrant::Reentrant;
pub use sync::{Channels, RwLocks};
pub use threads::Threads;

/// A type that stands for a library.
pub trait Library: 'static {
    const NAME: &str;
}

macro_rules! libraries {
    ($($library:ident = $name:expr,)*) => {$(
        pub enum $library {}

        impl Library for $library {
            const NAME: &str = $name;
        }
    )*};
}

libraries! {
    Hotthread = crate::row::OURS,
    HotthreadMutex = crate::row::OURS,
    Std = "std",
    ParkingLot13 = "parking_lot-0.13",
    ParkingLot12 = "parking_lot-0.12",
    Usync = "usync",
    Crossbeam = "crossbeam",
    Flume = "flume",
}

/// A row's contenders: a generic workload compiled for each library, and its Java twin if given.
macro_rules! contenders {
    ($workload:ident for [$($library:ident),+] $(, $java:literal)?) => {
        vec![
            $($crate::row::Contender::native(
                <$crate::libraries::$library as $crate::libraries::Library>::NAME,
                $workload::<$crate::libraries::$library>,
            ),)+
            $($crate::row::Contender::hotspot($java),)?
        ]
    };
    ($workload:ident for Monitors $(, $java:literal)?) => {
        contenders!($workload for [Hotthread, Std, ParkingLot13, ParkingLot12, Usync] $(, $java)?)
    };
    ($workload:ident for Threads $(, $java:literal)?) => {
        contenders!($workload for [Hotthread, Std] $(, $java)?)
    };
}
pub(crate) use contenders;
