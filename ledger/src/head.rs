//! A game's head row, and the commit that moves it.

use std::ops::{Deref, DerefMut};

use scoregate_model::{
    Case, CaseId, Change, Commit, Entry, Event, HashKey, Millis, PlayerNumber, Position, ResultState, Seq,
};

use crate::sql::Param::{Bytes, Int, MaybeInt, Text};
use crate::{Ledger, LedgerError, PlayerRow, Result, Seat, Session, TallyRow};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    pub position: Position,
    pub time: Millis,
    /// The last definition or promotion.
    pub catalog_seq: Seq,
    pub last_player: PlayerNumber,
    pub last_case: CaseId,
    /// No player's status runs out before this.
    pub wake_at: Option<Millis>,
}

/// One game's part of a ledger.
#[derive(Clone)]
pub struct GameLog {
    ledger: Ledger,
    game: i64,
    key: HashKey,
}

impl Ledger {
    pub async fn game_names(&self) -> Result<Vec<String>> {
        let mut session = Session { connection: self.reader().await?, game: 0 };
        let rows = session.query("SELECT name FROM games WHERE id > $1 AND head_seq > 0", &[]).await?;
        rows.iter().map(|row| row.get(0)).collect()
    }

    /// Opens a game, which is added with an empty log if it is new.
    pub async fn game(&self, name: &str) -> Result<GameLog> {
        let mut session = Session { connection: self.transaction().await?, game: 0 };
        let find = "SELECT id, hash_key FROM games WHERE id > $1 AND name = $2";
        let mut rows = session.query(find, &[Text(name)]).await?;
        if rows.is_empty() {
            let add = "INSERT INTO games (head_seq, name, hash_key, head_time) VALUES ($1, $2, $3, $4)
                       ON CONFLICT (name) DO NOTHING";
            session.query(add, &[Text(name), Bytes(&rand::random::<[u8; 32]>()), Int(Millis::MIN.0)]).await?;
            rows = session.query(find, &[Text(name)]).await?;
        }
        session.commit().await?;
        let row = rows.first().ok_or_else(game_is_gone)?;
        let key =
            row.get::<&[u8]>(1)?.try_into().map_err(|_| LedgerError::Corrupt("a game's hash key".into()))?;
        Ok(GameLog { ledger: self.clone(), game: row.get(0)?, key: HashKey(key) })
    }
}

fn game_is_gone() -> LedgerError {
    LedgerError::Corrupt("the game's row is gone".into())
}

impl GameLog {
    pub fn key(&self) -> &HashKey {
        &self.key
    }

    pub async fn read(&self) -> Result<Session> {
        Ok(Session { connection: self.ledger.reader().await?, game: self.game })
    }

    /// Waits for the game's head row. Dropping the writer changes nothing.
    pub async fn write(&self) -> Result<Writer> {
        let mut session = self.transaction().await?;
        // On SQLite the transaction itself is the lock.
        let head = session.head_row(if session.is_postgres() { "FOR NO KEY UPDATE" } else { "" }).await?;
        Ok(Writer { session, head, key: self.key.clone() })
    }

    pub(crate) async fn transaction(&self) -> Result<Session> {
        Ok(Session { connection: self.ledger.transaction().await?, game: self.game })
    }
}

impl Session {
    pub async fn head(&mut self) -> Result<Head> {
        self.head_row("").await
    }

    async fn head_row(&mut self, lock: &str) -> Result<Head> {
        let sql = format!(
            "SELECT head_seq, head_token, head_time, catalog_seq, last_player, last_case, wake_at
             FROM games WHERE id = $1 {lock}"
        );
        let row = self.query(&sql, &[]).await?.pop().ok_or_else(game_is_gone)?;
        Ok(Head {
            position: Position { seq: Seq(row.get(0)?), token: row.get(1)? },
            time: Millis(row.get(2)?),
            catalog_seq: Seq(row.get(3)?),
            last_player: PlayerNumber(row.get(4)?),
            last_case: CaseId(row.get(5)?),
            wake_at: row.get::<Option<i64>>(6)?.map(Millis),
        })
    }
}

