//! The command, run against real processes. Each test is the target of its own commands.
#![cfg(target_os = "linux")]

mod dump;
mod support;
mod top;
mod trace;
