//! Checks each player's score on the board against their receipts.

use std::num::NonZeroU64;

use anyhow::{Context, Result, ensure};
use scoregate_client::{Client, Request};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::workload;

const PLAYERS_A_LOOKUP: u64 = 1_000;

#[derive(Clone, Copy, Default)]
struct Gain {
    /// The sum, the least and the greatest of the accepted points.
    points: Option<(i64, i64, i64)>,
    was_hidden: bool,
}

pub(crate) struct Acknowledged {
    gains: Vec<Gain>,
    pub(crate) last_seq: i64,
}

impl Acknowledged {
    pub(crate) fn new(players: u64) -> Self {
        Self { gains: vec![Gain::default(); players as usize], last_seq: 0 }
    }

    pub(crate) fn add(&mut self, player: u64, accepted: Option<i64>, listed: bool, seq: i64) {
        self.last_seq = self.last_seq.max(seq);
        let Some(gain) = self.gains.get_mut(player as usize) else { return };
        gain.was_hidden |= !listed;
        if let Some(points) = accepted {
            let (sum, least, greatest) = gain.points.unwrap_or((0, points, points));
            gain.points = Some((sum + points, least.min(points), greatest.max(points)));
        }
    }
}

pub(crate) struct Board<'a> {
    client: &'a Client,
    name: &'a str,
    pub(crate) stat: String,
    segments: Option<NonZeroU64>,
    sums: bool,
    descends: bool,
    /// Whether a player's score follows from the points on their receipts.
    pub(crate) is_checkable: bool,
}

impl<'a> Board<'a> {
    pub(crate) async fn find(
        client: &'a Client,
        name: &'a str,
        segments: Option<NonZeroU64>,
    ) -> Result<Self> {
        let all: Value = client.get(&["boards"]).send().await?;
        let board = all["boards"].as_array().into_iter().flatten().find(|board| board["name"] == name);
        let board = board.with_context(|| format!("the game has no board {name}; --board names another"))?;
        let is_selective =
            ["score", "best_of", "best_by", "attempts", "group_by"].iter().any(|key| !board[key].is_null());
        let stat = board["stat"].as_str().or(all["stats"][0].as_str()).unwrap_or_default().into();
        Ok(Self {
            client,
            name,
            stat,
            segments,
            sums: board["operator"] != "best",
            descends: board["order"] == "desc",
            is_checkable: board["operator"] != "latest" && !is_selective,
        })
    }

    fn in_table_of(&self, player: u64, request: Request<'a>) -> Request<'a> {
        request.query(&[("tags.segment", self.segments.map(|segments| player % segments))])
    }

    pub(crate) async fn wait_for(&self, seq: i64) -> Result<()> {
        let top = self.client.get(&["boards", self.name, "top"]).query(&[("limit", 1), ("min_seq", seq)]);
        Ok(self.in_table_of(0, top).send::<Value>().await.map(drop)?)
    }

    /// Of the first so many players.
    pub(crate) async fn scores(&self, players: u64, min_seq: i64) -> Result<Vec<Option<i64>>> {
        #[derive(Deserialize)]
        struct Found {
            entries: Vec<Entry>,
        }
        #[derive(Deserialize)]
        struct Entry {
            player: String,
            score: i64,
        }
        self.wait_for(min_seq).await?;
        let mut scores = Vec::new();
        // Neighbours by number are in different segments.
        let at_once = if self.segments.is_some() { 1 } else { PLAYERS_A_LOOKUP };
        for first in (0..players).step_by(at_once as usize) {
            let names: Vec<_> = (first..players.min(first + at_once)).map(workload::name).collect();
            let lookup = self
                .in_table_of(first, self.client.post(&["boards", self.name, "lookup"]))
                .query(&[("min_seq", min_seq)]);
            let Found { entries } = lookup.json(&json!({ "players": names })).repeatable().send().await?;
            let found: foldhash::HashMap<_, _> =
                entries.into_iter().map(|entry| (entry.player, entry.score)).collect();
            scores.extend(names.iter().map(|name| found.get(name).copied()));
        }
        Ok(scores)
    }

    /// Returns how many players were checked, which leaves out those whom a rule hid.
    pub(crate) fn check(
        &self,
        before: &[Option<i64>],
        after: &[Option<i64>],
        acknowledged: &Acknowledged,
    ) -> Result<u64> {
        let shown = acknowledged.gains.iter().enumerate().filter(|(_, gain)| !gain.was_hidden);
        for (player, gain) in shown.clone() {
            let before = before[player];
            let expected = gain.points.map(|(sum, least, greatest)| match (self.sums, self.descends) {
                (true, _) => before.unwrap_or(0) + sum,
                (false, true) => before.unwrap_or(greatest).max(greatest),
                (false, false) => before.unwrap_or(least).min(least),
            });
            let [expected, found] = [expected.or(before), after[player]];
            ensure!(
                expected == found,
                "the receipts give {} the score {expected:?}, and the board has {found:?}. \
                 Unless it has `where` or `min_results`, a period ended, or someone else wrote to it, the board is wrong",
                workload::name(player as u64)
            );
        }
        Ok(shown.count() as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_or_doubled_result_fails_the_check() {
        let client = Client::new("http://127.0.0.1:1", "arena").unwrap();
        let board = Board {
            client: &client,
            name: "season",
            stat: "points".into(),
            segments: None,
            sums: true,
            descends: true,
            is_checkable: true,
        };
        let mut acknowledged = Acknowledged::new(2);
        acknowledged.add(0, Some(5), true, 1);
        acknowledged.add(0, None, true, 2);
        let check = |score| board.check(&[Some(10), None], &[Some(score), None], &acknowledged).ok();
        assert_eq!([10, 15, 20].map(check), [None, Some(2), None]);
    }
}
