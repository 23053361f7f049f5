//! Wiping what identifies a player.

use scoregate_model::{HashKey, IdHash, Millis, PlayerNumber, PlayerStatus, Seq};

use crate::log::{PLAYER_NAME, Remarks, unpack};
use crate::sql::Param::{Bytes, Int, MaybeInt, Text};
use crate::sql::{Input, Lookup, Session, pack};
use crate::{GameLog, Result, Stretch, Writer};

/// The players whom rules must not see, though some of their results still have links and matches.
pub(crate) const UNWIPED: &str = "(SELECT w.player FROM unwiped w WHERE w.game = $1)";
const RESULTS_A_WIPE: i64 = 2_000;

impl Writer {
    /// Their name, and the ids, tags, matches and notes beside their entries. The note of an action on many
    /// players is not theirs, and stays. Of very many results, most are left for [`GameLog::finish_wipes`].
    pub async fn wipe(&mut self, player: PlayerNumber) -> Result<()> {
        if self.session.wipe_results(Stretch::all_of(player.0), &self.key).await?.is_some() {
            self.execute("INSERT INTO unwiped (game, player) VALUES ($1, $2)", &[Int(player.0)]).await?;
        }
        for sql in [
            "UPDATE players SET name = NULL WHERE number = $2 AND game = $1",
            "UPDATE log SET erasable = NULL WHERE player = $2 AND game = $1 AND at IS NULL AND (
                SELECT 1 FROM log o WHERE o.action = log.action AND o.game = $1 AND o.player + 0 <> $2 LIMIT 1
            ) IS NULL",
        ] {
            self.execute(sql, &[Int(player.0)]).await?;
        }
        self.wipe_snapshots(player).await
    }

    /// A segment's name is made of tags, so it goes from a snapshot with the last of its players.
    async fn wipe_snapshots(&mut self, player: PlayerNumber) -> Result<()> {
        self.execute("UPDATE copies SET state = 2 WHERE state <> 1 AND game = $1 AND is_snapshot = 1", &[])
            .await?;
        let emptied = format!(
            "SELECT r.copy, r.table_key FROM copied_rows r
            WHERE r.player = $2 AND r.game = $1 AND r.table_key LIKE '%|%'
                AND (SELECT c.is_snapshot FROM copies c WHERE c.id = r.copy) = 1
                AND (
                    SELECT 1 FROM copied_rows t
                    WHERE t.copy = r.copy AND t.table_key = r.table_key AND {PLAYER_NAME} IS NOT NULL LIMIT 1
                ) IS NULL"
        );
        for (copy, table) in self.query::<(i64, String)>(&emptied, &[Int(player.0)]).await? {
            let sql = "DELETE FROM copied_rows WHERE copy = $2 AND game = $1 AND table_key = $3";
            self.execute(sql, &[Int(copy), Text(&table)]).await?;
        }
        Ok(())
    }

    /// Remembers by a name's hash whether its player is banned, and until when.
    pub async fn keep_ban(&mut self, name: IdHash, status: &PlayerStatus) -> Result<()> {
        self.execute("DELETE FROM erased_bans WHERE name_hash = $2 AND game = $1", &[Bytes(&name.0)]).await?;
        if status.banned {
            let until = MaybeInt(status.banned_until.map(|until| until.0));
            self.execute(
                "INSERT INTO erased_bans (game, name_hash, until) VALUES ($1, $2, $3)",
                &[Bytes(&name.0), until],
            )
            .await?;
        }
        Ok(())
    }

    /// Of the action that begins at an entry.
    pub async fn wipe_note(&mut self, action: Seq) -> Result<()> {
        self.execute("UPDATE log SET erasable = NULL WHERE action = $2 AND game = $1", &[Int(action.0)])
            .await
            .map(drop)
    }

    /// Rewrites an action's note and filter, which its entries share.
    pub async fn rewrite_note(&mut self, action: Seq, rewrite: impl Fn(&str) -> String) -> Result<()> {
        let own = "action = $2 AND game = $1 AND erasable IS NOT NULL";
        let stored =
            self.column(&format!("SELECT erasable FROM log WHERE {own} LIMIT 1"), &[Int(action.0)]).await?;
        if let Some(old) = unpack::<Remarks>(&stored.into_iter().next())? {
            let new = pack(&Remarks::of(old.into_texts().map(|own| own.map(|text| rewrite(&text)))));
            self.execute(&format!("UPDATE log SET erasable = $3 WHERE {own}"), &[Int(action.0), Bytes(&new)])
                .await?;
        }
        Ok(())
    }
}

