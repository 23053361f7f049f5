//! A report for people: in a sentence, as text for a terminal, and as one HTML page.

mod html;
mod movement;
mod plot;
mod text;

use scoregate_model::{counted, grouped};

pub use self::html::Links;
use crate::{Causes, DiffVerdict, Example, Latency, Placement, Report, Subject};

impl Report {
    fn entrant(&self) -> &'static str {
        if self.of_groups { "group" } else { "player" }
    }

    /// What the counts are of. Over several tables, one player can be in them several times.
    fn unit(&self) -> &'static str {
        if self.table_verdicts.values().sum::<u64>() > 1 { "row" } else { self.entrant() }
    }

    /// Whether there is a true order, by which a side can be wrong about a player's place.
    fn is_judged(&self) -> bool {
        matches!(self.subject, Subject::Layouts | Subject::Sets)
    }

    pub fn sentence(&self) -> String {
        if let Some(movement) = &self.movement {
            return self.sentence_on(movement);
        }
        let players = |count| counted(count, self.unit());
        let (found, layout, against) = (&self.measures, &self.layout, &self.against);
        let all = players(found.players);
        match found.verdict {
            DiffVerdict::Inconclusive => {
                format!("No verdict: {}.", self.reason.as_deref().unwrap_or("the diff did not finish"))
            }
            DiffVerdict::Identical if found.wrong.live > 0 => format!(
                "{layout} and {against} rank all {all} alike, but both have {} out of the true order.",
                players(found.wrong.live)
            ),
            DiffVerdict::Identical => format!("{layout} and {against} rank all {all} alike."),
            DiffVerdict::Diverged if found.rank_changed == 0 => {
                format!(
                    "{layout} and {against} keep the players that they share in the same places, and still differ.{}",
                    self.blame()
                )
            }
            DiffVerdict::Diverged => {
                format!(
                    "Going from {against} to {layout} would change the rank of {} of {all}.{}",
                    grouped(found.rank_changed),
                    self.blame()
                )
            }
        }
    }

    /// The verdict in a word. That players move is what a ranking is changed for.
    pub fn outcome(&self) -> String {
        let is_meant = self.movement.is_some() && self.measures.causes.candidate.is_empty();
        match self.measures.verdict {
            DiffVerdict::Diverged if is_meant => "differs".into(),
            verdict => verdict.to_string(),
        }
    }

    fn title(&self) -> String {
        let pair = format!("{} against {}", self.layout, self.against);
        if self.subject == Subject::Boards { pair } else { format!("{}: {pair}", self.board) }
    }

    /// What only some diffs have to say.
    fn remarks(&self) -> Vec<String> {
        let twice = self
            .duplicates
            .iter()
            .map(|found| format!("{} is in more than one set: {}.", found.player, found.keys.join(", ")));
        let unstable = (self.unstable > 0)
            .then(|| format!("Left out as unstable: {}.", counted(self.unstable, "player")));
        let diverged = self.table_verdicts.get(&DiffVerdict::Diverged).copied().unwrap_or(0);
        let tables = Some(self.table_verdicts.values().sum()).filter(|&all| all > 1).map(|all| {
            format!(
                "{} of {} {}. A {} can have a row in each.",
                grouped(diverged),
                counted(all, "table"),
                if self.movement.is_some() { "would change" } else { "diverged" },
                self.entrant()
            )
        });
        let of_rankings = self.movement.iter().flat_map(|movement| self.remarks_on(movement));
        tables.into_iter().chain(of_rankings).chain(unstable).chain(twice).collect()
    }

    fn blame(&self) -> String {
        let sides = [&self.against, &self.layout].into_iter().zip(self.measures.causes.each());
        let faults = sides.filter(|(_, causes)| !causes.is_empty()).map(|(name, causes)| {
            format!(
                "{name} is wrong about {} ({})",
                counted(causes.values().sum::<u64>(), self.unit()),
                listed(causes)
            )
        });
        let faults = faults.collect::<Vec<_>>().join(", and ");
        if faults.is_empty() { faults } else { format!(" The fault: {faults}.") }
    }

    /// (what, its value), for each measure of the two orders.
    fn figures(&self) -> Vec<(String, String)> {
        let found = &self.measures;
        let mut top: Vec<_> = found.top.iter().collect();
        top.sort_by_key(|(size, _)| size.len());
        let top = top.into_iter().map(|(size, count)| (format!("Leave the top {size}"), grouped(*count)));
        let rest = [
            ("Ranks changed", grouped(found.rank_changed)),
            ("Fewest who must move", grouped(found.moved)),
            ("Largest shift", grouped(found.max_shift)),
            ("Kendall's tau", format!("{:.7}", (found.kendall_tau * 1e7).floor() / 1e7)),
            ("Rank-biased overlap", format!("{:.4}", (found.rbo * 1e4).floor() / 1e4)),
        ];
        top.chain(rest.map(|(what, value)| (what.into(), value))).collect()
    }

    /// [what, on the live side, on the candidate's].
    fn side_by_side(&self) -> Vec<[String; 3]> {
        let row = |what: &str, values: crate::Sides<String>| [what.into(), values.live, values.candidate];
        let mut rows = vec![
            row("Settings", self.settings.clone()),
            row(
                &format!("Wrong {}s", self.unit()),
                self.measures.causes.map(|causes| grouped(causes.values().sum::<u64>())),
            ),
            row("Causes", self.measures.causes.map(listed)),
            row("Stored out of the true order", self.measures.wrong.map(|wrong| grouped(*wrong))),
            row(
                "Ranks served wrong",
                self.measures.served.map(|served| match served.wrong {
                    _ if served.asked == 0 => NOTHING.into(),
                    0 => format!("0 of {} read", grouped(served.asked)),
                    wrong => format!(
                        "{} of {} read, by {:.1} on average and {} at most",
                        grouped(wrong),
                        grouped(served.asked),
                        served.total_error as f64 / wrong as f64,
                        grouped(served.max_error)
                    ),
                }),
            ),
            row(
                "Memory",
                self.cost.map(|cost| {
                    cost.as_ref().and_then(|cost| cost.memory_bytes).map_or(NOTHING.into(), size)
                }),
            ),
        ];
        for kind in ["rank", "top", "around"] {
            let shown = |latency: &Latency| {
                format!("{:.2} / {:.2} ms", latency.p50_us as f64 / 1e3, latency.p99_us as f64 / 1e3)
            };
            let latencies = self.cost.map(|cost| {
                cost.as_ref().and_then(|cost| cost.latency.get(kind)).map_or(NOTHING.into(), shown)
            });
            rows.push(row(&format!("Read of {kind}, p50 / p99"), latencies));
        }
        rows.truncate(if self.is_judged() { usize::MAX } else { 1 });
        rows.retain(|[_, live, candidate]| live != NOTHING || candidate != NOTHING);
        rows
    }
}