/// Everything that one commit writes. Rows are whole, and replace any of the same key.
#[derive(Default)]
pub struct Writes {
    /// They take the numbers after the head's, in order.
    pub events: Vec<Event>,
    pub players: Vec<PlayerRow>,
    pub seats: Vec<Seat>,
    pub tallies: Vec<TallyRow>,
    pub cases: Vec<Case>,
    pub result_states: Vec<(Seq, ResultState)>,
    pub changes: Vec<Change>,
}

/// A transaction that holds the head row, so nothing that it reads can change under it.
pub struct Writer {
    session: Session,
    head: Head,
    key: HashKey,
}

impl Writer {
    pub fn held_head(&self) -> Head {
        self.head
    }

    /// Commits at `time`, or at the last commit's time if that is later. `wall_time` dates the
    /// recorded changes for trimming, since a replay's clock may be years behind.
    pub async fn commit(mut self, writes: Writes, time: Millis, wall_time: Millis) -> Result<(Head, Commit)> {
        let (from, mut head) = (self.head.position, self.head);
        let time = time.max(head.time);
        let numbered = writes.events.into_iter().zip(from.seq.0 + 1..);
        let entries: Vec<_> = numbered.map(|(event, seq)| Entry { seq: Seq(seq), time, event }).collect();
        for entry in &entries {
            head.position.seq = entry.seq;
            if matches!(entry.event, Event::Definition(_) | Event::Promotion(_)) {
                head.catalog_seq = entry.seq;
            }
        }
        if !entries.is_empty() {
            head.position.token = rand::random();
            head.time = time;
        }
        head.last_player = writes.players.iter().map(|player| player.number).fold(head.last_player, Ord::max);
        head.last_case = writes.cases.iter().map(|case| case.id).fold(head.last_case, Ord::max);
        head.wake_at =
            writes.players.iter().filter_map(|player| player.state.wake_at()).chain(head.wake_at).min();
        let commit = Commit { from, to: head.position, changes: writes.changes };

        let session = &mut self.session;
        session.append(&entries, &self.key).await?;
        session.set_result_states(&writes.result_states).await?;
        session.put_players(&writes.players).await?;
        session.put_seats(&writes.seats).await?;
        session.put_tallies(&writes.tallies).await?;
        session.put_cases(&writes.cases).await?;
        if !entries.is_empty() {
            session.put_commit(&commit, wall_time).await?;
        }
        let sql = "UPDATE games SET head_seq = $2, head_token = $3, head_time = $4, catalog_seq = $5,
                   last_player = $6, last_case = $7, wake_at = $8 WHERE id = $1";
        let values = [
            Int(head.position.seq.0),
            Int(head.position.token),
            Int(head.time.0),
            Int(head.catalog_seq.0),
            Int(head.last_player.0),
            Int(head.last_case.0),
            MaybeInt(head.wake_at.map(|at| at.0)),
        ];
        session.query(sql, &values).await?;
        self.session.commit().await?;
        Ok((head, commit))
    }

    /// Up to `limit` players whose status has run out by `now`. Committing then sets the next wake.
    pub async fn take_due_players(&mut self, now: Millis, limit: usize) -> Result<Vec<PlayerNumber>> {
        let mut waiting = self.session.next_to_wake(limit + 1).await?;
        let due = waiting.partition_point(|(at, _)| *at <= now).min(limit);
        self.head.wake_at = waiting.get(due).map(|(at, _)| *at);
        Ok(waiting.drain(..due).map(|(_, player)| player).collect())
    }

    /// Writes standings ahead of the commit, for a board that is too large to hold in memory.
    pub async fn fill_tallies(&mut self, tallies: &[TallyRow]) -> Result<()> {
        self.session.put_tallies(tallies).await
    }
}

impl Deref for Writer {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

impl DerefMut for Writer {
    fn deref_mut(&mut self) -> &mut Session {
        &mut self.session
    }
}
