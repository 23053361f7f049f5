//! How callers ask for a page of any list.

use std::ops::RangeInclusive;

use scoregate_model::InvalidField;

use super::error::Result;

/// Which rows a page is taken from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paging {
    pub whence: Whence,
    pub limit: u64,
    pub between: Option<Between>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Whence {
    Offset(u64),
    Cursor(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Between {
    Ranks(RangeInclusive<u64>),
    Scores(RangeInclusive<i64>),
}

impl Paging {
    /// The first page, or the one that a cursor leads to.
    pub fn new(cursor: Option<String>, limit: u64) -> Self {
        Self { whence: cursor.map_or(Whence::Offset(0), Whence::Cursor), limit, between: None }
    }
}

pub(crate) fn within(field: &str, value: u64, allowed: RangeInclusive<u64>) -> Result<(), InvalidField> {
    let reason = || format!("must be from {} to the limit of {}", allowed.start(), allowed.end());
    if allowed.contains(&value) { Ok(()) } else { Err(InvalidField::new(field, reason())) }
}

pub(crate) fn not_of_this_list() -> InvalidField {
    InvalidField::new("cursor", "is not a `next` that this list gave")
}

/// The cursor of a list that is paged by one number.
pub(crate) fn page_number(cursor: Option<&str>, first: i64) -> Result<i64, InvalidField> {
    cursor.map_or(Ok(first), str::parse).map_err(|_| not_of_this_list())
}

/// For rows that were fetched with one to spare. Gives the page's last row, if there is a page after it.
pub fn cut_page<T>(rows: &mut Vec<T>, limit: u64) -> Option<&T> {
    let has_more = rows.len() as u64 > limit;
    rows.truncate(limit as usize);
    rows.last().filter(|_| has_more)
}
