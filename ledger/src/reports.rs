//! Diff reports, kept as the JSON that their author wrote.

use scoregate_model::{BoardId, LayoutId, Millis, ReportId};

use crate::sql::Param::{Int, Text};
use crate::sql::Row;
use crate::{LedgerError, Result, Session, Writer};

#[derive(Clone, Debug, PartialEq)]
pub struct StoredReport {
    pub id: ReportId,
    pub board: BoardId,
    pub json: String,
}

fn stored_report(row: &Row) -> Result<StoredReport> {
    Ok(StoredReport { id: ReportId(row.get(0)?), json: row.get(1)?, board: BoardId(row.get(2)?) })
}

impl Writer {
    pub async fn keep_report(
        &mut self,
        board: BoardId,
        layout: LayoutId,
        at: Millis,
        json: &str,
    ) -> Result<ReportId> {
        let sql = "INSERT INTO reports (game, board, layout, created_at, body) VALUES ($1, $2, $3, $4, $5) RETURNING id";
        let row = self.query(sql, &[Int(board.0), Int(layout.0), Int(at.0), Text(json)]).await?.pop();
        row.ok_or_else(|| LedgerError::Corrupt("a report got no id".into()))?.get(0).map(ReportId)
    }

    /// Deletes all but a layout's newest reports and those that are `named`.
    pub async fn trim_reports(
        &mut self,
        board: BoardId,
        layout: LayoutId,
        kept: i64,
        named: &[ReportId],
    ) -> Result<()> {
        let sql = "SELECT id FROM reports WHERE game = $1 AND board = $2 AND layout = $3 ORDER BY id DESC LIMIT 1000 OFFSET $4";
        for row in self.query(sql, &[Int(board.0), Int(layout.0), Int(kept)]).await? {
            let id = ReportId(row.get(0)?);
            if !named.contains(&id) {
                self.query("DELETE FROM reports WHERE id = $2 AND game = $1", &[Int(id.0)]).await?;
            }
        }
        Ok(())
    }

    /// The first few reports after `after` whose JSON holds `text`.
    pub async fn reports_holding(&mut self, text: &str, after: ReportId) -> Result<Vec<StoredReport>> {
        let sql = "SELECT id, body, board FROM reports WHERE id > $3 AND game = $1 AND replace(body, $2, '') <> body ORDER BY id LIMIT 100";
        self.query(sql, &[Text(text), Int(after.0)]).await?.iter().map(stored_report).collect()
    }

    pub async fn rewrite_report(&mut self, id: ReportId, json: &str) -> Result<()> {
        self.query("UPDATE reports SET body = $3 WHERE id = $2 AND game = $1", &[Int(id.0), Text(json)])
            .await
            .map(drop)
    }
}

impl Session {
    pub async fn report(&mut self, board: BoardId, id: ReportId) -> Result<Option<StoredReport>> {
        let sql = "SELECT id, body, board FROM reports WHERE game = $1 AND board = $2 AND id = $3";
        self.query(sql, &[Int(board.0), Int(id.0)]).await?.first().map(stored_report).transpose()
    }

    /// A layout's reports from before `before`, newest first.
    pub async fn reports(
        &mut self,
        board: BoardId,
        layout: LayoutId,
        before: ReportId,
        limit: i64,
    ) -> Result<Vec<StoredReport>> {
        let sql =
            "SELECT id, body, board FROM reports WHERE game = $1 AND board = $2 AND layout = $3 AND id < $4
                   ORDER BY id DESC LIMIT $5";
        self.query(sql, &[Int(board.0), Int(layout.0), Int(before.0), Int(limit)])
            .await?
            .iter()
            .map(stored_report)
            .collect()
    }
}
