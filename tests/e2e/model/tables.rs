//! What a board shows, written the slow and obvious way. It shares no code with the product.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::naive::Game;
use super::plans::{BoardPlan, Entries, PLAYERS, REGIONS, Sent, TablePlan};
use crate::rig::time;

/// (score, level, achieved at).
type Standing = (i64, i64, i64);

fn level(sent: &Sent) -> i64 {
    sent.level.unwrap_or(0)
}

/// None if it misses the board.
fn score(board: &BoardPlan, sent: &Sent) -> Option<i64> {
    match board.operator {
        "balance" => Some(sent.coins),
        _ if board.meaning.has_formula => {
            sent.points.or(sent.level)?;
            Some(sent.points.unwrap_or(0) * 2 + 2i64.checked_div(level(sent) - 2)?)
        }
        _ => sent.points,
    }
}

fn belongs(board: &BoardPlan, table: &TablePlan, sent: &Sent) -> bool {
    (table.period.is_none() || table.counts.iter().any(|period| period.contains(&sent.at)))
        && (table.region.is_none() || sent.region == table.region)
        && (!board.is_filtered || sent.region == Some(REGIONS[0]))
        && (!board.meaning.is_best_by || sent.track.is_some())
        && score(board, sent).is_some()
}

/// Lower is better.
fn merit(board: &BoardPlan, score: i64, level: i64) -> (i64, i64) {
    let signed = |order, value: i64| if order == "desc" { -value } else { value };
    (signed(board.order, score), board.then.map_or(0, |(order, _)| signed(order, level)))
}

/// Of one player's results in a table: how many go towards `min_results`, and those that make up the score.
fn chosen<'a>(board: &BoardPlan, table: &TablePlan, mut results: Vec<&'a Sent>) -> (usize, Vec<&'a Sent>) {
    results.sort_by_key(|sent| (sent.at, sent.id.to_string()));
    let mut tried = BTreeMap::<_, usize>::new();
    results.retain(|sent| {
        let so_far =
            tried.entry(table.counts.iter().position(|period| period.contains(&sent.at))).or_default();
        *so_far += 1;
        board.meaning.attempts.is_none_or(|most| *so_far <= most)
    });
    let (count, mut tracks) = (results.len(), BTreeSet::new());
    results.sort_by_key(|sent| merit(board, score(board, sent).unwrap(), level(sent)));
    results.retain(|sent| !board.meaning.is_best_by || tracks.insert(sent.track));
    results.truncate(board.meaning.best_of.unwrap_or(usize::MAX));
    (count, results)
}

fn standing(board: &BoardPlan, results: &[&Sent]) -> Option<Standing> {
    let (all, score) = (|| results.iter().copied(), |sent: &Sent| score(board, sent).unwrap());
    let latest = all().max_by_key(|sent| (sent.version.unwrap_or(0), sent.at, sent.id.to_string()))?;
    if !board.adds_up() {
        let best = all().min_by_key(|sent| (merit(board, score(sent), level(sent)), sent.at))?;
        let one = if board.operator == "best" { best } else { latest };
        return Some((score(one), level(one), one.at));
    }
    let then = match board.then {
        Some((_, "latest")) => level(latest),
        Some((_, "best")) => all().map(level).min_by_key(|&level| merit(board, 0, level))?,
        _ => all().map(level).sum(),
    };
    let last_change = all().filter(|sent| score(sent) != 0).map(|sent| sent.at).max();
    Some((all().map(score).sum(), then, last_change.or(all().map(|sent| sent.at).min())?))
}

