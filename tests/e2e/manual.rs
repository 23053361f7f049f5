//! The manual's commands. A block fenced as `sh` is run. One that builds, needs Docker or never ends is
//! fenced as `shell`, and only parsed.

use std::sync::Arc;

use crate::rig::*;

pub(crate) fn blocks(page: &str, language: &str) -> String {
    let content = std::fs::read_to_string(source(page)).unwrap();
    content.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

fn pages() -> Vec<String> {
    let names = std::fs::read_dir(source("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names
        .filter(|name| name.ends_with(".md"))
        .map(|name| format!("docs/{name}"))
        .chain(["README.md".into()])
        .collect()
}

/// Runs a page's blocks as one script. Returns what it printed.
fn follow(page: &str, site: &Site, before: &str) -> String {
    let address = format!("127.0.0.1:{}", scoregate_testbed::free_port());
    let script = blocks(page, "sh")
        .replace("localhost:8700", &address)
        .replace("redis://127.0.0.1:6379", &site.ranker);
    let lines = script.lines().map(|line| match line.split_once("# exits with 1") {
        Some((command, _)) => format!("status=0; {command} || status=$?; [ $status = 1 ]\n"),
        None => format!("{line}\n"),
    });
    let script = format!(
        "trap 'kill $(jobs -p) || true; wait' EXIT; curl() {{ command curl --silent --fail-with-body \"$@\"; }}
        export SCOREGATE_LISTEN={address} SCOREGATE_URL=http://{address}
        {before}
        set -x
        {}",
        lines.collect::<String>()
    );
    site.shell(&script).out
}

const RUN: [&str; 15] = [
    "README.md",
    "docs/match-servers.md",
    "docs/console.md",
    "docs/migration.md",
    "docs/operations.md",
    "docs/configuration.md",
    "docs/replay.md",
    "docs/rules.md",
    "docs/seasons.md",
    "docs/shadows.md",
    "docs/performance.md",
    "docs/incidents.md",
    "docs/log.md",
    "docs/players.md",
    "docs/clients.md",
];

const SERVE: &str =
    "scoregate serve & curl --retry 20 --retry-connrefused --retry-delay 1 $SCOREGATE_URL/readyz";

fn from_an_empty_folder(page: &str) -> String {
    follow(page, &Site::new(Storage::Embedded, ""), "rm scoregate.toml")
}

#[test]
fn the_readme_gets_a_result_onto_a_board() {
    assert_has(&from_an_empty_folder(RUN[0]), r#""rank":1,"player":"ana","score":120"#);
}

#[test]
fn a_match_servers_author_can_follow_their_page() {
    let out = from_an_empty_folder(RUN[1]);
    [r#""duplicate":true"#, r#""verdict":"rejected""#, r#""player":"ana","score":130"#]
        .iter()
        .for_each(|part| assert_has(&out, part));
}

#[test]
fn each_client_spools_a_result_as_its_page_says() {
    let settings = format!(
        "export HOME=$PWD CGO_ENABLED=0 GOFLAGS=-buildvcs=false GOCACHE={} checkout={}",
        source("target/go"),
        env!("CARGO_MANIFEST_DIR")
    );
    let out = follow(RUN[14], &Site::new(Storage::Embedded, ""), &format!("rm scoregate.toml; {settings}"));
    ["ana is #1 with 120", "bo is #2 with 80"].iter().for_each(|part| assert_has(&out, part));
}

#[test]
fn an_incident_is_put_right_as_its_page_says() {
    let out = from_an_empty_folder(RUN[11]);
    ["revoked", r#""total":1,"entries":[{"rank":1,"player":"ana","score":120"#]
        .iter()
        .for_each(|part| assert_has(&out, part));
}

#[test]
fn a_player_reads_a_board_as_their_page_says() {
    let out = from_an_empty_folder(RUN[13]);
    [r#""profile":{"country":"PT","name":"Ana"}"#, "data: {", r#""player":"ana","score":150"#]
        .iter()
        .for_each(|part| assert_has(&out, part));
}

#[test]
fn the_log_is_read_as_its_page_says() {
    let site = with_a_log(Storage::Embedded, "");
    assert_has(&follow(RUN[12], &site, &format!("{SERVE}; scoregate import results.csv")), r#""first_seen""#);
    assert_eq!(site.read("log.jsonl").lines().count(), 201);
}

#[test]
fn a_reviewer_can_follow_their_page() {
    assert_has(&from_an_empty_folder(RUN[2]), r#""summary":"undid entry"#);
}

#[test]
fn an_engineer_can_follow_the_migration() {
    let out = from_an_empty_folder(RUN[3]);
    [
        "would enter the paid places",
        "teamwork is live",
        "default is live",
        "precision",
        "wide is live",
        "legacy is live",
    ]
    .iter()
    .for_each(|part| assert_has(&out, part));
}

#[test]
fn an_operator_can_run_each_command_of_their_page() {
    let site = Site::new(Storage::Servers, "");
    let (Site { ledger, ranker, .. }, empty) = (&*site, new_database());
    let before = format!(
        r#"export SCOREGATE_LEDGER={ledger} SCOREGATE_RANKER={ranker} RESTORED={empty}
        rm scoregate.toml; scoregate init
        printf 'id,player,points\n1,ana,5\n' > since-the-backup.csv
        {SERVE}; scoregate import since-the-backup.csv"#
    );
    assert_has(&follow(RUN[4], &site, &before), "Audit against the log: identical");
}

/// With the board `season`, and `results.csv`, in which two players play on 1 January.
fn with_a_log(storage: Storage, settings: &str) -> Arc<Site> {
    let site = Site::new(storage, &format!("{}{settings}", SUM.replace("main", "season")));
    let rows: String =
        (0..200).map(|n| format!("{},{n},{}\n", ["ana", "bo"][n as usize % 2], time(60 * n))).collect();
    site.write("results.csv", format!("player,points,at\n{rows}"));
    site
}

#[test]
fn a_key_is_added_as_the_reference_says() {
    let site = Site::new(Storage::Embedded, SUM);
    assert!(!follow(RUN[5], &site, "").contains("the provider gave you"));
    site.launch(&mut site.command("serve")).try_post("/results", result(1, "a", 1, 0)).is(401);
}

#[test]
fn a_log_is_replayed_imported_and_exported_as_its_page_says() {
    let site = with_a_log(Storage::Embedded, "");
    assert_has(&follow(RUN[6], &site, SERVE), "200 accepted");
    assert_has(&site.read("season.csv"), "1,bo,10000");
}

#[test]
fn rules_are_suggested_and_tried_as_their_page_says() {
    let site = with_a_log(Storage::Embedded, "");
    let before = format!("{SERVE}; scoregate import results.csv; cp scoregate.toml proposed.toml");
    assert_has(&follow(RUN[7], &site, &before), "Of 200 results, 0 would get another verdict");
    assert_has(&site.read("proposed.toml"), r#"kind = "cap""#);
}

#[test]
fn a_period_is_settled_as_its_page_says() {
    let daily = BEST.replace("main", "daily") + "period = { every = '1 day' }\nsettle = 'manual'";
    let site = with_a_log(Storage::Embedded, &daily);
    follow(RUN[8], &site, &format!("{SERVE}; scoregate import results.csv"));
    assert_has(&site.read("prizes.csv"), ",bo,199");
}

#[test]
fn sorted_sets_are_compared_and_imported_as_their_page_says() {
    let site = with_a_log(Storage::Servers, "");
    for (player, points) in [("ana", 1.0), ("bo", 2.0)] {
        site.redis().run::<()>("ZADD", ("season", points * 1e11 + 3e9, player));
        site.redis().run::<()>("ZADD", (format!("season:shard:{player}"), points, player));
    }
    let out = follow(RUN[9], &site, SERVE);
    ["identical", "2 opened"].iter().for_each(|part| assert_has(&out, part));
}

#[test]
fn a_deployment_is_measured_as_its_page_says() {
    let site = with_a_log(Storage::Embedded, "");
    let briefly = r#"scoregate-loadtest() { command scoregate-loadtest "$@" --seconds 1 --players 200; }"#;
    follow(RUN[10], &site, &format!("{SERVE}; {briefly}"));
    assert_has(&site.read("latency.svg"), "<svg");
}

#[test]
fn every_other_command_parses_and_every_link_leads_somewhere() {
    let site = Site::new(Storage::Embedded, "");
    let commands = site.run("help").exits(0).out;
    let commands = commands
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|word| word.starts_with(char::is_alphabetic));
    let mut shown: String =
        commands.map(|command| site.run(&format!("help {command}")).exits(0).out).collect();
    for page in pages() {
        assert!(RUN.contains(&page.as_str()) || blocks(&page, "sh").is_empty(), "nothing runs {page}");
        shown += &blocks(&page, "shell").replace("\\\n", "");
        let content = std::fs::read_to_string(source(&page)).unwrap();
        for link in content
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let own = std::path::PathBuf::from(source(&page));
            let target = if file.is_empty() { own } else { own.with_file_name(file) };
            let is_there = |content: String| {
                content
                    .to_lowercase()
                    .replace([',', '\''], "")
                    .replace(' ', "-")
                    .contains(&format!("#-{anchor}\n"))
            };
            assert!(
                target.exists() && (anchor.is_empty() || is_there(std::fs::read_to_string(target).unwrap())),
                "{page}: {link}"
            );
        }
    }
    let lines: Vec<_> = shown.lines().map(str::trim).filter(|line| line.starts_with("scoregate ")).collect();
    assert!(lines.len() > 15, "{lines:?}");
    for line in lines {
        site.shell(&format!("{} --help", line.split(['#', '>', '|']).next().unwrap()));
    }
}
