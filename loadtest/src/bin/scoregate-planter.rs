//! Plants cheats among a real log's players, and counts whom a gateway then suspects.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
use scoregate_client::Client;
use scoregate_loadtest::{Scene, Setting};
use serde_json::Value;

/// Prints a log with cheats planted in it, as JSON Lines. The same arguments give the same log.
#[derive(Parser)]
#[command(version)]
struct Planter {
    /// A CSV file with the columns player, points, and at in Unix seconds
    log: PathBuf,
    /// Of each cheat that takes one account. There are a third as many rings
    #[arg(long, default_value_t = 100)]
    copies: usize,
    #[command(flatten)]
    setting: Setting,
    /// Move the whole log
    #[arg(long, value_name = "DAYS", default_value_t = 0)]
    days_later: u16,
    /// Give every result one more link, the same for all
    #[arg(long)]
    one_proxy: bool,
    /// Print instead how many of each kind have had a case in this gateway's game `arena`, which has that log
    #[arg(long, value_name = "URL")]
    count: Option<String>,
}

/// A held result has a case too.
async fn suspects(url: &str) -> Result<BTreeSet<String>> {
    let secret = std::env::var("SCOREGATE_KEY").ok();
    let client = secret.iter().fold(Client::new(url, "arena")?, |client, secret| client.with_key(secret));
    let (mut players, mut cursor) = (BTreeSet::new(), None);
    loop {
        let page: Value = client.get(&["cases"]).query(&[("cursor", &cursor)]).send().await?;
        let cases = page["cases"].as_array().context("the answer lists no cases")?;
        players.extend(cases.iter().filter_map(|case| case["player"].as_str().map(String::from)));
        cursor = page["next"].as_str().map(String::from);
        if cursor.is_none() {
            return Ok(players);
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Planter { log, copies, setting, days_later, one_proxy, count } = Planter::parse();
    let scene = Scene::of_log(&log, setting).with_context(|| format!("cannot read {}", log.display()))?;
    scene.room_for(copies)?;
    let (scene, mut out) =
        (scene.planted(copies).days_later(days_later), std::io::BufWriter::new(std::io::stdout()));
    let Some(url) = count else {
        for mut result in scene.results() {
            if one_proxy {
                result["links"]["proxy"] = "shared".into();
            }
            writeln!(out, "{result}")?;
        }
        return Ok(out.flush()?);
    };
    let (suspects, mut kinds) = (suspects(&url).await?, BTreeMap::<_, Vec<_>>::new());
    scene.kinds().into_iter().for_each(|(name, kind)| kinds.entry(kind).or_default().push(name));
    let kinds = kinds.into_iter().map(|(kind, names)| {
        (format!("{} {kind:?}", if kind.cheats() { "cheat" } else { "honest" }).to_lowercase(), names)
    });
    let tops = [("best", scene.top_100(i64::max)), ("total", scene.top_100(i64::saturating_add))];
    for (label, names) in kinds.chain(tops.map(|(by, names)| (format!("top 100 by {by}"), names))) {
        let (found, all) = (names.iter().filter(|name| suspects.contains(**name)).count(), names.len());
        writeln!(out, "{label}: {found} of {all} ({:.2}%)", 100.0 * found as f64 / all as f64)?;
    }
    Ok(out.flush()?)
}
