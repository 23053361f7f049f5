//! Makes one player's results another's, and hands them back. Each is one commit, with an entry for either player.

use itertools::Itertools;
use scoregate_ledger::{Writer, Writes};
use scoregate_model::{
    Catalog, Decision, DecisionKind, Effects, Event, LatePlacing, Merging, Millis, Player, Seq, TableKey,
    limits, quoted,
};

use super::handover::Handover;
use crate::base::{Actor, EngineError, Kind, Result};
use crate::players::{Account, PlayerLog, player_named};
use crate::write::WriterHandle;
use crate::write::state::Admission;

fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(EngineError::Refused(reason.into()))
}

impl WriterHandle {
    /// Returns the entry that undoes it, or None if the two are one already.
    pub async fn merge(&self, player: Player, into: Player, actor: Actor) -> Result<Option<Seq>> {
        let actor = actor.checked()?;
        let mut session = self.projections.log.read().await?;
        let (from, other) =
            (session.players_by_name(&[&player]).await?.pop(), player_named(&mut session, &into).await.ok());
        drop(session);
        let prepared = match from.zip(other).filter(|(from, _)| from.state.merged_into().is_none()) {
            Some((from, into)) => {
                Some(Handover::prepare(&self.projections, (from.number, into.number, false)).await?)
            }
            None => None,
        };
        self.run(move |admission| Box::pin(admission.merge((player, into), prepared, actor))).await
    }

    /// By the first of its entries.
    pub(super) async fn undo_merge(&self, first: Seq, merged: Merging, actor: Actor) -> Result<Option<Seq>> {
        let actor = actor.checked()?;
        let prepared = Handover::prepare(&self.projections, (merged.from, merged.into, true)).await?;
        self.run(move |admission| Box::pin(admission.undo_merge((first, merged), prepared, actor))).await
    }
}

impl Admission {
    async fn merge(
        &mut self,
        (player, into): (Player, Player),
        prepared: Option<Handover>,
        actor: Actor,
    ) -> Result<Option<Seq>> {
        let (mut writer, now) = self.begin().await?;
        let from = writer
            .players_by_name(&[&player])
            .await?
            .pop()
            .ok_or_else(|| EngineError::unknown(Kind::Player, &player))?;
        let (holder, into) = (writer.holder(from.clone()).await?, player_named(&mut writer, &into).await?);
        if from.number == into.number {
            return refuse(
                "a player cannot be merged into themselves, nor into one who was merged into them",
            );
        } else if holder.number == into.number {
            return Ok(None);
        } else if holder.number != from.number {
            return refuse(format!(
                "this player is merged into {}; undo that first",
                quoted(holder.name.as_str())
            ));
        } else if let Some((own, other)) = from.state.open_case.zip(into.state.open_case) {
            return refuse(format!(
                "both have an open case; decide one of the cases {own} and {other} first"
            ));
        } else if from.senders().count() + into.state.merged_from().count() > limits::MERGED {
            return refuse(format!(
                "one player would be over the limit of {} merged accounts",
                limits::MERGED
            ));
        }

        let status = from.state.status;
        let ban = if status.banned {
            status.banned_until.or(Some(Millis(i64::MAX)))
        } else {
            from.state.terms.served_ban
        };
        let merging =
            Merging { from: from.number, into: into.number, is_undo: false, ban, case: from.state.open_case };
        self.change_hands((writer, now), prepared, merging, None, actor).await
    }

    async fn undo_merge(
        &mut self,
        (first, merged): (Seq, Merging),
        prepared: Handover,
        actor: Actor,
    ) -> Result<Option<Seq>> {
        let (mut writer, now) = self.begin().await?;
        let action =
            writer.action(first).await?.filter(|action| action.entry.event.merging() == Some(merged));
        if let Some(undo) = action.ok_or_else(|| EngineError::unknown(Kind::Decision, first))?.undone_by {
            return refuse(format!("decision {first} was already undone, by entry {undo}"));
        }
        let (from, into) = writer
            .players_by_number(&[merged.from, merged.into])
            .await?
            .into_iter()
            .sorted_by_key(|row| row.number != merged.from)
            .collect_tuple()
            .ok_or(EngineError::Erased)?;
        if into.state.merged_into().is_some() {
            return refuse("the two have since been merged into a third; undo that first");
        }
        let results = match into.state.open_case {
            Some(case) => writer.senders_in_case(case).await?,
            None => Vec::new(),
        };
        let leaving = results.iter().filter(|(_, sender)| from.senders().contains(sender)).count();
        let case = match into.state.open_case {
            Some(case) if 0 < leaving && leaving < results.len() => {
                return refuse(format!("case {case} has results of both; decide it first"));
            }
            open => open.filter(|_| leaving > 0 || (results.is_empty() && open == merged.case)),
        };
        self.change_hands(
            (writer, now),
            Some(prepared),
            Merging { is_undo: true, ban: None, case, ..merged },
            Some(first),
            actor,
        )
        .await
    }

