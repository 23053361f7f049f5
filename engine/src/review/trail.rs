//! Who did what, when and why.

use schemars::JsonSchema;
use scoregate_ledger::StoredAction;
use scoregate_model::{
    CaseId, Catalog, Decision, DecisionKind, Event, Exempt, Exemption, Finding, Millis, PeriodStep, Player,
    ResultState, Ruling, Seq, TableKey, limits,
};
use serde::Serialize;

use super::ReviewDesk;
use crate::base::{EngineError, Kind, Result, within};
use crate::players::player_named;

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
    let results = match decision.effects.results.len() + decision.effects.excused.len() {
        _ if is_bulk => "results".into(),
        1 => "a result".into(),
        count => format!("{count} results"),
    };
    let cases = if is_bulk { "a ring" } else { "a case" };
    let is_by_hand = decision.effects.citations.iter().any(|own| own.finding.rule == Finding::BY_HAND);
    match decision.kind {
        DecisionKind::Case(Ruling::Approve) => format!("approved {cases}"),
        DecisionKind::Case(Ruling::Void) => format!("voided {cases}"),
        DecisionKind::Case(Ruling::Ban) if is_bulk => "banned a ring".into(),
        DecisionKind::Case(Ruling::Ban) => "banned on a case".into(),
        DecisionKind::Merge => "merged the accounts".into(),
        DecisionKind::Undo(_) if decision.effects.merging.is_some() => "undid a merge".into(),
        DecisionKind::Undo(seq) if !is_bulk => format!("undid entry {seq}"),
        DecisionKind::Undo(_) if decision.effects.case.is_some() => "undid the decision on a ring".into(),
        DecisionKind::Undo(_)
            if decision.effects.results.iter().all(|(_, step)| step.from != ResultState::Voided) =>
        {
            "undid a restore by filter".into()
        }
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
        DecisionKind::Referral { opened: true, .. } if is_by_hand => "opened a case by hand".into(),
        DecisionKind::Referral { .. } if is_by_hand => "added to a case by hand".into(),
        DecisionKind::Referral { .. } => "put a backtest's findings up for review".into(),
        DecisionKind::Detection { .. } => "recorded a detector's findings".into(),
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
                case = decision.kind.referred_to().or(case);
                (decided(&decision, parts > 1), decision.by, decision.note)
            }
            Event::Exemption(exemption) => (exempted(&exemption), exemption.by, exemption.note),
            Event::Definition(change) => {
                (format!("applied a definition: {}", change.changes.join(", ")), change.by, None)
            }
            Event::Promotion(promotion) => {
                let promoted = catalog.layouts().find(|(_, layout)| layout.id == promotion.layout.to);
                let named = match (&promotion.ranking, catalog.family(promotion.board).next(), promoted) {
                    (Some(ranking), Some(board), _) => format!("the ranking {ranking} of {}", board.name),
                    (Some(ranking), None, _) => format!("the ranking {ranking} of a board since dropped"),
                    (None, _, Some((board, layout))) => format!("{} of {}", layout.name, board.name),
                    (None, _, None) => "a layout since dropped".into(),
                };
                (format!("promoted {named}, on report {}", promotion.report), promotion.by, None)
            }
            Event::Period(event) => {
                let period =
                    catalog.family(event.board).next().map_or("a board since dropped".into(), |board| {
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
            Event::Result(_)
            | Event::Opening(_)
            | Event::Rewind(_)
            | Event::Placing(_)
            | Event::Regrouping(_) => Default::default(),
        };
        let (seq, time, players) = (entry.seq, entry.time, parts.max(1));
        Self { seq, time, by, summary, player, players, case, note, undone_by, can_be_undone }
    }
}

impl ReviewDesk {
    /// Newest first. A player's also has their share of each action on many.
    pub async fn trail(
        &self,
        player: Option<&Player>,
        before: Option<Seq>,
        limit: u64,
    ) -> Result<Vec<ActionView>> {
        within("limit", limit, 1..=limits::PAGE)?;
        let (mut session, before) = (self.log.read().await?, before.unwrap_or(Seq(i64::MAX)));
        let actions = match player {
            Some(name) => {
                let number = player_named(&mut session, name).await?.number;
                session
                    .actions_on(number)
                    .await?
                    .into_iter()
                    .filter(|own| own.entry.seq < before)
                    .take(limit as usize)
                    .collect()
            }
            None => session.actions(before, limit as i64).await?,
        };
        let catalog = self.projections.catalog();
        Ok(actions.into_iter().map(|action| ActionView::new(action, &catalog)).collect())
    }

    /// The one that an entry begins, or is a later part of.
    pub async fn whole_action(&self, seq: Seq) -> Result<ActionView> {
        let first = match self.log.read().await?.action(seq).await?.map(|action| action.entry.event) {
            Some(Event::Decision(decision)) => decision.part_of,
            _ => None,
        };
        self.action(first.unwrap_or(seq)).await
    }

    pub async fn action(&self, seq: Seq) -> Result<ActionView> {
        let action = self.log.read().await?.action(seq).await?;
        let action = action.ok_or_else(|| EngineError::unknown(Kind::Decision, seq))?;
        Ok(ActionView::new(action, &self.projections.catalog()))
    }
}
