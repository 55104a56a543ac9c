//! For each library, a function that locks a counter and adds 1.
//!
//! The benchmark links this crate, and also loads it as a shared library. That has a copy of each
//! library to itself, whose thread-locals it reaches through the dynamic linker.

macro_rules! increments {
    ($($name:ident($lock:ty) $(.$unpoison:ident())?;)*) => {$(
        // SAFETY: nothing else has a symbol of this name.
        #[unsafe(no_mangle)]
        #[inline(never)]
        pub fn $name(counter: &$lock) {
            *counter.lock()$(.$unpoison())? += 1;
        }
    )*};
}

increments! {
    increment_hotthread(hotthread::Monitor<u64>);
    increment_std(std::sync::Mutex<u64>).unwrap();
    increment_parking_lot_013(parking_lot_013::Mutex<u64>);
    increment_parking_lot_012(parking_lot_012::Mutex<u64>);
    increment_usync(usync::Mutex<u64>);
}
