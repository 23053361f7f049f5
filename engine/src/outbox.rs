//! What the log has to announce, and a subscriber's place in it.

use std::sync::Arc;

use scoregate_ledger::{GameLog, Lease};
use scoregate_model::{
    CaseStatus, Catalog, Decision, Effects, Entry, Event, Millis, News, PeriodEvent, PeriodStep, Player,
    Promotion, Seq, Span,
};
use serde_json::{Value, json};

use crate::base::Result;
use crate::projection::Projections;

const NOTICES_A_PAGE: i64 = 50;

#[derive(Clone, Debug)]
pub struct Notice {
    pub seq: Seq,
    /// The same whenever this notice is sent, and different from that of any other game's.
    pub id: String,
    pub kind: &'static str,
    pub time: Millis,
    pub data: Value,
}

impl Notice {
    pub const KINDS: [&str; 15] = [
        "player.merged",
        "player.unmerged",
        "player.banned",
        "player.unbanned",
        "player.erased",
        "results.voided",
        "results.restored",
        "board.promoted",
        "case.opened",
        "case.decided",
        "case.reopened",
        "period.settled",
        "period.revised",
        "period.finalized",
        "ledger.rewound",
    ];
}

pub struct Outbox {
    log: GameLog,
    projections: Arc<Projections>,
}

impl Outbox {
    pub(crate) fn new(projections: &Arc<Projections>) -> Self {
        Self { log: projections.log.clone(), projections: projections.clone() }
    }

    /// Keeps other gateways from telling a subscriber the same.
    pub fn lease(&self, subscriber: &str, lasts: Span) -> Lease {
        Lease::new(&self.log, format!("subscriber {subscriber}"), lasts)
    }

    /// Ends once the log has moved from where it is at this call.
    pub fn news(&self) -> impl Future<Output = ()> {
        self.projections.feed.rest(self.projections.feed.vouched(), Millis::MAX)
    }

    /// How far a subscriber has been told. A new one begins at `start`.
    pub async fn told(&self, subscriber: &str, start: Seq) -> Result<Seq> {
        let (told, start) =
            (self.log.read().await?.subscriber(subscriber).await?, start.min(self.projections.head()));
        if told.is_none() {
            self.log.move_subscriber(subscriber, start, None).await?;
        }
        Ok(told.unwrap_or(start))
    }

    pub async fn mark_told(&self, subscriber: &str, notice: &Notice) -> Result<()> {
        Ok(self.log.move_subscriber(subscriber, notice.seq, Some(notice.time)).await?)
    }

    /// An entry can have several, which a page never parts.
    pub async fn notices(&self, after: Seq) -> Result<Vec<Notice>> {
        let entries = self.log.read().await?.notices(after, NOTICES_A_PAGE).await?;
        let mut notices = Vec::new();
        for (entry, player) in entries {
            let mut catalog = self.projections.catalog();
            let is_forgotten = match &entry.event {
                Event::Period(event) => catalog.family(event.board).next().is_none(),
                Event::Promotion(promotion) => !catalog.promoted.contains_key(&promotion.layout.to),
                _ => false,
            };
            if is_forgotten {
                catalog = self.log.read().await?.catalog(entry.seq).await?.into();
            }
            let mut told = Vec::from_iter(match &entry.event {
                Event::Period(event) => about_a_period(event, &catalog),
                Event::Promotion(promotion) => {
                    Some(("board.promoted", about_a_promotion(promotion, &catalog)))
                }
                Event::Rewind(rewind) => Some(("ledger.rewound", json!(rewind))),
                _ => about_a_case(&entry, player.as_ref()),
            });
            if let Event::Decision(decision) = &entry.event {
                for news in decision.news() {
                    told.push(self.about_a_player(news, decision, player.as_ref()).await?);
                }
            }
            for (place, (kind, mut data)) in told.into_iter().enumerate() {
                (data["game"], data["seq"]) = (json!(self.projections.name), json!(entry.seq));
                let id = format!("msg_{:08x}_{}_{}", self.log.key().fingerprint(), entry.time.0, entry.seq);
                let id = if place == 0 { id } else { format!("{id}_{place}") };
                notices.push(Notice { seq: entry.seq, id, kind, time: entry.time, data });
            }
        }
        Ok(notices)
    }

