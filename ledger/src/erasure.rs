//! Wiping what identifies a player.

use scoregate_model::{PlayerNumber, Seq};

use crate::sql::Param::Int;
use crate::{GameLog, Result, Writer};

impl Writer {
    /// Their name, and the ids, tags, matches and notes beside their entries.
    pub async fn wipe(&mut self, player: PlayerNumber) -> Result<()> {
        for sql in [
            "UPDATE players SET name = NULL WHERE number = $2 AND game = $1",
            "DELETE FROM standings WHERE player = $2 AND game = $1 AND table_key <> ''",
            "UPDATE log SET personal = NULL, match_hash = NULL WHERE player = $2 AND game = $1",
        ] {
            self.query(sql, &[Int(player.0)]).await?;
        }
        Ok(())
    }
}

impl GameLog {
    /// Forgets the recorded changes up to an entry, since they name players. False if a copy may be left.
    pub async fn purge_commits(&self, through: Seq) -> Result<bool> {
        let mut session = self.transaction().await?;
        session.query("DELETE FROM commits WHERE game = $1 AND from_seq < $2", &[Int(through.0)]).await?;
        session.commit().await?;
        self.ledger.drop_old_pages().await
    }
}
