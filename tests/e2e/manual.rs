//! The manual's commands. A block fenced as `sh` is run, and one fenced as `shell` is only parsed.

use crate::rig::*;

fn blocks(page: &str, language: &str) -> String {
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
    let script = blocks(page, "sh").replace("localhost:8700", &address);
    let lines = script.lines().map(|line| match line.split_once("# exits with 1") {
        Some((command, _)) => format!("status=0; {command} || status=$?; [ $status = 1 ]\n"),
        None => format!("{line}\n"),
    });
    let script = format!(
        "trap 'kill $(jobs -p); wait' EXIT; curl() {{ command curl --silent --fail-with-body \"$@\"; }}
        export SCOREGATE_LISTEN={address} SCOREGATE_URL=http://{address}
        {before}
        set -x
        {}",
        lines.collect::<String>()
    );
    site.shell(&script).out
}

const RUN: [&str; 5] =
    ["README.md", "docs/match-servers.md", "docs/console.md", "docs/migration.md", "docs/operations.md"];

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
fn a_reviewer_can_follow_their_page() {
    assert_has(&from_an_empty_folder(RUN[2]), r#""summary":"undid entry"#);
}

#[test]
fn an_engineer_can_follow_the_migration() {
    let out = from_an_empty_folder(RUN[3]);
    ["precision", "wide is live", "legacy is live"].iter().for_each(|part| assert_has(&out, part));
}

#[test]
fn an_operator_can_run_each_command_of_their_page() {
    let site = Site::new(Storage::Servers, "");
    let (Site { ledger, ranker, .. }, empty) = (&*site, new_database());
    let before = format!(
        r#"export SCOREGATE_LEDGER={ledger} SCOREGATE_RANKER={ranker} RESTORED={empty}
        rm scoregate.toml; scoregate init; scoregate serve &
        printf 'id,player,points\n1,ana,5\n' > since-the-backup.csv
        curl --retry 20 --retry-connrefused --retry-delay 1 $SCOREGATE_URL/readyz; scoregate import since-the-backup.csv"#
    );
    assert_has(&follow(RUN[4], &site, &before), "Audit against the log: identical");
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
    assert!(lines.len() > 30);
    for line in lines {
        site.shell(&format!("{} --help", line.split(['#', '>', '|']).next().unwrap()));
    }
}
