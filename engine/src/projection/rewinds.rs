//! A ledger that has gone back, as after a failover to a replica that was behind: noticing it, and
//! dropping what was derived from the lost entries.

use std::sync::Arc;

use scoregate_ledger::{Head, Session};
use scoregate_model::{Millis, Position, Seq};

use super::Projections;
use crate::base::Result;

/// The log once reached `through`. Whatever was written after `seen_at` may be of the new log.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Loss {
    pub(crate) through: Seq,
    pub(crate) seen_at: Millis,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sighting {
    pub(crate) position: Position,
    pub(crate) at: Millis,
}

/// What this gateway knew before it read a head.
pub(crate) struct Known {
    sightings: Vec<Sighting>,
    catalog: Seq,
}

impl Projections {
    pub(crate) fn known(&self) -> Known {
        Known { sightings: self.feed.sightings(), catalog: self.catalog().seq }
    }

    /// Starts over if `head` does not follow from what was known.
    pub(crate) async fn notice_rewind(&self, known: Known, head: &Head, session: &mut Session) -> Result<()> {
        let mut has_gone_back = head.catalog_seq < known.catalog;
        for Sighting { position, at } in known.sightings {
            if session.has_lost(position, head).await? {
                self.feed.note_loss(Loss { through: position.seq, seen_at: at });
                has_gone_back = true;
            }
        }
        if has_gone_back {
            let catalog = session.catalog(head.catalog_seq).await?;
            tracing::warn!(game = self.name, head = head.position.seq.0, "the ledger has gone back");
            self.feed.rewind(head.position);
            self.start_over(Arc::new(catalog));
        }
        Ok(())
    }
}
