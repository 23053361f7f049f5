//! What hangs on a case: the ranks that each decision would give, and from those the queue's order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use scoregate_ledger::StoredResult;
use scoregate_model::{
    Case, CaseId, Catalog, Millis, Player, PlayerState, PlayerStatus, ResultState, Settle, Span, Stake,
    Standing, TableKey, Tally,
};
use scoregate_ranker::Generation;

use crate::admission::{Account, Tallies};
use crate::game::View;
use crate::past::{Past, is_voidable};
use crate::scope::Target;
use crate::source::Answer;
use crate::waits::Wait;
use crate::{EngineError, Game, Kind, Result, wall_time};

const TABLES_SHOWN: usize = 12;
const CASES_A_STEP: i64 = 250;
const HELD_RESULTS_RATED: i64 = 200;
/// Ranks drift, so a case that has not changed is rated again after this long.
const RATING_LASTS: Span = Span(60_000);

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

/// Counts a case's held results, and returns the tallies from before. It reads no past, so a correction counts
/// beside its original: near enough to order the queue by.
fn approve(catalog: &Catalog, account: &mut Account, results: &[StoredResult]) -> Tallies {
    let before = account.tallies.clone();
    for held in results.iter().filter(|stored| stored.state == ResultState::Held) {
        // One that cannot be counted would be rejected.
        account.count(catalog, &held.result).ok();
    }
    before
}

/// The player's tables that are running, or in which one of these results was played.
pub(super) fn tables_in_play<'a>(
    catalog: &'a Catalog,
    tallies: &Tallies,
    results: &[StoredResult],
) -> Vec<Target<'a>> {
    let times: Vec<_> = results.iter().map(|stored| stored.result.at).chain([wall_time()]).collect();
    let cells = tallies.cells().iter().filter(|cell| cell.tally.is_some());
    let mut tables: Vec<_> =
        cells.filter_map(|cell| Some(Target::of(catalog.board_by_id(cell.board)?, &cell.table))).collect();
    tables.retain(|target| {
        target.period.as_ref().is_none_or(|period| times.iter().any(|&at| period.holds(at)))
    });
    tables.sort_by_key(|target| (&target.board.name, std::cmp::Reverse(target.table.period())));
    tables.truncate(TABLES_SHOWN);
    tables
}

impl Game {
    async fn would_rank(
        &self,
        view: &View,
        target: &Target<'_>,
        rows: &[(&Player, &Standing)],
    ) -> Result<Answer> {
        self.read(view, target, None, |generation: Arc<Generation>| async move {
            generation.would_rank(&target.table, rows).await
        })
        .await
    }

    pub(super) async fn place(
        &self,
        view: &View,
        target: &Target<'_>,
        player: &Player,
        tallies: &Tallies,
        shown: bool,
    ) -> Option<Place> {
        let tally = tallies.get(target.board.id, &target.table)?;
        let (standing, listed) = (tally.standing()?, shown && target.board.ranking.listed(tally).is_some());
        let rank = self
            .would_rank(view, target, &[(player, &standing)])
            .await
            .ok()
            .and_then(|mut answer| answer.ranks.pop());
        Some(Place { score: standing.score, rank, listed })
    }

    /// For each table on which it makes or could make a difference. A ban takes the player off them all.
    pub async fn outcomes(&self, id: CaseId) -> Result<Vec<Outcomes>> {
        let (view, mut session) = (self.view(), self.log.read().await?);
        let case =
            session.cases_by_id(&[id]).await?.pop().ok_or_else(|| EngineError::unknown(Kind::Case, id))?.case;
        let mut account = Account::load_one(&mut session, &view.catalog, case.player).await?;
        let results = session.results_of_cases(&[id], i64::MAX).await?;
        let mut past = Past::read_one(&mut session, case.player).await?;
        drop(session);
        let is_listed_with = |past: &Past, player: &PlayerState| {
            let mut state = player.clone();
            past.review_probation(&mut state, wall_time());
            PlayerStatus { restricted: false, ..state.status }.listed()
        };
        let (now, mut voided, mut without) = (account.tallies.clone(), account.tallies.clone(), past.clone());
        results
            .iter()
            .filter(|stored| is_voidable(stored))
            .for_each(|stored| without.set_state(stored.seq, ResultState::Voided));
        voided.replace_all(without.tallies(&view.catalog));
        account.approve(&view.catalog, &mut past, &results);
        let Account { row, tallies: approved, .. } = account;
        let [if_approved, if_voided] = [&past, &without].map(|past| is_listed_with(past, &row.state));
        let shown = row.state.status.listed();
        let outcomes = tables_in_play(&view.catalog, &approved, &results).into_iter().map(async |target| {
            let (now, approved, voided) = tokio::join!(
                self.place(&view, &target, &row.name, &now, shown),
                self.place(&view, &target, &row.name, &approved, if_approved),
                self.place(&view, &target, &row.name, &voided, if_voided),
            );
            Outcomes { board: target.board.label(&target.table), now, approved, voided }
        });
        Ok(futures_util::future::join_all(outcomes.collect::<Vec<_>>()).await)
    }

