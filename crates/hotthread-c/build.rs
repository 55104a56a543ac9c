//! Keeps the shared library from ever being unloaded.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |key| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    // The C library keeps our thread-exit and fork handlers. Apple's loader never unloads a library
    // that has thread-locals, and on Windows `system::Shelter` pins it.
    if target("FAMILY") == "unix" && target("VENDOR") != "apple" {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
}
