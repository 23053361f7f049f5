//! Appending to the log, and finding its entries.

use scoregate_model::{
    CaseId, Catalog, DecisionKind, DeviceHash, Entry, Event, Finding, HashKey, MatchHash, Millis, Player,
    PlayerNumber, RecordedResult, ResultState, Seq,
};

use crate::sql::Param::Int;
use crate::sql::{Input, Insert, Lookup, Row, pack};
use crate::{LedgerError, Result, Session};

/// What [`entry`] and [`stored_result`] read, in their order.
pub(crate) const COLUMNS: &str = "t.seq, t.time, t.body, t.erasable, t.state, t.case_id, t.later_findings";
pub(crate) const COLUMN_COUNT: usize = 7;

/// A state's stored code is its place here.
const STATES: [ResultState; 4] =
    [ResultState::Counted, ResultState::Held, ResultState::Voided, ResultState::Rejected];

#[derive(Clone, Debug, PartialEq)]
pub struct StoredResult {
    pub seq: Seq,
    pub received_at: Millis,
    pub result: RecordedResult,
    pub state: ResultState,
    /// The case that it is in, and the findings that it has gained, since it was received.
    pub case: Option<CaseId>,
    pub later_findings: Vec<Finding>,
}

pub(crate) fn code(state: ResultState) -> Option<i64> {
    STATES.iter().position(|known| *known == state).map(|code| code as i64)
}

pub(crate) fn entry(row: &Row) -> Result<Entry> {
    let (seq, mut event) = (Seq(row.get(0)?), row.unpack(2)?);
    match &mut event {
        Event::Result(result) => (result.seq, result.text) = (Some(seq), row.unpack_nullable(3)?),
        Event::Decision(decision) => decision.note = row.unpack_nullable(3)?,
        Event::Exemption(exemption) => exemption.note = row.unpack_nullable(3)?,
        Event::Period(event) => event.note = row.unpack_nullable(3)?,
        _ => {}
    }
    Ok(Entry { seq, time: Millis(row.get(1)?), event })
}

pub(crate) fn stored_result(row: &Row) -> Result<StoredResult> {
    let Entry { seq, time, event } = entry(row)?;
    match (event, STATES.get(row.get::<i64>(4)? as usize)) {
        (Event::Result(result), Some(&state)) => {
            let (case, later_findings) =
                (row.get::<Option<i64>>(5)?.map(CaseId), row.unpack_nullable(6)?.unwrap_or_default());
            Ok(StoredResult { seq, received_at: time, result: *result, state, case, later_findings })
        }
        _ => Err(LedgerError::Corrupt(format!("entry {seq} is indexed as a result, and is not one"))),
    }
}

fn is_settlement(event: &Event) -> bool {
    matches!(event, Event::Period(event) if event.step != scoregate_model::PeriodStep::Cleared)
}

fn is_announced(event: &Event) -> bool {
    event.case_step().is_some() || is_settlement(event) || matches!(event, Event::Rewind(_))
}

