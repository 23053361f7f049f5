//! Commits decisions, each about one player and logged with its concrete effects.

pub(super) mod acting;
mod cutting;
mod draft;
pub(super) mod erasure;
mod handover;
mod lots;
mod merging;
pub(super) mod referral;
pub(super) mod steps;
pub(super) mod sweeps;
mod undo;

use std::collections::{BTreeSet, VecDeque};

use scoregate_ledger::{Writer, Writes};
use scoregate_model::{
    CaseId, Claim, Decision, DecisionKind, Effects, Event, Millis, ResultState, Seq, Span,
};

use self::acting::Intent;
use self::draft::Draft;
use self::steps::{Part, Step, look_up, open_case};
use super::pasts::Pasts;

use super::state::Admission;
use crate::base::{Actor, EngineError, Result};
use crate::players::Account;

const EXPIRIES_A_COMMIT: usize = 2_000;
const CLAIM_LASTS: Span = Span(15 * 60_000);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claiming {
    Take,
    /// Even from another reviewer.
    TakeOver,
    Release,
}

impl Admission {
    /// The parts continue the action that began at `first`, if one did. Returns the action's first entry, which is
    /// None while nothing has changed, and the parts that are left for the next commit.
    async fn decide(
        &mut self,
        (parts, pasts): (Vec<Part>, Pasts),
        first: Option<Seq>,
        mut intent: Intent,
    ) -> Result<(Option<Seq>, Vec<Part>)> {
        let ((mut writer, now), mut parts) = (self.begin().await?, parts.into());
        // An erasure since the last commit may have taken a name out of these.
        if let Some(first) = first.filter(|_| intent.actor.note.is_some() || intent.filter.is_some()) {
            [intent.actor.note, intent.filter] = writer.note_and_filter(first).await?;
        }
        let (writes, first) = self.work_out(&mut writer, (&mut parts, pasts), first, intent, now).await?;
        if !writes.events.is_empty() {
            self.commit(writer, writes, now).await?;
        }
        Ok((first, parts.into()))
    }

    /// Fails as [`Self::decide`] would, and changes nothing.
    async fn rehearse(&mut self, (parts, pasts): (Vec<Part>, Pasts), intent: Intent) -> Result<()> {
        let (mut writer, now) = self.begin().await?;
        self.work_out(&mut writer, (&mut parts.into(), pasts), Some(Seq(0)), intent, now).await.map(drop)
    }

    /// It stops before a second part about one player, as two merged players' parts are.
    async fn work_out(
        &mut self,
        writer: &mut Writer,
        (parts, pasts): (&mut VecDeque<Part>, Pasts),
        mut first: Option<Seq>,
        Intent { actor, filter, passes_over_cases, mentions }: Intent,
        now: Millis,
    ) -> Result<(Writes, Option<Seq>)> {
        let (head, catalog) = (writer.held_head(), self.catalog.clone());
        let (mut last_case, mut writes) = (head.last_case, Writes::default());
        let is_bulk = parts.len() > 1 || first.is_some();
        // Detectors bring many at once, and the writer should not wait for each one's rows in turn.
        let charged: Vec<_> = parts
            .iter()
            .filter_map(|part| if let Part::Charge(charges) = part { Some(charges.player) } else { None })
            .collect();
        let rows = writer.players_by_number(&charged).await?;
        let mut loaded = Account::load(writer, &catalog, rows).await?;
        let era = self.projections.view().era;
        let (pasts, mentions) = (&mut pasts.top_up(writer, era, &catalog).await?, mentions.in_era(era));
        let mut decided = BTreeSet::new();
        while let Some(part) = parts.pop_front() {
            let (named, mut step) = match look_up((writer, self.log.key()), part.clone(), &actor, now).await {
                // Not a piece of a case, since the next would take that for its own version.
                Err(error)
                    if passes_over_cases && matches!(part, Part::Command(_)) && error.is_about_a_case() =>
                {
                    continue;
                }
                found => found?,
            };
            let account = match loaded.iter().position(|account| account.row.number == named) {
                Some(place) => Ok(loaded.swap_remove(place)),
                None => Account::load_one(writer, &catalog, named).await,
            };
            let account = match account {
                Ok(account) => step.follow_merges(writer, &catalog, account).await,
                erased => erased,
            };
            let player = account.as_ref().map_or(named, |account| account.row.number);
            if !decided.insert(player) {
                parts.push_front(part);
                break;
            }
            let seq = Seq(head.position.seq.0 + writes.events.len() as i64 + 1);
            let entry = |kind, effects, part_of| {
                let Actor { by, note } = actor.clone();
                Event::Decision(Box::new(Decision {
                    note,
                    filter: filter.clone(),
                    kind,
                    player,
                    by,
                    effects,
                    part_of,
                }))
            };
            let account = match (account, &step) {
                // There is nothing to bring back, but the action shows as undone only once each part does.
                (Err(EngineError::Erased), &Step::Undo(undone, _)) if is_bulk => {
                    writer.mark_undone(undone, seq).await?;
                    writes.events.push(entry(DecisionKind::Undo(undone), Effects::default(), first));
                    first.get_or_insert(seq);
                    continue;
                }
                (Err(EngineError::Erased), _) if is_bulk => continue,
                (Err(EngineError::Erased), Step::Charge(charges)) if charges.detected_at.is_some() => {
                    continue;
                }
                (account, _) => account?,
            };
            let (stored, before) = (account.stored(), account.row.state.clone());
            let (catalog, writes, effects) = (&*catalog, &mut writes, Effects::default());
            let mut draft = Draft {
                writer,
                catalog,
                writes,
                pasts,
                account,
                effects,
                case_statuses: Default::default(),
                seq,
                now,
            };
            let kind = match step {
                Step::Rule(rule, results) => draft.rule_on(&rule, &results).await?,
                Step::Undo(seq, decision) => draft.undo(seq, &decision).await?,
                Step::Ban(until) => draft.ban(until),
                Step::Unban => draft.unban().await?,
                Step::EndProbation => draft.end_probation(),
                Step::Sweep(sweep, results) => draft.sweep(sweep, &results).await?,
                Step::Restore(result) => draft.restore(&result).await?,
                Step::Refer(found) => draft.refer(found, &mut last_case).await?,
                Step::Charge(charges) => draft.charge(charges, &mut last_case).await?,
                Step::Erase => {
                    before
                        .merged_from()
                        .for_each(|merged| parts.push_front(Part::EraseMerged(merged, before.status)));
                    draft.erase(before.status, &mentions).await?
                }
                Step::EraseMerged(status) => draft.erase(status, &mentions).await?,
            };
            let Draft { mut account, effects, .. } = draft;
            let effects = effects.between(&before, &account.row.state);
            // A ban within a longer one changes nothing yet, but stands if that one is undone.
            let is_within_a_ban =
                matches!(kind, DecisionKind::Ban { until } if until != before.status.banned_until);
            if effects == Effects::default()
                && !is_within_a_ban
                && !matches!(kind, DecisionKind::Erasure | DecisionKind::Undo(_) | DecisionKind::Case(_))
            {
                continue;
            }

            self.accounts.forget(&account.row.name);
            // A device's history leaves out rejected results, and a roster erased ones.
            if effects.results.iter().any(|(_, step)| [step.from, step.to].contains(&ResultState::Rejected)) {
                self.devices.clear();
            } else if kind == DecisionKind::Erasure {
                self.rosters.clear();
            }
            if !effects.results.is_empty() || kind == DecisionKind::Erasure {
                self.links.clear();
            }
            if !matches!(kind, DecisionKind::Detection { .. }) {
                account.touch_case(&stored);
            }
            let placings = self.place_counted(writer, &mut account, &effects, writes).await?;
            account.write_changes(&stored, catalog, writes);
            // Settled rows outlive an erasure, so it calls for a revision only if it voids a case.
            if kind == DecisionKind::Erasure && effects.case.is_none() && before.merged_into().is_none() {
                writes.periods.values_mut().for_each(|revises| *revises = false);
            }

            let states: Vec<_> = effects.results.iter().map(|(seq, step)| (*seq, step.to)).collect();
            writer.set_result_states(&states).await?;
            writes.events.push(entry(kind, effects, first));
            writes.events.extend(placings);
            first.get_or_insert(seq);
        }
        Ok((writes, first))
    }

