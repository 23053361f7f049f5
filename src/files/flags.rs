//! What the user says about their file.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use jiff::tz::TimeZone;
use scoregate_model::{did_you_mean, quoted};

use super::error::FileError;
use super::numbers::Decimal;
use super::times::DateForm;
use crate::setup::named;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Reading the file")]
pub(crate) struct ReadingArgs {
    /// Take a field, stat, tags.NAME or links.KIND from a column or key of another name
    #[arg(long, value_name = "FIELD=COLUMN", value_parser = pair::<String>)]
    pub(super) column: Vec<(String, String)>,
    /// The first row is a result, and the columns are named 1, 2 and so on
    #[arg(long)]
    pub(super) no_header: bool,
    /// Give every row this value
    #[arg(long, value_name = "FIELD=VALUE", value_parser = pair::<String>)]
    pub(super) set: Vec<(String, String)>,
    /// Multiply a stat, to make decimal scores whole. A time such as 1:27.452 counts as seconds
    #[arg(long, value_name = "STAT=1000", value_parser = pair::<NonZeroU32>)]
    pub(super) scale: Vec<(String, NonZeroU32)>,
    /// The zone of times that have no offset [default: UTC, unless a board's periods are in another]
    #[arg(long, value_name = "Asia/Seoul", value_parser = |name: &str| TimeZone::get(name))]
    pub(super) zone: Option<TimeZone>,
    /// How to read a date such as 03/04/2026 or 46115
    #[arg(long, value_name = "dmy|mdy|ymd|serial|unix", value_parser = named::<DateForm>)]
    pub(super) dates: Option<DateForm>,
    /// The decimal mark, for a number such as 1,200
    #[arg(long, value_name = "point|comma", value_parser = named::<Decimal>)]
    pub(super) decimal: Option<Decimal>,
    /// With no id column: name the file, so that its rows count apart from identical rows of others
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(crate) source: Option<String>,
    /// With no id or at column: the file was read before, so rows that the ledger has are the same results
    #[arg(long, conflicts_with = "source")]
    pub(crate) again: bool,
    /// Its rows are being played now, so one may leave its time out.
    #[arg(skip)]
    pub(crate) is_live: bool,
}

impl ReadingArgs {
    /// What each stat is multiplied by.
    pub(crate) fn scales(&self, stats: &BTreeSet<String>) -> Result<BTreeMap<String, i64>, FileError> {
        let (mut scales, flag) = (BTreeMap::new(), "--scale");
        for (stat, scale) in &self.scale {
            if !stats.contains(stat) {
                let hint = did_you_mean(stat, stats);
                return Err(FileError::UnknownName { flag, name: quoted(stat), wanted: "a stat", hint });
            } else if scales.insert(stat.clone(), scale.get().into()).is_some() {
                return Err(FileError::GivenTwice { flag, name: quoted(stat) });
            }
        }
        Ok(scales)
    }
}

pub(crate) fn pair<T: std::str::FromStr<Err: std::fmt::Display>>(text: &str) -> Result<(String, T), String> {
    let (name, value) = text.split_once('=').ok_or("must be NAME=VALUE")?;
    Ok((name.into(), value.parse().map_err(|error: T::Err| error.to_string())?))
}
