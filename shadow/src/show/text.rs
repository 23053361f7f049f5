//! A report for a terminal.

use std::fmt;

use comfy_table::{Table, presets};
use scoregate_model::printable;

use super::movement::{amount, spot};
use crate::{DiffVerdict, Movement, Mover, Report, Subject, ZoneKind};

const EXAMPLES_SHOWN: usize = 10;
const MOVERS_SHOWN: usize = 5;

fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    table.trim_fmt()
}

impl Report {
    fn write_movement(&self, movement: &Movement, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = || [self.against.clone(), self.layout.clone()];
        let mut list = |title: String, movers: &[Mover], all: u64| {
            let shown = if all == 0 { MOVERS_SHOWN } else { EXAMPLES_SHOWN };
            let title = if all > shown as u64 {
                format!("{title}, {shown} of {}", scoregate_model::grouped(all))
            } else {
                title
            };
            let rows = movers.iter().take(shown).map(|mover| {
                let name = [mover.player.to_string()]
                    .into_iter()
                    .chain(mover.table.segment_values())
                    .collect::<Vec<_>>()
                    .join(", ");
                [printable(&name)].into_iter().chain(mover.sides.each().map(spot)).collect()
            });
            let header = [title].into_iter().chain(names()).collect();
            if movers.is_empty() {
                Ok(())
            } else {
                writeln!(f, "\n{}", table([header].into_iter().chain(rows)))
            }
        };
        for zone in movement.zones.iter().filter(|zone| zone.kind != ZoneKind::Tier) {
            list(format!("Enter {}", zone.title()), &zone.enter, zone.entering)?;
            list(format!("Leave {}", zone.title()), &zone.leave, zone.leaving)?;
        }
        list("Largest rises".into(), &movement.rises, 0)?;
        list("Largest falls".into(), &movement.falls, 0)?;
        let tiers: String = movement
            .zones
            .iter()
            .filter(|zone| zone.kind == ZoneKind::Tier)
            .map(|zone| format!("\n{}", zone.sentence()))
            .collect();
        if !tiers.is_empty() {
            writeln!(f, "{tiers}")?;
        }
        // They are all of one player if one was asked about.
        let first = movement.explanations.first().map(|first| &first.player);
        for explanation in movement.explanations.iter().filter(|own| Some(&own.player) == first) {
            writeln!(f, "\n{}: {}", printable(explanation.player.as_str()), explanation.sentence(self))?;
            let rows = explanation.results.iter().map(|share| {
                share
                    .cells()
                    .iter()
                    .map(|cell| printable(cell))
                    .chain(share.gives.each().map(amount))
                    .collect()
            });
            let header = <[String; 3]>::default().into_iter().chain(names()).collect();
            if !explanation.results.is_empty() {
                writeln!(f, "{}", table([header].into_iter().chain(rows)))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", printable(&self.title()), self.outcome())?;
        self.id.iter().try_for_each(|id| write!(f, " (report {id})"))?;
        writeln!(f, "\n{}", self.sentence())?;
        self.remarks().iter().try_for_each(|remark| writeln!(f, "{}", printable(remark)))?;
        if self.measures.verdict == DiffVerdict::Inconclusive {
            return Ok(());
        }
        if self.measures.verdict == DiffVerdict::Diverged {
            writeln!(f, "\n{}", table(self.figures().into_iter().map(|(what, value)| vec![what, value])))?;
        }
        let names = [String::new(), self.against.clone(), self.layout.clone()];
        let sides = [names].into_iter().chain(self.side_by_side());
        writeln!(f, "\n{}", table(sides.map(|row| row.iter().map(|cell| printable(cell)).collect())))?;
        if let Some(movement) = &self.movement {
            return self.write_movement(movement, f);
        } else if self.examples.is_empty() {
            return Ok(());
        }
        let header =
            ["Player", "Score", "True rank", &self.against, &self.layout, "Why"].map(String::from).to_vec();
        if self.subject == Subject::Boards {
            let header = ["Player", &self.against, &self.layout].map(String::from).to_vec();
            let rows = self.examples.iter().take(EXAMPLES_SHOWN).map(|example| {
                let sides = example.sides.map(|side| {
                    side.rank.map_or(super::NOTHING.into(), |_| {
                        format!("#{} with {}", side.shown_rank(), side.shown_score())
                    })
                });
                vec![printable(example.player.as_str()), sides.live, sides.candidate]
            });
            return writeln!(f, "\n{}", table([header].into_iter().chain(rows)));
        }
        let rows = self.examples.iter().take(EXAMPLES_SHOWN).map(|example| {
            let why: Vec<_> = example
                .faults(self)
                .map(|(name, cause)| format!("{name}: {}", cause.explanation()))
                .collect();
            vec![
                printable(example.player.as_str()),
                example.reference.shown_score(),
                example.reference.shown_rank(),
                example.sides.live.shown_rank(),
                example.sides.candidate.shown_rank(),
                why.join("; "),
            ]
        });
        writeln!(f, "\n{}", table([header].into_iter().chain(rows)))
    }
}
