//! What holds of the attach socket's parsers for any input. They are private, and need nothing
//! else of the library.

#[allow(dead_code)]
#[path = "../../src/attach/linux/command.rs"]
mod command;
#[allow(dead_code)]
#[path = "../../src/attach/linux/request.rs"]
mod request;

use std::assert_matches;

use proptest::collection::vec;
use proptest::prelude::*;

use self::command::{Command, Format};
use self::request::{MOST_BYTES, Malformed, Request};

fn frame(operation: &str, [first, second, third]: [&str; 3]) -> Vec<u8> {
    format!("1\0{operation}\0{first}\0{second}\0{third}\0").into_bytes()
}

fn jcmd(line: &str) -> Result<Command, String> {
    Command::parse(&Request { operation: "jcmd", arguments: [line, "", ""] })
}

/// Runs of bytes that get far into the parser, with lengths around its limits.
fn nearly_a_request() -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![8 => Just(b'a'), 1 => any::<u8>()];
    let field = (byte, prop_oneof![3 => 0..19_usize, 1 => 1022..1027_usize]);
    let field = field.prop_map(|(byte, length)| vec![byte; length]);
    vec(field, 0..7).prop_map(|fields| [b"1\0".to_vec(), fields.join(&0)].concat())
}

#[test]
fn the_longest_request_fills_the_buffer() {
    let bytes = frame(&"o".repeat(16), [&"a".repeat(1024); 3].map(String::as_str));
    assert_eq!(bytes.len(), MOST_BYTES);
    assert_matches!(Request::parse(&bytes), Ok(Some(_)));
}

proptest! {
    #[test]
    fn a_request_is_read_back_once_it_is_whole(
        operation in "[^\0]{0,4}",
        arguments in proptest::array::uniform3("[^\0]{0,40}"),
    ) {
        let arguments = arguments.each_ref().map(String::as_str);
        let bytes = frame(&operation, arguments);
        let request = Request { operation: &operation, arguments };
        prop_assert_eq!(Request::parse(&bytes), Ok(Some(request)));
        prop_assert!((0..bytes.len()).all(|end| Request::parse(&bytes[..end]) == Ok(None)));
    }

    #[test]
    fn more_bytes_never_change_an_answer(bytes in nearly_a_request(), cut in 0..MOST_BYTES) {
        let early = Request::parse(&bytes[..cut % (bytes.len() + 1)]);
        prop_assert!(early == Ok(None) || early == Request::parse(&bytes));
    }

    #[test]
    fn a_full_buffer_gets_an_answer(mut bytes in nearly_a_request(), filler: u8) {
        bytes.resize(MOST_BYTES, filler);
        prop_assert_ne!(Request::parse(&bytes), Ok(None));
    }

    #[test]
    fn other_versions_are_refused(version in "[02-9][0-9]?|1[0-9]", rest: Vec<u8>) {
        let bytes = [version.as_bytes(), b"\0", &rest].concat();
        prop_assert_eq!(Request::parse(&bytes), Err(Malformed::Version));
    }

    #[test]
    fn a_mistake_is_told_in_one_line(
        name in "help|Thread\\.print|Thread\\.dump_to_file|.{0,5}",
        words in "( |\n|\u{2003}|=|'|\"|-l|-format|-overwrite|json|é|.){0,12}",
    ) {
        let mistake = jcmd(&format!("{name} {words}")).err().unwrap_or_default();
        prop_assert!(!mistake.contains(char::is_control), "{}", mistake);
    }

    #[test]
    fn a_path_needs_quotes_only_if_it_has_a_space(path in "[/a-zé][ a-zé/=.'\\\\-]{0,20}") {
        let word = if path.contains(' ') { format!("\"{path}\"") } else { path.clone() };
        let expected = Command::DumpToFile { path, format: Format::Json, overwrites: false };
        prop_assert_eq!(jcmd(&format!("Thread.dump_to_file {word} -format='json'")), Ok(expected));
    }
}
