//! Takes suspects to the writer: gives each group its ring, and keeps every commit short.

use std::collections::BTreeSet;

use itertools::Itertools;
use scoregate_detect::Suspect;
use scoregate_ledger::{GameLog, Session};
use scoregate_model::{CaseStatus, Citation, RingId, Seq};

use crate::base::{Actor, Result};
use crate::write::{Charges, Part, WriterHandle};

const PLAYERS_A_COMMIT: usize = 20;
const RESULTS_A_COMMIT: usize = 2_000;

/// The group's ring, if it is one. It joins the oldest ring that any of it is in, and so do the other such rings.
async fn ring_of(session: &mut Session, group: &mut Vec<Suspect>) -> Result<Option<RingId>> {
    if group.len() < 2 {
        return Ok(None);
    }
    let players = group.iter().map(|suspect| suspect.player).collect_vec();
    let open =
        session.cases_of(&players).await?.into_iter().filter(|row| row.case.status == CaseStatus::Open);
    let rings = open.filter_map(|row| row.case.ring).sorted().dedup().collect_vec();
    let others =
        session.cases_of_rings(rings.get(1..).unwrap_or_default()).await?.into_iter().map(|row| row.case);
    let others = others.filter(|case| case.status == CaseStatus::Open && !players.contains(&case.player));
    group.extend(others.map(|case| Suspect { player: case.player, citations: Vec::new() }));
    // A new one takes the number of a result, which needs no counter.
    let first_cited = group.iter().flat_map(|suspect| &suspect.citations).flat_map(|own| &own.results).min();
    Ok(rings.first().copied().or(first_cited.map(|seq| RingId(seq.0))))
}

/// Returns the first entry that it made.
pub(crate) async fn charge(
    log: &GameLog,
    writer: &WriterHandle,
    groups: Vec<Vec<Suspect>>,
    detected_at: Option<Seq>,
    actor: Actor,
) -> Result<Option<Seq>> {
    let mut pieces = Vec::new();
    for mut group in groups {
        let ring = ring_of(&mut log.read().await?, &mut group).await?;
        // Those with nothing new go first, so that a crash leaves something for the group to be found by again.
        group.sort_by_key(|suspect| !suspect.citations.is_empty());
        for Suspect { player, citations } in group {
            let piece = |citations| Charges { player, citations, ring, detected_at };
            if citations.iter().map(|own| own.results.len()).sum::<usize>() <= RESULTS_A_COMMIT {
                pieces.push(piece(citations));
                continue;
            }
            for Citation { finding, results } in citations {
                let shares = results.chunks(RESULTS_A_COMMIT);
                pieces.extend(
                    shares.map(|share| {
                        piece(vec![Citation { finding: finding.clone(), results: share.into() }])
                    }),
                );
            }
        }
    }
    let (mut pieces, mut first) = (pieces.into_iter().peekable(), None);
    while pieces.peek().is_some() {
        let (mut players, mut results) = (BTreeSet::new(), 0);
        let parts = pieces.peeking_take_while(|piece| {
            let has_room = players.len() < PLAYERS_A_COMMIT && results < RESULTS_A_COMMIT;
            results += piece.citations.iter().map(|own| own.results.len()).sum::<usize>();
            has_room && players.insert(piece.player)
        });
        let parts = parts.map(Part::Charge).collect();
        first = first.or(writer.act(parts, actor.clone()).await?);
    }
    Ok(first)
}
