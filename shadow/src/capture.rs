//! Reads some tables from the ledger and from both layouts without pausing anything. Each stored row
//! is checked against what the ledger held at the position that its page came with.

use foldhash::HashMap;
use futures_util::stream::{self, SelectAll, Stream, StreamExt, TryStreamExt};
use scoregate_ledger::{GameLog, Listing};
use scoregate_model::{Board, BoardId, Player, PlayerNumber, Seq, Sharding, Standing, TableKey};
use scoregate_ranker::{Item, Scanned};

use crate::history::{History, Values};
use crate::roster::Roster;
use crate::{Cause, Result, Side, Sides, Trouble};

const ROWS_A_PAGE: usize = 2_000;
const TABLES_A_CALL: usize = 100;
const CALLS_AT_ONCE: usize = 8;
const PAGES_AT_ONCE: usize = 2;
const PLAYERS_A_FETCH: usize = 500;

pub(crate) struct Capture {
    pub(crate) table: TableKey,
    pub(crate) as_of: Seq,
    pub(crate) roster: Roster,
    pub(crate) damage: Sides<Damage>,
}

/// The players for whom a side does not hold what it should, with what it holds instead.
#[derive(Default)]
pub(crate) struct Damage(pub(crate) HashMap<u32, (Cause, Option<Item>)>);

impl Damage {
    pub(crate) fn note(&mut self, player: u32, cause: Cause, stored: Option<Item>) {
        if self.0.get(&player).is_none_or(|(earlier, _)| cause < *earlier) {
            self.0.insert(player, (cause, stored));
        }
    }
}

/// `rosters` are the ledger's rows, read since `history` began.
pub(crate) async fn capture(
    rosters: Vec<(TableKey, Roster)>,
    sides: &Sides<Option<Side<'_>>>,
    history: &mut History<'_>,
) -> Result<Vec<Capture>> {
    let tables: Vec<_> = rosters.iter().map(|(table, _)| table.clone()).collect();
    tables.iter().for_each(|table| history.follow(table));
    // From here on, whoever changed under that reading is known by their history instead.
    history.extend_to_head().await?;
    let mut checks: Vec<_> = rosters
        .into_iter()
        .map(|(table, roster)| (Check { table, roster }, Sides::<Scan>::default()))
        .collect();

    // Both sides at once, so that a store works on one's page while the other's is checked.
    let mut streams = SelectAll::new();
    for (place, side) in sides.each().into_iter().enumerate() {
        let Some(side) = side else { continue };
        side.reach(history.start).await?;
        streams.push(pages(*side, &tables).map_ok(move |page| (place, side, page)).boxed());
    }
    while let Some((place, side, Page { table, shard, scanned })) = streams.try_next().await? {
        let (check, scans) = &mut checks[table];
        check.check_page(history, side, shard, scanned, scans.each_mut()[place]).await?;
    }

    let as_of = history.end.seq;
    for (check, _) in &mut checks {
        history.touched(&check.table).keys().for_each(|player| _ = check.roster.meet(player));
    }
    for side in sides.each().into_iter().flatten() {
        side.reach(as_of).await?;
    }
    let mut captures = Vec::new();
    for (mut check, mut scans) in checks {
        let population = check.roster.len();
        for (side, scan) in sides.each().into_iter().zip(scans.each_mut()) {
            let Some(side) = side else { continue };
            check.account_for_unseen(history, side, scan, population).await?;
        }
        let Check { table, mut roster } = check;
        for (player, values) in history.touched(&table) {
            if roster.find(player).is_some() {
                roster.set(player, values.at(as_of));
            }
        }
        let damage = Sides { live: scans.live.damage, candidate: scans.candidate.damage };
        captures.push(Capture { table, as_of, roster, damage });
    }
    Ok(captures)
}

