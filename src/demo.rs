//! `scoregate demo`: a real gateway on scratch storage, and a client that plays against it over HTTP.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use scoregate_client::{Client, Receipt};
use scoregate_engine::shadow::Report;
use scoregate_engine::{Engine, Ledger, Stores};
use scoregate_gateway::{FileKeys, Keys};
use scoregate_loadtest::{Scene, Setting, Traffic};
use serde_json::{Value, json};

use crate::boards::{Page, Row};
use crate::config::{self, Config, DEFAULT_LISTEN};
use crate::output::{Outcome, say, table};
use crate::serve;

const PLANTED_COPIES: usize = 4;

const SCENE_PLAYERS: usize = 500;
const SCENE_DAYS: u32 = 12;
const MATCH_EVERY: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The address to serve on, which must be a loopback one
    #[arg(long, env = "SCOREGATE_LISTEN", value_name = "HOST:PORT", default_value = DEFAULT_LISTEN)]
    listen: String,
}

pub(crate) async fn run(args: Args) -> Result<Outcome> {
    let config = Config::parse(include_str!("demo.toml").into(), Path::new("the demo"))?;
    let address =
        config::address(&args.listen).and_then(|address| config::refuse_outsiders(address).map(|()| address));
    let address = address.map_err(|message| anyhow!("--listen: {message}"))?;
    let (listener, stopping) = (serve::listen(address).await?, serve::stop_signal()?);
    let url = format!("http://{}", listener.local_addr()?);
    let engine =
        Engine::new(Ledger::scratch().await?, Stores::open("memory", &config.rankers)?, config.settings());
    let keys = Keys::load(FileKeys::default(), engine.keys()).await?;
    serve::define_games(&engine, &config).await?;
    say(format!("Scoregate's demo is listening on {url}\n"))?;

    let outcome = tokio::select! {
        () = serve::serve(listener, &engine, keys, &config, std::future::pending()) => Ok(()),
        played = play(&url) => played,
        () = stopping => Ok(()),
    };
    engine.stop().await;
    outcome.map(|()| Outcome::Same)
}

async fn play(url: &str) -> Result<()> {
    let (client, mut traffic) = (Client::new(url, "arena")?, Traffic::new(1));
    let results = in_mode("battle", traffic.history(Timestamp::now(), PLANTED_COPIES));
    let receipts = client.submit_all(&results).await?.into_iter().collect::<Result<Vec<_>, _>>()?;
    say(format!(
        "Match servers sent {} results of {} ordinary players, a few cheaters and some look-alikes. The rules fired:\n",
        results.len(),
        Traffic::HONEST_PLAYERS
    ))?;
    say(findings(&results, &receipts))?;

    let scene = Scene::made_up(
        SCENE_PLAYERS,
        SCENE_DAYS,
        Timestamp::now(),
        Setting { seed: 1, ..Setting::default() },
    );
    let subtle = in_mode("runner", scene.planted(1).named_by_kind().results().collect());
    client.backfill(&subtle).await?;
    say(format!(
        "\nAnother {} results hold cheats who stay under every cap, and innocents who look like them.",
        subtle.len()
    ))?;
    crate::scan::print(&client.act(&["scans"], &json!({})).await?)?;

    let last_seq = receipts.last().map_or(0, |receipt| receipt.seq).to_string();
    let top: Page = client
        .get(&["boards", "season", "top"])
        .query(&[("limit", "5"), ("min_seq", &last_seq)])
        .send()
        .await?;
    say(format!("\nThe season's board, of {} listed players:\n\n{}", top.total, Row::table(top.entries)))?;

    say(
        "\nThree shadows follow the same log: a layout that is safe to cut over to, one that is not, and another ranking.\n",
    )?;
    for (board, kind, name) in [
        ("season", "layouts", "wide"),
        ("high-score", "layouts", "legacy"),
        ("season", "rankings", "best-five"),
    ] {
        let report: Report = client.act(&["boards", board, kind, name, "diffs"], &json!({})).await?;
        say(&report)?;
        if let Some(id) = report.id.filter(|_| !report.examples.is_empty()) {
            say(format!(
                "This report as a page: {url}/v1/games/arena/boards/{board}/diffs/{id}?format=html\n"
            ))?;
        }
    }
    let game = format!("{url}/v1/games/arena");
    say(format!(
        r#"Matches go on until you press Ctrl-C, and nothing is kept. Work the queue at {url}/ or try:

  curl {game}/results -d '{{"id":"mine-1","player":"you","stats":{{"points":1000000}}}}'
  curl {game}/boards/high-score/players/you/around
  curl '{game}/cases?status=open'"#
    ))?;
    loop {
        tokio::time::sleep(MATCH_EVERY).await;
        client.submit_all(&in_mode("battle", traffic.honest_match(Timestamp::now()))).await?;
    }
}

fn in_mode(mode: &str, mut results: Vec<Value>) -> Vec<Value> {
    results.iter_mut().for_each(|result| result["tags"] = json!({ "mode": mode }));
    results
}

/// How often each rule fired, and the first result on which it did.
fn findings(results: &[Value], receipts: &[Receipt]) -> String {
    let mut fired = BTreeMap::new();
    for (result, receipt) in results.iter().zip(receipts) {
        for finding in &receipt.findings {
            fired.entry(&finding.rule).or_insert((0, result, receipt, finding)).0 += 1;
        }
    }
    let rows = fired.into_iter().map(|(rule, (times, result, receipt, finding))| {
        let outcome = format!(
            "{}{}",
            format!("{:?}", receipt.verdict).to_lowercase(),
            if receipt.listed { "" } else { ", player hidden" }
        );
        [
            rule.clone(),
            times.to_string(),
            result["player"].as_str().unwrap_or_default().into(),
            outcome,
            finding.message.clone(),
        ]
    });
    table(["Rule", "Times", "First on", "Outcome", "Why"], rows)
}
