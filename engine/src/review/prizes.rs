//! Who is about to be paid, and what there is against each of them.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use schemars::JsonSchema;
use scoregate_ledger::Listing;
use scoregate_model::{CaseStatus, Period, Player, Risk, limits};
use serde::Serialize;

use super::ReviewDesk;
use super::cases::CaseSummary;
use crate::base::{Between, Paging, Result, Whence, within};
use crate::periods::{Kept, Which};
use crate::query::{Scope, Sorted, Target, cursor};

const DETECTORS_PATIENCE: Duration = Duration::from_secs(2);
const CASES_LISTED: usize = 200;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PrizeReview {
    pub period: Period,
    /// It takes no more results.
    pub is_over: bool,
    /// The newest, which the places are from. Null until it is settled, and they are then as a settlement would have them now.
    pub revision: Option<i64>,
    pub final_revision: Option<i64>,
    /// The table may have changed since that revision.
    pub outdated: bool,
    /// The detectors have judged all of its results.
    pub scanned: bool,
    /// Those that could change a prize in any of its tables, and so keep it from being finalized.
    pub open_case_count: u64,
    /// The oldest 200 of them.
    pub open_cases: Vec<CaseSummary>,
    pub places: Vec<PaidPlace>,
    pub next: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PaidPlace {
    pub rank: u64,
    /// Null once erased.
    pub player: Option<Player>,
    pub score: i64,
    pub risk: Risk,
    pub open_case: Option<CaseSummary>,
}

/// A rank, its player and their score.
type Place = (u64, Option<Player>, i64);

impl ReviewDesk {
    /// Not from the live table, which lists some who are not paid, such as those whose probation outlasted the period.
    async fn unsettled_places(
        &self,
        target: &Target<'_>,
        period: &Period,
        paging: Paging,
    ) -> Result<(Vec<Place>, Option<String>)> {
        within("limit", paging.limit, 1..=limits::PAGE)?;
        let after = match &paging.whence {
            Whence::Offset(offset) => *offset,
            Whence::Cursor(place) => cursor::read(target, place)?,
        };
        let (board, mut session) = (target.board, self.log.read_steadily().await?);
        let ties = session.period(board.family, period.start).await?.ties(board);
        let listing = Listing::of(board.id, &target.table);
        let mut sorted = Sorted::read(session, board, ties, listing, Some((period, self.log.key()))).await?;
        let (rows, last) = sorted.page(after, board.upkeep.prize_ranks.unwrap_or(u64::MAX), paging.limit)?;
        let next = last.map(|place| cursor::write(target, place));
        let places = rows.iter().map(|own| (own.row.rank, Some(sorted.player(own)), own.row.standing.score));
        Ok((places.collect(), next))
    }

    /// A page of one table's places through the board's `prize_ranks`. The default is the last period that ended.
    pub async fn prize_review(&self, name: &str, scope: &Scope, paging: Paging) -> Result<PrizeReview> {
        // If they are far behind, the answer says so.
        self.settlements.scanner.catch_up_within(DETECTORS_PATIENCE).await.ok();
        let view = self.projections.fresh_view().await?;
        let board = view.board(name)?;
        let all_time = || crate::periods::never_settled(name);
        board.ranking.schedule.as_ref().ok_or_else(all_time)?;
        let scope = Scope { period: scope.period.clone().or(Some("previous".into())), ..scope.clone() };
        let target = Scope { ranking: None, ..scope }.find(&view, name, &self.log).await?;
        let board = target.board;
        let (scope, period) = (target.scope(), target.period.clone().ok_or_else(all_time)?);
        let paging =
            Paging { between: board.upkeep.prize_ranks.map(|last| Between::Ranks(1..=last)), ..paging };
        let is_settled =
            self.log.read().await?.period(board.family, period.start).await?.settlement.is_some();
        let (about, rows, next) = if is_settled {
            let newest = (Kept::Settlement, Some(Which::Newest));
            let table = self.settlements.kept_table(name, &scope, newest, paging).await?;
            let rows = table.entries.into_iter().map(|own| (own.rank, own.player, own.standing.score));
            (Some(table.about), rows.collect_vec(), table.next)
        } else {
            let (rows, next) = self.unsettled_places(&target, &period, paging).await?;
            (None, rows, next)
        };
        let changed = self.log.read().await?.period(board.family, period.start).await?.changed_seq;
        let scanned = self.settlements.scanner.has_passed(changed, board.closes_at(&period)).await?;

        let mut session = self.log.read().await?;
        let waited_for = self.settlements.waits.of(&mut session, board, &period).await?.all_cases().await?;
        let open_cases =
            session.cases_by_id(&waited_for.iter().copied().take(CASES_LISTED).collect_vec()).await?;
        let players =
            session.entrants(board, &rows.iter().filter_map(|row| row.1.as_ref()).collect_vec()).await?;
        let numbers: BTreeMap<_, _> = players.into_iter().map(|row| (row.name, row.number)).collect();
        let paid = numbers.values().copied().collect_vec();
        let (mut risks, cases) =
            (self.risks(&mut session, &paid).await?, self.summaries(session.cases_of(&paid).await?));
        let places = rows.into_iter().map(|(rank, player, score)| PaidPlace {
            risk: player.as_ref().and_then(|name| risks.remove(numbers.get(name)?)).unwrap_or_default(),
            open_case: cases
                .iter()
                .find(|case| case.status == CaseStatus::Open && case.player == player)
                .cloned(),
            rank,
            player,
            score,
        });
        Ok(PrizeReview {
            is_over: board.closes_at(&period) <= self.log.now(),
            period,
            revision: about.as_ref().map(|about| about.revision),
            final_revision: about.as_ref().and_then(|about| about.final_revision),
            outdated: about.is_some_and(|about| about.outdated),
            scanned,
            open_case_count: waited_for.len() as u64,
            open_cases: self.summaries(open_cases),
            places: places.collect(),
            next,
        })
    }
}
