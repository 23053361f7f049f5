//! Players who are or were merged. A result stays filed under the name that it was sent under, and the merges in
//! force say whose it is.

use std::collections::{BTreeMap, BTreeSet};

use scoregate_ledger::Session;
use scoregate_model::{Entry, Event, Merging, PlayerNumber, ResultState, Seq};

use super::log::PlayerLog;
use crate::base::Result;

/// Whom each merged player was merged into.
#[derive(Default)]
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

/// The entries of all whom merges have ever tied together, since a decision on one can be about another's results.
#[derive(Default)]
pub(crate) struct Kin {
    entries: Vec<(Entry, Option<ResultState>)>,
    pub(crate) players: BTreeSet<PlayerNumber>,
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

    /// With the results of them all. Status, bans and places are only ever the player's own.
    pub(super) fn wide_log_of(&self, player: PlayerNumber) -> PlayerLog {
        let mut log = PlayerLog::default();
        for (entry, state) in self.entries.iter().cloned() {
            match &entry.event {
                Event::Opening(opening) if self.holders.of(opening.player) != player => {}
                event if event.player() == Some(player) => log.note(entry, state),
                _ => {
                    let (status, terms, bans, placings) =
                        (log.status, log.terms, log.bans.clone(), log.placings.len());
                    log.note(entry, state);
                    (log.status, log.terms, log.bans) = (status, terms, bans);
                    log.placings.truncate(placings);
                }
            }
        }
        log
    }

    pub(crate) fn log_of(&self, player: PlayerNumber) -> PlayerLog {
        let mut log = self.wide_log_of(player);
        log.keep_held_by(player, &self.holders);
        log
    }
}

impl PlayerLog {
    pub(crate) fn keep_held_by(&mut self, player: PlayerNumber, holders: &Holders) {
        self.parted_with =
            self.results.extract_if(.., |_, own| holders.of(own.result.sender()) != player).collect();
        self.corrections.retain(|(_, seq)| self.results.contains_key(seq));
        for own in self.results.values_mut().filter(|own| own.result.player != player) {
            (own.result.sent_as, own.result.player) = (Some(own.result.sender()), player);
        }
    }
}
