//! Shared and dense ranks. For dense ones each table has a companion, with one member for each
//! distinct set of values.

use std::collections::{BTreeMap, BTreeSet};

use scoregate_model::{Position, Ranks, TableKey};

use crate::store::{Probe, TableWrite};
use crate::{Generation, Item, Page, RankerError, Result, Start};

pub(crate) fn companion(table: &TableKey) -> TableKey {
    format!("#{table}").as_str().into()
}

/// Companions' names come before this, and every other but the empty one after it.
pub(crate) const PAST_COMPANIONS: &str = "$";

impl Generation {
    /// How many members of a table are ahead of each boundary.
    async fn counts_ahead(
        &self,
        table: &TableKey,
        boundaries: impl Iterator<Item = (&[i64], bool)>,
    ) -> Result<Page> {
        let probes: Vec<_> =
            boundaries.map(|(values, past)| Probe::ahead_of(&self.codec.boundary(values, past))).collect();
        self.settled(|| async {
            let answers = self.probe_all(table, &probes).await?;
            let ahead = |place: usize| {
                answers.iter().flat_map(|answer| &answer.found[place]).map(|found| found.ahead).sum()
            };
            Ok(Page {
                counts: (0..probes.len()).map(ahead).collect(),
                ..self.empty_page(answers.iter().enumerate())
            })
        })
        .await
    }

    /// The ranks of a page's rows in the board's style. Estimates are left as they are.
    pub async fn styled_ranks(&self, table: &TableKey, page: &Page) -> Result<Vec<u64>> {
        if self.ranks == Ranks::Unique || !page.exact || page.rows.is_empty() {
            return Ok(page.rows.iter().map(|row| row.rank).collect());
        }
        let values: Vec<_> = page.rows.iter().map(|row| row.entry.values()).collect();
        // A row that directly follows another needs no count of its own.
        let follows = |place: usize| place > 0 && page.rows[place - 1].rank + 1 == page.rows[place].rank;
        let asked: Vec<_> = (0..values.len())
            .filter(|&place| !follows(place))
            .map(|place| (&values[place][..], false))
            .collect();
        let counted = if self.ranks == Ranks::Dense { companion(table) } else { table.clone() };
        let counted = self.counts_ahead(&counted, asked.into_iter()).await?;
        if counted.as_of() < page.as_of() {
            return Err(RankerError::Unsettled);
        }
        let (mut counts, mut ranks) = (counted.counts.into_iter(), Vec::<u64>::new());
        for (place, row) in page.rows.iter().enumerate() {
            ranks.push(if follows(place) {
                self.ranks.following(ranks[place - 1], row.rank, values[place] == values[place - 1])
            } else {
                row.rank.min(counts.next().unwrap_or(0) + 1)
            });
        }
        Ok(ranks)
    }

    /// Where the rows begin whose rank, in the board's style, is `rank` or worse.
    pub async fn start_at_rank(&self, table: &TableKey, rank: u64) -> Result<Start> {
        let (offset, beyond) = (Start::Offset(rank - 1), Start::Offset(u32::MAX.into()));
        Ok(match self.ranks {
            Ranks::Shared if rank > 1 => {
                match self.page(table, &Start::Offset(rank - 2), 1).await?.rows.pop() {
                    Some(row) => Start::Values { values: row.entry.values(), past: true },
                    None => offset,
                }
            }
            Ranks::Dense => match self.page(&companion(table), &offset, 1).await?.rows.pop() {
                Some(row) => Start::Values { values: row.entry.values(), past: false },
                None => beyond,
            },
            _ => offset,
        })
    }

    /// What keeps a table's companion true once `write` is applied at `from`. The inner error is
    /// where the shard is, if that is not `from`.
    pub(crate) async fn companion_write(
        &self,
        write: &TableWrite,
        from: Position,
    ) -> Result<Result<TableWrite, Position>> {
        let (write, read_at) = self.companion_after(write).await?;
        Ok(read_at.into_iter().find(|&at| at != from).map_or(Ok(write), Err))
    }

    /// With the positions at which the table was read.
    pub(crate) async fn companion_after(&self, write: &TableWrite) -> Result<(TableWrite, Vec<Position>)> {
        let values_of =
            |item: &Item| self.codec.decode(item).map(|decoded| decoded.values()).ok_or(RankerError::Lost);
        let arriving = write.puts.iter().map(values_of).collect::<Result<BTreeSet<_>>>()?;
        let players: Vec<_> = write
            .puts
            .iter()
            .map(|item| self.codec.player(&item.member))
            .chain(write.removals.clone())
            .collect();
        let held = self.fetch(0, &write.table, &players).await?;
        let mut leaving = BTreeMap::<_, u64>::new();
        for item in &held.items {
            *leaving.entry(values_of(item)?).or_default() += 1;
        }
        leaving.retain(|values, _| !arriving.contains(values));
        let bounds: Vec<_> =
            leaving.keys().flat_map(|values| [(&values[..], false), (&values[..], true)]).collect();
        let counted = self.counts_ahead(&write.table, bounds.into_iter()).await?;
        let read_at = counted.positions.into_iter().flatten().chain([held.position]).collect();
        let emptied = leaving
            .iter()
            .zip(counted.counts.chunks(2))
            .filter(|((_, leavers), ends)| ends[1] - ends[0] <= **leavers);
        let markers = arriving.iter().map(|values| self.codec.marker(values));
        let puts = markers.map(|(name, standing)| self.codec.encode(&name, &standing)).collect();
        let removals = emptied.map(|((values, _), _)| self.codec.marker(values).0).collect();
        Ok((TableWrite { table: companion(&write.table), puts, removals }, read_at))
    }
}
