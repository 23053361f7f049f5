//! A player's rows in memory, and those that a change to it writes.

use std::collections::BTreeMap;

use foldhash::HashMap;
use scoregate_ledger::{CaseRow, PlayerRow, Seat, Session, StoredResult, Writer};
use scoregate_model::{
    Case, CaseId, Catalog, Decision, DecisionKind, Effects, Event, Finding, Millis, Player, PlayerNumber,
    PlayerState, ResultState, Seq, Verdict,
};
use scoregate_rules::PlayerHistory;

use super::log::PlayerLog;
use super::tallies::Tallies;
use crate::base::{EngineError, Result};

#[derive(Clone)]
pub(crate) struct Account {
    pub(crate) row: PlayerRow,
    pub(crate) tallies: Tallies,
    pub(crate) history: PlayerHistory,
    /// Those that have been needed lately, not all.
    pub(crate) seats: Vec<Seat>,
    pub(crate) open_case: Option<Case>,
}

/// An account as the ledger has it, to compare with once it has been worked on.
pub(crate) struct Stored {
    /// None for a new player.
    pub(crate) state: Option<PlayerState>,
    pub(super) case: Option<Box<Case>>,
}

impl Account {
    fn unread(row: PlayerRow) -> Self {
        Self {
            row,
            tallies: Tallies::default(),
            history: PlayerHistory::default(),
            seats: Vec::new(),
            open_case: None,
        }
    }

    /// A player whom the log has never seen, who takes the number after `last`.
    pub(crate) fn newcomer(name: &Player, last: &mut PlayerNumber, first_seen: Millis) -> (Stored, Self) {
        last.0 += 1;
        let state = PlayerState { first_seen, ..PlayerState::default() };
        let mut account = Self::unread(PlayerRow { number: *last, name: name.clone(), state });
        (account.tallies.is_complete, account.history) = (true, PlayerHistory::empty());
        (Stored { state: None, case: None }, account)
    }

    /// With their tallies in every table.
    pub(crate) async fn load(
        session: &mut Session,
        catalog: &Catalog,
        rows: Vec<PlayerRow>,
    ) -> Result<Vec<Self>> {
        let mut accounts = Self::load_without_tallies(session, rows).await?;
        Self::complete_tallies(session, catalog, accounts.iter_mut().collect()).await?;
        Ok(accounts)
    }

    pub(crate) async fn complete_tallies(
        session: &mut Session,
        catalog: &Catalog,
        accounts: Vec<&mut Self>,
    ) -> Result<()> {
        let mut partial = BTreeMap::new();
        for account in accounts {
            if !std::mem::replace(&mut account.tallies.is_complete, true) {
                partial.insert(account.row.number, &mut account.tallies);
            }
        }
        for row in session.all_tallies(catalog, &Vec::from_iter(partial.keys().copied())).await? {
            if catalog.board_by_id(row.board).is_some_and(|board| !board.is_copied(&row.table)) {
                partial.entry(row.player).and_modify(|tallies| tallies.learn(row));
            }
        }
        Ok(())
    }

    pub(crate) async fn load_without_tallies(
        session: &mut Session,
        rows: Vec<PlayerRow>,
    ) -> Result<Vec<Self>> {
        let cases: Vec<_> = rows.iter().filter_map(|row| row.state.open_case).collect();
        let places: HashMap<_, _> = rows.iter().map(|row| row.number).zip(0..).collect();
        let mut accounts: Vec<_> = rows.into_iter().map(Self::unread).collect();
        for CaseRow { case, .. } in session.cases_by_id(&cases).await? {
            if let Some(&place) = places.get(&case.player) {
                accounts[place].open_case = Some(case);
            }
        }
        Ok(accounts)
    }

    pub(crate) async fn load_one(
        session: &mut Session,
        catalog: &Catalog,
        number: PlayerNumber,
    ) -> Result<Self> {
        let rows = session.players_by_number(&[number]).await?;
        let account = Self::load(session, catalog, rows).await?.pop();
        account.ok_or(EngineError::Erased)
    }

    pub(crate) fn stored(&self) -> Stored {
        Stored { state: Some(self.row.state.clone()), case: self.open_case.clone().map(Box::new) }
    }

    /// An estimate, for the cache's bound.
    pub(crate) fn bytes(&self) -> usize {
        let career =
            self.row.state.career.as_ref().map_or(0, |career| career.stats.len() + career.records.len());
        let rows = size_of_val(self.tallies.cells()) + size_of_val(&self.seats[..]);
        size_of::<Self>() + self.history.bytes() + rows + 64 * career
    }

