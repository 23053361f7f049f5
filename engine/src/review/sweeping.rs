//! Voids or restores every result that fits a description, as after an exploit, a leak or an outage.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use scoregate_ledger::StoredResult;
use scoregate_model::{Action, Event, InvalidField, Millis, Player, ResultState, Seq, did_you_mean, quoted};
use serde::{Deserialize, Serialize};

use super::ReviewDesk;
use super::results::ResultView;
use crate::base::{Actor, Result};
use crate::players::{is_voidable, player_named};
use crate::write::{Part, Sweep};

const ENTRIES_A_PAGE: i64 = 5_000;
const EXAMPLES: usize = 20;

/// A result must meet all that is given.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ResultFilter {
    /// Played at or after this, and before `to`.
    pub from: Option<Millis>,
    pub to: Option<Millis>,
    #[serde(rename = "match")]
    pub game_match: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub stat: Option<String>,
    pub min: Option<i64>,
    pub max: Option<i64>,
    /// The name of the key that sent it.
    pub key: Option<String>,
    pub player: Option<Player>,
    /// To restore: it was held or rejected by this rule, and by no other.
    pub rule: Option<String>,
    /// To restore: it came after its period had closed.
    pub late: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Swept {
    /// The entry that undoes it all. None for a dry run, or if nothing changed.
    pub decision: Option<Seq>,
    /// The log's last entry once it was done.
    pub seq: Seq,
    /// The last entry that was looked at.
    pub through: Seq,
    /// Those that fit.
    pub results: u64,
    pub players: u64,
    pub examples: Vec<ResultView>,
}

impl ResultFilter {
    /// All but its player.
    fn fits(&self, sweep: Sweep, stored @ StoredResult { result, state, .. }: &StoredResult) -> bool {
        let in_range =
            |value: i64| self.min.is_none_or(|min| value >= min) && self.max.is_none_or(|max| value <= max);
        let Some(text) = &result.text else { return false };
        let is_due = match sweep {
            Sweep::Void => state.is_in_play(),
            Sweep::Disown => is_voidable(stored) || *state == ResultState::Voided,
            Sweep::Excuse => state.is_in_play() && !result.late.is_empty(),
            Sweep::Count => {
                let stopping = result
                    .findings
                    .iter()
                    .filter(|finding| finding.enforces(Action::Hold) || finding.enforces(Action::Reject));
                let rules: BTreeSet<_> = stopping.map(|finding| &finding.rule).collect();
                matches!(state, ResultState::Held | ResultState::Rejected) && rules.into_iter().eq(&self.rule)
            }
        };
        is_due
            && self.from.is_none_or(|from| result.at >= from)
            && self.to.is_none_or(|to| result.at < to)
            && self.game_match.as_ref().is_none_or(|id| text.game_match.as_deref() == Some(id))
            && self.tags.iter().all(|(tag, value)| result.tag(tag) == Some(value))
            && self.stat.as_ref().is_none_or(|stat| result.stat(stat).is_some_and(in_range))
            && (self.key.is_none() || self.key.as_deref() == result.key.as_deref())
    }

    fn check(&self, stats: &BTreeSet<String>) -> Result<(), InvalidField> {
        let (field, reason) = match &self.stat {
            _ if *self == Self::default() => ("filter", "is empty, and would void every result".into()),
            Some(_) if *self == Self { stat: self.stat.clone(), ..Self::default() } => {
                ("stat", "alone would void every result that has it; give min or max too".into())
            }
            None if self.min.or(self.max).is_some() => ("stat", "is required by min and max".into()),
            Some(stat) if !stats.contains(stat) => {
                ("stat", format!("{} is not a stat{}", quoted(stat), did_you_mean(stat, stats)))
            }
            _ if self.from.zip(self.to).is_some_and(|(from, to)| from >= to) => {
                ("to", "must be after from".into())
            }
            _ if self.min.zip(self.max).is_some_and(|(min, max)| min > max) => {
                ("max", "must not be below min".into())
            }
            _ => return Ok(()),
        };
        Err(InvalidField::new(field, reason))
    }
}

impl ReviewDesk {
    /// With no actor it is a dry run. Giving that run's `through` leaves out whatever has come since.
    pub async fn void_where(
        &self,
        filter: &ResultFilter,
        through: Option<Seq>,
        actor: Option<Actor>,
    ) -> Result<Swept> {
        if filter.rule.is_some() || filter.late {
            return Err(InvalidField::new(
                if filter.late { "late" } else { "rule" },
                "applies only to a restore",
            )
            .into());
        }
        self.sweep(if filter.key.is_some() { Sweep::Disown } else { Sweep::Void }, filter, through, actor)
            .await
    }

