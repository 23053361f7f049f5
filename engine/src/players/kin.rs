//! Players who are or were merged. A result stays filed under the name that it was sent under, and the merges in
//! force say whose it is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use scoregate_ledger::Session;
use scoregate_model::{Entry, Event, Merging, PlayerNumber, ResultState, Seq};

use super::log::PlayerLog;
use crate::base::Result;

/// Whom each merged player was merged into.
#[derive(Clone, Default)]
pub(crate) struct Holders(BTreeMap<PlayerNumber, PlayerNumber>);

impl Holders {
    pub(crate) fn note(&mut self, Merging { from, into, is_undo, .. }: Merging) {
        if is_undo {
            self.0.remove(&from)
        } else {
            self.0.insert(from, into)
        };
    }

    pub(crate) fn of(&self, sender: PlayerNumber) -> PlayerNumber {
        self.0.get(&sender).map_or(sender, |&into| self.of(into))
    }
}

/// Whose log one is, among the players whose entries it is folded from.
pub(super) struct Ties {
    player: PlayerNumber,
    players: BTreeSet<PlayerNumber>,
    holders: Holders,
}

/// The entries of all whom merges have ever tied together, since a decision on one can be about another's results.
#[derive(Default)]
pub(crate) struct Kin {
    entries: Vec<(Entry, Option<ResultState>)>,
    players: BTreeSet<PlayerNumber>,
    pub(crate) holders: Holders,
}

impl Kin {
    pub(crate) async fn read(session: &mut Session, players: &[PlayerNumber], through: Seq) -> Result<Self> {
        let (mut kin, mut unread) =
            (Self { players: players.iter().copied().collect(), ..Self::default() }, players.to_vec());
        while !unread.is_empty() {
            let mut entries = session.entries_of(&unread).await?;
            entries.retain(|(entry, _)| entry.seq <= through);
            let named = entries
                .iter()
                .filter_map(|(entry, _)| entry.event.merging())
                .flat_map(|own| [own.from, own.into]);
            unread = named.filter(|&player| kin.players.insert(player)).collect();
            kin.entries.extend(entries);
        }
        kin.entries.sort_by_key(|(entry, _)| entry.seq);
        kin.entries
            .iter()
            .filter_map(|(entry, _)| entry.event.merging())
            .for_each(|merging| kin.holders.note(merging));
        Ok(kin)
    }

    pub(crate) fn size(&self) -> usize {
        self.entries.len()
    }

    /// With the results of them all.
    pub(super) fn wide_log_of(&self, player: PlayerNumber) -> PlayerLog {
        let ties = Ties { player, players: self.players.clone(), holders: self.holders.clone() };
        let mut log = PlayerLog { ties: Some(Arc::new(ties)), ..PlayerLog::default() };
        self.entries.iter().cloned().for_each(|(entry, state)| log.note_of_kin(entry, state));
        log
    }

    pub(crate) fn log_of(&self, player: PlayerNumber) -> PlayerLog {
        let mut log = self.wide_log_of(player);
        log.keep_own();
        log
    }
}

impl PlayerLog {
    /// Those under whom the next of this player's entries can be filed.
    pub(crate) fn kin(&self, player: PlayerNumber) -> Vec<PlayerNumber> {
        self.ties.as_ref().map_or(vec![player], |ties| ties.players.iter().copied().collect())
    }

    /// Status, bans and places are only ever the player's own.
    pub(super) fn note_of_kin(&mut self, entry: Entry, state: Option<ResultState>) {
        match (&entry.event, self.ties.as_deref()) {
            (Event::Opening(opening), Some(ties)) if ties.holders.of(opening.player) != ties.player => {}
            (event, Some(ties)) if event.player() != Some(ties.player) => {
                let (status, terms, bans, placings) =
                    (self.status, self.terms, self.bans.clone(), self.placings.len());
                self.note(entry, state);
                (self.status, self.terms, self.bans) = (status, terms, bans);
                self.placings.truncate(placings);
            }
            _ => self.note(entry, state),
        }
    }

    /// Once entries of their kin have been noted.
    pub(crate) fn keep_own(&mut self) {
        if let Some(ties) = self.ties.clone() {
            self.keep_held_by(ties.player, &ties.holders);
        }
    }

    pub(crate) fn keep_held_by(&mut self, player: PlayerNumber, holders: &Holders) {
        self.parted_with
            .extend(self.results.extract_if(.., |_, own| holders.of(own.result.sender()) != player));
        self.corrections.retain(|(_, seq)| self.results.contains_key(seq));
        for own in self.results.values_mut().filter(|own| own.result.player != player) {
            (own.result.sent_as, own.result.player) = (Some(own.result.sender()), player);
        }
    }
}
