//! Live rank against candidate rank, as SVG.

use plotters::prelude::*;
use scoregate_model::grouped;

use crate::{Report, TableReport};

/// Mid-tones, which read on a light page and a dark one.
const INK: RGBColor = RGBColor(125, 133, 146);
const IN_PLACE: RGBColor = RGBColor(59, 130, 246);
const SHIFTED: RGBColor = RGBColor(234, 88, 12);

pub(super) fn ranks(report: &Report, table: &TableReport) -> Option<String> {
    let last = table.points.iter().map(|&(live, candidate)| live.max(candidate)).max()?.max(10) as f64;
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (520, 440)).into_drawing_area();
    let axis = || (0.9..last * 1.15).log_scale();
    let mut chart = ChartBuilder::on(&area)
        .margin(12)
        .x_label_area_size(46)
        .y_label_area_size(76)
        .build_cartesian_2d(axis(), axis())
        .ok()?;
    let (font, label) =
        (("sans-serif", 16).into_font().color(&INK), |rank: &f64| grouped(rank.round() as i64));
    chart
        .configure_mesh()
        .x_desc(format!("Rank in {}", report.against))
        .y_desc(format!("Rank in {}", report.layout))
        .x_label_formatter(&label)
        .y_label_formatter(&label)
        .label_style(font.clone())
        .axis_desc_style(font)
        .axis_style(INK)
        .bold_line_style(INK.mix(0.25))
        .light_line_style(TRANSPARENT)
        .draw()
        .ok()?;
    chart.draw_series(LineSeries::new([(1.0, 1.0), (last, last)], INK.mix(0.5))).ok()?;
    for (shifted, colour, radius) in [(false, IN_PLACE, 2), (true, SHIFTED, 3)] {
        let points = table.points.iter().filter(|(live, candidate)| (live != candidate) == shifted);
        chart
            .draw_series(points.map(|&(live, candidate)| {
                Circle::new((live as f64, candidate as f64), radius, colour.filled())
            }))
            .ok()?;
    }
    area.present().ok()?;
    drop((chart, area));
    Some(svg)
}
