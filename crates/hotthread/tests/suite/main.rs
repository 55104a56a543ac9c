//! Tests through the public API. They share one binary, which keeps the build short.

mod block_on;
mod cancellation;
mod inspect;
mod on_interrupt;
mod sleep;
mod support;
