//! A cursor is a row and a direction. It names no layout, so paging goes on through a promotion.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use scoregate_model::{BoardId, InvalidField, Millis, TableKey};
use scoregate_ranker::{Decoded, Start};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::scope::{Scope, Target};
use crate::base::{Result, Whence, not_of_this_list};

/// It also holds its period, so that paging goes on through a rollover.
fn pack(target: &Target<'_>, place: impl Serialize) -> String {
    URL_SAFE_NO_PAD.encode(
        rmp_serde::to_vec(&(target.board.id, target.table.period(), place))
            .expect("a cursor always serializes"),
    )
}

fn unpack<T: DeserializeOwned>(cursor: &str) -> Option<(BoardId, Option<Millis>, T)> {
    rmp_serde::from_slice(&URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()
}

fn place<T: DeserializeOwned>(target: &Target<'_>, cursor: &str) -> Result<T, InvalidField> {
    let own = unpack(cursor)
        .filter(|(board, period, _)| (*board, *period) == (target.board.id, target.table.period()));
    own.map(|cursor| cursor.2)
        .ok_or_else(|| InvalidField::new("cursor", "is not a `next` or `previous` that this table gave"))
}

/// `current` and `previous` go on meaning what they did on the first page.
pub(crate) fn pin<'a>(scope: &'a Scope, whence: &Whence) -> std::borrow::Cow<'a, Scope> {
    match (whence, scope.period.as_deref()) {
        (Whence::Cursor(cursor), None | Some("current" | "previous")) => {
            match unpack::<serde::de::IgnoredAny>(cursor) {
                Some((_, Some(start), _)) if start.checked().is_ok() => {
                    std::borrow::Cow::Owned(Scope { period: Some(start.to_string()), ..scope.clone() })
                }
                _ => std::borrow::Cow::Borrowed(scope),
            }
        }
        _ => std::borrow::Cow::Borrowed(scope),
    }
}

pub(crate) fn write(target: &Target<'_>, forwards: bool, row: &Decoded) -> String {
    pack(target, (forwards, row))
}

pub(crate) fn read(target: &Target<'_>, cursor: &str) -> Result<Start, InvalidField> {
    place(target, cursor)
        .map(|(forwards, row): (bool, _)| if forwards { Start::After(row) } else { Start::Before(row) })
}

/// A place in a revision or a snapshot: its number, and the rows after one place and up to another.
pub(crate) fn write_in_copy(target: &Target<'_>, revision: i64, after: u64, through: u64) -> String {
    pack(target, (revision, after, through))
}

pub(crate) fn read_in_copy(target: &Target<'_>, cursor: &str) -> Result<(i64, u64, u64), InvalidField> {
    place(target, cursor)
}

/// A place in one of a period's tables: a revision's number, the table, and the rows before it.
pub(crate) fn write_in_period(target: &Target<'_>, place: (i64, &TableKey, u64)) -> String {
    pack(target, place)
}

pub(crate) fn read_in_period(
    target: &Target<'_>,
    cursor: &str,
) -> Result<(i64, TableKey, u64), InvalidField> {
    let is_sound =
        |(_, table, row): &(i64, TableKey, u64)| !table.as_str().contains(char::is_control) && *row < 1 << 48;
    Some(place(target, cursor)?).filter(is_sound).ok_or_else(not_of_this_list)
}
