//! Reads of settlements and snapshots, all from the ledger.

use std::collections::BTreeMap;
use std::str::FromStr;

use schemars::JsonSchema;
use scoregate_ledger::{CopiedRow, NamedRow, Revision, Series, Session, StoredCopy};
use scoregate_model::{
    Board, InvalidField, Millis, Period, Player, PlayerNumber, Seq, Standing, Tiers, limits,
};
use serde::{Deserialize, Serialize};

use super::Settlements;
use crate::base::{Between, EngineError, Kind, Paging, Result, Whence, cut_page, within};
use crate::query::{Scope, Target, cursor};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kept {
    Settlement,
    Snapshot,
}

/// A revision, as a caller names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Which {
    Final,
    Newest,
    Number(i64),
}

impl FromStr for Which {
    type Err = InvalidField;

    fn from_str(text: &str) -> Result<Self, InvalidField> {
        match text {
            "final" => Ok(Self::Final),
            "newest" => Ok(Self::Newest),
            _ => text
                .parse()
                .map(Self::Number)
                .map_err(|_| InvalidField::new("revision", "must be a number, final or newest")),
        }
    }
}

/// Which revision of a settlement, or which snapshot, an answer is of.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct About {
    pub as_of_seq: Seq,
    pub period: Option<Period>,
    pub revision: i64,
    /// This is the revision that prizes are paid on.
    #[serde(rename = "final")]
    pub is_final: bool,
    pub final_revision: Option<i64>,
    pub newest_revision: i64,
    /// Every one that is kept, newest first.
    pub revisions: Vec<i64>,
    /// The table may have changed since the newest revision.
    pub outdated: bool,
    pub created_at: Millis,
    pub checksum: String,
}

#[derive(Clone, Debug)]
pub struct KeptTable {
    pub about: About,
    /// None on a page of every segment.
    pub total: Option<u64>,
    pub entries: Vec<KeptEntry>,
    pub next: Option<String>,
    pub previous: Option<String>,
}

#[derive(Clone, Debug)]
pub struct KeptEntry {
    /// Its segment's. Empty on the table of everybody.
    pub tags: BTreeMap<String, String>,
    pub place: u64,
    pub rank: u64,
    /// Given where there are tiers.
    pub tier: Option<Option<String>>,
    /// None once erased.
    pub player: Option<Player>,
    pub number: PlayerNumber,
    pub standing: Standing,
}

/// One player's rows in a settlement, each with the size of its table.
#[derive(Clone, Debug)]
pub struct Winnings {
    pub about: About,
    pub entries: Vec<(KeptEntry, u64)>,
    /// Of the table that was named.
    pub tags: BTreeMap<String, String>,
}

/// Who has another rank than in the revision before.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Moves {
    pub period: Option<Period>,
    pub revision: i64,
    /// Those who left come first, and then the rest by their new rank.
    pub moved: Vec<Move>,
    pub next: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Move {
    pub player: Option<Player>,
    pub from: Option<u64>,
    pub to: Option<u64>,
}

fn entry(
    board: &Board,
    (tiers, total): (&Tiers, u64),
    NamedRow { table, row, player }: NamedRow,
) -> KeptEntry {
    let CopiedRow { place, rank, number, standing } = row;
    KeptEntry {
        tags: board.tags_of(&table),
        place,
        rank,
        tier: tiers.name(rank, standing.score, total),
        player,
        number,
        standing,
    }
}

/// A cursor keeps to the revision that gave it.
fn at_revision<A, B>((revision, a, b): (i64, A, B)) -> (Option<Which>, A, B) {
    (Some(Which::Number(revision)), a, b)
}

struct Opened {
    about: About,
    revision: Revision,
    previous: Option<StoredCopy>,
    /// A settlement keeps those of its first revision.
    tiers: Tiers,
}

