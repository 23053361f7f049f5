//! Why an entry stands where it does in one table.

use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use scoregate_model::{
    Board, Millis, Operator, Part, Period, Player, Ranks, ResultId, ResultState, Seq, Stats, TableKey, Ties,
    counted, grouped, limits,
};
use serde::Serialize;

use super::ReviewDesk;
use crate::base::{Paging, Result, Whence, within};
use crate::players::{PlayerLog, player_named};
use crate::query::{BoardEntry, Scope, Target};

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct RankExplanation {
    /// On a board of groups, the group.
    pub player: Player,
    /// The rank reflects at least this entry, and the results exactly this.
    pub as_of_seq: Seq,
    pub period: Option<Period>,
    pub tags: BTreeMap<String, String>,
    /// The board's, in words.
    pub rules: String,
    pub score: Option<i64>,
    /// For a hidden player, the one that they would have.
    pub rank: Option<u64>,
    /// What a read of their rank gives, where the live layout only estimates it.
    pub estimated_rank: Option<u64>,
    pub total: u64,
    /// Why others do not see them there. Empty if they do.
    pub unlisted: Vec<String>,
    pub ahead: Option<Neighbour>,
    pub behind: Option<Neighbour>,
    pub settled: Option<SettledPlace>,
    pub opening: Option<OpeningPart>,
    /// A page of the period's: those that count, and then the rest, the last played first.
    pub results: Vec<ResultPart>,
    /// In place of `results`, a page of a group's members who are not hidden, the best first.
    pub members: Vec<MemberPart>,
    /// How many of either there are.
    pub parts: u64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Neighbour {
    pub player: Player,
    pub rank: u64,
    pub score: i64,
    /// What separates the two, in words.
    pub by: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SettledPlace {
    pub revision: i64,
    /// Null if that revision leaves them out.
    pub rank: Option<u64>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct OpeningPart {
    pub score: i64,
    pub through: Millis,
    pub counts: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ResultPart {
    pub id: ResultId,
    pub at: Millis,
    pub stats: Stats,
    pub part: Part,
    /// To the score, if it counts.
    pub gives: Option<i64>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MemberPart {
    pub player: Player,
    pub gives: i64,
}

fn neighbour(board: &Board, own: &BoardEntry, other: &BoardEntry) -> Neighbour {
    let (ranking, gap) = (&board.ranking, |a: i64, b: i64| grouped(a.abs_diff(b)));
    let column = ranking.then.iter().zip(own.then.iter().zip(&other.then)).find(|(_, (a, b))| a != b);
    let by = match (column, own.achieved_at.zip(other.achieved_at).filter(|(a, b)| a != b), board.live().ties)
    {
        _ if own.score != other.score => format!("{} in score", gap(own.score, other.score)),
        (Some((column, (&a, &b))), ..) => {
            format!(
                "{} in {}, at the same score",
                gap(a, b),
                column.score.stat().cloned().or(column.score.formula()).unwrap_or_default()
            )
        }
        _ if ranking.ranks != Ranks::Unique => "nothing: they share a rank".into(),
        (_, Some((own, other)), ties @ (Ties::Earliest | Ties::Latest)) => {
            let first = if ties == Ties::Earliest { "earlier" } else { "later" };
            format!("when the same score was reached, {other} against {own}; the {first} goes first")
        }
        _ => "their names, since all else is equal".into(),
    };
    Neighbour { player: other.player.clone(), rank: other.rank, score: other.score, by }
}

fn parts(board: &Board, table: &TableKey, past: &PlayerLog) -> (Option<OpeningPart>, Vec<ResultPart>) {
    let (ranking, opening) =
        (&board.ranking, past.openings.get(&(board.family, table.clone())).map(|own| &own.1));
    let folded =
        || past.counted_in(board, table).filter(|result| opening.is_none_or(|own| result.at > own.through));
    let (mut shares, attempts) = (ranking.shares(folded()), ranking.attempts(folded()));
    let opening = opening.map(|own| {
        let adds_up = ranking.adds_up();
        let stands =
            past.tally(board, table).map(|tally| tally.standing()) == Some(ranking.opened(own).standing());
        shares.retain(|_, _| adds_up || !stands);
        OpeningPart { score: own.score, through: own.through, counts: adds_up || stands }
    });
    let played = past.results.iter().filter(|(_, own)| board.was_played_for(table, &own.result));
    let results = played.filter_map(|(seq, own)| {
        let (result, id) = (&own.result, &own.result.text.as_ref()?.id);
        let part = match own.state {
            ResultState::Held => Part::Held,
            ResultState::Rejected => Part::Rejected,
            ResultState::Voided if past.displaced.contains_key(seq) => Part::Corrected,
            ResultState::Voided => Part::Voided,
            ResultState::Counted => board.miss(table, result).unwrap_or(match () {
                () if opening.as_ref().is_some_and(|own| result.at <= own.through) => Part::InOpening,
                () if shares.contains_key(id) => Part::Counts,
                () if !attempts.contains(id) => Part::PastAttempts,
                () if ranking.operator == Operator::Latest => Part::Superseded,
                () => Part::Outdone,
            }),
        };
        Some(ResultPart {
            id: id.clone(),
            at: result.at,
            stats: result.stats.clone(),
            part,
            gives: shares.get(id).copied(),
        })
    });
    let results =
        results.sorted_by_key(|own| (own.part != Part::Counts, std::cmp::Reverse(own.at))).collect();
    (opening, results)
}

impl ReviewDesk {
    /// With `limit` of its parts, past `offset` of them.
    pub async fn explanation(
        &self,
        board: &str,
        scope: &Scope,
        name: &Player,
        (offset, limit): (u64, u64),
    ) -> Result<RankExplanation> {
        within("limit", limit, 1..=limits::PAGE)?;
        let (view, mut scope) = (self.projections.fresh_view().await?, scope.clone());
        let named = view.board(board)?;
        let row = if named.is_of_groups() {
            None
        } else {
            Some(player_named(&mut self.log.read().await?, name).await?)
        };
        let player = row.as_ref().map_or(name, |row| &row.name).clone();
        if named.places().is_some() && !named.ranking.overall && scope.tags.is_empty() {
            scope.bucket_of.get_or_insert(player.clone());
        }
        let Target { board, period, table, .. } = scope.find(&view, board, &self.log).await?;
        let mut found = RankExplanation {
            player,
            period,
            tags: board.tags_of(&table),
            rules: board.meaning(),
            ..Default::default()
        };
        let mut session = self.log.read_steadily().await?;
        found.as_of_seq = session.head().await?.position.seq;
        let past = PlayerLog::read(&mut session, row.as_ref().map(|row| row.number).as_slice())
            .await?
            .into_values()
            .next();
        drop(session);
        let scope = Scope {
            period: table.period().map(|start| start.to_string()),
            min_seq: Some(found.as_of_seq),
            ..scope
        };
        match past {
            Some(past) => found.note_results(board, &board.folded_in(&table), &past, (offset, limit)),
            None => {
                let members = self
                    .boards
                    .members(
                        &board.name,
                        &scope,
                        name,
                        Paging { whence: Whence::Offset(offset), limit, between: None },
                    )
                    .await?;
                found.members = members
                    .entries
                    .into_iter()
                    .map(|own| MemberPart { player: own.player, gives: own.score })
                    .collect();
                found.parts = members.total;
            }
        }
        self.note_place(board, Scope { viewer: row.map(|row| row.name), ..scope }, found).await
    }

    async fn note_place(
        &self,
        board: &Board,
        scope: Scope,
        mut found: RankExplanation,
    ) -> Result<RankExplanation> {
        let near = self.boards.around(&board.name, &scope, &found.player, 1).await?;
        found.total = near.total;
        if let Some((place, own)) = near.entries.iter().find_position(|entry| entry.player == found.player) {
            let beside = |place: Option<usize>| Some(neighbour(board, own, near.entries.get(place?)?));
            (found.ahead, found.behind) = (beside(place.checked_sub(1)), beside(Some(place + 1)));
            (found.rank, found.score) = (Some(own.rank), found.score.or(Some(own.score)));
            let served = self
                .boards
                .lookup(&board.name, &scope, std::slice::from_ref(&found.player))
                .await?
                .entries
                .pop();
            found.estimated_rank = served.filter(|served| !served.exact).map(|served| served.rank);
        } else if found.unlisted.is_empty() {
            found.unlisted.push(
                if found.parts == 0 {
                    "nothing of theirs is in this table"
                } else {
                    "they do not have what it takes to be in this table"
                }
                .into(),
            );
        }
        if found.period.is_some() && scope.ranking.is_none() {
            found.settled =
                self.settlements.settled_places(&board.name, scope.period, &found.player).await?.map(|won| {
                    let rank =
                        won.entries.iter().find(|(own, _)| own.tags == found.tags).map(|(own, _)| own.rank);
                    SettledPlace { revision: won.about.revision, rank }
                });
        }
        Ok(found)
    }
}

impl RankExplanation {
    fn note_results(
        &mut self,
        board: &Board,
        table: &TableKey,
        past: &PlayerLog,
        (offset, limit): (u64, u64),
    ) {
        let ((opening, results), tally, status) =
            (parts(board, table, past), past.tally(board, table), past.status);
        let (has, needed) = (tally.as_ref().map_or(0, |tally| tally.results()), board.ranking.min_results);
        let reasons = [
            status.banned.then(|| "they are banned".into()),
            status.restricted.then(|| "they are restricted until their case is decided".into()),
            status.probation_until.map(|until| format!("they are on probation until {until}")),
            (has == 0).then(|| "no result of theirs counts here".into()),
            (0 < has && has < needed).then(|| {
                format!("they have {} of the {needed} that it takes to be listed", counted(has, "result"))
            }),
        ];
        (self.unlisted, self.score) =
            (reasons.into_iter().flatten().collect(), tally.map(|tally| tally.standing().score));
        (self.opening, self.parts) = (opening, results.len() as u64);
        self.results = results.into_iter().skip(offset as usize).take(limit as usize).collect();
    }
}
