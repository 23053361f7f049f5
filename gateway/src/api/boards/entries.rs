//! A board's rows as JSON shows them.

use schemars::JsonSchema;
use scoregate_engine::{BoardEntry, EngineError, Game, Rendering, ShownProfile, Table};
use scoregate_model::{Millis, Period, Player, Seq, Tags};
use serde::{Deserialize, Serialize};

use crate::http::{Result, rendering};

/// How scores are sent.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Int64 {
    #[default]
    Number,
    /// For JavaScript, whose numbers stop being exact at 2^53.
    String,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum Score {
    Number(i64),
    Text(String),
}

/// One row of a board.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Entry")]
pub struct EntryJson<'a> {
    rank: u64,
    player: &'a Player,
    score: Score,
    then: Vec<Score>,
    /// Null on a layout that does not store it.
    achieved_at: Option<Millis>,
    /// False where the rank is an estimate.
    exact: bool,
    /// On a board with tiers: the first that it reaches, or null.
    #[serde(skip_serializing_if = "Option::is_none")]
    tier: &'a Option<Option<String>>,
    /// On a board with `show_tags`.
    #[serde(skip_serializing_if = "Option::is_none")]
    tags: Option<&'a Tags>,
    /// On a board with snapshots: the rank in the last one.
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_rank: Option<Option<u64>>,
    /// If the player has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    profile: Option<ShownProfile>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Page<'a> {
    as_of_seq: Seq,
    period: &'a Option<Period>,
    total: u64,
    entries: Vec<EntryJson<'a>>,
    next: &'a Option<String>,
    previous: &'a Option<String>,
}

impl Int64 {
    pub(super) fn score(self, value: i64) -> Score {
        if self == Self::String { Score::Text(value.to_string()) } else { Score::Number(value) }
    }

    pub(super) fn scores(self, values: &[i64]) -> Vec<Score> {
        values.iter().map(|&value| self.score(value)).collect()
    }

    pub(super) fn entry(self, entry: &BoardEntry) -> EntryJson<'_> {
        let BoardEntry {
            rank,
            ref player,
            score,
            ref then,
            achieved_at,
            exact,
            ref tier,
            ref tags,
            previous_rank,
        } = *entry;
        EntryJson {
            rank,
            player,
            score: self.score(score),
            then: self.scores(then),
            achieved_at,
            exact,
            tier,
            tags: tags.as_ref(),
            previous_rank,
            profile: None,
        }
    }

    /// With their profiles.
    pub(super) async fn entries<'a>(
        self,
        game: &Game,
        entries: &'a [BoardEntry],
        are_players: bool,
    ) -> Result<Vec<EntryJson<'a>>, EngineError> {
        let mut profiles = game
            .profiles
            .of(entries.iter().filter(|_| are_players).map(|entry| &entry.player))
            .await?
            .into_iter();
        Ok(entries
            .iter()
            .map(|entry| EntryJson { profile: profiles.next().flatten(), ..self.entry(entry) })
            .collect())
    }

    pub(super) async fn page<'a>(self, game: &Game, table: &'a Table) -> Result<Page<'a>> {
        let Table { as_of_seq, ref period, total, ref next, ref previous, .. } = *table;
        Ok(Page {
            as_of_seq,
            period,
            total,
            entries: self.entries(game, &table.entries, !table.is_of_groups).await?,
            next,
            previous,
        })
    }

    /// A page that many share is rendered once for each version of the profiles.
    pub(super) async fn rendered(self, game: &Game, table: &Table, profiles: u64) -> Result<Rendering> {
        let shared = Some(&table.rendered).filter(|_| self == Self::default());
        if let Some(known) = shared.and_then(|shared| shared.under(profiles)) {
            return Ok(known);
        }
        let rendered = rendering(&self.page(game, table).await?, table.as_of_seq);
        shared.inspect(|shared| shared.keep(profiles, &rendered));
        Ok(rendered)
    }
}

impl<'a> From<&'a BoardEntry> for EntryJson<'a> {
    fn from(entry: &'a BoardEntry) -> Self {
        Int64::Number.entry(entry)
    }
}
