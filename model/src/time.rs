//! Instants and lengths of time, to the millisecond.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::quoted;

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Millis(pub i64);

impl Millis {
    /// The start of the year 1.
    pub const MIN: Self = Self(-62_135_596_800_000);
    /// The end of the year 5999, which keeps every instant within the 48 bits of a sort key.
    pub const MAX: Self = Self(127_174_492_799_999);

    /// The start of 1971. The zero times of Unix, Go and .NET come before it, as do seconds taken for milliseconds.
    pub(crate) const PLAUSIBLE: Self = Self(31_536_000_000);

    /// Cuts towards the past, so that instants before 1970 keep their order too.
    pub fn cut(time: Timestamp) -> Self {
        Self(time.as_nanosecond().div_euclid(1_000_000) as i64)
    }

    /// Whole days since the epoch, in UTC.
    pub fn day(self) -> i64 {
        self.0.div_euclid(86_400_000)
    }

    /// In UTC, as a bare date is.
    pub fn is_midnight(self) -> bool {
        self.0 % 86_400_000 == 0
    }

    pub fn checked(self) -> Result<Self, String> {
        if (Self::MIN..=Self::MAX).contains(&self) {
            Ok(self)
        } else {
            Err("must lie in the years 1 to 5999".into())
        }
    }
}

impl FromStr for Millis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let time = text.parse().map_err(|_| {
            format!("{} is not an RFC 3339 time with an offset, such as 2026-12-01T18:04:05Z", quoted(text))
        })?;
        Self::cut(time).checked()
    }
}

impl fmt::Display for Millis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Timestamp::from_millisecond(self.0) {
            Ok(time) => write!(f, "{time:.3}"),
            Err(_) => write!(f, "{} ms", self.0),
        }
    }
}

/// A length of time in milliseconds. A day is 24 hours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub i64);

impl Span {
    const UNITS: [(&str, i64); 5] =
        [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1_000), ("ms", 1)];
    const MAX: Self = Self(36_500 * 86_400_000);

    pub fn duration(self) -> std::time::Duration {
        std::time::Duration::from_millis(self.0.max(0).unsigned_abs())
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration = text
            .parse::<jiff::Span>()
            .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()))
            .map_err(|_| {
                format!("{} is not a duration such as \"500ms\", \"10m\" or \"7d\"", quoted(text))
            })?;
        if duration.is_negative() || duration.as_millis() > Self::MAX.0.into() {
            return Err(format!("{} is not between 0 and {}", quoted(text), Self::MAX));
        }
        if duration.as_nanos() % 1_000_000 != 0 {
            return Err(format!("{} is not a whole number of milliseconds", quoted(text)));
        }
        Ok(Self(duration.as_millis() as i64))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0 {
            return f.write_str("0s");
        }
        let mut rest = self.0;
        for (unit, size) in Self::UNITS {
            if rest >= size {
                write!(f, "{}{}{unit}", if rest == self.0 { "" } else { " " }, rest / size)?;
                rest %= size;
            }
        }
        Ok(())
    }
}

impl Add<Span> for Millis {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl Sub<Span> for Millis {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0))
    }
}

/// Text for people, and a plain number in the stored format.
macro_rules! text_or_number {
    ($name:ident, $expecting:literal, $schema:tt) => {
        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if serializer.is_human_readable() {
                    serializer.collect_str(self)
                } else {
                    serializer.serialize_i64(self.0)
                }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                struct Text;

                impl de::Visitor<'_> for Text {
                    type Value = $name;

                    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                        f.write_str($expecting)
                    }

                    fn visit_str<E: de::Error>(self, text: &str) -> Result<$name, E> {
                        text.parse().map_err(E::custom)
                    }
                }

                if deserializer.is_human_readable() {
                    deserializer.deserialize_str(Text)
                } else {
                    i64::deserialize(deserializer).map(Self)
                }
            }
        }
    };
}

text_or_number!(Millis, "a time in quotes, such as \"2026-12-01T18:04:05Z\"", { "type": "string", "format": "date-time" });
text_or_number!(Span, "a duration in quotes, such as \"10m\"", { "type": "string", "examples": ["500ms", "10m", "7d"] });

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_cut_towards_the_past_and_shown_in_utc() {
        for (text, shown) in [
            ("2026-12-01T18:04:05.1209+02:00", "2026-12-01T16:04:05.120Z"),
            ("2026-12-01T18:04:05Z", "2026-12-01T18:04:05.000Z"),
            ("1969-12-31T23:59:59.9995Z", "1969-12-31T23:59:59.999Z"),
        ] {
            assert_eq!(text.parse::<Millis>().unwrap().to_string(), shown);
        }
        assert_eq!(Millis::MIN.to_string(), "0001-01-01T00:00:00.000Z");
        assert_eq!(Millis::MAX.to_string(), "5999-12-31T23:59:59.999Z");
        for text in ["2026-12-01T18:04:05", "6000-01-01T00:00:00Z", "yesterday", ""] {
            assert!(text.parse::<Millis>().is_err(), "{text}");
        }
    }

    #[test]
    fn durations_survive_being_shown() {
        for (text, millis) in [("0s", 0), ("90s", 90_000), ("7d", 604_800_000), ("1 hour 5ms", 3_600_005)] {
            assert_eq!(text.parse(), Ok(Span(millis)));
            assert_eq!(Span(millis).to_string().parse(), Ok(Span(millis)));
        }
        for text in ["10", "-1s", "1 month", "1us", "40000d"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }
}
