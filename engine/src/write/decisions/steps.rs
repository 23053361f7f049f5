//! What can be decided, and looking up what a command names.

use scoregate_ledger::{Session, StoredResult};
use scoregate_model::{
    Case, CaseId, CaseStatus, Catalog, Decision, Event, Finding, HashKey, InvalidField, Millis, Player,
    PlayerNumber, PlayerStatus, ResultId, Ruling, Seq, quoted,
};

use super::referral::Charges;
use super::sweeps::Sweep;
use crate::base::{Actor, EngineError, Kind, Result};
use crate::players::{Account, case_numbered, player_named};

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
    Sweep(Sweep, PlayerNumber, Vec<Seq>),
    /// With the status of the player whom they were merged into.
    EraseMerged(PlayerNumber, PlayerStatus),
    Refer(Vec<(Seq, Vec<Finding>)>),
    Charge(Charges),
}

/// A part, with what it names looked up.
pub(super) enum Step {
    Rule(CaseId, Ruling),
    Undo(Seq, Box<Decision>),
    Ban(Option<Millis>),
    Unban,
    EndProbation,
    Sweep(Sweep, Vec<StoredResult>),
    Restore(Box<StoredResult>),
    Refer(Vec<(StoredResult, Vec<Finding>)>),
    Charge(Charges),
    Erase,
    EraseMerged(PlayerStatus),
}

impl Step {
    /// Gives the account that it is to be taken on, and leaves out any result that is not that one's.
    pub(super) async fn follow_merges(
        &mut self,
        session: &mut Session,
        catalog: &Catalog,
        mut account: Account,
    ) -> Result<Account> {
        if account.row.state.merged_into().is_some() {
            let holder = session.holder(account.row.clone()).await?;
            match self {
                Self::EraseMerged(_) => {}
                Self::Undo(seq, _) => {
                    let holder = quoted(holder.name.as_str());
                    return Err(EngineError::Refused(format!(
                        "entry {seq} is about a player who has since been merged into {holder}; undo that first"
                    )));
                }
                _ => account = Account::load_one(session, catalog, holder.number).await?,
            }
        }
        match self {
            Self::Sweep(_, results) => results.retain(|stored| account.row.holds(&stored.result)),
            Self::Refer(found) => found.retain(|(stored, _)| account.row.holds(&stored.result)),
            _ => {}
        }
        Ok(account)
    }

    /// The results whose state it may change, beside the held ones. None if it has no need of its player's log.
    pub(super) async fn reach(&self, session: &mut Session) -> Result<Option<Vec<Seq>>> {
        let seqs = |results: &[StoredResult]| results.iter().map(|stored| stored.seq).collect();
        Ok(match self {
            Self::Rule(case, Ruling::Void) => {
                Some(seqs(&session.results_of_cases(&[*case], i64::MAX).await?))
            }
            Self::Undo(_, decision) => Some(decision.effects.restated().collect()),
            Self::Sweep(_, results) => Some(seqs(results)),
            Self::Restore(stored) => Some(vec![stored.seq]),
            Self::Rule(_, Ruling::Approve) | Self::Unban | Self::Erase | Self::EraseMerged(_) => {
                Some(Vec::new())
            }
            Self::Rule(_, Ruling::Ban)
            | Self::Ban(_)
            | Self::EndProbation
            | Self::Refer(_)
            | Self::Charge(_) => None,
        })
    }
}

pub(super) async fn look_up(
    (writer, key): (&mut Session, &HashKey),
    part: Part,
    actor: &Actor,
    now: Millis,
) -> Result<(PlayerNumber, Step)> {
    let command = match part {
        Part::Command(command) => command,
        Part::Undo(seq) => return undoable(writer, seq).await,
        Part::EraseMerged(player, status) => return Ok((player, Step::EraseMerged(status))),
        Part::Charge(charges) => return Ok((charges.player, Step::Charge(charges))),
        Part::Sweep(sweep, player, seqs) => {
            return Ok((player, Step::Sweep(sweep, writer.results_at(&seqs).await?)));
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
            let row = case_numbered(writer, id).await?;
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
        Command::Void(id) => result(writer, key, &id)
            .await
            .map(|own| (own.result.sender(), Step::Sweep(Sweep::Void, vec![own])))?,
        Command::Restore(id) => {
            result(writer, key, &id).await.map(|own| (own.result.sender(), Step::Restore(Box::new(own))))?
        }
    })
}

pub(crate) fn check_future(until: Option<Millis>, now: Millis) -> Result<(), InvalidField> {
    until
        .filter(|&until| until <= now)
        .map_or(Ok(()), |until| Err(InvalidField::new("until", format!("{until} is not in the future"))))
}

fn owner(results: &[StoredResult]) -> PlayerNumber {
    results.first().map(|stored| stored.result.sender()).unwrap_or_default()
}

async fn number_of(writer: &mut Session, name: &Player) -> Result<PlayerNumber> {
    Ok(player_named(writer, name).await?.number)
}

async fn result(writer: &mut Session, key: &HashKey, id: &ResultId) -> Result<StoredResult> {
    let hash = key.result(id);
    Ok(writer.results_by_id(&[hash]).await?.pop().ok_or_else(|| EngineError::unknown(Kind::Result, id))?.1)
}

/// Given an actor, it refuses a case that somebody else has claimed.
pub(super) async fn open_case(
    writer: &mut Session,
    id: CaseId,
    actor: Option<&Actor>,
    now: Millis,
) -> Result<Case> {
    let row = case_numbered(writer, id).await?;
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

async fn undoable(writer: &mut Session, seq: Seq) -> Result<(PlayerNumber, Step)> {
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
