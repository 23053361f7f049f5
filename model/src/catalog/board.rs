//! A board under one of its rankings, and the tables on which a result counts there.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;

use crate::{
    BoardId, FamilyId, Layout, Millis, Period, PlayerState, Ranking, RecordedResult, Seq, Standing, TableKey,
    Tally, Tiers, Unscored, Upkeep,
};

#[derive(Clone, Debug)]
pub struct Board {
    pub id: BoardId,
    /// Stays the same when an understudy takes its place.
    pub first_id: BoardId,
    pub family: FamilyId,
    pub name: String,
    pub ranking_name: String,
    pub ranking: Ranking,
    pub rows: Rows,
    pub tiers: Tiers,
    pub upkeep: Upkeep,
    /// None until its definition is in a log.
    pub added_at: Option<Millis>,
    pub(super) added_seq: Option<Seq>,
    /// A placing counts only if it was logged after this.
    pub filled_from: Seq,
    /// When this ranking has been live.
    pub(super) reigns: Vec<Range<Millis>>,
    /// It has left the definition, and is kept in the ledger alone for the periods that ended under it.
    pub is_retired: bool,
    pub duty: Duty,
    pub layouts: BTreeMap<String, Layout>,
    pub(super) live: String,
}

/// Whatever its duty, every commit writes its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    Serving,
    /// It has the seasons that a definition is about to give the board.
    Understudy,
    /// An understudy has taken its place. Reads that began before that still find it true of the log.
    Relieved,
}

/// What the rows under a board's id are. Parts and places have no sorted sets, and no name of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    /// A player's row in their bucket is a copy of their row in the table of everybody.
    Players {
        places: Option<BoardId>,
    },
    Groups {
        parts: BoardId,
    },
    /// What each member gives a group, in a table that has the group's name after the key of the group's table.
    Parts {
        groups: BoardId,
    },
    /// For each period: each player's bucket, and how many players each league has had.
    Places,
}

impl Board {
    pub fn is_live(&self) -> bool {
        self.duty == Duty::Serving && self.reigns_now()
    }

    pub(super) fn reigns_now(&self) -> bool {
        self.reigns.last().is_some_and(|reign| reign.end == Millis::MAX)
    }

    pub fn times_live(&self) -> usize {
        self.reigns.len()
    }

    /// Whether this ranking decides a period, which keeps the one that was live at its end.
    pub fn decides(&self, period: Option<Millis>) -> bool {
        self.duty == Duty::Serving && self.reigns_over(period)
    }

    /// As [`Self::decides`], now or once it takes its board's place.
    pub fn is_to_decide(&self, period: Option<Millis>) -> bool {
        self.duty != Duty::Relieved && self.reigns_over(period)
    }

    fn reigns_over(&self, period: Option<Millis>) -> bool {
        let (Some(start), Some(last)) = (period, self.reigns.last()) else { return self.reigns_now() };
        if last.end == Millis::MAX && last.start <= start {
            return true;
        }
        let ends_in =
            |reign: &Range<Millis>, end| reign.start < end && (end <= reign.end || reign.end == Millis::MAX);
        start < last.end
            && self
                .period_of(start)
                .is_some_and(|period| self.reigns.iter().any(|reign| ends_in(reign, period.end)))
    }

    /// Whether its rows are folded from each player's results.
    pub fn is_tallied(&self) -> bool {
        matches!(self.rows, Rows::Players { .. } | Rows::Parts { .. })
    }

