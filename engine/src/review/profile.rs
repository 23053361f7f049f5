//! All that a reviewer may want to know of one player.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use scoregate_model::{
    CaseId, Catalog, DeviceHash, Exempt, Millis, Player, PlayerStatus, ResultState, Seq, Terms, percentile,
};

use super::ReviewDesk;
use super::cases::{CaseSummary, LINKED_SEATS};
use super::results::ResultView;
use super::stakes::{Place, own_tables};
use crate::base::Result;
use crate::players::{Account, player_named};
use crate::query::Scope;

const RECENT_RESULTS: i64 = 300;
const SETTLEMENTS_READ: usize = 12;
const OPPONENTS_A_MATCH: i64 = 24;
const OPPONENTS_SHOWN: usize = 5;
const POPULATION_ENTRIES: i64 = 2_000;

#[derive(Clone, Debug)]
pub struct Profile {
    pub player: Player,
    /// The players who were merged into them.
    pub merged: Vec<Player>,
    pub status: PlayerStatus,
    pub first_seen: Millis,
    /// They are out of the settlement of every period that ends before this.
    pub unpaid_until: Option<Millis>,
    pub terms: Terms,
    pub exempt_until: Option<Millis>,
    /// Each board with the scope of one of its tables.
    pub boards: Vec<(String, Scope, Place)>,
    /// All the others that they have a score in, the newest first.
    pub other_tables: Vec<OtherTable>,
    /// The last played first.
    pub results: Vec<ResultView>,
    pub has_older_results: bool,
    pub cases: Vec<CaseSummary>,
    pub linked: Vec<LinkedPlayer>,
}

#[derive(Clone, Debug)]
pub struct OtherTable {
    pub board: String,
    pub scope: Scope,
    pub label: String,
    pub score: i64,
    /// In its settlement. Only the newest periods' are looked up.
    pub settled_rank: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct LinkedPlayer {
    pub player: Player,
    pub devices: BTreeSet<DeviceHash>,
    pub status: PlayerStatus,
    pub first_seen: Millis,
    pub open_case: Option<CaseId>,
}

/// How one stat is spread over everybody's recent results.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    pub low: i64,
    pub median: i64,
    pub high: i64,
}

impl ReviewDesk {
    /// With the results played last, before a time and an entry if those are given.
    pub async fn profile(&self, player: &Player, until: Option<(Millis, Seq)>) -> Result<Profile> {
        let (view, mut session) = (self.projections.view(), self.log.read().await?);
        let rows = vec![player_named(&mut session, player).await?];
        let account = Account::load(&mut session, &view.catalog, rows).await?.remove(0);
        let (row, exemptions) =
            (&account.row, view.catalog.exemptions.get(&Exempt::Player(account.row.number)));
        let until = until.unwrap_or((Millis::MAX, Seq(i64::MAX)));
        let results = session.results_before(row, until, RECENT_RESULTS).await?;
        let has_older_results = results.len() as i64 == RECENT_RESULTS;
        let (results, cases) = (
            self.views_to_act_on(&mut session, results).await?,
            session.cases_of(&row.senders().collect_vec()).await?,
        );
        let mut devices: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (_, device, other) in session.linked_players(&[row.number], LINKED_SEATS).await? {
            devices.entry(other).or_default().insert(device);
        }
        let others = session.players_by_name(&devices.keys().collect_vec()).await?;
        let merged = session.players_by_number(&row.state.merged_from().collect_vec()).await?;
        drop(session);

        let places =
            self.tables_in_play(&view.catalog, &account.tallies, &[]).into_iter().map(async |target| {
                Some((target.board.name.clone(), target.scope(), self.place(&view, &target, &account).await?))
            });
        let boards: Vec<_> =
            futures_util::future::join_all(places.collect_vec()).await.into_iter().flatten().collect();
        let other_tables = self.other_tables(&view.catalog, &account, &boards).await?;
        let linked = others.into_iter().map(|other| LinkedPlayer {
            devices: devices.remove(&other.name).unwrap_or_default(),
            player: other.name,
            status: other.state.status,
            first_seen: other.state.first_seen,
            open_case: other.state.open_case,
        });
        Ok(Profile {
            player: row.name.clone(),
            merged: merged.into_iter().map(|row| row.name).collect(),
            status: row.state.status,
            first_seen: row.state.first_seen,
            unpaid_until: row.state.unpaid_until(),
            terms: row.state.terms,
            exempt_until: exemptions
                .into_iter()
                .flatten()
                .filter_map(|own| own.until)
                .max()
                .filter(|&until| until > self.log.now()),
            boards,
            other_tables,
            results,
            has_older_results,
            cases: self.summaries(cases),
            linked: linked.collect(),
        })
    }

