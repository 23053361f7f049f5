//! Reads that come straight from the ledger: cases, results and a player's own standings.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use scoregate_ledger::{Session, StoredResult};
use scoregate_model::{
    Case, CaseId, CaseStatus, Finding, InvalidField, Millis, Outcome, Player, PlayerStatus, ResultId,
    ResultState, ResultText, Seq, Standing, Stats, TableKey, Tags, Verdict, limits,
};
use serde::Serialize;

use crate::{EngineError, Game, Kind, Result};

const RESULTS_OF_A_LISTED_CASE: i64 = 100;
const RESULTS_OF_ONE_CASE: i64 = 5_000;
const LINKED_SEATS: i64 = 25;

#[derive(Clone, Debug, Serialize)]
pub struct ResultView {
    pub id: ResultId,
    pub seq: Seq,
    pub player: Option<Player>,
    pub at: Millis,
    pub received_at: Millis,
    pub stats: Stats,
    #[serde(rename = "match")]
    pub game_match: Option<String>,
    pub duration_ms: Option<i64>,
    /// The device's keyed hash, which is all that is kept of it.
    pub device_hash: Option<String>,
    pub account_created_at: Option<Millis>,
    pub team: Option<String>,
    pub outcome: Option<Outcome>,
    pub tags: Tags,
    pub version: Option<i64>,
    pub verdict: Verdict,
    pub state: ResultState,
    pub findings: Vec<Finding>,
    pub case: Option<CaseId>,
}