    async fn about_a_player(
        &self,
        news: News,
        decision: &Decision,
        player: Option<&Player>,
    ) -> Result<(&'static str, Value)> {
        let mut data = json!({ "player": player, "player_number": decision.player, "by": decision.by, "note": decision.note });
        let (kind, results) = match news {
            News::Banned => {
                data["until"] = json!(decision.effects.status.and_then(|step| step.to.banned_until));
                return Ok(("player.banned", data));
            }
            News::Unbanned => return Ok(("player.unbanned", data)),
            News::Erased => return Ok(("player.erased", data)),
            News::Merged(merging) => {
                let into = self.log.read().await?.players_by_number(&[merging.into]).await?.pop();
                (data["into"], data["into_number"]) = (json!(into.map(|row| row.name)), json!(merging.into));
                return Ok((if merging.is_undo { "player.unmerged" } else { "player.merged" }, data));
            }
            News::Voided => ("results.voided", Vec::from_iter(decision.voided())),
            News::Restored => ("results.restored", Vec::from_iter(decision.restored())),
        };
        let found = self.log.read().await?.results_at(&results).await?;
        data["results"] = found.iter().map(|own| json!({ "seq": own.seq, "id": player.and(own.result.text.as_ref()).map(|text| &text.id) })).collect();
        Ok((kind, data))
    }
}

fn about_a_case(entry: &Entry, player: Option<&Player>) -> Option<(&'static str, Value)> {
    let (case, before, status) = entry.event.case_step()?;
    let mut data = json!({ "case": case, "player": player, "status": status });
    match &entry.event {
        Event::Result(result) => data["findings"] = json!(result.findings),
        Event::Decision(decision) if before.is_none() => {
            let Effects { findings, citations, ring, .. } = &decision.effects;
            let findings =
                findings.iter().take(1).map(|own| &own.1).chain(citations.iter().map(|own| &own.finding));
            data["findings"] = findings.map(|finding| json!(finding)).collect();
            ring.inspect(|ring| data["ring"] = json!(ring));
        }
        Event::Decision(decision) => (data["by"], data["note"]) = (json!(decision.by), json!(decision.note)),
        _ => {}
    }
    let kind = match (before, status) {
        (None, _) => "case.opened",
        (_, CaseStatus::Open) => "case.reopened",
        _ => "case.decided",
    };
    Some((kind, data))
}

fn about_a_promotion(promotion: &Promotion, catalog: &Catalog) -> Value {
    let named = catalog.promoted.get(&promotion.layout.to);
    json!({ "board": named.map(|own| &own.board), "ranking": named.map(|own| &own.ranking), "layout": named.map(|own| &own.layout), "report": promotion.report, "by": promotion.by })
}

fn about_a_period(event: &PeriodEvent, catalog: &Catalog) -> Option<(&'static str, Value)> {
    let board = catalog.family(event.board).next()?;
    let (kind, mut data) = match &event.step {
        PeriodStep::Settled { revision, as_of_seq, checksum } => (
            if *revision == 1 { "period.settled" } else { "period.revised" },
            json!({ "revision": revision, "as_of_seq": as_of_seq, "checksum": checksum }),
        ),
        PeriodStep::Finalized { revision, despite } => {
            ("period.finalized", json!({ "revision": revision, "despite_cases": despite.first }))
        }
        PeriodStep::Cleared => return None,
    };
    (data["board"], data["period"], data["by"]) =
        (json!(board.name), json!(board.period_of(event.period)), json!(event.by));
    Some((kind, data))
}
