//! A user's text as a CSV cell that is safe in a spreadsheet, and can be read back.

use std::borrow::Cow;

/// Behind an apostrophe if a spreadsheet would take it for a formula, and between two if it ends
/// in a space, or is text after one, which readers trim.
pub fn spreadsheet_text(text: &str) -> Cow<'_, str> {
    if is_padded(text) {
        format!("'{text}'").into()
    } else if is_formula(text) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

/// Undoes [`spreadsheet_text`]. Apostrophes that it would not have added are part of the text.
pub fn from_spreadsheet_text(cell: &str) -> &str {
    let Some(rest) = cell.strip_prefix('\'') else { return cell };
    match rest.strip_suffix('\'') {
        Some(text) if is_padded(text) => text,
        _ if is_formula(rest) => rest,
        _ => cell,
    }
}

// Both look past apostrophes, so that text which only looks escaped is escaped too.
fn is_formula(text: &str) -> bool {
    text.trim_start_matches([' ', '\'']).starts_with(['=', '+', '-', '@', '\t', '\r', '\n'])
}

fn is_padded(text: &str) -> bool {
    let core = text.trim_matches('\'');
    core.ends_with(char::is_whitespace) || core.starts_with(char::is_whitespace) && !is_formula(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_needs_it_is_escaped() {
        for (text, cell) in [
            ("-dash", "'-dash"),
            ("'-dash", "''-dash"),
            (" @ana", "' @ana"),
            (" pad ", "' pad '"),
            ("=1 ", "'=1 '"),
            ("'tis", "'tis"),
            ("'ana'", "'ana'"),
        ] {
            assert_eq!(spreadsheet_text(text), cell);
        }
    }

    #[test]
    fn every_short_text_comes_back_from_a_trimmed_cell_that_is_no_formula() {
        const CHARS: [char; 5] = ['\'', ' ', '\u{a0}', '=', 'a'];
        for length in 0..=6 {
            for number in 0..CHARS.len().pow(length) {
                let text: String =
                    (0..length).map(|place| CHARS[number / CHARS.len().pow(place) % CHARS.len()]).collect();
                let cell = spreadsheet_text(&text);
                assert_eq!(from_spreadsheet_text(cell.trim()), text);
                assert!(!cell.trim().starts_with('='), "{cell:?}");
            }
        }
    }
}
