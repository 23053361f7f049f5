//! Who did what, when and why.

use schemars::JsonSchema;
use scoregate_ledger::{Extent, Session, StoredAction};
use scoregate_model::{
    CaseId, Catalog, Decision, DecisionKind, Event, Exempt, Exemption, Finding, Millis, PeriodStep, Player,
    ResultState, Ruling, Seq, TableKey, counted, limits,
};
use serde::Serialize;

use super::ReviewDesk;
use crate::base::{Result, within};
use crate::players::{action_at, player_named};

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
    /// In words, what picked out its results or cases.
    pub filter: Option<String>,
    /// Where this is one player's share of an action on many: how many players that has.
    pub share_of: Option<u64>,
    pub undone_by: Option<Seq>,
    pub can_be_undone: bool,
}

fn decided(decision: &Decision, extent: Extent) -> String {
    let alone = (extent.entries == 1).then(|| decision.effects.restated().count() as i64);
    let results = match extent.results.or(alone) {
        None => "results".into(),
        Some(1) => "a result".into(),
        Some(count) => counted(count as u64, "result"),
    };
    let cases = if extent.players > 1 { "the cases" } else { "a case" };
    let is_by_hand = decision.effects.citations.iter().any(|own| own.finding.rule == Finding::BY_HAND);
    match decision.kind {
        DecisionKind::Case(Ruling::Approve) => format!("approved {cases}"),
        DecisionKind::Case(Ruling::Void) => format!("voided {cases}"),
        DecisionKind::Case(Ruling::Ban) => format!("banned on {cases}"),
        DecisionKind::Merge => "merged the accounts".into(),
        DecisionKind::Undo(_) if decision.effects.merging.is_some() => "undid a merge".into(),
        DecisionKind::Undo(seq) if extent.entries == 1 => format!("undid entry {seq}"),
        DecisionKind::Undo(_) if decision.effects.case.is_some() => format!("undid the decision on {cases}"),
        DecisionKind::Undo(_)
            if decision.effects.results.iter().all(|(_, step)| step.from != ResultState::Voided) =>
        {
            format!("undid the restore of {results}")
        }
        DecisionKind::Undo(_) => format!("undid the void of {results}"),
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
    fn new(StoredAction { entry, player, .. }: StoredAction, extent: Extent, catalog: &Catalog) -> Self {
        let (mut case, mut can_be_undone, mut filter) =
            (entry.event.case_step().map(|step| step.0), false, None);
        let Extent { players, undone_by, .. } = extent;
        let (summary, by, note) = match entry.event {
            Event::Decision(decision) => {
                can_be_undone =
                    decision.kind.can_be_undone() && undone_by.is_none() && (player.is_some() || players > 1);
                (case, filter) = (decision.kind.referred_to().or(case), decision.filter.clone());
                (decided(&decision, extent), decision.by, decision.note)
            }
            Event::Exemption(exemption) => (exempted(&exemption), exemption.by, exemption.note),
            Event::Definition(change) => {
                (format!("applied a definition: {}", change.changes.join(", ")), change.by, None)
            }
            Event::Promotion(promotion) => {
                let named = match (catalog.promoted.get(&promotion.layout.to), &promotion.ranking) {
                    (Some(own), Some(ranking)) => format!("the ranking {ranking} of {}", own.board),
                    (Some(own), None) => format!("{} of {}", own.layout, own.board),
                    // This gateway is yet to hear of it.
                    (None, _) => "a layout".into(),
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
        let (seq, time, players) = (entry.seq, entry.time, players.max(1) as u64);
        Self {
            seq,
            time,
            by,
            summary,
            player,
            players,
            case,
            note,
            filter,
            share_of: None,
            undone_by,
            can_be_undone,
        }
    }
}

impl ReviewDesk {
    async fn view_whole(&self, session: &mut Session, first: StoredAction) -> Result<ActionView> {
        let extent = session.extent(first.first(), None).await?;
        Ok(ActionView::new(first, extent, &self.projections.catalog()))
    }

    async fn view_share(&self, session: &mut Session, part: StoredAction) -> Result<ActionView> {
        let (first, event) = (part.first(), &part.entry.event);
        // A merge is undone only for both.
        let players =
            if event.merging().is_some() { 1 } else { session.extent(first, None).await?.players as u64 };
        let own = session.extent(first, event.filed_under()).await?;
        Ok(ActionView {
            share_of: (players > 1).then_some(players),
            ..ActionView::new(part, own, &self.projections.catalog())
        })
    }

    /// Newest first. A player's has only their share of an action on many.
    pub async fn trail(
        &self,
        player: Option<&Player>,
        before: Option<Seq>,
        limit: u64,
    ) -> Result<Vec<ActionView>> {
        within("limit", limit, 1..=limits::PAGE)?;
        let (mut session, before) = (self.log.read().await?, before.unwrap_or(Seq(i64::MAX)));
        let mut views = Vec::new();
        if let Some(name) = player {
            let number = player_named(&mut session, name).await?.number;
            let shares = session.actions_on(number).await?.into_iter().filter(|own| own.entry.seq < before);
            for part in shares.take(limit as usize) {
                views.push(self.view_share(&mut session, part).await?);
            }
        } else {
            for first in session.actions(before, limit as i64).await? {
                views.push(self.view_whole(&mut session, first).await?);
            }
        }
        Ok(views)
    }

    /// The one that an entry begins, or is a later part of.
    pub async fn action(&self, seq: Seq) -> Result<ActionView> {
        let mut session = self.log.read().await?;
        let first = action_at(&mut session, seq).await?.first();
        let first = action_at(&mut session, first).await?;
        self.view_whole(&mut session, first).await
    }

    /// What an entry's action did to that entry's player.
    pub async fn share(&self, seq: Seq) -> Result<ActionView> {
        let mut session = self.log.read().await?;
        let part = action_at(&mut session, seq).await?;
        self.view_share(&mut session, part).await
    }
}
