//! The log as other programs read it. docs/log.md describes each line, so a member may be added and none changed.

use foldhash::HashMap;
use itertools::Itertools;
use scoregate_model::{
    Catalog, Decision, DecisionKind, Entry, Event, Exempt, FamilyId, PeriodStep, Player, RecordedResult, Seq,
    TableKey,
};
use serde_json::{Value, json};

use super::ReviewDesk;
use crate::base::{EngineError, Result};
use crate::players::player_named;

const ENTRIES_A_PAGE: i64 = 2_000;

fn joined(mut line: Value, more: Value) -> Value {
    if let (Some(line), Value::Object(more)) = (line.as_object_mut(), more) {
        line.extend(more);
    }
    line
}

/// An erased player's text may not all be wiped yet, and is left out here.
fn result_line(result: &RecordedResult, is_erased: bool) -> Value {
    let text = result.text.as_ref().filter(|_| !is_erased);
    let links = text.map(|text| {
        text.links
            .iter()
            .map(|(kind, hash)| (kind.to_string(), json!(hash.hex())))
            .collect::<serde_json::Map<_, _>>()
    });
    json!({
        "id": text.map(|text| &text.id), "match": text.map(|text| &text.game_match), "team": text.map(|text| &text.team),
        "tags": text.map(|text| &text.tags), "replaces": text.map(|text| &text.replaces), "link_hashes": links,
        "device_hash": text.and(result.device).map(|device| device.hex()), "account_created_at": text.and(result.account_created_at),
        "at": result.at, "stats": result.stats, "duration_ms": result.duration_ms, "outcome": result.outcome, "version": result.version,
        "counts_for": result.player, "key": result.key, "backfill": result.backfill, "verdict": result.verdict, "findings": result.findings, "case": result.case,
        "late": result.late, "unsegmented": result.unsegmented, "listed": result.status.listed(),
    })
}

fn decision_line(Decision { kind, player, by, note, filter, effects, part_of }: &Decision) -> Value {
    let (name, more) = match *kind {
        DecisionKind::Case(ruling) => ("case", json!({ "ruling": ruling })),
        DecisionKind::Undo(seq) => ("undo", json!({ "undoes": seq })),
        DecisionKind::Ban { until } | DecisionKind::InheritedBan { until } => {
            ("ban", json!({ "until": until }))
        }
        DecisionKind::Unban => ("unban", Value::Null),
        DecisionKind::EndProbation => ("end_probation", Value::Null),
        DecisionKind::Void => ("void", Value::Null),
        DecisionKind::Restore => ("restore", Value::Null),
        DecisionKind::Expiry => ("expiry", Value::Null),
        DecisionKind::Erasure => ("erasure", Value::Null),
        DecisionKind::Replacement => ("replacement", Value::Null),
        DecisionKind::Referral { .. } => ("referral", Value::Null),
        DecisionKind::Detection { .. } => ("detection", Value::Null),
        DecisionKind::Merge => ("merge", Value::Null),
        DecisionKind::Repair => ("repair", Value::Null),
    };
    let results =
        effects.results.iter().map(|(seq, step)| json!({ "seq": seq, "from": step.from, "to": step.to }));
    let findings =
        effects.findings.iter().map(|own| &own.1).chain(effects.citations.iter().map(|own| &own.finding));
    let line = json!({
        "kind": name, "by": by, "note": note, "filter": filter, "part_of": part_of, "results": results.collect_vec(), "findings": findings.collect_vec(),
        "excused": effects.excused, "unexcused": effects.unexcused, "listed": effects.status.map(|step| step.to.listed()),
        "counts_for": effects.merging.filter(|own| own.from == *player).map(|own| if own.is_undo { own.from } else { own.into }),
    "case": effects.case.map(|step| step.0).or(kind.referred_to()),
    });
    joined(line, more)
}

fn line(Entry { seq, time, event }: &Entry, player: Option<&Player>, catalog: &Catalog) -> Value {
    let board = |family: FamilyId| catalog.family(family).next().map(|board| &board.name);
    let (kind, own) = match event {
        Event::Result(result) => ("result", result_line(result, player.is_none())),
        Event::Decision(decision) => ("decision", decision_line(decision)),
        Event::Definition(change) => (
            "definition",
            json!({ "by": change.by, "changes": change.changes, "definition": change.definition }),
        ),
        Event::Promotion(own) => {
            let named = catalog.promoted.get(&own.layout.to);
            let layout = named.filter(|_| own.ranking.is_none()).map(|named| &named.layout);
            (
                "promotion",
                json!({ "by": own.by, "board": named.map(|named| &named.board), "ranking": own.ranking, "layout": layout, "report": own.report }),
            )
        }
        Event::Opening(own) => (
            "opening",
            json!({ "by": own.by, "board": board(own.board), "period": own.period, "score": own.score, "achieved_at": own.achieved_at, "through": own.through }),
        ),
        Event::Period(own) => {
            let step = match &own.step {
                PeriodStep::Settled { revision, as_of_seq, checksum } => {
                    json!({ "kind": "settled", "revision": revision, "as_of_seq": as_of_seq, "checksum": checksum })
                }
                PeriodStep::Finalized { revision, .. } => {
                    json!({ "kind": "finalized", "revision": revision })
                }
                PeriodStep::Cleared => json!({ "kind": "cleared" }),
            };
            (
                "period",
                joined(
                    step,
                    json!({ "by": own.by, "note": own.note, "board": board(own.board), "period": own.period }),
                ),
            )
        }
        Event::Exemption(own) => {
            let device = if let Exempt::Device(device) = own.exempt { Some(device.hex()) } else { None };
            (
                "exemption",
                json!({ "by": own.by, "note": own.note, "device_hash": device, "rules": own.rules, "until": own.until }),
            )
        }
        Event::Rewind(rewind) => ("rewind", json!(rewind)),
        Event::Placing(late) => {
            let name = catalog
                .board_by_id(late.placing.places)
                .filter(|own| *seq > own.filled_from)
                .map(|own| &own.name);
            (
                "placing",
                json!({ "board": name, "period": late.placing.period, "bucket": late.placing.bucket, "result": late.result }),
            )
        }
        Event::Regrouping(own) => ("regrouping", json!({ "by": own.by })),
    };
    let whose = event.filed_under().map(|number| json!({ "player": player, "player_number": number }));
    joined(joined(json!({ "seq": seq, "time": time, "type": kind }), whose.unwrap_or_default()), own)
}

