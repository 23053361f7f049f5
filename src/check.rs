//! `scoregate check`: what a configuration means, and where it would not do what it seems to.

use anyhow::Result;
use scoregate_engine::{PackedSpan, wall_time};
use scoregate_model::{Action, Board, Bounds, Catalog, Check, Encoding, Mode, Operator, Packing, grouped};

use crate::config::{Checked, Source};
use crate::output::{Outcome, say};

pub(crate) fn run(source: &Source) -> Result<Outcome> {
    let Checked { config, address, keys, .. } = source.load()?;
    if keys.is_empty() {
        config.check_open(address)?;
    }
    for (name, definition) in &config.games {
        let catalog = Catalog::of(definition)?;
        say(format!("game {name}: {} board(s), {} rule(s)", catalog.boards.len(), catalog.rules.len()))?;
        for board in catalog.boards.values() {
            say(format!("  board {}: {}", board.name, board.meaning()))?;
            for own in catalog.rankings(board).filter(|own| !own.is_live()) {
                say(format!("    ranking {} (shadow): {}", own.ranking_name, own.meaning()))?;
            }
            for layout in board.layouts.values() {
                let role = if layout.id == board.live().id { "starts live" } else { "shadow" };
                say(format!("    layout {} ({role}): {layout}", layout.name))?;
                let Encoding::Packed(packing) = layout.encoding else { continue };
                packed_notes(&catalog, board, packing)
                    .into_iter()
                    .try_for_each(|note| say(format!("      {note}")))?;
            }
        }
    }
    let of_keys = config.keys.iter().map(|(name, key)| ("key", name, &key.games));
    let of_webhooks = config.webhooks.iter().map(|(name, webhook)| ("webhook", name, &webhook.games));
    for (kind, name, games) in of_keys.chain(of_webhooks) {
        for game in games.iter().flatten().filter(|game| !config.games.contains_key(*game)) {
            say(format!(
                "warning: the {kind} {name} names the game {game:?}, which this file does not define"
            ))?;
        }
    }
    say(format!("{} is valid", config.path.display()))?;
    Ok(Outcome::Same)
}

fn packed_notes(catalog: &Catalog, board: &Board, packing: Packing) -> Vec<String> {
    let now = wall_time();
    let span = PackedSpan::of(packing, now);
    let (score_max, stat) = (grouped(span.score_max), &board.ranking.score.to_string());
    let times = if span.earliest.0 > 0 {
        format!("from {} to {}", span.earliest, packing.until)
    } else {
        format!("up to {}", packing.until)
    };
    let mut notes =
        vec![format!("exact to {} for scores within ±{score_max}, achieved {times}", packing.tick)];
    if !(span.earliest..=packing.until).contains(&now) {
        notes.push("warning: the present is outside that span, so time can spill into the score".into());
    }
    match (board.ranking.operator, highest_allowed(catalog, stat)) {
        (_, Some(cap)) if cap > span.score_max => notes
            .push(format!("warning: the cap on {stat} allows {}, which exceeds {score_max}", grouped(cap))),
        (Operator::Sum | Operator::Balance, Some(cap)) if cap > 0 => {
            notes.push(format!(
                "warning: totals have no cap, and {} results at the cap on {stat} exceed {score_max}",
                grouped(span.score_max / cap + 1)
            ));
        }
        (_, Some(_)) => {}
        (_, None) => notes.push(format!("warning: no cap keeps {stat} within {score_max}")),
    }
    notes
}

/// The tightest maximum among the caps that reject every result over it.
fn highest_allowed(catalog: &Catalog, wanted: &str) -> Option<i64> {
    let binding = catalog.rules.iter().filter(|rule| {
        (rule.action, rule.mode) == (Action::Reject, Mode::Enforce) && rule.filter == Default::default()
    });
    let maxima = binding.filter_map(|rule| match &rule.check {
        Check::Cap { stat, bounds } if stat == wanted => bounds.max,
        Check::CapByTag { stat, limits, .. } if stat == wanted => {
            limits.values().map(|bounds: &Bounds| bounds.max).collect::<Option<Vec<_>>>()?.into_iter().max()
        }
        _ => None,
    });
    maxima.min()
}
