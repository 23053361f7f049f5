//! Wording shared by every message about a user's input.

/// A user's text as a message may carry it: quoted, escaped and short.
pub fn quoted(text: &str) -> String {
    const SHOWN_CHARS: usize = 64;
    match text.char_indices().nth(SHOWN_CHARS) {
        Some((cut, _)) => format!("{:?}…", &text[..cut]),
        None => format!("{text:?}"),
    }
}

/// The clause that ends a message about an unknown name; empty if there is nothing to offer.
pub fn did_you_mean<T: AsRef<str>>(unknown: &str, valid: impl IntoIterator<Item = T>) -> String {
    let unknown = unknown.chars().take(crate::limits::NAME_BYTES).collect::<String>().to_lowercase();
    let likeness = |name: &T| strsim::jaro_winkler(&unknown, &name.as_ref().to_lowercase());
    let nearest = valid.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    nearest.map(|name| format!("; the nearest valid name is `{}`", name.as_ref())).unwrap_or_default()
}

/// Serde's message, kept short, and with the nearest valid name if it is about an unknown one.
pub fn with_nearest_name(message: &str) -> String {
    const CHARS_MAX: usize = 400;
    let shown = printable(&message.chars().take(CHARS_MAX).collect::<String>());
    let unknown =
        ["unknown field `", "unknown variant `"].iter().find_map(|start| message.strip_prefix(start));
    match unknown.and_then(|rest| rest.rsplit_once("`, expected ")) {
        Some((unknown, valid)) => {
            shown.replacen("unknown variant", "unknown value", 1)
                + &did_you_mean(unknown, valid.split('`').skip(1).step_by(2))
        }
        None => shown,
    }
}

/// A user's text for a terminal: whole, with whatever could move the cursor or turn the line escaped.
pub fn printable(text: &str) -> String {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if is_unsafe(c) { c.escape_unicode().to_string() } else { c.into() }).collect()
}

/// A number with commas between its thousands.
pub fn grouped(number: impl Into<i128>) -> String {
    let mut text = number.into().to_string();
    let first_digit = usize::from(text.starts_with('-'));
    for place in (first_digit + 1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(place, ',');
    }
    text
}

/// Such as `1 case` or `1,200 cases`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}
