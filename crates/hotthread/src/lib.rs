//! HotSpot's thread subsystem as a Rust library.