impl ResultView {
    fn new(StoredResult { seq, received_at, result, state }: StoredResult, player: Option<Player>) -> Self {
        let ResultText { id, game_match, team, tags } = result.text.unwrap_or_default();
        Self {
            id,
            seq,
            player,
            at: result.at,
            received_at,
            stats: result.stats,
            game_match: game_match.map(String::from),
            duration_ms: result.duration_ms,
            device_hash: result.device.map(|device| format!("{:016x}", device.0)),
            account_created_at: result.account_created_at,
            team: team.map(String::from),
            outcome: result.outcome,
            tags,
            version: result.version,
            verdict: result.verdict,
            state,
            findings: result.findings,
            case: result.case,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct CaseView {
    pub id: CaseId,
    pub player: Option<Player>,
    pub status: CaseStatus,
    pub version: i64,
    pub opened_at: Millis,
    pub rules: BTreeSet<String>,
    /// May be more than `results` holds.
    pub result_count: u64,
    pub results: Vec<ResultView>,
    pub linked: BTreeSet<Player>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CasePage {
    pub cases: Vec<CaseView>,
    pub next: Option<String>,
}

#[derive(Clone, Debug)]
pub struct PlayerStandings {
    pub status: PlayerStatus,
    pub boards: BTreeMap<String, BoardStanding>,
}

#[derive(Clone, Debug)]
pub struct BoardStanding {
    pub standing: Standing,
    pub results: u64,
    pub listed: bool,
}

impl Game {
    /// Oldest first.
    pub async fn cases(
        &self,
        status: Option<CaseStatus>,
        cursor: Option<&str>,
        limit: u64,
    ) -> Result<CasePage> {
        crate::boards::within("limit", limit, 1..=limits::PAGE)?;
        let after = cursor
            .map_or(Ok(0), str::parse)
            .map_err(|_| InvalidField::new("cursor", "is not a `next` that this list gave"))?;
        let mut session = self.log.read().await?;
        let mut cases = session.cases(status, CaseId(after), limit as i64 + 1).await?;
        let has_more = cases.len() as u64 > limit;
        cases.truncate(limit as usize);
        let next = cases.last().filter(|_| has_more).map(|case| case.id.to_string());
        Ok(CasePage { cases: case_views(&mut session, cases, RESULTS_OF_A_LISTED_CASE).await?, next })
    }

    pub async fn case(&self, id: CaseId) -> Result<CaseView> {
        let mut session = self.log.read().await?;
        let cases = session.cases_by_id(&[id]).await?;
        case_views(&mut session, cases, RESULTS_OF_ONE_CASE)
            .await?
            .pop()
            .ok_or_else(|| EngineError::unknown(Kind::Case, id))
    }

    pub async fn result(&self, id: &ResultId) -> Result<ResultView> {
        let found = self.log.read().await?.results_by_id(&[self.log.key().result(id)]).await?.pop();
        found
            .map(|(_, stored, player)| ResultView::new(stored, player))
            .ok_or_else(|| EngineError::unknown(Kind::Result, id))
    }

    /// A page of a match's results in log order, and the cursor of the next.
    pub async fn results_of_match(
        &self,
        id: &str,
        cursor: Option<&str>,
    ) -> Result<(Vec<ResultView>, Option<String>)> {
        let after = cursor
            .map_or(Ok(0), str::parse)
            .map_err(|_| InvalidField::new("cursor", "is not a `next` that this list gave"))?;
        let (hash, limit) = (self.log.key().game_match(id), limits::PAGE as usize);
        let mut found = self.log.read().await?.results_of_match(hash, Seq(after), limit as i64 + 1).await?;
        if found.is_empty() {
            return Err(EngineError::unknown(Kind::Match, id));
        }
        let next = (found.len() > limit).then(|| found[limit - 1].0.seq.to_string());
        found.truncate(limit);
        Ok((found.into_iter().map(|(stored, player)| ResultView::new(stored, player)).collect(), next))
    }

    /// A player's standing on every board on which they have a counted result, listed or not.
    pub async fn standings(&self, player: &Player) -> Result<PlayerStandings> {
        let (mut session, catalog) = (self.log.read().await?, self.catalog());
        let row = session
            .players_by_name(&[player])
            .await?
            .pop()
            .ok_or_else(|| EngineError::unknown(Kind::Player, player))?;
        let mut boards = BTreeMap::new();
        for board in catalog.boards.values() {
            let found = session.tallies(board.id, &TableKey::OVERALL, &[row.number]).await?.pop();
            let standing = found.and_then(|row| {
                let tally = row.tally?;
                Some(BoardStanding {
                    standing: tally.standing()?,
                    results: tally.results(),
                    listed: row.listed,
                })
            });
            boards.extend(standing.map(|standing| (board.name.clone(), standing)));
        }
        Ok(PlayerStandings { status: row.state.status, boards })
    }
}

/// The cases were read first, so a view never shows a version newer than its results.
async fn case_views(session: &mut Session, cases: Vec<Case>, results_max: i64) -> Result<Vec<CaseView>> {
    let ids: Vec<_> = cases.iter().map(|case| case.id).collect();
    let players: Vec<_> = cases.iter().map(|case| case.player).collect::<BTreeSet<_>>().into_iter().collect();
    let names: HashMap<_, _> =
        session.players_by_number(&players).await?.into_iter().map(|row| (row.number, row.name)).collect();
    let mut results: HashMap<_, Vec<_>> = HashMap::default();
    for stored in session.results_of_cases(&ids, results_max).await? {
        let player = names.get(&stored.result.player).cloned();
        results.entry(stored.result.case).or_default().push(ResultView::new(stored, player));
    }
    let mut linked: HashMap<_, BTreeSet<_>> = HashMap::default();
    for (player, other) in session.linked_players(&players, LINKED_SEATS).await? {
        linked.entry(player).or_default().insert(other);
    }
    let views = cases.into_iter().map(|case| CaseView {
        id: case.id,
        player: names.get(&case.player).cloned(),
        status: case.status,
        version: case.version,
        opened_at: case.opened_at,
        rules: case.rules,
        result_count: case.result_count,
        results: results.remove(&Some(case.id)).unwrap_or_default(),
        linked: linked.get(&case.player).cloned().unwrap_or_default(),
    });
    Ok(views.collect())
}
