//! Appending to the log, and finding its entries.

use scoregate_model::{
    CaseId, Catalog, DeviceHash, Entry, Event, HashKey, IdHash, MatchHash, Millis, Player, PlayerNumber,
    RecordedResult, ResultState, Seq,
};

use crate::sql::Param::Int;
use crate::sql::{Input, Insert, Lookup, Row, pack};
use crate::{LedgerError, Result, Session};

/// What [`entry`] and [`stored_result`] read, in their order.
const COLUMNS: &str = "t.seq, t.time, t.body, t.personal, t.state";
const COLUMN_COUNT: usize = 5;

/// A state's stored code is its place here.
const STATES: [ResultState; 4] =
    [ResultState::Counted, ResultState::Held, ResultState::Voided, ResultState::Rejected];

#[derive(Clone, Debug, PartialEq)]
pub struct StoredResult {
    pub seq: Seq,
    pub received_at: Millis,
    pub result: RecordedResult,
    pub state: ResultState,
}

/// Whose results a [`Stretch`] asks for.
#[derive(Clone, Copy)]
pub enum Timeline {
    Player,
    Device,
}

/// One player's or device's unrejected results, from one (`at`, seq) up to but not including another.
pub struct Stretch {
    pub owner: i64,
    pub from: (Millis, Seq),
    pub to: (Millis, Seq),
}

fn code(state: ResultState) -> Option<i64> {
    STATES.iter().position(|known| *known == state).map(|code| code as i64)
}

fn entry(row: &Row) -> Result<Entry> {
    let mut event = row.unpack(2)?;
    match &mut event {
        Event::Result(result) => result.text = row.unpack_nullable(3)?,
        Event::Decision(decision) => decision.note = row.unpack_nullable(3)?,
        _ => {}
    }
    Ok(Entry { seq: Seq(row.get(0)?), time: Millis(row.get(1)?), event })
}

fn stored_result(row: &Row) -> Result<StoredResult> {
    let Entry { seq, time, event } = entry(row)?;
    match (event, STATES.get(row.get::<i64>(4)? as usize)) {
        (Event::Result(result), Some(&state)) => {
            Ok(StoredResult { seq, received_at: time, result: *result, state })
        }
        _ => Err(LedgerError::Corrupt(format!("entry {seq} is indexed as a result, and is not one"))),
    }
}

pub(crate) fn insert(entries: &[Entry], key: &HashKey) -> Insert {
    let results = || {
        entries.iter().map(|entry| match &entry.event {
            Event::Result(result) => Some(&**result),
            _ => None,
        })
    };
    let texts = || results().map(|result| result?.text.as_ref());
    let players = entries.iter().map(|entry| match &entry.event {
        Event::Result(result) => Some(result.player.0),
        Event::Decision(decision) => Some(decision.player.0),
        Event::Opening(opening) => Some(opening.player.0),
        Event::Definition(_) | Event::Promotion(_) | Event::Period(_) => None,
    });
    let personal = entries.iter().map(|entry| match &entry.event {
        Event::Result(result) => result.text.as_ref().map(pack),
        Event::Decision(decision) => decision.note.as_ref().map(pack),
        _ => None,
    });
    let input = Input::default()
        .ints("seq", entries.iter().map(|entry| entry.seq.0))
        .ints("time", entries.iter().map(|entry| entry.time.0))
        .ints("player", players)
        .ints("at", results().map(|result| Some(result?.at.0)))
        .ints("device", results().map(|result| Some(result?.linking_device()?.0)))
        .ints("seat", results().map(|result| result?.seat))
        .ints("match_hash", texts().map(|text| Some(key.game_match(text?.game_match.as_ref()?).0)))
        .ints("case_id", results().map(|result| Some(result?.case?.0)))
        .ints("state", results().map(|result| code(result?.verdict.into())))
        .blobs("id_hash", texts().map(|text| Some(key.result(&text?.id).0.to_vec())))
        .blobs("body", entries.iter().map(|entry| pack(&entry.event)))
        .blobs("personal", personal);
    Insert { table: "log", input, on_conflict: "" }
}

