//! Options: their text form, and what they do.

use std::time::Duration;

use hotthread::{
    HeavyFence, Options, OptionsError, YieldAction, ZeroSleep, current, interrupted, sleep,
    yield_now,
};

use crate::support::*;

fn parse(text: &str) -> Result<Options, OptionsError> {
    text.parse()
}

#[test]
fn the_defaults_are_as_documented() {
    let defaults = "biased_locking=on,heavy_fence=auto,zero_sleep=yield,yield=yield,min_sleep=1ms,\
                    attach=auto";
    for text in [defaults, "", " ,\n"] {
        assert_eq!(parse(text), Ok(Options::default()));
    }
    isolated("", || assert_eq!(Options::current(), Options::default()));
}

#[test]
fn options_are_read_as_people_type_them() {
    let mut expected = Options::default();
    expected.biased_locking = false;
    expected.heavy_fence = HeavyFence::On;
    expected.zero_sleep = ZeroSleep::Sleep;
    expected.yield_action = YieldAction::Nothing;
    expected.min_sleep = Duration::from_micros(2_500);
    for text in [
        "biased_locking=off,heavy_fence=on,zero_sleep=sleep,yield=nothing,min_sleep=2500us",
        " Biased-Locking = FALSE; heavy_fence  zero_sleep=Sleep,\r\nYIELD=nothing, min_sleep=2.5MS\n",
        "yield=sleep min_sleep = 2.5 ms biased_locking=0 heavy_fence=1 zero_sleep=sleep yield=nothing",
    ] {
        assert_eq!(parse(text), Ok(expected), "{text:?}");
    }
}

#[test]
fn a_mistake_is_named() {
    let message = |text: &str| parse(text).unwrap_err().to_string();
    let unknown = message("yield=sleep,biased_lokcing=off");
    assert!(unknown.contains("\"biased_lokcing\"") && unknown.contains("biased_locking"));
    assert_eq!(message("yield=Maybe"), "option yield takes yield, sleep or nothing, not \"Maybe\"");
    for time in ["", "5", "ms", "-1ms", "1 parsec", "1e99s", "infs", "NaNms", "1=2ms"] {
        assert!(message(&format!("min_sleep={time}")).starts_with("option min_sleep takes a time"));
    }
}

#[test]
fn a_mistake_in_the_environment_is_reported_once_and_the_rest_applies() {
    let output = isolated("yeild=sleep,min_sleep=3ms", || {
        Options::default().apply().unwrap();
        assert_eq!(parse("min_sleep=3ms"), Ok(Options::current()));
    });
    assert_eq!(stderr(&output).matches("HOTTHREAD_OPTIONS: unknown option \"yeild\"").count(), 1);
}

#[test]
fn the_environment_has_the_last_word() {
    isolated("yield=nothing", || {
        parse("yield=sleep,zero_sleep=sleep").unwrap().apply().unwrap();
        assert_eq!(parse("yield=nothing,zero_sleep=sleep"), Ok(elsewhere(Options::current)));
    });
}

#[test]
fn the_heavy_fence_cannot_be_taken_back() {
    isolated("", || {
        parse("heavy_fence=off").unwrap().apply().unwrap();
        visit(raw_monitor());
        let on = parse("heavy_fence=on").unwrap();
        on.apply().unwrap();
        let refused = parse("heavy_fence=off,yield=nothing").unwrap().apply();
        if has_heavy_fence() {
            assert_eq!((refused, Options::current()), (Err(OptionsError::HeavyFenceInUse), on));
        } else {
            assert_eq!((refused, Options::current().heavy_fence), (Ok(()), HeavyFence::Off));
        }
    });
}

#[test]
fn a_yield_can_be_made_to_sleep_uninterruptibly() {
    isolated("yield=sleep,min_sleep=20ms", || {
        current().interrupt();
        in_full(yield_now);
        assert!(interrupted());
    });
}

#[test]
fn a_zero_sleep_can_be_made_to_sleep_but_checks_the_flag_first() {
    isolated("zero_sleep=sleep,min_sleep=20ms", || {
        in_full(|| sleep(Duration::ZERO)).unwrap();
        current().interrupt();
        assert!(sleep(Duration::ZERO).is_err());
    });
}
