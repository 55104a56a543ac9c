//! The native side of `Safepoints.nothing`, as a shared library.

#[unsafe(no_mangle)]
pub extern "system" fn Java_Safepoints_nothing(_environment: *mut (), _class: *mut ()) {}
