//! Lengths of time as stopwatches and games show them.

use jiff::SignedDuration;

/// `1:27.452`, `1:02:03.5` or `4min:56sec:528ms` as seconds, with a decimal point.
pub(super) fn seconds(text: &str) -> Option<String> {
    if !text.contains(char::is_alphabetic) {
        return on_a_clock(text);
    }
    // `8.95m` is as likely to be metres.
    if text.chars().filter(|letter| letter.is_alphabetic()).eq(['m']) {
        return None;
    }
    let duration: SignedDuration = text.replace(':', " ").parse().ok()?;
    (!duration.is_negative()).then(|| format!("{}.{:09}", duration.as_secs(), duration.subsec_nanos()))
}

fn on_a_clock(text: &str) -> Option<String> {
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    let (first, rest) = whole.split_once(':')?;
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(first) || !is_digits(fraction) || rest.matches(':').count() > 1 {
        return None;
    }
    let seconds = rest.split(':').try_fold(u64::from(first.parse::<u32>().ok()?), |so_far, part| {
        let value =
            part.parse::<u64>().ok().filter(|&value| value < 60 && part.len() == 2 && is_digits(part))?;
        Some(60 * so_far + value)
    })?;
    Some(format!("{seconds}.{fraction}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_of_time_is_read_and_what_only_resembles_one_is_not() {
        for (text, expected) in [
            ("1:27,452", "87.452"),
            ("75:00", "4500.0"),
            ("26:02:03.5", "93723.5"),
            ("4min:56sec:528ms", "296.528000000"),
            ("1m27.452s", "87.452000000"),
            ("PT1H2M", "3720.000000000"),
        ] {
            assert_eq!(seconds(text).as_deref(), Some(expected));
        }
        for text in
            ["3:1", "1:60", "1:27:452", "1:02:03:04", "1:+5", "-1:27", "8.95m", "5 kg", "5s ago", "12"]
        {
            assert_eq!(seconds(text), None, "{text}");
        }
    }
}
