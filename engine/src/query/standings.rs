//! Players' own standings on every board. Scores come from the ledger, and ranks from the live layouts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use scoregate_model::{Millis, Period, Player, PlayerStatus, Standing, TableKey, limits};
use scoregate_ranker::Generation;

use super::BoardReader;
use super::scope::Target;
use crate::base::Result;

#[derive(Clone, Debug)]
pub struct PlayerStandings {
    pub status: PlayerStatus,
    /// By board, with the table of everybody before any segment.
    pub tables: Vec<TableStanding>,
}

#[derive(Clone, Debug)]
pub struct TableStanding {
    pub board: String,
    pub period: Option<Period>,
    pub tags: BTreeMap<String, String>,
    pub standing: Standing,
    pub results: u64,
    pub listed: bool,
    /// None if they are not listed, or while the board cannot be read.
    pub rank: Option<u64>,
    /// Given on a board with tiers.
    pub tier: Option<Option<String>>,
    pub exact: bool,
}

impl BoardReader {
    /// For each player, their tables in the periods that hold the instant beside them. None for one
    /// whom the log does not know.
    pub async fn standings(&self, wanted: &[(Player, Millis)]) -> Result<Vec<Option<PlayerStandings>>> {
        let (view, mut session) = (self.projections.view(), self.log.read_steadily().await?);
        let as_of = session.head().await?.position.seq;
        let names = wanted.iter().map(|(player, _)| player).unique().collect_vec();
        let mut players = HashMap::default();
        for row in session.players_by_name(&names).await? {
            players.insert(row.name.clone(), session.holder(row).await?);
        }
        let numbers = players.values().map(|row| row.number).unique().collect_vec();
        let tallies = session
            .all_tallies(&view.catalog, &numbers)
            .await?
            .into_iter()
            .into_group_map_by(|row| row.player);
        drop(session);

        let mut to_rank = BTreeMap::<(_, TableKey), (Target<'_>, BTreeSet<&Player>)>::new();
        let own_rows = wanted.iter().map(|(player, at)| {
            let row = players.get(player)?;
            let own = tallies.get(&row.number).into_iter().flatten();
            let rows = own
                .filter_map(|row| Some((Target::of(view.catalog.board_by_id(row.board)?, &row.table), row)));
            let mut rows: Vec<_> = rows
                .filter(|(target, row)| {
                    let (board, period) = (target.board, row.table.period());
                    let is_shown = board.is_of_players() && board.decides(period) && board.shows(&row.table);
                    is_shown
                        && (period.is_none()
                            || target.period.as_ref().is_some_and(|period| period.holds(*at)))
                })
                .collect();
            rows.sort_by_key(|(target, row)| (&target.board.name, &row.table));
            for (target, _) in rows.iter().filter(|(_, row)| row.listed) {
                to_rank
                    .entry((target.board.id, target.table.clone()))
                    .or_insert_with(|| (target.clone(), BTreeSet::new()))
                    .1
                    .insert(&row.name);
            }
            Some((row, rows))
        });
        let own_rows: Vec<_> = own_rows.collect();

        let (mut ranks, mut unreadable) = (HashMap::default(), BTreeSet::new());
        for ((board, table), (target, players)) in to_rank {
            let (target, players) = (&target, Vec::from_iter(players.into_iter().cloned()));
            for players in players.chunks(limits::PAGE as usize) {
                if unreadable.contains(&board) {
                    break;
                }
                let lookup = |generation: Arc<Generation>| async move {
                    generation.lookup(&target.table, players).await
                };
                let Ok(answer) = self.read(&view, target, Some(as_of), lookup).await else {
                    unreadable.insert(board);
                    break;
                };
                for (row, rank) in answer.page.rows.into_iter().zip(answer.ranks) {
                    let key = (target.board.id, table.clone(), row.entry.player);
                    ranks.insert(key, (rank, answer.page.exact, answer.page.total));
                }
            }
        }

        let found = own_rows.into_iter().map(|found| {
            let (player, rows) = found?;
            let tables = rows.into_iter().filter_map(|(target, row)| {
                let (tally, ranked) =
                    (row.tally.as_ref()?, ranks.get(&(row.board, row.table.clone(), player.name.clone())));
                Some(TableStanding {
                    board: target.board.name.clone(),
                    tags: target.scope().tags,
                    period: target.period.clone(),
                    tier: (!target.board.tiers.is_empty()).then(|| {
                        let &(rank, _, total) = ranked?;
                        target.board.tiers.name(rank, tally.standing().score, total)?
                    }),
                    standing: tally.standing(),
                    results: tally.results(),
                    listed: row.listed,
                    rank: ranked.map(|ranked| ranked.0),
                    exact: ranked.is_none_or(|ranked| ranked.1),
                })
            });
            Some(PlayerStandings { status: player.state.status, tables: tables.collect() })
        });
        Ok(found.collect())
    }
}
