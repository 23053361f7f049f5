//! Stops a gateway in the middle of a chosen statement to PostgreSQL.

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio::runtime::Runtime;

use super::{Site, wait_until};

/// The write goes on once this is dropped.
pub(crate) struct Trap {
    holder: PgConnection,
    runtime: Runtime,
}

impl Trap {
    /// `write` is such as `INSERT ON log`, and `condition` is about the row `NEW`.
    pub(crate) fn set(site: &Site, write: &str, condition: &str) -> Self {
        let script = format!(
            "SELECT pg_advisory_lock(7);
            CREATE OR REPLACE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN NEW; END';
            CREATE OR REPLACE TRIGGER trap BEFORE {write} FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION stall()"
        );
        Self::holding(site, script)
    }

    /// Stops even reads of a table.
    pub(crate) fn lock(site: &Site, table: &str) -> Self {
        Self::holding(site, format!("BEGIN; LOCK TABLE {table}"))
    }

    fn holding(site: &Site, script: String) -> Self {
        let runtime = Runtime::new().unwrap();
        let mut holder = runtime.block_on(PgConnection::connect(&site.ledger)).unwrap();
        runtime.block_on(sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut holder)).unwrap();
        Self { holder, runtime }
    }

    pub(crate) fn wait_for_catch(&mut self) {
        let waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
        wait_until("the write is reached", || {
            self.runtime.block_on(sqlx::query_scalar::<_, i64>(waiting).fetch_one(&mut self.holder)).unwrap()
                > 0
        });
    }
}
