//! The review queue.

use scoregate_model::{Case, CaseId, CaseStatus};

use crate::sql::Param::{Int, Text};
use crate::sql::{Input, Insert, Lookup, pack};
use crate::{Result, Session};

pub(crate) fn insert(cases: &[Case]) -> Insert {
    let input = Input::default()
        .ints("id", cases.iter().map(|case| case.id.0))
        .texts("status", cases.iter().map(|case| case.status.name()))
        .blobs("body", cases.iter().map(pack));
    let replace = "ON CONFLICT (id, game) DO UPDATE SET status = excluded.status, body = excluded.body";
    Insert { table: "cases", input, on_conflict: replace }
}

impl Session {
    pub async fn cases_by_id(&mut self, ids: &[CaseId]) -> Result<Vec<Case>> {
        let lookup =
            Lookup { select: "t.body", table: "cases", matching: "t.id = i.id AND t.game = $1", first: "" };
        let rows = self.lookup(lookup, &[], Input::default().ints("id", ids.iter().map(|id| id.0))).await?;
        rows.iter().map(|row| row.unpack(0)).collect()
    }

    /// A page of cases, oldest first.
    pub async fn cases(
        &mut self,
        status: Option<CaseStatus>,
        after: CaseId,
        limit: i64,
    ) -> Result<Vec<Case>> {
        let mut params = vec![Int(after.0), Int(limit)];
        params.extend(status.map(|status| Text(status.name())));
        let filter = if status.is_some() { "AND status = $4" } else { "" };
        let sql = format!("SELECT body FROM cases WHERE game = $1 AND id > $2 {filter} ORDER BY id LIMIT $3");
        self.query(&sql, &params).await?.iter().map(|row| row.unpack(0)).collect()
    }
}
