//! What a diff found. Its JSON is kept in the ledger and read by other programs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use scoregate_model::{Board, Layout, LayoutId, Millis, Player, ReportId, Seq, Standing, TableKey};
use serde::{Deserialize, Serialize};

use crate::Movement;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// None where no ledger keeps the report.
    pub id: Option<ReportId>,
    pub subject: Subject,
    pub board: String,
    /// The candidate: a layout, or a ranking.
    pub layout: String,
    /// The live one, or `ledger` where the candidate was compared with the reference alone.
    pub against: String,
    /// A layout's or a ranking's id changes with its settings, where its name does not.
    pub layout_ids: Sides<Option<LayoutId>>,
    pub settings: Sides<String>,
    pub as_of_seq: Seq,
    pub created_at: Millis,
    /// Why the verdict is `inconclusive`.
    pub reason: Option<String>,
    /// The layout that made it so, if one did.
    pub unreadable: Option<String>,
    #[serde(flatten)]
    pub measures: Measures,
    /// Of foreign sets: members who never held still long enough to be compared.
    pub unstable: u64,
    /// Of foreign sets: members found under more than one key of a side.
    pub duplicates: Vec<Duplicate>,
    pub cost: Sides<Option<Cost>>,
    /// Up to 1,000 of them, those that diverged first.
    pub tables: Vec<TableReport>,
    /// How many tables had each verdict.
    #[serde(default)]
    pub table_verdicts: BTreeMap<DiffVerdict, u64>,
    /// The wrong and moved players who rank highest.
    pub examples: Vec<Example>,
    /// Its players are the groups of a board with `group_by`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub of_groups: bool,
    /// Of rankings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub movement: Option<Movement>,
}

/// What the two sides are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    #[default]
    Layouts,
    Rankings,
    Boards,
    /// Sorted sets that another program keeps.
    Sets,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Duplicate {
    pub player: Player,
    pub keys: Vec<String>,
}

impl Report {
    pub fn blank(board: &Board, live: Option<&Layout>, candidate: &Layout) -> Self {
        Self {
            board: board.name.clone(),
            layout: candidate.name.clone(),
            against: live.map_or("ledger", |live| &live.name).into(),
            layout_ids: Sides { live: live.map(|live| live.id), candidate: Some(candidate.id) },
            settings: Sides {
                live: live.map_or("the reference order".into(), Layout::to_string),
                candidate: candidate.to_string(),
            },
            of_groups: board.is_of_groups(),
            ..Self::default()
        }
    }

    /// Every place where a player is named.
    pub fn names_mut(&mut self) -> impl Iterator<Item = &mut Player> {
        let prize_ranks = self.tables.iter_mut().flat_map(|table| &mut table.prize_ranks);
        let holders = prize_ranks.flat_map(|row| row.players.each_mut()).flatten();
        let movers = self.movement.iter_mut().flat_map(Movement::movers_mut).map(|mover| &mut mover.player);
        holders.chain(movers).chain(self.examples.iter_mut().map(|example| &mut example.player))
    }

    /// Every place where a table is named, and with it the tags of a segment.
    pub fn tables_mut(&mut self) -> impl Iterator<Item = &mut TableKey> {
        let of_examples = self.examples.iter_mut().map(|example| &mut example.table);
        let of_movers = self.movement.iter_mut().flat_map(Movement::movers_mut).map(|mover| &mut mover.table);
        self.tables.iter_mut().map(|table| &mut table.table).chain(of_examples).chain(of_movers)
    }

