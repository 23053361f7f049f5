//! Decisions about one player. Each is logged with its concrete effects.

use scoregate_ledger::{Seat, StoredResult, Writer, Writes};
use scoregate_model::{
    CaseId, CaseStatus, Catalog, Check, Decision, DecisionKind, Effects, Event, Player, PlayerNumber,
    ResultId, ResultState, Ruling, Seq, Transition,
};

use super::Actor;
use super::accounts::{Account, Past};
use super::state::Admission;
use crate::{EngineError, Kind, Result};

const EXPIRIES_A_COMMIT: usize = 2_000;

#[derive(Clone, Debug)]
pub enum Command {
    Case { case: CaseId, ruling: Ruling, version: i64 },
    Ban(Player),
    Unban(Player),
    Void(ResultId),
    Restore(ResultId),
}

/// A decision being worked out.
struct Working<'a> {
    writer: &'a mut Writer,
    catalog: &'a Catalog,
    account: Account,
    effects: Effects,
    writes: Writes,
}

impl Admission {
    pub(super) async fn decide(&mut self, command: Command, actor: Actor) -> Result<Seq> {
        let mut writer = self.begin().await?;
        let (head, catalog) = (writer.held_head(), self.catalog.clone());
        let (player, result) = self.subject_of(&mut writer, &command).await?;
        let account = Account::load_one(&mut writer, &catalog, player).await?;
        let (stored, status) = (account.stored(), account.row.state.status);
        let mut working = Working {
            writer: &mut writer,
            catalog: &catalog,
            account,
            effects: Effects::default(),
            writes: Writes::default(),
        };
        let kind = match (command, result) {
            (Command::Case { case, ruling, .. }, _) => working.rule_on(case, ruling).await?,
            (Command::Void(_), Some(result)) => working.void(&[result]).await.map(|()| DecisionKind::Void)?,
            (Command::Restore(_), Some(result)) => working.restore(result)?,
            (command, _) => working.set_banned(matches!(command, Command::Ban(_))),
        };
        let Working { account, mut effects, mut writes, .. } = working;
        effects.status = Some(Transition { from: status, to: account.row.state.status })
            .filter(|step| step.from != step.to);
        if effects == Effects::default() {
            return Ok(head.position.seq);
        }
        self.accounts.forget(&account.row.name);
        if !effects.findings.is_empty() {
            self.devices.clear();
        }
        account.write_changes(&stored, &catalog, &mut writes);
        writer
            .set_result_states(&effects.results.iter().map(|(seq, step)| (*seq, step.to)).collect::<Vec<_>>())
            .await?;
        writes.events.push(Event::Decision(Box::new(Decision {
            note: actor.note,
            kind,
            player,
            by: actor.by,
            effects,
        })));
        Ok(self.commit(writer, writes, self.now(&head)).await?.position.seq)
    }

    /// The player whom a command is about, and the result if it names one.
    async fn subject_of(
        &self,
        writer: &mut Writer,
        command: &Command,
    ) -> Result<(PlayerNumber, Option<StoredResult>)> {
        match command {
            &Command::Case { case: id, version, .. } => {
                let case = writer
                    .cases_by_id(&[id])
                    .await?
                    .pop()
                    .ok_or_else(|| EngineError::unknown(Kind::Case, id))?;
                if case.status != CaseStatus::Open {
                    Err(EngineError::CaseClosed { case: id, status: case.status })
                } else if case.version != version {
                    Err(EngineError::StaleCase { case: id, version: case.version })
                } else {
                    Ok((case.player, None))
                }
            }
            Command::Ban(name) | Command::Unban(name) => {
                let row = writer.players_by_name(&[name]).await?.pop();
                Ok((row.ok_or_else(|| EngineError::unknown(Kind::Player, name))?.number, None))
            }
            Command::Void(id) | Command::Restore(id) => {
                let found = writer.results_by_id(&[self.game.log.key().result(id)]).await?.pop();
                let (_, stored, _) = found.ok_or_else(|| EngineError::unknown(Kind::Result, id))?;
                Ok((stored.result.player, Some(stored)))
            }
        }
    }

    /// Ends some of the probations that have run out. True if more may be due.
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
            let (stored, from) = (account.stored(), account.row.state.status);
            account.row.state.status.probation_until = None;
            account.write_changes(&stored, &self.catalog, &mut writes);
            writes.events.push(Event::Decision(Box::new(Decision {
                note: None,
                kind: DecisionKind::Expiry,
                player: account.row.number,
                by: None,
                effects: Effects {
                    status: Some(Transition { from, to: account.row.state.status }),
                    ..Effects::default()
                },
            })));
        }
        self.commit(writer, writes, now).await?;
        Ok(due.len() == EXPIRIES_A_COMMIT)
    }
}

