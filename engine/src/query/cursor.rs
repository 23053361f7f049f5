//! A cursor is a place in a table. It names no layout, and holds its ranking and its period, so paging goes on through a
//! promotion and through a rollover.

use std::borrow::Cow;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use scoregate_model::{BoardId, FamilyId, InvalidField, Millis, TableKey};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::scope::{Scope, Target};
use crate::base::{Result, Whence, not_of_this_list};

pub(crate) fn write(target: &Target<'_>, place: impl Serialize) -> String {
    let bytes =
        rmp_serde::to_vec(&(target.board.family, target.board.first_id, target.table.period(), place));
    URL_SAFE_NO_PAD.encode(bytes.expect("a cursor always serializes"))
}

fn unpack<T: DeserializeOwned>(cursor: &str) -> Option<(FamilyId, BoardId, Option<Millis>, T)> {
    rmp_serde::from_slice(&URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()
}

pub(super) fn not_of_this_table() -> InvalidField {
    InvalidField::new("cursor", "is not a `next` or `previous` that this table gave")
}

pub(crate) fn read<T: DeserializeOwned>(target: &Target<'_>, cursor: &str) -> Result<T, InvalidField> {
    match unpack(cursor) {
        Some((family, _, period, place))
            if (family, period) == (target.board.family, target.table.period()) =>
        {
            Ok(place)
        }
        _ => Err(not_of_this_table()),
    }
}

/// The ranking that gave it.
pub(super) fn ranking(cursor: &str) -> Option<BoardId> {
    unpack::<IgnoredAny>(cursor).map(|(_, ranking, ..)| ranking)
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
        && let Some((_, _, Some(start), IgnoredAny)) = unpack(cursor)
        && start.checked().is_ok()
    {
        return Cow::Owned(Scope { period: Some(start.to_string()), ..scope.clone() });
    }
    Cow::Borrowed(scope)
}