pub(crate) fn insert(entries: &[Entry], key: &HashKey) -> Insert {
    let results = || {
        entries.iter().map(|entry| match &entry.event {
            Event::Result(result) => Some(&**result),
            _ => None,
        })
    };
    let texts = || results().map(|result| result?.text.as_ref());
    let actions = entries.iter().map(|entry| match &entry.event {
        Event::Decision(decision)
            if !matches!(decision.kind, DecisionKind::Expiry | DecisionKind::Replacement) =>
        {
            Some(decision.part_of.unwrap_or(entry.seq).0)
        }
        event => (event.changes_catalog() || is_settlement(event)).then_some(entry.seq.0),
    });
    // A result can be replaced within the very commit that records it.
    let effects = entries.iter().filter_map(|entry| {
        if let Event::Decision(decision) = &entry.event { Some(&decision.effects) } else { None }
    });
    let changed: std::collections::BTreeMap<_, _> =
        effects.flat_map(|effects| &effects.results).map(|(seq, step)| (seq, step.to)).collect();
    let states = entries
        .iter()
        .zip(results())
        .map(|(entry, result)| code(changed.get(&entry.seq).copied().unwrap_or(result?.verdict.into())));
    let erasable = entries.iter().map(|entry| match &entry.event {
        Event::Result(result) => result.text.as_ref().map(pack),
        Event::Decision(decision) => decision.note.as_ref().map(pack),
        Event::Exemption(exemption) => exemption.note.as_ref().map(pack),
        Event::Period(event) => event.note.as_ref().map(pack),
        _ => None,
    });
    let input = Input::default()
        .ints("seq", entries.iter().map(|entry| entry.seq.0))
        .ints("time", entries.iter().map(|entry| entry.time.0))
        .ints("player", entries.iter().map(|entry| Some(entry.event.player()?.0)))
        .ints("in_catalog", entries.iter().map(|entry| entry.event.changes_catalog().then_some(1)))
        .ints("action", actions)
        .ints("notice", entries.iter().map(|entry| is_announced(&entry.event).then_some(1)))
        .ints("at", results().map(|result| Some(result?.at.0)))
        .ints("device", results().map(|result| Some(result?.linking_device()?.0)))
        .ints("seat", results().map(|result| result?.seat))
        .ints("match_hash", texts().map(|text| Some(key.game_match(text?.game_match.as_ref()?).0)))
        .ints("case_id", results().map(|result| Some(result?.case?.0)))
        .ints("state", states)
        .blobs("id_hash", texts().map(|text| Some(key.result(&text?.id).0.to_vec())))
        .blobs("body", entries.iter().map(|entry| pack(&entry.event)))
        .blobs("erasable", erasable);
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

    /// As [`Self::entries`], without the results.
    pub async fn other_entries(&mut self, after: Seq, limit: i64) -> Result<Vec<Entry>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM log t WHERE game = $1 AND seq > $2 AND seq <= $3 AND state IS NULL ORDER BY seq"
        );
        self.query(&sql, &[Int(after.0), Int(after.0 + limit)]).await?.iter().map(entry).collect()
    }

    pub async fn catalog_entries(&mut self, through: Seq) -> Result<Vec<Entry>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM log t WHERE in_catalog = 1 AND game = $1 AND seq <= $2 ORDER BY seq"
        );
        self.query(&sql, &[Int(through.0)]).await?.iter().map(entry).collect()
    }

    /// The catalog as it stood at `through`.
    pub async fn catalog(&mut self, through: Seq) -> Result<Catalog> {
        let mut catalog = Catalog::default();
        for entry in self.catalog_entries(through).await? {
            catalog.record(&entry).map_err(|error| LedgerError::Corrupt(error.to_string()))?;
        }
        Ok(catalog)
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

    /// What each entry in (`after`, `through`] is about.
    pub async fn touched(&mut self, after: Seq, through: Seq) -> Result<Vec<Touch>> {
        let sql = format!(
            "SELECT {PLAYER_NAME}, device, match_hash, state FROM log t WHERE game = $1 AND seq > $2 AND seq <= $3"
        );
        let rows = self.query(&sql, &[Int(after.0), Int(through.0)]).await?;
        let touched = rows.iter().map(|row| {
            Ok(Touch {
                player: name(row, 0)?,
                device: row.get::<Option<i64>>(1)?.map(DeviceHash),
                game_match: row.get::<Option<i64>>(2)?.map(MatchHash),
                is_result: row.get::<Option<i64>>(3)?.is_some(),
            })
        });
        touched.collect()
    }
}

pub struct Touch {
    pub player: Option<Player>,
    pub device: Option<DeviceHash>,
    pub game_match: Option<MatchHash>,
    pub is_result: bool,
}

/// The name of the player whose number is `t.player`.
pub(crate) const PLAYER_NAME: &str =
    "(SELECT p.name FROM players p WHERE p.number = t.player AND p.game = $1)";

pub(crate) fn name(row: &Row, index: usize) -> Result<Option<Player>> {
    Ok(row.get::<Option<&str>>(index)?.map(Player::from))
}
