//! Reads from the log just as much of each player's, device's or link's past as the rules ask for.

use scoregate_ledger::{Session, StoredResult, Stretch, Timeline};
use scoregate_model::{DeviceHash, ResultState, Rule, Seq};
use scoregate_rules::{Gap, History, Moment};
use std::collections::BTreeSet;

use super::corrections::Doomed;
use super::screening::NewResult;
use crate::base::Result;

const FIRST_PAGE: i64 = 128;
const PAGE_MAX: i64 = 16_384;

pub(super) struct Reader<'a, H> {
    pub(super) owner: i64,
    /// Others whose results are the owner's.
    pub(super) merged: Vec<i64>,
    pub(super) history: &'a mut H,
    /// The places of the owner's results in the batch.
    pub(super) results: &'a [usize],
}

/// Each round reads one gap for each owner who still has one, all in one query.
pub(super) async fn read<H: History>(
    session: &mut Session,
    timeline: Timeline,
    rules: &[Rule],
    (new, doomed): (&[NewResult], &Doomed<'_>),
    mut readers: Vec<Reader<'_, H>>,
) -> Result<()> {
    let (mut limit, mut cuts) = (FIRST_PAGE, BTreeSet::new());
    // Reading stops once a rule would fire, so a result that is about to be voided must not count towards that.
    let set_doomed = |reader: &mut Reader<'_, H>, are_voided: bool| {
        for (&(_, seq), old) in doomed.range((reader.owner, Seq(0))..=(reader.owner, Seq(i64::MAX))) {
            let state = if are_voided { ResultState::Voided } else { old.state };
            reader.history.remember(rules, seq, &old.result, state);
        }
    };
    loop {
        let mut gaps: Vec<Gap> = Vec::new();
        readers.retain_mut(|reader| {
            set_doomed(reader, true);
            let own =
                reader.results.iter().filter_map(|&place| reader.history.gap(rules, &new[place].result));
            let has_gap = own.min_by_key(|gap| gap.start).map(|gap| gaps.push(gap)).is_some();
            set_doomed(reader, false);
            has_gap
        });
        if readers.is_empty() {
            return Ok(());
        }
        // A page that sufficed says nothing of how many the next gap needs.
        let goes_on =
            readers.iter().zip(&gaps).any(|(reader, gap)| cuts.contains(&(reader.owner, gap.start)));
        limit = if goes_on { PAGE_MAX.min(2 * limit) } else { FIRST_PAGE };
        cuts.clear();
        let stretches = readers.iter().zip(&gaps).map(|(reader, gap)| Stretch {
            owner: reader.owner,
            from: (gap.start.at, gap.start.seq),
            to: (gap.end.at, gap.end.seq),
        });
        let stretches: Vec<_> = stretches.collect();
        let mut pages = session.results_in(timeline, &stretches, limit).await?;
        for ((reader, &own), page) in readers
            .iter()
            .zip(&stretches)
            .zip(&mut pages)
            .filter(|((reader, _), _)| !reader.merged.is_empty())
        {
            let others: Vec<_> = reader.merged.iter().map(|&owner| Stretch { owner, ..own }).collect();
            page.extend(session.results_in(timeline, &others, limit).await?.concat());
            page.sort_by_key(|stored| (stored.result.at, stored.seq));
            page.truncate(limit as usize);
        }
        for ((reader, gap), page) in readers.iter_mut().zip(gaps).zip(pages) {
            let cut_short =
                page.get(limit as usize - 1).map(|last| Moment { at: last.result.at, seq: last.seq.next() });
            let is_own = |stored: &StoredResult| match timeline {
                Timeline::Player | Timeline::Link => true,
                Timeline::Device => stored.result.device == Some(DeviceHash(reader.owner)),
            };
            for stored in page.into_iter().filter(is_own) {
                reader.history.remember(rules, stored.seq, &stored.result, stored.state);
            }
            reader.history.mark_known(gap.start..cut_short.unwrap_or(gap.end));
            cuts.extend(cut_short.map(|cut| (reader.owner, cut)));
        }
    }
}