    async fn change_hands(
        &mut self,
        (mut writer, now): (Writer, Millis),
        prepared: Option<Handover>,
        merging: Merging,
        undone: Option<Seq>,
        actor: Actor,
    ) -> Result<Option<Seq>> {
        let (catalog, first) = (self.catalog.clone(), writer.held_head().position.seq.next());
        let mut from = Account::load_one(&mut writer, &catalog, merging.from).await?;
        let mut into = Account::load_one(&mut writer, &catalog, merging.into).await?;
        let stored = [from.stored(), into.stored()];
        let in_force = (self.projections.view().era, &*catalog);
        let Handover { before: [own, other], after, obstacle, .. } =
            Handover::top_up(prepared, &mut writer, in_force, merging).await?;
        let (mut writes, mut placings) = (Writes::default(), Vec::new());
        if !merging.is_undo {
            check_openings(&catalog, &own, &other).and(check_openings(&catalog, &other, &own))?;
            placings = take_over_places(&catalog, &own, &mut into);
            // A probation that a reviewer ended is not to come back with the results that gave it.
            if into.row.state.status.probation_until.is_none() {
                into.row.state.terms.waived = into.row.state.terms.waived.max(from.row.state.terms.waived);
            }
        }
        relate(&mut from, &mut into, merging);

        let seqs = [(first, undone), (first.next(), undone.map(Seq::next))];
        for (mut account, stored, mut past, (seq, undone)) in
            itertools::izip!([from, into], stored, after, seqs)
        {
            let (player, before) = (account.row.number, stored.state.clone().unwrap_or_default());
            let state = &mut account.row.state;
            match undone {
                Some(undone) => {
                    past.bans.undo(undone);
                    writer.mark_undone(undone, seq).await?;
                }
                None => past.bans.take_over(player, (seq, now), merging),
            }
            past.bans.apply(state, now);
            past.review_probation(state, now);
            state.career = None;
            if !state.status.banned && state.open_case.is_none() && !past.held().is_empty() {
                return refuse(
                    "a ban has left results held, which no case could then decide; unban and decide them first",
                );
            }
            obstacle.as_ref().map_or(Ok(()), refuse)?;
            let tallies = account.tallies.refolded(&catalog, &past);
            tallies.check_range(&catalog)?;
            tallies
                .overdraft_since(&account.tallies, &catalog)
                .map_or(Ok(()), |finding| refuse(finding.message))?;
            account.tallies = tallies;
            if let Some(placer) = self.placer() {
                placings.extend(
                    placer
                        .place_account(&mut writer, &mut account, &past.counted().collect_vec(), &mut writes)
                        .await?,
                );
            }
            account.touch_case(&stored);
            account.write_changes(&stored, &catalog, &mut writes);
            self.accounts.forget(&account.row.name);

            let (Actor { by, note }, kind) =
                (actor.clone(), undone.map_or(DecisionKind::Merge, DecisionKind::Undo));
            let effects =
                Effects { merging: Some(merging), ..Effects::default() }.between(&before, &account.row.state);
            writes.events.push(Event::Decision(Box::new(Decision {
                note,
                filter: None,
                kind,
                player,
                by,
                effects,
                part_of: (seq != first).then_some(first),
            })));
        }
        writes.events.extend(placings);
        self.commit(writer, writes, now).await.map(|_| Some(first))
    }
}

/// An opening stands in for all of its player's results up to a time, and would swallow the other's.
fn check_openings(catalog: &Catalog, own: &PlayerLog, other: &PlayerLog) -> Result<()> {
    for ((family, table), (_, opening)) in &own.openings {
        let Some(board) = catalog.family(*family).next() else { continue };
        if other.openings.keys().any(|(family, _)| catalog.family(*family).next().is_some()) {
            return refuse("both have an opening, and two cannot be combined");
        } else if other.counted_in(board, table).any(|result| result.at <= opening.through) {
            return refuse(format!(
                "one has an opening on {}, which would stand in for the other's earlier results",
                board.name
            ));
        }
    }
    Ok(())
}

/// Where only the merged player has a bucket, their results stay in it.
fn take_over_places(catalog: &Catalog, merged: &PlayerLog, into: &mut Account) -> Vec<Event> {
    let taken = merged.places_given(catalog).filter_map(|(result, placing, place)| {
        let table = TableKey::new(placing.period, []);
        into.tallies.get(placing.places, &table).is_none().then(|| {
            into.tallies.set(placing.places, table, Some(place));
            Event::Placing(LatePlacing { player: into.row.number, result, placing })
        })
    });
    taken.collect()
}

/// Records whose the results are, and moves the open case with its restriction.
fn relate(from: &mut Account, into: &mut Account, merging: Merging) {
    from.row.state.merges.get_or_insert_default().into = (!merging.is_undo).then_some(merging.into);
    let held = &mut into.row.state.merges.get_or_insert_default().from;
    for sender in from.row.senders() {
        if merging.is_undo {
            held.remove(&sender)
        } else {
            held.insert(sender)
        };
    }
    let (giver, taker) = if merging.is_undo { (into, from) } else { (from, into) };
    if let Some(mut case) = giver.open_case.take_if(|case| Some(case.id) == merging.case) {
        (case.player, case.version) = (taker.row.number, case.version + 1);
        (taker.row.state.open_case, taker.open_case) = (giver.row.state.open_case.take(), Some(case));
        taker.row.state.status.restricted = std::mem::take(&mut giver.row.state.status.restricted);
    }
}