    async fn other_tables(
        &self,
        catalog: &Catalog,
        account: &Account,
        shown: &[(String, Scope, Place)],
    ) -> Result<Vec<OtherTable>> {
        let newest_first = own_tables(catalog, &account.tallies)
            .sorted_by_key(|target| std::cmp::Reverse(target.table.period()));
        let (mut tables, mut won) = (Vec::new(), BTreeMap::new());
        for target in newest_first {
            let (board, scope) = (target.board, target.scope());
            let tally = account.tallies.get(board.id, &board.folded_in(&target.table));
            let Some(tally) =
                tally.filter(|_| !shown.iter().any(|own| (&own.0, &own.1) == (&board.name, &scope)))
            else {
                continue;
            };
            let period = (board.family, target.table.period());
            if period.1.is_some() && won.len() < SETTLEMENTS_READ && !won.contains_key(&period) {
                let places = self
                    .settlements
                    .settled_places(&board.name, scope.period.clone(), &account.row.name)
                    .await?;
                won.insert(period, places.map(|places| places.entries).unwrap_or_default());
            }
            let settled_rank = won
                .get(&period)
                .into_iter()
                .flatten()
                .find(|(own, _)| own.tags == scope.tags)
                .map(|(own, _)| own.rank);
            tables.push(OtherTable {
                board: board.name.clone(),
                scope,
                label: board.label(&target.table),
                score: tally.standing().score,
                settled_rank,
            });
        }
        Ok(tables)
    }

    /// The few players whom these results' player met most often in them, and more than once.
    pub async fn opponents(&self, results: &[ResultView]) -> Result<Vec<(Player, u64)>> {
        let own: BTreeMap<_, _> =
            results.iter().filter_map(|result| Some((result.game_match.as_deref()?, result))).collect();
        let hashes: Vec<_> = own.keys().map(|id| self.log.key().game_match(id)).collect();
        let (mut session, mut met) = (self.log.read().await?, BTreeMap::<_, BTreeSet<_>>::new());
        for other in session.results_of_matches(&hashes, OPPONENTS_A_MATCH).await? {
            let Some(text) = &other.result.text else { continue };
            let Some(mine) = text.game_match.as_deref().and_then(|id| own.get(id)) else { continue };
            if mine.seq != other.seq && (text.team.is_none() || text.team.as_deref() != mine.team.as_deref())
            {
                met.entry(other.result.player).or_default().insert(mine.seq);
            }
        }
        met.retain(|_, matches| matches.len() > 1);
        let rows = session.players_by_number(&met.keys().copied().collect_vec()).await?;
        let opponents = rows.into_iter().map(|row| (row.name, met[&row.number].len() as u64));
        Ok(opponents.sorted_by_key(|opponent| std::cmp::Reverse(opponent.1)).take(OPPONENTS_SHOWN).collect())
    }

    /// The 5th, 50th and 95th percentiles of each stat, over the counted results among the last entries.
    pub async fn population(&self) -> Result<BTreeMap<String, Spread>> {
        let after = Seq((self.projections.head().0 - POPULATION_ENTRIES).max(0));
        let recent = self.log.read().await?.results_after(after, POPULATION_ENTRIES).await?;
        let counted = recent.into_iter().filter(|stored| stored.state == ResultState::Counted);
        let values = counted.flat_map(|stored| stored.result.stats).into_group_map();
        let spreads = values.into_iter().map(|(stat, mut values)| {
            let [low, median, high] = [5.0, 50.0, 95.0].map(|percent| percentile(&mut values, percent));
            (stat.into(), Spread { low, median, high })
        });
        Ok(spreads.collect())
    }
}
