//! Times as logs and spreadsheets write them.

use std::collections::BTreeSet;
use std::ops::Range;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use scoregate_model::{Millis, quoted};

/// How to read a date that is all numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum DateForm {
    Dmy,
    Mdy,
    Ymd,
    /// A spreadsheet's count of days.
    Serial,
    Unix,
}

/// Where a time with no offset of its own is.
pub(super) enum Zone {
    Known(TimeZone),
    /// In UTC or in this zone of a board's, which would put some results in other periods.
    InDoubt(String),
}

impl Zone {
    pub(super) fn of(given: Option<TimeZone>, of_boards: &BTreeSet<String>) -> Self {
        match (given, of_boards.iter().find(|zone| !matches!(zone.as_str(), "UTC" | "Etc/UTC"))) {
            (None, Some(zone)) => Self::InDoubt(zone.clone()),
            (given, _) => Self::Known(given.unwrap_or(TimeZone::UTC)),
        }
    }

    fn instant(&self, local: DateTime, text: &str) -> Result<Millis, String> {
        match self {
            Self::Known(zone) => zone.to_timestamp(local).map_or(Millis(i64::MAX), Millis::cut).checked(),
            Self::InDoubt(zone) => Err(format!(
                "{} has no offset, and a board's periods are in {zone}; say which it is in with --zone {zone} or --zone UTC",
                quoted(text)
            )),
        }
    }
}

/// As a spreadsheet's days, 1954 to 2064. As Unix times, some hours of the first day of 1970.
const LIKELY_SERIALS: Range<f64> = 20_000.0..60_000.0;

const NAMED_MONTHS: [&str; 8] =
    ["%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"];
const TIMES_OF_DAY: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];

pub(super) fn read(text: &str, zone: &Zone, order: Option<DateForm>) -> Result<Millis, String> {
    let unreadable = || format!("{} is not an RFC 3339 time, a date or a Unix time", quoted(text));
    let is_number = text
        .strip_prefix('-')
        .unwrap_or(text)
        .splitn(2, '.')
        .all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()));
    if is_number {
        return number(text, zone, order).unwrap_or_else(|| Err(unreadable()));
    }
    let with_offset = text.parse::<Timestamp>().or_else(|_| Timestamp::strptime("%F %T%.f %z", text));
    if let Ok(time) = with_offset.or_else(|_| jiff::fmt::rfc2822::parse(text).map(|time| time.timestamp())) {
        return Millis::cut(time).checked();
    }
    let (local, zone) = match text.strip_suffix("UTC").or_else(|| text.strip_suffix("GMT")) {
        Some(local) => (local.trim_end(), &Zone::Known(TimeZone::UTC)),
        None => (text, zone),
    };
    let local = match local.parse::<DateTime>() {
        Ok(local) => local,
        Err(_) => spelled_out(local, order)?.ok_or_else(unreadable)?,
    };
    zone.instant(local, text)
}

fn number(text: &str, zone: &Zone, form: Option<DateForm>) -> Option<Result<Millis, String>> {
    let in_doubt = |what: &str, flag: &str| {
        let text = quoted(text);
        Err(format!("{text} could be {what} or a Unix time; say which with --dates {flag} or --dates unix"))
    };
    let days: f64 = text.parse().ok()?;
    let run_together = matches!(text.len(), 8 | 12 | 14)
        .then(|| DateTime::strptime("%Y%m%d%H%M%S", format!("{text:0<14}")).ok())
        .flatten()
        .filter(|local| (1900..2200).contains(&local.year()));
    Some(match (form, run_together) {
        (Some(DateForm::Unix), _) => unix(text)?.checked(),
        (Some(DateForm::Serial), _) => {
            let since = SignedDuration::from_millis((days * 86_400_000.0).round() as i64);
            zone.instant(DateTime::constant(1899, 12, 30, 0, 0, 0, 0).checked_add(since).ok()?, text)
        }
        (Some(DateForm::Ymd), Some(local)) => zone.instant(local, text),
        (_, Some(_)) => in_doubt("a date", "ymd"),
        _ if LIKELY_SERIALS.contains(&days) => in_doubt("a spreadsheet's date", "serial"),
        _ => unix(text)?.checked(),
    })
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

fn spelled_out(text: &str, order: Option<DateForm>) -> Result<Option<DateTime>, String> {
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
    // With dashes, the year comes first as often as last.
    let year_first = parse("%y/%m/%d").filter(|_| date.find('-') == Some(2));
    let date = match (order, day_first, month_first) {
        _ if numbers.find('/') == Some(4) => parse("%Y/%m/%d"),
        (_, None, None) if date.contains(char::is_alphabetic) => NAMED_MONTHS
            .iter()
            .filter_map(|form| Date::strptime(form, date).ok())
            .find(|date| date.year() >= 1000),
        (Some(DateForm::Dmy), date, _) | (Some(DateForm::Mdy), _, date) => date,
        (Some(DateForm::Ymd), ..) => parse("%y/%m/%d"),
        (_, Some(one), Some(other)) if one != other => {
            return Err(format!(
                "{} could be {one} or {other}; say which with --dates dmy or --dates mdy",
                quoted(text)
            ));
        }
        (_, one, other) => match (one.or(other), year_first) {
            (Some(one), Some(other)) if one != other => {
                let form = if day_first.is_some() { "dmy" } else { "mdy" };
                return Err(format!(
                    "{} could be {one} or {other}; say which with --dates {form} or --dates ymd",
                    quoted(text)
                ));
            }
            (date, _) => date,
        },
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
            ("03/04/2026", None, Some(DateForm::Dmy), "2026-04-03T00:00:00Z"),
            ("4/3/26 9:05", None, Some(DateForm::Mdy), "2026-04-03T09:05:00Z"),
            ("25.04.2026 09:05:07", None, None, "2026-04-25T09:05:07Z"),
            ("April 3, 2026", None, None, "2026-04-03T00:00:00Z"),
            ("3-Apr-26", None, None, "2026-04-03T00:00:00Z"),
            ("20260403", None, Some(DateForm::Ymd), "2026-04-03T00:00:00Z"),
            ("202604031230", None, Some(DateForm::Ymd), "2026-04-03T12:30:00Z"),
            ("26-04-03", None, Some(DateForm::Ymd), "2026-04-03T00:00:00Z"),
            ("46115.5", Some(&seoul), Some(DateForm::Serial), "2026-04-03T03:00:00Z"),
            ("46115", None, Some(DateForm::Unix), "1970-01-01T12:48:35Z"),
            ("1700000000.25", Some(&seoul), None, "2023-11-14T22:13:20.25Z"),
            ("1700000000250", None, None, "2023-11-14T22:13:20.25Z"),
            ("1700000000250999", None, None, "2023-11-14T22:13:20.25Z"),
            ("-1.5", None, None, "1969-12-31T23:59:58.5Z"),
        ] {
            assert_eq!(read(text, &Zone::of(zone.cloned(), &[].into()), order), expected.parse(), "{text}");
        }
    }

    #[test]
    fn what_could_be_two_instants_names_the_flag_that_settles_it() {
        for (text, expected) in [
            ("03/04/2026", "--dates dmy"),
            ("20260403", "--dates ymd"),
            ("20260403123000", "--dates ymd"),
            ("26-04-03", "--dates ymd"),
            ("46115", "--dates serial"),
            ("soon", "is not"),
            ("2026-02-30", "is not"),
        ] {
            assert!(
                read(text, &Zone::Known(TimeZone::UTC), None)
                    .is_err_and(|message| message.contains(expected)),
                "{text}"
            );
        }
    }
}
