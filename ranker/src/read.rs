//! Ranks and pages, merged across shards.

use std::time::Duration;

use futures_util::future::try_join_all;
use scoregate_model::{Player, Position, RankBy, Seq, Standing, TableKey};

use crate::store::{Anchor, Answer, Found, Probe};
use crate::{Decoded, Generation, Item, Member, RankerError, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ranked {
    pub rank: u64,
    pub entry: Decoded,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    /// Where each shard was when it was read. None for one that was not.
    pub positions: Vec<Option<Position>>,
    pub total: u64,
    pub rows: Vec<Ranked>,
    /// False if the ranks are estimates.
    pub exact: bool,
    /// The answers, where counts were asked for and not rows.
    pub(crate) counts: Vec<u64>,
}

impl Page {
    fn centred_on(mut self, player: &Player, span: u64) -> Self {
        if let Some(index) = self.rows.iter().position(|row| row.entry.player == *player) {
            let size = 2 * span as usize + 1;
            self.rows.drain(..index.saturating_sub(span as usize).min(self.rows.len().saturating_sub(size)));
            self.rows.truncate(size);
        }
        self
    }

    /// Everything on the page reflects at least this entry.
    pub fn as_of(&self) -> Seq {
        self.positions.iter().flatten().map(|position| position.seq).min().unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Start {
    Offset(u64),
    /// The rows that follow this one, whether or not it is still there.
    After(Decoded),
    Before(Decoded),
    /// The rows from the first with this score and `then` columns, or from `past` the last.
    Values {
        values: Vec<i64>,
        past: bool,
    },
}

impl Generation {
    pub async fn page(&self, table: &TableKey, start: &Start, limit: u64) -> Result<Page> {
        let member = |row: &Decoded| self.codec.encode(&row.player, &row.standing()).member;
        let (anchor, before, after, skip) = match start {
            Start::Offset(offset) if self.shard_count() == 1 => (Anchor::Offset(*offset), 0, limit, 0),
            Start::Offset(offset) => (Anchor::Offset(0), 0, offset + limit, *offset),
            Start::After(row) => (Anchor::Past(member(row)), 0, limit, 0),
            Start::Values { values, past } => {
                (Anchor::Member(self.codec.boundary(values, *past)), 0, limit, 0)
            }
            Start::Before(row) => (Anchor::Member(member(row)), limit, 0, 0),
        };
        let probe = Probe { anchor, before, after };
        self.settled(|| async {
            let answers = self.probe_all(table, std::slice::from_ref(&probe)).await?;
            self.merge(answers, &probe, skip)
        })
        .await
    }

    /// `2 × span + 1` rows around the player, shifted at either end. No rows if they are not listed.
    pub async fn around(&self, table: &TableKey, player: &Player, span: u64) -> Result<Page> {
        let page = self.near(table, player, span).await?;
        let is_at_an_end = !page.rows.is_empty() && page.rows.len() as u64 <= 2 * span;
        Ok(if is_at_an_end {
            self.near(table, player, 2 * span).await?.centred_on(player, span)
        } else {
            page
        })
    }

    async fn near(&self, table: &TableKey, player: &Player, reach: u64) -> Result<Page> {
        let around = |anchor| Probe { anchor, before: reach, after: reach + 1 };
        self.settled(|| async {
            let own = [around(Anchor::Player(player.clone()))];
            let asked = self.homes(player).map(|shard| self.probe(shard, table, &own));
            let mut answers = try_join_all(asked).await?;
            let home = answers.iter().enumerate().find_map(|(place, answer)| {
                Some((place, answer.found[0].as_ref()?.after.first()?.member.clone()))
            });
            let Some((place, member)) = home else {
                return Ok(self.empty_page(self.homes(player).zip(&answers)));
            };
            let (home, home_answer) = (self.homes(player).start + place, answers.swap_remove(place));
            // The home shard is not asked again: the player may have moved since, and be met twice.
            let others = [around(Anchor::Member(member))];
            let asked = (0..self.shard_count()).filter(|&shard| shard != home);
            let mut answers = try_join_all(asked.map(|shard| self.probe(shard, table, &others))).await?;
            answers.insert(home, home_answer);
            self.merge(answers, &others[0], 0)
        })
        .await
    }

    /// The rows of those of `players` who are listed, in rank order. No player may be named twice.
    pub async fn lookup(&self, table: &TableKey, players: &[Player]) -> Result<Page> {
        self.settled(|| async {
            match (self.rank_by, players) {
                (RankBy::Count, [player]) if !self.is_ranged() && self.shard_count() > 1 => {
                    self.rank(table, player).await
                }
                (RankBy::Count, _) => self.count_ranks(table, players).await,
                _ => self.estimate_ranks(table, players).await,
            }
        })
        .await
    }

    /// The rank that each row would take, alone, if it stood in for whatever its player has now.
    pub async fn would_rank(&self, table: &TableKey, rows: &[(&Player, &Standing)]) -> Result<Page> {
        let items: Vec<_> =
            rows.iter().map(|(player, standing)| self.codec.encode(player, standing)).collect();
        let pairs = rows
            .iter()
            .zip(&items)
            .map(|((player, _), item)| [Probe::ahead_of(&item.member), Probe::player(player)]);
        let probes: Vec<_> = pairs.flatten().collect();
        self.settled(|| async {
            let answers = self.probe_all(table, &probes).await?;
            let mut page = self.empty_page(answers.iter().enumerate());
            for (place, item) in items.iter().enumerate() {
                let found =
                    |probe: usize| answers.iter().flat_map(move |answer| &answer.found[2 * place + probe]);
                let own = found(1)
                    .flat_map(|found| &found.after)
                    .filter(|own| self.codec.compare(&own.member, &item.member).is_lt());
                page.rows.push(
                    self.ranked(
                        found(0).map(|found| found.ahead).sum::<u64>() + 1 - own.count() as u64,
                        item,
                    )?,
                );
            }
            Ok(page)
        })
        .await
    }

    /// One player's rank on hash shards, at one call to each shard.
    async fn rank(&self, table: &TableKey, player: &Player) -> Result<Page> {
        let (mut page, mut located) = self.locate(table, std::slice::from_ref(player)).await?;
        let Some(Located { shard: home, mut ahead, item }) = located.pop() else { return Ok(page) };
        let probes = [Probe::ahead_of(&item.member)];
        let others = || (0..self.shard_count()).filter(|&shard| shard != home);
        for (shard, answer) in
            others().zip(try_join_all(others().map(|shard| self.probe(shard, table, &probes))).await?)
        {
            page.positions[shard] = Some(answer.position);
            page.total += answer.total;
            ahead += answer.found[0].as_ref().map_or(0, |found| found.ahead);
        }
        page.rows.push(self.ranked(ahead + 1, &item)?);
        Ok(page)
    }

    async fn count_ranks(&self, table: &TableKey, players: &[Player]) -> Result<Page> {
        let (mut page, located) = self.locate(table, players).await?;
        if self.shard_count() == 1 {
            page.rows =
                located.iter().map(|row| self.ranked(row.ahead + 1, &row.item)).collect::<Result<_>>()?;
            return Ok(page);
        }
        // Each shard counts those ahead of every row, and says where its own rows are by now.
        let asked = (0..self.shard_count()).map(|shard| {
            let own = located
                .iter()
                .filter(|row| row.shard == shard)
                .map(|row| Probe::player(&self.codec.player(&row.item.member)));
            let probes: Vec<_> =
                located.iter().map(|row| Probe::ahead_of(&row.item.member)).chain(own).collect();
            async move { self.probe(shard, table, &probes).await }
        });
        let answers = try_join_all(asked.collect::<Vec<_>>()).await?;
        if self.is_ranged()
            && page.positions.iter().zip(&answers).any(|(then, now)| *then != Some(now.position))
        {
            return Err(RankerError::Unsettled);
        }
        let own_now = answers.iter().flat_map(|answer| answer.found[located.len()..].iter().flatten());
        let mut now: Vec<_> = own_now.flat_map(|found| &found.after).map(|item| &item.member).collect();
        now.sort_by(|a, b| self.codec.compare(a, b));

        // A row that moved in between is ranked where it was read, so that no two share a rank.
        let read_first = page.positions;
        page = self.empty_page(answers.iter().enumerate());
        for (index, row) in located.iter().enumerate() {
            let counted: u64 =
                answers.iter().flat_map(|answer| &answer.found[index]).map(|found| found.ahead).sum();
            let counted_rows =
                now.partition_point(|member| self.codec.compare(member, &row.item.member).is_lt());
            page.rows.push(
                self.ranked(counted.saturating_sub(counted_rows as u64) + index as u64 + 1, &row.item)?,
            );
        }
        page.total = page.total.saturating_sub(now.len() as u64) + located.len() as u64;
        for (position, first) in page.positions.iter_mut().zip(read_first) {
            *position = first.or(*position);
        }
        Ok(page)
    }

    /// Finds players in their own shards, and sorts them. The page counts only the shards that were asked.
    pub(crate) async fn locate(&self, table: &TableKey, players: &[Player]) -> Result<(Page, Vec<Located>)> {
        let mut probes = vec![Vec::new(); self.shard_count()];
        for player in players {
            self.homes(player).for_each(|shard| probes[shard].push(Probe::player(player)));
        }
        let asked = || (0..probes.len()).filter(|&shard| players.is_empty() || !probes[shard].is_empty());
        let answers = try_join_all(asked().map(|shard| self.probe(shard, table, &probes[shard]))).await?;
        let page = self.empty_page(asked().zip(&answers));
        let mut located = Vec::new();
        for (shard, answer) in asked().zip(answers) {
            for Found { ahead, after, .. } in answer.found.into_iter().flatten() {
                located.extend(after.into_iter().map(|item| Located { shard, ahead, item }));
            }
        }
        located.sort_by(|a, b| self.codec.compare(&a.item.member, &b.item.member));
        Ok((page, located))
    }

    /// The shards that a player can be in.
    fn homes(&self, player: &Player) -> std::ops::Range<usize> {
        let home = self.codec.shard(player, 0);
        if self.is_ranged() { 0..self.shard_count() } else { home..home + 1 }
    }

    pub(crate) async fn probe_all(&self, table: &TableKey, probes: &[Probe]) -> Result<Vec<Answer>> {
        try_join_all((0..self.shard_count()).map(|shard| self.probe(shard, table, probes))).await
    }

    /// The rows nearest to one anchor, from every shard's answer about it.
    fn merge(&self, answers: Vec<Answer>, probe: &Probe, skip: u64) -> Result<Page> {
        let mut page = self.empty_page(answers.iter().enumerate());
        let mut all = Found::default();
        for found in answers.into_iter().flat_map(|answer| answer.found).flatten() {
            all.ahead += found.ahead;
            all.before.extend(found.before);
            all.after.extend(found.after);
        }
        all.before.sort_by(|a, b| self.codec.compare(&a.member, &b.member));
        all.after.sort_by(|a, b| self.codec.compare(&a.member, &b.member));
        let before = &all.before[all.before.len().saturating_sub(probe.before as usize)..];
        let rows = (all.ahead + 1 - before.len() as u64..)
            .zip(before.iter().chain(all.after.iter().take(probe.after as usize)));
        page.rows =
            rows.skip(skip as usize).map(|(rank, item)| self.ranked(rank, item)).collect::<Result<_>>()?;
        Ok(page)
    }

    pub(crate) fn empty_page<'a>(&self, answers: impl Iterator<Item = (usize, &'a Answer)>) -> Page {
        let mut page = Page {
            positions: vec![None; self.shard_count()],
            total: 0,
            rows: Vec::new(),
            exact: true,
            counts: Vec::new(),
        };
        for (shard, answer) in answers {
            page.positions[shard] = Some(answer.position);
            page.total += answer.total;
        }
        page
    }

    pub(crate) fn ranked(&self, rank: u64, item: &Item) -> Result<Ranked> {
        Ok(Ranked { rank, entry: self.codec.decode(item).ok_or(RankerError::Lost)? })
    }

    /// A player who crosses a bound leaves one range shard and joins another, so those are read again
    /// until all are at one position. Only another gateway's write can come between them.
    pub(crate) async fn settled<F: Future<Output = Result<Page>>>(
        &self,
        read: impl Fn() -> F,
    ) -> Result<Page> {
        const ATTEMPTS: u64 = 20;
        if !self.is_ranged() {
            return read().await;
        }
        for attempt in 0..ATTEMPTS {
            let turn = self.turns.read().await;
            match read().await {
                Ok(page) if page.positions.iter().any(|position| *position != page.positions[0]) => {}
                Err(RankerError::Unsettled) => {}
                settled => return settled,
            }
            drop(turn);
            tokio::time::sleep(Duration::from_millis(attempt)).await;
        }
        Err(RankerError::Unsettled)
    }
}

pub(crate) struct Located {
    pub(crate) shard: usize,
    /// Within the shard.
    pub(crate) ahead: u64,
    pub(crate) item: Item,
}

impl Probe {
    pub(crate) fn ahead_of(member: &Member) -> Self {
        Self { anchor: Anchor::Member(member.clone()), before: 0, after: 0 }
    }
}
