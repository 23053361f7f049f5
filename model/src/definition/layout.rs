//! How a board is stored in sorted sets.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::{DefinitionError, Ties, positive, refuse_unused, required};
use crate::{LayoutId, Millis, Span, limits};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub id: LayoutId,
    pub name: String,
    pub encoding: Encoding,
    pub sharding: Sharding,
    pub rank_by: RankBy,
    /// The board's tie rule, unless this layout overrides it.
    pub ties: Ties,
    /// A name from `[rankers]`. None for the main ranker.
    pub ranker: Option<String>,
    /// How many of each table's first players the ranker holds, if not all. The ledger then holds them all.
    pub hot: Option<u64>,
}

const PERIOD_END: &str = "period-end";

impl Layout {
    pub fn follows_period_end(&self) -> bool {
        matches!(self.encoding, Encoding::Packed(packing) if packing.until_period_end)
    }

    /// Only such a layout can keep its sets in the ledger.
    pub fn is_one_exact_set(&self) -> bool {
        (self.encoding, &self.sharding, self.rank_by) == (Encoding::Exact, &Sharding::None, RankBy::Count)
    }

    pub fn names_the_ledger(&self) -> bool {
        self.ranker.as_deref() == Some(Self::LEDGER)
    }

    /// The key by which it would keep another score wrongly, or in an order of its own.
    pub(crate) fn key_that_assumes_the_score(&self, settings: &LayoutSettings) -> Option<&'static str> {
        let keys = [
            ("encoding", self.encoding != Encoding::Exact),
            ("rank_by", self.rank_by != RankBy::Count),
            ("sharding", matches!(self.sharding, Sharding::Range { .. })),
            ("ties", settings.ties.is_some()),
        ];
        keys.into_iter().find(|(_, assumes)| *assumes).map(|(key, _)| key)
    }

    pub(crate) const DEFAULT: &str = "default";
    /// The ranker that is the ledger's database, unless `[rankers]` gives the name to another.
    pub const LEDGER: &str = "ledger";
    pub const NOT_ONE_EXACT_SET: &str = "needs the exact encoding, with no `sharding` and no `rank_by`";
}

/// Its settings in a few words.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.encoding.fmt(f)?;
        match (self.encoding, self.ties) {
            (Encoding::Exact, Ties::Latest) => f.write_str(", ties to the latest")?,
            (Encoding::Exact, Ties::Player) => f.write_str(", ties by player")?,
            _ => {}
        }
        match &self.sharding {
            Sharding::None => {}
            Sharding::Hash { shards } => write!(f, ", {shards} hash shards")?,
            Sharding::Range { bounds } => write!(f, ", {} range shards", bounds.len() + 1)?,
        }
        match self.rank_by {
            RankBy::Count => {}
            RankBy::Scaled => f.write_str(", scaled ranks")?,
            RankBy::Histogram => f.write_str(", histogram ranks")?,
        }
        self.hot.iter().try_for_each(|top| write!(f, ", the top {} hot", crate::grouped(*top)))?;
        self.ranker.iter().try_for_each(|ranker| write!(f, ", on {ranker}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Exact,
    Plain,
    Packed(Packing),
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact => f.write_str("exact"),
            Self::Plain => f.write_str("plain"),
            Self::Packed(packing) => write!(f, "packed at {:e}", packing.multiplier),
        }
    }
}

