//! Two players' logs on either side of a merge or its undoing, read beside the writer.

use itertools::Itertools;
use scoregate_ledger::Session;
use scoregate_model::{Catalog, Event, Merging, PlayerNumber, ResultState, Seq};

use crate::base::{Result, compute_aside_if};
use crate::players::{Kin, PlayerLog};
use crate::projection::Projections;
use crate::write::pasts::LONG_CAREER;

/// Whose results change hands, who takes them in a merge, and whether they go back.
type Hands = (PlayerNumber, PlayerNumber, bool);

pub(super) struct Handover {
    /// Whole, and first that of the player who is merged.
    pub(super) before: [PlayerLog; 2],
    /// Digested, but for the results that could call for a bucket.
    pub(super) after: [PlayerLog; 2],
    /// Why the results cannot change hands, if a correction stands in the way.
    pub(super) obstacle: Option<String>,
    hands: Hands,
    through: Seq,
    /// The era and the catalog.
    under: (u64, Seq),
}

/// A line of corrections can run through both names.
fn bad_correction(past: &PlayerLog) -> Option<String> {
    past.results.iter().find_map(|(&seq, own)| {
        let original = own.result.original?;
        if own.state == ResultState::Held && !past.results.contains_key(&original) {
            Some("a correction under one name of a result under the other is held; decide it first".into())
        } else {
            past.clashes(seq).then(|| {
                format!("the result at entry {seq} would count beside what it corrects; void one first")
            })
        }
    })
}

fn digested(past: PlayerLog, catalog: &Catalog) -> PlayerLog {
    let leagues = catalog
        .all()
        .filter(|board| board.places().is_some())
        .flat_map(|board| past.counted().filter_map(|result| Some((board.league_for(result)?, result.seq?))));
    let placing = leagues.unique_by(|&((places, period, _), _)| (places, period)).map(|(_, seq)| seq);
    past.digested(catalog, &placing.collect_vec())
}

impl Handover {
    pub(super) async fn prepare(projections: &Projections, hands: Hands) -> Result<Self> {
        let (view, through) = (projections.view(), projections.feed.vouched().seq);
        Self::read(&mut projections.log.read().await?, (view.era, &view.catalog), hands, through).await
    }

    async fn read(
        session: &mut Session,
        (era, catalog): (u64, &Catalog),
        hands: Hands,
        through: Seq,
    ) -> Result<Self> {
        let (from, into, is_undo) = hands;
        let mut kin = Kin::read(session, &[from, into], through).await?;
        let is_long = kin.size() > LONG_CAREER;
        let before = compute_aside_if(is_long, || [from, into].map(|player| kin.log_of(player)));
        // The writer refuses a merge that would close a circle, and none has been asked yet.
        if is_undo || kin.holders.of(into) != kin.holders.of(from) {
            kin.holders.note(Merging { from, into, is_undo, ban: None, case: None });
        }
        let (obstacle, after) = compute_aside_if(is_long, move || {
            let after = [from, into].map(|player| kin.log_of(player));
            (after.iter().find_map(bad_correction), after.map(|past| digested(past, catalog)))
        });
        Ok(Self { before, after, obstacle, hands, through, under: (era, catalog.seq) })
    }

    /// For the writer, which reads the logs itself only if more than new results has come between.
    pub(super) async fn top_up(
        prepared: Option<Self>,
        session: &mut Session,
        (era, catalog): (u64, &Catalog),
        Merging { from, into, is_undo, .. }: Merging,
    ) -> Result<Self> {
        let hands = (from, into, is_undo);
        if let Some(mut own) = prepared.filter(|own| (own.hands, own.under) == (hands, (era, catalog.seq))) {
            let later = session.later_entries_of(&own.before[0].kin(from), own.through).await?;
            if later
                .iter()
                .all(|(entry, _)| matches!(&entry.event, Event::Result(result) if result.original.is_none()))
            {
                for log in own.before.iter_mut().chain(&mut own.after) {
                    later.iter().cloned().for_each(|(entry, state)| _ = log.note_later(entry, state));
                    log.keep_own();
                }
                return Ok(own);
            }
        }
        Self::read(session, (era, catalog), hands, Seq(i64::MAX)).await
    }
}
