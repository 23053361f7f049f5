//! The review queue.

use std::collections::BTreeSet;

use scoregate_model::{Case, CaseId, CaseStatus, Claim, Millis, Player, PlayerNumber, RingId, Stake};

use crate::log::PLAYER_NAME;
use crate::sql::Param::{Int, Text};
use crate::sql::{Input, Insert, Lookup, Packed, pack};
use crate::{Result, Session, Writer};

const COLUMNS: &str = "t.body, t.stake, t.claimed_by, t.claimed_until, t.risk";
pub const CASES_OF_A_PLAYER: usize = 100;
/// The priority of a case on which no rank hangs, or that has not been rated yet.
const NO_STAKE: i64 = 1 << 40;

#[derive(Clone, Debug)]
pub struct CaseRow {
    pub case: Case,
    pub player: Option<Player>,
    pub stake: Option<Stake>,
    pub risk: u8,
    claim: Option<Claim>,
}

impl CaseRow {
    pub fn claim(&self, now: Millis) -> Option<&Claim> {
        self.claim.as_ref().filter(|claim| claim.until > now && self.case.status == CaseStatus::Open)
    }
}

/// What puts a case in its place in the queue.
#[derive(Default)]
pub struct Rating {
    pub stake: Option<Stake>,
    pub risk: u8,
    /// Those on which the player has a rank, or would have.
    pub boards: BTreeSet<String>,
}

/// Which cases a page of the queue is taken from.
#[derive(Clone, Debug)]
pub struct QueueFilter {
    pub status: CaseStatus,
    pub rule: Option<String>,
    pub board: Option<String>,
    pub claims: Claims,
    /// Only older cases than this one, newest first: an order that holds still between pages.
    pub before: Option<CaseId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claims {
    Any,
    HeldBy(String),
    /// Unclaimed, or claimed by this reviewer.
    FreeFor(String),
}

type Stored = (Packed<Case>, Option<Packed<Stake>>, Option<String>, Millis, i64, Option<Player>);

fn case_row((Packed(case), stake, claimant, until, risk, player): Stored) -> CaseRow {
    let claim = claimant.map(|by| Claim { by, until });
    CaseRow { case, stake: stake.map(|stake| stake.0), risk: risk as u8, claim, player }
}

/// The rank times the doubt, so that tenth place at a risk of 95 comes before first place at 25.
fn priority(Rating { stake, risk, .. }: &Rating) -> i64 {
    let doubt = 100 - i64::from(*risk);
    let by_rank =
        stake.as_ref().and_then(|stake| stake.rank).map_or(NO_STAKE + doubt, |rank| rank as i64 * doubt);
    if stake.as_ref().is_some_and(|stake| stake.holds_up_settlement) {
        by_rank - 2 * NO_STAKE
    } else {
        by_rank
    }
}

/// With a space on each side of every name, so that one can be searched for.
fn spaced<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().fold(" ".into(), |all, name| all + name + " ")
}

fn input<'a>(cases: impl Iterator<Item = (&'a Case, &'a Rating)> + Clone, rated_at: Millis) -> Input {
    let names: Vec<_> =
        cases.clone().map(|(case, rating)| (spaced(&case.rules), spaced(&rating.boards))).collect();
    Input::default()
        .ints("id", cases.clone().map(|(case, _)| case.id.0))
        .ints("player", cases.clone().map(|(case, _)| case.player.0))
        .ints("ring", cases.clone().map(|(case, _)| Some(case.ring?.0)))
        .ints("priority", cases.clone().map(|(_, rating)| priority(rating)))
        .ints("risk", cases.clone().map(|(_, rating)| i64::from(rating.risk)))
        .ints("rated_at", cases.clone().map(|_| rated_at.0))
        .texts("status", cases.clone().map(|(case, _)| case.status.name()))
        .texts("rules", names.iter().map(|names| names.0.as_str()))
        .texts("boards", names.iter().map(|names| names.1.as_str()))
        .blobs("stake", cases.clone().map(|(_, rating)| rating.stake.as_ref().map(pack)))
        .blobs("body", cases.map(|(case, _)| pack(case)))
}

