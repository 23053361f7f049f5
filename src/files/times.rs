//! Times as logs and spreadsheets write them.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use scoregate_model::{Millis, quoted};

/// How to read a date that is all numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

const NAMED_MONTHS: [&str; 8] =
    ["%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"];
const TIMES_OF_DAY: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];

/// A time with no offset of its own is in `zone`, or else in UTC.
pub(super) fn read(text: &str, zone: Option<&TimeZone>, order: Option<DateOrder>) -> Result<Millis, String> {
    let unreadable = || format!("{} is not an RFC 3339 time, a date or a Unix time", quoted(text));
    let is_number = text
        .strip_prefix('-')
        .unwrap_or(text)
        .splitn(2, '.')
        .all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()));
    if is_number {
        let as_date = Date::strptime("%Y%m%d", text)
            .is_ok_and(|date| text.len() == 8 && (1900..2200).contains(&date.year()));
        if !as_date {
            return unix(text).ok_or_else(unreadable)?.checked();
        } else if order != Some(DateOrder::Ymd) {
            return Err(format!(
                "{} could be a date or a Unix time; for a date, give --dates ymd",
                quoted(text)
            ));
        }
    }
    let with_offset = text.parse::<Timestamp>().or_else(|_| Timestamp::strptime("%F %T%.f %z", text));
    if let Ok(time) = with_offset.or_else(|_| jiff::fmt::rfc2822::parse(text).map(|time| time.timestamp())) {
        return Millis::cut(time).checked();
    }
    let (local, zone) = match text.strip_suffix("UTC").or_else(|| text.strip_suffix("GMT")) {
        Some(local) => (local.trim_end(), None),
        None => (text, zone),
    };
    let local = match local.parse::<DateTime>() {
        Ok(local) => local,
        Err(_) => spelled_out(local, order)?.ok_or_else(unreadable)?,
    };
    Millis::cut(zone.unwrap_or(&TimeZone::UTC).to_timestamp(local).map_err(|_| unreadable())?).checked()
}

/// Seconds, milliseconds, microseconds or nanoseconds, told apart by size: each starts in 1973.
fn unix(text: &str) -> Option<Millis> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let places = match whole.parse::<i64>().ok()?.unsigned_abs() {
        0..100_000_000_000 => 9,
        100_000_000_000..100_000_000_000_000 => 6,
        100_000_000_000_000..100_000_000_000_000_000 => 3,
        _ => 0,
    };
    let nanos: i128 = format!("{whole}{fraction:0<places$.places$}").parse().ok()?;
    Some(Millis(nanos.div_euclid(1_000_000) as i64))
}

fn spelled_out(text: &str, order: Option<DateOrder>) -> Result<Option<DateTime>, String> {
    let time_start = text.find(':').and_then(|colon| text[..colon].rfind(' '));
    let (date, time) = match time_start {
        Some(start) => (
            &text[..start],
            TIMES_OF_DAY.iter().find_map(|form| Time::strptime(form, &text[start + 1..]).ok()),
        ),
        None => (text, Some(Time::midnight())),
    };
    let date = date.trim_end_matches([',', ' ']);
    let numbers = date.replace(['.', '-'], "/");
    let parse = |form: &str| Date::strptime(form, &numbers).ok();
    let short_year = numbers.rsplit('/').next().is_some_and(|year| year.len() <= 2);
    let [day_first, month_first] =
        if short_year { ["%d/%m/%y", "%m/%d/%y"] } else { ["%d/%m/%Y", "%m/%d/%Y"] }.map(parse);
    let date = match (order, day_first, month_first) {
        _ if numbers.find('/') == Some(4) => parse("%Y/%m/%d"),
        (_, None, None) if date.contains(char::is_alphabetic) => NAMED_MONTHS
            .iter()
            .filter_map(|form| Date::strptime(form, date).ok())
            .find(|date| date.year() >= 1000),
        (Some(DateOrder::Dmy), date, _) | (Some(DateOrder::Mdy), _, date) => date,
        (Some(DateOrder::Ymd), ..) => parse("%y/%m/%d"),
        (None, Some(one), Some(other)) if one != other => {
            return Err(format!(
                "{} could be {one} or {other}; say which with --dates dmy or --dates mdy",
                quoted(text)
            ));
        }
        (None, one, other) => one.or(other),
    };
    Ok(date.zip(time).map(|(date, time)| date.to_datetime(time)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_gives_its_instant() {
        let seoul = TimeZone::get("Asia/Seoul").unwrap();
        for (text, zone, order, expected) in [
            ("2026-04-03 12:30:00.5+02:00", Some(&seoul), None, "2026-04-03T10:30:00.5Z"),
            ("2026-04-03 12:30:00 +0200", None, None, "2026-04-03T10:30:00Z"),
            ("2026-04-03 12:30:00 UTC", Some(&seoul), None, "2026-04-03T12:30:00Z"),
            ("2026-04-03 12:30", Some(&seoul), None, "2026-04-03T03:30:00Z"),
            ("1916-07-02", None, None, "1916-07-02T00:00:00Z"),
            ("2026/4/3 1:05 PM", None, None, "2026-04-03T13:05:00Z"),
            ("03/04/2026", None, Some(DateOrder::Dmy), "2026-04-03T00:00:00Z"),
            ("4/3/26 9:05", None, Some(DateOrder::Mdy), "2026-04-03T09:05:00Z"),
            ("25.04.2026 09:05:07", None, None, "2026-04-25T09:05:07Z"),
            ("April 3, 2026", None, None, "2026-04-03T00:00:00Z"),
            ("3-Apr-26", None, None, "2026-04-03T00:00:00Z"),
            ("20260403", None, Some(DateOrder::Ymd), "2026-04-03T00:00:00Z"),
            ("1700000000.25", Some(&seoul), None, "2023-11-14T22:13:20.25Z"),
            ("1700000000250", None, None, "2023-11-14T22:13:20.25Z"),
            ("1700000000250999", None, None, "2023-11-14T22:13:20.25Z"),
            ("-1.5", None, None, "1969-12-31T23:59:58.5Z"),
        ] {
            assert_eq!(read(text, zone, order), expected.parse(), "{text}");
        }
    }

    #[test]
    fn what_could_be_two_instants_names_the_flag_that_settles_it() {
        for (text, expected) in [
            ("03/04/2026", "--dates dmy"),
            ("20260403", "--dates ymd"),
            ("soon", "is not"),
            ("2026-02-30", "is not"),
        ] {
            assert!(read(text, None, None).is_err_and(|message| message.contains(expected)), "{text}");
        }
    }
}
