//! A cursor is a row and a direction. It names no layout, so paging goes on through a promotion.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use scoregate_model::{BoardId, InvalidField};
use scoregate_ranker::{Decoded, Start};

pub(crate) fn write(board: BoardId, forwards: bool, row: &Decoded) -> String {
    URL_SAFE_NO_PAD.encode(rmp_serde::to_vec(&(board, forwards, row)).expect("a row always serializes"))
}

pub(crate) fn read(board: BoardId, cursor: &str) -> Result<Start, InvalidField> {
    let parsed = URL_SAFE_NO_PAD.decode(cursor).ok().and_then(|bytes| rmp_serde::from_slice(&bytes).ok());
    match parsed.filter(|(of, ..): &(BoardId, bool, Decoded)| *of == board) {
        Some((_, true, row)) => Ok(Start::After(row)),
        Some((_, false, row)) => Ok(Start::Before(row)),
        None => Err(InvalidField::new("cursor", "is not a `next` or `previous` that this board gave")),
    }
}
