//! The attach socket's parsers. They are private, and need nothing else of the library.
#![no_main]

#[path = "../../crates/hotthread/src/attach/linux/command.rs"]
mod command;
#[path = "../../crates/hotthread/src/attach/linux/request.rs"]
mod request;

use command::Command;
use request::{MOST_BYTES, Request};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let whole = Request::parse(bytes);
    let half = Request::parse(&bytes[..bytes.len() / 2]);
    assert!(half == Ok(None) || half == whole, "more bytes changed the answer");
    assert!(whole != Ok(None) || bytes.len() < MOST_BYTES, "a full buffer got no answer");
    if let Ok(Some(request)) = whole {
        let framed = format!("1\0{}\0{}\0", request.operation, request.arguments.join("\0"));
        assert!(bytes.starts_with(framed.as_bytes()), "the request was misread");
        let mistake = Command::parse(&request).err().unwrap_or_default();
        assert!(!mistake.contains(char::is_control), "a client's text got out unescaped");
    }
});