/// The next few segments past a table that fit one page of the ledger, or else the one that is larger.
pub(crate) async fn read_segments(
    log: &GameLog,
    board: BoardId,
    past: &TableKey,
) -> Result<Vec<(TableKey, Roster)>> {
    let page = Listing::past(board, past).next_page(&mut log.read().await?).await?.unwrap_or_default();
    let mut tables: Vec<_> = page.chunk_by(|a, b| a.table == b.table).collect();
    if page.len() == Listing::ROWS_A_PAGE
        && let Some([cut_short, ..]) = tables.pop()
        && tables.is_empty()
    {
        return Ok(vec![(cut_short.table.clone(), read_sparse(log, board, &cut_short.table).await?)]);
    }
    let rosters = tables.into_iter().map(|rows| {
        let mut roster = Roster::expecting(rows.len());
        rows.iter().for_each(|row| roster.set(&row.player, Some(&row.standing)));
        (rows[0].table.clone(), roster)
    });
    Ok(rosters.collect())
}

/// The ledger's rows, page by page, so of no one position.
pub(crate) async fn read_listed(log: &GameLog, board: &Board, table: &TableKey) -> Result<Roster> {
    let (is_sparse, board) = (*table != TableKey::OVERALL || board.is_of_groups(), board.id);
    if is_sparse {
        return read_sparse(log, board, table).await;
    }
    let last_player = log.read().await?.head().await?.last_player.0;
    let pages = stream::iter((0..last_player).step_by(ROWS_A_PAGE)).map(|after| {
        let (log, table) = (log.clone(), table.clone());
        let players = PlayerNumber(after + 1)..=PlayerNumber(after + ROWS_A_PAGE as i64);
        tokio::spawn(async move { log.read().await?.listed_among(board, &table, players).await })
    });
    let (mut pages, mut roster) = (pages.buffered(PAGES_AT_ONCE), Roster::expecting(last_player as usize));
    while let Some(page) = pages.next().await {
        page.expect("reading a page does not panic")?
            .iter()
            .for_each(|row| roster.set(&row.player, Some(&row.standing)));
        roster.check()?;
    }
    Ok(roster)
}

/// A period or a segment can hold few of the game's players, so it is not read by runs of their numbers.
async fn read_sparse(log: &GameLog, board: BoardId, table: &TableKey) -> Result<Roster> {
    let (mut roster, mut listing) = (Roster::default(), Listing::of(board, table));
    while let Some(page) = listing.next_page(&mut log.read().await?).await? {
        page.iter().for_each(|row| roster.set(&row.player, Some(&row.standing)));
        roster.check()?;
    }
    Ok(roster)
}

struct Page {
    /// The table's place among those being read.
    table: usize,
    shard: usize,
    scanned: Scanned,
}

/// Every page of every table in every shard. The first pages of many tables come in one call.
fn pages<'a>(side: Side<'a>, tables: &'a [TableKey]) -> impl Stream<Item = Result<Page>> + 'a {
    let shards = 0..side.generation.shard_count();
    let calls =
        shards.flat_map(|shard| (0..tables.len()).step_by(TABLES_A_CALL).map(move |first| (shard, first)));
    let first_pages = stream::iter(calls).map(move |(shard, first)| async move {
        let asked = &tables[first..tables.len().min(first + TABLES_A_CALL)];
        let each = side
            .generation
            .scan_each(shard, asked, ROWS_A_PAGE as u64)
            .await
            .map_err(|error| side.trouble(error))?;
        Ok::<_, Trouble>(stream::iter(
            (first..).zip(each).map(move |(table, scanned)| Result::<_>::Ok(Page { table, shard, scanned })),
        ))
    });
    let last_if_full = |scanned: &Scanned| scanned.items.get(ROWS_A_PAGE - 1).map(|item| item.member.clone());
    let whole_tables = first_pages
        .buffered(if tables.len() > 1 { CALLS_AT_ONCE } else { 1 })
        .try_flatten()
        .map_ok(move |first: Page| {
            let (table, shard) = (first.table, first.shard);
            let rest = stream::try_unfold(last_if_full(&first.scanned), move |past| async move {
                let Some(past) = past else { return Ok(None) };
                let scanned = side.generation.scan(shard, &tables[table], past, ROWS_A_PAGE as u64).await;
                let scanned = scanned.map_err(|error| side.trouble(error))?;
                let past = last_if_full(&scanned);
                Ok(Some((Page { table, shard, scanned }, past)))
            });
            stream::iter([Ok(first)]).chain(rest)
        });
    whole_tables.try_flatten()
}

