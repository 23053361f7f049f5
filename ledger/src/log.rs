//! Appending to the log, and finding its entries.

use crate::sealed::{By, Span, joined};
use itertools::Itertools;
use scoregate_model::{
    CaseId, Catalog, DecisionKind, DeviceHash, Entry, Event, Finding, HashKey, LinkHash, MatchHash, Millis,
    Player, PlayerNumber, RecordedResult, ResultState, ResultText, Seq,
};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;

use crate::sql::Param::Int;
use crate::sql::{Input, Insert, Lookup, Param, pack};
use crate::{LedgerError, Result, Session};

/// Those of a [`LogRow`].
pub(crate) const COLUMNS: &str =
    "t.seq, t.time, t.body, t.erasable, t.state, t.case_id, t.later_findings, t.excused";

/// A state's stored code is its place here.
const STATES: [ResultState; 4] =
    [ResultState::Counted, ResultState::Held, ResultState::Voided, ResultState::Rejected];

#[derive(Clone, Debug, PartialEq)]
pub struct StoredResult {
    pub seq: Seq,
    pub received_at: Millis,
    /// It is no longer late if that has been excused.
    pub result: RecordedResult,
    pub state: ResultState,
    /// The case that it is in, and the findings that it has gained, since it was received.
    pub case: Option<CaseId>,
    pub later_findings: Vec<Finding>,
}

pub(crate) fn code(state: ResultState) -> Option<i64> {
    STATES.iter().position(|known| *known == state).map(|code| code as i64)
}

/// A sealed block holds these as they are, so fields can only be added last.
#[derive(Clone, FromRow, Serialize, Deserialize)]
pub(crate) struct LogRow {
    pub(crate) seq: Seq,
    time: Millis,
    #[serde(with = "serde_bytes")]
    pub(crate) body: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub(crate) erasable: Option<Vec<u8>>,
    pub(crate) state: Option<i64>,
    pub(crate) case_id: Option<CaseId>,
    #[serde(with = "serde_bytes")]
    pub(crate) later_findings: Option<Vec<u8>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) excused: Option<i64>,
}

/// What is kept beside a decision, since it can name people.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Remarks {
    Note(String),
    NoteAndFilter(Option<String>, String),
}

impl Remarks {
    pub(crate) fn of([note, filter]: [Option<String>; 2]) -> Option<Self> {
        match filter {
            Some(filter) => Some(Self::NoteAndFilter(note, filter)),
            None => note.map(Self::Note),
        }
    }

    pub(crate) fn into_texts(self) -> [Option<String>; 2] {
        match self {
            Self::Note(note) => [Some(note), None],
            Self::NoteAndFilter(note, filter) => [note, Some(filter)],
        }
    }
}

/// With one more column, which is called `name`.
#[derive(FromRow)]
pub(crate) struct Named<T = Option<Player>> {
    #[sqlx(flatten)]
    pub(crate) row: LogRow,
    pub(crate) name: T,
}

impl LogRow {
    /// Of a result.
    pub(crate) fn links(&self) -> Result<Vec<LinkHash>> {
        Ok(unpack::<ResultText>(&self.erasable)?
            .into_iter()
            .flat_map(|text| text.links.into_values())
            .collect())
    }

    pub(crate) fn state(&self) -> Option<ResultState> {
        STATES.get(self.state? as usize).copied()
    }

    pub(crate) fn entry(&self) -> Result<Entry> {
        let Self { seq, time, ref erasable, .. } = *self;
        let mut event = rmp_serde::from_slice(&self.body).map_err(LedgerError::corrupt)?;
        match &mut event {
            Event::Result(result) => (result.seq, result.text) = (Some(seq), unpack(erasable)?),
            Event::Decision(decision) => {
                [decision.note, decision.filter] =
                    unpack(erasable)?.map(Remarks::into_texts).unwrap_or_default()
            }
            Event::Exemption(exemption) => exemption.note = unpack(erasable)?,
            Event::Period(event) => event.note = unpack(erasable)?,
            _ => {}
        }
        Ok(Entry { seq, time, event })
    }

    fn entry_and_state(&self) -> Result<(Entry, Option<ResultState>)> {
        Ok((self.entry()?, self.state()))
    }

    pub(crate) fn result(&self) -> Result<StoredResult> {
        let (seq, case) = (self.seq, self.case_id);
        let (Some(state), Entry { time, event: Event::Result(mut result), .. }) =
            (self.state(), self.entry()?)
        else {
            return Err(LedgerError::Corrupt(format!("entry {seq} is indexed as a result, and is not one")));
        };
        result.late.retain(|_| self.excused.is_none());
        let later_findings = unpack(&self.later_findings)?.unwrap_or_default();
        Ok(StoredResult { seq, received_at: time, result: *result, state, case, later_findings })
    }
}

pub(crate) fn unpack<T: serde::de::DeserializeOwned>(bytes: &Option<Vec<u8>>) -> Result<Option<T>> {
    bytes.as_ref().map(|bytes| rmp_serde::from_slice(bytes).map_err(LedgerError::corrupt)).transpose()
}

