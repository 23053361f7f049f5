//! Commits decisions, each about one player and logged with its concrete effects.

use scoregate_ledger::{StoredResult, Writer, Writes};
use scoregate_model::{
    CaseId, CaseStatus, Claim, Decision, DecisionKind, Effects, Event, Finding, InvalidField, Millis, Player,
    PlayerNumber, ResultId, ResultState, Ruling, Seq, Span,
};

use super::Actor;
use super::accounts::Account;
use super::state::Admission;
use super::working::Working;
use crate::{EngineError, Kind, Result};

const EXPIRIES_A_COMMIT: usize = 2_000;
const CLAIM_LASTS: Span = Span(15 * 60_000);

#[derive(Clone, Debug)]
pub enum Command {
    Case { case: CaseId, ruling: Ruling, version: i64 },
    UndoCase(CaseId),
    Ban { player: Player, until: Option<Millis> },
    Unban(Player),
    EndProbation(Player),
    Void(ResultId),
    Restore(ResultId),
    Erase(Player),
}

/// One player's share of an action.
#[derive(Clone, Debug)]
pub(crate) enum Part {
    Command(Command),
    Undo(Seq),
    Void(Vec<Seq>),
    Refer(Vec<(Seq, Vec<Finding>)>),
}

/// A part, with what it names looked up.
enum Step {
    Rule(CaseId, Ruling),
    Undo(Seq, Box<Decision>),
    Ban(Option<Millis>),
    Unban,
    EndProbation,
    Void(Vec<StoredResult>),
    Restore(Box<StoredResult>),
    Refer(Vec<(StoredResult, Vec<Finding>)>),
    Erase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claiming {
    Take,
    /// Even from another reviewer.
    TakeOver,
    Release,
}

impl Admission {
    /// Each part is about a different player. They continue the action that began at `first`, if one
    /// did. Returns the action's first entry, which is None while nothing has changed.
    pub(super) async fn decide(
        &mut self,
        parts: Vec<Part>,
        first: Option<Seq>,
        actor: Actor,
    ) -> Result<Option<Seq>> {
        let mut writer = self.begin().await?;
        let now = self.now(&writer.held_head());
        let (writes, first) = self.work_out(&mut writer, parts, first, actor, now).await?;
        if !writes.events.is_empty() {
            self.commit(writer, writes, now).await?;
        }
        Ok(first)
    }

    /// Fails as [`Self::decide`] would, and changes nothing.
    pub(super) async fn rehearse(&mut self, parts: Vec<Part>, first: Seq) -> Result<()> {
        let mut writer = self.begin().await?;
        let now = self.now(&writer.held_head());
        self.work_out(&mut writer, parts, Some(first), Actor::default(), now).await.map(drop)
    }

    async fn work_out(
        &mut self,
        writer: &mut Writer,
        parts: Vec<Part>,
        mut first: Option<Seq>,
        actor: Actor,
        now: Millis,
    ) -> Result<(Writes, Option<Seq>)> {
        let (head, catalog) = (writer.held_head(), self.catalog.clone());
        let (mut last_case, mut writes) = (head.last_case, Writes::default());
        let is_bulk = parts.len() > 1 || first.is_some();
        for part in parts {
            let (player, step) = self.look_up(writer, part, &actor, now).await?;
            let seq = Seq(head.position.seq.0 + writes.events.len() as i64 + 1);
            let entry = |kind, effects, part_of| {
                Event::Decision(Box::new(Decision {
                    note: actor.note.clone(),
                    kind,
                    player,
                    by: actor.by.clone(),
                    effects,
                    part_of,
                }))
            };
            let account = match (Account::load_one(writer, &catalog, player).await, &step) {
                // There is nothing to bring back, but the action shows as undone only once each part does.
                (Err(EngineError::Erased), &Step::Undo(undone, _)) if is_bulk => {
                    writer.mark_undone(undone, seq).await?;
                    writes.events.push(entry(DecisionKind::Undo(undone), Effects::default(), first));
                    first.get_or_insert(seq);
                    continue;
                }
                (Err(EngineError::Erased), _) if is_bulk => continue,
                (account, _) => account?,
            };
            let (stored, before) = (account.stored(), account.row.state.clone());
            let mut working = Working {
                writer,
                catalog: &catalog,
                writes: &mut writes,
                account,
                effects: Effects::default(),
                seq,
                now,
            };
            let kind = match step {
                Step::Rule(case, ruling) => working.rule_on(case, ruling).await?,
                Step::Undo(seq, decision) => working.undo(seq, &decision).await?,
                Step::Ban(until) => working.ban(until),
                Step::Unban => working.unban().await?,
                Step::EndProbation => working.end_probation(),
                Step::Void(results) => working.void(&results).await?,
                Step::Restore(result) => working.restore(&result).await?,
                Step::Refer(found) => working.refer(found, &mut last_case).await?,
                Step::Erase => working.erase().await?,
            };
            let Working { mut account, effects, .. } = working;
            let effects = effects.between(&before, &account.row.state);
            // A ban within a longer one changes nothing yet, but stands if that one is undone.
            let is_within_a_ban =
                matches!(kind, DecisionKind::Ban { until } if until != before.status.banned_until);
            if effects == Effects::default()
                && !is_within_a_ban
                && !matches!(kind, DecisionKind::Erasure | DecisionKind::Undo(_))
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
            account.row.state.career.take_if(|_| !effects.results.is_empty());
            account.touch_case(&stored);
            account.write_changes(&stored, &catalog, &mut writes);
            // Settled rows outlive an erasure, so it calls for a revision only if it voids a case.
            if kind == DecisionKind::Erasure && effects.case.is_none() {
                writes.periods.values_mut().for_each(|revises| *revises = false);
            }

            writer
                .set_result_states(
                    &effects.results.iter().map(|(seq, step)| (*seq, step.to)).collect::<Vec<_>>(),
                )
                .await?;
            writes.events.push(entry(kind, effects, first));
            first.get_or_insert(seq);
        }
        Ok((writes, first))
    }

