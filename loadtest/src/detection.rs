//! How many players of each planted kind get a finding.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use scoregate_loadtest::Traffic;
use serde_json::{Value, json};

use crate::Client;

pub(crate) async fn measure(client: &mut Client, copies: usize) -> Result<()> {
    let mut traffic = Traffic::new(1);
    let (results, mut caught) = (traffic.history(jiff::Timestamp::now(), copies), BTreeSet::new());
    for batch in results.chunks(2_000) {
        let answer: Value = serde_json::from_slice(
            client.call("POST", "/batches", &json!({ "results": batch }).to_string()).await?,
        )?;
        for (place, result) in batch.iter().enumerate() {
            let receipt = &answer["receipts"][place];
            let findings =
                receipt["findings"].as_array().with_context(|| format!("a result was refused: {receipt}"))?;
            caught.extend(result["player"].as_str().filter(|_| !findings.is_empty()));
        }
    }
    let mut kinds = BTreeMap::<_, (usize, usize)>::new();
    for (plant, player) in &traffic.planted {
        let (found, all) = kinds.entry(plant).or_default();
        (*found, *all) = (*found + usize::from(caught.remove(player.as_str())), *all + 1);
    }
    let ordinary = ("ordinary", (caught.len(), Traffic::HONEST_PLAYERS));
    for (kind, (found, all)) in
        kinds.into_iter().map(|(plant, counts)| (plant.name(), counts)).chain([ordinary])
    {
        println!("{kind}: {found} of {all} ({:.0}%)", 100.0 * found as f64 / all as f64);
    }
    Ok(())
}
