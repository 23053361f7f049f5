//! What can keep a player off the boards.

use serde::{Deserialize, Serialize};

use crate::Millis;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlayerStatus {
    pub banned: bool,
    /// Hidden until their case is decided.
    pub restricted: bool,
    pub probation_until: Option<Millis>,
}

impl PlayerStatus {
    /// Reads no clock: a probation lasts until the entry that ends it.
    pub fn listed(&self) -> bool {
        !self.banned && !self.restricted && self.probation_until.is_none()
    }
}
