//! Runs one SQL text on either database. `$1` is the game, in a statement that has one, and many rows go in at once as a
//! table named `input`: arrays on PostgreSQL, `VALUES` on SQLite.

use scoregate_model::Seq;
use std::borrow::Cow;
use std::convert::identity;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::error::BoxDynError;
use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{
    AssertSqlSafe, Database, Decode, FromRow, PgConnection, Sqlite, SqliteConnection, Transaction, Type,
};
use tokio::sync::{Mutex, OwnedMutexGuard, OwnedSemaphorePermit};

use crate::pool::Lent;
use crate::table_keys::indexable;
use crate::{Ledger, LedgerError, Loan, Result};

/// A connection to one game's part of the ledger.
pub struct Session {
    pub(crate) connection: Connection,
    pub(crate) game: i64,
    turn: Option<(Ledger, OwnedMutexGuard<Kept>)>,
    /// Its place among its game's readers, or among the background's writers.
    pub(crate) share: Option<OwnedSemaphorePermit>,
    /// No entry from here on is sealed, as a writer knows by its lock, or checks in its commit.
    pub(crate) seal_below: Seq,
}

/// The connection of a busy game's last commit. Its server process has the pages that the next one needs.
pub(crate) type Kept = Option<Lent>;

pub(crate) enum Connection {
    /// Made at the first statement, once this process's last such session of the game has ended.
    Deferred(Ledger, Arc<Mutex<Kept>>),
    /// Borrowed for each statement, so that none is held while waiting for a turn.
    Borrowed(Ledger),
    Postgres(Lent),
    Sqlite(PoolConnection<Sqlite>),
    SqliteTransaction(Transaction<'static, Sqlite>),
    Stepped(Box<dyn Loan>),
}

#[derive(Clone, Copy)]
pub(crate) enum Param<'a> {
    Int(i64),
    MaybeInt(Option<i64>),
    Text(&'a str),
    /// A table's key, or a segment's.
    Key(&'a str),
    Bytes(&'a [u8]),
}

enum Column {
    Ints(Vec<Option<i64>>),
    Texts(Vec<Option<String>>),
    Keys(Vec<String>),
    Blobs(Vec<Option<Vec<u8>>>),
}

/// The rows of `input`, a column at a time.
#[derive(Default)]
pub(crate) struct Input {
    names: Vec<&'static str>,
    columns: Vec<Column>,
    rows: usize,
}

impl Input {
    pub(crate) fn ints(self, name: &'static str, values: impl Iterator<Item: Into<Option<i64>>>) -> Self {
        let values: Vec<_> = values.map(Into::into).collect();
        self.with(name, values.len(), Column::Ints(values))
    }

    pub(crate) fn texts<'a>(
        self,
        name: &'static str,
        values: impl Iterator<Item: Into<Option<&'a str>>>,
    ) -> Self {
        let values: Vec<_> = values.map(|value| value.into().map(String::from)).collect();
        self.with(name, values.len(), Column::Texts(values))
    }

    pub(crate) fn keys<'a>(self, name: &'static str, values: impl Iterator<Item = &'a str>) -> Self {
        let values: Vec<_> = values.map(String::from).collect();
        self.with(name, values.len(), Column::Keys(values))
    }

    pub(crate) fn blobs(
        self,
        name: &'static str,
        values: impl Iterator<Item: Into<Option<Vec<u8>>>>,
    ) -> Self {
        let values: Vec<_> = values.map(Into::into).collect();
        self.with(name, values.len(), Column::Blobs(values))
    }

    fn with(mut self, name: &'static str, rows: usize, column: Column) -> Self {
        self.names.push(name);
        self.columns.push(column);
        self.rows = rows;
        self
    }
}

/// Puts every input row into the columns of the same names.
pub(crate) struct Insert {
    pub(crate) table: &'static str,
    pub(crate) input: Input,
    pub(crate) on_conflict: &'static str,
}

/// For each row `i` of the input, the rows `t` of a table that match it.
pub(crate) struct Lookup<'a> {
    pub(crate) select: &'a str,
    pub(crate) table: &'a str,
    pub(crate) matching: &'a str,
    /// `ORDER BY … LIMIT …` for each input row, or empty.
    pub(crate) first: &'a str,
}

