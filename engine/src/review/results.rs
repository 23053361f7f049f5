//! Results, straight from the ledger.

use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use scoregate_ledger::{Session, StoredResult};
use scoregate_model::{
    CaseId, Catalog, DeviceHash, Finding, Millis, Outcome, Player, ResultId, ResultState, ResultText, Seq,
    Stats, Tags, Verdict, limits,
};
use serde::Serialize;

use super::ReviewDesk;
use crate::base::{EngineError, Kind, Result, cut_page, not_of_this_list, page_number, within};
use crate::players::{PlayerLog, player_named};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ResultView {
    pub id: ResultId,
    pub seq: Seq,
    pub player: Option<Player>,
    pub at: Millis,
    pub received_at: Millis,
    /// The name of the one that sent it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    pub stats: Stats,
    #[serde(rename = "match")]
    pub game_match: Option<String>,
    pub duration_ms: Option<i64>,
    /// The device's keyed hash, which is all that is kept of it.
    pub device_hash: Option<String>,
    /// The same for each link, by its kind.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub link_hashes: BTreeMap<String, String>,
    pub account_created_at: Option<Millis>,
    pub team: Option<String>,
    pub outcome: Option<Outcome>,
    pub tags: Tags,
    pub version: Option<i64>,
    pub replaces: Option<ResultId>,
    /// The boards whose period had closed.
    pub late: Vec<String>,
    /// The boards that had no room for its segment.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unsegmented: Vec<String>,
    /// The boards whose formula failed on it when it was received.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unscored: Vec<scoregate_model::Unscored>,
    pub verdict: Verdict,
    pub state: ResultState,
    pub findings: Vec<Finding>,
    pub case: Option<CaseId>,
    /// A correction stands in for it. Only the console's lists find that out.
    #[serde(skip)]
    pub is_corrected: bool,
}

impl ResultView {
    fn new(stored: StoredResult, player: Option<Player>, catalog: &Catalog) -> Self {
        let StoredResult { seq, received_at, result, state, case, later_findings } = stored;
        // A board that has since been dropped and added again is another board.
        let [late, unsegmented] = [&result.late, &result.unsegmented].map(|names| {
            let boards = catalog.boards.values().filter(|board| board.is_among(names, &result));
            boards.map(|board| board.name.clone()).collect()
        });
        let ResultText { id, game_match, team, tags, replaces, links } = result.text.unwrap_or_default();
        Self {
            id,
            seq,
            player,
            at: result.at,
            key: result.key.map(String::from),
            received_at,
            stats: result.stats,
            game_match: game_match.map(String::from),
            duration_ms: result.duration_ms,
            device_hash: result.device.map(DeviceHash::hex),
            link_hashes: links.into_iter().map(|(kind, link)| (kind.into(), link.hex())).collect(),
            account_created_at: result.account_created_at,
            team: team.map(String::from),
            outcome: result.outcome,
            tags,
            version: result.version,
            replaces,
            late,
            unsegmented,
            unscored: result.unscored,
            verdict: result.verdict,
            state,
            findings: [result.findings, later_findings].concat(),
            case,
            is_corrected: false,
        }
    }
}

impl ReviewDesk {
    pub(super) fn views(
        &self,
        named: impl IntoIterator<Item = (StoredResult, Option<Player>)>,
    ) -> Vec<ResultView> {
        let catalog = self.projections.catalog();
        named.into_iter().map(|(stored, player)| ResultView::new(stored, player, &catalog)).collect()
    }

    pub(super) async fn views_to_act_on(
        &self,
        session: &mut Session,
        results: Vec<StoredResult>,
    ) -> Result<Vec<ResultView>> {
        let voided = results.iter().filter(|stored| stored.state == ResultState::Voided);
        let pasts = PlayerLog::read_with_kin(
            session,
            &voided.map(|stored| stored.result.sender()).unique().collect_vec(),
        )
        .await?;
        let is_corrected = |stored: &StoredResult| {
            pasts.get(&stored.result.sender()).is_some_and(|past| past.is_corrected(stored.seq))
        };
        let marks = results.iter().map(is_corrected).collect_vec();
        let views = self.views(session.with_names(results).await?).into_iter().zip(marks);
        Ok(views.map(|(view, is_corrected)| ResultView { is_corrected, ..view }).collect())
    }

    /// The result with this id, and the last results from before an entry of the match with this id, the newest first.
    pub async fn results_named(
        &self,
        id: &str,
        before: Option<Seq>,
        limit: u64,
    ) -> Result<[Vec<ResultView>; 2]> {
        let (mut session, key) = (self.log.read().await?, self.log.key());
        let own = session.results_by_id(&[key.result(&id.into())]).await?.into_iter();
        let own = own.filter_map(|(_, stored, player)| player.and(Some(stored))).collect();
        let of_match = session
            .last_results_of_match(key.game_match(id), before.unwrap_or(Seq(i64::MAX)), limit as i64)
            .await?;
        Ok([
            self.views_to_act_on(&mut session, own).await?,
            self.views_to_act_on(&mut session, of_match).await?,
        ])
    }

    pub async fn result(&self, id: &ResultId) -> Result<ResultView> {
        let found = self.log.read().await?.results_by_id(&[self.log.key().result(id)]).await?.pop();
        let named = found.and_then(|(_, stored, player)| Some((stored, Some(player?))));
        self.views(named).pop().ok_or_else(|| EngineError::unknown(Kind::Result, id))
    }

    /// A page of a match's results in log order, and the cursor of the next.
    pub async fn results_of_match(
        &self,
        id: &str,
        cursor: Option<&str>,
    ) -> Result<(Vec<ResultView>, Option<String>)> {
        let after = page_number(cursor, 0)?;
        let (hash, limit) = (self.log.key().game_match(id), limits::PAGE);
        let mut found = self.log.read().await?.results_of_match(hash, Seq(after), limit as i64 + 1).await?;
        if found.is_empty() {
            return Err(EngineError::unknown(Kind::Match, id));
        }
        let next = cut_page(&mut found, limit).map(|last| last.0.seq.to_string());
        Ok((self.views(found), next))
    }

    /// A page of a player's results, the last played first, and the cursor of the next.
    pub async fn results_of_player(
        &self,
        player: &Player,
        cursor: Option<&str>,
        limit: u64,
    ) -> Result<(Vec<ResultView>, Option<String>)> {
        within("limit", limit, 1..=limits::PAGE)?;
        let parse = |cursor: &str| {
            let (at, seq) = cursor.split_once('_')?;
            Some((Millis(at.parse().ok()?), Seq(seq.parse().ok()?)))
        };
        let before = cursor.map_or(Some((Millis::MAX, Seq(i64::MAX))), parse).ok_or_else(not_of_this_list)?;
        let mut session = self.log.read().await?;
        let row = player_named(&mut session, player).await?;
        let mut found = session.results_before(&row, before, limit as i64 + 1).await?;
        let next = cut_page(&mut found, limit).map(|last| format!("{}_{}", last.result.at.0, last.seq));
        Ok((self.views(session.with_names(found).await?), next))
    }
}
