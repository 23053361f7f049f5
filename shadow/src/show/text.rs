//! A report for a terminal.

use std::fmt;

use comfy_table::{Table, presets};
use scoregate_model::printable;

use crate::{DiffVerdict, Report, Subject};

const EXAMPLES_SHOWN: usize = 10;

fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    table.trim_fmt()
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", printable(&self.title()), self.measures.verdict)?;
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
        if self.examples.is_empty() {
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
