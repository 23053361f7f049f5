//! Cases, and the ways to find them.

use std::collections::BTreeSet;

use itertools::Itertools;
use schemars::JsonSchema;
use scoregate_ledger::{CaseRow, QueueFilter, Session};
use scoregate_model::{
    CaseId, CaseStatus, Claim, Finding, GameDefinition, InvalidField, Millis, Player, RingId, Ruling, Seq,
    Stake, limits,
};
use serde::Serialize;

use super::ReviewDesk;
use super::results::ResultView;
use crate::base::{Actor, Result, cut_page, page_number, within};
use crate::players::{case_numbered, player_named};
use crate::write::{Command, Intent, Part};

const RESULTS_OF_A_LISTED_CASE: u64 = 100;
pub const LINKED_SEATS: i64 = 25;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CaseSummary {
    pub id: CaseId,
    /// None once erased.
    pub player: Option<Player>,
    pub status: CaseStatus,
    pub version: i64,
    pub opened_at: Millis,
    pub rules: BTreeSet<String>,
    /// Each rule's weightiest.
    pub findings: Vec<Finding>,
    pub result_count: u64,
    /// Shared with the cases that were found together with this one.
    pub ring: Option<RingId>,
    /// The player's, from 0 to 99, as of when the case was last rated.
    pub risk: u8,
    pub stake: Option<Stake>,
    pub claim: Option<Claim>,
    /// The entry that closed it.
    pub decision: Option<Seq>,
}

