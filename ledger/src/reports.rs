//! Diff reports, kept as the JSON that their author wrote.

use scoregate_model::{FamilyId, LayoutId, Millis, ReportId};

use crate::sql::Param::{Int, Text};
use crate::{LedgerError, Result, Session, Writer};

#[derive(Clone, Debug, PartialEq, sqlx::FromRow)]
pub struct StoredReport {
    pub id: ReportId,
    pub board: FamilyId,
    pub json: String,
}

impl Writer {
    pub async fn keep_report(
        &mut self,
        board: FamilyId,
        layout: LayoutId,
        at: Millis,
        json: &str,
    ) -> Result<ReportId> {
        let sql = "INSERT INTO reports (game, board, layout, created_at, body) VALUES ($1, $2, $3, $4, $5) RETURNING id";
        let id = self.column(sql, &[Int(board.0), Int(layout.0), Int(at.0), Text(json)]).await?.pop();
        id.ok_or_else(|| LedgerError::corrupt("a report got no id"))
    }

    /// Deletes all but a layout's newest reports and those that are `named`.
    pub async fn trim_reports(
        &mut self,
        board: FamilyId,
        layout: LayoutId,
        kept: i64,
        named: &[ReportId],
    ) -> Result<()> {
        let sql = "SELECT id FROM reports WHERE game = $1 AND board = $2 AND layout = $3 ORDER BY id DESC LIMIT 1000 OFFSET $4";
        for id in self.column(sql, &[Int(board.0), Int(layout.0), Int(kept)]).await? {
            if !named.contains(&id) {
                self.execute("DELETE FROM reports WHERE id = $2 AND game = $1", &[Int(id.0)]).await?;
            }
        }
        Ok(())
    }

    /// The first few reports after `after` whose JSON holds `text`.
    pub async fn reports_holding(&mut self, text: &str, after: ReportId) -> Result<Vec<StoredReport>> {
        let sql = "SELECT id, body AS json, board FROM reports WHERE id > $3 AND game = $1 AND replace(body, $2, '') <> body ORDER BY id LIMIT 100";
        self.query(sql, &[Text(text), Int(after.0)]).await
    }

    pub async fn rewrite_report(&mut self, id: ReportId, json: &str) -> Result<()> {
        let sql = "UPDATE reports SET body = $3 WHERE id = $2 AND game = $1";
        self.execute(sql, &[Int(id.0), Text(json)]).await.map(drop)
    }
}

impl Session {
    pub async fn report(&mut self, board: FamilyId, id: ReportId) -> Result<Option<StoredReport>> {
        let sql = "SELECT id, body AS json, board FROM reports WHERE game = $1 AND board = $2 AND id = $3";
        Ok(self.query(sql, &[Int(board.0), Int(id.0)]).await?.pop())
    }

    /// A layout's reports from before `before`, newest first.
    pub async fn reports(
        &mut self,
        board: FamilyId,
        layout: LayoutId,
        before: ReportId,
        limit: i64,
    ) -> Result<Vec<StoredReport>> {
        let sql =
            "SELECT id, body AS json, board FROM reports WHERE game = $1 AND board = $2 AND layout = $3 AND id < $4
                   ORDER BY id DESC LIMIT $5";
        self.query(sql, &[Int(board.0), Int(layout.0), Int(before.0), Int(limit)]).await
    }
}
