//! How many players of each planted kind get a finding.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use scoregate_client::Client;
use scoregate_loadtest::Traffic;

pub(crate) async fn measure(client: &Client, copies: usize) -> Result<()> {
    let mut traffic = Traffic::new(1);
    let (results, mut caught) = (traffic.history(jiff::Timestamp::now(), copies), BTreeSet::new());
    for (result, outcome) in results.iter().zip(client.submit_all(&results).await?) {
        if !outcome?.findings.is_empty() {
            caught.extend(result["player"].as_str());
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
