//! Numbers as spreadsheets write them, read without ever passing through a double.

use scoregate_model::quoted;

/// The mark before a number's fraction. The other one then groups thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decimal {
    Point,
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NumberError {
    Unreadable,
    MarkInDoubt,
    /// As a spreadsheet shows a number too wide for its column.
    Shortened,
    TooLarge,
    /// With the least scale that would make it whole, if there is one.
    Fraction(Option<i64>),
    /// A length of time, with no scale to give its unit.
    Duration,
}

impl NumberError {
    pub(super) fn scale_wanted(self) -> Option<i64> {
        match self {
            Self::Fraction(scale) => scale,
            Self::Duration => Some(1_000),
            _ => None,
        }
    }

    /// Only a stat can be scaled.
    pub(crate) fn about(self, text: &str, stat: Option<&str>) -> String {
        let reason = match (self, stat.zip(self.scale_wanted())) {
            (Self::Duration, Some((stat, scale))) => &format!(
                "is a length of time; count it in milliseconds with --scale {stat}={scale}, or in seconds with 1"
            ),
            (_, Some((stat, scale))) => {
                &format!("is not a whole number; make it one with --scale {stat}={scale}")
            }
            (Self::Fraction(_), None) => "is not a whole number; round it",
            (Self::Unreadable | Self::Duration, None) => "is not a number",
            (Self::MarkInDoubt, None) => {
                "could be a fraction or thousands; say which with --decimal point or --decimal comma"
            }
            (Self::Shortened, None) => "looks rounded by a spreadsheet; save it with all its digits",
            (Self::TooLarge, None) => "does not fit in a 64-bit signed integer",
        };
        format!("{} {reason}", quoted(text))
    }
}

/// The number times `scale`, which must come out whole.
pub(crate) fn read(text: &str, decimal: Option<Decimal>, scale: Option<i64>) -> Result<i64, NumberError> {
    if let (Ok(plain), None) = (text.parse(), scale) {
        return Ok(plain);
    }
    let (number, scale) = (Number::parse(text, decimal, scale.is_some())?, scale.unwrap_or(1));
    number.times(scale)?.ok_or_else(|| {
        let larger = std::iter::successors(Some(scale), |scale| Some(10 * scale));
        let mut allowed = larger.take_while(|&scale| scale <= u32::MAX.into());
        NumberError::Fraction(allowed.find(|&scale| matches!(number.times(scale), Ok(Some(_)))))
    })
}

/// `digits` times ten to the power of `exponent`.
struct Number {
    digits: i128,
    exponent: i64,
    /// Whether it has as many digits as a double that is printed in full.
    is_long: bool,
}

impl Number {
    /// These, times any scale, fit in 128 bits.
    const DIGITS_KEPT: usize = 28;

    fn parse(text: &str, decimal: Option<Decimal>, fractions_expected: bool) -> Result<Self, NumberError> {
        let text: String = text.chars().map(narrow).collect();
        let (negative, text) = match text.strip_prefix('-').or_else(|| text.strip_suffix('-')) {
            Some(digits) => (true, digits),
            None => (false, text.strip_prefix('+').unwrap_or(&text)),
        };
        let (text, power) = match text.split_once(['e', 'E']) {
            Some((text, power)) => (text, Some(power.parse::<i32>().map_err(|_| NumberError::Unreadable)?)),
            None => (text, None),
        };
        let mark = match decimal {
            Some(Decimal::Point) => Some('.'),
            Some(Decimal::Comma) => Some(','),
            None if power.is_some() => text.chars().rfind(|mark| matches!(mark, '.' | ',')),
            None => evident_mark(text, fractions_expected)?,
        };
        let (whole, fraction) = mark.and_then(|mark| text.split_once(mark)).unwrap_or((text, ""));
        let groups = || whole.split([',', '.', ' ', '\'', '_', '\u{a0}', '\u{202f}']);
        let well_grouped = groups().count() == 1
            || power.is_none()
                && groups().next().is_some_and(|first| (1..=3).contains(&first.len()))
                && groups().skip(1).all(|group| group.len() == 3);
        let all: String = groups().chain([fraction]).collect();
        if !well_grouped || all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(NumberError::Unreadable);
        }
        let all = all.trim_start_matches('0');
        let significant = all.trim_end_matches('0').len();
        // From twelve digits on, a spreadsheet shows and saves only the first six.
        if power >= Some(11) && matches!(fraction.len(), 4 | 5) && significant == fraction.len() + 1 {
            return Err(NumberError::Shortened);
        }
        let kept = &all[..significant.min(Self::DIGITS_KEPT)];
        let digits = kept.bytes().fold(0, |so_far, digit| 10 * so_far + i128::from(digit - b'0'));
        Ok(Self {
            digits: if negative { -digits } else { digits },
            exponent: i64::from(power.unwrap_or(0)) + (all.len() - kept.len()) as i64 - fraction.len() as i64,
            is_long: significant >= f64::DIGITS as usize,
        })
    }

    /// None if that is not whole.
    fn times(&self, scale: i64) -> Result<Option<i64>, NumberError> {
        let scaled = self.digits.abs() * i128::from(scale);
        let power = u32::try_from(self.exponent.abs()).ok().and_then(|places| 10i128.checked_pow(places));
        let size = match power {
            _ if scaled == 0 => 0,
            _ if self.exponent >= 0 => {
                power.and_then(|power| scaled.checked_mul(power)).ok_or(NumberError::TooLarge)?
            }
            None => return Ok(None),
            Some(divisor) => {
                let nearest = (scaled + divisor / 2) / divisor;
                // Arithmetic in doubles leaves its error in the last few digits, as in 119.96000000000001.
                let noise = if self.is_long { (scaled / 10i128.pow(13)).min(divisor / 1_000) } else { 0 };
                if (scaled - nearest * divisor).abs() > noise {
                    return Ok(None);
                }
                nearest
            }
        };
        i64::try_from(self.digits.signum() * size).map(Some).map_err(|_| NumberError::TooLarge)
    }
}

