//! Every way in which the engine can refuse or fail.

use std::sync::Arc;

use scoregate_ledger::LedgerError;
use scoregate_model::{CaseId, CaseStatus, DefinitionError, InvalidField, ResultId, did_you_mean, quoted};

pub(crate) type Result<T, E = EngineError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum EngineError {
    #[error("there is no {kind} {name}{hint}")]
    Unknown { kind: Kind, name: String, hint: String },
    #[error(transparent)]
    Invalid(#[from] InvalidField),
    #[error(transparent)]
    Definition(#[from] DefinitionError),
    #[error("the id {} was already used for a result with another {field}", quoted(id.as_str()))]
    Conflict { id: ResultId, field: String },
    #[error("not recorded, because another result of this atomic batch was refused")]
    BatchAborted,
    #[error("case {case} is now at version {version}; read it again before deciding")]
    StaleCase { case: CaseId, version: i64 },
    #[error("ring {ring} is now at version {version}; read it again before deciding")]
    StaleRing { ring: scoregate_model::RingId, version: i64 },
    #[error("the detectors have yet to judge the log through entry {0}; send this again shortly")]
    DetectorsBehind(scoregate_model::Seq),
    #[error("case {case} is already {}", status.name())]
    CaseClosed { case: CaseId, status: CaseStatus },
    #[error("case {case} is claimed by {} until {}", claim.by, claim.until)]
    Claimed { case: CaseId, claim: scoregate_model::Claim },
    #[error("the open {0} could change the table; decide them, or finalize with despite_cases")]
    OpenCases(scoregate_model::OpenCases),
    #[error("the player {} has no bucket on this board in this period", quoted(.0.as_str()))]
    Unplaced(scoregate_model::Player),
    #[error("the player has been erased")]
    Erased,
    /// A decision that the state of a result or a total does not allow.
    #[error("{0}")]
    Refused(String),
    #[error("{reason}")]
    GateShut { reason: String, report: Option<Arc<scoregate_shadow::Report>> },
    #[error("too much is waiting to be done; send this again shortly")]
    Overloaded,
    /// The writer hands back the requests that have these results, to come again with their players' logs.
    #[error("some players' pasts have yet to be read; send this again shortly")]
    LongCareers(Arc<foldhash::HashMap<ResultId, scoregate_model::PlayerNumber>>),
    #[error("the gateway is shutting down")]
    Stopping,
    #[error("the game's writer is being restarted; sending this again is safe")]
    Interrupted,
    #[error("board {board} cannot be read just now: {reason}")]
    BoardUnavailable { board: String, reason: String },
    /// A write that fails this way may or may not have been committed.
    #[error(transparent)]
    Ledger(Arc<LedgerError>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Key,
    Game,
    Board,
    Layout,
    Ranking,
    Player,
    Result,
    Match,
    Case,
    Ring,
    Decision,
    Report,
    Job,
    Period,
    Settlement,
    Revision,
    Snapshot,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl EngineError {
    /// Whether a case could not be decided as it was seen.
    pub(crate) fn is_about_a_case(&self) -> bool {
        matches!(self, Self::StaleCase { .. } | Self::CaseClosed { .. } | Self::Claimed { .. })
    }

    pub fn unknown(kind: Kind, name: impl ToString) -> Self {
        Self::unknown_among(kind, &name.to_string(), [""; 0])
    }

    pub(crate) fn unknown_among<T: AsRef<str>>(
        kind: Kind,
        name: &str,
        valid: impl IntoIterator<Item = T>,
    ) -> Self {
        Self::Unknown { kind, name: quoted(name), hint: did_you_mean(name, valid) }
    }
}

impl From<LedgerError> for EngineError {
    fn from(error: LedgerError) -> Self {
        Self::Ledger(Arc::new(error))
    }
}