impl Working<'_> {
    fn set_banned(&mut self, banned: bool) -> DecisionKind {
        self.account.row.state.status.banned = banned;
        if banned { DecisionKind::Ban { until: None } } else { DecisionKind::Unban }
    }

    fn set_state(&mut self, result: &StoredResult, to: ResultState) {
        self.effects.results.push((result.seq, Transition { from: result.state, to }));
    }

    async fn rule_on(&mut self, id: CaseId, ruling: Ruling) -> Result<DecisionKind> {
        let results = self.writer.results_of_cases(&[id], i64::MAX).await?;
        match ruling {
            Ruling::Approve => self.approve(&results),
            Ruling::Void => self.void(&results).await?,
            Ruling::Ban => self.account.row.state.status.banned = true,
        }
        // Even a ban lifts the restriction: with the case closed, nothing else could.
        self.account.row.state.status.restricted = false;
        self.account.row.state.open_case = None;
        if let Some(mut case) = self.account.open_case.take() {
            (case.status, case.version) = (ruling.into(), case.version + 1);
            self.writes.cases.push(case);
        }
        self.effects.case = Some((id, Transition { from: CaseStatus::Open, to: ruling.into() }));
        Ok(DecisionKind::Case(ruling))
    }

    fn approve(&mut self, results: &[StoredResult]) {
        for held in results.iter().filter(|stored| stored.state == ResultState::Held) {
            match scoregate_rules::count(self.catalog, &mut self.account.tallies, &held.result) {
                Ok(()) => self.set_state(held, ResultState::Counted),
                Err(finding) => {
                    self.set_state(held, ResultState::Rejected);
                    self.effects.findings.push((held.seq, finding));
                }
            }
        }
        let device_rules: Vec<_> =
            self.catalog.rules.iter().filter(|rule| matches!(rule.check, Check::Device { .. })).collect();
        let shared = results.iter().map(|stored| &stored.result).filter(|result| {
            result.findings.iter().any(|finding| {
                finding.opens_case() && device_rules.iter().any(|rule| rule.name == finding.rule)
            })
        });
        let seats: std::collections::BTreeMap<_, _> =
            shared.filter_map(|result| result.device.zip(result.seat)).collect();
        for (device, seat) in seats {
            self.effects.cleared_devices.push(device);
            self.writes.seats.push(Seat { device, player: self.account.row.number, seat, cleared: true });
        }
    }

    /// A best or a latest cannot be taken back out, so the player's tallies are folded afresh.
    async fn void(&mut self, results: &[StoredResult]) -> Result<()> {
        for stored in
            results.iter().filter(|stored| matches!(stored.state, ResultState::Counted | ResultState::Held))
        {
            self.set_state(stored, ResultState::Voided);
        }
        if results.iter().all(|stored| stored.state != ResultState::Counted) {
            return Ok(());
        }
        let player = self.account.row.number;
        let mut past = Past::read(self.writer, &[player]).await?.remove(&player).unwrap_or_default();
        for voided in results {
            past.results.remove(&voided.seq);
        }
        for (board, tally) in self.catalog.boards.values().zip(&mut self.account.tallies) {
            *tally = past.tally(board);
            if tally.as_ref().is_some_and(|tally| tally.standing().is_none()) {
                return Err(EngineError::Refused(format!(
                    "without it, a total on {} would leave the 64-bit range",
                    board.name
                )));
            }
        }
        Ok(())
    }

    /// A result goes back to being held only while its case can still approve it.
    fn restore(&mut self, stored: StoredResult) -> Result<DecisionKind> {
        let awaits_review =
            stored.result.case.is_some() && stored.result.case == self.account.row.state.open_case;
        match (stored.state, ResultState::from(stored.result.verdict)) {
            (ResultState::Rejected, _) => {
                return Err(EngineError::Refused(
                    "it was rejected, and only a voided result can be restored".into(),
                ));
            }
            (ResultState::Counted, _) => {}
            (ResultState::Held, _) if awaits_review => {}
            (_, ResultState::Held) if awaits_review => self.set_state(&stored, ResultState::Held),
            _ => {
                scoregate_rules::count(self.catalog, &mut self.account.tallies, &stored.result)
                    .map_err(|finding| EngineError::Refused(finding.message))?;
                self.set_state(&stored, ResultState::Counted);
            }
        }
        Ok(DecisionKind::Restore)
    }
}