impl CaseSummary {
    fn new(row: CaseRow, now: Millis) -> Self {
        let claim = row.claim(now).cloned();
        let CaseRow { case, player, stake, risk, .. } = row;
        Self {
            id: case.id,
            player,
            status: case.status,
            version: case.version,
            opened_at: case.opened_at,
            rules: case.rules,
            findings: case.findings.into_values().collect(),
            ring: case.ring,
            risk,
            result_count: case.result_count,
            stake: stake.filter(|_| case.status == CaseStatus::Open),
            claim,
            decision: case.decision,
        }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CaseView {
    #[serde(flatten)]
    pub summary: CaseSummary,
    /// The first of them, if there are very many.
    pub results: Vec<ResultView>,
    pub linked: BTreeSet<Player>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CasePage {
    pub cases: Vec<CaseView>,
    pub next: Option<String>,
}

/// The players whom a name, a result's id or a match's id leads to, and their cases.
#[derive(Clone, Debug, Default)]
pub struct Found {
    pub players: BTreeSet<Player>,
    pub cases: Vec<CaseSummary>,
}

impl ReviewDesk {
    pub(super) fn summaries(&self, rows: Vec<CaseRow>) -> Vec<CaseSummary> {
        rows.into_iter().map(|row| CaseSummary::new(row, self.log.now())).collect()
    }

    /// Oldest first.
    pub async fn cases(
        &self,
        (status, player): (Option<CaseStatus>, Option<&Player>),
        cursor: Option<&str>,
        limit: u64,
    ) -> Result<CasePage> {
        within("limit", limit, 1..=limits::PAGE)?;
        let after = page_number(cursor, 0)?;
        let mut session = self.log.read().await?;
        let player = match player {
            Some(name) => Some(player_named(&mut session, name).await?.number),
            None => None,
        };
        let mut rows = session.cases((status, player), CaseId(after), limit as i64 + 1).await?;
        let next = cut_page(&mut rows, limit).map(|last| last.case.id.to_string());
        Ok(CasePage { cases: self.case_views(&mut session, rows, RESULTS_OF_A_LISTED_CASE).await?, next })
    }

    pub async fn case(&self, id: CaseId, results_max: u64) -> Result<CaseView> {
        let mut session = self.log.read().await?;
        let row = case_numbered(&mut session, id).await?;
        Ok(self.case_views(&mut session, vec![row], results_max).await?.remove(0))
    }

    /// From before an entry, the newest first.
    pub async fn case_results(&self, id: CaseId, before: Option<Seq>, limit: u64) -> Result<Vec<ResultView>> {
        let mut session = self.log.read().await?;
        let results = session.last_results_of_case(id, before.unwrap_or(Seq(i64::MAX)), limit as i64).await?;
        self.views_to_act_on(&mut session, results).await
    }

    pub async fn case_summaries(&self, ids: &[CaseId]) -> Result<Vec<CaseSummary>> {
        Ok(self.summaries(self.log.read().await?.cases_by_id(ids).await?))
    }

    /// In one action, which passes over any that is not at the version given, or is claimed by somebody else.
    pub async fn decide_cases(
        &self,
        seen: &[(CaseId, i64)],
        ruling: Ruling,
        filter: Option<String>,
        actor: Actor,
    ) -> Result<Option<Seq>> {
        let parts =
            seen.iter().map(|&(case, version)| Part::Command(Command::Case { case, ruling, version }));
        self.writer.act(parts.collect(), Intent { filter, passes_over_cases: true, ..actor.into() }).await
    }

    pub async fn queue(&self, filter: &QueueFilter, offset: u32, limit: u32) -> Result<Vec<CaseSummary>> {
        within("limit", limit.into(), 1..=limits::PAGE)?;
        filter.rule.iter().try_for_each(|rule| {
            GameDefinition::check_name(rule).map_err(|error| InvalidField::new("rule", error.message))
        })?;
        let view = self.projections.view();
        filter.board.iter().try_for_each(|board| view.board(board).map(drop))?;
        let rows = self.log.read().await?.queue(filter, self.log.now(), offset.into(), limit.into()).await?;
        Ok(self.summaries(rows))
    }

    pub async fn count_open_cases(&self, limit: u32) -> Result<u64> {
        Ok(self.log.read().await?.count_open_cases(limit.into()).await?)
    }

    /// When the oldest open case was opened.
    pub async fn oldest_open_case(&self) -> Result<Option<Millis>> {
        let oldest = self.log.read().await?.cases((Some(CaseStatus::Open), None), CaseId(0), 1).await?.pop();
        Ok(oldest.map(|row| row.case.opened_at))
    }

    pub async fn search(&self, text: &str) -> Result<Found> {
        let (mut session, key) = (self.log.read().await?, self.log.key());
        let mut numbers: BTreeSet<_> =
            session.players_by_name(&[&Player::parse(text)?]).await?.iter().map(|row| row.number).collect();
        let of_id = session.results_by_id(&[key.result(&text.into())]).await?;
        numbers.extend(of_id.iter().map(|found| found.1.result.sender()));
        let of_match =
            session.results_of_matches(&[key.game_match(text)], limits::PAIR_ROSTER as i64).await?;
        numbers.extend(of_match.iter().map(|stored| stored.result.sender()));
        let mut rows = Vec::new();
        for row in session.players_by_number(&Vec::from_iter(numbers)).await? {
            rows.extend(Some(session.holder(row).await?).filter(|holder| !rows.contains(holder)));
        }
        let cases = session.cases_of(&rows.iter().flat_map(|row| row.senders()).collect_vec()).await?;
        Ok(Found { players: rows.into_iter().map(|row| row.name).collect(), cases: self.summaries(cases) })
    }

    /// The cases were read first, so a view never shows a version newer than its results.
    async fn case_views(
        &self,
        session: &mut Session,
        rows: Vec<CaseRow>,
        results_max: u64,
    ) -> Result<Vec<CaseView>> {
        let ids: Vec<_> = rows.iter().map(|row| row.case.id).collect();
        let named =
            rows.iter().filter(|row| row.player.is_some()).map(|row| row.case.player).unique().collect_vec();
        let results = session.results_of_cases(&ids, results_max as i64).await?;
        let mut results = results.into_iter().into_group_map_by(|stored| stored.case);
        let linked = session.linked_players(&named, LINKED_SEATS).await?;
        let linked = linked.into_iter().map(|(player, _, other)| (player, other)).into_group_map();
        let views = rows.into_iter().map(|row| {
            let own = results.remove(&Some(row.case.id)).unwrap_or_default();
            CaseView {
                results: self.views(own.into_iter().map(|stored| (stored, row.player.clone()))),
                linked: linked.get(&row.case.player).into_iter().flatten().cloned().collect(),
                summary: CaseSummary::new(row, self.log.now()),
            }
        });
        Ok(views.collect())
    }
}