/// A changed case keeps its place in the queue, and is the next to be rated.
pub(crate) fn insert(cases: &[Case]) -> Insert {
    let on_conflict = "ON CONFLICT (id, game) DO UPDATE
                       SET player = excluded.player, status = excluded.status, rules = excluded.rules, ring = excluded.ring,
                           body = excluded.body, rated_at = 0";
    let unrated = Rating::default();
    Insert { table: "cases", input: input(cases.iter().map(|case| (case, &unrated)), Millis(0)), on_conflict }
}

impl Writer {
    /// A case that has changed since it was read stays due for rating.
    pub async fn rate_cases(&mut self, rated: &[(Case, Rating)], now: Millis) -> Result<()> {
        let on_conflict =
            "ON CONFLICT (id, game) DO UPDATE SET priority = excluded.priority, stake = excluded.stake,
                           risk = excluded.risk, boards = excluded.boards,
                           rated_at = CASE WHEN cases.body = excluded.body THEN excluded.rated_at ELSE 1 END";
        let input = input(rated.iter().map(|(case, rating)| (case, rating)), now);
        self.insert(Insert { table: "cases", input, on_conflict }).await
    }

    pub async fn set_claim(&mut self, case: CaseId, claim: &Claim) -> Result<()> {
        let sql = "UPDATE cases SET claimed_by = $3, claimed_until = $4 WHERE id = $2 AND game = $1";
        self.execute(sql, &[Int(case.0), Text(&claim.by), Int(claim.until.0)]).await.map(drop)
    }
}

impl Session {
    async fn cases_matching(
        &mut self,
        matching: &str,
        first: &str,
        keys: impl Iterator<Item = i64>,
    ) -> Result<Vec<CaseRow>> {
        let lookup = Lookup { select: &format!("{COLUMNS}, {PLAYER_NAME}"), table: "cases", matching, first };
        Ok(self
            .lookup(lookup, &[], Input::default().ints("key", keys))
            .await?
            .into_iter()
            .map(case_row)
            .collect())
    }

    pub async fn cases_by_id(&mut self, ids: &[CaseId]) -> Result<Vec<CaseRow>> {
        self.cases_matching("t.id = i.key AND t.game = $1", "", ids.iter().map(|id| id.0)).await
    }

    /// The last cases of each player, newest first.
    pub async fn cases_of(&mut self, players: &[PlayerNumber]) -> Result<Vec<CaseRow>> {
        let keys = players.iter().map(|player| player.0);
        let mut rows = self
            .cases_matching(
                "t.player = i.key AND t.game = $1",
                &format!("ORDER BY t.id DESC LIMIT {CASES_OF_A_PLAYER}"),
                keys,
            )
            .await?;
        rows.sort_by_key(|row| std::cmp::Reverse(row.case.id));
        Ok(rows)
    }

    /// The cases of these rings, oldest first.
    pub async fn cases_of_rings(&mut self, rings: &[RingId]) -> Result<Vec<CaseRow>> {
        let mut rows = self
            .cases_matching("t.ring = i.key AND t.game = $1", "", rings.iter().map(|ring| ring.0))
            .await?;
        rows.sort_by_key(|row| row.case.id);
        Ok(rows)
    }

    /// A page of cases, oldest first.
    pub async fn cases(
        &mut self,
        (status, player): (Option<CaseStatus>, Option<PlayerNumber>),
        after: CaseId,
        limit: i64,
    ) -> Result<Vec<CaseRow>> {
        let mut params = vec![Int(after.0), Int(limit)];
        params.extend(status.map(|status| Text(status.name())));
        params.extend(player.map(|player| Int(player.0)));
        let of_player = player.map(|_| format!("AND player = ${}", params.len() + 1)).unwrap_or_default();
        let filter = if status.is_some() { "AND status = $4" } else { "" };
        let sql = format!(
            "SELECT {COLUMNS}, {PLAYER_NAME} FROM cases t WHERE game = $1 AND id > $2 {filter} {of_player} ORDER BY id LIMIT $3"
        );
        Ok(self.query(&sql, &params).await?.into_iter().map(case_row).collect())
    }

