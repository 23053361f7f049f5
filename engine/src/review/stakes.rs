//! What hangs on a case: the ranks that each decision would give.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use itertools::Itertools;
use scoregate_ledger::{Rating, StoredResult};
use scoregate_model::{Case, CaseId, Catalog, Millis, ResultState, Settle, Span, Stake, TableKey};

use super::ReviewDesk;
use crate::base::Result;
use crate::players::{Account, PlayerLog, Tallies, case_numbered, is_voidable};
use crate::projection::View;
use crate::query::Target;

pub const TABLES_SHOWN: usize = 12;
const CASES_A_STEP: i64 = 250;
const HELD_RESULTS_RATED: i64 = 200;
/// Ranks drift, so a case that has not changed is rated again after this long.
const RATING_LASTS: Span = Span(60_000);
/// A rating that is made this soon after an entry may be by sets that lack it.
const FOLLOWER_LAG: Span = Span(2_000);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub score: i64,
    /// None while the board cannot be read.
    pub rank: Option<u64>,
    pub listed: bool,
}

/// Where a player is on one board, and where deciding their case would put them.
#[derive(Clone, Debug)]
pub struct Outcomes {
    pub board: String,
    pub now: Option<Place>,
    pub approved: Option<Place>,
    pub voided: Option<Place>,
}

/// Those that are read, and in which a player has a score.
pub(super) fn own_tables<'a>(catalog: &'a Catalog, tallies: &Tallies) -> impl Iterator<Item = Target<'a>> {
    let cells = tallies.cells().iter().filter(|cell| cell.tally.is_some());
    cells
        .filter_map(|cell| Some((catalog.board_by_id(cell.board)?, &cell.table)))
        .filter(|(board, table)| board.is_of_players() && board.decides(table.period()))
        .flat_map(|(board, table)| {
            let tables = [table].into_iter().chain(tallies.bucket(board, table));
            tables.filter(|table| board.shows(table)).map(move |table| Target::of(board, table))
        })
}

