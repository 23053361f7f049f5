//! A diff of two rankings of one board, in every table of one period. Both are read from one snapshot of the ledger.

use std::collections::VecDeque;

use itertools::Itertools;
use scoregate_ledger::{GameLog, ListedRow, Listing, Session};
use scoregate_model::{Board, LayoutId, Millis, PlayerNumber, Standing, TableKey, grouped};

use crate::compare::{EXAMPLES, prize_ranks, reference_order};
use crate::measures::{self, Order};
use crate::roster::Roster;
use crate::totals::Totals;
use crate::{
    DiffVerdict, Example, Movement, Mover, Placement, Report, Result, Side, Sides, Spot, Subject,
    TableReport, Zone, ZoneKind,
};

impl Report {
    pub fn of_rankings(boards: Sides<&Board>) -> Self {
        Self {
            subject: Subject::Rankings,
            board: boards.live.name.clone(),
            layout: boards.candidate.ranking_name.clone(),
            against: boards.live.ranking_name.clone(),
            layout_ids: boards.map(|board| Some(Self::ranking_key(board))),
            settings: boards.map(|board| board.meaning()),
            of_groups: boards.live.is_of_groups(),
            ..Self::default()
        }
    }

    /// What a ranking's reports are kept under. Rankings and layouts are numbered together.
    pub fn ranking_key(board: &Board) -> LayoutId {
        LayoutId(board.id.0)
    }
}

/// `stored` is the candidate's sorted sets, which are checked against the ledger in every period.
pub async fn compare_rankings(
    log: &GameLog,
    boards: Sides<&Board>,
    period: Option<Millis>,
    stored: Side<'_>,
) -> Report {
    let (blank, checked) =
        (Report::of_rankings(boards), crate::diff(log, boards.candidate, None, stored, &[]).await);
    if checked.cost.candidate.is_none() {
        return Report { reason: checked.reason, ..blank };
    }
    let mut report = match compare(log, boards, period, blank.clone()).await {
        Ok(report) => report,
        Err(trouble) => return Report { reason: Some(trouble.to_string()), ..blank },
    };
    let (found, check) = (&mut report.measures, checked.measures);
    (found.wrong.candidate, found.served.candidate) = (check.wrong.candidate, check.served.candidate);
    found.causes.candidate = check.causes.candidate;
    // With nobody listed, nobody moves.
    let is_same = found.verdict != DiffVerdict::Diverged && found.causes.candidate.is_empty();
    found.verdict = if is_same { DiffVerdict::Identical } else { DiffVerdict::Diverged };
    Report { reason: None, cost: checked.cost, ..report }
}

fn zones(boards: Sides<&Board>) -> Vec<Zone> {
    let paid = boards
        .live
        .upkeep
        .prize_ranks
        .map(|last| Zone::new(ZoneKind::Paid, format!("top {}", grouped(last))));
    let tiers = boards.each().into_iter().flat_map(|board| &board.tiers.0).map(|tier| &tier.name).unique();
    let tiers = tiers.map(|name| Zone::new(ZoneKind::Tier, name.clone()));
    paid.into_iter().chain(tiers).chain([Zone::new(ZoneKind::Board, boards.live.name.clone())]).collect()
}

/// One ranking's rows, by table and then by number.
struct Rows {
    listing: Option<Listing>,
    page: VecDeque<ListedRow>,
}

impl Rows {
    async fn fill(&mut self, session: &mut Session) -> Result<()> {
        if let Some(listing) = self.listing.as_mut().filter(|_| self.page.is_empty()) {
            self.page = listing.next_page(session).await?.unwrap_or_default().into();
            self.listing.take_if(|_| self.page.is_empty());
        }
        Ok(())
    }

    fn next_number(&self, table: &TableKey) -> Option<PlayerNumber> {
        self.page.front().filter(|row| row.table == *table).map(|row| row.number)
    }
}

