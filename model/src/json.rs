//! Reads a result from JSON. Numbers are taken from their text, so none is ever rounded.

use std::borrow::Cow;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::{Draft, Field, InvalidField, Player, ResultId, Submission, limits};

impl Submission {
    pub fn from_json(json: &RawValue) -> Result<Self, InvalidField> {
        let mut draft = Draft::default();
        let members = members(json, "result")?;
        for (index, (Text(name), value)) in members.iter().enumerate() {
            if members[..index].iter().any(|(earlier, _)| earlier.0 == *name) {
                return Err(InvalidField::new(name, "is given twice"));
            }
            match (Field::named(name), name.as_ref()) {
                (Some(_), _) | (_, "stats" | "tags" | "links") if value.get() == "null" => {}
                (Some(field), _) => {
                    draft.set(field, &scalar(value).map_err(|reason| InvalidField::new(name, reason))?)?
                }
                (None, "stats") => set_each(&mut draft, name, value, Draft::set_stat)?,
                (None, "tags") => set_each(&mut draft, name, value, Draft::set_tag)?,
                (None, "links") => set_each(&mut draft, name, value, Draft::set_link)?,
                (None, _) => return Err(Draft::unknown_field(name)),
            }
        }
        draft.finish()
    }

    /// The id of a result that may be invalid in any other way, for its error to carry.
    pub fn id_in_json(json: &RawValue) -> Option<ResultId> {
        let members = members(json, "result").ok()?;
        let id = scalar(members.iter().find(|(name, _)| name.0 == "id")?.1).ok()?;
        (id.len() <= limits::TEXT_BYTES).then(|| id.as_ref().into())
    }
}

impl Player {
    /// A name that a caller asks about, which may be an integer as in a result.
    pub fn from_json(json: &RawValue) -> Result<Self, InvalidField> {
        Self::parse(&scalar(json).map_err(|reason| InvalidField::new("player", reason))?)
    }
}

fn set_each(
    draft: &mut Draft,
    group: &str,
    json: &RawValue,
    set: fn(&mut Draft, &str, &str) -> Result<(), InvalidField>,
) -> Result<(), InvalidField> {
    for (Text(name), value) in members(json, group)? {
        let text = scalar(value).map_err(|reason| InvalidField::new(format!("{group}.{name}"), reason))?;
        set(draft, &name, &text)?;
    }
    Ok(())
}

/// A string's content, or an integer's digits.
fn scalar(json: &RawValue) -> Result<Cow<'_, str>, String> {
    let text = json.get();
    if text.starts_with('"') {
        return serde_json::from_str(text).map(|Text(text)| text).map_err(|_| "is not valid Unicode".into());
    }
    if !text.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
        return Err("must be a string or an integer".into());
    }
    whole_digits(text)
        .map(Into::into)
        .ok_or_else(|| format!("{} is not a whole number in plain digits", crate::quoted(text)))
}

/// Those of a JSON number that is whole and has no exponent, which is then the same name wherever it is read.
pub fn whole_digits(number: &str) -> Option<&str> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    (!whole.contains(['e', 'E']) && fraction.bytes().all(|digit| digit == b'0')).then_some(whole)
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members in order, repeats included. Keeps one more than any object may hold.
fn members<'a>(json: &'a RawValue, field: &str) -> Result<Vec<(Text<'a>, &'a RawValue)>, InvalidField> {
    struct Members;

    impl<'de> Visitor<'de> for Members {
        type Value = Vec<(Text<'de>, &'de RawValue)>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut members = Vec::with_capacity(8);
            while let Some(member) = map.next_entry()? {
                members.push(member);
                if members.len() > limits::STATS {
                    while map.next_entry::<IgnoredAny, IgnoredAny>()?.is_some() {}
                    break;
                }
            }
            Ok(members)
        }
    }

    serde_json::Deserializer::from_str(json.get())
        .deserialize_map(Members)
        .map_err(|_| InvalidField::new(field, "must be a JSON object"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(members: &str) -> Result<Submission, InvalidField> {
        Submission::from_json(&RawValue::from_string(format!("{{{members}}}")).unwrap())
    }

    #[test]
    fn spellings_of_one_result_parse_alike() {
        let plain = parse(r#""id":"7","player":"é","at":"2026-01-01T00:00:00Z","stats":{"a":120,"b":-1}"#);
        let other = parse(
            r#""stats":{"b":"-1","a":120.000},"player":"\u00e9","id":7,"device":null,
               "at":"2026-01-01T01:00:00.0004+01:00""#,
        );
        assert_eq!(plain.unwrap(), other.unwrap());
    }

    #[test]
    fn large_integers_keep_every_digit() {
        let result =
            parse(r#""id":123456789012345678901234567890,"player":1,"stats":{"a":9007199254740993}"#);
        let result = result.unwrap();
        assert_eq!(result.id.as_str(), "123456789012345678901234567890");
        assert_eq!(result.stats["a"], 9_007_199_254_740_993);
    }

    #[test]
    fn each_fault_names_its_field() {
        let many = |count: usize| (0..count).map(|n| format!("\"s{n}\":1")).collect::<Vec<_>>().join(",");
        for (members, field, reason) in [
            (r#""stats":{"a":1.5}"#.to_owned(), "stats.a", "whole number"),
            (r#""stats":{"a":"1.000"}"#.into(), "stats.a", "could be 1 or 1000"),
            (r#""stats":{"a":9223372036854775808}"#.into(), "stats.a", "64-bit"),
            (r#""stats":{"a":null}"#.into(), "stats.a", "string or an integer"),
            (r#""stats":{"a":1,"a":2}"#.into(), "stats.a", "twice"),
            (r#""stats":[1]"#.into(), "stats", "object"),
            (r#""stats":{}"#.into(), "stats", "at least one"),
            (format!("\"stats\":{{{}}}", many(40)), "stats", "limit of 32"),
            (format!("\"tags\":{{{}}}", many(17)), "tags", "limit of 16"),
            (format!("\"links\":{{{}}}", many(9)), "links", "limit of 8"),
            (r#""links":{"ip":[1]}"#.into(), "links.ip", "string or an integer"),
            (r#""player":"q""#.into(), "player", "twice"),
            (r#""devise":"q""#.into(), "devise", "`device`"),
            (r#""device":"a\u0000b""#.into(), "device", "control"),
            (r#""device":"\ud800""#.into(), "device", "Unicode"),
            (format!("\"match\":\"{}\"", "é".repeat(129)), "match", "limit of 256"),
            (r#""at":1700000000"#.into(), "at", "RFC 3339"),
            (r#""duration_ms":-1"#.into(), "duration_ms", "negative"),
            (r#""outcome":"won""#.into(), "outcome", "win, loss or draw"),
        ] {
            let error = parse(&format!(r#""id":"1","player":"p",{members}"#)).unwrap_err();
            assert_eq!(error.field, field, "{members}");
            assert!(error.reason.contains(reason), "{members}: {error}");
        }
    }
}
