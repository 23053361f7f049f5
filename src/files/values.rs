//! From a record's cells to the fields of a result.

use std::borrow::Cow;

use scoregate_model::{Draft, Field, InvalidField, Submission, from_spreadsheet_text, quoted};

use super::columns::{Columns, Target};
use super::error::RowFault;
use super::numbers::{self, Decimal, NumberError};
use super::record::{Cell, Kind, NOT_UTF_8, Record};
use super::times::{self, Zone};
use super::{ReadingArgs, durations};

pub(super) struct Values<'a> {
    pub(super) columns: &'a Columns,
    pub(super) flags: &'a ReadingArgs,
    pub(super) zone: &'a Zone,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Escapes {
    Undone,
    Kept,
}

impl Values<'_> {
    /// Where the file has no ids, its id is still to be given.
    pub(super) fn result(&self, record: &Record, escapes: Escapes) -> Result<Submission, RowFault> {
        let mut draft = self.constants()?;
        for cell in record.cells() {
            for target in self.columns.all.get(cell.place).into_iter().flat_map(|column| &column.targets) {
                let text = text_of(cell, target, escapes)
                    .map_err(|reason| InvalidField::new(target.to_string(), reason))?;
                self.set(&mut draft, target, &text, cell.kind)?;
            }
        }
        if !self.columns.has_ids {
            draft.set(Field::Id, "pending")?;
        }
        let result = draft.finish()?;
        // A correction takes the time of what it corrects.
        if self.columns.has_times && !self.flags.is_live && result.at.is_none() && result.replaces.is_none() {
            return Err(InvalidField::new("at", "is blank, and the file gives a time for each result").into());
        }
        Ok(result)
    }

    pub(super) fn constants(&self) -> Result<Draft, RowFault> {
        let mut draft = Draft::default();
        for (target, text) in &self.columns.constants {
            self.set(&mut draft, target, text, Kind::Typed)?;
        }
        Ok(draft)
    }

    fn set(&self, draft: &mut Draft, target: &Target, text: &str, kind: Kind) -> Result<(), RowFault> {
        let invalid = |reason: String| InvalidField::new(target.to_string(), reason);
        let decimal = if kind == Kind::Number { Some(Decimal::Point) } else { self.flags.decimal };
        let refusal = |error: NumberError| invalid(error.about(text, None));
        match target {
            // Over HTTP too, an empty string is a value.
            _ if text.is_empty() && (kind == Kind::Typed || !is_text(target)) => {}
            Target::Tag(name) => draft.set_tag(name, text)?,
            Target::Link(kind) => draft.set_link(kind, text)?,
            Target::Stat(name) => {
                let scale = self.columns.scales.get(name).copied();
                let value = amount(text, decimal, scale, scale).map_err(|error| {
                    let fault = invalid(error.about(text, Some(name)));
                    let wants_scale = scale.is_none() && error.scale_wanted().is_some();
                    if wants_scale { RowFault::Unscaled(fault) } else { fault.into() }
                })?;
                draft.set_stat(name, &value.to_string())?;
            }
            &Target::Field(field) => {
                let normal: Cow<'_, str> = match field {
                    Field::At | Field::AccountCreatedAt => {
                        times::read(text, self.zone, self.flags.dates).map_err(invalid)?.to_string().into()
                    }
                    Field::DurationMs => {
                        amount(text, decimal, None, Some(1_000)).map_err(refusal)?.to_string().into()
                    }
                    Field::Version => numbers::read(text, decimal, None).map_err(refusal)?.to_string().into(),
                    Field::Outcome => text.to_lowercase().into(),
                    _ => text.into(),
                };
                draft.set(field, &normal)?;
            }
        }
        Ok(())
    }
}

/// A number times `scale`, or a length of time in units of which `in_a_second` make a second.
fn amount(
    text: &str,
    decimal: Option<Decimal>,
    scale: Option<i64>,
    in_a_second: Option<i64>,
) -> Result<i64, NumberError> {
    numbers::read(text, decimal, scale).or_else(|error| {
        let seconds = durations::seconds(text).ok_or(error)?;
        numbers::read(&seconds, Some(Decimal::Point), Some(in_a_second.ok_or(NumberError::Duration)?))
    })
}

fn is_text(target: &Target) -> bool {
    use Field::{Device, Id, Match, Player, Replaces, Team};
    matches!(
        target,
        Target::Tag(_) | Target::Link(_) | Target::Field(Id | Player | Match | Device | Team | Replaces)
    )
}

fn text_of<'a>(cell: Cell<'a>, target: &Target, escapes: Escapes) -> Result<Cow<'a, str>, String> {
    let text = str::from_utf8(cell.bytes).map_err(|_| NOT_UTF_8)?;
    match cell.kind {
        Kind::Other => Err("must be a number, or a string of valid Unicode".into()),
        Kind::Number if is_text(target) => match scoregate_model::whole_digits(text) {
            Some(whole) => Ok(whole.into()),
            None => Err(format!("{} is not a string, or a whole number in plain digits", quoted(text))),
        },
        Kind::Text if is_text(target) => Ok(text.into()),
        Kind::Typed if escapes == Escapes::Undone => {
            // CSV has quotes only straight after a separator, but people type `1, "ana"`.
            let in_quotes =
                text.strip_prefix(' ').and_then(|text| text.trim().strip_prefix('"')?.strip_suffix('"'));
            Ok(match (in_quotes, target) {
                (Some(inner), _) => inner.trim().replace("\"\"", "\"").into(),
                // These are the cells that an export escapes.
                (None, Target::Field(Field::Player) | Target::Tag(_)) => {
                    from_spreadsheet_text(text.trim()).into()
                }
                (None, _) => text.trim().into(),
            })
        }
        _ => Ok(text.trim().into()),
    }
}

/// Whether [`Escapes`] could make a difference.
pub(super) fn may_be_escaped(cell: Cell<'_>) -> bool {
    cell.kind == Kind::Typed && matches!(cell.bytes.trim_ascii_start(), [b'\'' | b'"', ..])
}