const NOTHING: &str = "–";

/// Empty for the all-time table of everybody.
fn table_name(table: &scoregate_model::TableKey) -> String {
    let period = table.period().map(|start| format!("from {start}"));
    Vec::from_iter(period.into_iter().chain(table.segment_values())).join(", ")
}

fn size(bytes: u64) -> String {
    if bytes < 1_000_000 {
        format!("{:.1} kB", bytes as f64 / 1e3)
    } else {
        format!("{:.1} MB", bytes as f64 / 1e6)
    }
}

fn listed(causes: &Causes) -> String {
    let each: Vec<_> = causes.iter().map(|(cause, count)| format!("{cause} {}", grouped(*count))).collect();
    if each.is_empty() { NOTHING.into() } else { each.join(", ") }
}

impl Placement {
    fn shown_rank(&self) -> String {
        let rank = self.rank.map_or(NOTHING.into(), grouped);
        self.served_rank.map_or(rank.clone(), |served| format!("{rank} (served {})", grouped(served)))
    }

    fn shown_score(&self) -> String {
        let values: Vec<_> = self.score.iter().chain(&self.then).map(|value| grouped(*value)).collect();
        if values.is_empty() { NOTHING.into() } else { values.join(" / ") }
    }
}

impl Example {
    /// Each side that is wrong about this player, with its cause.
    fn faults<'a>(&'a self, report: &'a Report) -> impl Iterator<Item = (&'a String, crate::Cause)> {
        [&report.against, &report.layout]
            .into_iter()
            .zip(self.sides.each())
            .filter_map(|(name, side)| Some((name, side.cause?)))
    }
}
