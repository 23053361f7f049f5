//! Which period a result falls in.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::rig::*;

pub(crate) const DAILY: &str = "period = { every = '1 day' }\n";
pub(crate) const DAY: i64 = 86_400;

fn played(player: &str, at: impl ToString) -> Value {
    with(result(format!("{player} {}", at.to_string()), player, 1, 0), json!({ "at": at.to_string() }))
}

#[test]
fn a_month_turns_in_its_own_zone_whatever_the_hosts() {
    for host in ["UTC", "America/Los_Angeles", "Pacific/Kiritimati"] {
        let site = Site::new(
            Storage::Embedded,
            &format!("{SUM}period = {{ every = '1 month', zone = 'Europe/Istanbul' }}"),
        );
        let gateway = site.launch(site.command("serve").env("TZ", host));
        gateway.backfill([played("a", "2026-02-28T20:59:59Z"), played("b", "2026-02-28T21:00:00Z")]);
        assert_eq!(rows(&gateway.read("main/top?period=2026-02-01")), "1:a=1");
        let march = gateway.read("main/top?period=2026-03-15T00:00:00Z");
        assert_eq!(rows(&march), "1:b=1");
        assert_eq!(
            march["period"],
            json!({ "name": "2026-03-01", "start": "2026-02-28T21:00:00.000Z", "end": "2026-03-31T21:00:00.000Z" })
        );
    }
}

#[test]
fn boundaries_follow_daylight_saving() {
    for (period, within, start, end) in [
        ("every = '1 day'", "2026-03-08T12:00:00Z", "2026-03-08T05:00", "2026-03-09T04:00"),
        ("cron = '0 0 * * *'", "2026-03-08T12:00:00Z", "2026-03-08T05:00", "2026-03-09T04:00"),
        // Half past two is skipped, and half past one comes twice.
        (
            "every = '1 day', start = '2026-01-01T02:30'",
            "2026-03-08T12:00:00Z",
            "2026-03-08T07:30",
            "2026-03-09T06:30",
        ),
        ("cron = '30 1 * * *'", "2026-11-01T06:10:00Z", "2026-11-01T05:30", "2026-11-02T06:30"),
        ("cron = '0 5 * * MON'", "2026-03-08T12:00:00Z", "2026-03-02T10:00", "2026-03-09T09:00"),
    ] {
        let gateway = Gateway::embedded(&format!("{SUM}period = {{ {period}, zone = 'America/New_York' }}"));
        let expected = json!({ "start": format!("{start}:00.000Z"), "end": format!("{end}:00.000Z") });
        assert_like(&gateway.read(&format!("main/top?period={within}"))["period"], expected);
    }
}

#[test]
fn a_result_delivered_late_counts_where_it_was_played_until_grace_ends() {
    let midnight = Timestamp::now() - SignedDuration::from_secs(1);
    let daily = format!("period = {{ every = '1 day', start = '{}' }}\n", midnight.strftime("%FT%T"));
    let settings = format!(
        "{SUM}{daily}{}{daily}grace = '0s'\n{}",
        SUM.replace("main", "strict"),
        SUM.replace("main", "ever")
    );
    for gateway in Gateway::on_both(&settings) {
        let yesterday = midnight - SignedDuration::from_secs(2);
        assert_eq!(gateway.submit(played("a", yesterday))["late"], json!(["strict"]));
        assert_eq!(gateway.backfill([played("b", yesterday)])[0]["late"], json!([]));
        let boards = ["main/top", "main/top?period=previous", "strict/top?period=previous", "ever/top"]
            .map(|path| rows(&gateway.read(path)));
        assert_eq!(boards, ["", "1:a=1 2:b=1", "1:b=1", "1:a=1 2:b=1"]);
        gateway.try_post("/boards/main/settle", json!({ "period": "previous" })).refuses(409, "not over");
        assert_eq!(column(&gateway.get("/boards/main/periods")["periods"], "state"), "running grace");
    }
}

