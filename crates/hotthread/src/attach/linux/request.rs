//! A request's framing: `1␀operation␀argument␀argument␀argument␀`.

use std::fmt;

const VERSION: &[u8] = b"1\0";
// HotSpot's limits.
const MOST_OPERATION_BYTES: usize = 16;
const MOST_ARGUMENT_BYTES: usize = 1024;

/// Any input of this size is either a request or malformed.
pub(crate) const MOST_BYTES: usize =
    VERSION.len() + MOST_OPERATION_BYTES + 1 + 3 * (MOST_ARGUMENT_BYTES + 1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Request<'a> {
    pub(crate) operation: &'a str,
    /// Those that aren't used are empty.
    pub(crate) arguments: [&'a str; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Malformed {
    Version,
    TooLong { limit: usize },
    NotText,
}

impl<'a> Request<'a> {
    /// Gives `None` while more bytes are needed. No later bytes change any other answer.
    pub(crate) fn parse(received: &'a [u8]) -> Result<Option<Self>, Malformed> {
        let Some(mut rest) = received.strip_prefix(VERSION) else {
            return if VERSION.starts_with(received) { Ok(None) } else { Err(Malformed::Version) };
        };
        let mut fields = [""; 4];
        let mut limit = MOST_OPERATION_BYTES;
        for field in &mut fields {
            let Some(end) = rest.iter().take(limit + 1).position(|&byte| byte == 0) else {
                return if rest.len() > limit {
                    Err(Malformed::TooLong { limit })
                } else {
                    Ok(None)
                };
            };
            *field = str::from_utf8(&rest[..end]).map_err(|_| Malformed::NotText)?;
            (rest, limit) = (&rest[end + 1..], MOST_ARGUMENT_BYTES);
        }
        let [operation, arguments @ ..] = fields;
        Ok(Some(Self { operation, arguments }))
    }
}

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version => f.write_str("Only version 1 of the attach protocol is spoken here"),
            Self::TooLong { limit } => write!(f, "A part of the request is over {limit} bytes"),
            Self::NotText => f.write_str("The request is not UTF-8"),
        }
    }
}
