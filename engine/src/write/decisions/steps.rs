//! What can be decided, and looking up what a command names.

use scoregate_ledger::{Session, StoredResult};
use scoregate_model::{
    Case, CaseId, CaseStatus, Catalog, Decision, Event, Finding, HashKey, InvalidField, Millis, Player,
    PlayerNumber, PlayerStatus, ResultId, Ruling, Seq, quoted,
};

use super::referral::Charges;
use super::sweeps::Sweep;
use crate::base::{Actor, EngineError, Kind, Result};
use crate::players::{Account, action_at, case_numbered, player_named};

#[derive(Clone, Debug)]
pub enum Command {
    Case { case: CaseId, ruling: Ruling, version: i64 },
    Ban { player: Player, until: Option<Millis> },
    Unban(Player),
    EndProbation(Player),
    Void(ResultId),
    Restore(ResultId),
    Erase(Player),
}

/// A ruling on a case, or on some of a very large one's results. The case stays open until the last of those,
/// so that no period is settled over half of it.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub(super) case: CaseId,
    pub(super) ruling: Ruling,
    version: i64,
    /// None for all.
    pub(super) results: Option<Vec<Seq>>,
    pub(super) is_first: bool,
    pub(super) is_last: bool,
}

impl Rule {
    /// Each piece raises the case's version by one, so the next is refused if anything else has.
    pub(super) fn in_pieces(self, cuts: Vec<Vec<Seq>>) -> impl Iterator<Item = Self> {
        let count = cuts.len() as i64;
        (0..).zip(cuts).map(move |(nth, results)| Self {
            version: self.version + nth,
            results: Some(results),
            is_first: nth == 0,
            is_last: nth + 1 == count,
            ..self
        })
    }
}

/// What an action does to one player in one commit.
#[derive(Clone, Debug)]
pub(crate) enum Part {
    Command(Command),
    Rule(Rule),
    Undo(Seq),
    Sweep(Sweep, PlayerNumber, Vec<Seq>),
    /// With the status of the player whom they were merged into.
    EraseMerged(PlayerNumber, PlayerStatus),
    Refer(Vec<(Seq, Vec<Finding>)>),
    Charge(Charges),
}

/// A part, with what it names looked up.
pub(super) enum Step {
    Rule(Rule, Vec<StoredResult>),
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
            Self::Sweep(_, results) | Self::Rule(_, results) => {
                results.retain(|stored| account.row.holds(&stored.result))
            }
            Self::Refer(found) => found.retain(|(stored, _)| account.row.holds(&stored.result)),
            _ => {}
        }
        Ok(account)
    }

    /// The results whose state it may change. None if it has no need of its player's log.
    pub(super) fn reach(&self) -> Option<Vec<Seq>> {
        match self {
            Self::Rule(rule, _) if rule.ruling == Ruling::Ban => None,
            Self::Sweep(_, results) | Self::Rule(_, results) => {
                Some(results.iter().map(|stored| stored.seq).collect())
            }
            Self::Undo(_, decision) => Some(decision.effects.restated().collect()),
            Self::Restore(stored) => Some(vec![stored.seq]),
            Self::Unban | Self::Erase => Some(Vec::new()),
            Self::Ban(_) | Self::EndProbation | Self::Refer(_) | Self::Charge(_) | Self::EraseMerged(_) => {
                None
            }
        }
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
        Part::Rule(rule) => return ruled(writer, rule, actor, now).await,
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
            let whole = Rule { case, ruling, version, results: None, is_first: true, is_last: true };
            ruled(writer, whole, actor, now).await?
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

async fn ruled(writer: &mut Session, rule: Rule, actor: &Actor, now: Millis) -> Result<(PlayerNumber, Step)> {
    let open = open_case(writer, rule.case, Some(actor).filter(|_| rule.is_first), now).await?;
    if open.version != rule.version {
        return Err(EngineError::StaleCase { case: rule.case, version: open.version });
    }
    let results = match &rule.results {
        _ if rule.ruling == Ruling::Ban => Vec::new(),
        Some(seqs) => writer.results_at(seqs).await?,
        None => writer.results_of_cases(&[rule.case], i64::MAX).await?,
    };
    Ok((open.player, Step::Rule(rule, results)))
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
    let action = action_at(writer, seq).await?;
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
