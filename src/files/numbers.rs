//! Numbers as spreadsheets write them, read without ever passing through a double.

use scoregate_model::quoted;

/// The mark before a number's fraction. The other one then groups thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Decimal {
    Point,
    Comma,
}

/// The number times `scale`, which must come out whole.
pub(super) fn read(text: &str, decimal: Option<Decimal>, scale: Option<i64>) -> Result<i64, String> {
    if let (Ok(plain), None) = (text.parse(), scale) {
        return Ok(plain);
    }
    let unreadable = || format!("{} is not a number in plain digits", quoted(text));
    let (negative, digits) = match text.strip_prefix(['-', '−']) {
        Some(digits) => (true, digits),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    };
    let mark = match decimal {
        Some(Decimal::Point) => Some('.'),
        Some(Decimal::Comma) => Some(','),
        None => evident_mark(digits, scale.is_some()).map_err(|()| {
            format!(
                "{} could be a fraction or thousands; say which with --decimal point or --decimal comma",
                quoted(text)
            )
        })?,
    };
    let (whole, fraction) = mark.and_then(|mark| digits.split_once(mark)).unwrap_or((digits, ""));
    let groups: Vec<_> = whole.split([',', '.', ' ', '\'', '_', '\u{a0}', '\u{202f}']).collect();
    let well_grouped = groups.len() == 1
        || (1..=3).contains(&groups[0].len()) && groups[1..].iter().all(|group| group.len() == 3);
    let all_digits = groups.concat() + fraction;
    if !well_grouped || all_digits.is_empty() || !all_digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(unreadable());
    }
    let fraction = fraction.trim_end_matches('0');
    let too_large = || format!("{} does not fit in a 64-bit signed integer", quoted(text));
    let scaled = format!("0{}{fraction}", groups.concat()).parse::<i128>().ok();
    let scaled = scaled.and_then(|value| value.checked_mul(scale.unwrap_or(1).into()));
    let (scaled, divisor) = scaled.zip(10i128.checked_pow(fraction.len() as u32)).ok_or_else(too_large)?;
    if scaled % divisor != 0 {
        return Err(format!(
            "{} is not a whole number; multiply its column with --scale STAT={divisor}",
            quoted(text)
        ));
    }
    i64::try_from(if negative { -scaled } else { scaled } / divisor).map_err(|_| too_large())
}

/// The decimal mark, where the number itself shows it. An error where it could be read both ways.
fn evident_mark(digits: &str, fractions_expected: bool) -> Result<Option<char>, ()> {
    let Some((place, last)) = digits.char_indices().rfind(|(_, mark)| matches!(mark, '.' | ',')) else {
        return Ok(None);
    };
    let (before, after) = (&digits[..place], &digits[place + 1..]);
    if before.contains(last) {
        return Ok(None);
    }
    let could_group = after.len() == 3 && (1..=3).contains(&before.len()) && !before.starts_with('0');
    if could_group && !(fractions_expected && last == '.') { Err(()) } else { Ok(Some(last)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_gives_its_value_or_names_the_flag_that_settles_it() {
        for (text, decimal, scale, expected) in [
            ("120.0", None, None, Ok(120)),
            ("120,00", None, None, Ok(120)),
            ("−5", None, None, Ok(-5)),
            ("1,200,000", None, None, Ok(1_200_000)),
            ("1 200", None, None, Ok(1_200)),
            ("1.200,0", None, None, Ok(1_200)),
            ("9007199254740993.0", None, None, Ok(9_007_199_254_740_993)),
            ("1,200", Some(Decimal::Point), None, Ok(1_200)),
            ("1,200", Some(Decimal::Comma), Some(10), Ok(12)),
            ("12.345", None, Some(1000), Ok(12_345)),
            ("-.5", None, Some(1000), Ok(-500)),
            ("7", None, Some(1000), Ok(7_000)),
            ("1,200", None, None, Err("--decimal")),
            ("1.000", None, None, Err("--decimal")),
            ("1.25", None, None, Err("--scale STAT=100")),
            ("12,5", Some(Decimal::Point), None, Err("not a number")),
            ("1.2E+15", None, None, Err("not a number")),
            ("-", None, None, Err("not a number")),
            ("9223372036854775808", None, None, Err("64-bit")),
        ] {
            match (read(text, decimal, scale), expected) {
                (Ok(value), Ok(expected)) => assert_eq!(value, expected, "{text}"),
                (Err(message), Err(expected)) => assert!(message.contains(expected), "{text}: {message}"),
                (other, _) => panic!("{text} gave {other:?}"),
            }
        }
    }
}
