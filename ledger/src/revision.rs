//! Reads of one published copy, whether it is stored whole or as a patch.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use scoregate_model::{Player, PlayerNumber, Standing, TableKey};

use crate::log::PLAYER_NAME;
use crate::patch::Pieces;
use crate::sql::Param::{Int, Key};
use crate::sql::{Input, Lookup, Packed, Session};
use crate::table_keys::TABLE_KEY;
use crate::{CopiedRow, CopyId, Patch, Result, StoredCopy};

const ROWS_A_SEARCH: u64 = 2_000;

pub struct Revision {
    base: CopyId,
    patch: Patch,
}

#[derive(Clone, Debug)]
pub struct NamedRow {
    pub table: TableKey,
    pub row: CopiedRow,
    /// None once erased.
    pub player: Option<Player>,
}

/// A row of one revision whose rank is another in a second, or that the second lacks.
#[derive(Clone, Debug)]
pub struct MovedRow {
    pub named: NamedRow,
    pub other_rank: Option<u64>,
}

fn columns() -> String {
    format!("t.place, t.rank, t.player, t.standing, {TABLE_KEY}, {PLAYER_NAME}")
}

type Stored = (i64, i64, PlayerNumber, Packed<Standing>, TableKey, Option<Player>);

fn named_row((place, rank, number, Packed(standing), table, player): Stored) -> NamedRow {
    NamedRow { row: CopiedRow { place: place as u64, rank: rank as u64, number, standing }, table, player }
}

impl Revision {
    pub async fn open(session: &mut Session, copy: &StoredCopy) -> Result<Self> {
        let mut revision = Self::whole(copy.base);
        if copy.base != copy.id {
            let sql = "SELECT patch FROM copies WHERE id = $2 AND game = $1";
            for Packed(patch) in session.column(sql, &[Int(copy.id.0)]).await? {
                revision.patch = patch;
            }
        }
        Ok(revision)
    }

    /// A copy that has rows of its own.
    pub fn whole(base: CopyId) -> Self {
        Self { base, patch: Patch::default() }
    }

