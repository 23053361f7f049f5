//! Whom the audit trail names.

use scoregate_model::{InvalidField, limits};

use super::error::Result;

/// Who asked for a change, and why.
#[derive(Clone, Debug, Default)]
pub struct Actor {
    /// The name of their key.
    pub by: Option<String>,
    pub note: Option<String>,
}

impl Actor {
    pub fn name(&self) -> &str {
        self.by.as_deref().unwrap_or("anonymous")
    }

    pub(crate) fn checked(self) -> Result<Self, InvalidField> {
        if self.note.as_ref().is_some_and(|note| note.len() > limits::NOTE_BYTES) {
            return Err(InvalidField::new(
                "note",
                format!("is over the limit of {} bytes", limits::NOTE_BYTES),
            ));
        }
        Ok(Self { note: self.note.filter(|note| !note.trim().is_empty()), ..self })
    }
}
