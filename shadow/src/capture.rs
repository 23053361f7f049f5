//! Reads one table from the ledger and from both layouts without pausing anything. Each stored row
//! is checked against what the ledger held at the position that its page came with.

use foldhash::HashMap;
use futures_util::stream::{self, SelectAll, Stream, StreamExt, TryStreamExt};

use scoregate_ledger::{GameLog, Listing};
use scoregate_model::{BoardId, Change, Player, PlayerNumber, Seq, Sharding, Standing, TableKey};
use scoregate_ranker::{Item, Scanned};

use crate::history::History;
use crate::roster::Roster;
use crate::{Cause, Result, Side, Sides};

const ROWS_A_PAGE: usize = 2_000;
const PAGES_AT_ONCE: usize = 2;
const PLAYERS_A_FETCH: usize = 500;

pub(crate) struct Capture {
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

pub(crate) async fn capture(
    log: &GameLog,
    board: BoardId,
    sides: &Sides<Option<Side<'_>>>,
    corrections: &[Change],
    history: &mut History<'_>,
) -> Result<Capture> {
    let mut roster = read_listed(log, board, history.table).await?;
    let corrections =
        corrections.iter().filter(|change| change.board == board && change.table == *history.table);
    corrections.for_each(|change| roster.set(&change.player, change.after.as_ref()));
    // From here on, whoever changed under that reading is known by their history instead.
    history.extend_to_head().await?;

    let mut check = Check { roster, history };
    let mut scans = Sides::<Scan>::default();
    // Both sides at once, so that a store works on one's page while the other's is checked.
    let mut streams = SelectAll::new();
    for (place, side) in sides.each().into_iter().enumerate() {
        let Some(side) = side else { continue };
        side.reach(check.history.start).await?;
        streams.push(
            pages(*side, check.history.table).map_ok(move |(shard, page)| (place, side, shard, page)).boxed(),
        );
    }
    while let Some((place, side, shard, page)) = streams.try_next().await? {
        check.check_page(side, shard, page, scans.each_mut()[place]).await?;
    }
    let as_of = check.history.end.seq;
    for player in check.history.touched.keys() {
        check.roster.meet(player);
    }
    let population = check.roster.len();
    for (side, scan) in sides.each().into_iter().zip(scans.each_mut()) {
        let Some(side) = side else { continue };
        check.account_for_unseen(side, scan, population, as_of).await?;
    }

    let mut roster = check.roster;
    for (player, values) in &history.touched {
        if roster.find(player).is_some() {
            roster.set(player, values.at(as_of));
        }
    }
    Ok(Capture {
        as_of,
        roster,
        damage: Sides { live: scans.live.damage, candidate: scans.candidate.damage },
    })
}

/// The ledger's rows, page by page, so of no one position.
pub(crate) async fn read_listed(log: &GameLog, board: BoardId, table: &TableKey) -> Result<Roster> {
    if *table != TableKey::OVERALL {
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
    }
    Ok(roster)
}

/// A period or a segment can hold few of the game's players, so it is not read by runs of their numbers.
async fn read_sparse(log: &GameLog, board: BoardId, table: &TableKey) -> Result<Roster> {
    let (mut roster, mut listing) = (Roster::default(), Listing::of(board, table));
    while let Some(page) = listing.next_page(&mut log.read().await?).await? {
        page.iter().for_each(|row| roster.set(&row.player, Some(&row.standing)));
    }
    Ok(roster)
}

/// Every page of every shard, each with its shard's number.
fn pages<'a>(side: Side<'a>, table: &'a TableKey) -> impl Stream<Item = Result<(usize, Scanned)>> + 'a {
    stream::try_unfold((0, None), move |(shard, past)| async move {
        if shard == side.generation.shard_count() {
            return Ok(None);
        }
        let page = side
            .generation
            .scan(shard, table, past, ROWS_A_PAGE as u64)
            .await
            .map_err(|error| side.trouble(error))?;
        let past = page.items.get(ROWS_A_PAGE - 1).map(|item| item.member.clone());
        Ok(Some(((shard, page), (shard + usize::from(past.is_none()), past))))
    })
}

struct Check<'a, 'b> {
    roster: Roster,
    history: &'a mut History<'b>,
}

#[derive(Default)]
struct Scan {
    /// Who was found as the ledger had them.
    seen: Vec<bool>,
    damage: Damage,
}

impl Check<'_, '_> {
    fn standing(&self, player: &Player, number: u32, at: Seq) -> Option<Standing> {
        self.history
            .touched
            .get(player)
            .map_or_else(|| self.roster.standing(number), |values| values.at(at).cloned())
    }

    async fn check_page(
        &mut self,
        side: &Side<'_>,
        shard: usize,
        page: Scanned,
        scan: &mut Scan,
    ) -> Result<()> {
        let (at, codec) = (page.position.seq, side.generation.codec());
        if at < self.history.start {
            return Err(side.trouble("it has gone back in the log"));
        }
        self.history.extend_to(at).await?;
        for item in page.items {
            let player = codec.player(&item.member);
            let number = self.roster.meet(&player);
            scan.seen.resize(self.roster.len(), false);
            match self.standing(&player, number, at) {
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
        side: &Side<'_>,
        scan: &mut Scan,
        population: usize,
        as_of: Seq,
    ) -> Result<()> {
        side.reach(as_of).await?;
        let codec = side.generation.codec();
        scan.seen.resize(self.roster.len(), false);
        let mut to_fetch = vec![Vec::new(); side.generation.shard_count()];
        for number in self.roster.numbers().take(population) {
            let is_stale = |(cause, _): &(Cause, _)| *cause == Cause::Stale;
            if scan.seen[number as usize] || scan.damage.0.get(&number).is_some_and(is_stale) {
                continue;
            }
            let player = &self.roster.player(number);
            if !self.history.touched.contains_key(player) {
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
                let page = side.generation.fetch(shard, self.history.table, players).await;
                let page = page.map_err(|error| side.trouble(error))?;
                let at = page.position.seq;
                let found: foldhash::HashSet<_> =
                    page.items.iter().map(|item| codec.player(&item.member)).collect();
                self.check_page(side, shard, page, scan).await?;
                for player in players.iter().filter(|player| !found.contains(*player)) {
                    let belongs_here = |number: &u32| {
                        self.standing(player, *number, at)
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