    /// Approves a case, for real or in a preview: counts its held results in turn, each correction in place of its
    /// original. Returns those that would overdraw or overflow, and are rejected instead. `past` is left with the
    /// new states.
    pub(crate) fn approve(
        &mut self,
        catalog: &Catalog,
        past: &mut PlayerLog,
        results: &[StoredResult],
        now: Millis,
    ) -> Vec<(Seq, Finding)> {
        let (mut rejected, held) =
            (Vec::new(), || results.iter().filter(|stored| stored.state == ResultState::Held));
        for held in held() {
            if let Some(finding) = self.count_late(catalog, past, held) {
                past.set_state(held.seq, ResultState::Rejected);
                rejected.push((held.seq, finding));
            }
        }
        if held().next().is_some() {
            past.review_probation(&mut self.row.state, now);
        }
        rejected
    }

    /// Counts a result that does not, in place of what it corrects. If that would overdraw or overflow, nothing changes.
    pub(crate) fn count_late(
        &mut self,
        catalog: &Catalog,
        past: &mut PlayerLog,
        stored: &StoredResult,
    ) -> Option<Finding> {
        let (before, finding) = if stored.result.original.is_none() {
            past.set_state(stored.seq, ResultState::Counted);
            (
                vec![(stored.seq, stored.state)],
                self.tallies.count(catalog, &stored.result, Verdict::Accepted, None),
            )
        } else {
            (past.count_in_its_line(stored.seq), self.recount(catalog, past))
        };
        finding.inspect(|_| before.into_iter().for_each(|(seq, state)| past.set_state(seq, state)))
    }

    /// Folds the tallies afresh, unless that would overdraw or overflow one.
    fn recount(&mut self, catalog: &Catalog, past: &PlayerLog) -> Option<Finding> {
        let tallies = self.tallies.refolded(catalog, past);
        let finding = tallies.overdraft_since(&self.tallies, catalog).or_else(|| tallies.overflow(catalog));
        if finding.is_none() {
            self.tallies = tallies;
        }
        finding
    }

    /// If so, every table's tally must be at hand before the changes are written.
    pub(crate) fn is_shown_or_hidden_since(&self, stored: &Stored) -> bool {
        let visibility = |state: &PlayerState| (state.status.listed(), state.unpaid_until());
        stored.state.as_ref().is_some_and(|state| visibility(state) != visibility(&self.row.state))
    }

    /// For whatever changes what deciding their open case would do, so that nobody decides it unseen.
    pub(crate) fn touch_case(&mut self, stored: &Stored) {
        if let Some(case) = self
            .open_case
            .as_mut()
            .filter(|case| stored.case.as_ref().is_some_and(|old| old.version == case.version))
        {
            case.version += 1;
        }
    }

    /// The bans of erased players who had these new players' names, and that are still in force.
    pub(crate) async fn inherit_bans(
        writer: &mut Writer,
        mut new: Vec<&mut Self>,
        now: Millis,
    ) -> Result<Vec<Event>> {
        if writer.held_head().erased_seq == Seq(0) {
            return Ok(Vec::new());
        }
        let names: Vec<_> = new.iter().map(|account| writer.key().player(&account.row.name)).collect();
        let mut bans = writer.aside().erased_bans(&names).await?;
        bans.retain(|(_, until)| until.is_none_or(|until| until > now));
        let entries = bans.into_iter().map(|(place, until)| {
            let PlayerRow { number, state, .. } = &mut new[place].row;
            let before = state.clone();
            state.ban(until, now);
            let (kind, effects) =
                (DecisionKind::InheritedBan { until }, Effects::default().between(&before, state));
            Event::Decision(Box::new(Decision::by_nobody(kind, *number, effects)))
        });
        Ok(entries.collect())
    }

    /// The player's open case, which is opened if they have none. True if it was.
    pub(crate) fn case(&mut self, last_case: &mut CaseId, now: Millis) -> (&mut Case, bool) {
        let is_new = self.open_case.is_none();
        last_case.0 += i64::from(is_new);
        let case = self.open_case.get_or_insert_with(|| Case::open(*last_case, self.row.number, now));
        self.row.state.open_case = Some(case.id);
        (case, is_new)
    }
}