async fn lines(
    session: &mut scoregate_ledger::Session,
    entries: &[Entry],
    catalog: &Catalog,
) -> Result<Vec<Value>> {
    let numbers = entries.iter().filter_map(|entry| entry.event.filed_under()).unique().collect_vec();
    let names: HashMap<_, _> =
        session.players_by_number(&numbers).await?.into_iter().map(|row| (row.number, row.name)).collect();
    Ok(entries
        .iter()
        .map(|entry| line(entry, entry.event.filed_under().and_then(|number| names.get(&number)), catalog))
        .collect())
}

impl ReviewDesk {
    /// The log's last entry, whichever gateway wrote it.
    pub async fn last_entry(&self) -> Result<Seq> {
        Ok(self.projections.learn_head().await?.position.seq)
    }

    /// The first of the entries in (`after`, `through`], one to a line.
    pub async fn log_lines(&self, after: Seq, through: Seq) -> Result<Vec<Value>> {
        let (catalog, mut session) = (self.projections.catalog(), self.log.read().await?);
        let entries = session.entries(after, ENTRIES_A_PAGE.min(through.0 - after.0)).await?;
        lines(&mut session, &entries, &catalog).await
    }

    /// All that is held on one player. It names nobody else.
    pub async fn export_player(&self, name: &Player) -> Result<Value> {
        let (catalog, mut session) =
            (self.projections.fresh_view().await?.catalog.clone(), self.log.read_steadily().await?);
        let as_of_seq = session.head().await?.position.seq;
        let profile = session.profiles(&[self.log.key().player(name)]).await?.pop().flatten();
        let row = match (
            player_named(&mut session, name).await,
            profile.and_then(|json| serde_json::from_str::<Value>(&json).ok()),
        ) {
            (Err(EngineError::Unknown { .. }), Some(profile)) => {
                return Ok(
                    json!({ "player": name, "as_of_seq": as_of_seq, "profiles": { name.as_str(): profile }, "entries": [] }),
                );
            }
            (row, _) => row?,
        };
        let (name, senders) = (&row.name, row.senders().collect_vec());
        let entries = session.entries_of(&senders).await?.into_iter().map(|(entry, _)| entry).collect_vec();
        let (entries, mut profiles) =
            (lines(&mut session, &entries, &catalog).await?, serde_json::Map::new());
        for own in session.players_by_number(&senders).await? {
            let profile = session.profiles(&[self.log.key().player(&own.name)]).await?.pop().flatten();
            profiles.extend(
                profile.and_then(|json| Some((own.name.to_string(), serde_json::from_str(&json).ok()?))),
            );
        }
        let (tallies, cases) =
            (session.all_tallies(&catalog, &[row.number]).await?, session.cases_of(&senders).await?);
        drop(session);
        let rows = tallies.iter().filter_map(|own| {
            Some((
                catalog
                    .board_by_id(own.board)
                    .filter(|board| board.is_tallied() && board.decides(own.table.period()))?,
                own,
            ))
        });
        let (rows, mut settled) = (rows.collect_vec(), Vec::new());
        let periods = rows
            .iter()
            .filter(|(board, _)| board.is_of_players())
            .filter_map(|(board, own)| Some((&board.name, own.table.period()?)))
            .unique()
            .collect_vec();
        for (board, start) in periods {
            let Some(won) = self.settlements.settled_places(board, Some(start.to_string()), name).await?
            else {
                continue;
            };
            settled.extend(won.entries.iter().map(|(own, total)| {
                json!({ "board": board, "period": start, "revision": won.about.revision, "tags": own.tags, "rank": own.rank, "total": total, "score": own.standing.score })
            }));
        }
        let tags = |board: &scoregate_model::Board, table: &TableKey| {
            let names = board
                .ranking
                .segment_by
                .iter()
                .filter(|_| table.segment_values().len() > usize::from(board.is_of_groups()));
            names
                .chain(&board.ranking.group_by)
                .cloned()
                .zip(table.segment_values())
                .collect::<std::collections::BTreeMap<_, _>>()
        };
        let standings = rows.iter().filter_map(|(board, own)| {
            Some(json!({ "board": board.name, "period": own.table.period(), "tags": tags(board, &own.table), "score": own.tally.as_ref()?.standing().score, "listed": own.listed }))
        });
        let standings = standings.collect_vec();
        Ok(json!({
            "player": name, "player_number": row.number, "as_of_seq": as_of_seq, "first_seen": row.state.first_seen, "status": row.state.status,
            "risk": self.risk(name).await?, "cases": self.summaries(cases), "standings": standings, "settled": settled,
            "profiles": profiles, "entries": entries,
        }))
    }
}