/// Unasked, it is the final revision if there is one, and otherwise the newest.
async fn open(
    session: &mut Session,
    target: &Target<'_>,
    kept: Kept,
    which: Option<Which>,
) -> Result<Opened> {
    if !target.board.decides(target.table.period()) {
        return Err(InvalidField::new("ranking", "is not the one that this period is settled under").into());
    }
    let series = Series {
        board: target.board.family,
        period: target.table.period(),
        is_snapshot: kept == Kept::Snapshot,
    };
    let row = match (series.period, kept) {
        (Some(start), Kept::Settlement) => Some(session.period(series.board, start).await?),
        _ => None,
    };
    let copies = session.copies(series).await?;
    let unknown = if kept == Kept::Settlement { Kind::Settlement } else { Kind::Snapshot };
    let unknown = || EngineError::unknown(unknown, target.board.label(&target.table));
    let newest_revision = copies.first().ok_or_else(unknown)?.revision;
    let final_revision = row.as_ref().and_then(|row| row.settlement.as_ref()?.final_revision);
    let revision = match which {
        None => final_revision.unwrap_or(newest_revision),
        Some(Which::Final) => final_revision.ok_or_else(|| EngineError::unknown(Kind::Revision, "final"))?,
        Some(Which::Newest) => newest_revision,
        Some(Which::Number(number)) => number,
    };
    let place = copies.iter().position(|copy| copy.revision == revision);
    let place = place.ok_or_else(|| EngineError::unknown(Kind::Revision, revision))?;
    let tiers = row
        .as_ref()
        .and_then(|row| row.settlement.as_ref())
        .map_or(&target.board.tiers, |own| &own.tiers)
        .clone();
    let about = About {
        as_of_seq: copies[place].as_of_seq,
        period: target.period.clone(),
        revision,
        is_final: final_revision == Some(revision),
        final_revision,
        newest_revision,
        revisions: copies.iter().map(|copy| copy.revision).collect(),
        outdated: row.is_some_and(|row| !row.is_up_to_date()),
        created_at: copies[place].published_at,
        checksum: copies[place].checksum.clone(),
    };
    let previous = copies.get(place + 1).cloned();
    Ok(Opened { about, revision: Revision::open(session, &copies[place]).await?, previous, tiers })
}

/// How many rows come before a range, and how many before its end.
async fn bounds(
    session: &mut Session,
    revision: &Revision,
    target: &Target<'_>,
    between: &Between,
) -> Result<(u64, u64)> {
    let order = target.board.ranking.order;
    let side = |row: &CopiedRow| match between {
        Between::Ranks(ranks) => row.rank.cmp(&row.rank.clamp(*ranks.start(), *ranks.end())),
        Between::Scores(scores) => {
            order.compare(row.standing.score, row.standing.score.clamp(*scores.start(), *scores.end()))
        }
    };
    let before = revision.count_ahead(session, &target.table, |row| side(row).is_lt()).await?;
    Ok((before, revision.count_ahead(session, &target.table, |row| side(row).is_le()).await?))
}

impl Settlements {
    /// A page of one table.
    pub async fn kept_table(
        &self,
        board: &str,
        scope: &Scope,
        (kept, which): (Kept, Option<Which>),
        paging: Paging,
    ) -> Result<KeptTable> {
        let Paging { whence, limit, between } = paging;
        within("limit", limit, 1..=limits::PAGE)?;
        let view = self.projections.view_through(scope.min_seq).await?;
        let target = &cursor::pin(scope, &whence).find(&view, board, &self.log).await?;
        // A cursor gives the rows after one place, or else those up to another.
        let (which, after, through) = match whence {
            Whence::Offset(offset) => (which, offset, u64::MAX),
            Whence::Cursor(cursor) => at_revision(cursor::read(target, &cursor)?),
        };
        // A snapshot can be dropped while it is read.
        let mut session = self.log.read_steadily().await?;
        let Opened { about, revision, tiers, .. } = open(&mut session, target, kept, which).await?;
        let total = revision.total(&mut session, &target.table).await?;
        let (first, last) = match &between {
            Some(between) => bounds(&mut session, &revision, target, between).await?,
            None => (0, total),
        };
        let clamp = |place: u64| place.min(last).max(first);
        let (after, through) = if through == u64::MAX {
            (clamp(after), clamp(clamp(after) + limit))
        } else {
            (clamp(clamp(through).saturating_sub(limit)), clamp(through))
        };
        let rows = revision.rows(&mut session, &target.table, after + 1..through + 1).await?;
        Ok(KeptTable {
            total: Some(total),
            entries: rows.into_iter().map(|named| entry(target.board, (&tiers, total), named)).collect(),
            next: (through < last).then(|| cursor::write(target, (about.revision, through, u64::MAX))),
            previous: (after > first).then(|| cursor::write(target, (about.revision, 0, after))),
            about,
        })
    }

