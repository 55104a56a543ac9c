//! The text form of [`Options`].

use std::time::Duration;

use super::{AttachMode, HeavyFence, Options, OptionsError, YieldAction, ZeroSleep};

struct Setting {
    name: &'static str,
    expected: &'static str,
    /// Gets the value in lower case, and gives `None` if it isn't what is expected.
    set: fn(&mut Options, &str) -> Option<()>,
}

const SETTINGS: &[Setting] = &[
    Setting {
        name: "biased_locking",
        expected: "on or off",
        set: |options, value| switch(value).map(|on| options.biased_locking = on),
    },
    Setting {
        name: "heavy_fence",
        expected: "auto, on or off",
        set: |options, value| {
            options.heavy_fence = match value {
                "auto" => HeavyFence::Auto,
                _ if switch(value)? => HeavyFence::On,
                _ => HeavyFence::Off,
            };
            Some(())
        },
    },
    Setting {
        name: "zero_sleep",
        expected: "yield or sleep",
        set: |options, value| {
            options.zero_sleep = match value {
                "yield" => ZeroSleep::Yield,
                "sleep" => ZeroSleep::Sleep,
                _ => return None,
            };
            Some(())
        },
    },
    Setting {
        name: "yield",
        expected: "yield, sleep or nothing",
        set: |options, value| {
            options.yield_action = match value {
                "yield" => YieldAction::Yield,
                "sleep" => YieldAction::Sleep,
                "nothing" => YieldAction::Nothing,
                _ => return None,
            };
            Some(())
        },
    },
    Setting {
        name: "min_sleep",
        expected: "a time such as 500us or 2ms",
        set: |options, value| duration(value).map(|time| options.min_sleep = time),
    },
    Setting {
        name: "attach",
        expected: "auto, on or off",
        set: |options, value| {
            options.attach = match value {
                "auto" => AttachMode::Auto,
                _ if switch(value)? => AttachMode::On,
                _ => AttachMode::Off,
            };
            Some(())
        },
    },
];

pub(super) fn names() -> Vec<&'static str> {
    SETTINGS.iter().map(|setting| setting.name).collect()
}

/// Sets each option that `text` gives properly, and returns what is wrong with the others.
pub(super) fn overlay(options: &mut Options, text: &str) -> Vec<OptionsError> {
    let text = text.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    let words = text.split(|c: char| c == ',' || c == ';' || c.is_whitespace());
    let mut words = words.filter(|word| !word.is_empty()).peekable();
    let pairs = std::iter::from_fn(|| {
        let pair = words.next()?;
        let unit = words.next_if(|word| units_per_second(&word.to_lowercase()).is_some());
        Some([pair, unit.unwrap_or_default()].concat())
    });
    pairs.filter_map(|pair| set(options, &pair).err()).collect()
}

fn set(options: &mut Options, pair: &str) -> Result<(), OptionsError> {
    let (name, value) = pair.split_once('=').unwrap_or((pair, "on"));
    let plain_name = name.to_lowercase().replace('-', "_");
    let Some(setting) = SETTINGS.iter().find(|setting| setting.name == plain_name) else {
        return Err(OptionsError::UnknownName(name.to_owned()));
    };
    (setting.set)(options, &value.to_lowercase()).ok_or_else(|| OptionsError::BadValue {
        name: setting.name,
        value: value.to_owned(),
        expected: setting.expected,
    })
}

fn switch(value: &str) -> Option<bool> {
    match value {
        "on" | "true" | "yes" | "1" => Some(true),
        "off" | "false" | "no" | "0" => Some(false),
        _ => None,
    }
}

fn duration(value: &str) -> Option<Duration> {
    let (number, unit) = value.split_at(value.find(char::is_alphabetic)?);
    Duration::try_from_secs_f64(number.parse::<f64>().ok()? / units_per_second(unit)?).ok()
}

fn units_per_second(unit: &str) -> Option<f64> {
    match unit {
        "ns" => Some(1e9),
        "us" | "µs" => Some(1e6),
        "ms" => Some(1e3),
        "s" => Some(1.0),
        _ => None,
    }
}
