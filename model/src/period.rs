//! How a board divides time. A period follows from an instant alone, so a rollover needs no job.

use std::sync::{Arc, Mutex};

use croner::Cron;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{DefinitionError, GameDefinition, Millis, Span, did_you_mean, limits, quoted};

const DAY: Span = Span(86_400_000);

/// It holds `start`, and not `end`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Period {
    pub name: String,
    pub start: Millis,
    pub end: Millis,
}

impl Period {
    pub fn holds(&self, at: Millis) -> bool {
        (self.start..self.end).contains(&at)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PeriodSettings {
    /// So many hours, days, weeks or months, such as "1 day".
    every: Option<String>,
    /// A local time at which some period begins.
    start: Option<String>,
    /// A new period at each firing, such as "0 5 * * MON".
    cron: Option<String>,
    /// An IANA name. Default: UTC.
    zone: Option<String>,
    seasons: Option<Vec<Period>>,
    /// A rolling window: each period's table counts so many periods, up to its own.
    last: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Hours(i64),
    Months(i64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Rhythm {
    Every(Step, DateTime),
    Cron(Box<Cron>),
    Seasons(Vec<Period>),
}

#[derive(Clone, Debug)]
pub struct Schedule {
    rhythm: Rhythm,
    zone: TimeZone,
    window: usize,
    /// Nearly every result falls in the same period as the last.
    last: Arc<Mutex<Option<Period>>>,
    last_windows: Arc<Mutex<Arc<[Period]>>>,
}

impl PartialEq for Schedule {
    fn eq(&self, other: &Self) -> bool {
        self.rhythm == other.rhythm
            && self.window == other.window
            && self.zone.iana_name() == other.zone.iana_name()
    }
}

impl Eq for Schedule {}

fn step(every: &str) -> Option<Step> {
    let (count, unit) = every.trim().split_at(every.trim().find(|c: char| !c.is_ascii_digit())?);
    let count = Some(if count.is_empty() { 1 } else { count.parse().ok()? })
        .filter(|count| (1..=1_000).contains(count))?;
    Some(match unit.trim().trim_end_matches('s') {
        "hour" | "h" => Step::Hours(count),
        "day" | "d" => Step::Hours(24 * count),
        "week" | "w" => Step::Hours(168 * count),
        "month" => Step::Months(count),
        _ => return None,
    })
}

fn in_order(mut seasons: Vec<Period>) -> Result<Vec<Period>, DefinitionError> {
    for (place, season) in seasons.iter().enumerate() {
        GameDefinition::check_name(&season.name).map_err(|error| error.at("name").at(place))?;
        let clash = seasons[..place].iter().find(|other| {
            other.name == season.name || (other.start < season.end && season.start < other.end)
        });
        let message = match clash {
            _ if ["current", "previous"].contains(&season.name.as_str()) => {
                "must not be named current or previous".into()
            }
            _ if season.end <= season.start => "must end after it starts".into(),
            Some(other) => format!("overlaps, or has the name of, the season {}", other.name),
            None => continue,
        };
        return Err(DefinitionError::new(message).at(place));
    }
    seasons.sort_by_key(|season| season.start);
    Ok(seasons)
}

impl PeriodSettings {
    pub(crate) fn window(&self) -> usize {
        self.last.unwrap_or(1)
    }

    pub(crate) fn schedule(&self) -> Result<Schedule, DefinitionError> {
        let refuse = |key: &str, message: &str| DefinitionError::new(message).at(key);
        let zone = self.zone.as_deref().unwrap_or("UTC");
        let zone = TimeZone::get(zone).map_err(|_| {
            let known = jiff::tz::db().available().map(|name| name.to_string());
            refuse("zone", &format!("{} is not an IANA time zone{}", quoted(zone), did_you_mean(zone, known)))
        })?;
        if !(1..=limits::WINDOW).contains(&self.window()) {
            return Err(refuse("last", &format!("must be from 1 to {}", limits::WINDOW)));
        } else if self.last.is_some() && self.seasons.is_some() {
            return Err(refuse(
                "last",
                "needs `every` or `cron`, since a result counts in later periods, and later seasons may not exist yet",
            ));
        }
        let rhythm = match self {
            Self { every: Some(every), start, cron: None, seasons: None, .. } => {
                let step = step(every).ok_or_else(|| {
                    refuse("every", "must be 1 to 1000 hours, days, weeks or months, such as \"1 day\"")
                })?;
                // The default is a Monday, and the first of a month.
                let start = start.as_deref().unwrap_or("2024-01-01");
                let local = start.parse().ok().filter(|_| start.parse::<Timestamp>().is_err());
                Rhythm::Every(
                    step,
                    local.ok_or_else(|| {
                        refuse(
                            "start",
                            "must be a time in `zone` with no offset, such as \"2026-01-01T05:00\"",
                        )
                    })?,
                )
            }
            Self { cron: Some(cron), every: None, start: None, seasons: None, .. } => {
                let parsed = cron.parse::<Cron>().map_err(|error| refuse("cron", &error.to_string()))?;
                if cron.split_whitespace().count() > 5
                    || parsed.find_next_occurrence(&DateTime::constant(2024, 1, 1, 0, 0, 0, 0), true).is_err()
                {
                    return Err(refuse("cron", "must have five fields, and come round at some time"));
                }
                Rhythm::Cron(Box::new(parsed))
            }
            Self { seasons: Some(seasons), every: None, start: None, cron: None, zone: None, .. } => {
                Rhythm::Seasons(in_order(seasons.clone()).map_err(|error| error.at("seasons"))?)
            }
            _ => {
                return Err(DefinitionError::new(
                    "takes `every` with `start` and `zone`, or `cron` with `zone`, or `seasons` alone",
                ));
            }
        };
        Ok(Schedule {
            rhythm,
            zone,
            window: self.window(),
            last: Arc::default(),
            last_windows: Arc::default(),
        })
    }
}

impl Schedule {
    pub fn seasons(&self) -> Option<&[Period]> {
        if let Rhythm::Seasons(seasons) = &self.rhythm { Some(seasons) } else { None }
    }

    /// `seasons` are in order.
    pub(crate) fn with_seasons(self, seasons: &[Period]) -> Self {
        Self {
            rhythm: Rhythm::Seasons(seasons.into()),
            last: Arc::default(),
            last_windows: Arc::default(),
            ..self
        }
    }

    pub fn zone(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }

    /// None between seasons.
    pub fn period_of(&self, at: Millis) -> Option<Period> {
        let mut last = self.last.lock().ok()?;
        if last.as_ref().is_none_or(|period| !period.holds(at)) {
            *last = match &self.rhythm {
                Rhythm::Seasons(seasons) => seasons.iter().find(|season| season.holds(at)).cloned(),
                Rhythm::Every(step, start) => self.between(at, self.steps_around(at, *step, *start)?),
                Rhythm::Cron(cron) => self.between(at, self.firings_around(at, cron)?),
            };
        }
        last.clone()
    }

    pub fn window(&self) -> usize {
        self.window
    }

    /// The periods whose tables count what was played at an instant: its own, and then any later windows.
    pub fn windows_of(&self, at: Millis) -> Arc<[Period]> {
        let Ok(mut last) = self.last_windows.lock() else { return Arc::default() };
        if last.first().is_none_or(|own| !own.holds(at)) {
            let mut next = at;
            let periods = std::iter::from_fn(|| self.period_of(next).inspect(|period| next = period.end));
            *last = periods.take(self.window).collect();
        }
        last.clone()
    }

    /// All the time that a period's table counts.
    pub fn reach_of(&self, period: &Period) -> Period {
        let earlier = (1..self.window)
            .fold(period.start, |start, _| self.period_of(start - Span(1)).map_or(start, |own| own.start));
        Period { start: earlier, ..period.clone() }
    }

    /// When a period next begins or ends.
    pub fn next_boundary(&self, after: Millis) -> Option<Millis> {
        let next_season =
            || self.seasons()?.iter().map(|season| season.start).filter(|&start| start > after).min();
        self.period_of(after).map(|period| period.end).or_else(next_season)
    }

    /// `current`, `previous`, a period's name, or any instant within one.
    pub fn find(&self, wanted: &str, now: Millis) -> Option<Period> {
        match (wanted, self.seasons()) {
            ("current", _) => self.period_of(now),
            ("previous", Some(seasons)) => seasons.iter().rfind(|season| season.end <= now).cloned(),
            ("previous", None) => self.period_of(self.period_of(now)?.start - Span(1)),
            (_, Some(seasons)) if seasons.iter().any(|season| season.name == wanted) => {
                seasons.iter().find(|season| season.name == wanted).cloned()
            }
            _ => self.period_of(match wanted.parse() {
                Ok(instant) => instant,
                Err(_) if wanted.len() == "2026-01-01".len() => self
                    .instant(wanted.parse::<jiff::civil::Date>().ok()?.at(23, 59, 59, 0))?
                    .checked()
                    .ok()?,
                Err(_) => self.instant(wanted.parse().ok()?)?.checked().ok()?,
            }),
        }
    }

    fn local(&self, at: Millis) -> Option<DateTime> {
        Some(self.zone.to_datetime(Timestamp::from_millisecond(at.0).ok()?))
    }

    /// A time that is skipped moves forward by the gap, and one that is repeated takes the first.
    fn instant(&self, local: DateTime) -> Option<Millis> {
        self.zone.to_ambiguous_timestamp(local).compatible().ok().map(Millis::cut)
    }

    /// Local times, widened by any change of the clocks nearby, since that can reorder boundaries.
    fn local_reach(&self, at: Millis) -> Option<(DateTime, DateTime)> {
        let offset =
            |at: Millis| Some(self.zone.to_offset(Timestamp::from_millisecond(at.0).ok()?).seconds());
        let (local, shift) = (
            self.local(at)?,
            jiff::SignedDuration::from_secs(offset(at - DAY - DAY)?.abs_diff(offset(at + DAY + DAY)?).into()),
        );
        Some((local.checked_sub(shift).ok()?, local.checked_add(shift).ok()?))
    }

    fn steps_around(&self, at: Millis, step: Step, start: DateTime) -> Option<Vec<DateTime>> {
        let steps_to = |local: DateTime| match step {
            Step::Hours(hours) => local.duration_since(start).as_hours().div_euclid(hours),
            Step::Months(months) => (12 * i64::from(local.year() - start.year())
                + i64::from(local.month() - start.month()))
            .div_euclid(months),
        };
        let boundary = |steps: i64| match step {
            Step::Hours(hours) => start.checked_add(jiff::SignedDuration::from_hours(steps * hours)).ok(),
            Step::Months(months) => {
                start.checked_add(jiff::Span::new().try_months(steps * months).ok()?).ok()
            }
        };
        let (low, high) = self.local_reach(at)?;
        Some((steps_to(low) - 2..=steps_to(high) + 2).filter_map(boundary).collect())
    }

    fn firings_around(&self, at: Millis, cron: &Cron) -> Option<Vec<DateTime>> {
        let (low, high) = self.local_reach(at)?;
        let low = low.with().subsec_nanosecond(0).build().ok()?;
        // The search goes back no further than the year 1, so the first period starts with time itself.
        let mut firings = vec![
            cron.find_previous_occurrence(&low, true).unwrap_or(DateTime::constant(0, 12, 31, 0, 0, 0, 0)),
        ];
        while let Some(last) = firings.last().filter(|&&last| last <= high) {
            firings.push(cron.find_next_occurrence(last, false).ok()?);
        }
        Some(firings)
    }

    fn between(&self, at: Millis, boundaries: Vec<DateTime>) -> Option<Period> {
        let instants = || boundaries.iter().filter_map(|&local| self.instant(local));
        let (start, end) =
            (instants().filter(|&start| start <= at).max()?, instants().filter(|&end| end > at).min()?);
        let is_whole_days = matches!(self.rhythm, Rhythm::Every(Step::Months(_), _))
            || matches!(self.rhythm, Rhythm::Every(Step::Hours(hours), _) if hours % 24 == 0);
        let name = self.local(start)?.strftime(if is_whole_days { "%F" } else { "%FT%R" }).to_string();
        Some(Period { name, start: start.max(Millis::MIN), end })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bounds(settings: serde_json::Value, at: &str) -> String {
        let schedule = PeriodSettings::deserialize(settings).unwrap().schedule().unwrap();
        let period = schedule.period_of(at.parse().unwrap()).unwrap();
        assert_eq!(schedule.find(&period.name, Millis(0)).as_ref(), Some(&period));
        format!("{} {}", &period.start.to_string()[..16], &period.end.to_string()[..16])
    }

    #[test]
    fn boundaries_follow_the_zones_calendar() {
        for (every, start, cron, at, expected) in [
            (
                "1 day",
                "2026-01-01T00:00",
                "0 0 * * *",
                "2026-03-08T12:00:00Z",
                "2026-03-08T05:00 2026-03-09T04:00",
            ),
            (
                "1 day",
                "2030-01-01T02:30",
                "30 2 * * *",
                "2026-03-08T07:29:59.999Z",
                "2026-03-07T07:30 2026-03-08T07:30",
            ),
            (
                "1 day",
                "2030-01-01T02:30",
                "30 2 * * *",
                "2026-03-08T07:30:00Z",
                "2026-03-08T07:30 2026-03-09T06:30",
            ),
            (
                "1 day",
                "2026-01-01T01:30",
                "30 1 * * *",
                "2026-11-01T06:10:00Z",
                "2026-11-01T05:30 2026-11-02T06:30",
            ),
            (
                "1 hour",
                "2026-01-01T00:00",
                "0 * * * *",
                "2026-11-01T06:10:00Z",
                "2026-11-01T05:00 2026-11-01T07:00",
            ),
            (
                "1 week",
                "2026-01-05T05:00",
                "0 5 * * MON",
                "1969-12-31T00:00:00Z",
                "1969-12-29T10:00 1970-01-05T10:00",
            ),
            (
                "1 month",
                "2026-01-31T00:00",
                "0 0 L * *",
                "2026-03-30T00:00:00Z",
                "2026-02-28T05:00 2026-03-31T04:00",
            ),
        ] {
            let zone = "America/New_York";
            assert_eq!(
                bounds(serde_json::json!({ "every": every, "start": start, "zone": zone }), at),
                expected
            );
            assert_eq!(bounds(serde_json::json!({ "cron": cron, "zone": zone }), at), expected, "{cron}");
        }
    }
}
