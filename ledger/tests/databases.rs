//! What the log promises, on SQLite and on PostgreSQL alike.

use scoregate_ledger::{GameLog, Lease, Ledger, LedgerError, PlayerRow, Writes};
use scoregate_model::{
    Event, FamilyId, LayoutId, Millis, Player, PlayerNumber, Position, RecordedResult, ReportId, ResultText,
    Seq, Span,
};

async fn both() -> [Ledger; 2] {
    [Ledger::scratch().await.unwrap(), Ledger::open(&scoregate_testbed::new_database()).await.unwrap()]
}

fn result(id: impl ToString) -> Event {
    let text = ResultText { id: id.to_string().as_str().into(), ..ResultText::default() };
    let stats = [("points".into(), i64::MIN)].into();
    Event::Result(Box::new(RecordedResult { text: Some(text), stats, ..RecordedResult::default() }))
}

async fn append(log: &GameLog, events: Vec<Event>, time: i64) -> Result<Position, LedgerError> {
    let writes = Writes { events, ..Writes::default() };
    Ok(log.write().await?.commit(writes, Millis(time), Millis(time)).await?.0.position)
}

#[tokio::test]
async fn a_lease_has_one_holder_until_it_is_released_or_runs_out() {
    for ledger in both().await {
        let log = ledger.game("game").await.unwrap();
        let lease = |name: &str, lasts| Lease::new(&log, name.into(), Span(lasts));
        let (mut first, mut second) = (lease("work", 600_000), lease("work", 600_000));
        assert!(first.hold().await.unwrap() && first.clone().hold().await.unwrap());
        assert!(lease("other work", 0).hold().await.unwrap());
        assert!(!first.release_after(second.hold()).await.unwrap());
        assert!(second.hold().await.unwrap());
        let seized = lease("work", 600_000).seize().await.unwrap();
        second.release().await;
        assert!(!seized.release_after(second.hold()).await.unwrap());
        assert!(lease("other work", 0).hold().await.unwrap());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_writers_leave_a_dense_log_whose_time_never_goes_back() {
    for ledger in both().await {
        let (log, mut writers) = (ledger.game("game").await.unwrap(), tokio::task::JoinSet::new());
        for writer in 0..6 {
            let log = log.clone();
            writers.spawn(async move {
                for round in 0..10 {
                    let events = (0..3).map(|place| result(format!("{writer} {round} {place}"))).collect();
                    append(&log, events, round * 7 % 10).await.unwrap();
                }
            });
        }
        writers.join_all().await;
        let mut session = log.read().await.unwrap();
        let entries = session.entries(Seq(0), 1_000).await.unwrap();
        assert!(entries.iter().map(|entry| entry.seq.0).eq(1..=180));
        assert!(entries.is_sorted_by_key(|entry| entry.time));
        let commits = session.commits_after(Position::default(), 1_000).await.unwrap().unwrap();
        assert!(commits.len() == 60 && commits.windows(2).all(|pair| pair[0].to == pair[1].from));
    }
}

#[tokio::test]
async fn the_database_itself_refuses_an_id_twice_and_the_commit_leaves_no_trace() {
    for ledger in both().await {
        let (log, other_game) = (ledger.game("game").await.unwrap(), ledger.game("other").await.unwrap());
        append(&log, vec![result("a")], 0).await.unwrap();
        append(&log, vec![result("b"), result("a")], 0).await.unwrap_err();
        let late_repeat =
            Writes { events: (0..511).map(result).chain([result("a")]).collect(), ..Writes::default() };
        let head = log.read().await.unwrap().head().await.unwrap();
        let unlocked = log.write_after(head).commit(late_repeat, Millis(0), Millis(0)).await;
        assert!(matches!(unlocked, Err(LedgerError::WriteConflict)));
        assert_eq!(log.read().await.unwrap().entries(Seq(0), 1_000).await.unwrap().len(), 1);
        assert_eq!(append(&log, vec![result("b")], 0).await.unwrap().seq, Seq(2));
        assert_eq!(append(&other_game, vec![result("a")], 0).await.unwrap().seq, Seq(1));
    }
}

#[tokio::test]
async fn a_commit_of_any_size_reads_back_as_it_was_written() {
    for ledger in both().await {
        let (log, events) = (ledger.game("game").await.unwrap(), (0..1_023).map(result).collect::<Vec<_>>());
        append(&log, events.clone(), 0).await.unwrap();
        let mut session = log.read().await.unwrap();
        let numbered = events.into_iter().zip(1..).map(|(event, seq)| match event {
            Event::Result(result) => {
                Event::Result(Box::new(RecordedResult { seq: Some(Seq(seq)), ..*result }))
            }
            other => other,
        });
        assert!(
            session.entries(Seq(0), 2_000).await.unwrap().into_iter().map(|entry| entry.event).eq(numbered)
        );
        let ids: Vec<_> =
            (1_000..2_000).map(|id| log.key().result(&id.to_string().as_str().into())).collect();
        assert_eq!(session.results_by_id(&ids).await.unwrap().len(), 23);
    }
}

#[tokio::test]
async fn names_are_told_apart_by_their_bytes() {
    for ledger in both().await {
        let log = ledger.game("game").await.unwrap();
        let names = ["a", "A", "a ", "é", "e\u{301}", "1", "01"].map(Player::from);
        let rows = (1..).zip(&names).map(|(number, name)| PlayerRow {
            number: PlayerNumber(number),
            name: name.clone(),
            state: Default::default(),
        });
        let players: Vec<_> = rows.collect();
        let writes = Writes { players: players.clone(), ..Writes::default() };
        log.write().await.unwrap().commit(writes, Millis(0), Millis(0)).await.unwrap();
        for player in players {
            assert_eq!(log.read().await.unwrap().players_by_name(&[&player.name]).await.unwrap(), [player]);
        }
    }
}

#[tokio::test]
async fn there_is_no_way_on_from_a_trimmed_or_foreign_position() {
    for ledger in both().await {
        let log = ledger.game("game").await.unwrap();
        let first = append(&log, vec![result(1)], 10).await.unwrap();
        let head = append(&log, vec![result(2)], 20).await.unwrap();
        log.trim_commits(Millis(15)).await.unwrap();
        let foreign = Position { token: !first.token, ..first };
        for (from, commits) in
            [(Position::default(), None), (foreign, None), (first, Some(1)), (head, Some(0))]
        {
            let found = log.read().await.unwrap().commits_after(from, 10).await.unwrap();
            assert_eq!(found.map(|found| found.len()), commits);
        }
    }
}

#[tokio::test]
async fn trimming_keeps_the_newest_reports_and_the_named_ones() {
    for ledger in both().await {
        let (mut writer, board) = (ledger.game("game").await.unwrap().write().await.unwrap(), FamilyId(1));
        let mut ids = Vec::new();
        for layout in [3, 2, 2, 2, 2] {
            ids.push(writer.keep_report(board, LayoutId(layout), Millis(0), "{}").await.unwrap());
        }
        writer.trim_reports(board, LayoutId(2), 2, &ids[1..2]).await.unwrap();
        let kept = writer.reports(board, LayoutId(2), ReportId(i64::MAX), 9).await.unwrap();
        assert!(kept.iter().map(|report| report.id).eq([ids[4], ids[3], ids[1]]));
        assert!(writer.report(board, ids[0]).await.unwrap().is_some());
    }
}

#[tokio::test]
async fn an_unpublished_copy_is_swept_only_once_its_lease_is_gone() {
    for ledger in both().await {
        let log = ledger.game("game").await.unwrap();
        let series =
            scoregate_ledger::Series { board: FamilyId(7), period: Some(Millis(5)), is_snapshot: false };
        let mut lease = log.copying_lease(series, Span(600_000)).seize().await.unwrap();
        let copy = log.begin_copy(series).await.unwrap();
        for is_kept in [true, false] {
            log.sweep_copies(log.now()).await.unwrap();
            assert_eq!(log.extend_copy(copy, &[]).await.is_ok(), is_kept);
            lease.release().await;
        }
    }
}
