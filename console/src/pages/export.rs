//! The queue and the audit trail as CSV.

use axum::http::header;
use axum::response::IntoResponse;
use scoregate_gateway::Role;
use scoregate_model::{CaseId, limits, spreadsheet_text};

use super::queue::Filters;
use crate::frame::{Page, Visitor};

struct Sheet(csv::Writer<Vec<u8>>);

impl Sheet {
    fn new(headings: &[&str]) -> Self {
        // The byte-order mark is how Excel knows that it is UTF-8.
        let mut sheet = Self(
            csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer("\u{feff}".into()),
        );
        sheet.add(headings.iter().map(ToString::to_string));
        sheet
    }

    fn add(&mut self, cells: impl IntoIterator<Item = String>) {
        self.0
            .write_record(cells.into_iter().map(|cell| spreadsheet_text(&cell).into_owned()))
            .expect("every row is as wide as the headings");
    }

    fn download(self, name: &str) -> Page {
        let headers = [
            (header::CONTENT_TYPE, "text/csv; charset=utf-8".into()),
            (header::CONTENT_DISPOSITION, format!("attachment; filename={name}")),
        ];
        Ok((headers, self.0.into_inner().expect("memory takes every write")).into_response())
    }
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub(super) async fn queue(visitor: Visitor) -> Page {
    let (game, mut filter) = (visitor.caller.game(Role::Review)?, visitor.query::<Filters>()?.of(&visitor));
    let mut sheet = Sheet::new(&[
        "case",
        "player",
        "status",
        "rules",
        "results",
        "opened_at",
        "board",
        "rank",
        "risk",
        "ring",
    ]);
    filter.before = Some(CaseId(i64::MAX));
    while filter.before.is_some() {
        let cases = game.desk.queue(&filter, 0, limits::PAGE as u32).await?;
        filter.before = cases.last().map(|case| case.id);
        for case in cases {
            let (board, rank) = case.stake.map(|stake| (stake.board, stake.rank)).unzip();
            let (rules, results) = (Vec::from_iter(case.rules).join(" "), case.result_count.to_string());
            sheet.add([
                case.id.to_string(),
                cell(case.player),
                case.status.name().into(),
                rules,
                results,
                case.opened_at.to_string(),
                cell(board),
                cell(rank.flatten()),
                case.risk.to_string(),
                cell(case.ring),
            ]);
        }
    }
    sheet.download("queue.csv")
}

pub(super) async fn trail(visitor: Visitor) -> Page {
    let (game, mut before) = (visitor.caller.game(Role::Review)?, None);
    let mut sheet =
        Sheet::new(&["entry", "time", "by", "what", "player", "players", "case", "note", "undone_by"]);
    loop {
        let actions = game.desk.trail(None, before, limits::PAGE).await?;
        let Some(last) = actions.last() else { return sheet.download("trail.csv") };
        before = Some(last.seq);
        for done in actions {
            let (seq, time, players) =
                (done.seq.to_string(), done.time.to_string(), done.players.to_string());
            sheet.add([
                seq,
                time,
                cell(done.by),
                done.summary,
                cell(done.player),
                players,
                cell(done.case),
                cell(done.note),
                cell(done.undone_by),
            ]);
        }
    }
}