    /// As [`Self::void_where`].
    pub async fn restore_where(
        &self,
        filter: &ResultFilter,
        through: Option<Seq>,
        actor: Option<Actor>,
    ) -> Result<Swept> {
        if filter.rule.is_some() == filter.late {
            return Err(InvalidField::new("filter", "must have either `rule` or `late`").into());
        }
        self.sweep(if filter.late { Sweep::Excuse } else { Sweep::Count }, filter, through, actor).await
    }

    /// The results that a dry run at an entry would have passed over, for a state that has changed since.
    async fn changed_since(&self, sweep: Sweep, through: Seq) -> Result<BTreeSet<Seq>> {
        let (mut were, mut passed_over) = (BTreeMap::new(), BTreeSet::new());
        for after in
            (through.0..self.projections.learn_head().await?.position.seq.0).step_by(ENTRIES_A_PAGE as usize)
        {
            for entry in self.log.read().await?.other_entries(Seq(after), ENTRIES_A_PAGE).await? {
                let Event::Decision(decision) = entry.event else { continue };
                for (seq, step) in decision.effects.results {
                    were.entry(seq).or_insert(step.from);
                }
                passed_over.extend(decision.effects.unexcused.into_iter().filter(|_| sweep == Sweep::Excuse));
            }
        }
        let was_due = |state: ResultState| {
            if sweep == Sweep::Count {
                matches!(state, ResultState::Held | ResultState::Rejected)
            } else {
                state.is_in_play()
            }
        };
        passed_over.extend(were.into_iter().filter(|(_, state)| !was_due(*state)).map(|(seq, _)| seq));
        Ok(passed_over)
    }

    async fn sweep(
        &self,
        sweep: Sweep,
        filter: &ResultFilter,
        through: Option<Seq>,
        actor: Option<Actor>,
    ) -> Result<Swept> {
        let head = self.projections.learn_head().await?.position.seq;
        filter.check(&self.projections.catalog().definition.stats)?;
        let only = match &filter.player {
            Some(name) => Some(player_named(&mut self.log.read().await?, name).await?),
            None => None,
        };
        let through = through.unwrap_or(head).min(head);
        let (mut by_player, mut examples) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        let mut voided = BTreeMap::<_, Vec<_>>::new();
        for after in (0..through.0).step_by(ENTRIES_A_PAGE as usize) {
            let count = ENTRIES_A_PAGE.min(through.0 - after);
            let page = self.log.read().await?.results_after(Seq(after), count).await?;
            for stored in page.into_iter().filter(|stored| {
                only.as_ref().is_none_or(|only| only.holds(&stored.result)) && filter.fits(sweep, stored)
            }) {
                let player = only.as_ref().map_or(stored.result.sender(), |only| only.number);
                if stored.state == ResultState::Voided {
                    voided.entry(player).or_default().push(stored.seq);
                    continue;
                }
                by_player.entry(player).or_default().push(stored.seq);
                examples.extend((examples.len() < EXAMPLES).then_some(stored));
            }
        }
        let changed = self.changed_since(sweep, through).await?;
        by_player.retain(|_, results| {
            results.retain(|seq| !changed.contains(seq));
            !results.is_empty()
        });
        examples.retain(|stored| !changed.contains(&stored.seq));
        let examples = self.log.read().await?.with_names(examples).await?;
        let (results, players) =
            (by_player.values().map(Vec::len).sum::<usize>() as u64, by_player.len() as u64);
        by_player.iter_mut().for_each(|(player, own)| own.extend(voided.remove(player).unwrap_or_default()));
        let catalog = self.projections.catalog();
        let parts = by_player
            .iter()
            .flat_map(|(player, results)| Part::sweeps(sweep, &catalog, *player, results))
            .collect();
        let decision = match actor {
            // Only this one can be refused for what it would do to a balance.
            Some(actor) if sweep == Sweep::Excuse => self.writer.act_or_refuse(parts, actor).await?,
            Some(actor) => self.writer.act(parts, actor).await?,
            None => None,
        };
        Ok(Swept {
            decision,
            seq: self.projections.head(),
            through,
            results,
            players,
            examples: self.views(examples),
        })
    }
}