/// Full-width digits and signs, and the typographic minus, as ASCII.
fn narrow(sign: char) -> char {
    match sign {
        '−' => '-',
        '＋'..='９' => char::from((u32::from(sign) - u32::from('＋') + u32::from('+')) as u8),
        _ => sign,
    }
}

/// The decimal mark, where the number itself shows it. An error where it could be read both ways.
fn evident_mark(digits: &str, fractions_expected: bool) -> Result<Option<char>, NumberError> {
    let Some((place, last)) = digits.char_indices().rfind(|(_, mark)| matches!(mark, '.' | ',')) else {
        return Ok(None);
    };
    let (before, after) = (&digits[..place], &digits[place + 1..]);
    if before.contains(last) {
        return Ok(None);
    }
    let is_digits = digits.chars().all(|sign| sign == last || sign.is_ascii_digit());
    let could_group =
        is_digits && after.len() == 3 && (1..=3).contains(&before.len()) && !before.starts_with('0');
    if could_group && !(fractions_expected && last == '.') {
        Err(NumberError::MarkInDoubt)
    } else {
        Ok(Some(last))
    }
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
            ("1e+05", None, None, Ok(100_000)),
            ("7.5E+01", None, None, Ok(75)),
            ("1,200E+03", None, None, Ok(1_200)),
            ("1.2E+15", None, None, Ok(1_200_000_000_000_000)),
            ("-25e-3", None, Some(1000), Ok(-25)),
            ("0e999999", None, None, Ok(0)),
            ("１２００", None, None, Ok(1_200)),
            ("1200-", None, None, Ok(-1_200)),
            ("-9223372036854775808.0", None, None, Ok(i64::MIN)),
            ("119.96000000000001", None, Some(100), Ok(11_996)),
            ("-99.9999999999986", None, None, Ok(-100)),
            ("119.9599999999999937472239253111183643341064453125", None, Some(100), Ok(11_996)),
            ("119.965", None, Some(100), Err("--scale points=1000")),
            ("119.96000000000001", None, None, Err("--scale points=100")),
            ("119.9600000001", None, Some(100), Err("round it")),
            ("0.3333333333333333", None, None, Err("round it")),
            ("1234567890123456.5", None, None, Err("--scale points=10")),
            ("1e-99", None, None, Err("round it")),
            ("1.23457E+11", None, None, Err("rounded by a spreadsheet")),
            ("1e19", None, None, Err("64-bit")),
            ("1e999999", None, None, Err("64-bit")),
            ("1,200", None, None, Err("--decimal")),
            ("1.000", None, None, Err("--decimal")),
            ("1.25", None, None, Err("--scale points=100")),
            ("12,5", Some(Decimal::Point), None, Err("not a number")),
            ("1e", None, None, Err("not a number")),
            ("-", None, None, Err("not a number")),
            ("9223372036854775808", None, None, Err("64-bit")),
        ] {
            match (read(text, decimal, scale).map_err(|error| error.about(text, Some("points"))), expected) {
                (Ok(value), Ok(expected)) => assert_eq!(value, expected, "{text}"),
                (Err(message), Err(expected)) => assert!(message.contains(expected), "{text}: {message}"),
                (other, _) => panic!("{text} gave {other:?}"),
            }
        }
    }
}
