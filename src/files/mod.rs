//! Opens a user's file of results, for `replay` and `import`.

mod columns;
mod numbers;
mod rows;
mod times;

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::tz::TimeZone;

use self::numbers::Decimal;
use self::rows::Reading;
pub(crate) use self::rows::Rows;
use self::times::DateOrder;
use crate::setup::named;

#[derive(clap::Args)]
#[command(next_help_heading = "Reading the file")]
pub(crate) struct ReadingArgs {
    /// Take a field, stat or tags.NAME from a column of another name
    #[arg(long, value_name = "FIELD=COLUMN", value_parser = pair::<String>)]
    column: Vec<(String, String)>,
    /// Give every row this value
    #[arg(long, value_name = "FIELD=VALUE", value_parser = pair::<String>)]
    set: Vec<(String, String)>,
    /// Multiply a stat, to make decimal scores whole
    #[arg(long, value_name = "STAT=1000", value_parser = pair::<std::num::NonZeroU32>)]
    scale: Vec<(String, std::num::NonZeroU32)>,
    /// The zone of times that have no offset [default: UTC]
    #[arg(long, value_name = "Asia/Seoul", value_parser = |name: &str| TimeZone::get(name))]
    zone: Option<TimeZone>,
    /// How to read a date such as 03/04/2026
    #[arg(long, value_name = "dmy|mdy|ymd", value_parser = named::<DateOrder>)]
    dates: Option<DateOrder>,
    /// The decimal mark, for a number such as 1,200
    #[arg(long, value_name = "point|comma", value_parser = named::<Decimal>)]
    decimal: Option<Decimal>,
}

pub(crate) fn pair<T: std::str::FromStr<Err: std::fmt::Display>>(text: &str) -> Result<(String, T), String> {
    let (name, value) = text.split_once('=').ok_or("must be NAME=VALUE")?;
    Ok((name.into(), value.parse().map_err(|error: T::Err| error.to_string())?))
}

impl ReadingArgs {
    /// The bar moves as the rows are read.
    pub(crate) fn open(
        self,
        file: &Path,
        stats: &BTreeSet<String>,
        doing: &str,
    ) -> Result<(Rows, ProgressBar)> {
        let (bytes, bar, template): (Box<dyn Read + Send>, _, _) = if file == Path::new("-") {
            (Box::new(std::io::stdin()), ProgressBar::no_length(), "{msg} {spinner} {bytes}")
        } else {
            let opened =
                std::fs::File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
            let bar = ProgressBar::new(opened.metadata()?.len());
            (Box::new(opened), bar, "{msg} {wide_bar} {percent}% of {total_bytes}, {eta} left")
        };
        let bar = bar.with_style(ProgressStyle::with_template(template)?).with_message(doing.to_owned());
        let Self { column, set, scale, zone, dates, decimal } = self;
        let scales = scale.into_iter().map(|(stat, scale)| (stat, scale.get().into())).collect();
        let reading = Reading { columns: column, constants: set, scales, zone, dates, decimal };
        let rows =
            Rows::open(bar.wrap_read(bytes), stats, reading).with_context(|| file.display().to_string())?;
        rows.notices().iter().for_each(|notice| bar.suspend(|| eprintln!("note: {notice}")));
        Ok((rows, bar))
    }
}