fn is_settlement(event: &Event) -> bool {
    matches!(event, Event::Period(event) if event.step != scoregate_model::PeriodStep::Cleared)
}

fn is_announced(event: &Event) -> bool {
    let is_news = matches!(event, Event::Decision(decision) if decision.news().next().is_some());
    is_news
        || event.case_step().is_some()
        || is_settlement(event)
        || matches!(event, Event::Rewind(_) | Event::Promotion(_))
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
            if !matches!(
                decision.kind,
                DecisionKind::Expiry | DecisionKind::Replacement | DecisionKind::Detection { .. }
            ) =>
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
        Event::Decision(decision) => {
            Remarks::of([decision.note.clone(), decision.filter.clone()]).as_ref().map(pack)
        }
        Event::Exemption(exemption) => exemption.note.as_ref().map(pack),
        Event::Period(event) => event.note.as_ref().map(pack),
        _ => None,
    });
    let input = Input::default()
        .ints("seq", entries.iter().map(|entry| entry.seq.0))
        .ints("time", entries.iter().map(|entry| entry.time.0))
        .ints("player", entries.iter().map(|entry| Some(entry.event.filed_under()?.0)))
        .ints("held_by", results().map(|result| Some(result?.sent_as.and(result)?.player.0)))
        .ints("in_catalog", entries.iter().map(|entry| entry.event.changes_catalog().then_some(1)))
        .ints("action", actions)
        .ints(
            "restated",
            entries.iter().map(|entry| {
                if let Event::Decision(decision) = &entry.event {
                    Some(decision.effects.restated().count() as i64)
                } else {
                    None
                }
            }),
        )
        .ints("notice", entries.iter().map(|entry| is_announced(&entry.event).then_some(1)))
        .ints("at", results().map(|result| Some(result?.at.0)))
        .ints("device", results().map(|result| Some(result?.linking_device()?.0)))
        .ints("seat", results().map(|result| result?.indexed_seat()))
        .ints("match_hash", texts().map(|text| Some(key.game_match(text?.game_match.as_ref()?).0)))
        .ints("case_id", results().map(|result| Some(result?.case?.0)))
        .ints("state", states)
        .blobs("id_hash", texts().map(|text| Some(key.result(&text?.id).0.to_vec())))
        .blobs("body", entries.iter().map(|entry| pack(&entry.event)))
        .blobs("erasable", erasable);
    Insert { table: "log", input, on_conflict: "" }
}

impl Session {
    /// A test against one of the input's columns, which each database answers from its index.
    pub(crate) fn among_input(&self, column: &str) -> String {
        if self.is_postgres() {
            format!("= ANY (ARRAY (SELECT {column} FROM input))")
        } else {
            format!("IN (SELECT {column} FROM input)")
        }
    }

    /// For a writer that holds the head row.
    pub async fn set_result_states(&mut self, states: &[(Seq, ResultState)]) -> Result<()> {
        let new: std::collections::BTreeMap<_, _> = states.iter().copied().collect();
        let mut sealed =
            self.change_sealed(new.keys().copied(), |row| row.state = code(new[&row.seq])).await?;
        sealed.retain(|row| row.state() == Some(ResultState::Rejected));
        self.copy_to_table(&sealed).await?;
        let listed = self.among_input("seq");
        for (code, state) in (0..).zip(STATES) {
            let seqs = new.iter().filter(|change| *change.1 == state).map(|change| change.0.0);
            let sql = format!("UPDATE log SET state = $2 WHERE game = $1 AND seq {listed}");
            self.query_each::<()>(&sql, &[Int(code)], Input::default().ints("seq", seqs)).await?;
        }
        Ok(())
    }

