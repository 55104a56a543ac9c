//! Dates in UTC, as dumps print them.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

/// A time, which displays as `2027-01-02 16:12:22`.
pub(super) struct Utc(pub(super) SystemTime);

impl fmt::Display for Utc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const DAYS_IN_400_YEARS: u64 = 146_097;

        let seconds = self.0.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let (days, second) = (seconds / 86_400, seconds % 86_400);
        let (mut year, mut month) = (1970 + days / DAYS_IN_400_YEARS * 400, 1);
        let mut day = days % DAYS_IN_400_YEARS;
        while let Some(rest) = day.checked_sub(days_in(year, month)) {
            (year, month, day) = (year + month / 12, month % 12 + 1, rest);
        }
        write!(f, "{year}-{month:02}-{:02} ", day + 1)?;
        write!(f, "{:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60)
    }
}

fn days_in(year: u64, month: u64) -> u64 {
    let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    match month {
        2 => 28 + u64::from(is_leap),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn dates_agree_with_humantime() {
        for seconds in (0..20_000_000_000).step_by(7_654_321).chain([951_782_400, 4_107_542_399]) {
            let time = UNIX_EPOCH + Duration::from_secs(seconds);
            let expected = humantime::format_rfc3339_seconds(time).to_string();
            assert_eq!(Utc(time).to_string().replace(' ', "T") + "Z", expected);
        }
    }
}