    /// The rows that players' results are folded into: its own, or its groups' parts.
    pub fn tallied(&self) -> Cow<'_, Self> {
        match self.rows {
            Rows::Groups { parts } => {
                Cow::Owned(Self { id: parts, rows: Rows::Parts { groups: self.id }, ..self.clone() })
            }
            _ => Cow::Borrowed(self),
        }
    }

    pub fn is_of_players(&self) -> bool {
        matches!(self.rows, Rows::Players { .. })
    }

    /// Whether a table's rows are copies, as a bucket's are.
    pub fn is_copied(&self, table: &TableKey) -> bool {
        self.places().is_some() && table.is_segment()
    }

    /// The table whose tallies this one shows.
    pub fn folded_in(&self, table: &TableKey) -> TableKey {
        if self.is_copied(table) { table.overall() } else { table.clone() }
    }

    /// Whether it has tables that are read.
    pub fn is_ranked(&self) -> bool {
        matches!(self.rows, Rows::Players { .. } | Rows::Groups { .. })
    }

    pub fn is_of_groups(&self) -> bool {
        self.ranking.group_by.is_some()
    }

    pub fn places(&self) -> Option<BoardId> {
        if let Rows::Players { places } = self.rows { places } else { None }
    }

    /// The starts of the periods in which a result would count.
    pub(super) fn periods(&self, result: &RecordedResult) -> SmallVec<[Option<Millis>; 1]> {
        match &self.ranking.schedule {
            _ if !self.ranking.takes(result) || self.is_among(&result.late, result) => SmallVec::new(),
            Some(schedule) => {
                let windows = schedule.windows_of(result.at);
                windows.iter().map(|period| Some(period.start)).filter(|&start| self.keeps(start)).collect()
            }
            None => [None].into(),
        }
    }

    /// Whether it has tables for a period.
    pub fn keeps(&self, period: Option<Millis>) -> bool {
        !self.is_retired || self.reigns_over(period)
    }

    /// The tables into which a result would be folded, which no bucket is.
    pub fn tables(&self, result: &RecordedResult) -> impl Iterator<Item = TableKey> + use<> {
        let (ranking, mut tables) = (&self.ranking, SmallVec::<[TableKey; 2]>::new());
        let has_segment = ranking.buckets.is_none()
            && !ranking.segment_by.is_empty()
            && !self.is_among(&result.unsegmented, result);
        let values = has_segment
            .then(|| ranking.segment_by.iter().map(|tag| result.tag(tag)).collect::<Option<Vec<_>>>())
            .flatten();
        let group = ranking.group_by.as_ref().filter(|_| self.is_tallied()).and_then(|tag| result.tag(tag));
        for period in self.periods(result) {
            tables
                .extend((ranking.overall || ranking.buckets.is_some()).then(|| TableKey::new(period, group)));
            tables.extend(
                values.iter().map(|values| TableKey::new(period, values.iter().copied().chain(group))),
            );
        }
        tables.into_iter()
    }

    /// Its failure, if this ranking decides a table that the result misses for that.
    pub fn unscored(&self, result: &RecordedResult) -> Option<Unscored> {
        let ranking = &self.ranking;
        let has_formula =
            ranking.score.stat().is_none() || ranking.then.iter().any(|column| column.score.stat().is_none());
        let is_decided_here = has_formula && self.periods(result).iter().any(|&period| self.decides(period));
        Some(Unscored {
            reason: is_decided_here.then(|| ranking.values(result))?.err()?,
            board: self.name.clone(),
        })
    }

    /// Where a result that counts would put a player who has no bucket: its places, its period, and the league.
    pub fn league_for<'a>(&self, result: &'a RecordedResult) -> Option<(BoardId, Option<Millis>, &'a str)> {
        let (places, period) = (self.places()?, *self.periods(result).first()?);
        let league = self.ranking.buckets.as_ref()?.by.as_ref().map_or(Some(""), |tag| result.tag(tag))?;
        let counts = result.text.is_some() && self.decides(period) && self.ranking.values(result).is_ok();
        counts.then_some((places, period, league))
    }

    /// `tags` are those of the result that gave the place.
    pub fn bucket_table(&self, period: Option<Millis>, tags: &crate::Tags, bucket: u64) -> TableKey {
        let league = self.ranking.buckets.as_ref().and_then(|buckets| tags.get(buckets.by.as_deref()?));
        TableKey::new(period, league.map(|value| value.as_str())).and(&bucket.to_string())
    }

    /// The standing that a table shows for a player who is not hidden. Any part counts towards its group.
    pub fn listed(&self, table: &TableKey, tally: &Tally) -> Option<Standing> {
        match self.rows {
            Rows::Places => None,
            Rows::Parts { .. } => Some(tally.standing()),
            Rows::Players { .. } | Rows::Groups { .. } => {
                self.ranking.listed(tally).filter(|_| self.shows(table))
            }
        }
    }

    /// Without `overall`, a board with buckets still keeps a row for each player, which their bucket's copies.
    pub fn shows(&self, table: &TableKey) -> bool {
        self.ranking.overall || table.is_segment()
    }

    /// Whether one of a result's lists of boards means this one, and not an earlier board of its name.
    pub fn is_among(&self, names: &[String], result: &RecordedResult) -> bool {
        names.contains(&self.name) && result.seq.is_none_or(|seq| Some(seq) > self.added_seq)
    }

    /// Empty unless its periods are seasons.
    pub fn seasons(&self) -> &[Period] {
        self.ranking.schedule.as_ref().and_then(|schedule| schedule.seasons()).unwrap_or_default()
    }

    /// As a read names it.
    pub fn period_named(&self, name: Option<&str>, now: Millis) -> Option<Period> {
        self.ranking.schedule.as_ref()?.find(name?, now)
    }

    pub fn period_of(&self, at: Millis) -> Option<Period> {
        self.ranking.schedule.as_ref()?.period_of(at)
    }

    /// The standing that a period's settlement gives a player.
    pub fn paid(
        &self,
        period: &Period,
        player: &PlayerState,
        table: &TableKey,
        tally: &Tally,
    ) -> Option<Standing> {
        self.listed(table, tally).filter(|_| player.is_paid_in(period))
    }

    /// From this on, a result for the period is late.
    pub fn closes_at(&self, period: &Period) -> Millis {
        period.end + self.upkeep.grace
    }

    /// Empty for a table of everybody.
    pub fn tags_of(&self, table: &TableKey) -> BTreeMap<String, String> {
        self.ranking.segment_by.iter().cloned().zip(table.segment_values()).collect()
    }

    /// A table in a few words, such as `daily, 2026-03-08, eu`.
    pub fn label(&self, table: &TableKey) -> String {
        let period = table.period().and_then(|start| self.period_of(start)).map(|period| period.name);
        [self.name.clone()]
            .into_iter()
            .chain(period)
            .chain(table.segment_values())
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// All that decides an entry's rank and tier, in words.
    pub fn meaning(&self) -> String {
        format!("{}{}", self.ranking.in_full(), self.tiers)
    }

    pub fn live(&self) -> &Layout {
        &self.layouts[&self.live]
    }

    pub fn shadows(&self) -> impl Iterator<Item = &Layout> {
        self.layouts.values().filter(|layout| layout.name != self.live)
    }
}