fn ranked(board: &BoardPlan, mut rows: Vec<(Standing, &str)>, has_tiers: bool) -> Vec<Value> {
    rows.sort_by_key(|&((score, level, at), name)| {
        let tie = match board.ties {
            "earliest" => at,
            "latest" => -at,
            _ => 0,
        };
        (merit(board, score, level), tie, name)
    });
    let merits: Vec<_> = rows.iter().map(|&((score, level, _), _)| merit(board, score, level)).collect();
    let entries = (1..).zip(rows).map(|(place, ((score, level, at), name))| {
        let better = merits.iter().filter(|&&other| other < merit(board, score, level));
        let rank = match board.ranks {
            "shared" => 1 + better.count(),
            "dense" => 1 + better.collect::<BTreeSet<_>>().len(),
            _ => place,
        };
        let then = board.then.map(|_| level);
        let mut entry = json!({ "rank": rank, "player": name, "score": score, "then": then.as_slice(), "achieved_at": time(at), "exact": true });
        if has_tiers {
            let is_silver = rank <= if board.ranks == "dense" { 2 } else { merits.len().div_ceil(2) };
            let is_bronze = if board.order == "desc" { score >= 2 } else { score <= 2 };
            entry["tier"] = json!([(rank == 1, "gold"), (is_silver, "silver"), (is_bronze, "bronze")].iter().find(|tier| tier.0).map(|tier| tier.1));
        }
        entry
    });
    entries.collect()
}

impl Game {
    /// With the buckets that there are so far.
    pub(super) fn tables(&self, board: &BoardPlan, promoted: Option<&BoardPlan>) -> Vec<TablePlan> {
        let mut tables = board.tables();
        let Entries::Buckets(is_by_track) = board.entries else { return tables };
        for table in board.tables() {
            let (mut leagues, mut placed) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
            let later = promoted.filter(|_| table.period.is_none()).into_iter();
            let later = later.flat_map(|next| {
                self.all_counted().filter(|sent| belongs(next, &table, sent)).collect::<Vec<_>>()
            });
            for sent in self.ever_counted.iter().filter(|sent| belongs(board, &table, sent)).chain(later) {
                if (!is_by_track || sent.track.is_some()) && placed.insert(sent.player) {
                    leagues.entry(sent.track.filter(|_| is_by_track)).or_default().push(sent.player);
                }
            }
            let buckets = leagues.values().flat_map(|players| players.chunks(2));
            tables.extend(buckets.map(|players| TablePlan { bucket: Some(players.into()), ..table.clone() }));
        }
        tables
    }

    /// Each listed player's share of a table, or of one clan in it.
    fn shares(
        &self,
        board: &BoardPlan,
        table: &TablePlan,
        clan: Option<&str>,
    ) -> Vec<(usize, Vec<&Sent>, &'static str)> {
        let players = (0..PLAYERS.len()).filter(|player| {
            self.is_listed(*player) && table.bucket.as_ref().is_none_or(|own| own.contains(player))
        });
        let shares = players.map(|player| {
            let own = self
                .counted(player)
                .into_iter()
                .filter(|sent| belongs(board, table, sent) && (clan.is_none() || sent.clan == clan));
            let (count, results) = chosen(board, table, own.collect());
            (count, results, PLAYERS[player])
        });
        shares.collect()
    }

    pub(super) fn table(&self, board: &BoardPlan, table: &TablePlan) -> Vec<Value> {
        let of_clan = |clan| {
            let (counts, results): (Vec<_>, Vec<_>) =
                self.shares(board, table, Some(clan)).into_iter().map(|share| (share.0, share.1)).unzip();
            (counts.iter().sum(), results.concat(), clan)
        };
        let entries = if board.entries == Entries::Clans {
            super::plans::CLANS.map(of_clan).into()
        } else {
            self.shares(board, table, None)
        };
        let listed = entries.into_iter().filter(|(count, ..)| *count >= board.min_results);
        ranked(
            board,
            listed.filter_map(|(_, results, name)| Some((standing(board, &results)?, name))).collect(),
            board.meaning.has_tiers,
        )
    }

    pub(super) fn members(&self, board: &BoardPlan, table: &TablePlan, clan: &str) -> Vec<Value> {
        let shares = self.shares(board, table, Some(clan)).into_iter();
        ranked(
            board,
            shares.filter_map(|(_, results, name)| Some((standing(board, &results)?, name))).collect(),
            false,
        )
    }
}
