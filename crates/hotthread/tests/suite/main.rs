//! Tests through the public API. They share one binary, which keeps the build short.

mod sleep;
mod support;
