//! Feeds our own parsers valid input with a few changes. They may refuse it, but not panic, and what they
//! accept must mean what it says.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use scoregate_engine::{Actor, Apply, Engine, Flags, Kept, Ledger, Paging, Scope, Settings, Stores};
use scoregate_model::{Catalog, Encoding, Millis, Order, Span, Submission, Ties};
use scoregate_ranker::{Codec, Item, Member};
use scoregate_testbed::fuzz;
use serde_json::json;

#[test]
fn times_and_durations_read_back_as_they_print() {
    fuzz(
        &[
            "2026-12-01T18:04:05.120Z",
            "0001-01-01T00:00:00+23:59",
            "5999-12-31 23:59:60-00:30",
            "1d 2h",
            "PT1.5S",
            "packed:1e11:1s:2100-01-01T00:00:00Z",
        ],
        |bytes| {
            let text = String::from_utf8_lossy(bytes);
            text.parse::<Millis>()
                .into_iter()
                .for_each(|time| assert_eq!(time.to_string().parse(), Ok(time)));
            text.parse::<Span>().into_iter().for_each(|span| assert_eq!(span.to_string().parse(), Ok(span)));
            text.parse::<Encoding>().ok();
        },
    );
}

#[test]
fn a_sort_key_is_refused_or_encodes_back_to_itself() {
    let codec = |encoding, ties| {
        Codec::of(vec![Order::Desc, Order::Asc], encoding, scoregate_model::Sharding::None, ties)
    };
    let packed = "packed:1e18:36500d:5999-01-01T00:00:00Z".parse().unwrap();
    fuzz(&["0123456789abcdefghijklana"], |bytes| {
        let score = bytes.first_chunk().map_or(0.0, |bits| f64::from_be_bytes(*bits));
        let item = |score| Item { member: Member { score, bytes: bytes.into() }, index: bytes.into() };
        for codec in [
            codec(packed, Ties::Earliest),
            codec(Encoding::Plain, Ties::Earliest),
            codec(Encoding::Exact, Ties::Player),
        ] {
            codec.decode(&item(score));
            codec.shown(&item(score).member);
        }
        for exact in [Ties::Earliest, Ties::Latest].map(|ties| codec(Encoding::Exact, ties)) {
            if let Some(row) = exact.decode(&item(0.0)).filter(|_| str::from_utf8(&bytes[22..]).is_ok()) {
                assert_eq!(exact.encode(&row.player, &row.standing()).member, item(0.0).member);
            }
        }
    });
}

#[test]
fn a_schedule_is_refused_or_puts_each_instant_in_a_period_that_holds_it() {
    let samples = [
        r#"{"every":"2 weeks","start":"2026-01-01T05:00","zone":"Pacific/Apia"}"#,
        r#"{"every":"1 month"}"#,
        r#"{"every":"6 hours"}"#,
        r#"{"cron":"0 5 * * 1"}"#,
    ];
    fuzz(&samples, |bytes| {
        let Ok(period) = serde_json::from_slice::<serde_json::Value>(bytes) else { return };
        let game = json!({ "stats": ["s"], "boards": { "b": { "stat": "s", "operator": "sum", "period": period } } });
        let Some(catalog) = serde_json::from_value(game).ok().and_then(|game| Catalog::of(&game).ok()) else {
            return;
        };
        for at in [Millis::MIN, Millis(0), Millis(1_796_148_245_120), Millis::MAX] {
            assert!(catalog.boards["b"].period_of(at).is_none_or(|period| period.holds(at)));
        }
    });
}

#[test]
fn a_cursor_is_refused_or_gives_true_rows() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let board = |layout| json!({ "stat": "s", "operator": "sum", "ranks": "shared", "period": { "every": "1 day" }, "settle": "manual", "initial_layout": "own", "layouts": { "own": layout } });
    let packed = json!({ "encoding": "packed", "multiplier": 1e10, "tick": "1s", "until": "period-end" });
    let boards =
        json!({ "exact": board(json!({ "sharding": "hash", "shards": 2 })), "packed": board(packed) });
    let scope = Scope { period: Some("2026-01-01".into()), ..Scope::default() };
    let (game, samples) = runtime.block_on(async {
        let engine = Engine::new(
            Ledger::scratch().await.unwrap(),
            Stores::open("memory", &[].into()).unwrap(),
            Settings::default(),
        );
        let definition = serde_json::from_value(json!({ "stats": ["s"], "boards": boards })).unwrap();
        engine.define("game", definition, Apply::Merge, Actor::default()).await.unwrap();
        let (game, mut samples) = (engine.game("game").unwrap(), Vec::new());
        let results = (1..=5)
            .map(|n| json!({ "id": n, "player": n, "at": "2026-01-01T00:00:00Z", "stats": { "s": 6 - n } }));
        let results =
            results.map(|result| Submission::from_json(&serde_json::value::to_raw_value(&result).unwrap()));
        game.writer
            .submit(results.collect(), Flags { backfill: true, atomic: true, key: None })
            .await
            .unwrap();
        for board in ["exact", "packed"] {
            let min_seq =
                Some(game.settlements.settle(board, "2026-01-01", Actor::default()).await.unwrap().seq);
            samples.push(
                game.boards
                    .top(board, &Scope { min_seq, ..scope.clone() }, Paging::new(None, 2))
                    .await
                    .unwrap()
                    .next
                    .clone(),
            );
            samples.push(
                game.settlements
                    .kept_table(board, &scope, (Kept::Settlement, None), Paging::new(None, 2))
                    .await
                    .unwrap()
                    .next,
            );
        }
        (game, samples)
    });
    fuzz(
        &Vec::from_iter(samples.into_iter().map(|cursor| URL_SAFE_NO_PAD.decode(cursor.unwrap()).unwrap())),
        |bytes| {
            let (paging, scope) = (|| Paging::new(Some(URL_SAFE_NO_PAD.encode(bytes)), 2), Scope::default());
            for board in ["exact", "packed"] {
                if let Ok(page) = runtime.block_on(game.boards.top(board, &scope, paging())) {
                    assert!(page.entries.iter().all(|entry| entry.rank.to_string() == entry.player.as_str()));
                }
                if let Ok(page) = runtime.block_on(game.settlements.kept_table(
                    board,
                    &scope,
                    (Kept::Settlement, None),
                    paging(),
                )) {
                    assert!(
                        page.entries.len() <= 2
                            && page.entries.iter().all(|entry| entry.rank as i64 == 6 - entry.standing.score)
                    );
                }
            }
        },
    );
}
