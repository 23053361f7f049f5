//! Names for stretches of a table, such as gold and silver.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DefinitionError, GameDefinition, Order, Ranking, Ranks};
use crate::limits;

/// An entry reaches it if every condition holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tier {
    pub name: String,
    /// This rank or better.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    top: Option<u64>,
    /// Within this share of the table, rounded up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    percent: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    min_score: Option<i64>,
    /// Where the lowest score is best.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    max_score: Option<i64>,
}

/// Best first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Tiers(pub Vec<Tier>);

impl Tier {
    fn is_reached(&self, rank: u64, score: i64, total: u64) -> bool {
        // In millionths of a percent, since as a double 7% of 100 is a little over 7.
        let is_within = |percent: f64| {
            u128::from(rank - 1) * 100_000_000 < (percent * 1e6).round() as u128 * u128::from(total)
        };
        self.top.is_none_or(|top| rank <= top)
            && self.percent.is_none_or(is_within)
            && self.min_score.is_none_or(|min| score >= min)
            && self.max_score.is_none_or(|max| score <= max)
    }

    fn check(&self, ranking: &Ranking, earlier: &[Self]) -> Result<(), DefinitionError> {
        GameDefinition::check_name(&self.name).map_err(|error| error.at("name"))?;
        let takes_all =
            |tier: &Self| (tier.top, tier.percent, tier.min_score, tier.max_score) == Default::default();
        let (key, message) = match self {
            _ if earlier.iter().any(|other| other.name == self.name) => {
                ("name", "is that of an earlier tier")
            }
            _ if earlier.iter().any(takes_all) => ("name", "comes after a tier that everybody reaches"),
            Self { top: Some(0), .. } => ("top", "must be at least 1"),
            Self { percent: Some(percent), .. } if !(1e-6..=100.0).contains(percent) => {
                ("percent", "must be above 0, and at most 100")
            }
            Self { percent: Some(_), .. } if ranking.ranks == Ranks::Dense => {
                ("percent", "does not apply to dense ranks, which do not say how many are ahead")
            }
            Self { min_score: Some(_), .. } if ranking.order == Order::Asc => {
                ("min_score", "does not apply where the lowest score is best; use `max_score`")
            }
            Self { max_score: Some(_), .. } if ranking.order == Order::Desc => {
                ("max_score", "does not apply where the highest score is best; use `min_score`")
            }
            _ => return Ok(()),
        };
        Err(DefinitionError::new(message).at(key))
    }
}

impl Tiers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The place of the first that an entry reaches, in a table of `total` entries.
    pub fn place(&self, rank: u64, score: i64, total: u64) -> Option<usize> {
        self.0.iter().position(|tier| tier.is_reached(rank.max(1), score, total))
    }

    /// None if there are no tiers, and an inner None if it reaches none.
    pub fn name(&self, rank: u64, score: i64, total: u64) -> Option<Option<String>> {
        (!self.is_empty()).then(|| Some(self.0[self.place(rank, score, total)?].name.clone()))
    }

    pub(super) fn check(&self, ranking: &Ranking) -> Result<(), DefinitionError> {
        if self.0.len() > limits::TIERS {
            return Err(DefinitionError::new(format!("has more than the limit of {}", limits::TIERS)));
        }
        let mut tiers = self.0.iter().enumerate();
        tiers.try_for_each(|(place, tier)| {
            tier.check(ranking, &self.0[..place]).map_err(|error| error.at(place))
        })
    }
}

/// A clause to follow a ranking's description, or nothing.
impl std::fmt::Display for Tiers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|Tier { name, top, percent, min_score, max_score }| {
            let conditions = [
                top.map(|top| format!("the top {top}")),
                percent.map(|percent| format!("the top {percent}%")),
                min_score.map(|min| format!("{min} or more")),
                max_score.map(|max| format!("{max} or less")),
            ];
            let all = conditions.into_iter().flatten().reduce(|so_far, next| format!("{so_far} and {next}"));
            write!(f, "; {name} for {}", all.as_deref().unwrap_or("the rest"))
        })
    }
}

#[test]
fn a_share_of_a_table_is_rounded_up_and_no_further() {
    for (percent, total, last_rank) in
        [(7.0, 100, 7), (10.0, 5, 1), (10.0, 101, 11), (0.1, 3_000, 3), (100.0, 9, 9)]
    {
        let tiers: Tiers =
            serde_json::from_value(serde_json::json!([{ "name": "gold", "percent": percent }])).unwrap();
        assert_eq!([last_rank, last_rank + 1].map(|rank| tiers.place(rank, 0, total)), [Some(0), None]);
    }
}