impl Session {
    /// Of the action that begins at an entry, as erasures have left them.
    pub async fn note_and_filter(&mut self, action: Seq) -> Result<[Option<String>; 2]> {
        let sql = "SELECT erasable FROM log WHERE game = $1 AND seq = $2";
        let stored = self.column(sql, &[Int(action.0)]).await?.pop().flatten();
        Ok(unpack(&stored)?.map(Remarks::into_texts).unwrap_or_default())
    }

    /// The actions, with an entry past `after` if that is given, whose note or filter holds `text` and is wanted.
    pub async fn actions_noting(
        &mut self,
        text: &str,
        after: Option<Seq>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<Seq>> {
        let place = if self.is_postgres() { "position($2 IN erasable)" } else { "instr(erasable, $2)" };
        let among = match after {
            Some(_) => "game = $1 AND seq > $3 AND coalesce(action, 0) > 0",
            None => "action > $3 AND game + 0 = $1",
        };
        let sql = format!("SELECT DISTINCT action, erasable FROM log WHERE {among} AND {place} > 0");
        let mut actions = Vec::new();
        for (action, packed) in
            self.query(&sql, &[Bytes(text.as_bytes()), Int(after.unwrap_or_default().0)]).await?
        {
            let texts = unpack(&packed)?.map(Remarks::into_texts).unwrap_or_default();
            actions.extend(texts.iter().flatten().any(|text| is_wanted(text)).then_some::<Seq>(action));
        }
        Ok(actions)
    }

    /// Wipes the first of a stretch of a player's results, and gives the rest if there may be any.
    async fn wipe_results(&mut self, stretch: Stretch, key: &HashKey) -> Result<Option<Stretch>> {
        let mut results = self.results_of_players(&[stretch], RESULTS_A_WIPE, None).await?.concat();
        let next = results
            .get(RESULTS_A_WIPE as usize - 1)
            .map(|last| Stretch { from: (last.result.at, last.seq.next()), ..stretch });
        results.retain(|stored| stored.result.text.is_some());
        self.wipe_sealed(&results, key).await?;
        let among = self.among_input("seq");
        let sql =
            format!("UPDATE log SET erasable = NULL, match_hash = NULL WHERE game = $1 AND seq {among}");
        let input = Input::default().ints("seq", results.iter().map(|stored| stored.seq.0));
        self.query_each::<()>(&sql, &[], input).await?;
        self.delete_link_uses(&results).await?;
        Ok(next)
    }

    pub(crate) async fn unwiped(&mut self) -> Result<Vec<PlayerNumber>> {
        self.column("SELECT player FROM unwiped WHERE game = $1", &[]).await
    }

    /// The places of those of these names that were banned when they were erased, each with the ban's end.
    pub async fn erased_bans(&mut self, names: &[IdHash]) -> Result<Vec<(usize, Option<Millis>)>> {
        let lookup = Lookup {
            select: "i.n, t.until",
            table: "erased_bans",
            matching: "t.name_hash = i.hash",
            first: "",
        };
        let input = Input::default()
            .ints("n", 0..names.len() as i64)
            .blobs("hash", names.iter().map(|name| name.0.to_vec()));
        let rows = self.lookup::<(i64, _)>(lookup, &[], input).await?;
        Ok(rows.into_iter().map(|(place, until)| (place as usize, until)).collect())
    }
}

impl GameLog {
    pub async fn has_unwiped(&self) -> Result<bool> {
        Ok(!self.read().await?.unwiped().await?.is_empty())
    }

    /// In short commits.
    pub async fn finish_wipes(&self) -> Result<()> {
        let players = self.read().await?.unwiped().await?;
        for player in players {
            let mut left = Some(Stretch::all_of(player.0));
            while let Some(stretch) = left {
                let mut session = self.transaction().await?;
                left = session.wipe_results(stretch, self.key()).await?;
                session.commit().await?;
            }
            self.write_one("DELETE FROM unwiped WHERE game = $1 AND player = $2", &[Int(player.0)]).await?;
        }
        Ok(())
    }

    /// Forgets the recorded changes up to an entry, since they name players. False if a copy may be left.
    pub async fn purge_commits(&self, through: Seq) -> Result<bool> {
        self.forget_commits(through).await?;
        self.drop_old_pages().await
    }

    /// False if a copy of what was wiped may be left in the database's files.
    pub async fn drop_old_pages(&self) -> Result<bool> {
        self.ledger.drop_old_pages().await
    }
}
