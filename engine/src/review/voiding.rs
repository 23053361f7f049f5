//! Voids every result that fits a description, as after an exploit.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use scoregate_ledger::StoredResult;
use scoregate_model::{Event, InvalidField, Millis, Seq, did_you_mean, quoted};
use serde::{Deserialize, Serialize};

use super::ReviewDesk;
use super::results::ResultView;
use crate::base::{Actor, Result};
use crate::write::Part;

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
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Swept {
    /// The entry that undoes it all. None for a dry run, or if nothing was voided.
    pub decision: Option<Seq>,
    /// The log's last entry once it was done.
    pub seq: Seq,
    /// The last entry that was looked at.
    pub through: Seq,
    pub results: u64,
    pub players: u64,
    pub examples: Vec<ResultView>,
}

impl ResultFilter {
    fn fits(&self, StoredResult { result, state, .. }: &StoredResult) -> bool {
        let in_range =
            |value: i64| self.min.is_none_or(|min| value >= min) && self.max.is_none_or(|max| value <= max);
        let Some(text) = &result.text else { return false };
        state.is_in_play()
            && self.from.is_none_or(|from| result.at >= from)
            && self.to.is_none_or(|to| result.at < to)
            && self.game_match.as_ref().is_none_or(|id| text.game_match.as_deref() == Some(id))
            && self.tags.iter().all(|(tag, value)| result.tag(tag) == Some(value))
            && self.stat.as_ref().is_none_or(|stat| result.stat(stat).is_some_and(in_range))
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
    /// The results that were voided or rejected at an entry, and have been changed since.
    async fn revived_since(&self, through: Seq) -> Result<BTreeSet<Seq>> {
        let mut were = BTreeMap::new();
        for after in
            (through.0..self.projections.learn_head().await?.position.seq.0).step_by(ENTRIES_A_PAGE as usize)
        {
            for entry in self.log.read().await?.other_entries(Seq(after), ENTRIES_A_PAGE).await? {
                let Event::Decision(decision) = entry.event else { continue };
                for (seq, step) in decision.effects.results {
                    were.entry(seq).or_insert(step.from);
                }
            }
        }
        Ok(were.into_iter().filter(|(_, state)| !state.is_in_play()).map(|(seq, _)| seq).collect())
    }

    /// With no actor it is a dry run. Giving that run's `through` leaves out whatever has come since.
    pub async fn void_where(
        &self,
        filter: &ResultFilter,
        through: Option<Seq>,
        actor: Option<Actor>,
    ) -> Result<Swept> {
        let head = self.projections.learn_head().await?.position.seq;
        filter.check(&self.projections.catalog().definition.stats)?;
        let through = through.unwrap_or(head).min(head);
        let (mut by_player, mut examples) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for after in (0..through.0).step_by(ENTRIES_A_PAGE as usize) {
            let count = ENTRIES_A_PAGE.min(through.0 - after);
            let page = self.log.read().await?.results_after(Seq(after), count).await?;
            for stored in page.into_iter().filter(|stored| filter.fits(stored)) {
                by_player.entry(stored.result.player).or_default().push(stored.seq);
                examples.extend((examples.len() < EXAMPLES).then_some(stored));
            }
        }
        let revived = self.revived_since(through).await?;
        by_player.retain(|_, results| {
            results.retain(|seq| !revived.contains(seq));
            !results.is_empty()
        });
        examples.retain(|stored| !revived.contains(&stored.seq));
        let shown: Vec<_> = examples.iter().map(|stored| stored.result.player).collect();
        let rows = self.log.read().await?.players_by_number(&shown).await?;
        let examples = examples.into_iter().map(|stored| {
            let player =
                rows.iter().find(|row| row.number == stored.result.player).map(|row| row.name.clone());
            (stored, player)
        });
        let (results, players) =
            (by_player.values().map(Vec::len).sum::<usize>() as u64, by_player.len() as u64);
        let decision = match actor {
            Some(actor) => {
                let catalog = self.projections.catalog();
                let parts =
                    by_player.iter().flat_map(|(player, results)| Part::voids(&catalog, *player, results));
                self.writer.act(parts.collect(), actor).await?
            }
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