    /// Rates every case that has changed, and one step's worth of those whose rating is old.
    pub(crate) async fn rate_cases(&self) -> Result<()> {
        let mut cutoff = wall_time() - RATING_LASTS;
        loop {
            let due = self.log.read().await?.cases_to_rate(cutoff, CASES_A_STEP).await?;
            if due.is_empty() {
                return Ok(());
            }
            let is_last = (due.len() as i64) < CASES_A_STEP;
            let rated = self.stakes(due.into_iter().map(|row| row.case).collect()).await?;
            let mut writer = self.log.write().await?;
            writer.rate_cases(&rated, wall_time()).await?;
            writer.finish().await?;
            if is_last {
                return Ok(());
            }
            cutoff = Millis(1);
        }
    }

    async fn stakes(&self, cases: Vec<Case>) -> Result<Vec<(Case, Option<Stake>)>> {
        let (view, mut session) = (self.view(), self.log.read().await?);
        let rows =
            session.players_by_number(&cases.iter().map(|case| case.player).collect::<Vec<_>>()).await?;
        let mut accounts = Account::load(&mut session, &view.catalog, rows).await?;
        let mut results = HashMap::<_, Vec<_>>::default();
        for stored in session
            .results_of_cases(&cases.iter().map(|case| case.id).collect::<Vec<_>>(), HELD_RESULTS_RATED)
            .await?
        {
            results.entry(stored.result.player).or_default().push(stored);
        }

        let (mut to_rank, mut ended) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for account in &mut accounts {
            let own = results.remove(&account.row.number).unwrap_or_default();
            let held = approve(&view.catalog, account, &own);
            for Target { board, table, .. } in tables_in_play(&view.catalog, &account.tallies, &own) {
                let mut both: Vec<&Tally> = [&held, &account.tallies]
                    .into_iter()
                    .filter_map(|tallies| tallies.get(board.id, &table))
                    .collect();
                both.dedup();
                let standings = both.into_iter().filter_map(|tally| board.ranking.listed(tally));
                to_rank.entry((&board.name, table)).or_default().extend(
                    standings.map(|standing| (account.row.number, account.row.name.clone(), standing)),
                );
            }
            for board in view.catalog.boards.values().filter(|board| board.upkeep.settle == Settle::Reviewed)
            {
                let cells = account.tallies.cells().iter().filter(|cell| cell.board == board.id);
                let times = cells
                    .filter_map(|cell| cell.table.period())
                    .chain(own.iter().map(|stored| stored.result.at));
                for period in
                    times.filter_map(|at| board.period_of(at)).filter(|period| period.end <= wall_time())
                {
                    ended.entry((board.id, period.start)).or_default().insert(account.row.number);
                }
            }
        }
        let periods = session.periods_among(&ended.keys().copied().collect::<Vec<_>>()).await?;
        ended.retain(|period, _| periods.get(period).is_none_or(|row| row.settlement.is_none()));
        let mut waited_for = Vec::new();
        for ((board, start), players) in ended {
            let Some((board, period)) =
                view.catalog.board_by_id(board).and_then(|board| Some((board, board.period_of(start)?)))
            else {
                continue;
            };
            let own = cases.iter().filter(|case| players.contains(&case.player)).cloned().collect();
            let found = Wait::begin(self, &mut session, board, &period).await?.among(own).await?;
            waited_for
                .extend(found.iter().map(|case| (case.player, board.label(&TableKey::new(Some(start), [])))));
        }
        drop(session);

        let mut stakes: HashMap<_, Stake> = HashMap::default();
        for ((board, table), standings) in to_rank {
            let target = Target::of(&view.catalog.boards[board], &table);
            let rows: Vec<_> = standings.iter().map(|(_, name, standing)| (name, standing)).collect();
            for ((player, ..), row) in
                standings.iter().zip(self.would_rank(&view, &target, &rows).await?.page.rows)
            {
                if stakes.get(player).is_none_or(|stake| Some(row.rank) < stake.rank) {
                    // Without the segment, whose tags must not outlive an erasure.
                    let board = target.board.label(&TableKey::new(table.period(), []));
                    stakes.insert(*player, Stake { board, rank: Some(row.rank), holds_up_settlement: false });
                }
            }
        }
        for (player, board) in waited_for {
            stakes
                .entry(player)
                .or_insert(Stake { board, rank: None, holds_up_settlement: true })
                .holds_up_settlement = true;
        }
        Ok(cases.into_iter().map(|case| (case.clone(), stakes.remove(&case.player))).collect())
    }
}
