//! A log that is sealed as it grows answers as one that never is, on SQLite and on PostgreSQL alike.

use rand::prelude::*;
use scoregate_ledger::{FilterRoom, GameLog, Ledger, LedgerError, PlayerRow, Stretch, Timeline, Writes};
use scoregate_model::{
    CaseId, DeviceHash, Event, IdHash, LinkHash, Millis, PlayerNumber, RecordedResult, ResultState,
    ResultText, Rewind, Seq, Verdict,
};

const PLAYERS: i64 = 9;
const OWNERS: i64 = 3;

async fn both() -> [Ledger; 2] {
    [Ledger::scratch().await.unwrap(), Ledger::open(&scoregate_testbed::new_database()).await.unwrap()]
}

fn id(log: &GameLog, number: i64) -> IdHash {
    log.key().result(&number.to_string().as_str().into())
}

fn result(number: i64, rng: &mut StdRng) -> Event {
    let text = ResultText {
        id: number.to_string().as_str().into(),
        game_match: Some(rng.random_range(0..OWNERS).to_string().into()),
        links: [("ip".into(), LinkHash(rng.random_range(0..OWNERS)))].into_iter().collect(),
        ..ResultText::default()
    };
    Event::Result(Box::new(RecordedResult {
        text: Some(text),
        player: PlayerNumber(rng.random_range(1..=PLAYERS)),
        at: Millis(number + rng.random_range(-200..20)),
        device: Some(DeviceHash(rng.random_range(0..OWNERS))),
        seat: Some(1),
        verdict: if rng.random_ratio(1, 3) { Verdict::Rejected } else { Verdict::Accepted },
        case: rng.random_ratio(1, 20).then_some(CaseId(1)),
        ..RecordedResult::default()
    }))
}

/// Appends some entries, and changes some that were there.
async fn grow(log: &GameLog, round: u64) {
    let (rng, mut writer) = (&mut StdRng::seed_from_u64(round), log.write().await.unwrap());
    let head = writer.held_head().position.seq.0;
    let old = writer.results_after(Seq(0), head).await.unwrap();
    let mut some = || old.sample(rng, 3).map(|stored| stored.seq).collect::<Vec<_>>();
    for state in [ResultState::Voided, ResultState::Rejected] {
        writer.set_result_states(&some().iter().map(|&seq| (seq, state)).collect::<Vec<_>>()).await.unwrap();
    }
    writer.amend_results(&some(), Some(CaseId(2)), &[]).await.unwrap();
    if round % 25 == 24 {
        writer.wipe(PlayerNumber(round as i64 / 25 + 1)).await.unwrap();
    }
    let mut events: Vec<_> = (head + 1..head + rng.random_range(2..25)).map(|seq| result(seq, rng)).collect();
    events.push(Event::Rewind(Rewind { after_seq: Seq(0), since: Millis(0), through_seq: Seq(0) }));
    let player = |number: i64| PlayerRow {
        number: PlayerNumber(number),
        name: number.to_string().as_str().into(),
        state: Default::default(),
    };
    let players = (1..=PLAYERS).filter(|_| round == 0).map(player).collect();
    writer
        .commit(Writes { events, players, ..Writes::default() }, Millis(round as i64), Millis(0))
        .await
        .unwrap();
}