    pub(crate) async fn entries_where(&mut self, clauses: &str, params: &[Param<'_>]) -> Result<Vec<Entry>> {
        let sql = format!("SELECT {COLUMNS} FROM log t WHERE game = $1 AND {clauses} ORDER BY seq");
        self.query(&sql, params).await?.iter().map(LogRow::entry).collect()
    }

    /// The rows of up to `limit` entries that follow `after`.
    pub(crate) async fn rows_after(&mut self, after: Seq, limit: i64) -> Result<Vec<LogRow>> {
        let sql =
            format!("SELECT {COLUMNS} FROM log t WHERE game = $1 AND seq > $2 AND seq <= $3 ORDER BY seq");
        let through = Seq(after.0 + limit);
        let open: Vec<LogRow> = self.query(&sql, &[Int(after.0), Int(through.0)]).await?;
        if open.len() as i64 == limit {
            return Ok(open);
        }
        let rows = joined(open, self.sealed_between(after, through).await?, |row| row.seq);
        // Results that came and were sealed since the table was read would lack the entries between them.
        Ok(rows
            .into_iter()
            .zip(after.0.max(0) + 1..)
            .map_while(|(row, seq)| (row.seq.0 == seq).then_some(row))
            .collect())
    }

    /// Up to `limit` entries that follow `after`.
    pub async fn entries(&mut self, after: Seq, limit: i64) -> Result<Vec<Entry>> {
        self.rows_after(after, limit).await?.iter().map(LogRow::entry).collect()
    }

    /// As [`Self::entries`], without the results.
    pub async fn other_entries(&mut self, after: Seq, limit: i64) -> Result<Vec<Entry>> {
        self.entries_where("seq > $2 AND seq <= $3 AND state IS NULL", &[Int(after.0), Int(after.0 + limit)])
            .await
    }

    pub async fn catalog_entries(&mut self, after: Seq, through: Seq) -> Result<Vec<Entry>> {
        self.entries_where("in_catalog = 1 AND seq > $2 AND seq <= $3", &[Int(after.0), Int(through.0)]).await
    }

    /// The catalog as it stood at `through`.
    pub async fn catalog(&mut self, through: Seq) -> Result<Catalog> {
        self.catalog_from(&Catalog::default(), through).await
    }

    /// As [`Self::catalog`], given an earlier one of the same log.
    pub async fn catalog_from(&mut self, known: &Catalog, through: Seq) -> Result<Catalog> {
        let mut catalog = known.clone();
        for entry in self.catalog_entries(known.seq, through).await? {
            catalog.record(&entry).map_err(LedgerError::corrupt)?;
        }
        Ok(catalog)
    }

    /// Every entry about these players, in log order, with each result's present state.
    pub async fn entries_of(
        &mut self,
        players: &[PlayerNumber],
    ) -> Result<Vec<(Entry, Option<ResultState>)>> {
        let rows = self
            .log_rows(("t.player = i.key AND t.game = $1", ""), &[], players.iter().map(|player| player.0))
            .await?;
        let (sealed, mut entries) = (self.sealed_among(&spans_of(players, Seq(0))).await?, Vec::new());
        for row in joined(rows, sealed, |row| row.seq) {
            entries.push(row.entry_and_state()?);
            // A long career would hold up the other tasks of this thread.
            tokio::task::coop::consume_budget().await;
        }
        Ok(entries)
    }

    /// As [`Self::entries_of`], past an entry. It takes as long as the log has grown since, however many they have.
    pub async fn later_entries_of(
        &mut self,
        players: &[PlayerNumber],
        after: Seq,
    ) -> Result<Vec<(Entry, Option<ResultState>)>> {
        let among = self.among_input("player");
        let sql =
            format!("SELECT {COLUMNS} FROM log t WHERE game = $1 AND seq > $2 AND t.player + 0 {among}");
        let input = Input::default().ints("player", players.iter().map(|player| player.0));
        let rows = self.query_each(&sql, &[Int(after.0)], input).await?;
        let mut sealed = self.sealed_among(&spans_of(players, after)).await?;
        sealed.retain(|row| row.seq > after);
        joined(rows, sealed, |row| row.seq).iter().map(LogRow::entry_and_state).collect()
    }

    /// The table's `first` rows that are `matching` each key, all in log order.
    pub(crate) async fn log_rows(
        &mut self,
        (matching, first): (&str, &str),
        params: &[Param<'_>],
        keys: impl Iterator<Item = i64>,
    ) -> Result<Vec<LogRow>> {
        let lookup = Lookup { select: COLUMNS, table: "log", matching, first };
        let mut rows: Vec<LogRow> = self.lookup(lookup, params, Input::default().ints("key", keys)).await?;
        rows.sort_by_key(|row| row.seq);
        Ok(rows)
    }

    /// What each entry in (`after`, `through`] is about, unless it is sealed.
    pub async fn touched(&mut self, after: Seq, through: Seq) -> Result<Vec<Touch>> {
        let sql = "SELECT (SELECT p.name FROM players p WHERE p.number = coalesce(t.held_by, t.player) AND p.game = $1) AS player,
                device, match_hash AS game_match, state IS NOT NULL AS is_result
            FROM log t WHERE game = $1 AND seq > $2 AND seq <= $3";
        self.query(sql, &[Int(after.0), Int(through.0)]).await
    }
}

/// Neighbours share one, since they share the index's pages.
fn spans_of(players: &[PlayerNumber], after: Seq) -> Vec<Span> {
    let numbers = players.iter().map(|player| player.0).sorted().dedup().collect_vec();
    let neighbours = numbers.chunk_by(|number, next| number + 1 == *next);
    let spans = neighbours.cartesian_product([By::Player, By::PlayerRejected]);
    let spans = spans.map(|(own, by)| Span::of_owners(by, own[0]..=own[own.len() - 1]));
    spans.map(|span| span.within(after.next()..=Seq(i64::MAX))).collect()
}

#[derive(FromRow)]
pub struct Touch {
    pub player: Option<Player>,
    pub device: Option<DeviceHash>,
    pub game_match: Option<MatchHash>,
    pub is_result: bool,
}

/// The name of the player whose number is `t.player`.
pub(crate) const PLAYER_NAME: &str =
    "(SELECT p.name FROM players p WHERE p.number = t.player AND p.game = $1)";
