//! A diff of two boards of one game, such as the same stat under two operators. Both are read from
//! the ledger and neither is wrong, so it shows who would move and gives no causes.

use scoregate_ledger::GameLog;
use scoregate_model::{Board, Seq, TableKey};
use tokio::task::block_in_place;

use crate::capture::read_listed;
use crate::compare::{EXAMPLES, prize_ranks, reference_order};
use crate::history::History;
use crate::measures::{self, Order, longest_rising};
use crate::roster::Roster;
use crate::{DiffVerdict, Example, Measures, Placement, Report, Result, Sides, Subject, TableReport};

pub async fn compare_boards(log: &GameLog, boards: Sides<&Board>, tables: Sides<TableKey>) -> Report {
    let report = Report {
        subject: Subject::Boards,
        board: boards.live.name.clone(),
        layout: boards.candidate.name.clone(),
        against: boards.live.name.clone(),
        settings: boards.map(|board| board.ranking.in_full()),
        of_groups: boards.live.is_of_groups(),
        ..Report::default()
    };
    match read(log, boards, &tables).await {
        Ok((as_of, rosters)) => {
            block_in_place(|| compare(Report { as_of_seq: as_of, ..report }, boards, &rosters))
        }
        Err(trouble) => Report { reason: Some(trouble.to_string()), ..report },
    }
}

/// Both boards at one position, with each player at the same place in both rosters.
async fn read(
    log: &GameLog,
    boards: Sides<&Board>,
    tables: &Sides<TableKey>,
) -> Result<(Seq, Sides<Roster>)> {
    let mut first = History::from_head(log, boards.live.id).await?;
    let mut second = History::from_head(log, boards.candidate.id).await?;
    first.follow(&tables.live);
    second.follow(&tables.candidate);
    let mut live = read_listed(log, boards.live, &tables.live).await?;
    let mut others = read_listed(log, boards.candidate, &tables.candidate).await?;
    first.extend_to_head().await?;
    let as_of = first.end.seq;
    second.extend_to(as_of).await?;
    for (roster, touched) in
        [(&mut live, first.touched(&tables.live)), (&mut others, second.touched(&tables.candidate))]
    {
        touched.iter().for_each(|(player, values)| roster.set(player, values.at(as_of)));
    }
    for number in others.numbers() {
        live.meet(&others.player(number));
    }
    let mut candidate = Roster::expecting(live.len());
    for player in live.numbers().map(|number| live.player(number)) {
        candidate.set(&player, others.find(&player).and_then(|number| others.standing(number)).as_ref());
    }
    Ok((as_of, Sides { live, candidate }))
}

fn compare(report: Report, boards: Sides<&Board>, rosters: &Sides<Roster>) -> Report {
    let order = |roster, board: &Board| reference_order(roster, &board.ranking, board.live().ties);
    let (live, candidate) = (order(&rosters.live, boards.live), order(&rosters.candidate, boards.candidate));
    let mut measures = measures::measure(&live, &candidate);
    // Against nobody, every measure of order would say that nothing moves.
    let empty = [(&live, boards.live), (&candidate, boards.candidate)]
        .into_iter()
        .find(|(order, _)| order.players.is_empty());
    if let Some((_, board)) = empty {
        return Report { reason: Some(format!("nobody is listed on {}", board.name)), ..report };
    }
    measures.verdict =
        if live.players == candidate.players { DiffVerdict::Identical } else { DiffVerdict::Diverged };
    let shared: Vec<_> = live.players.iter().filter_map(|&number| candidate.rank(number)).collect();
    let kept: Vec<_> = longest_rising(&shared).into_iter().map(|place| shared[place as usize]).collect();
    let stays = |number: u32| candidate.rank(number).is_some_and(|rank| kept.binary_search(&rank).is_ok());
    let best_rank =
        |number| Some((live.rank(number).into_iter().chain(candidate.rank(number)).min()?, number));
    let mut movers: Vec<_> =
        (0..rosters.live.len() as u32).filter(|&number| !stays(number)).filter_map(best_rank).collect();
    movers.sort_unstable();
    let examples = movers.into_iter().take(EXAMPLES).map(|(_, number)| {
        let placement = |roster: &Roster, order: &Order| {
            Placement::of(roster.standing(number).as_ref(), order.rank(number))
        };
        Example {
            table: TableKey::OVERALL,
            player: rosters.live.player(number),
            reference: Placement::default(),
            sides: Sides {
                live: placement(&rosters.live, &live),
                candidate: placement(&rosters.candidate, &candidate),
            },
        }
    });
    let table = TableReport {
        table: TableKey::OVERALL,
        as_of_seq: report.as_of_seq,
        measures,
        prize_ranks: prize_ranks(&rosters.live, Sides { live: &live, candidate: &candidate }),
        bands: measures::bands(&live, &candidate),
        points: measures::points(&live, &candidate),
    };
    Report {
        measures: Measures::over([&table.measures].into_iter()),
        examples: examples.collect(),
        tables: vec![table],
        ..report
    }
}