/// Every way of finding results, a line for each.
async fn answers(log: &GameLog, round: u64) -> Vec<String> {
    let (rng, mut session) = (&mut StdRng::seed_from_u64(round), log.read().await.unwrap());
    let head = session.head().await.unwrap().position.seq.0;
    let (after, limit) = (Seq(rng.random_range(0..head)), *[1, 7, 500].choose(rng).unwrap());
    let (from, to) = ((Millis(after.0 - 100), after), (Millis(after.0 + 300), Seq(0)));
    let stretches: Vec<_> = (0..=OWNERS).map(|owner| Stretch { owner, from, to }).collect();
    let players = [1, 2, 3, 7].map(PlayerNumber);
    let matches = ["0", "1", "none"].map(|name| log.key().game_match(name));
    let ids: Vec<_> = (after.0..after.0 + 40).map(|number| id(log, number)).collect();
    let mut by_id: Vec<_> =
        session.results_by_id(&ids).await.unwrap().into_iter().map(|own| (own.1, own.2)).collect();
    by_id.sort_by_key(|own| own.0.seq);
    let seqs: Vec<_> = by_id.iter().map(|own| own.0.seq).collect();
    let mut lines = vec![
        format!("ids {by_id:?}"),
        format!("time {:?}", session.last_entry_by(Seq(head + 5), Millis(after.0 / 13)).await.unwrap()),
        format!("end {:?}", session.results_of_match(matches[0], Seq(i64::MAX), limit).await.unwrap()),
        format!("seqs {:?}", session.results_at(&seqs).await.unwrap()),
        format!("entries {:?}", session.entries(after, limit).await.unwrap()),
        format!("players {:?}", session.entries_of(&players).await.unwrap()),
        format!("later {:?}", session.later_entries_of(&players, after).await.unwrap()),
        format!(
            "before {:?}",
            session
                .results_before(
                    &PlayerRow { number: players[1], name: "p".into(), state: Default::default() },
                    from,
                    limit
                )
                .await
                .unwrap()
        ),
        format!("match {:?}", session.results_of_match(matches[0], after, limit).await.unwrap()),
        format!("matches {:?}", session.results_of_matches(&matches, limit).await.unwrap()),
        format!("cases {:?}", session.results_of_cases(&[CaseId(1), CaseId(2)], limit).await.unwrap()),
    ];
    for timeline in [Timeline::Player, Timeline::Device, Timeline::Link] {
        lines.push(format!("timeline {:?}", session.results_in(timeline, &stretches, limit).await.unwrap()));
    }
    lines
}

#[tokio::test]
async fn sealing_and_merging_change_no_answer() {
    for (plain, sealed) in both().await.into_iter().zip(both().await) {
        let (plain, sealed) = (plain.game("game").await.unwrap(), sealed.game("game").await.unwrap());
        // Enough parts for merges of two levels.
        for round in 0..80 {
            tokio::join!(grow(&plain, round), grow(&sealed, round));
            assert!(sealed.seal(2).await.unwrap());
            if round % 3 == 0 {
                for (line, expected) in
                    answers(&sealed, round).await.into_iter().zip(answers(&plain, round).await)
                {
                    assert_eq!(line, expected, "round {round}");
                }
            }
        }
        let head = sealed.read().await.unwrap().head().await.unwrap();
        assert!(head.seal_below.0 >= head.position.seq.0 - 3);
    }
}

#[tokio::test]
async fn a_writer_finds_a_sealed_id_or_else_cannot_commit() {
    for ledger in both().await {
        let (log, room) = (ledger.game("game").await.unwrap(), FilterRoom::new(1 << 20));
        // The first writer has no filter, and the others one that the sealing overtakes.
        for round in 0..3 {
            let known = log.read().await.unwrap().head().await.unwrap().position.seq.0;
            grow(&log, round).await;
            let (before, newest) = (log.read().await.unwrap().head().await.unwrap(), [id(&log, known + 1)]);
            let overtaken = log.write_after(before);
            let mut session = log.read().await.unwrap();
            log.seal(0).await.unwrap();
            let repeat = Writes::of(result(known + 1, &mut StdRng::seed_from_u64(0)));
            assert!(matches!(
                overtaken.commit(repeat, Millis(0), Millis(0)).await,
                Err(LedgerError::WriteConflict)
            ));

            let (head, ids) = (session.head().await.unwrap(), [id(&log, 1), newest[0], id(&log, -1)]);
            assert_eq!(log.write_after(head).results_already_in(&[], &ids).await.unwrap().len(), 2);
            log.tend_filter(0, &room).await.unwrap();
            assert_eq!(log.write_after(head).results_already_in(&[], &ids).await.unwrap().len(), 2);
            assert_eq!(log.write().await.unwrap().results_already_in(&ids, &[]).await.unwrap().len(), 2);
        }
    }
}