impl ReviewDesk {
    /// The player's tables that are running, or in which one of these results was played. Each board's newest come
    /// first, so that one with many periods crowds out no other.
    pub(super) fn tables_in_play<'a>(
        &self,
        catalog: &'a Catalog,
        tallies: &Tallies,
        results: &[StoredResult],
    ) -> Vec<Target<'a>> {
        let times: Vec<_> = results.iter().map(|stored| stored.result.at).chain([self.log.now()]).collect();
        let targets = own_tables(catalog, tallies)
            .filter(|target| target.period.as_ref().is_none_or(|own| times.iter().any(|&at| own.holds(at))))
            .sorted_by_key(|target| (&target.board.name, std::cmp::Reverse(target.table.period())));
        let by_board = targets.chunk_by(|target| target.board.family);
        let turns =
            by_board.into_iter().flat_map(|(_, own)| own.enumerate()).sorted_by_key(|&(turn, _)| turn);
        turns.take(TABLES_SHOWN.max(catalog.boards.len())).map(|(_, target)| target).collect()
    }

    pub(super) async fn place(&self, view: &View, target: &Target<'_>, account: &Account) -> Option<Place> {
        let (Account { row, .. }, tally) =
            (account, account.tallies.get(target.board.id, &target.board.folded_in(&target.table))?);
        let standing = tally.standing();
        let listed = row.state.status.listed() && target.board.ranking.listed(tally).is_some();
        let answer = self.boards.would_rank(view, target, None, &[(&row.name, &standing)]).await.ok();
        Some(Place { score: standing.score, rank: answer.and_then(|mut answer| answer.ranks.pop()), listed })
    }

    /// For each table on which it makes or could make a difference. A ban takes the player off them all.
    pub async fn outcomes(&self, id: CaseId) -> Result<Vec<Outcomes>> {
        let (view, mut session) = (self.projections.view(), self.log.read().await?);
        let case = case_numbered(&mut session, id).await?.case;
        let account = Account::load_one(&mut session, &view.catalog, case.player).await?;
        let results = session.results_of_cases(&[id], i64::MAX).await?;
        let mut past = PlayerLog::read_one(&mut session, case.player).await?;
        drop(session);
        // Every decision lifts a restriction.
        let mut approved = account.clone();
        approved.row.state.status.restricted = false;
        let (mut voided, mut without) = (approved.clone(), past.clone());
        approved.approve(&view.catalog, &mut past, &results, self.log.now());
        for stored in results.iter().filter(|stored| is_voidable(stored)) {
            without.set_state(stored.seq, ResultState::Voided);
        }
        without.review_probation(&mut voided.row.state, self.log.now());
        voided.tallies = voided.tallies.refolded(&view.catalog, &without);
        let outcomes =
            self.tables_in_play(&view.catalog, &approved.tallies, &results).into_iter().map(async |target| {
                let place = |account| self.place(&view, &target, account);
                let (now, approved, voided) = tokio::join!(place(&account), place(&approved), place(&voided));
                Outcomes { board: target.board.label(&target.table), now, approved, voided }
            });
        Ok(futures_util::future::join_all(outcomes.collect_vec()).await)
    }

    /// Rates every case that has changed, and one step's worth of those whose rating is old. Returns when the next is due.
    pub(crate) async fn rate_cases(&self) -> Result<Millis> {
        let (catalog, now, mut session) =
            (self.projections.catalog(), self.log.now(), self.log.read().await?);
        let Some(oldest) = session.oldest_rating().await? else { return Ok(Millis::MAX) };
        // Only an entry, or the end of a period, can change what is at stake.
        let schedules = || catalog.boards.values().flat_map(|board| &board.ranking.schedule);
        let ends = schedules().filter_map(|own| Some(own.find("previous", now)?.end));
        let last_change = ends.fold(session.head().await?.time + FOLLOWER_LAG, Ord::max);
        drop(session);
        if oldest >= last_change {
            return Ok(schedules().filter_map(|own| own.next_boundary(now)).fold(Millis::MAX, Ord::min));
        }
        let mut cutoff = last_change.min(now - RATING_LASTS);
        while oldest < cutoff {
            let due = self.log.read().await?.cases_to_rate(cutoff, CASES_A_STEP).await?;
            let is_last = (due.len() as i64) < CASES_A_STEP;
            if !due.is_empty() {
                let rated = self.ratings(due.into_iter().map(|row| row.case).collect()).await?;
                let mut writer = self.log.write().await?;
                writer.rate_cases(&rated, self.log.now()).await?;
                writer.finish().await?;
            }
            cutoff = if is_last { Millis::MIN } else { Millis(1) };
        }
        Ok(oldest + RATING_LASTS)
    }

    async fn ratings(&self, cases: Vec<Case>) -> Result<Vec<(Case, Rating)>> {
        let (view, mut session) = (self.projections.view(), self.log.read().await?);
        let players = cases.iter().map(|case| case.player).collect_vec();
        let (rows, risks) =
            (session.players_by_number(&players).await?, self.risks(&mut session, &players).await?);
        let mut accounts = Account::load(&mut session, &view.catalog, rows).await?;
        let ids = cases.iter().map(|case| case.id).collect_vec();
        let results = session.results_of_cases(&ids, HELD_RESULTS_RATED).await?;
        // Only a correction needs its player's log to be counted.
        let owners: BTreeMap<_, _> = cases.iter().map(|case| (Some(case.id), case.player)).collect();
        let correcting = results.iter().filter_map(|own| own.result.original.and(Some(owners[&own.case])));
        let mut pasts = PlayerLog::read(&mut session, &correcting.unique().collect_vec()).await?;
        let mut results = results.into_iter().into_group_map_by(|stored| owners[&stored.case]);

        let (mut to_rank, mut ended) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for account in &mut accounts {
            let own = results.remove(&account.row.number).unwrap_or_default();
            let (held, past) = (account.tallies.clone(), pasts.entry(account.row.number).or_default());
            account.approve(&view.catalog, past, &own, self.log.now());
            for Target { board, table, .. } in self.tables_in_play(&view.catalog, &account.tallies, &own) {
                let both =
                    [&held, &account.tallies].map(|tallies| tallies.get(board.id, &board.folded_in(&table)));
                let standings =
                    both.into_iter().flatten().dedup().filter_map(|tally| board.ranking.listed(tally));
                to_rank.entry((board.id, table)).or_default().extend(
                    standings.map(|standing| (account.row.number, account.row.name.clone(), standing)),
                );
            }
            for board in view.catalog.boards.values().filter(|board| board.upkeep.settle == Settle::Reviewed)
            {
                let cells = account.tallies.cells().iter().filter(|cell| {
                    view.catalog.board_by_id(cell.board).is_some_and(|own| own.family == board.family)
                });
                let times = cells
                    .filter_map(|cell| cell.table.period())
                    .chain(own.iter().map(|stored| stored.result.at));
                for period in
                    times.filter_map(|at| board.period_of(at)).filter(|period| period.end <= self.log.now())
                {
                    ended.entry((board.family, period.start)).or_default().insert(account.row.number);
                }
            }
        }
        let periods = session.periods_among(&ended.keys().copied().collect_vec()).await?;
        ended.retain(|period, _| periods.get(period).is_none_or(|row| row.settlement.is_none()));
        let mut waited_for = Vec::new();
        for ((board, start), players) in ended {
            let Some((board, period)) = view
                .catalog
                .deciding(board, Some(start))
                .and_then(|board| Some((board, board.period_of(start)?)))
            else {
                continue;
            };
            let own = cases.iter().filter(|case| players.contains(&case.player)).cloned().collect();
            let found = self.settlements.waits.of(&mut session, board, &period).await?.among(own).await?;
            waited_for.extend(found.iter().map(|case| (case.player, board, start)));
        }
        drop(session);

        let (mut stakes, mut boards) = (HashMap::<_, Stake>::default(), HashMap::<_, BTreeSet<_>>::default());
        let mut ranks = BTreeMap::<_, u64>::new();
        for ((board, table), standings) in to_rank {
            let Some(target) = view.catalog.board_by_id(board).map(|board| Target::of(board, &table)) else {
                continue;
            };
            let rows: Vec<_> = standings.iter().map(|(_, name, standing)| (name, standing)).collect();
            for ((player, ..), rank) in
                standings.iter().zip(self.boards.would_rank(&view, &target, None, &rows).await?.ranks)
            {
                boards.entry(*player).or_default().insert(target.board.name.clone());
                let best = ranks.entry((*player, target.board.family, table.period())).or_insert(rank);
                *best = rank.min(*best);
                if stakes.get(player).is_none_or(|stake| Some(rank) < stake.rank) {
                    // Without the segment, whose tags must not outlive an erasure.
                    let board = target.board.label(&TableKey::new(table.period(), []));
                    stakes.insert(*player, Stake { board, rank: Some(rank), holds_up_settlement: false });
                }
            }
        }
        for (player, board, start) in waited_for {
            boards.entry(player).or_default().insert(board.name.clone());
            let (board, rank) = (
                board.label(&TableKey::new(Some(start), [])),
                ranks.get(&(player, board.family, Some(start))).copied(),
            );
            // It names the period that waits, and not one in which they merely rank better.
            if stakes.get(&player).is_none_or(|stake| !stake.holds_up_settlement) {
                stakes.insert(player, Stake { board, rank, holds_up_settlement: true });
            }
        }
        let ratings = players.iter().map(|player| Rating {
            stake: stakes.remove(player),
            risk: risks.get(player).map_or(0, |risk| risk.score),
            boards: boards.remove(player).unwrap_or_default(),
        });
        Ok(cases.into_iter().zip(ratings).collect())
    }
}
