//! What a sorted set holds.

use std::cmp::Ordering;

use smallvec::SmallVec;

pub(crate) type Bytes = SmallVec<[u8; 32]>;

/// Ordered as Redis orders them: by score, and then by bytes.
#[derive(Clone, Debug)]
pub struct Member {
    pub score: f64,
    pub bytes: Bytes,
}

impl Ord for Member {
    fn cmp(&self, other: &Self) -> Ordering {
        // Adding zero turns -0 into 0, which Redis takes to be equal.
        (self.score + 0.0).total_cmp(&(other.score + 0.0)).then_with(|| self.bytes.cmp(&other.bytes))
    }
}

impl PartialOrd for Member {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Member {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Member {}

/// All that is stored for one player in one table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub member: Member,
    /// In an indexed set, what the player's name maps to: the member's prefix, then anything that
    /// is shown but not sorted by. Empty where there is none, or it was not asked for.
    pub index: SmallVec<[u8; 16]>,
}