    /// Open cases by what is at stake and then by age; others newest first.
    pub async fn queue(
        &mut self,
        filter: &QueueFilter,
        now: Millis,
        offset: i64,
        limit: i64,
    ) -> Result<Vec<CaseRow>> {
        let (rule, board) = (spaced(&filter.rule), spaced(&filter.board));
        let mut params = vec![Text(filter.status.name()), Text(&rule), Int(limit), Int(offset)];
        let claims = match &filter.claims {
            Claims::Any => "",
            Claims::HeldBy(_) => "AND claimed_by = $6 AND claimed_until > $7",
            Claims::FreeFor(_) => "AND (claimed_by = $6 OR claimed_until <= $7)",
        };
        if let Claims::HeldBy(reviewer) | Claims::FreeFor(reviewer) = &filter.claims {
            params.extend([Text(reviewer), Int(now.0)]);
        }
        params.extend(filter.board.as_ref().map(|_| Text(&board)));
        let ranked = filter
            .board
            .as_ref()
            .map(|_| format!("AND replace(boards, ${}, '') <> boards", params.len() + 1))
            .unwrap_or_default();
        params.extend(filter.before.map(|id| Int(id.0)));
        let older = filter.before.map(|_| format!("AND id < ${}", params.len() + 1)).unwrap_or_default();
        let order = if filter.status == CaseStatus::Open && filter.before.is_none() {
            "priority, id"
        } else {
            "id DESC"
        };
        let sql = format!(
            "SELECT {COLUMNS}, {PLAYER_NAME} FROM (
                 SELECT * FROM cases WHERE status = $2 AND game = $1 AND replace(rules, $3, '') <> rules {claims} {ranked} {older}
                 ORDER BY {order} LIMIT $4 OFFSET $5
             ) t ORDER BY {order}"
        );
        Ok(self.query(&sql, &params).await?.into_iter().map(case_row).collect())
    }

    /// Counts no further than `limit`.
    pub async fn count_open_cases(&mut self, limit: i64) -> Result<u64> {
        let sql = "SELECT count(*) FROM (SELECT 1 FROM cases WHERE status = 'open' AND game = $1 LIMIT $2) t";
        Ok(self.column::<i64>(sql, &[Int(limit)]).await?.pop().unwrap_or(0) as u64)
    }

    /// The open cases that were rated longest ago, and before `cutoff`.
    pub async fn cases_to_rate(&mut self, cutoff: Millis, limit: i64) -> Result<Vec<CaseRow>> {
        let sql = format!(
            "SELECT {COLUMNS}, {PLAYER_NAME} FROM cases t WHERE status = 'open' AND game = $1 AND rated_at < $2
             ORDER BY rated_at LIMIT $3"
        );
        Ok(self.query(&sql, &[Int(cutoff.0), Int(limit)]).await?.into_iter().map(case_row).collect())
    }

    /// When the open case that has waited longest for it was last rated.
    pub async fn oldest_rating(&mut self) -> Result<Option<Millis>> {
        let sql = "SELECT rated_at FROM cases WHERE status = 'open' AND game = $1 ORDER BY rated_at LIMIT 1";
        Ok(self.column(sql, &[]).await?.pop())
    }

    /// How many cases of a status each combination of rules has.
    pub async fn case_counts(&mut self, status: CaseStatus) -> Result<Vec<(Vec<String>, u64)>> {
        let sql = "SELECT rules, count(*) FROM cases WHERE status = $2 AND game = $1 GROUP BY rules";
        let rows = self.query::<(String, i64)>(sql, &[Text(status.name())]).await?.into_iter();
        Ok(rows
            .map(|(rules, count)| (rules.split_whitespace().map(String::from).collect(), count as u64))
            .collect())
    }
}