    /// Returns the entries for any buckets that a decision gives its player.
    async fn place_counted(
        &self,
        writer: &mut Writer,
        account: &mut Account,
        effects: &Effects,
        writes: &mut Writes,
    ) -> Result<Vec<Event>> {
        let Some(placer) = self.placer() else { return Ok(Vec::new()) };
        let mut counted = writer
            .results_at(&effects.counted().chain(effects.excused.iter().copied()).collect::<Vec<_>>())
            .await?;
        counted.retain(|stored| effects.excused.is_empty() || stored.state == ResultState::Counted);
        counted.iter_mut().for_each(|stored| stored.result.player = account.row.number);
        let results: Vec<_> = counted.iter().map(|stored| &stored.result).collect();
        placer.place_account(writer, account, &results, writes).await
    }

    async fn claim(&mut self, case: CaseId, claiming: Claiming, actor: Actor) -> Result<Claim> {
        let (mut writer, now) = self.begin().await?;
        open_case(&mut writer, case, Some(&actor).filter(|_| claiming != Claiming::TakeOver), now).await?;
        let claim = Claim {
            by: actor.name().into(),
            until: if claiming == Claiming::Release { now } else { now + CLAIM_LASTS },
        };
        writer.set_claim(case, &claim).await?;
        writer.finish().await?;
        Ok(claim)
    }

    /// Ends some of the probations and timed bans that have run out. True if more may be due.
    pub(crate) async fn expire(&mut self) -> Result<bool> {
        let (mut writer, now) = self.begin().await?;
        if writer.held_head().wake_at.is_none_or(|at| at > now) {
            return Ok(false);
        }
        let due = writer.take_due_players(now, EXPIRIES_A_COMMIT).await?;
        let rows = writer.players_by_number(&due).await?;
        let mut writes = Writes::default();
        for mut account in Account::load(&mut writer, &self.catalog, rows).await? {
            self.accounts.forget(&account.row.name);
            let (stored, before) = (account.stored(), account.row.state.clone());
            account.row.state.expire(now);
            account.write_changes(&stored, &self.catalog, &mut writes);
            let effects = Effects::default().between(&before, &account.row.state);
            let expiry = Decision::by_nobody(DecisionKind::Expiry, account.row.number, effects);
            writes.events.push(Event::Decision(Box::new(expiry)));
        }
        self.commit(writer, writes, now).await?;
        Ok(due.len() == EXPIRIES_A_COMMIT)
    }
}
