//! The rules as they are configured. The `rules` crate runs them.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Behaviour, DefinitionError, Detector, Expression, GameDefinition, Sensitivity, TagFilter, positive,
    refuse_unused, required,
};
use crate::{Action, Finding, HashKey, Mode, RecordId, Span, grouped, limits};

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    pub name: String,
    pub action: Action,
    pub mode: Mode,
    pub filter: TagFilter,
    pub check: Check,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Check {
    Cap {
        stat: String,
        bounds: Bounds,
    },
    CapByTag {
        stat: String,
        tag: String,
        limits: BTreeMap<String, Bounds>,
    },
    /// With a `link`, it counts every player's results on the link of that kind.
    Rate {
        stat: Option<String>,
        window: Span,
        max: i64,
        link: Option<String>,
    },
    /// In a sealed definition, `ignore` holds each device's hash in decimal.
    Device {
        window: Span,
        max_players: i64,
        ignore: BTreeSet<String>,
        /// The kind of link that stands in for the device.
        link: Option<String>,
    },
    NewAccount {
        min_age: Span,
        first_seen_fallback: bool,
    },
    Outlier {
        stat: String,
        min_history: u64,
        factor: f64,
        direction: Direction,
        by: Option<String>,
        record: RecordId,
    },
    Pair {
        window: Span,
        max: i64,
    },
    Expression(Expression),
    Detector(Detector),
}

impl Rule {
    /// The kind of link that it goes by.
    pub fn link(&self) -> Option<&str> {
        match &self.check {
            Check::Rate { link, .. } | Check::Device { link, .. } => link.as_deref(),
            _ => None,
        }
    }

    pub fn detector(&self) -> Option<&Detector> {
        if let Check::Detector(detector) = &self.check { Some(detector) } else { None }
    }
}

/// Which way a stat is better.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    #[default]
    High,
    Low,
}

/// When it fires, in words.
impl std::fmt::Display for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.check {
            Check::Cap { stat, bounds } => {
                let each = [
                    bounds.max.map(|max| format!("over {}", grouped(max))),
                    bounds.min.map(|min| format!("under {}", grouped(min))),
                    bounds.max_per_second.map(|rate| format!("over {rate} a second")),
                ];
                write!(f, "{stat} is {}", each.into_iter().flatten().collect::<Vec<_>>().join(" or "))
            }
            Check::CapByTag { stat, tag, limits } => {
                write!(f, "{stat} is outside the limits of its {tag} ({} listed)", limits.len())
            }
            Check::Rate { stat, window, max, link } => {
                let whose = link.as_ref().map(|link| format!(" on one {link}")).unwrap_or_default();
                write!(
                    f,
                    "more than {} {}{whose} within {window}",
                    grouped(*max),
                    stat.as_deref().unwrap_or("results")
                )
            }
            Check::Device { window, max_players, link, .. } => {
                write!(
                    f,
                    "more than {max_players} players on one {} within {window}",
                    link.as_deref().unwrap_or("device")
                )
            }
            Check::NewAccount { min_age, .. } => write!(f, "the account is under {min_age} old"),
            Check::Outlier { stat, min_history, factor, .. } => {
                write!(
                    f,
                    "{stat} is over {factor} times as good as the player's best of {min_history} or more results"
                )
            }
            Check::Pair { window, max } => {
                write!(f, "the same opponent more than {max} times within {window}")
            }
            Check::Expression(when) => when.fmt(f),
            Check::Detector(detector) => detector.behaviour.fmt(f),
        }?;
        f.write_str(&self.filter.clause())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Bounds {
    pub min: Option<i64>,
    pub max: Option<i64>,
    pub max_per_second: Option<f64>,
}