async fn compare(
    log: &GameLog,
    boards: Sides<&Board>,
    period: Option<Millis>,
    blank: Report,
) -> Result<Report> {
    let mut session = log.read_steadily().await?;
    let (as_of_seq, mut totals) = (session.head().await?.position.seq, Totals::new(blank));
    let mut movement = Movement {
        period: period.and_then(|start| boards.live.period_of(start)),
        zones: zones(boards),
        ..Movement::default()
    };
    let mut rows = boards
        .map(|board| Rows { listing: Some(Listing::of_period(board.id, period)), page: VecDeque::new() });
    let (mut table, mut rosters) = (TableKey::new(period, []), Sides::<Roster>::default());
    loop {
        rows.live.fill(&mut session).await?;
        rows.candidate.fill(&mut session).await?;
        if let Some(number) = rows.each().into_iter().filter_map(|rows| rows.next_number(&table)).min() {
            let found = rows
                .each_mut()
                .map(|rows| rows.page.pop_front_if(|row| row.number == number && row.table == table));
            // Each player has the same place in both rosters.
            for (roster, own) in rosters.each_mut().into_iter().zip(&found) {
                found
                    .iter()
                    .flatten()
                    .take(1)
                    .for_each(|row| roster.set(&row.player, own.as_ref().map(|row| &row.standing)));
                roster.check()?;
            }
            continue;
        }
        if rosters.live.len() > 0 {
            let (report, examples) =
                rosters.live.work(|| compare_table(boards, &table, &rosters, &mut movement));
            totals.add(TableReport { as_of_seq, ..report }, examples);
        }
        let fronts = rows.each().into_iter().filter_map(|rows| Some(&rows.page.front()?.table));
        let Some(next) = fronts.min_by_key(|&table| session.ordered_key(table)) else { break };
        (table, rosters) = (next.clone(), Sides::default());
    }
    Ok(Report { as_of_seq, movement: Some(movement), ..totals.into_report() })
}

/// One side of a table.
struct Ranked<'a> {
    board: &'a Board,
    roster: &'a Roster,
    order: Order,
    /// In the ranking's style, by number. 0 for one who is not listed.
    ranks: Vec<u32>,
}

impl<'a> Ranked<'a> {
    fn new(board: &'a Board, roster: &'a Roster) -> Self {
        let order = reference_order(roster, &board.ranking, board.live().ties);
        let values = |number| roster.standing(number).map(|Standing { score, then, .. }| (score, then));
        let mut ranks = vec![0; roster.len()];
        for (&number, rank) in
            order.players.iter().zip(crate::styles::ranks(board.ranking.ranks, &order, values))
        {
            ranks[number as usize] = rank;
        }
        Self { board, roster, order, ranks }
    }

    fn spot(&self, number: u32) -> Option<Spot> {
        let (score, rank) = (self.roster.standing(number)?.score, self.ranks[number as usize].into());
        Some(Spot {
            rank,
            score,
            tier: self.board.tiers.name(rank, score, self.order.players.len() as u64).flatten(),
        })
    }
}

fn compare_table(
    boards: Sides<&Board>,
    table: &TableKey,
    rosters: &Sides<Roster>,
    movement: &mut Movement,
) -> (TableReport, Vec<Example>) {
    let sides = Sides {
        live: Ranked::new(boards.live, &rosters.live),
        candidate: Ranked::new(boards.candidate, &rosters.candidate),
    };
    let (live, candidate) = (&sides.live.order, &sides.candidate.order);
    let (mut measures, mut shown) = (measures::measure(live, candidate), std::collections::BTreeSet::new());
    (measures.verdict, measures.rank_changed, measures.max_shift) = (DiffVerdict::Identical, 0, 0);
    for number in rosters.live.numbers() {
        let spots = sides.map(|side| side.spot(number));
        let [old, new] = spots.each().map(|spot| spot.as_ref().map(|spot| (spot.rank, &spot.tier)));
        if old == new {
            continue;
        }
        let shift = old.zip(new).map_or(0, |(old, new)| old.0.abs_diff(new.0));
        (measures.verdict, measures.max_shift) = (DiffVerdict::Diverged, measures.max_shift.max(shift));
        measures.rank_changed += u64::from(shift > 0);
        shown.insert((old.into_iter().chain(new).map(|spot| spot.0).min(), number));
        if shown.len() > EXAMPLES {
            shown.pop_last();
        }
        let mover =
            || Mover { table: table.clone(), player: rosters.live.player(number), sides: spots.clone() };
        movement.add(boards.live.upkeep.prize_ranks.unwrap_or(0), &spots, mover);
    }
    let examples = shown.into_iter().map(|(_, number)| Example {
        table: table.clone(),
        player: rosters.live.player(number),
        reference: Placement::default(),
        sides: sides.map(|side| {
            Placement::of(side.roster.standing(number).as_ref(), Some(side.ranks[number as usize]))
        }),
    });
    let report = TableReport {
        table: table.clone(),
        as_of_seq: Default::default(),
        measures,
        prize_ranks: prize_ranks(&rosters.live, Sides { live, candidate }),
        bands: measures::bands(live, candidate),
        points: measures::points(live, candidate),
    };
    (report, examples.collect())
}
