//! The results that give a player another score under another ranking. They are read each time, and kept in no report,
//! so an erasure has nothing to find.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use scoregate_ledger::{Listing, Session};
use scoregate_model::{Board, InvalidField, Millis, Player, Seq, TableKey, Tally};
use scoregate_shadow::{Explanation, Report, Share, Sides};

use super::Verifier;
use crate::base::{EngineError, Kind, Result};
use crate::players::PlayerLog;

const MOVERS_OF_EACH_LIST: usize = 3;
const SHARES_OF_A_MOVER: usize = 10;
const SHARES_ASKED_FOR: usize = 200;
const TABLES_MAX: usize = 10;

struct Explaining<'a> {
    session: Session,
    boards: Sides<&'a Board>,
    period: Option<Millis>,
    as_of: Seq,
    shares_max: usize,
}

impl Verifier {
    /// Adds explanations to a report on rankings: for one player, or else for its foremost movers.
    pub async fn explained(&self, mut report: Report, player: Option<&Player>) -> Result<Report> {
        let view = self.projections.view();
        let board = view.board(&report.board)?;
        let boards = report
            .layout_ids
            .map(|id| view.catalog.rankings(board).find(|own| Some(Report::ranking_key(own)) == *id));
        let (Some(movement), Some(live), Some(candidate)) =
            (&mut report.movement, boards.live, boards.candidate)
        else {
            let refusal =
                InvalidField::new("player", "needs a report on two rankings that are both still defined");
            return if player.is_some() { Err(refusal.into()) } else { Ok(report) };
        };
        let mut explaining = Explaining {
            session: self.log.read().await?,
            boards: Sides { live, candidate },
            period: movement.period.as_ref().map(|period| period.start),
            as_of: report.as_of_seq,
            shares_max: if player.is_some() { SHARES_ASKED_FOR } else { SHARES_OF_A_MOVER },
        };
        let wanted = match player {
            Some(player) => vec![(player.clone(), None)],
            None => movement
                .foremost(MOVERS_OF_EACH_LIST)
                .map(|own| (own.player.clone(), Some(live.folded_in(&own.table))))
                .unique()
                .collect(),
        };
        movement.explanations.clear();
        for (name, table) in wanted {
            match explaining.entry(&name, table).await? {
                None if player.is_some() => return Err(EngineError::unknown(Kind::Player, name)),
                found => movement.explanations.extend(found.into_iter().flatten()),
            }
        }
        Ok(report)
    }
}

impl Explaining<'_> {
    /// In one table, or else in each of theirs. None for a name that the ledger lacks.
    async fn entry(&mut self, name: &Player, table: Option<TableKey>) -> Result<Option<Vec<Explanation>>> {
        if self.boards.live.is_of_groups()
            && let Some(group) = self.session.entrants(self.boards.live, &[name]).await?.pop()
        {
            let mut tables = BTreeSet::from_iter(table);
            for board in self.boards.each().into_iter().filter(|_| tables.is_empty()).collect_vec() {
                let rows = match self.period {
                    Some(start) => self.session.tallies_in(board, start, &[group.number]).await?,
                    None => self.session.tallies(&[(board.id, TableKey::OVERALL, group.number)]).await?,
                };
                tables.extend(rows.into_iter().map(|row| row.table));
            }
            let mut explanations = Vec::new();
            for table in tables.into_iter().take(TABLES_MAX) {
                explanations.push(self.group(name, table).await?);
            }
            return Ok(Some(explanations));
        }
        let Some(row) = self.session.players_by_name(&[name]).await?.pop() else { return Ok(None) };
        let past = PlayerLog::read_through(&mut self.session, &[row.number], self.as_of)
            .await?
            .remove(&row.number)
            .unwrap_or_default();
        let boards = self.boards.map(|board| board.tallied());
        let played = || {
            boards
                .each()
                .into_iter()
                .flat_map(|board| past.tallies_on(board))
                .map(|own| own.0.1)
                .filter(|own| own.period() == self.period)
        };
        let mut tables = table.map_or_else(|| played().collect(), |table| BTreeSet::from([table]));
        tables.extend(tables.is_empty().then(|| TableKey::new(self.period, [])));
        let explanations = tables.into_iter().take(TABLES_MAX).map(|table| {
            let given = boards.map(|board| board.ranking.shares(past.counted_in(board, &table)));
            let shares = past.counted().filter_map(|result| {
                let id = &result.text.as_ref()?.id;
                let gives = given.map(|shares| shares.get(id).copied());
                (gives.live != gives.candidate).then(|| Share {
                    id: Some(id.clone()),
                    member: None,
                    at: Some(result.at),
                    stats: result.stats.clone(),
                    gives,
                })
            });
            let score = boards.map(|board| Some(past.tally(board, &table)?.standing().score));
            Explanation::new(table.clone(), name.clone(), score, shares.collect(), self.shares_max)
        });
        Ok(Some(explanations.collect()))
    }

    /// By its members' parts as they are now.
    async fn group(&mut self, name: &Player, table: TableKey) -> Result<Explanation> {
        let (mut members, mut totals) = (BTreeMap::<_, Share>::new(), [None::<Tally>, None]);
        for (side, board) in self.boards.each().into_iter().enumerate() {
            let mut listing = Listing::of(board.tallied().id, &table.clone().and(name.as_str()));
            while let Some(page) = listing.next_tallies(&mut self.session, true).await? {
                for (_, member, part) in page {
                    let (share, standing) = (members.entry(member).or_default(), part.standing());
                    *(if side == 0 { &mut share.gives.live } else { &mut share.gives.candidate }) =
                        Some(standing.score);
                    (share.at, totals[side]) = (
                        Some(standing.achieved_at),
                        Some(board.ranking.with_part(totals[side].as_ref(), &part)),
                    );
                }
            }
        }
        members.retain(|_, share| share.gives.live != share.gives.candidate);
        for numbers in members.keys().copied().collect_vec().chunks(Listing::ROWS_A_PAGE) {
            for row in self.session.players_by_number(numbers).await? {
                members.entry(row.number).and_modify(|share| share.member = Some(row.name));
            }
        }
        let [live, candidate] = totals.map(|total| Some(total?.standing().score));
        Ok(Explanation::new(
            table,
            name.clone(),
            Sides { live, candidate },
            members.into_values().collect(),
            self.shares_max,
        ))
    }
}