impl Bounds {
    fn checked(self) -> Result<Self, DefinitionError> {
        if self == Self::default() {
            return Err(DefinitionError::new("a cap needs `max`, `min` or `max_per_second`"));
        }
        if self.min.zip(self.max).is_some_and(|(min, max)| min > max) {
            return Err(DefinitionError::new("is greater than `max`").at("min"));
        }
        if self.max_per_second.is_some_and(|rate| !(0.0..=1e12).contains(&rate)) {
            return Err(DefinitionError::new("must be between 0 and 1e12").at("max_per_second"));
        }
        Ok(self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Cap,
    Rate,
    Device,
    NewAccount,
    Outlier,
    Pair,
    Expression,
    Rhythm,
    Sleepless,
    Pace,
    Farm,
    Lockstep,
    Collusion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Fallback {
    FirstSeen,
}

/// Flat rather than tagged by `kind`, so that an error can point at the very key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RuleSettings {
    kind: Kind,
    /// The default depends on the kind.
    action: Option<Action>,
    #[serde(default)]
    mode: Mode,
    /// Only results with one of these values for each of these tags.
    #[serde(default, rename = "where")]
    filter: TagFilter,
    stat: Option<String>,
    /// The most that a `cap`, a `rate` or a `pair` allows.
    max: Option<i64>,
    min: Option<i64>,
    /// For `cap`: per second of the result's `duration_ms`.
    max_per_second: Option<f64>,
    /// For `cap` and `outlier`: the tag whose values each have their own limit.
    by: Option<String>,
    limits: Option<BTreeMap<String, Bounds>>,
    /// For `rate`, `device` and `pair`.
    window: Option<Span>,
    max_players: Option<i64>,
    /// For `rate` and `device`: the kind of link to go by, in place of the player or the device.
    link: Option<String>,
    /// For `device`: ids, or values of its link, that link nobody.
    ignore: Option<BTreeSet<String>>,
    /// For `new_account`.
    min_age: Option<Span>,
    fallback: Option<Fallback>,
    min_history: Option<u64>,
    /// For `outlier`: how many times the player's own best. Default: 5.
    factor: Option<f64>,
    direction: Option<Direction>,
    /// For `expression`: CEL.
    when: Option<String>,
    /// For a detector.
    sensitivity: Option<Sensitivity>,
}

impl RuleSettings {
    pub(super) fn seal(&mut self, key: &HashKey, in_force: &GameDefinition) {
        let is_a_hash = |value: &String| {
            in_force.rules.values().flat_map(|rule| &rule.ignore).any(|hashes| hashes.contains(value))
        };
        if let Some(ignore) = &mut self.ignore {
            let hash = |value: &String| {
                self.link.as_ref().map_or(key.device(value).0, |kind| key.link(&kind.to_lowercase(), value).0)
            };
            *ignore = ignore
                .iter()
                .map(|value| if is_a_hash(value) { value.clone() } else { hash(value).to_string() })
                .collect();
        }
    }

    pub(crate) fn rule(&self, name: &str, game: &GameDefinition) -> Result<Rule, DefinitionError> {
        GameDefinition::check_name(name)?;
        if [Finding::OVERDRAFT, Finding::OVERFLOW].contains(&name) {
            return Err(DefinitionError::new("is the name of a built-in finding; choose another"));
        }
        self.filter.check()?;
        self.stat.iter().try_for_each(|stat| game.check_stat(stat))?;
        self.link
            .iter()
            .try_for_each(|kind| GameDefinition::check_name(kind))
            .map_err(|error| error.at("link"))?;
        let (check, default_action) = match self.kind {
            Kind::Cap => (self.cap()?, Action::Reject),
            Kind::Rate => (self.rate()?, Action::Hold),
            Kind::Device => (self.device()?, Action::Restrict),
            Kind::NewAccount => (self.new_account()?, Action::Probation),
            Kind::Outlier => (self.outlier()?, Action::Flag),
            Kind::Pair => (self.pair()?, Action::Flag),
            Kind::Expression => (self.expression(game)?, Action::Flag),
            Kind::Rhythm => self.detector(Behaviour::Rhythm)?,
            Kind::Sleepless => self.detector(Behaviour::Sleepless)?,
            Kind::Pace => {
                let stat = self.stat.clone().or_else(|| game.main_stat());
                self.detector(Behaviour::Pace {
                    stat: required(stat, "stat", "pace, in a game that ranks several")?,
                })?
            }
            Kind::Farm => self.detector(Behaviour::Farm)?,
            Kind::Lockstep => self.detector(Behaviour::Lockstep)?,
            Kind::Collusion => self.detector(Behaviour::Collusion)?,
        };
        let action = self.action.unwrap_or(default_action);
        if action == Action::Probation && self.kind != Kind::NewAccount {
            let message =
                "a probation lasts until the account is `min_age` old, so it needs kind = \"new_account\"";
            return Err(DefinitionError::new(message).at("action"));
        }
        Ok(Rule { name: name.into(), action, mode: self.mode, filter: self.filter.clone(), check })
    }

    fn uses_only(&self, used: &[&str], owner: &str) -> Result<(), DefinitionError> {
        let given = [
            ("stat", self.stat.is_some()),
            ("max", self.max.is_some()),
            ("min", self.min.is_some()),
            ("max_per_second", self.max_per_second.is_some()),
            ("by", self.by.is_some()),
            ("limits", self.limits.is_some()),
            ("window", self.window.is_some()),
            ("max_players", self.max_players.is_some()),
            ("ignore", self.ignore.is_some()),
            ("min_age", self.min_age.is_some()),
            ("fallback", self.fallback.is_some()),
            ("min_history", self.min_history.is_some()),
            ("factor", self.factor.is_some()),
            ("direction", self.direction.is_some()),
            ("when", self.when.is_some()),
            ("link", self.link.is_some()),
            ("sensitivity", self.sensitivity.is_some()),
        ];
        refuse_unused(&given, used, &format!("{owner}, which takes {}", used.join(", ")))
    }

    fn cap(&self) -> Result<Check, DefinitionError> {
        let stat = required(self.stat.clone(), "stat", "a cap")?;
        let Some(tag) = self.by.clone() else {
            self.uses_only(&["stat", "max", "min", "max_per_second"], "a cap without `by`")?;
            let bounds = Bounds { min: self.min, max: self.max, max_per_second: self.max_per_second };
            return Ok(Check::Cap { stat, bounds: bounds.checked()? });
        };
        self.uses_only(&["stat", "by", "limits"], "a cap by a tag")?;
        let limits = required(self.limits.clone(), "limits", "a cap by a tag")?;
        for (value, bounds) in &limits {
            bounds.checked().map_err(|error| error.at(value).at("limits"))?;
        }
        Ok(Check::CapByTag { stat, tag, limits })
    }

    fn rate(&self) -> Result<Check, DefinitionError> {
        let owner = "a rate rule";
        self.uses_only(&["window", "max", "stat", "link"], owner)?;
        let max = required(self.max, "max", owner)?;
        if max < 0 {
            return Err(DefinitionError::new("must not be negative").at("max"));
        }
        Ok(Check::Rate {
            stat: self.stat.clone(),
            window: self.window(owner)?,
            max,
            link: self.link.as_deref().map(str::to_lowercase),
        })
    }

    fn device(&self) -> Result<Check, DefinitionError> {
        let owner = "a device rule";
        self.uses_only(&["window", "max_players", "ignore", "link"], owner)?;
        let max_players = required(self.max_players, "max_players", owner)?;
        if max_players < 1 {
            return Err(DefinitionError::new("must be at least 1").at("max_players"));
        }
        Ok(Check::Device {
            window: self.window(owner)?,
            max_players,
            ignore: self.ignore.clone().unwrap_or_default(),
            link: self.link.as_deref().map(str::to_lowercase),
        })
    }

    fn new_account(&self) -> Result<Check, DefinitionError> {
        let owner = "a new_account rule";
        self.uses_only(&["min_age", "fallback"], owner)?;
        let min_age = positive(required(self.min_age, "min_age", owner)?, "min_age")?;
        Ok(Check::NewAccount { min_age, first_seen_fallback: self.fallback.is_some() })
    }

    fn outlier(&self) -> Result<Check, DefinitionError> {
        let owner = "an outlier rule";
        self.uses_only(&["stat", "min_history", "factor", "direction", "by"], owner)?;
        let (min_history, factor) = (self.min_history.unwrap_or(10), self.factor.unwrap_or(5.0));
        if min_history == 0 {
            return Err(DefinitionError::new("must be at least 1").at("min_history"));
        } else if !(1.0..=1e6).contains(&factor) {
            return Err(DefinitionError::new("must be between 1 and 1e6").at("factor"));
        }
        let (stat, direction) =
            (required(self.stat.clone(), "stat", owner)?, self.direction.unwrap_or_default());
        let kept = serde_json::json!([stat, self.by, self.filter]).to_string();
        let hash = blake3::hash(kept.as_bytes());
        let record = RecordId(i64::from_be_bytes(std::array::from_fn(|place| hash.as_bytes()[place])));
        Ok(Check::Outlier { stat, min_history, factor, direction, by: self.by.clone(), record })
    }

    fn pair(&self) -> Result<Check, DefinitionError> {
        let owner = "a pair rule";
        self.uses_only(&["window", "max"], owner)?;
        let max = required(self.max, "max", owner)?;
        if !(1..=limits::PAIR_MATCHES as i64 / 2).contains(&max) {
            return Err(
                DefinitionError::new(format!("must be from 1 to {}", limits::PAIR_MATCHES / 2)).at("max")
            );
        }
        Ok(Check::Pair { window: self.window(owner)?, max })
    }

    fn expression(&self, game: &GameDefinition) -> Result<Check, DefinitionError> {
        let owner = "an expression rule";
        self.uses_only(&["when"], owner)?;
        let when = Expression::compile(
            required(self.when.as_ref(), "when", owner)?,
            game,
            super::expression::Gives::Truth,
        );
        when.map(Check::Expression).map_err(|error| error.at("when"))
    }

    fn detector(&self, behaviour: Behaviour) -> Result<(Check, Action), DefinitionError> {
        let used: &[_] = if self.kind == Kind::Pace { &["stat", "sensitivity"] } else { &["sensitivity"] };
        self.uses_only(used, &format!("a {} detector", behaviour.kind()))?;
        if !matches!(self.action, None | Some(Action::Flag | Action::Restrict)) {
            let message = "must be flag or restrict: a detector judges after the receipt, which is final";
            return Err(DefinitionError::new(message).at("action"));
        }
        Ok((
            Check::Detector(Detector { behaviour, sensitivity: self.sensitivity.unwrap_or_default() }),
            Action::Flag,
        ))
    }

    fn window(&self, owner: &str) -> Result<Span, DefinitionError> {
        positive(required(self.window, "window", owner)?, "window")
    }
}
