//! One program, compiled against parking_lot and against this library.

mod with_parking_lot {
    use parking_lot as sync;
    include!("program.rs");
}

mod with_hotthread {
    use hotthread::sync;
    include!("program.rs");
}