    pub fn unreadable(self, layout: &Layout, obstacle: String) -> Self {
        let reason = Some(format!("layout {} cannot be read: {obstacle}", layout.name));
        Self { reason, unreadable: Some(layout.name.clone()), ..self }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DiffVerdict {
    Identical,
    Diverged,
    #[default]
    Inconclusive,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Sides")]
pub struct Sides<T> {
    pub live: T,
    pub candidate: T,
}

impl<T> Sides<T> {
    pub fn each(&self) -> [&T; 2] {
        [&self.live, &self.candidate]
    }

    pub(crate) fn each_mut(&mut self) -> [&mut T; 2] {
        [&mut self.live, &mut self.candidate]
    }

    pub fn map<'a, U>(&'a self, convert: impl Fn(&'a T) -> U) -> Sides<U> {
        Sides { live: convert(&self.live), candidate: convert(&self.candidate) }
    }

    fn absorb(&mut self, other: &Self, absorb: impl Fn(&mut T, &T)) {
        absorb(&mut self.live, &other.live);
        absorb(&mut self.candidate, &other.candidate);
    }
}

/// In order of precedence: a player gets the first that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Missing,
    Extra,
    Stale,
    Spill,
    Precision,
    TieOrder,
    RankEstimate,
}

pub type Causes = BTreeMap<Cause, u64>;

impl Cause {
    /// The store does not hold what its own layout should have written.
    pub fn is_damage(self) -> bool {
        self <= Self::Stale
    }

    pub(crate) fn explanation(self) -> &'static str {
        match self {
            Self::Missing => "should be listed, but is not stored",
            Self::Extra => "is stored where it should not be",
            Self::Stale => "the stored value is not what the true standing encodes to",
            Self::Spill => "the time term outweighs a difference in score",
            Self::Precision => "rounding to a double made different values equal",
            Self::TieOrder => "equal scores are listed in another order",
            Self::RankEstimate => "the order is right, but the rank that is served is not",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Measures {
    pub verdict: DiffVerdict,
    pub players: u64,
    pub rank_changed: u64,
    pub moved: u64,
    pub max_shift: u64,
    pub kendall_tau: f64,
    pub rbo: f64,
    /// For each K, how many of the live top K are not in the candidate's.
    pub top: BTreeMap<String, u64>,
    pub wrong: Sides<u64>,
    pub causes: Sides<Causes>,
    pub served: Sides<Served>,
}

impl Default for Measures {
    fn default() -> Self {
        Self {
            verdict: DiffVerdict::Inconclusive,
            players: 0,
            rank_changed: 0,
            moved: 0,
            max_shift: 0,
            kendall_tau: 1.0,
            rbo: 1.0,
            top: BTreeMap::new(),
            wrong: Sides::default(),
            causes: Sides::default(),
            served: Sides::default(),
        }
    }
}

impl Measures {
    /// Counts are summed, and the rest is the worst.
    pub(crate) fn over<'a>(tables: impl Iterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        for table in tables.filter(|table| table.verdict != DiffVerdict::Inconclusive) {
            if all.verdict != DiffVerdict::Diverged {
                all.verdict = table.verdict;
            }
            all.players += table.players;
            all.rank_changed += table.rank_changed;
            all.moved += table.moved;
            all.max_shift = all.max_shift.max(table.max_shift);
            all.kendall_tau = all.kendall_tau.min(table.kendall_tau);
            all.rbo = all.rbo.min(table.rbo);
            add_counts(&mut all.top, &table.top);
            all.wrong.absorb(&table.wrong, |sum, wrong| *sum += wrong);
            all.causes.absorb(&table.causes, add_counts);
            all.served.absorb(&table.served, |sum, served| {
                sum.asked += served.asked;
                sum.wrong += served.wrong;
                sum.total_error += served.total_error;
                sum.max_error = sum.max_error.max(served.max_error);
            });
        }
        all
    }
}

fn add_counts<K: Ord + Clone>(sums: &mut BTreeMap<K, u64>, counts: &BTreeMap<K, u64>) {
    for (key, count) in counts {
        *sums.entry(key.clone()).or_default() += count;
    }
}

/// How the ranks that a layout's reads gave compare with the order that it stores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Served {
    /// Players whose rank was read.
    pub asked: u64,
    pub wrong: u64,
    pub max_error: u64,
    pub total_error: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    /// Null where Redis does not allow MEMORY USAGE.
    pub memory_bytes: Option<u64>,
    /// By kind of read: `rank`, `top` and `around`.
    pub latency: BTreeMap<String, Latency>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Latency {
    pub reads: u64,
    pub p50_us: u64,
    pub p99_us: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TableReport {
    /// Empty for the all-time table of every player.
    pub table: TableKey,
    pub as_of_seq: Seq,
    #[serde(flatten)]
    pub measures: Measures,
    pub prize_ranks: Vec<PrizeRank>,
    pub bands: Vec<Band>,
    /// (live rank, candidate rank) of the player who shifted most in each stretch of the table.
    pub points: Vec<(u64, u64)>,
}

/// Who holds one of the first ranks on each side.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PrizeRank {
    pub rank: u64,
    #[serde(flatten)]
    pub players: Sides<Option<Player>>,
}

/// The players on both sides whose live rank is within `first_rank..=last_rank`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Band {
    pub first_rank: u64,
    pub last_rank: u64,
    pub players: u64,
    pub rank_changed: u64,
    pub max_shift: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Example {
    pub table: TableKey,
    pub player: Player,
    /// The ledger's standing, and its place in the reference order.
    pub reference: Placement,
    #[serde(flatten)]
    pub sides: Sides<Placement>,
}

/// Where one side has a player, and what its stored key decodes to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Placement {
    pub rank: Option<u64>,
    /// Given where it is not `rank`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub served_rank: Option<u64>,
    pub score: Option<i64>,
    pub then: Vec<i64>,
    pub achieved_at: Option<Millis>,
    /// The sorted set's score, or on the exact encoding the member's sort key in hex.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
}

impl Placement {
    pub(crate) fn of(standing: Option<&Standing>, rank: Option<u32>) -> Self {
        standing.map_or_else(Self::default, |standing| Self {
            rank: rank.map(u64::from),
            score: Some(standing.score),
            then: standing.then.to_vec(),
            achieved_at: Some(standing.achieved_at),
            ..Self::default()
        })
    }
}

serde_plain::derive_display_from_serialize!(DiffVerdict);
serde_plain::derive_display_from_serialize!(Cause);
