//! Names and times, as people read them.

use std::time::Duration;

use disqualified::ShortName;
use hotthread::inspect::{Object, WaitKind};

/// Another process's text, which can't end a line or command a terminal.
pub(super) fn printable(text: &str) -> String {
    text.escape_debug().to_string().replace("\\'", "'").replace("\\\"", "\"")
}

/// The type, without the paths of its modules.
pub(super) fn short_type(object: &Object) -> String {
    ShortName(object.type_name.as_deref().unwrap_or("lock")).to_string()
}

pub(super) fn activity(kind: WaitKind, object: Option<&Object>) -> String {
    let on = |verb| object.map_or(String::from(verb), |it| format!("{verb} on {}", short_type(it)));
    match kind {
        WaitKind::Sleep => "Sleeping".to_owned(),
        WaitKind::Park => "Parked".to_owned(),
        WaitKind::Join => "Joining".to_owned(),
        WaitKind::Io => "Waiting for I/O".to_owned(),
        _ if kind.is_for_lock() => on("Blocked"),
        _ => on("Waiting"),
    }
}

/// At most seven characters, up to a year.
pub(super) fn brief(time: Duration) -> String {
    match time.as_secs() {
        0 if time.is_zero() => "0".to_owned(),
        0 if time.as_millis() == 0 => format!("{}µs", time.as_micros()),
        0 => format!("{}ms", time.as_millis()),
        1..60 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ 3600..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d{:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}
