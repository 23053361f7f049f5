//! The queue and the audit trail: as workbooks for people, and as CSV for programs.

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use scoregate_gateway::{Problem, Role};
use scoregate_model::{CaseId, limits};

use super::queue::Filters;
use crate::frame::{Page, Visitor};
use crate::workbook::{Cell, Workbook};

fn csv<const N: usize>(headings: [&str; N], rows: Vec<[Cell; N]>) -> std::io::Result<Vec<u8>> {
    // The byte-order mark is how Excel knows that it is UTF-8.
    let mut csv =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::from("\u{feff}"));
    csv.write_record(headings)?;
    rows.into_iter().try_for_each(|row| csv.write_record(row.map(Cell::into_csv)))?;
    csv.into_inner().map_err(|error| error.into_error())
}

fn workbook<const N: usize>(headings: [&str; N], rows: Vec<[Cell; N]>) -> std::io::Result<Vec<u8>> {
    let (mut book, mut bytes) = (Workbook::new(headings.map(String::from).into())?, Vec::new());
    rows.into_iter().try_for_each(|row| book.add(row))?;
    book.finish(&mut bytes).map(|()| bytes)
}

/// In the format that the path's ending names.
fn download<const N: usize>(visitor: &Visitor, headings: [&str; N], rows: Vec<[Cell; N]>) -> Page {
    let name = visitor.uri.path().rsplit('/').next().unwrap_or_default();
    let (kind, bytes) = match name.ends_with(".csv") {
        true => ("text/csv; charset=utf-8", csv(headings, rows)),
        false => {
            ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", workbook(headings, rows))
        }
    };
    let bytes = bytes.map_err(|error| {
        Problem::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "not_written",
            format!("{name} cannot be written: {error}"),
        )
    })?;
    let headers = [
        (header::CONTENT_TYPE, kind.into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename={name}")),
    ];
    Ok((headers, bytes).into_response())
}

pub(super) async fn queue(visitor: Visitor) -> Page {
    let (game, mut filter) = (visitor.caller.game(Role::Review)?, visitor.query::<Filters>()?.of(&visitor));
    let mut rows = Vec::new();
    filter.before = Some(CaseId(i64::MAX));
    while filter.before.is_some() {
        let cases = game.desk.queue(&filter, 0, limits::PAGE as u32).await?;
        filter.before = cases.last().map(|case| case.id);
        rows.extend(cases.into_iter().map(|case| {
            let (board, rank) = case.stake.map(|stake| (stake.board, stake.rank)).unzip();
            [
                Cell::Number(case.id.0),
                Cell::text(case.player),
                Cell::Text(case.status.name().into()),
                Cell::Text(Vec::from_iter(case.rules).join(" ")),
                Cell::number(Some(case.result_count)),
                Cell::Text(case.opened_at.to_string()),
                Cell::text(board),
                Cell::number(rank.flatten()),
                Cell::Number(case.risk.into()),
                Cell::number(case.ring.map(|ring| ring.0)),
            ]
        }));
    }
    download(
        &visitor,
        ["case", "player", "status", "rules", "results", "opened_at", "board", "rank", "risk", "ring"],
        rows,
    )
}

pub(super) async fn trail(visitor: Visitor) -> Page {
    let (game, mut before, mut rows) = (visitor.caller.game(Role::Review)?, None, Vec::new());
    loop {
        let actions = game.desk.trail(None, before, limits::PAGE).await?;
        let Some(last) = actions.last() else { break };
        before = Some(last.seq);
        rows.extend(actions.into_iter().map(|done| {
            [
                Cell::Number(done.seq.0),
                Cell::Text(done.time.to_string()),
                Cell::text(done.by),
                Cell::Text(done.summary),
                Cell::text(done.player),
                Cell::number(Some(done.players)),
                Cell::number(done.case.map(|case| case.0)),
                Cell::text(done.note),
                Cell::number(done.undone_by.map(|undo| undo.0)),
                Cell::text(done.filter),
            ]
        }));
    }
    download(
        &visitor,
        ["entry", "time", "by", "what", "player", "players", "case", "note", "undone_by", "filter"],
        rows,
    )
}