impl Session {
    /// For a writer that holds the head row.
    pub async fn set_result_states(&mut self, states: &[(Seq, ResultState)]) -> Result<()> {
        let listed = if self.is_postgres() {
            "= ANY (ARRAY (SELECT seq FROM input))"
        } else {
            "IN (SELECT seq FROM input)"
        };
        for (code, state) in (0..).zip(STATES) {
            let seqs = states.iter().filter(|change| change.1 == state).map(|change| change.0.0);
            let sql = format!("UPDATE log SET state = $2 WHERE game = $1 AND seq {listed}");
            self.query_each(&sql, &[Int(code)], Input::default().ints("seq", seqs)).await?;
        }
        Ok(())
    }

    /// Up to `limit` entries that follow `after`.
    pub async fn entries(&mut self, after: Seq, limit: i64) -> Result<Vec<Entry>> {
        let sql =
            format!("SELECT {COLUMNS} FROM log t WHERE game = $1 AND seq > $2 AND seq <= $3 ORDER BY seq");
        self.query(&sql, &[Int(after.0), Int(after.0 + limit)]).await?.iter().map(entry).collect()
    }

    /// The catalog as it stood at `through`.
    pub async fn catalog(&mut self, through: Seq) -> Result<Catalog> {
        let sql = format!(
            "SELECT {COLUMNS} FROM log t WHERE game = $1 AND player IS NULL AND seq <= $2 ORDER BY seq"
        );
        let mut catalog = Catalog::default();
        for row in self.query(&sql, &[Int(through.0)]).await? {
            catalog.record(&entry(&row)?).map_err(|error| LedgerError::Corrupt(error.to_string()))?;
        }
        Ok(catalog)
    }

    /// The results that have these ids, each with its player's name unless that was erased.
    pub async fn results_by_id(
        &mut self,
        ids: &[IdHash],
    ) -> Result<Vec<(IdHash, StoredResult, Option<Player>)>> {
        let select = format!("{COLUMNS}, t.id_hash, {PLAYER_NAME}");
        let lookup = Lookup { select: &select, table: "log", matching: "t.id_hash = i.id_hash", first: "" };
        let rows = self
            .lookup(lookup, &[], Input::default().blobs("id_hash", ids.iter().map(|id| id.0.to_vec())))
            .await?;
        let found = rows.iter().map(|row| {
            let id = row
                .get::<&[u8]>(COLUMN_COUNT)?
                .try_into()
                .map_err(|_| LedgerError::Corrupt("an id's hash".into()))?;
            Ok((IdHash(id), stored_result(row)?, name(row, COLUMN_COUNT + 1)?))
        });
        found.collect()
    }

    /// A match's results after `after`, in log order, with their players' names.
    pub async fn results_of_match(
        &mut self,
        game_match: MatchHash,
        after: Seq,
        limit: i64,
    ) -> Result<Vec<(StoredResult, Option<Player>)>> {
        let sql = format!(
            "SELECT {COLUMNS}, {PLAYER_NAME} FROM log t WHERE match_hash = $2 AND seq > $3 ORDER BY seq LIMIT $4"
        );
        let rows = self.query(&sql, &[Int(game_match.0), Int(after.0), Int(limit)]).await?;
        rows.iter().map(|row| Ok((stored_result(row)?, name(row, COLUMN_COUNT)?))).collect()
    }

    /// The first `limit` results of each case, in log order.
    pub async fn results_of_cases(&mut self, cases: &[CaseId], limit: i64) -> Result<Vec<StoredResult>> {
        let matching = "t.case_id = i.case_id AND t.game = $1";
        let lookup = Lookup { select: COLUMNS, table: "log", matching, first: "ORDER BY t.seq LIMIT $2" };
        let input = Input::default().ints("case_id", cases.iter().map(|case| case.0));
        let rows = self.lookup(lookup, &[Int(limit)], input).await?;
        let mut results = rows.iter().map(stored_result).collect::<Result<Vec<_>>>()?;
        results.sort_by_key(|stored| stored.seq);
        Ok(results)
    }

