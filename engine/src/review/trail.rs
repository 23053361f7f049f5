//! Who did what, when and why.

use schemars::JsonSchema;
use scoregate_ledger::StoredAction;
use scoregate_model::{
    CaseId, Catalog, Decision, DecisionKind, Event, Exempt, Exemption, Millis, PeriodStep, Player, Ruling,
    Seq, TableKey, limits,
};
use serde::Serialize;

use super::ReviewDesk;
use crate::base::{EngineError, Kind, Result, within};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ActionView {
    pub seq: Seq,
    pub time: Millis,
    pub by: Option<String>,
    /// What was done, in words that hold nobody's name.
    pub summary: String,
    /// The first of them, where `players` is more than one.
    pub player: Option<Player>,
    pub players: u64,
    pub case: Option<CaseId>,
    pub note: Option<String>,
    pub undone_by: Option<Seq>,
    pub can_be_undone: bool,
}

fn decided(decision: &Decision, is_bulk: bool) -> String {
    let results = match decision.effects.results.len() {
        _ if is_bulk => "results".into(),
        1 => "a result".into(),
        count => format!("{count} results"),
    };
    match decision.kind {
        DecisionKind::Case(Ruling::Approve) => "approved a case".into(),
        DecisionKind::Case(Ruling::Void) => "voided a case".into(),
        DecisionKind::Case(Ruling::Ban) => "banned on a case".into(),
        DecisionKind::Undo(seq) if !is_bulk => format!("undid entry {seq}"),
        DecisionKind::Undo(_) => "undid a void by filter".into(),
        DecisionKind::Ban { until: Some(until) } => format!("banned until {until}"),
        DecisionKind::Ban { until: None } => "banned".into(),
        DecisionKind::Unban => "unbanned".into(),
        DecisionKind::InheritedBan { .. } => "carried over the ban of an erased player of this name".into(),
        DecisionKind::EndProbation => "ended a probation".into(),
        DecisionKind::Void => format!("voided {results}"),
        DecisionKind::Restore => format!("restored {results}"),
        DecisionKind::Expiry => "let a status run out".into(),
        DecisionKind::Replacement => "replaced a result".into(),
        DecisionKind::Erasure => "erased a player".into(),
        DecisionKind::Referral { .. } => "put a backtest's findings up for review".into(),
        DecisionKind::Repair => "repaired derived rows".into(),
    }
}

fn exempted(exemption: &Exemption) -> String {
    let whom = match exemption.exempt {
        Exempt::Player(_) => "a player".into(),
        Exempt::Device(device) => format!("device {}", device.hex()),
    };
    let rules = if exemption.rules.is_empty() {
        "every rule".into()
    } else {
        Vec::from_iter(exemption.rules.clone()).join(", ")
    };
    exemption.until.map_or(format!("withdrew the exemption of {whom} from {rules}"), |until| {
        format!("exempted {whom} from {rules} until {until}")
    })
}

impl ActionView {
    pub(super) fn new(
        StoredAction { entry, player, undone_by, parts }: StoredAction,
        catalog: &Catalog,
    ) -> Self {
        let (mut case, mut can_be_undone) = (entry.event.case_step().map(|step| step.0), false);
        let (summary, by, note) = match entry.event {
            Event::Decision(decision) => {
                can_be_undone =
                    decision.kind.can_be_undone() && undone_by.is_none() && (player.is_some() || parts > 1);
                if let DecisionKind::Referral { case: referred, .. } = decision.kind {
                    case = Some(referred);
                }
                (decided(&decision, parts > 1), decision.by, decision.note)
            }
            Event::Exemption(exemption) => (exempted(&exemption), exemption.by, exemption.note),
            Event::Definition(change) => {
                (format!("applied a definition: {}", change.changes.join(", ")), change.by, None)
            }
            Event::Promotion(promotion) => {
                let promoted = catalog.layouts().find(|(_, layout)| layout.id == promotion.layout.to);
                let named = promoted.map_or("a layout since dropped".into(), |(board, layout)| {
                    format!("{} of {}", layout.name, board.name)
                });
                (format!("promoted {named}, on report {}", promotion.report), promotion.by, None)
            }
            Event::Period(event) => {
                let period =
                    catalog.board_by_id(event.board).map_or("a board since dropped".into(), |board| {
                        board.label(&TableKey::new(Some(event.period), []))
                    });
                let summary = match event.step {
                    PeriodStep::Settled { revision, .. } => {
                        format!("settled {period}, as revision {revision}")
                    }
                    PeriodStep::Finalized { revision, despite } if despite.count > 0 => {
                        format!("made revision {revision} of {period} final, despite the open {despite}")
                    }
                    PeriodStep::Finalized { revision, .. } => {
                        format!("made revision {revision} of {period} final")
                    }
                    PeriodStep::Cleared => format!("cleared {period}"),
                };
                (summary, event.by, event.note)
            }
            Event::Result(_) | Event::Opening(_) | Event::Rewind(_) => Default::default(),
        };
        let (seq, time, players) = (entry.seq, entry.time, parts.max(1));
        Self { seq, time, by, summary, player, players, case, note, undone_by, can_be_undone }
    }
}

impl ReviewDesk {
    /// Newest first.
    pub async fn trail(&self, before: Option<Seq>, limit: u64) -> Result<Vec<ActionView>> {
        within("limit", limit, 1..=limits::PAGE)?;
        let actions = self.log.read().await?.actions(before.unwrap_or(Seq(i64::MAX)), limit as i64).await?;
        let catalog = self.projections.catalog();
        Ok(actions.into_iter().map(|action| ActionView::new(action, &catalog)).collect())
    }

    pub async fn action(&self, seq: Seq) -> Result<ActionView> {
        let action = self.log.read().await?.action(seq).await?;
        let action = action.ok_or_else(|| EngineError::unknown(Kind::Decision, seq))?;
        Ok(ActionView::new(action, &self.projections.catalog()))
    }
}
