//! Which open cases could change a period's prizes. A settlement waits for those, and a revision is not made
//! final over them.
//!
//! A case can end in a ban, so one on anybody in the table could. So could one whose player would enter it if the
//! case were approved or voided, or its rejected results restored. On a board of groups, every member is
//! taken to win.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use itertools::Itertools;
use moka::sync::Cache;
use scoregate_ledger::{Head, Listing, PeriodRow, PlayerRow, Session, StoredResult};
use scoregate_model::{
    Board, BoardId, Case, CaseId, CaseStatus, Catalog, Millis, Period, Player, PlayerState, Ranks,
    ResultState, Seq, Settle, Span, Standing, TableKey, Tally, Ties,
};
use scoregate_ranker::Codec;
use tokio::time::Instant;

use crate::base::Result;
use crate::players::{PlayerLog, is_voidable};
use crate::projection::Projections;
use crate::query::exact_codec;

const CASES_A_PAGE: usize = 250;
/// While the log moves. A backfill for its player can make a case harmless, and change neither it nor the period.
const BLOCKER_TRUSTED_FOR: Duration = Duration::from_secs(30);

/// What a period's last prizes depend on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Version {
    era: u64,
    revised: Seq,
    erased: Seq,
    prize_ranks: Option<u64>,
    ties: Ties,
    /// What changed while the ranking was a shadow called for no revision.
    times_live: usize,
}

/// A case that a period was found to wait for.
#[derive(Clone)]
struct Blocker {
    case: Case,
    version: Version,
    found: (Seq, Instant),
}

impl Blocker {
    fn holds(&self, case: &Case, version: Version, head: Seq) -> bool {
        self.case == *case
            && self.version == version
            && (self.found.0 == head || self.found.1.elapsed() < BLOCKER_TRUSTED_FOR)
    }
}

/// What has been found out lately, since a period that waits is looked at again and again.
#[derive(Clone)]
pub(crate) struct Waits {
    projections: Arc<Projections>,
    /// The sort key of each table's last prize. None where prizes outnumber players.
    cutoffs: Cache<(BoardId, TableKey, Version), Option<Vec<u8>>>,
    blockers: Cache<(BoardId, Millis), Blocker>,
}

/// The default policy would admit by a hash that no seed gives.
fn recent<K: Hash + Eq + Send + Sync + 'static, V: Clone + Send + Sync + 'static>() -> Cache<K, V> {
    Cache::builder().max_capacity(100_000).eviction_policy(moka::policy::EvictionPolicy::lru()).build()
}

impl Waits {
    pub(super) fn new(projections: &Arc<Projections>) -> Self {
        Self { projections: projections.clone(), cutoffs: recent(), blockers: recent() }
    }

    fn version(&self, board: &Board, row: &PeriodRow, head: &Head) -> Version {
        let (era, prize_ranks) = (self.projections.view().era, board.upkeep.prize_ranks);
        Version {
            era,
            revised: row.revise_seq,
            erased: head.erased_seq,
            prize_ranks,
            ties: row.ties(board),
            times_live: board.times_live(),
        }
    }

    pub(crate) async fn of<'a>(
        &'a self,
        session: &'a mut Session,
        board: &'a Board,
        period: &'a Period,
    ) -> Result<Wait<'a>> {
        let (head, row) = (session.head().await?, session.period(board.family, period.start).await?);
        let (version, head) = (self.version(board, &row, &head), head.position.seq);
        Ok(Wait {
            waits: self,
            session,
            board: board.tallied(),
            period,
            reach: board.ranking.schedule.as_ref().map_or_else(|| period.clone(), |own| own.reach_of(period)),
            codec: exact_codec(board, version.ties),
            version,
            head,
        })
    }

    /// The starts of those of these periods that are known to wait still, in two queries however many they are. Each
    /// has the time until which that holds, if the log stays where it is.
    pub(crate) async fn still_waiting(
        &self,
        session: &mut Session,
        (catalog, board): (&Catalog, &Board),
        rows: &[PeriodRow],
    ) -> Result<HashMap<Millis, Millis>> {
        let unsettled =
            rows.iter().filter(|row| row.settlement.is_none() && board.upkeep.settle == Settle::Reviewed);
        let known = unsettled.filter_map(|row| {
            let board = catalog.deciding(board.family, Some(row.start))?;
            Some((board, row, self.blockers.get(&(board.tallied().id, row.start))?))
        });
        let known: Vec<_> = known.collect();
        if known.is_empty() {
            return Ok(HashMap::default());
        }
        let ids = Vec::from_iter(known.iter().map(|(.., blocker)| blocker.case.id).collect::<BTreeSet<_>>());
        let head = session.head().await?;
        let cases: HashMap<_, _> =
            session.cases_by_id(&ids).await?.into_iter().map(|row| (row.case.id, row.case)).collect();
        let waiting = known.iter().filter(|(board, row, blocker)| {
            cases
                .get(&blocker.case.id)
                .is_some_and(|case| blocker.holds(case, self.version(board, row, &head), head.position.seq))
        });
        let until =
            |(found_at, when): (Seq, Instant)| match BLOCKER_TRUSTED_FOR.saturating_sub(when.elapsed()) {
                _ if found_at == head.position.seq => Millis::MAX,
                left => self.projections.log.now() + Span(left.as_millis() as i64),
            };
        Ok(waiting.map(|(_, row, blocker)| (row.start, until(blocker.found))).collect())
    }
}

