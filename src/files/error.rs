//! What stops a whole file, and what stops one row.

use scoregate_model::InvalidField;

/// Names and text in these are quoted already.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FileError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("the file is empty")]
    Empty,
    #[error("the file is not CSV or JSON text; if it is a workbook or an archive, save or unpack it as CSV")]
    Binary,
    #[error("line {line}: {reason}")]
    Broken { line: u64, reason: String },
    #[error(
        "no header has the column {wanted} (line {line} is {begins}); name the players' column with --column player=NAME or, if there is no header, give --no-header and number the columns: --column player=1"
    )]
    NoHeader { wanted: String, line: u64, begins: String },
    #[error(
        "--column player={0} gives a number, so the file seems to have no header; say so with --no-header, or else give the column's name"
    )]
    NumberedWithHeader(String),
    #[error("nothing gives the player; name their column or key with --column player=COLUMN")]
    NoPlayer,
    #[error("no column is one of the game's stats ({0}); name one with --column STAT=COLUMN or --set STAT=1")]
    NoStat(String),
    #[error(
        "there is no `at` column, so every row would count in the present period; give --column at={0} if that is when it was played, or else --set at=now"
    )]
    UnusedTime(String),
    #[error("there is no column {name}{hint}")]
    NoColumn { name: String, hint: String },
    #[error("more than one column is {0}")]
    RepeatedColumn(String),
    #[error("{flag} {name} is not {wanted}{hint}")]
    UnknownName { flag: &'static str, name: String, wanted: &'static str, hint: String },
    #[error("{flag} gives {name} a second time")]
    GivenTwice { flag: &'static str, name: String },
    #[error("--set {0}")]
    BadConstant(InvalidField),
    #[error("{flag} does not apply, because {because}")]
    IdleFlag { flag: String, because: &'static str },
    #[error("line {line}: {fault}. If the other rows are right as they are, a scale of 1 lets them in")]
    Unscaled { line: u64, fault: InvalidField },
    #[error(
        "line {line}: the ledger has a row just like this one, and with no `id` or `at` it could be the same result or another. If this file was read before, whole or in part, give --again (or the --source that it had); if it holds other results, give it a name of its own with --source NAME"
    )]
    SeenBefore { line: u64 },
}

#[derive(Debug)]
pub(super) enum RowFault {
    Invalid(InvalidField),
    /// Its cure, `--scale`, changes what every other row means.
    Unscaled(InvalidField),
}

impl RowFault {
    pub(super) fn into_field(self) -> InvalidField {
        let (Self::Invalid(fault) | Self::Unscaled(fault)) = self;
        fault
    }
}

impl From<InvalidField> for RowFault {
    fn from(fault: InvalidField) -> Self {
        Self::Invalid(fault)
    }
}
