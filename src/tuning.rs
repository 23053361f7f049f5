//! `scoregate backtest` and `scoregate suggest`.

use std::path::PathBuf;

use anyhow::Result;
use scoregate_engine::{Backtest, Suggestions};
use scoregate_model::{Player, grouped, printable};
use serde_json::json;

use crate::config::{Config, DEFAULT_FILE};
use crate::output::{Outcome, say, say_json, table};
use crate::remote::Remote;

const NAMES_SHOWN: usize = 8;

#[derive(clap::Args)]
pub(crate) struct BacktestArgs {
    /// The configuration whose rules are to be tried
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_FILE)]
    config: PathBuf,
    /// Try every rule on the whole log, and not only those that differ from the ones in force
    #[arg(long)]
    retroactive: bool,
    /// Put the new findings into cases. Their results go on counting until those are decided
    #[arg(long)]
    open_cases: bool,
    #[command(flatten)]
    remote: Remote,
}

pub(crate) async fn backtest(
    BacktestArgs { config, retroactive, open_cases, remote }: BacktestArgs,
) -> Result<Outcome> {
    let config = Config::read(&config)?;
    let (game, definition) = config.game(remote.game.as_deref())?;
    let asked = json!({ "definition": definition, "retroactive": retroactive, "open_cases": open_cases });
    let found = remote.client_of(game)?.act(&["backtests"], &asked).await;
    let found: Backtest = found.map_err(|error| crate::apply::in_the_file(error, &config, game))?;
    if remote.json {
        say_json(&found)?
    } else {
        print_backtest(&found)?
    }
    Ok(Outcome::Same)
}

fn print_backtest(found: &Backtest) -> Result<()> {
    let [changed, results, findings] = [found.changed, found.results, found.findings_changed].map(grouped);
    say(format!(
        "Of {results} results, {changed} would get another verdict, and {findings} other findings."
    ))?;
    if found.erased > 0 {
        say(format!("{} results of erased players are left out.", grouped(found.erased)))?;
    }
    found
        .verdicts
        .iter()
        .try_for_each(|shift| say(format!("  {} to {}: {}", shift.from, shift.to, grouped(shift.results))))?;
    let rules = found.rules.iter().map(|(rule, fired)| {
        [
            rule.clone(),
            grouped(fired.before),
            grouped(fired.after),
            grouped(fired.players),
            grouped(fired.unjudged),
        ]
    });
    say(format!("\n{}", table(["Rule", "Fired", "Would fire", "On players", "Could not judge"], rules)))?;

    crate::scan::print_silences(&found.silent)?;

    let (cases, agreed) = (found.cases, found.decisions);
    say(format!(
        "\nCases a day: {:.1}, where there were {:.1}. That is {} over {} day(s), and {} on the busiest.",
        cases.a_day_after,
        cases.a_day_before,
        grouped(cases.after),
        grouped(cases.days),
        grouped(cases.busiest_day_after)
    ))?;
    say(format!(
        "Of the cases that were voided or banned, it would catch {} and miss {}.",
        agreed.upheld_and_caught, agreed.upheld_and_missed
    ))?;
    say(format!(
        "Of those that were approved, it would raise {} again and spare {}.",
        agreed.approved_and_caught, agreed.approved_and_spared
    ))?;
    for (board, change) in &found.top_100 {
        say(format!("\nTop 100 of {board}: {} would leave{}", change.leave.len(), named(&change.leave)))?;
        say(format!("  and {} would enter{}", change.enter.len(), named(&change.enter)))?;
    }
    if !found.examples.is_empty() {
        let rows = found.examples.iter().take(NAMES_SHOWN).map(|example| {
            let why: Vec<_> = example.findings.iter().map(|finding| finding.message.as_str()).collect();
            let player = example.player.as_ref().map(Player::to_string).unwrap_or_default();
            [example.id.to_string(), player, format!("{} to {}", example.from, example.to), why.join("; ")]
        });
        say(format!("\n{}", table(["Result", "Player", "Verdict", "Why"], rows)))?;
    }
    let new = format!(
        "{} result(s) of {} player(s)",
        grouped(found.referable_results),
        grouped(found.referable_players)
    );
    match found.referred {
        Some(_) => say(format!("\n{new} are now in cases.")),
        None if found.referable_results > 0 => {
            say(format!("\nNothing was changed. --open-cases would put {new} into cases."))
        }
        None => say("\nNothing was changed."),
    }
}

fn named(players: &[(u64, Player)]) -> String {
    let names = players
        .iter()
        .take(NAMES_SHOWN)
        .map(|(rank, player)| format!(" #{rank} {}", printable(player.as_str())));
    let (colon, more) =
        (if players.is_empty() { "" } else { ":" }, if players.len() > NAMES_SHOWN { ", …" } else { "" });
    format!("{colon}{}{more}", names.collect::<Vec<_>>().join(","))
}

#[derive(clap::Args)]
pub(crate) struct SuggestArgs {
    /// From here the search for a cap climbs the results, and that for a rate players' busiest spans
    #[arg(long, default_value_t = 99.9)]
    percentile: f64,
    #[command(flatten)]
    remote: Remote,
}

/// Prints TOML that can be appended to a configuration.
pub(crate) async fn suggest(SuggestArgs { percentile, remote }: SuggestArgs) -> Result<Outcome> {
    let client = remote.client().await?;
    let found: Suggestions = client.act(&["suggestions"], &json!({ "percentile": percentile })).await?;
    if remote.json {
        return say_json(&found).map(|()| Outcome::Same);
    }
    anyhow::ensure!(found.results > 0, "the log has no counted results to learn from");
    let share = |players: u64| {
        format!(
            "{} of {} players ({:.2}%)",
            grouped(players),
            grouped(found.players),
            100.0 * players as f64 / found.players as f64
        )
    };
    say(format!(
        "\n# From {} results. Together the caps and rates would touch {}.",
        grouped(found.results),
        share(found.players_touched)
    ))?;
    say(
        "# They lie well clear of the best real players, and only hold. The detectors learn their own limits.",
    )?;
    for rule in &found.rules {
        let tops: String = rule
            .top_100
            .iter()
            .map(|(board, count)| format!(", {count} of the top 100 of {board}"))
            .collect();
        let about = match rule.rule["kind"].as_str() {
            Some("cap" | "rate") => format!("Touches {}{tops}.", share(rule.players)),
            _ => "A detector. `scoregate backtest` shows whom it would suspect.".into(),
        };
        let lines = format!(
            "[games.{}.rules.{}]\n{}",
            client.game(),
            rule.name,
            toml::to_string(&rule.rule)?.trim_end()
        );
        say(if rule.name_is_taken {
            format!(
                "\n# {about} The game has a rule of this name already.\n# {}",
                lines.replace('\n', "\n# ")
            )
        } else {
            format!("\n# {about}\n{lines}")
        })?;
    }
    Ok(Outcome::Same)
}
