//! The entries that people made, for the audit trail and for undoing.

use scoregate_model::{Entry, Player, PlayerNumber, Seq};

use crate::log::{COLUMNS, Named, PLAYER_NAME};
use crate::sql::Param::{self, Int};
use crate::{Result, Session};

#[derive(Clone, Debug)]
pub struct StoredAction {
    pub entry: Entry,
    pub player: Option<Player>,
    pub undone_by: Option<Seq>,
    /// How many players the action that begins here has.
    pub parts: u64,
}

impl Session {
    async fn actions_where(&mut self, clauses: &str, params: &[Param<'_>]) -> Result<Vec<StoredAction>> {
        #[derive(sqlx::FromRow)]
        struct Found {
            #[sqlx(flatten)]
            named: Named,
            undone_by: Option<Seq>,
            parts: i64,
        }
        let sql = format!(
            "SELECT {COLUMNS}, {PLAYER_NAME} AS name, t.undone_by,
                    (SELECT count(DISTINCT coalesce(o.player, 0)) FROM log o WHERE o.action = t.seq AND o.game = $1) AS parts
             FROM log t WHERE t.game = $1 AND {clauses}"
        );
        let actions = self.query(&sql, params).await?.into_iter().map(|Found { named, undone_by, parts }| {
            Ok(StoredAction { entry: named.row.entry()?, player: named.name, undone_by, parts: parts as u64 })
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

    /// Everything that people did to one player, newest first.
    pub async fn actions_on(&mut self, player: PlayerNumber) -> Result<Vec<StoredAction>> {
        let mut actions = self
            .actions_where("t.player = $2 AND t.at IS NULL AND t.action + 0 > 0", &[Int(player.0)])
            .await?;
        actions.sort_by_key(|action| std::cmp::Reverse(action.entry.seq));
        Ok(actions)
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

    /// The entries of the action that begins at `first` which have not been undone.
    pub async fn parts_in_force(&mut self, first: Seq) -> Result<Vec<Seq>> {
        let sql = "SELECT seq FROM log WHERE action = $2 AND game = $1 AND undone_by IS NULL";
        self.column(sql, &[Int(first.0)]).await
    }

    /// For a writer that holds the head row.
    pub async fn mark_undone(&mut self, seq: Seq, by: Seq) -> Result<()> {
        let sql = "UPDATE log SET undone_by = $3 WHERE game = $1 AND seq = $2";
        self.execute(sql, &[Int(seq.0), Int(by.0)]).await.map(drop)
    }
}