impl Session {
    pub(crate) fn new(connection: Connection, game: i64) -> Self {
        Self { connection, game, turn: None, share: None, seal_below: Seq(i64::MAX) }
    }

    pub(crate) async fn connect(&mut self) -> Result<()> {
        if let Connection::Deferred(ledger, turn) = &self.connection {
            let (ledger, mut turn) = (ledger.clone(), turn.clone().lock_owned().await);
            self.connection = match turn.take().filter(Lent::is_trusted) {
                Some(kept) => Connection::Postgres(kept),
                None => ledger.writer().await?,
            };
            self.turn = Some((ledger, turn));
        }
        Ok(())
    }

    /// Whether its first statement would have to wait for its turn.
    pub(crate) fn would_wait(&self) -> bool {
        matches!(&self.connection, Connection::Deferred(_, turn) if turn.try_lock().is_err())
    }

    pub(crate) fn is_postgres(&self) -> bool {
        match &self.connection {
            Connection::Deferred(ledger, _) | Connection::Borrowed(ledger) => ledger.is_postgres(),
            other => matches!(other, Connection::Postgres(_)),
        }
    }

    /// `params` are `$2` onwards.
    pub(crate) async fn query<T: Columns>(&mut self, sql: &str, params: &[Param<'_>]) -> Result<Vec<T>> {
        self.run(sql, params, &Input::default()).await
    }

    pub(crate) async fn column<T>(&mut self, sql: &str, params: &[Param<'_>]) -> Result<Vec<T>>
    where
        (T,): Columns,
    {
        Ok(self.query(sql, params).await?.into_iter().map(|(value,)| value).collect())
    }

    /// True if it returned a row.
    pub(crate) async fn execute(&mut self, sql: &str, params: &[Param<'_>]) -> Result<bool> {
        Ok(!self.query::<()>(sql, params).await?.is_empty())
    }

    pub(crate) async fn commit_one(mut self, sql: &str, params: &[Param<'_>]) -> Result<bool> {
        let has_row = self.execute(sql, params).await?;
        self.commit().await.map(|()| has_row)
    }

    pub(crate) async fn query_each<T: Columns>(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        input: Input,
    ) -> Result<Vec<T>> {
        if input.rows == 0 { Ok(Vec::new()) } else { self.run(sql, params, &input).await }
    }

    /// Written so that neither planner can do anything but probe an index once for each input row.
    pub(crate) async fn lookup<T: Columns>(
        &mut self,
        lookup: Lookup<'_>,
        params: &[Param<'_>],
        input: Input,
    ) -> Result<Vec<T>> {
        self.lookup_from("input i", lookup, params, input).await
    }

    /// As [`Self::lookup`], for each row of a join of the input.
    pub(crate) async fn lookup_from<T: Columns>(
        &mut self,
        rows: &str,
        lookup: Lookup<'_>,
        params: &[Param<'_>],
        input: Input,
    ) -> Result<Vec<T>> {
        let Lookup { select, table, matching, first } = lookup;
        let matches = format!("FROM {table} t WHERE {matching} {first}");
        let join = match (self.is_postgres(), first) {
            (true, _) => format!("LATERAL (SELECT * {matches} OFFSET 0) t"),
            (false, "") => format!("{table} t WHERE {matching}"),
            (false, _) => format!("{table} t WHERE t.rowid IN (SELECT t.rowid {matches})"),
        };
        self.query_each(&format!("SELECT {select} FROM {rows} CROSS JOIN {join}"), params, input).await
    }

    /// Deletes the rows that have an input row's values, by probing an index as [`Self::lookup`] does.
    pub(crate) async fn delete_each(&mut self, table: &str, input: Input) -> Result<()> {
        let names = input.names.join(", ");
        let found = if self.is_postgres() {
            let matching: String =
                input.names.iter().map(|name| format!(" AND t.{name} = i.{name}")).collect();
            let found =
                format!("SELECT t.ctid AS place FROM {table} t WHERE t.game = $1 {matching} OFFSET 0");
            format!("ctid = ANY (ARRAY (SELECT place FROM input i CROSS JOIN LATERAL ({found}) t))")
        } else {
            format!("game = $1 AND ({names}) IN (SELECT {names} FROM input)")
        };
        self.query_each::<()>(&format!("DELETE FROM {table} WHERE {found}"), &[], input).await.map(drop)
    }

    /// For a transaction that is abandoned if this fails, since some of the rows may then have gone in.
    pub(crate) async fn insert(&mut self, Insert { table, input, on_conflict }: Insert) -> Result<()> {
        let names = input.names.join(", ");
        // To be able to take back one statement, SQLite would copy each page that it changes to a file.
        let insert = if self.is_postgres() { "INSERT" } else { "INSERT OR FAIL" };
        // SQLite needs the WHERE to tell ON CONFLICT from a join's ON.
        let sql = format!(
            "{insert} INTO {table} (game, {names}) SELECT $1, {names} FROM input WHERE true {on_conflict}"
        );
        self.query_each::<()>(&sql, &[], input).await.map(drop)
    }

    /// Makes the inserts only if `guard`, which returns the game's `id`, returns it. On PostgreSQL
    /// this is one statement, so it is atomic and takes one round trip even outside a transaction.
    pub(crate) async fn insert_if(
        &mut self,
        guard: &str,
        params: &[Param<'_>],
        inserts: Vec<Insert>,
    ) -> Result<bool> {
        if !self.is_postgres() {
            if !self.execute(guard, params).await? {
                return Ok(false);
            }
            for insert in inserts {
                self.insert(insert).await?;
            }
            return Ok(true);
        }
        let (mut sql, mut arrays) = (format!("WITH guard AS ({guard})"), Input::default());
        for (place, Insert { table, input, on_conflict }) in
            inserts.into_iter().enumerate().filter(|(_, insert)| insert.input.rows > 0)
        {
            let (names, values) =
                (input.names.join(", "), unnested(1 + params.len() + arrays.columns.len(), &input));
            sql += &format!(
                ", new_{table}_{place} AS (INSERT INTO {table} (game, {names}) SELECT id, {values} FROM guard {on_conflict})"
            );
            arrays.columns.extend(input.columns);
        }
        Ok(!self.run::<()>(&(sql + " SELECT id FROM guard"), params, &arrays).await?.is_empty())
    }

    pub async fn commit(self) -> Result<()> {
        match self.connection {
            Connection::SqliteTransaction(transaction) => transaction.commit().await?,
            Connection::Postgres(mut connection) => {
                connection.commit().await?;
                if let Some((_, mut turn)) = self.turn.filter(|(ledger, _)| ledger.has_writers_to_spare()) {
                    *turn = Some(connection);
                }
            }
            Connection::Stepped(loan) => loan.commit().await?,
            Connection::Sqlite(_) | Connection::Deferred(..) | Connection::Borrowed(_) => {}
        }
        Ok(())
    }

    async fn run<T: Columns>(&mut self, sql: &str, params: &[Param<'_>], input: &Input) -> Result<Vec<T>> {
        let params = [&[Param::Int(self.game)], params].concat();
        self.connect().await?;
        let mut borrowed = match &self.connection {
            Connection::Borrowed(ledger) => Some(ledger.writer().await?),
            _ => None,
        };
        match borrowed.as_mut().unwrap_or(&mut self.connection) {
            Connection::Deferred(..) | Connection::Borrowed(_) => unreachable!("it has just been connected"),
            Connection::Postgres(lent) => {
                parse(lent.run(|connection| on_postgres(connection, sql, &params, input)).await?)
            }
            Connection::Sqlite(connection) => parse(on_sqlite(connection, sql, &params, input).await?),
            Connection::SqliteTransaction(connection) => {
                parse(on_sqlite(connection, sql, &params, input).await?)
            }
            Connection::Stepped(loan) => {
                parse(futures_executor::block_on(on_sqlite(loan.turn(sql).await?, sql, &params, input))?)
            }
        }
    }
}

/// The text is made of this crate's literals only; every value is bound.
macro_rules! bound {
    ($sql:expr, $params:expr, $key:expr) => {
        $params.iter().fold(sqlx::query(AssertSqlSafe($sql)), |query, param| match *param {
            Param::Int(value) => query.bind(value),
            Param::MaybeInt(value) => query.bind(value),
            Param::Text(value) => query.bind(value),
            Param::Key(value) => query.bind($key(value)),
            Param::Bytes(value) => query.bind(value),
        })
    };
}

/// The input's columns, as arrays that are bound after so many other values.
fn unnested(bound_before: usize, input: &Input) -> String {
    (1..=input.columns.len()).map(|n| format!("unnest(${})", bound_before + n)).collect::<Vec<_>>().join(", ")
}

async fn on_postgres(
    connection: &mut PgConnection,
    sql: &str,
    params: &[Param<'_>],
    input: &Input,
) -> Result<Vec<PgRow>> {
    let sql = if input.names.is_empty() {
        sql.to_owned()
    } else {
        format!("WITH input ({}) AS (SELECT {}) {sql}", input.names.join(", "), unnested(params.len(), input))
    };
    let query = input.columns.iter().fold(bound!(sql, params, indexable), |query, column| match column {
        Column::Ints(values) => query.bind(values),
        Column::Texts(values) => query.bind(values),
        Column::Keys(values) => {
            query.bind(values.iter().map(|key| indexable(key)).collect::<Vec<Cow<'_, str>>>())
        }
        Column::Blobs(values) => query.bind(values),
    });
    Ok(query.fetch_all(connection).await?)
}

async fn on_sqlite(
    connection: &mut SqliteConnection,
    sql: &str,
    params: &[Param<'_>],
    input: &Input,
) -> Result<Vec<SqliteRow>> {
    const ROWS_A_STATEMENT_MAX: usize = 256;
    if input.columns.is_empty() {
        return Ok(bound!(sql, params, identity).fetch_all(connection).await?);
    }
    // sqlx gives each `?` the next argument, so `unused` steps over those that `$n` refers to.
    let unused = vec!["?"; params.len()].join(",");
    let row = format!("({})", vec!["?"; input.columns.len()].join(","));
    let names = input.names.join(", ");
    let (mut done, mut output) = (0, Vec::new());
    while done < input.rows {
        // Powers of two keep the number of distinct prepared statements small.
        let count = 1 << (input.rows - done).min(ROWS_A_STATEMENT_MAX).ilog2();
        let values = vec![row.as_str(); count].join(",");
        let mut query = bound!(
            format!("WITH unused AS (SELECT {unused}), input ({names}) AS (VALUES {values}) {sql}"),
            params,
            identity
        );
        for index in done..done + count {
            query = input.columns.iter().fold(query, |query, column| match column {
                Column::Ints(values) => query.bind(values[index]),
                Column::Texts(values) => query.bind(values[index].as_deref()),
                Column::Keys(values) => query.bind(values[index].as_str()),
                Column::Blobs(values) => query.bind(values[index].as_deref()),
            });
        }
        output.extend(query.fetch_all(&mut *connection).await?);
        done += count;
    }
    Ok(output)
}

/// What a row of either database can be read as.
pub(crate) trait Columns: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow> {}

impl<T: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow>> Columns for T {}

fn parse<R: sqlx::Row, T: for<'r> FromRow<'r, R>>(rows: Vec<R>) -> Result<Vec<T>> {
    rows.iter().map(|row| T::from_row(row).map_err(LedgerError::corrupt)).collect()
}

/// A column that holds MessagePack.
pub(crate) struct Packed<T>(pub(crate) T);

impl<D: Database, T> Type<D> for Packed<T>
where
    Vec<u8>: Type<D>,
{
    fn type_info() -> D::TypeInfo {
        Vec::<u8>::type_info()
    }
}

impl<'r, D: Database, T: DeserializeOwned> Decode<'r, D> for Packed<T>
where
    &'r [u8]: Decode<'r, D>,
{
    fn decode(value: D::ValueRef<'r>) -> Result<Self, BoxDynError> {
        Ok(Self(rmp_serde::from_slice(Decode::<D>::decode(value)?)?))
    }
}

/// MessagePack with field names, so that a type can gain fields.
pub(crate) fn pack(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(value).expect("the model's types always serialize")
}

/// MessagePack without names, for derived rows that are written often. Fields can be added last.
pub(crate) fn pack_tightly(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(value).expect("the model's types always serialize")
}
