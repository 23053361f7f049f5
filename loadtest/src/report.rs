//! What a run found, as text, JSON and a plot.

use std::path::Path;

use anyhow::Result;
use hdrhistogram::Histogram;
use plotters::prelude::*;
use serde_json::{Map, Value, json};

use crate::drive::Measured;

const QUANTILES: [(&str, f64); 4] = [("p50_ms", 0.5), ("p99_ms", 0.99), ("p999_ms", 0.999), ("max_ms", 1.0)];

fn millis(micros: &Histogram<u64>, quantile: f64) -> f64 {
    micros.value_at_quantile(quantile) as f64 / 1e3
}

fn per_second(count: u64, seconds: f64) -> u64 {
    (count as f64 / seconds).round() as u64
}

pub(crate) fn json(measured: &Measured, seconds: f64) -> Value {
    let kinds = measured.micros.iter().map(|(kind, micros)| {
        let mut found = json!({ "per_second": per_second(micros.len(), seconds) });
        QUANTILES.iter().for_each(|(name, quantile)| found[name] = millis(micros, *quantile).into());
        (kind.name(), found)
    });
    let [accepted, held, rejected] = measured.verdicts;
    json!({
        "seconds": seconds,
        "results_per_second": per_second(accepted + held + rejected, seconds),
        "results": { "accepted": accepted, "held": held, "rejected": rejected },
        "requests": kinds.collect::<Map<_, _>>(),
        "shed": measured.shed,
        "unsent": measured.unsent,
        "players_checked": measured.players_checked,
    })
}

pub(crate) fn text(measured: &Measured, seconds: f64) -> String {
    let mut lines = vec!["Request   A second    p50 ms    p99 ms  p99.9 ms    max ms".to_owned()];
    for (kind, micros) in &measured.micros {
        let latencies = QUANTILES.map(|(_, quantile)| format!("{:10.2}", millis(micros, quantile))).concat();
        lines.push(format!("{:8}{:10}{latencies}", kind.name(), per_second(micros.len(), seconds)));
    }
    let Measured { verdicts: [accepted, held, rejected], shed, unsent, players_checked, .. } = measured;
    let rate = per_second(accepted + held + rejected, seconds);
    lines.push(format!("\n{rate} results a second: {accepted} accepted, {held} held, {rejected} rejected."));
    if shed + unsent > 0 {
        lines.push(format!(
            "The rate was not kept up: {shed} requests were shed, and {unsent} found no free connection."
        ));
    }
    if *players_checked > 0 {
        lines.push(format!("The board agrees with the receipts for all {players_checked} players checked."));
    }
    lines.join("\n")
}

/// The horizontal axis counts nines, so that the tail gets the room.
pub(crate) fn plot(measured: &Measured, path: &Path) -> Result<()> {
    const NINES: f64 = 4.0;
    let quantile = |nines: f64| 1.0 - 10f64.powf(-nines);
    let highest = measured.micros.values().map(|micros| millis(micros, quantile(NINES))).fold(1.0, f64::max);
    let area = SVGBackend::new(path, (860, 480)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .margin(24)
        .x_label_area_size(44)
        .y_label_area_size(64)
        .build_cartesian_2d(0.0..NINES, 0.0..highest * 1.05)?;
    let percentile =
        |nines: &f64| format!("{:.*}%", (*nines as usize).saturating_sub(2), 100.0 * quantile(*nines));
    chart
        .configure_mesh()
        .x_labels(5)
        .x_label_formatter(&percentile)
        .max_light_lines(0)
        .label_style(("sans-serif", 16))
        .x_desc("Percentile")
        .y_desc("Latency, ms")
        .draw()?;
    for ((kind, micros), colour) in
        measured.micros.iter().zip([BLUE, RED, RGBColor(0, 130, 60), MAGENTA, BLACK])
    {
        let points = (0..=200)
            .map(|step| NINES * f64::from(step) / 200.0)
            .map(|nines| (nines, millis(micros, quantile(nines))));
        let line = chart.draw_series(LineSeries::new(points, colour.stroke_width(2)))?;
        line.label(kind.name())
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(2)));
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperLeft)
        .label_font(("sans-serif", 16))
        .draw()?;
    Ok(area.present()?)
}
