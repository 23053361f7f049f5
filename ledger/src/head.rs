//! A game's head row, and the sessions that read and write under it.

use crate::sealed::Filter;
use std::sync::Arc;
use tokio::sync::Semaphore;

use scoregate_model::{CaseId, HashKey, Millis, PlayerNumber, Position, Seq};

use crate::connect::{ACQUIRE_TIMEOUT, READERS_A_GAME};
use crate::link::within;
use crate::sql::Param::{Bytes, Int, Text};
use crate::sql::{Connection, Kept, Param};
use crate::{Ledger, LedgerError, Result, Session, Writer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    pub position: Position,
    pub time: Millis,
    /// The last entry that changed the catalog.
    pub catalog_seq: Seq,
    pub last_player: PlayerNumber,
    pub last_case: CaseId,
    /// The last erasure.
    pub erased_seq: Seq,
    /// No player's status runs out before this.
    pub wake_at: Option<Millis>,
    /// The entries before this one are sealed, or about to be.
    pub seal_below: Seq,
}

/// One game's part of a ledger.
#[derive(Clone)]
pub struct GameLog {
    pub(crate) ledger: Ledger,
    game: i64,
    key: HashKey,
    turn: Arc<tokio::sync::Mutex<Kept>>,
    reading: Arc<Semaphore>,
    pub(crate) filter: Arc<parking_lot::Mutex<Option<Filter>>>,
}

impl Ledger {
    /// Where each game's log is, by its name.
    pub async fn heads(&self) -> Result<Vec<(String, Position)>> {
        let sql = "SELECT name, head_seq, commit_token FROM games WHERE id > $1";
        let rows = Session::new(self.reader().await?, 0).query(sql, &[]).await?;
        Ok(rows.into_iter().map(|(name, seq, token)| (name, Position { seq, token })).collect())
    }

    /// Opens a game, which is added with an empty log if it is new.
    pub async fn game(&self, name: &str) -> Result<GameLog> {
        let mut session = Session::new(self.transaction().await?, 0);
        let find = "SELECT id, hash_key FROM games WHERE id > $1 AND name = $2";
        let mut rows: Vec<(i64, Vec<u8>)> = session.query(find, &[Text(name)]).await?;
        if rows.is_empty() {
            let add = "INSERT INTO games (head_seq, name, hash_key, head_time) VALUES ($1, $2, $3, $4)
                       ON CONFLICT (name) DO NOTHING";
            let key = [(); 4].map(|()| self.host.random().to_be_bytes());
            session.execute(add, &[Text(name), Bytes(key.as_flattened()), Int(Millis::MIN.0)]).await?;
            rows = session.query(find, &[Text(name)]).await?;
            let seal = "INSERT INTO seals (game, sealed_below) SELECT id, $1 FROM games WHERE name = $2
                        ON CONFLICT (game) DO NOTHING";
            session.execute(seal, &[Text(name)]).await?;
        }
        session.commit().await?;
        let (game, key) = rows.pop().ok_or_else(game_is_gone)?;
        let key = HashKey(key.try_into().map_err(|_| LedgerError::corrupt("a game's hash key"))?);
        let reading = Arc::new(Semaphore::new(READERS_A_GAME));
        Ok(GameLog { ledger: self.clone(), game, key, turn: Arc::default(), reading, filter: Arc::default() })
    }
}

pub(crate) fn game_is_gone() -> LedgerError {
    LedgerError::Corrupt("the game's row is gone".into())
}

impl GameLog {
    pub fn key(&self) -> &HashKey {
        &self.key
    }

    pub fn now(&self) -> Millis {
        self.ledger.host.now()
    }

    pub fn random(&self) -> i64 {
        self.ledger.host.random()
    }

    pub async fn read(&self) -> Result<Session> {
        self.read_within_share(self.ledger.reader()).await
    }

    /// Sees the ledger as it was at its first statement, for as long as it is kept.
    pub async fn read_steadily(&self) -> Result<Session> {
        self.read_within_share(self.ledger.steady_reader()).await
    }

    async fn read_within_share(&self, lend: impl Future<Output = Result<Connection>>) -> Result<Session> {
        let share = match self.reading.clone().try_acquire_owned() {
            Ok(share) => Some(share),
            Err(_) => {
                let waiting = self.reading.clone().acquire_owned();
                within(ACQUIRE_TIMEOUT, async { Result::<_>::Ok(waiting.await.ok()) }).await?
            }
        };
        let mut session = Session::new(lend.await?, self.game);
        session.share = share;
        Ok(session)
    }

    /// Waits for the game's head row. Dropping the writer changes nothing.
    pub async fn write(&self) -> Result<Writer> {
        let mut session = self.transaction().await?;
        // On SQLite the transaction itself is the lock.
        let head = session.head_row(if session.is_postgres() { "FOR NO KEY UPDATE" } else { "" }).await?;
        session.seal_below = head.seal_below;
        let filter = match self.filter_at(&head) {
            Some(filter) if filter.is_of_this_log(&mut session).await? => Some(filter),
            _ => None,
        };
        Ok(Writer { session, aside: None, head, filter, key: self.key.clone(), token: self.random() })
    }

    /// A writer that takes no lock and assumes `head`, which may be that of a commit still under way.
    /// If the log turns out to be elsewhere, its commit fails as [`LedgerError::WriteConflict`].
    pub fn write_after(&self, head: Head) -> Writer {
        let filter = self.filter_at(&head);
        let session = |connection| {
            let mut session = Session::new(connection, self.game);
            if filter.is_some() || head.seal_below == Seq(0) {
                session.seal_below = filter.as_ref().map_or(Seq(0), |filter| filter.through);
            }
            session
        };
        let aside = self.ledger.is_postgres().then(|| session(Connection::Borrowed(self.ledger.clone())));
        let session = session(Connection::Deferred(self.ledger.clone(), self.turn.clone()));
        Writer { session, aside, head, filter, key: self.key.clone(), token: self.random() }
    }

    /// Gives back the connection that commits without the lock keep between them.
    pub async fn rest(&self) {
        self.turn.lock().await.take();
    }

    /// Commits a single statement, whose locks then cannot be left held by a gateway that falls silent. True if
    /// it returned a row.
    pub(crate) async fn write_one(&self, sql: &str, params: &[Param<'_>]) -> Result<bool> {
        Session::new(self.ledger.writer().await?, self.game).commit_one(sql, params).await
    }

    /// Few of these are open at once, so that commits to the log find a connection.
    pub async fn write_in_background(&self) -> Result<Session> {
        let share = self.ledger.background_writers.clone().acquire_owned().await.ok();
        let mut session = self.transaction().await?;
        session.share = share;
        Ok(session)
    }

    pub(crate) async fn transaction(&self) -> Result<Session> {
        Ok(Session::new(self.ledger.transaction().await?, self.game))
    }
}

impl Session {
    pub async fn head(&mut self) -> Result<Head> {
        self.head_row("").await
    }

    async fn head_row(&mut self, lock: &str) -> Result<Head> {
        let sql = format!(
            "SELECT head_seq, commit_token, head_time, catalog_seq, last_player, last_case, wake_at, erased_seq, seal_below
             FROM games WHERE id = $1 {lock}"
        );
        let (seq, token, time, catalog_seq, last_player, last_case, wake_at, erased_seq, seal_below) =
            self.query(&sql, &[]).await?.pop().ok_or_else(game_is_gone)?;
        Ok(Head {
            position: Position { seq, token },
            time,
            catalog_seq,
            last_player,
            last_case,
            erased_seq,
            wake_at,
            seal_below,
        })
    }
}
