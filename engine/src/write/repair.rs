//! Mends derived rows that differ from the log.

use scoregate_ledger::{Segment, Writes};
use scoregate_model::{Decision, DecisionKind, Effects, Event, PlayerNumber, Regrouping};

use super::state::Admission;
use crate::base::{Actor, Result};
use crate::players::{Mismatch, derive, mark_period};

impl Admission {
    /// Those of these players whose derived rows differ from the log while nothing else can write. A repair is an
    /// entry like any other, so that followers and other gateways learn of it.
    pub(crate) async fn confirm_mismatches(
        &mut self,
        players: Vec<PlayerNumber>,
        repair: Option<Actor>,
    ) -> Result<Vec<Mismatch>> {
        let (mut writer, now) = self.begin().await?;
        let mismatches = derive(&mut writer, &self.catalog, &players).await?;
        let Some(actor) = repair.filter(|_| !mismatches.is_empty()) else { return Ok(mismatches) };
        let mut writes = Writes::default();
        for mismatch in mismatches.clone() {
            self.accounts.forget(&mismatch.player.name);
            let repair =
                Decision::by_nobody(DecisionKind::Repair, mismatch.player.number, Effects::default());
            writes.events.push(Event::Decision(Box::new(Decision { by: actor.by.clone(), ..repair })));
            writes.players.push(mismatch.player);
            mismatch
                .tables
                .iter()
                .for_each(|(board, table)| mark_period(&self.catalog, (*board, table), &mut writes));
            writes.tallies.extend(mismatch.tallies);
            writer.set_result_states(&mismatch.result_states).await?;
            writes.changes.extend(mismatch.changes);
        }
        self.devices.clear();

        self.commit(writer, writes, now).await.map(|_| mismatches)
    }

    /// Sets groups' totals to what their parts give. Each is named by the table of those.
    pub(crate) async fn recount_groups(&mut self, groups: Vec<Segment>, actor: Actor) -> Result<()> {
        let (writer, now) = self.begin().await?;
        let mut writes = Writes::of(Event::Regrouping(Regrouping { by: actor.by }));
        groups.iter().for_each(|(parts, table)| mark_period(&self.catalog, (*parts, table), &mut writes));
        writes.former_parts.extend(groups.into_iter().map(|group| (group, Default::default())));
        self.commit(writer, writes, now).await.map(drop)
    }
}
