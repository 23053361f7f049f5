//! The charts, each drawn as SVG on the server.

mod evidence;
mod ring;
mod scores;

use std::ops::Range;

use maud::{Markup, PreEscaped, html};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use scoregate_model::Millis;

pub(crate) use self::evidence::of_evidence;
pub(crate) use self::ring::of_ring;
pub(crate) use self::scores::{of_case, of_stats, peak};
use super::parts::card;

/// Mid-tones, which read on a light page and a dark one. The style sheet's legend has the same.
const INK: RGBColor = RGBColor(125, 133, 146);
const USUAL: RGBColor = RGBColor(59, 130, 246);
const FOUND: RGBColor = RGBColor(234, 120, 12);
const LIMIT: RGBColor = RGBColor(229, 72, 77);

type Canvas<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
/// Its extent, and how a value on it is written.
type Axis<'a> = (Range<f64>, &'a dyn Fn(&f64) -> String);

/// No text of a player's goes in, so it needs no escaping.
fn svg(x: Axis<'_>, y: Axis<'_>, draw: impl FnOnce(&mut Canvas<'_, '_>) -> Option<()>) -> Option<String> {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (640, 200)).into_drawing_area();
    let mut builder = ChartBuilder::on(&area);
    let margins = builder.margin(8).margin_right(36).x_label_area_size(24).y_label_area_size(84);
    let mut chart = margins.build_cartesian_2d(x.0, y.0).ok()?;
    chart
        .configure_mesh()
        .disable_x_mesh()
        .x_labels(5)
        .y_labels(5)
        .x_label_formatter(x.1)
        .y_label_formatter(y.1)
        .label_style(("sans-serif", 17).into_font().color(&INK))
        .axis_style(INK.mix(0.5))
        .bold_line_style(INK.mix(0.15))
        .light_line_style(TRANSPARENT)
        .draw()
        .ok()?;
    draw(&mut chart)?;
    area.present().ok()?;
    drop((chart, area));
    Some(svg)
}

fn figure(title: &str, svg: Option<String>, description: &str, legend: Markup) -> Markup {
    html! { @if let Some(svg) = svg { (card(title, html! {
        div.plot role="img" aria-label=(description) { (PreEscaped(svg)) }
        p.legend { (legend) }
    })) } }
}

/// Writes an instant as finely as suits a chart of so many milliseconds.
fn time_label(extent: f64) -> impl Fn(&f64) -> String {
    let digits = match extent {
        ..3_600_000.0 => 11..19,
        ..7_776_000_000.0 => 5..16,
        _ => 0..10,
    };
    move |at| Millis(*at as i64).to_string().get(digits.clone()).unwrap_or_default().replace('T', " ")
}

/// The least and the greatest, with some room on either side.
fn extent(values: impl Iterator<Item = f64> + Clone, room_min: f64) -> Option<Range<f64>> {
    let (low, high) = (values.clone().reduce(f64::min)?, values.reduce(f64::max)?);
    let room = ((high - low) * 0.04).max(room_min);
    Some(low - room..high + room)
}

/// A square for a result that has a finding, and a dot for another.
fn mark(chart: &mut Canvas<'_, '_>, point: (f64, f64), is_found: bool) -> Option<()> {
    let at = EmptyElement::at(point);
    let drawn = if is_found {
        chart.draw_series([at + Rectangle::new([(-3, -3), (3, 3)], FOUND.filled())])
    } else {
        chart.draw_series([at + Circle::new((0, 0), 3, USUAL.mix(0.8).filled())])
    };
    drawn.ok().map(drop)
}
