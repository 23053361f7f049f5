//! `scoregate audit`.

use anyhow::Result;
use scoregate_engine::Audit;
use scoregate_engine::shadow::DiffVerdict;
use scoregate_model::grouped;
use serde_json::json;

use crate::output::{Outcome, say, say_json, table};
use crate::remote::Remote;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Whose layouts to check [default: every board's]
    board: Option<String>,
    /// Rewrite wrong rows and rebuild damaged layouts
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    remote: Remote,
}

pub(crate) async fn run(Args { board, repair, remote }: Args) -> Result<Outcome> {
    let audit: Audit =
        remote.client().await?.act(&["audits"], &json!({ "board": board, "repair": repair })).await?;
    if remote.json {
        return say_json(&audit).map(|()| audit.verdict.into());
    }
    let names = |players: &[scoregate_model::Player]| {
        players.iter().take(5).map(ToString::to_string).collect::<Vec<_>>().join(", ")
    };
    let of_ledger = if audit.ledger_wrong > 0 { DiffVerdict::Diverged } else { DiffVerdict::Identical };
    let ledger = [
        "the ledger's tables".into(),
        of_ledger.to_string(),
        grouped(audit.players),
        grouped(audit.ledger_wrong),
        String::new(),
        names(&audit.ledger_examples),
    ];
    let layouts = audit.layouts.iter().map(|found| {
        let causes: Vec<_> = found.causes.iter().map(|(cause, count)| format!("{cause} {count}")).collect();
        let detail = if causes.is_empty() {
            String::new()
        } else {
            format!("{} ({})", names(&found.examples), causes.join(", "))
        };
        [
            match &found.ranking {
                Some(ranking) => format!("{}: {} of the ranking {ranking}", found.board, found.layout),
                None => {
                    format!("{}: {}{}", found.board, found.layout, if found.live { " (live)" } else { "" })
                }
            },
            match (found.verdict, found.wrong, found.rebuilt) {
                (DiffVerdict::Identical, 1.., _) => "undamaged, but misorders".into(),
                (verdict, _, true) => format!("{verdict}, rebuilt"),
                (verdict, _, false) => verdict.to_string(),
            },
            grouped(found.players),
            grouped(found.wrong),
            grouped(found.top_100_churn),
            found.reason.clone().unwrap_or(detail),
        ]
    });
    say(format!("Audit against the log: {}\n", audit.verdict))?;
    say(table(
        ["Checked", "Verdict", "Players", "Wrong", "Top-100 churn", "For example"],
        [ledger].into_iter().chain(layouts),
    ))?;
    if audit.repaired {
        say("\nThe damage has been repaired. Audit again to see that nothing is left.")?;
    }
    Ok(audit.verdict.into())
}
