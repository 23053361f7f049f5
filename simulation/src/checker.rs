//! Says where what the clients saw differs from the model.

use std::collections::{BTreeMap, BTreeSet};

use scoregate_engine::KeptTable;
use scoregate_model::Seq;
use sha2::{Digest, Sha256};

use crate::history::{GRACE, History, Order, Plan, ROUND, ROUNDS, Read, Recorded, TableName};
use crate::model::{Model, Snapshot, Standing};
use crate::world::{BEGAN, SKEW_MS_MAX};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Lost,
    Doubled,
    Wrong,
    Outlasting,
}

pub(crate) type Violation = (Kind, String);

const END: Seq = Seq(i64::MAX);

struct Checker<'a> {
    history: &'a History,
    model: Model<'a>,
    found: Vec<Violation>,
}

pub(crate) fn check(history: &History, plan: Plan) -> Vec<Violation> {
    let found = history.surprises.iter().map(|surprise| (Kind::Wrong, surprise.clone())).collect();
    let mut checker = Checker { history, model: Model::of(history), found };
    checker.check_entries();
    history.results.iter().for_each(|recorded| checker.check_result(recorded));
    history.reads.iter().for_each(|read| checker.check_read(read));
    (0..)
        .zip(&history.settlements)
        .for_each(|(round, revisions)| checker.check_settlement(round, revisions, plan));
    checker.found
}

impl<'a> Checker<'a> {
    fn unless(&mut self, holds: bool, kind: Kind, what: impl FnOnce() -> String) {
        self.found.extend((!holds).then(|| (kind, what())));
    }

    fn check_entries(&mut self) {
        let landed: BTreeSet<_> = self.history.landed().map(|(seq, place, _)| (place, seq)).collect();
        for &(place, seq) in self.history.acknowledged.iter().filter(|order| !landed.contains(order)) {
            self.found.push((
                Kind::Lost,
                format!("order {place} was acknowledged as entry {seq}, and is not in the trail"),
            ));
        }
        let mut taken: BTreeSet<_> = self.history.trail.iter().map(|action| action.seq).collect();
        for Recorded { receipt, .. } in &self.history.results {
            self.unless(taken.insert(receipt.seq), Kind::Lost, || {
                format!("{} shares entry {}", receipt.id, receipt.seq)
            });
        }
    }

    fn check_result(&mut self, Recorded { played, receipt, repeats, first_sent, first_answered }: &Recorded) {
        let id = &played.id;
        for again in repeats {
            self.unless(again.duplicate, Kind::Lost, || {
                format!("{id} was acknowledged, and was new when sent again")
            });
            let is_same = (again.seq, again.verdict, &again.findings)
                == (receipt.seq, receipt.verdict, &receipt.findings);
            self.unless(is_same || !again.duplicate, Kind::Doubled, || format!("{id} has two receipts"));
        }
        let Some(expected) = self.model.findings.get(id.as_str()).cloned() else { return };
        let found: BTreeSet<_> = receipt.findings.iter().map(|finding| finding.rule.as_str()).collect();
        let verdict = crate::model::verdict(&expected);
        self.unless((&found, receipt.verdict) == (&expected, verdict), Kind::Wrong, || {
            format!(
                "{id} was {} for {found:?}, and should have been {verdict} for {expected:?}",
                receipt.verdict
            )
        });
        let closes = BEGAN.0 + (played.round() + 1) * ROUND + GRACE;
        let is_possible = match receipt.late.is_empty() {
            // A correction is late only if its original was.
            true => {
                first_sent.0 - SKEW_MS_MAX < closes || played.replaces.is_some() || played.round() >= ROUNDS
            }
            false => first_answered.0 + SKEW_MS_MAX >= closes,
        };
        self.unless(is_possible, Kind::Wrong, || {
            format!("{id} is late on {:?}, which no clock allows", receipt.late)
        });
    }

    /// Each player as they were at an entry.
    fn at(&self, seq: Seq) -> impl Iterator<Item = (&'a str, &Snapshot)> {
        self.model
            .players
            .iter()
            .filter_map(move |(name, steps)| Some((*name, steps.range(..=seq).next_back()?.1)))
    }

    /// In rank order. Those who have since been erased have no name.
    fn table(&self, table: TableName, seq: Seq) -> Vec<(Option<&'a str>, Standing)> {
        let mut rows: Vec<_> = self
            .at(seq)
            .filter_map(|(name, own)| Some((name, own.life, *own.standings.get(&table)?)))
            .collect();
        rows.sort_by_key(|&(name, _, (score, at))| (-score, at, name));
        rows.into_iter()
            .map(|(name, life, standing)| (Some(name).filter(|_| life == self.model.life(name)), standing))
            .collect()
    }

    /// It must be wholly of one ranking that was live between its bounds.
    fn check_read(&mut self, read: &Read) {
        let later = self
            .history
            .trail
            .iter()
            .map(|action| action.seq)
            .filter(|seq| (read.min_seq..=read.max_seq).contains(seq));
        let meanings: BTreeSet<_> =
            later.chain([read.min_seq]).map(|seq| self.history.meaning(read.table, seq)).collect();
        let before = self.found.len();
        for table in meanings {
            self.found.truncate(before);
            self.check_read_as(&table, read);
            if self.found.len() == before {
                return;
            }
        }
    }

