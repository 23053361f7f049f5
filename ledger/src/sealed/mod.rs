//! The old part of a log. Results leave the `log` table for compressed `blocks`, and are found there through an
//! `index` of sorted runs. Entries that are not results stay in the table, and so does a copy of each result in a case.
//!
//! A result only ever moves out of the table, so whoever reads the table first and the blocks next misses none.

mod blocks;
mod changing;
mod filter;
mod index;
mod merging;
mod reading;
mod sealing;

pub(crate) use filter::Filter;
pub use filter::FilterRoom;
pub(crate) use index::{By, Span};
pub(crate) use reading::joined;
