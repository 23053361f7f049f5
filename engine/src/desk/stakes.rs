//! What hangs on a case: the ranks that each decision would give, and from those the queue's order.

use foldhash::HashMap;
use scoregate_ledger::Session;
use scoregate_model::{
    Board, Case, CaseId, Catalog, Player, ResultState, Span, Stake, Standing, TableKey, Tally,
};

use crate::admission::Account;
use crate::game::View;
use crate::past::Past;
use crate::{EngineError, Game, Kind, Result, wall_time};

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

/// Counts the held results of the accounts' open cases, as approving them would.
async fn approve_all(
    session: &mut Session,
    catalog: &Catalog,
    accounts: &mut [Account],
    results_max: i64,
) -> Result<()> {
    let cases: Vec<_> = accounts.iter().filter_map(|account| account.row.state.open_case).collect();
    let mut by_player: HashMap<_, _> =
        accounts.iter_mut().map(|account| (account.row.number, account)).collect();
    for stored in session.results_of_cases(&cases, results_max).await? {
        if let (ResultState::Held, Some(account)) = (stored.state, by_player.get_mut(&stored.result.player)) {
            // One that cannot be counted would be rejected.
            account.count(catalog, &stored.result).ok();
        }
    }
    Ok(())
}

impl Game {
    async fn would_rank(
        &self,
        view: &View,
        board: &Board,
        rows: &[(&Player, &Standing)],
    ) -> Result<Vec<u64>> {
        let page = self.read(view, board, None, |generation| async move {
            generation.would_rank(&TableKey::OVERALL, rows).await
        });
        Ok(page.await?.rows.iter().map(|row| row.rank).collect())
    }

    pub(super) async fn place(
        &self,
        view: &View,
        board: &Board,
        player: &Player,
        tally: Option<&Tally>,
        shown: bool,
    ) -> Option<Place> {
        let (standing, listed) = (tally?.standing()?, shown && board.ranking.listed(tally?).is_some());
        let rank =
            self.would_rank(view, board, &[(player, &standing)]).await.ok().and_then(|mut ranks| ranks.pop());
        Some(Place { score: standing.score, rank, listed })
    }

    /// For each board on which it makes or could make a difference. A ban takes the player off them all.
    pub async fn outcomes(&self, id: CaseId) -> Result<Vec<Outcomes>> {
        let (view, mut session) = (self.view(), self.log.read().await?);
        let case =
            session.cases_by_id(&[id]).await?.pop().ok_or_else(|| EngineError::unknown(Kind::Case, id))?.case;
        let mut accounts = [Account::load_one(&mut session, &view.catalog, case.player).await?];
        let (now, mut voided) = (accounts[0].tallies.clone(), accounts[0].tallies.clone());
        let results = session.results_of_cases(&[id], i64::MAX).await?;
        if results.iter().any(|stored| stored.state == ResultState::Counted) {
            let mut past = Past::read_one(&mut session, case.player).await?;
            results.iter().for_each(|stored| past.set_state(stored.seq, ResultState::Voided));
            voided = view.catalog.boards.values().map(|board| past.tally(board)).collect();
        }
        approve_all(&mut session, &view.catalog, &mut accounts, i64::MAX).await?;
        drop(session);

        let [Account { row, tallies: approved, .. }] = accounts;
        let (shown, freed) = (
            row.state.status.listed(),
            scoregate_model::PlayerStatus { restricted: false, ..row.state.status }.listed(),
        );
        let boards = view
            .catalog
            .boards
            .values()
            .enumerate()
            .filter(|(place, _)| now[*place].is_some() || approved[*place].is_some());
        let outcomes = boards.map(async |(place, board)| {
            let (now, approved, voided) = tokio::join!(
                self.place(&view, board, &row.name, now[place].as_ref(), shown),
                self.place(&view, board, &row.name, approved[place].as_ref(), freed),
                self.place(&view, board, &row.name, voided[place].as_ref(), freed),
            );
            Outcomes { board: board.name.clone(), now, approved, voided }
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
            cutoff = scoregate_model::Millis(1);
        }
    }

    async fn stakes(&self, cases: Vec<Case>) -> Result<Vec<(Case, Option<Stake>)>> {
        let (view, mut session) = (self.view(), self.log.read().await?);
        let rows =
            session.players_by_number(&cases.iter().map(|case| case.player).collect::<Vec<_>>()).await?;
        let mut accounts = Account::load(&mut session, &view.catalog, rows).await?;
        let held: Vec<_> = accounts.iter().map(|account| account.tallies.clone()).collect();
        approve_all(&mut session, &view.catalog, &mut accounts, HELD_RESULTS_RATED).await?;
        drop(session);

        let mut stakes: HashMap<_, Stake> = HashMap::default();
        for (place, board) in view.catalog.boards.values().enumerate() {
            let both = accounts.iter().zip(&held).flat_map(|(account, held)| {
                let approved = Some(&account.tallies[place]).filter(|approved| **approved != held[place]);
                let tallies = approved.into_iter().chain([&held[place]]).flatten();
                tallies.filter_map(|tally| Some((&account.row, board.ranking.listed(tally)?)))
            });
            let standings: Vec<_> = both.collect();
            let rows: Vec<_> = standings.iter().map(|(row, standing)| (&row.name, standing)).collect();
            for ((row, _), rank) in standings.iter().zip(self.would_rank(&view, board, &rows).await?) {
                if stakes.get(&row.number).is_none_or(|stake| rank < stake.rank) {
                    stakes.insert(row.number, Stake { board: board.name.clone(), rank });
                }
            }
        }
        Ok(cases.into_iter().map(|case| (case.clone(), stakes.remove(&case.player))).collect())
    }
}