#[test]
fn seasons_are_added_and_a_running_one_is_moved_with_apply() {
    let season = |name: &str, start: &str, end: &str| {
        format!("{{ name = '{name}', start = '{start}-01-01T00:00:00Z', end = '{end}-01-01T00:00:00Z' }}")
    };
    let settings = |seasons: &[String]| format!("{SUM}period = {{ seasons = [{}] }}", seasons.join(", "));
    let old = season("old", "2020", "2021");
    for gateway in Gateway::on_both(&settings(&[old.clone(), season("now", "2026", "2100")])) {
        gateway.play("a=5");
        gateway.site.configure(&settings(&[
            old.clone(),
            season("now", "2026", "2090"),
            season("next", "2090", "2091"),
        ]));
        gateway.run("apply").exits(0);
        assert_like(
            &gateway.read("main/top"),
            json!({ "total": 1, "period": { "name": "now", "end": "2090-01-01T00:00:00.000Z" } }),
        );
        assert_eq!(column(&gateway.get("/boards/main/periods")["periods"], "name"), "next now old");
        gateway.try_read("GET", "main/top?period=nxet", "").refuses(404, "next");
        gateway.site.configure(&settings(&[
            season("old", "2020", "2022"),
            season("now", "2026", "2090"),
            season("next", "2090", "2091"),
        ]));
        assert_has(&gateway.run("apply").exits(2).err, "old");
    }
}

#[test]
fn shadows_and_diffs_cover_every_period_and_segment() {
    for gateway in Gateway::on_both(&format!(
        "{SUM}{DAILY}settle = 'manual'\nsegment_by = ['region']\n{WIDE}[boards.main.layouts.bare]\nencoding = 'plain'"
    )) {
        let in_region = |id, player, day: i64| {
            with(result(id, player, 5, day * DAY + id), json!({ "tags": { "region": "eu" } }))
        };
        gateway.backfill([in_region(1, "a", 0), in_region(2, "z", 0), in_region(3, "a", 1)]);
        assert_like(&gateway.diff("wide"), json!({ "verdict": "identical", "players": 6 }));
        let report = gateway.diff("bare");
        assert_like(&report, json!({ "verdict": "diverged", "causes": { "candidate": { "tie_order": 2 } } }));
        assert_eq!(items(&report["tables"]).len(), 4);
    }
}

#[test]
fn a_season_whose_results_would_add_up_past_64_bits_is_refused() {
    let season = |year: i64| {
        format!("{{ name = 'y{year}', start = '{year}-01-01T00:00:00Z', end = '{year}-12-01T00:00:00Z' }}")
    };
    let settings = |seasons: &[String]| format!("{SUM}period = {{ seasons = [{}] }}", seasons.join(", "));
    let gateway = Gateway::embedded(&settings(&[season(2020)]));
    gateway.play(&format!("a={} a=1", i64::MAX));
    gateway.site.configure(&settings(&[season(2020), season(2026)]));
    assert_has(&gateway.run("apply").exits(2).err, "main would leave the 64-bit range");
}

#[test]
fn a_board_that_is_dropped_and_added_again_takes_what_was_late_on_it() {
    let daily = format!("{SUM}{DAILY}");
    for gateway in Gateway::on_both(&daily) {
        assert_eq!(gateway.submit(result(1, "a", 5, 0))["late"], json!(["main"]));
        for boards in ["", &daily] {
            gateway.site.configure(boards);
            gateway.run("apply --prune").exits(0);
        }
        assert_eq!(rows(&gateway.read("main/top?period=2026-01-01")), "1:a=5");
        assert_eq!(gateway.get("/results/1")["late"], json!([]));
        assert_eq!(gateway.submit(with(result(2, "a", 6, 0), json!({ "replaces": "1" })))["late"], json!([]));
        assert_eq!(gateway.submit(result(3, "a", 1, 0))["late"], json!(["main"]));
        assert_eq!(rows(&gateway.read("main/top?period=2026-01-01")), "1:a=6");
        gateway.run("audit").exits(0);
    }
}