    fn check_read_as(&mut self, table: &TableName, Read { min_seq, page, max_seq, .. }: &Read) {
        let about =
            |what: &str| format!("a read of {table:?} from {min_seq}, as of {}: {what}", page.as_of_seq);
        self.unless((min_seq..=max_seq).contains(&&page.as_of_seq), Kind::Wrong, || {
            about("it is of another time")
        });
        let rows = || {
            page.entries
                .iter()
                .map(|entry| (entry.player.as_str(), (entry.score, entry.achieved_at.unwrap_or_default())))
        };
        let shown: BTreeMap<_, _> = rows().collect();
        let is_ranked = page.entries.iter().map(|entry| entry.rank).eq(1..=page.total)
            && shown.len() as u64 == page.total;
        self.unless(is_ranked, Kind::Wrong, || about("its ranks are not one to each player"));
        self.unless(rows().is_sorted_by_key(|(name, (score, at))| (-score, at, name)), Kind::Wrong, || {
            about("it is out of order")
        });
        // Each shard of a layout that has several can be ahead of the slowest.
        let last = if *table == TableName::Total { page.as_of_seq.max(*max_seq) } else { page.as_of_seq };
        for name in shown.keys().chain(self.model.players.keys()).collect::<BTreeSet<_>>() {
            let steps = self.model.players.get(name).into_iter().flatten().filter(|(seq, _)| **seq <= last);
            let (before, after): (Vec<_>, Vec<_>) = steps.partition(|(seq, _)| **seq <= page.as_of_seq);
            let then = before.last().and_then(|(_, own)| own.standings.get(table));
            if shown.get(name) != then
                && after.iter().all(|(_, own)| shown.get(name) != own.standings.get(table))
            {
                self.found.push((
                    Kind::Wrong,
                    about(&format!("it has {name} at {:?}, not {then:?}", shown.get(name))),
                ));
            }
        }
    }

    /// `still_at` is a later entry at which it is said to be the table. An erasure does not end that.
    fn check_revision(
        &mut self,
        round: i64,
        KeptTable { about, entries, .. }: &KeptTable,
        still_at: Option<Seq>,
    ) {
        let mut expected = self
            .table(self.history.meaning(TableName::Round(round), END), still_at.unwrap_or(about.as_of_seq));
        let mut rows: Vec<_> = entries
            .iter()
            .map(|entry| {
                (
                    entry.player.as_ref().map(|name| name.as_str()),
                    (entry.standing.score, entry.standing.achieved_at),
                )
            })
            .collect();
        if still_at.is_some() {
            expected.retain(|row| row.0.is_some());
            rows.retain(|row| row.0.is_some());
        }
        self.unless(rows == expected, Kind::Wrong, || {
            let differing =
                (0..).map(|place| (rows.get(place), expected.get(place))).find(|(own, true_)| own != true_);
            format!(
                "revision {} of round {round} is not the table at {still_at:?}: {differing:?}",
                about.revision
            )
        });
    }

    fn check_settlement(&mut self, round: i64, revisions: &[KeptTable], plan: Plan) {
        for revision @ KeptTable { about, entries, .. } in revisions {
            self.check_revision(round, revision, None);
            let lines = entries.iter().map(|row| {
                format!(
                    "\t{}\t{}\t{}\t{}\n",
                    row.rank, row.number, row.standing.score, row.standing.achieved_at
                )
            });
            let is_sound = hex::encode(Sha256::digest(lines.collect::<String>())) == about.checksum
                && entries.iter().map(|row| row.rank).eq(1..=entries.len() as u64);
            self.unless(is_sound, Kind::Wrong, || {
                format!("revision {} of round {round} has a wrong checksum or rank", about.revision)
            });
        }
        let differ = revisions.windows(2).all(|pair| pair[0].about.checksum != pair[1].about.checksum);
        self.unless(differ, Kind::Doubled, || format!("round {round} was settled twice with the same table"));
        let (Some(first), Some(last)) = (revisions.first(), revisions.last()) else {
            return self.found.push((Kind::Lost, format!("round {round} has no revision")));
        };
        self.check_revision(round, last, Some(END));

        let mut was_asked_for = false;
        for (seq, _, order) in self.history.landed() {
            match *order {
                Order::Finalize { round: named, revision } if named == round => {
                    self.check_revision(round, &revisions[revision as usize - 1], Some(seq))
                }
                Order::Settle(named) => was_asked_for |= named == round,
                _ => {}
            }
        }
        let in_doubt =
            |own: &Snapshot| own.has_open_case && own.standings.contains_key(&TableName::Round(round));
        let has_waited = was_asked_for
            || !plan.waits_for_cases
            || !self.at(first.about.as_of_seq).any(|(_, own)| in_doubt(own));
        self.unless(has_waited, Kind::Wrong, || format!("round {round} was settled over an open case"));
    }
}
