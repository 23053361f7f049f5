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
