//! Voids or restores every result that fits a description, as after an exploit, a leak or an outage.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use itertools::Itertools;
use schemars::JsonSchema;
use scoregate_ledger::StoredResult;
use scoregate_model::{
    Action, Duty, Event, FamilyId, InvalidField, Millis, Player, ResultState, Seq, TableKey, did_you_mean,
    quoted,
};
use serde::{Deserialize, Serialize};

use super::ReviewDesk;
use super::results::ResultView;
use crate::base::{Actor, Result};
use crate::players::{is_voidable, player_named};
use crate::write::{Intent, Part, Sweep};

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
    /// The newest of them, from before `before` if that was given.
    pub examples: Vec<ResultView>,
    /// The `before` that gives more examples, if there are more.
    pub next: Option<Seq>,
    /// The periods that they were played in whose prizes are final, and so would not change.
    pub final_periods: Vec<String>,
}

/// Which entries a sweep looks at, and which it shows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stretch {
    /// A dry run's, which leaves out whatever has come since.
    pub through: Option<Seq>,
    pub before: Option<Seq>,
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

    fn words(&self) -> String {
        let bounds =
            [self.min.map(|min| format!("at least {min}")), self.max.map(|max| format!("at most {max}"))];
        let bounds = bounds.into_iter().flatten().join(" and ");
        let each = [
            self.player.as_ref().map(|player| format!("player {player}")),
            self.from.map(|from| format!("played from {from}")),
            self.to.map(|to| format!("played before {to}")),
            self.game_match.as_ref().map(|id| format!("match {id}")),
            self.stat.as_ref().map(|stat| {
                if bounds.is_empty() { format!("with {stat}") } else { format!("{stat} {bounds}") }
            }),
            self.key.as_ref().map(|key| format!("sent by {key}")),
            self.rule.as_ref().map(|rule| format!("stopped by {rule}")),
            self.late.then(|| "late".into()),
        ];
        each.into_iter()
            .flatten()
            .chain(self.tags.iter().map(|(tag, value)| format!("{tag}={value}")))
            .join(", ")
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
    /// With no actor it is a dry run.
    pub async fn void_where(
        &self,
        filter: &ResultFilter,
        stretch: Stretch,
        actor: Option<Actor>,
    ) -> Result<Swept> {
        if filter.rule.is_some() || filter.late {
            return Err(InvalidField::new(
                if filter.late { "late" } else { "rule" },
                "applies only to a restore",
            )
            .into());
        }
        self.sweep(if filter.key.is_some() { Sweep::Disown } else { Sweep::Void }, filter, stretch, actor)
            .await
    }

    /// As [`Self::void_where`].
    pub async fn restore_where(
        &self,
        filter: &ResultFilter,
        stretch: Stretch,
        actor: Option<Actor>,
    ) -> Result<Swept> {
        if filter.rule.is_some() == filter.late {
            return Err(InvalidField::new("filter", "must have either `rule` or `late`").into());
        }
        self.sweep(if filter.late { Sweep::Excuse } else { Sweep::Count }, filter, stretch, actor).await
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

    async fn final_among(&self, periods: BTreeSet<(FamilyId, Millis)>) -> Result<Vec<String>> {
        let (catalog, periods) = (self.projections.catalog(), Vec::from_iter(periods));
        let rows = self.log.read().await?.periods_among(&periods).await?;
        let finals = periods.iter().filter(|period| {
            rows.get(period).and_then(|row| row.settlement.as_ref()?.final_revision).is_some()
        });
        Ok(finals
            .filter_map(|&(family, start)| {
                Some(catalog.family(family).next()?.label(&TableKey::new(Some(start), [])))
            })
            .collect())
    }

    async fn sweep(
        &self,
        sweep: Sweep,
        filter: &ResultFilter,
        Stretch { through, before }: Stretch,
        actor: Option<Actor>,
    ) -> Result<Swept> {
        let head = self.projections.learn_head().await?.position.seq;
        filter.check(&self.projections.catalog().definition.stats)?;
        let only = match &filter.player {
            Some(name) => Some(player_named(&mut self.log.read().await?, name).await?),
            None => None,
        };
        let through = through.unwrap_or(head).clamp(Seq(0), head);
        let (mut by_player, mut examples) = (BTreeMap::<_, Vec<_>>::new(), VecDeque::new());
        let (mut voided, mut periods, catalog) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new(), self.projections.catalog());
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
                let mut result = std::borrow::Cow::Borrowed(&stored.result);
                if sweep == Sweep::Excuse {
                    result.to_mut().late.clear();
                }
                let serving = catalog.tallied().filter(|board| board.duty == Duty::Serving);
                for board in serving.filter(|board| board.ranking.schedule.is_some()) {
                    periods.extend(
                        board.tables(&result).filter_map(|table| Some((board.family, table.period()?))),
                    );
                }
                if before.is_none_or(|before| stored.seq < before) {
                    examples.truncate(EXAMPLES);
                    examples.push_front(stored);
                }
            }
        }
        let changed = self.changed_since(sweep, through).await?;
        by_player.retain(|_, results| {
            results.retain(|seq| !changed.contains(seq));
            !results.is_empty()
        });
        let next = examples.get(EXAMPLES).map(|older| older.seq.next());
        let examples =
            examples.into_iter().take(EXAMPLES).filter(|stored| !changed.contains(&stored.seq)).collect();
        let examples = self.log.read().await?.with_names(examples).await?;
        let final_periods = self.final_among(periods).await?;
        let (results, players) =
            (by_player.values().map(Vec::len).sum::<usize>() as u64, by_player.len() as u64);
        by_player.iter_mut().for_each(|(player, own)| own.extend(voided.remove(player).unwrap_or_default()));
        let parts =
            by_player.into_iter().map(|(player, results)| Part::Sweep(sweep, player, results)).collect();
        let decision = match actor.map(|actor| Intent { filter: Some(filter.words()), ..actor.into() }) {
            // Only this one can be refused for what it would do to a balance.
            Some(intent) if sweep == Sweep::Excuse => self.writer.act_or_refuse(parts, intent).await?,
            Some(intent) => self.writer.act(parts, intent).await?,
            None => None,
        };
        Ok(Swept {
            decision,
            seq: self.projections.head(),
            through,
            results,
            players,
            examples: self.views(examples),
            next,
            final_periods,
        })
    }
}