    async fn pieces(&self, session: &mut Session, table: &TableKey) -> Result<Cow<'_, Pieces>> {
        if let Some(pieces) = self.patch.0.get(table) {
            return Ok(Cow::Borrowed(pieces));
        }
        let sql = "SELECT place FROM copied_rows WHERE copy = $2 AND game = $1 AND table_key = $3 ORDER BY place DESC LIMIT 1";
        let last = session.column::<i64>(sql, &[Int(self.base.0), Key(table.as_str())]).await?.pop();
        Ok(Cow::Owned(Pieces::whole(last.unwrap_or(0) as u64)))
    }

    pub async fn total(&self, session: &mut Session, table: &TableKey) -> Result<u64> {
        Ok(self.pieces(session, table).await?.total())
    }

    /// Those of the base's rows that this revision keeps, and those of its own that are `wanted`.
    async fn patched(
        &self,
        session: &mut Session,
        from_base: Vec<Stored>,
        only: Option<&TableKey>,
        wanted: impl Fn(&CopiedRow) -> bool,
    ) -> Result<Vec<NamedRow>> {
        let mut rows = Vec::with_capacity(from_base.len());
        for named in from_base.into_iter().map(named_row) {
            rows.extend(match self.patch.0.get(&named.table) {
                Some(pieces) => pieces.carry(named.row).map(|row| NamedRow { row, ..named }),
                None => Some(named),
            });
        }
        let tables = self.patch.0.iter().filter(|(table, _)| only.is_none_or(|only| only == *table));
        let added = tables.flat_map(|(table, pieces)| pieces.added.iter().map(move |row| (table, row)));
        let added: Vec<_> = added.filter(|(_, row)| wanted(row)).collect();
        let players =
            session.players_by_number(&added.iter().map(|(_, row)| row.number).collect::<Vec<_>>()).await?;
        let names: HashMap<_, _> = players.into_iter().map(|player| (player.number, player.name)).collect();
        for (table, row) in added {
            rows.push(NamedRow {
                table: table.clone(),
                row: row.clone(),
                player: names.get(&row.number).cloned(),
            });
        }
        rows.sort_by(|a, b| (&a.table, a.row.place).cmp(&(&b.table, b.row.place)));
        Ok(rows)
    }

    /// Places count from 1.
    pub async fn rows(
        &self,
        session: &mut Session,
        table: &TableKey,
        places: Range<u64>,
    ) -> Result<Vec<NamedRow>> {
        let (own, select) = ("t.copy = $2 AND t.table_key = $3", &columns());
        let params =
            [Int(self.base.0), Key(table.as_str()), Int(places.start as i64), Int(places.end as i64)];
        let from_base = if let Some(pieces) = self.patch.0.get(table) {
            let lookup = Lookup {
                select,
                table: "copied_rows",
                matching: &format!("{own} AND t.place = i.place"),
                first: "",
            };
            let input =
                Input::default().ints("place", pieces.places_in_base(&places).map(|place| place as i64));
            session.lookup(lookup, &params[..2], input).await?
        } else {
            let sql =
                format!("SELECT {select} FROM copied_rows t WHERE {own} AND place >= $4 AND place < $5");
            session.query(&sql, &params).await?
        };
        self.patched(session, from_base, Some(table), |row| places.contains(&row.place)).await
    }

    /// The rows past a place of one table, and then those of the tables that follow it, as the checksum takes them.
    pub async fn rows_past(
        &self,
        session: &mut Session,
        table: &TableKey,
        place: u64,
        limit: u64,
    ) -> Result<Vec<NamedRow>> {
        const PAST_EVERY_KEY: &str = "~";
        let mut rows = self.rows(session, table, place + 1..place + 1 + limit).await?;
        let mut patched: Vec<_> =
            self.patch.0.keys().map(|table| (session.ordered_key(table), table)).collect();
        patched.retain(|(key, _)| *key > session.ordered_key(table));
        patched.sort();
        let sql = format!(
            "SELECT {} FROM copied_rows t WHERE copy = $2 AND table_key > $3 AND table_key < $4 ORDER BY table_key, place LIMIT $5",
            columns()
        );
        let mut passed = table;
        for next in patched.iter().map(|(_, table)| Some(*table)).chain([None]) {
            let room = limit - rows.len() as u64;
            if room == 0 {
                break;
            }
            let end = next.map_or(PAST_EVERY_KEY, TableKey::as_str);
            let params = [Int(self.base.0), Key(passed.as_str()), Key(end), Int(room as i64)];
            rows.extend(session.query(&sql, &params).await?.into_iter().map(named_row));
            if let Some(next) = next {
                rows.extend(self.rows(session, next, 1..1 + limit - rows.len() as u64).await?);
                passed = next;
            }
        }
        Ok(rows)
    }

    /// These players' rows in one table, or in all. The numbers must be in order.
    pub async fn rows_of(
        &self,
        session: &mut Session,
        table: Option<&TableKey>,
        players: &[PlayerNumber],
    ) -> Result<Vec<NamedRow>> {
        let in_table = if table.is_some() { "AND t.table_key = $3" } else { "" };
        let matching = &format!("t.player = i.player AND t.copy = $2 AND t.game = $1 {in_table}");
        let params: Vec<_> =
            [Int(self.base.0)].into_iter().chain(table.map(|table| Key(table.as_str()))).collect();
        let input = Input::default().ints("player", players.iter().map(|player| player.0));
        let from_base = session
            .lookup(Lookup { select: &columns(), table: "copied_rows", matching, first: "" }, &params, input)
            .await?;
        self.patched(session, from_base, table, |row| players.binary_search(&row.number).is_ok()).await
    }

    pub async fn ranks(
        &self,
        session: &mut Session,
        table: &TableKey,
        mut players: Vec<PlayerNumber>,
    ) -> Result<HashMap<PlayerNumber, u64>> {
        players.sort_unstable();
        let rows = self.rows_of(session, Some(table), &players).await?;
        Ok(rows.into_iter().map(|named| (named.row.number, named.row.rank)).collect())
    }

    /// How many rows a table begins with that are `ahead`.
    pub async fn count_ahead(
        &self,
        session: &mut Session,
        table: &TableKey,
        ahead: impl Fn(&CopiedRow) -> bool,
    ) -> Result<u64> {
        let (mut low, mut high) = (0, self.total(session, table).await?);
        while low < high {
            let middle = low.midpoint(high) + 1;
            if self.rows(session, table, middle..middle + 1).await?.iter().any(|named| ahead(&named.row)) {
                low = middle;
            } else {
                high = middle - 1;
            }
        }
        Ok(low)
    }

    /// The first rows past a place whose rank is another in `other`. With `only_absent`, just those that it lacks.
    pub async fn moved_rows(
        &self,
        session: &mut Session,
        (other, only_absent): (&Self, bool),
        table: &TableKey,
        (after, limit): (u64, u64),
    ) -> Result<Vec<MovedRow>> {
        let (own, theirs) = (self.pieces(session, table).await?, other.pieces(session, table).await?);
        let unmoved =
            if self.base == other.base { own.shared_with(&theirs, !only_absent) } else { Vec::new() };
        let (mut moved, mut next) = (Vec::new(), after.saturating_add(1));
        for skipped in unmoved.into_iter().chain(std::iter::once(own.total() + 1..0)) {
            while next < skipped.start && (moved.len() as u64) < limit {
                let end = skipped.start.min(next + ROWS_A_SEARCH);
                let rows = self.rows(session, table, next..end).await?;
                let ranks =
                    other.ranks(session, table, rows.iter().map(|named| named.row.number).collect()).await?;
                let both = rows
                    .into_iter()
                    .map(|named| MovedRow { other_rank: ranks.get(&named.row.number).copied(), named });
                moved.extend(both.filter(|row| {
                    row.other_rank.is_none_or(|rank| !only_absent && rank != row.named.row.rank)
                }));
                next = end;
            }
            next = next.max(skipped.end);
        }
        moved.truncate(limit as usize);
        Ok(moved)
    }
}