    /// A page of all of a settlement's tables, in the order that its checksum takes them.
    pub async fn settled_rows(
        &self,
        board: &str,
        scope: &Scope,
        which: Option<Which>,
        Paging { whence, limit, .. }: Paging,
    ) -> Result<KeptTable> {
        within("limit", limit, 1..=limits::PAGE)?;
        let view = self.projections.view_through(scope.min_seq).await?;
        let target = &cursor::pin(scope, &whence).whole_period(&view, board, self.log.now())?;
        let (which, table, place) = match whence {
            Whence::Offset(_) => (which, target.table.clone(), 0),
            Whence::Cursor(cursor) => at_revision(cursor::read_in_period(target, &cursor)?),
        };
        let mut session = self.log.read_steadily().await?;
        let Opened { about, revision, tiers, .. } =
            open(&mut session, target, Kept::Settlement, which).await?;
        let mut rows = revision.rows_past(&mut session, &table, place, limit + 1).await?;
        let next = cut_page(&mut rows, limit)
            .map(|last| cursor::write(target, (about.revision, &last.table, last.row.place)));
        let (mut entries, mut sized) = (Vec::new(), (None, 0));
        for named in rows {
            if !tiers.is_empty() && sized.0.as_ref() != Some(&named.table) {
                sized = (Some(named.table.clone()), revision.total(&mut session, &named.table).await?);
            }
            entries.push(entry(target.board, (&tiers, sized.1), named));
        }
        Ok(KeptTable { about, total: None, entries, next, previous: None })
    }

    /// In every table of a period, if that is settled.
    pub(crate) async fn settled_places(
        &self,
        board: &str,
        period: Option<String>,
        player: &Player,
    ) -> Result<Option<Winnings>> {
        match self.winnings(board, &Scope { period, ..Scope::default() }, None, player).await {
            Err(EngineError::Unknown { kind: Kind::Settlement, .. }) => Ok(None),
            won => won.map(Some),
        }
    }

    /// In the segment that the scope names, or else in every table.
    pub async fn winnings(
        &self,
        board: &str,
        scope: &Scope,
        which: Option<Which>,
        player: &Player,
    ) -> Result<Winnings> {
        let view = self.projections.view_through(scope.min_seq).await?;
        let target = &if scope.tags.is_empty() && scope.bucket_of.is_none() {
            scope.whole_period(&view, board, self.log.now())
        } else {
            scope.find(&view, board, &self.log).await
        }?;
        let (board, mut session) = (target.board, self.log.read_steadily().await?);
        let Opened { about, revision, tiers, .. } =
            open(&mut session, target, Kept::Settlement, which).await?;
        let number = session.entrants(board, &[player]).await?.pop().map(|row| row.number);
        let (only, mut entries) = (Some(&target.table).filter(|table| table.is_segment()), Vec::new());
        for named in revision.rows_of(&mut session, only, number.as_slice()).await? {
            let total = revision.total(&mut session, &named.table).await?;
            entries.push((entry(board, (&tiers, total), named), total));
        }
        Ok(Winnings { about, entries, tags: board.tags_of(&target.table) })
    }

    /// Of the newest revision unless another is named. The first has none.
    pub async fn moves(
        &self,
        board: &str,
        scope: &Scope,
        which: Option<Which>,
        Paging { whence, limit, .. }: Paging,
    ) -> Result<Moves> {
        within("limit", limit, 1..=limits::PAGE)?;
        let view = self.projections.view_through(scope.min_seq).await?;
        let target = &cursor::pin(scope, &whence).find(&view, board, &self.log).await?;
        let (which, mut in_old, mut in_new) = match whence {
            Whence::Offset(_) => (which.or(Some(Which::Newest)), 0, 0),
            Whence::Cursor(cursor) => at_revision(cursor::read(target, &cursor)?),
        };
        let mut session = self.log.read().await?;
        let Opened { about, revision: new, previous, .. } =
            open(&mut session, target, Kept::Settlement, which).await?;
        let mut moved = Vec::new();
        if let Some(previous) = previous {
            let old = Revision::open(&mut session, &previous).await?;
            if in_new == 0 {
                for left in old.moved_rows(&mut session, (&new, true), &target.table, (in_old, limit)).await?
                {
                    in_old = left.named.row.place;
                    moved.push(Move { player: left.named.player, from: Some(left.named.row.rank), to: None });
                }
            }
            let room = limit - moved.len() as u64;
            for shifted in new.moved_rows(&mut session, (&old, false), &target.table, (in_new, room)).await? {
                let NamedRow { player, row, .. } = shifted.named;
                in_new = row.place;
                moved.push(Move { player, from: shifted.other_rank, to: Some(row.rank) });
            }
        }
        let next =
            (moved.len() as u64 == limit).then(|| cursor::write(target, (about.revision, in_old, in_new)));
        Ok(Moves { period: about.period, revision: about.revision, moved, next })
    }
}