    /// Every entry about these players, in log order, with each result's present state.
    pub async fn entries_of(
        &mut self,
        players: &[PlayerNumber],
    ) -> Result<Vec<(Entry, Option<ResultState>)>> {
        let lookup = Lookup {
            select: COLUMNS,
            table: "log",
            matching: "t.player = i.player AND t.game = $1",
            first: "",
        };
        let rows = self
            .lookup(lookup, &[], Input::default().ints("player", players.iter().map(|player| player.0)))
            .await?;
        let state = |row: &Row| row.get::<Option<i64>>(4).map(|code| STATES.get(code? as usize).copied());
        let mut entries =
            rows.iter().map(|row| Ok((entry(row)?, state(row)?))).collect::<Result<Vec<_>>>()?;
        entries.sort_by_key(|(entry, _)| entry.seq);
        Ok(entries)
    }

    /// For each stretch, its first `limit` results in time order. A device's also hold what its first
    /// player did on other devices.
    pub async fn results_in(
        &mut self,
        timeline: Timeline,
        stretches: &[Stretch],
        limit: i64,
    ) -> Result<Vec<Vec<StoredResult>>> {
        let parts: &[_] = match timeline {
            Timeline::Player => &["t.player = i.owner AND t.game = $1"],
            Timeline::Device => &[
                "t.device = i.owner AND t.seat > 0",
                "t.player = (SELECT s.player FROM seats s WHERE s.device = i.owner AND s.seat = 0) AND t.game = $1",
            ],
        };
        let mut pages = vec![Vec::new(); stretches.len()];
        for owned in parts {
            let matching = format!(
                "{owned} AND (t.at, t.seq) >= (i.from_at, i.from_seq) AND (t.at, t.seq) < (i.to_at, i.to_seq)
                 AND t.state <> $3"
            );
            let (select, first) = (&format!("{COLUMNS}, i.n"), "ORDER BY t.at, t.seq LIMIT $2");
            let input = Input::default()
                .ints("n", 0..stretches.len() as i64)
                .ints("owner", stretches.iter().map(|stretch| stretch.owner))
                .ints("from_at", stretches.iter().map(|stretch| stretch.from.0.0))
                .ints("from_seq", stretches.iter().map(|stretch| stretch.from.1.0))
                .ints("to_at", stretches.iter().map(|stretch| stretch.to.0.0))
                .ints("to_seq", stretches.iter().map(|stretch| stretch.to.1.0));
            let params = [Int(limit), crate::sql::Param::MaybeInt(code(ResultState::Rejected))];
            for row in self
                .lookup(Lookup { select, table: "log", matching: &matching, first }, &params, input)
                .await?
            {
                pages[row.get::<i64>(COLUMN_COUNT)? as usize].push(stored_result(&row)?);
            }
        }
        for page in &mut pages {
            page.sort_by_key(|stored| (stored.result.at, stored.seq));
            page.truncate(limit as usize);
        }
        Ok(pages)
    }

    /// The player and the device of each entry in (`after`, `through`], and whether it is a result.
    pub async fn touched(
        &mut self,
        after: Seq,
        through: Seq,
    ) -> Result<Vec<(Option<Player>, Option<DeviceHash>, bool)>> {
        let sql = format!(
            "SELECT {PLAYER_NAME}, device, state FROM log t WHERE game = $1 AND seq > $2 AND seq <= $3"
        );
        let rows = self.query(&sql, &[Int(after.0), Int(through.0)]).await?;
        let touched = rows.iter().map(|row| {
            Ok((
                name(row, 0)?,
                row.get::<Option<i64>>(1)?.map(DeviceHash),
                row.get::<Option<i64>>(2)?.is_some(),
            ))
        });
        touched.collect()
    }
}

/// The name of the player whose number is `t.player`.
pub(crate) const PLAYER_NAME: &str =
    "(SELECT p.name FROM players p WHERE p.number = t.player AND p.game = $1)";

pub(crate) fn name(row: &Row, index: usize) -> Result<Option<Player>> {
    Ok(row.get::<Option<&str>>(index)?.map(Player::from))
}