/// `exact`, `plain`, or `packed:MULTIPLIER:TICK:UNTIL`.
impl std::str::FromStr for Encoding {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.splitn(4, ':').collect::<Vec<_>>()[..] {
            ["exact"] => Ok(Self::Exact),
            ["plain"] => Ok(Self::Plain),
            ["packed", multiplier, tick, until] => {
                let multiplier = multiplier.parse().ok().or_else(|| Multiplier::whole(multiplier.parse().ok()?));
                Ok(Self::Packed(Packing {
                    multiplier: multiplier.filter(|&value| value > 0).ok_or("the multiplier must be a positive whole number")?,
                    tick: positive(tick.parse()?, "tick").map_err(|error| error.to_string())?,
                    until: until.parse()?,
until_period_end: false,
                }))
            }
            _ => Err("must be exact, plain, or packed:MULTIPLIER:TICK:UNTIL, such as packed:1e11:1s:2100-01-01T00:00:00Z".into()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packing {
    pub multiplier: i64,
    pub tick: Span,
    pub until: Millis,
    /// `until` is then set for each table.
    pub until_period_end: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sharding {
    None,
    Hash {
        shards: usize,
    },
    /// Rising scores. Each is the lowest score of the next shard.
    Range {
        bounds: Vec<i64>,
    },
}

impl Sharding {
    pub fn shards(&self) -> usize {
        match self {
            Self::None => 1,
            Self::Hash { shards } => *shards,
            Self::Range { bounds } => bounds.len() + 1,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RankBy {
    #[default]
    Count,
    Scaled,
    Histogram,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum EncodingName {
    #[default]
    Exact,
    Plain,
    Packed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ShardingName {
    #[default]
    None,
    Hash,
    Range,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LayoutSettings {
    encoding: EncodingName,
    /// For `packed`: what the score is multiplied by.
    multiplier: Option<Multiplier>,
    /// For `packed`: the unit of the time term.
    tick: Option<Span>,
    /// For `packed`: the instant that time is counted back from, or "period-end".
    until: Option<String>,
    sharding: ShardingName,
    /// For `hash`: up to 256.
    shards: Option<usize>,
    /// For `range`: rising scores, each the lowest of the next shard.
    bounds: Option<Vec<i64>>,
    rank_by: RankBy,
    /// Overrides the board's.
    ties: Option<Ties>,
    /// A name from `[rankers]`, or "ledger" for SQL alone.
    ranker: Option<String>,
    /// Keeps only so many of each table's first players in the ranker, and all of them in SQL.
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    hot: Option<u32>,
}

impl LayoutSettings {
    pub(crate) fn layout(
        &self,
        id: LayoutId,
        name: &str,
        ranking: &super::Ranking,
    ) -> Result<Layout, DefinitionError> {
        let sharding = self.sharding()?;
        if ranking.ranks == super::Ranks::Dense && sharding.shards() > 1 {
            return Err(DefinitionError::new("must be none on a board whose ranks are dense").at("sharding"));
        } else if ranking.schedule.is_none() && self.until.as_deref() == Some(PERIOD_END) {
            return Err(DefinitionError::new("needs a board with a `period`").at("until"));
        }
        if self.rank_by == RankBy::Scaled && matches!(sharding, Sharding::Range { .. }) {
            let message = "\"scaled\" needs shards that are alike, which range shards are not";
            return Err(DefinitionError::new(message).at("rank_by"));
        }
        let layout = Layout {
            id,
            name: name.into(),
            encoding: self.encoding()?,
            sharding,
            rank_by: self.rank_by,
            ties: self.ties.unwrap_or(ranking.ties),
            ranker: self.ranker.clone(),
            hot: self.hot.map(u64::from),
        };
        match layout.hot {
            Some(0) => Err(DefinitionError::new("must be at least 1").at("hot")),
            Some(_) if !layout.is_one_exact_set() => {
                Err(DefinitionError::new(Layout::NOT_ONE_EXACT_SET).at("hot"))
            }
            _ => Ok(layout),
        }
    }

    fn encoding(&self) -> Result<Encoding, DefinitionError> {
        let given = [
            ("multiplier", self.multiplier.is_some()),
            ("tick", self.tick.is_some()),
            ("until", self.until.is_some()),
            ("ties", self.ties.is_some()),
        ];
        match self.encoding {
            EncodingName::Exact => {
                refuse_unused(&given, &["ties"], "the exact encoding").map(|()| Encoding::Exact)
            }
            EncodingName::Plain => refuse_unused(&given, &[], "the plain encoding").map(|()| Encoding::Plain),
            EncodingName::Packed => {
                let owner = "the packed encoding";
                refuse_unused(&given, &["multiplier", "tick", "until"], owner)?;
                Ok(Encoding::Packed(Packing {
                    multiplier: required(self.multiplier, "multiplier", owner)?.0,
                    tick: positive(required(self.tick, "tick", owner)?, "tick")?,
                    until: match required(self.until.as_deref(), "until", owner)? {
                        PERIOD_END => Millis(0),
                        instant => instant.parse().map_err(|error| {
                            DefinitionError::new(format!("{error}, or {PERIOD_END:?}")).at("until")
                        })?,
                    },
                    until_period_end: self.until.as_deref() == Some(PERIOD_END),
                }))
            }
        }
    }

    fn sharding(&self) -> Result<Sharding, DefinitionError> {
        let given = [("shards", self.shards.is_some()), ("bounds", self.bounds.is_some())];
        let (sharding, key) = match self.sharding {
            ShardingName::None => {
                return refuse_unused(&given, &[], "a layout without `sharding`").map(|()| Sharding::None);
            }
            ShardingName::Hash => {
                refuse_unused(&given, &["shards"], "hash sharding")?;
                (Sharding::Hash { shards: required(self.shards, "shards", "hash sharding")? }, "shards")
            }
            ShardingName::Range => {
                refuse_unused(&given, &["bounds"], "range sharding")?;
                let bounds = required(self.bounds.clone(), "bounds", "range sharding")?;
                if bounds.is_empty() || !bounds.is_sorted_by(|a, b| a < b) {
                    return Err(
                        DefinitionError::new("must be one or more scores, in rising order").at("bounds")
                    );
                }
                (Sharding::Range { bounds }, "bounds")
            }
        };
        if !(1..=limits::SHARDS).contains(&sharding.shards()) {
            return Err(DefinitionError::new(format!("must give 1 to {} shards", limits::SHARDS)).at(key));
        }
        Ok(sharding)
    }
}

/// A positive integer, which may be written as `1e11`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(transparent)]
struct Multiplier(#[schemars(with = "f64", range(min = 1))] i64);

impl Multiplier {
    fn whole(value: f64) -> Option<i64> {
        ((1.0..=1e18).contains(&value) && value.fract() == 0.0).then_some(value as i64)
    }
}

impl<'de> Deserialize<'de> for Multiplier {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Number {
            Integer(i64),
            Float(f64),
        }

        let value = match Number::deserialize(deserializer) {
            Ok(Number::Integer(value)) if value > 0 => Some(value),
            Ok(Number::Float(value)) => Self::whole(value),
            _ => None,
        };
        value.map(Self).ok_or_else(|| de::Error::custom("must be a positive whole number"))
    }
}