/// One period's wait.
pub(crate) struct Wait<'a> {
    waits: &'a Waits,
    session: &'a mut Session,
    /// Or its parts.
    board: Cow<'a, Board>,
    period: &'a Period,
    /// All the time that its tables count.
    reach: Period,
    codec: Codec,
    version: Version,
    head: Seq,
}

/// The player as deciding their case would leave them, since every decision lifts a restriction.
fn freed(player: &PlayerRow) -> PlayerState {
    let mut state = PlayerState { career: None, merges: None, ..player.state };
    state.status.restricted = false;
    state
}

impl Wait<'_> {
    /// One of the cases, if there is any.
    pub(super) async fn any_case(&mut self) -> Result<Option<CaseId>> {
        let key = (self.board.id, self.period.start);
        let mut found = None;
        if let Some(last) = self.waits.blockers.get(&key) {
            let mut same: Vec<_> =
                self.session.cases_by_id(&[last.case.id]).await?.into_iter().map(|row| row.case).collect();
            if same.iter().any(|case| last.holds(case, self.version, self.head)) {
                return Ok(Some(last.case.id));
            }
            same.retain(|case| case.status == CaseStatus::Open);
            found = self.among(same).await?.pop();
        }
        let mut after = CaseId(0);
        while found.is_none()
            && let Some(page) = self.page(&mut after).await?
        {
            found = self.among(page).await?.into_iter().next();
        }
        let Some(case) = found else { return Ok(None) };
        let (id, found) = (case.id, (self.head, Instant::now()));
        self.waits.blockers.insert(key, Blocker { case, version: self.version, found });
        Ok(Some(id))
    }

    pub(crate) async fn all_cases(&mut self) -> Result<BTreeSet<CaseId>> {
        // It may take a while to find, and whoever asks next may hold the head lock.
        self.cutoff(&TableKey::new(Some(self.period.start), [])).await?;
        let (mut found, mut after) = (BTreeSet::new(), CaseId(0));
        while let Some(page) = self.page(&mut after).await? {
            found.extend(self.among(page).await?.iter().map(|case| case.id));
        }
        Ok(found)
    }

    /// Those of the cases that entries past `after` could have added.
    pub(crate) async fn cases_stirred(&mut self, after: Seq) -> Result<Vec<CaseId>> {
        let numbers = self.session.players_stirred(after, self.period).await?;
        let players = self.session.players_by_number(&numbers).await?;
        let ids: Vec<_> = players.iter().filter_map(|row| row.state.open_case).collect();
        let cases = self.session.cases_by_id(&ids).await?.into_iter().map(|row| row.case).collect();
        Ok(self.among(cases).await?.iter().map(|case| case.id).collect())
    }

    async fn page(&mut self, after: &mut CaseId) -> Result<Option<Vec<Case>>> {
        let rows = self.session.cases((Some(CaseStatus::Open), None), *after, CASES_A_PAGE as i64).await?;
        let Some(last) = rows.last() else { return Ok(None) };
        *after = last.case.id;
        Ok(Some(rows.into_iter().map(|row| row.case).collect()))
    }

    /// Those of these open cases that could change a prize.
    pub(crate) async fn among(&mut self, mut cases: Vec<Case>) -> Result<Vec<Case>> {
        let numbers: Vec<_> = cases.iter().map(|case| case.player).collect();
        let players = self.session.players_by_number(&numbers).await?;
        let players: HashMap<_, _> = players.iter().map(|player| (player.number, player)).collect();
        let (mut winners, mut in_the_period) = (BTreeSet::new(), BTreeSet::new());
        for row in self.session.tallies_in(&self.board, self.period.start, &numbers).await? {
            let (Some(player), Some(tally)) = (players.get(&row.player), &row.tally) else { continue };
            in_the_period.insert(row.player);
            if !winners.contains(&row.player)
                && self.wins(&row.table, (&player.name, &freed(player)), tally).await?
            {
                winners.insert(row.player);
            }
        }

        // The others' pasts matter only if the case has a result in the period, or a void could end a probation.
        let others: Vec<_> = cases.iter().filter(|case| !winners.contains(&case.player)).collect();
        let ids = others.iter().map(|case| case.id).collect_vec();
        let played = self.session.cases_played_in(&ids, &self.reach).await?;
        let is_kept_out = |case: &Case| {
            players.get(&case.player).is_some_and(|player| !freed(player).is_paid_in(self.period))
        };
        let doubtful = others.into_iter().filter(|case| {
            played.contains(&case.id) || (in_the_period.contains(&case.player) && is_kept_out(case))
        });
        let (ids, numbers): (Vec<_>, Vec<_>) = doubtful.map(|case| (case.id, case.player)).unzip();
        let results = self.session.results_of_cases(&ids, i64::MAX).await?;
        let owners: BTreeMap<_, _> = ids.iter().map(|&id| Some(id)).zip(numbers.iter().copied()).collect();
        let results = results.into_iter().into_group_map_by(|stored| owners[&stored.case]);
        for (number, past) in PlayerLog::read(self.session, &numbers).await? {
            if let (Some(player), Some(results)) = (players.get(&number), results.get(&number))
                && self.could_win(player, &past, results).await?
            {
                winners.insert(number);
            }
        }
        cases.retain(|case| winners.contains(&case.player));
        Ok(cases)
    }

    async fn could_win(
        &mut self,
        player: &PlayerRow,
        past: &PlayerLog,
        results: &[StoredResult],
    ) -> Result<bool> {
        let those = |is_changed: &dyn Fn(&StoredResult) -> bool| {
            results.iter().filter(|stored| is_changed(stored)).map(|stored| stored.seq).collect_vec()
        };
        for (changed, to) in [
            (those(&|stored| stored.state == ResultState::Held), ResultState::Counted),
            (
                those(&|stored| matches!(stored.state, ResultState::Held | ResultState::Rejected)),
                ResultState::Counted,
            ),
            (those(&is_voidable), ResultState::Voided),
        ] {
            if changed.is_empty() {
                continue;
            }
            let (mut past, mut state) = (past.clone(), freed(player));
            for seq in changed {
                if to == ResultState::Counted {
                    drop(past.count_in_its_line(seq))
                } else {
                    past.set_state(seq, to)
                }
            }
            past.review_probation(&mut state, self.waits.projections.log.now());
            let tallies =
                past.tallies_on(&self.board).filter(|own| own.0.1.period() == Some(self.period.start));
            for ((_, table), tally) in tallies.collect_vec() {
                // Their bucket may be one that they are yet to be given.
                let could_lead_one = self.board.places().is_some()
                    && state.is_paid_in(self.period)
                    && self.board.ranking.listed(&tally).is_some();
                if could_lead_one || self.wins(&table, (&player.name, &state), &tally).await? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    async fn wins(
        &mut self,
        table: &TableKey,
        (name, state): (&Player, &PlayerState),
        tally: &Tally,
    ) -> Result<bool> {
        let Some(standing) = self.board.paid(self.period, state, table, tally) else { return Ok(false) };
        Ok(self.cutoff(table).await?.is_none_or(|cutoff| self.rank_key(self.key(name, &standing)) <= cutoff))
    }

    fn key(&self, name: &Player, standing: &Standing) -> Vec<u8> {
        self.codec.encode(name, standing).member.bytes.to_vec()
    }

    async fn cutoff(&mut self, table: &TableKey) -> Result<Option<Vec<u8>>> {
        let (board, period, key) = (&*self.board, self.period, (self.board.id, table.clone(), self.version));
        let Some(prizes) = board.upkeep.prize_ranks.filter(|_| !board.is_of_groups()) else {
            return Ok(None);
        };
        if let Some(known) = self.waits.cutoffs.get(&key) {
            return Ok(known);
        }
        let (mut best, mut listing) = (BTreeSet::new(), Listing::of(board.id, table));
        while let Some(page) = listing
            .next_page_by(self.session, |player, table, tally| {
                board.paid(period, &player.state, table, tally)
            })
            .await?
        {
            for row in page {
                // Those who are tied take one place among dense ranks.
                let own = self.key(&row.player, &row.standing);
                best.insert(if board.ranking.ranks == Ranks::Dense { self.rank_key(own) } else { own });
                if best.len() as u64 > prizes {
                    best.pop_last();
                }
            }
        }
        let cutoff =
            (best.len() as u64 == prizes).then(|| best.pop_last()).flatten().map(|last| self.rank_key(last));
        self.waits.cutoffs.insert(key, cutoff.clone());
        Ok(cutoff)
    }

    /// As much of a sort key as a rank depends on.
    fn rank_key(&self, mut key: Vec<u8>) -> Vec<u8> {
        if self.board.ranking.ranks != Ranks::Unique {
            key.truncate(size_of::<i64>() * self.board.ranking.orders().count());
        }
        key
    }
}
