//! The entries that people made, for the audit trail and for undoing. An action is one entry or several, and its
//! *share* for a player is those that are filed under them.

use itertools::Itertools;
use scoregate_model::{Entry, Event, Player, PlayerNumber, Seq};

use crate::log::{COLUMNS, Named, PLAYER_NAME};
use crate::sql::Param::{self, Int, MaybeInt};
use crate::{Result, Session};

#[derive(Clone, Debug)]
pub struct StoredAction {
    pub entry: Entry,
    pub player: Option<Player>,
    pub undone_by: Option<Seq>,
}

impl StoredAction {
    /// The entry that its action begins with.
    pub fn first(&self) -> Seq {
        if let Event::Decision(decision) = &self.entry.event { decision.part_of } else { None }
            .unwrap_or(self.entry.seq)
    }
}

/// What the entries of an action or of a share come to.
#[derive(Clone, Copy, Debug, sqlx::FromRow)]
pub struct Extent {
    pub entries: i64,
    pub players: i64,
    /// How many they changed, which format 1 did not keep.
    pub results: Option<i64>,
    /// Once they are all undone: the entry that undid the last.
    pub undone_by: Option<Seq>,
}

/// An action's entries. A player has fewer than an action can, so a share goes by their index.
fn entries_of(share: Option<PlayerNumber>) -> &'static str {
    match share {
        Some(_) => "FROM log WHERE player = $3 AND game = $1 AND at IS NULL AND action + 0 = $2",
        None => "FROM log WHERE action = $2 AND game = $1 AND coalesce($3, 0) = 0",
    }
}

impl Session {
    async fn actions_where(&mut self, clauses: &str, params: &[Param<'_>]) -> Result<Vec<StoredAction>> {
        #[derive(sqlx::FromRow)]
        struct Found {
            #[sqlx(flatten)]
            named: Named,
            undone_by: Option<Seq>,
        }
        let sql = format!(
            "SELECT {COLUMNS}, {PLAYER_NAME} AS name, t.undone_by FROM log t WHERE t.game = $1 AND {clauses}"
        );
        let actions = self.query(&sql, params).await?.into_iter().map(|Found { named, undone_by }| {
            Ok(StoredAction { entry: named.row.entry()?, player: named.name, undone_by })
        });
        actions.collect()
    }

    /// The first entry of each action from before `before`, newest first.
    pub async fn actions(&mut self, before: Seq, limit: i64) -> Result<Vec<StoredAction>> {
        self.actions_where(
            "t.action < $2 AND t.seq = t.action + 0 ORDER BY t.action DESC LIMIT $3",
            &[Int(before.0), Int(limit)],
        )
        .await
    }

    /// The first entry of each of a player's shares, newest first.
    pub async fn actions_on(&mut self, player: PlayerNumber) -> Result<Vec<StoredAction>> {
        let firsts = "SELECT min(o.seq) FROM log o WHERE o.player = $2 AND o.game = $1 AND o.at IS NULL AND o.action + 0 > 0 GROUP BY o.action + 0";
        let actions = self
            .actions_where(
                &format!("t.player = $2 AND t.at IS NULL AND t.seq + 0 IN ({firsts})"),
                &[Int(player.0)],
            )
            .await?;
        Ok(actions.into_iter().sorted_by_key(|action| std::cmp::Reverse(action.entry.seq)).collect())
    }

    /// Whether people have done anything to a player past an entry.
    pub async fn has_action_on(&mut self, player: PlayerNumber, after: Seq) -> Result<bool> {
        let sql = "SELECT 1 FROM log WHERE player = $2 AND game = $1 AND at IS NULL AND seq > $3 AND action + 0 > 0 LIMIT 1";
        self.execute(sql, &[Int(player.0), Int(after.0)]).await
    }

    /// Their last entry that is not a result. Only such a one can have shown them again.
    pub async fn last_decision_on(&mut self, player: PlayerNumber) -> Result<Option<Seq>> {
        let sql = "SELECT seq FROM log WHERE player = $2 AND game = $1 AND at IS NULL";
        Ok(self.column(sql, &[Int(player.0)]).await?.into_iter().max())
    }

    pub async fn action(&mut self, seq: Seq) -> Result<Option<StoredAction>> {
        Ok(self.actions_where("t.seq = $2 AND t.action + 0 > 0", &[Int(seq.0)]).await?.pop())
    }

    /// Of the action that begins at `first`, or of one player's share of it.
    pub async fn extent(&mut self, first: Seq, share: Option<PlayerNumber>) -> Result<Extent> {
        let sql = format!(
            "SELECT count(*) AS entries, count(DISTINCT player) AS players, CAST(sum(restated) AS BIGINT) AS results,
                CASE WHEN count(undone_by) = count(*) THEN max(undone_by) END AS undone_by {}",
            entries_of(share)
        );
        Ok(self.query(&sql, &[Int(first.0), MaybeInt(share.map(|player| player.0))]).await?.remove(0))
    }

    /// Those of the same entries that have not been undone, the last first.
    pub async fn parts_in_force(&mut self, first: Seq, share: Option<PlayerNumber>) -> Result<Vec<Seq>> {
        let sql = format!("SELECT seq {} AND undone_by IS NULL ORDER BY seq + 0 DESC", entries_of(share));
        self.column(&sql, &[Int(first.0), MaybeInt(share.map(|player| player.0))]).await
    }

    /// For a writer that holds the head row.
    pub async fn mark_undone(&mut self, seq: Seq, by: Seq) -> Result<()> {
        let sql = "UPDATE log SET undone_by = $3 WHERE game = $1 AND seq = $2";
        self.execute(sql, &[Int(seq.0), Int(by.0)]).await.map(drop)
    }
}