    async fn look_up(
        &self,
        writer: &mut Writer,
        part: Part,
        actor: &Actor,
        now: Millis,
    ) -> Result<(PlayerNumber, Step)> {
        let command = match part {
            Part::Command(command) => command,
            Part::Undo(seq) => return undoable(writer, seq).await,
            Part::Void(seqs) => {
                let results = writer.results_at(&seqs).await?;
                return Ok((owner(&results), Step::Void(results)));
            }
            Part::Refer(found) => {
                let (seqs, findings): (Vec<_>, Vec<_>) = found.into_iter().unzip();
                let results = writer.results_at(&seqs).await?;
                return Ok((owner(&results), Step::Refer(results.into_iter().zip(findings).collect())));
            }
        };
        Ok(match command {
            Command::Case { case, ruling, version } => {
                let open = open_case(writer, case, Some(actor), now).await?;
                if open.version != version {
                    return Err(EngineError::StaleCase { case, version: open.version });
                }
                (open.player, Step::Rule(case, ruling))
            }
            Command::UndoCase(id) => {
                let row = writer
                    .cases_by_id(&[id])
                    .await?
                    .pop()
                    .ok_or_else(|| EngineError::unknown(Kind::Case, id))?;
                let undecided =
                    || EngineError::Refused(format!("case {id} is open, so there is no decision to undo"));
                undoable(writer, row.case.decision.ok_or_else(undecided)?).await?
            }
            Command::Ban { player, until } => {
                check_future(until, now)?;
                (number_of(writer, &player).await?, Step::Ban(until))
            }
            Command::EndProbation(player) => (number_of(writer, &player).await?, Step::EndProbation),
            Command::Unban(player) => (number_of(writer, &player).await?, Step::Unban),
            Command::Erase(player) => (number_of(writer, &player).await?, Step::Erase),
            Command::Void(id) => self
                .result(writer, &id)
                .await
                .map(|stored| (stored.result.player, Step::Void(vec![stored])))?,
            Command::Restore(id) => self
                .result(writer, &id)
                .await
                .map(|stored| (stored.result.player, Step::Restore(Box::new(stored))))?,
        })
    }

    async fn result(&self, writer: &mut Writer, id: &ResultId) -> Result<StoredResult> {
        let found = writer.results_by_id(&[self.game.log.key().result(id)]).await?.pop();
        Ok(found.ok_or_else(|| EngineError::unknown(Kind::Result, id))?.1)
    }

    pub(super) async fn claim(&mut self, case: CaseId, claiming: Claiming, actor: Actor) -> Result<Claim> {
        let mut writer = self.begin().await?;
        let now = self.now(&writer.held_head());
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
    pub(super) async fn expire(&mut self) -> Result<bool> {
        let mut writer = self.begin().await?;
        let now = self.now(&writer.held_head());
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
            writes.events.push(Event::Decision(Box::new(Decision::by_nobody(
                DecisionKind::Expiry,
                account.row.number,
                effects,
            ))));
        }
        self.commit(writer, writes, now).await?;
        Ok(due.len() == EXPIRIES_A_COMMIT)
    }
}

pub(super) fn check_future(until: Option<Millis>, now: Millis) -> Result<(), InvalidField> {
    until
        .filter(|&until| until <= now)
        .map_or(Ok(()), |until| Err(InvalidField::new("until", format!("{until} is not in the future"))))
}

fn owner(results: &[StoredResult]) -> PlayerNumber {
    results.first().map(|stored| stored.result.player).unwrap_or_default()
}

async fn number_of(writer: &mut Writer, name: &Player) -> Result<PlayerNumber> {
    let row = writer.players_by_name(&[name]).await?.pop();
    Ok(row.ok_or_else(|| EngineError::unknown(Kind::Player, name))?.number)
}

/// Given an actor, it refuses a case that somebody else has claimed.
async fn open_case(
    writer: &mut Writer,
    id: CaseId,
    actor: Option<&Actor>,
    now: Millis,
) -> Result<scoregate_model::Case> {
    let row = writer.cases_by_id(&[id]).await?.pop().ok_or_else(|| EngineError::unknown(Kind::Case, id))?;
    match row.claim(now) {
        _ if row.case.status != CaseStatus::Open => {
            Err(EngineError::CaseClosed { case: id, status: row.case.status })
        }
        Some(claim) if actor.is_some_and(|actor| actor.name() != claim.by) => {
            Err(EngineError::Claimed { case: id, claim: claim.clone() })
        }
        _ => Ok(row.case),
    }
}

async fn undoable(writer: &mut Writer, seq: Seq) -> Result<(PlayerNumber, Step)> {
    let action = writer.action(seq).await?.ok_or_else(|| EngineError::unknown(Kind::Decision, seq))?;
    match (action.entry.event, action.undone_by) {
        (_, Some(undo)) => {
            Err(EngineError::Refused(format!("decision {seq} was already undone, by entry {undo}")))
        }
        (Event::Decision(decision), None) if decision.kind.can_be_undone() => {
            Ok((decision.player, Step::Undo(seq, decision)))
        }
        _ => Err(EngineError::Refused(format!("entry {seq} is not a decision that can be undone"))),
    }
}