struct Check {
    table: TableKey,
    roster: Roster,
}

#[derive(Default)]
struct Scan {
    /// Who was found as the ledger had them.
    seen: Vec<bool>,
    damage: Damage,
}

impl Check {
    fn standing(
        &self,
        touched: &HashMap<Player, Values>,
        player: &Player,
        number: u32,
        at: Seq,
    ) -> Option<Standing> {
        touched.get(player).map_or_else(|| self.roster.standing(number), |values| values.at(at).cloned())
    }

    async fn check_page(
        &mut self,
        history: &mut History<'_>,
        side: &Side<'_>,
        shard: usize,
        page: Scanned,
        scan: &mut Scan,
    ) -> Result<()> {
        let (at, generation) = (page.position.seq, side.generation.for_table(&self.table));
        if at < history.start {
            return Err(side.trouble("it has gone back in the log"));
        }
        history.extend_to(at).await?;
        let (codec, touched) = (generation.codec(), history.touched(&self.table));
        for item in page.items {
            let player = codec.player(&item.member);
            let number = self.roster.meet(&player);
            scan.seen.resize(self.roster.len(), false);
            match self.standing(touched, &player, number, at) {
                Some(standing) if codec.encode(&player, &standing) != item => {
                    scan.damage.note(number, Cause::Stale, Some(item));
                }
                Some(standing) if codec.shard(&player, standing.score) == shard => {
                    scan.seen[number as usize] = true
                }
                _ => scan.damage.note(number, Cause::Extra, Some(item)),
            }
        }
        Ok(())
    }

    /// A write can carry a player past the scan's cursor, so the touched are asked for by name.
    async fn account_for_unseen(
        &mut self,
        history: &mut History<'_>,
        side: &Side<'_>,
        scan: &mut Scan,
        population: usize,
    ) -> Result<()> {
        let codec = side.generation.codec();
        scan.seen.resize(self.roster.len(), false);
        let mut to_fetch = vec![Vec::new(); side.generation.shard_count()];
        for number in self.roster.numbers().take(population) {
            let is_stale = |(cause, _): &(Cause, _)| *cause == Cause::Stale;
            if scan.seen[number as usize] || scan.damage.0.get(&number).is_some_and(is_stale) {
                continue;
            }
            let player = &self.roster.player(number);
            if !history.touched(&self.table).contains_key(player) {
                if self.roster.standing(number).is_some() {
                    scan.damage.note(number, Cause::Missing, None);
                }
            } else if matches!(codec.sharding(), Sharding::Range { .. }) {
                to_fetch.iter_mut().for_each(|players| players.push(player.clone()));
            } else {
                to_fetch[codec.shard(player, 0)].push(player.clone());
            }
        }
        for (shard, players) in to_fetch.iter().enumerate() {
            for players in players.chunks(PLAYERS_A_FETCH) {
                let page = side.generation.fetch(shard, &self.table, players).await;
                let page = page.map_err(|error| side.trouble(error))?;
                let at = page.position.seq;
                let found: foldhash::HashSet<_> =
                    page.items.iter().map(|item| codec.player(&item.member)).collect();
                self.check_page(history, side, shard, page, scan).await?;
                for player in players.iter().filter(|player| !found.contains(*player)) {
                    let belongs_here = |number: &u32| {
                        self.standing(history.touched(&self.table), player, *number, at)
                            .is_some_and(|standing| codec.shard(player, standing.score) == shard)
                    };
                    if let Some(number) = self.roster.find(player).filter(belongs_here) {
                        scan.damage.note(number, Cause::Missing, None);
                    }
                }
            }
        }
        Ok(())
    }
}
