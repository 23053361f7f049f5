//! A cursor is a place in a table. It names no layout, so paging goes on through a promotion, and it holds its
//! period, so paging goes on through a rollover.

use std::borrow::Cow;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use scoregate_model::{BoardId, InvalidField, Millis, TableKey};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::scope::{Scope, Target};
use crate::base::{Result, Whence, not_of_this_list};

pub(crate) fn write(target: &Target<'_>, place: impl Serialize) -> String {
    let bytes = rmp_serde::to_vec(&(target.board.id, target.table.period(), place));
    URL_SAFE_NO_PAD.encode(bytes.expect("a cursor always serializes"))
}

fn unpack<T: DeserializeOwned>(cursor: &str) -> Option<(BoardId, Option<Millis>, T)> {
    rmp_serde::from_slice(&URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()
}

pub(crate) fn read<T: DeserializeOwned>(target: &Target<'_>, cursor: &str) -> Result<T, InvalidField> {
    match unpack(cursor) {
        Some((board, period, place)) if (board, period) == (target.board.id, target.table.period()) => {
            Ok(place)
        }
        _ => Err(InvalidField::new("cursor", "is not a `next` or `previous` that this table gave")),
    }
}

/// A place in one of a period's tables: a revision's number, the table, and the rows before it.
pub(crate) fn read_in_period(
    target: &Target<'_>,
    cursor: &str,
) -> Result<(i64, TableKey, u64), InvalidField> {
    let is_sound =
        |(_, table, row): &(i64, TableKey, u64)| !table.as_str().contains(char::is_control) && *row < 1 << 48;
    Some(read(target, cursor)?).filter(is_sound).ok_or_else(not_of_this_list)
}

/// `current` and `previous` go on meaning what they did on the first page.
pub(crate) fn pin<'a>(scope: &'a Scope, whence: &Whence) -> Cow<'a, Scope> {
    if let (Whence::Cursor(cursor), None | Some("current" | "previous")) = (whence, scope.period.as_deref())
        && let Some((_, Some(start), IgnoredAny)) = unpack(cursor)
        && start.checked().is_ok()
    {
        return Cow::Owned(Scope { period: Some(start.to_string()), ..scope.clone() });
    }
    Cow::Borrowed(scope)
}
