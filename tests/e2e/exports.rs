//! Whole tables in files.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;

use crate::periods::DAILY;
use crate::revisions::settle;
use crate::rig::*;
use crate::segments::tagged;

#[test]
fn a_live_export_is_of_one_position_while_players_cross_the_table() {
    const PLAYERS: i64 = 4_500;
    for gateway in Gateway::on_both(SUM) {
        gateway.submit_all((0..PLAYERS).map(|id| result(id, &format!("p{id}"), 0, id)));
        let (client, is_done) = (&gateway.client, AtomicBool::new(false));
        std::thread::scope(|threads| {
            // Each commit sends one player to the top and one to the bottom, so the scores always add up to 0.
            threads.spawn(|| {
                for turn in (1..).take_while(|_| !is_done.load(Relaxed)) {
                    let moved = |way: i64| {
                        result(
                            format!("{turn}:{way}"),
                            &format!("p{}", (turn * 7 + way).rem_euclid(PLAYERS)),
                            way * turn,
                            0,
                        )
                    };
                    client.submit_all([moved(1), moved(-1)]);
                }
            });
            let before = client.last_seq();
            wait_until("players are moving", || client.last_seq() > before);
            let exported = gateway.run("export main");
            is_done.store(true, Relaxed);

            let exported = exported.exits(0);
            let rows: Vec<Vec<_>> =
                exported.out.lines().skip(1).map(|line| line.split(',').collect()).collect();
            let scores: Vec<i64> = rows.iter().map(|row| row[2].parse().unwrap()).collect();
            assert!(rows.iter().map(|row| row[0].parse::<i64>().unwrap()).eq(1..=PLAYERS));
            assert_eq!(rows.iter().map(|row| row[1]).collect::<BTreeSet<_>>().len(), PLAYERS as usize);
            assert!(scores[0] > 0 && scores.is_sorted_by(|a, b| a >= b) && scores.iter().sum::<i64>() == 0);
        });
    }
}

#[test]
fn a_settlement_is_exported_with_all_its_segments() {
    for gateway in Gateway::on_both(&format!("{SUM}{DAILY}segment_by = ['region']\nsettle = 'manual'")) {
        let sent = [(1, "a", "eu"), (2, "b", "=us"), (3, "c", "eu")];
        gateway
            .backfill(sent.map(|(id, player, region)| tagged(id, player, id, json!({ "region": region }))));
        settle(&gateway);
        let export = |flags: &str| {
            let out = gateway.run(&format!("export main --period 2026-01-01 --settled {flags}")).exits(0).out;
            let without_times = out.lines().map(|line| {
                line.split(',').filter(|cell| !cell.ends_with('Z')).collect::<Vec<_>>().join(",")
            });
            without_times.collect::<Vec<_>>().join(" ")
        };
        assert_eq!(
            export(""),
            "rank,player,score,achieved_at,tags.region 1,c,3, 2,b,2, 3,a,1, 1,b,2,'=us 1,c,3,eu 2,a,1,eu"
        );
        assert_eq!(export("--overall"), "rank,player,score,achieved_at 1,c,3 2,b,2 3,a,1");
        assert_eq!(export("--tag region=eu"), "rank,player,score,achieved_at 1,c,3 2,a,1");
    }
}
