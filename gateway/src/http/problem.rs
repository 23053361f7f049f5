//! Errors as RFC 9457 problems. Each `code` is a promise to callers.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use scoregate_engine::{EngineError, Kind};
use scoregate_model::{InvalidField, with_nearest_name};
use serde::Serialize;
use serde_json::{Map, Value};

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(description = "An RFC 9457 problem. `code` is stable, and `detail` is for people.")]
pub struct Problem {
    pub status: u16,
    code: &'static str,
    pub detail: String,
    #[serde(flatten)]
    more: Map<String, Value>,
    #[serde(skip)]
    cause: Option<String>,
}

/// What the log may say of a problem. Its detail can quote a player or a device, so that stays out.
#[derive(Clone)]
pub struct Refusal {
    pub(crate) code: &'static str,
    pub(crate) cause: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, detail: impl Into<String>) -> Self {
        Self { status: status.as_u16(), code, detail: detail.into(), more: Map::new(), cause: None }
    }

    /// `whole` names what was being read, for an error that is about no one field.
    pub fn of_field(error: &serde_path_to_error::Error<impl std::fmt::Display>, whole: &str) -> Self {
        let field = if error.path().iter().len() == 0 { whole.into() } else { error.path().to_string() };
        InvalidField::new(field, with_nearest_name(&error.inner().to_string())).into()
    }

    pub(crate) fn too_large(detail: String) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail)
    }

    pub(crate) fn ledger_unavailable(cause: String) -> Self {
        let detail = "the ledger is unavailable; sending this again is safe";
        Self {
            cause: Some(cause),
            ..Self::new(StatusCode::SERVICE_UNAVAILABLE, "ledger_unavailable", detail)
        }
    }

    pub fn refusal(&self) -> Refusal {
        Refusal { code: self.code, cause: self.cause.clone() }
    }

    pub(crate) fn with(mut self, member: &str, value: impl Serialize) -> Self {
        self.more.insert(member.into(), serde_json::to_value(value).unwrap_or_default());
        self
    }
}

impl From<InvalidField> for Problem {
    fn from(error: InvalidField) -> Self {
        EngineError::from(error).into()
    }
}

impl From<EngineError> for Problem {
    fn from(error: EngineError) -> Self {
        use StatusCode as Status;
        let problem = |status, code| Self::new(status, code, error.to_string());
        match &error {
            EngineError::Unknown { kind, .. } => problem(Status::NOT_FOUND, unknown_code(*kind)),

            EngineError::Invalid(invalid) => {
                problem(Status::UNPROCESSABLE_ENTITY, "invalid").with("field", &invalid.field)
            }
            EngineError::Definition(invalid) => {
                problem(Status::UNPROCESSABLE_ENTITY, "invalid_definition").with("path", &invalid.path)
            }
            EngineError::Conflict { field, .. } => problem(Status::CONFLICT, "conflict").with("field", field),
            EngineError::BatchAborted => problem(Status::FAILED_DEPENDENCY, "batch_aborted"),
            EngineError::StaleCase { version, .. } | EngineError::StaleRing { version, .. } => {
                problem(Status::CONFLICT, "stale_version").with("version", version)
            }
            EngineError::CaseClosed { .. } => problem(Status::CONFLICT, "case_closed"),
            EngineError::Claimed { claim, .. } => problem(Status::CONFLICT, "claimed").with("claim", claim),
            EngineError::OpenCases(cases) => problem(Status::CONFLICT, "open_cases")
                .with("cases", &cases.first)
                .with("case_count", cases.count),
            EngineError::Unplaced(_) => problem(Status::NOT_FOUND, "not_listed"),
            EngineError::Erased => problem(Status::CONFLICT, "erased"),
            EngineError::Refused(_) => problem(Status::CONFLICT, "refused"),
            EngineError::GateShut { report, .. } => {
                problem(Status::CONFLICT, "gate_shut").with("report", report)
            }
            EngineError::Overloaded | EngineError::LongCareers(_) => {
                problem(Status::SERVICE_UNAVAILABLE, "overloaded")
            }
            EngineError::DetectorsBehind(_) => problem(Status::SERVICE_UNAVAILABLE, "detectors_behind"),
            EngineError::Stopping => problem(Status::SERVICE_UNAVAILABLE, "stopping"),
            EngineError::BoardUnavailable { .. } => problem(Status::SERVICE_UNAVAILABLE, "board_unavailable"),
            EngineError::Interrupted => problem(Status::SERVICE_UNAVAILABLE, "ledger_unavailable"),
            // The cause can name hosts and tables, which are the operator's business.
            EngineError::Ledger(cause) if cause.is_lasting() => {
                let detail =
                    "the ledger cannot do this until an operator has seen to it; the gateway's log says why";
                Self {
                    cause: Some(cause.to_string()),
                    ..Self::new(Status::INTERNAL_SERVER_ERROR, "ledger_refused", detail)
                }
            }
            EngineError::Ledger(cause) => Self::ledger_unavailable(cause.to_string()),
        }
    }
}

fn unknown_code(kind: Kind) -> &'static str {
    match kind {
        Kind::Key => "no_such_key",
        Kind::Game => "unknown_game",
        Kind::Board => "unknown_board",
        Kind::Layout => "unknown_layout",
        Kind::Ranking => "unknown_ranking",
        Kind::Player => "unknown_player",
        Kind::Result => "unknown_result",
        Kind::Match => "unknown_match",
        Kind::Case => "unknown_case",
        Kind::Ring => "unknown_ring",
        Kind::Decision => "unknown_decision",
        Kind::Report => "unknown_report",
        Kind::Job => "unknown_job",
        Kind::Period => "unknown_period",
        Kind::Settlement => "not_settled",
        Kind::Revision => "unknown_revision",
        Kind::Snapshot => "no_snapshot",
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let refusal = self.refusal();
        let body = self.with("type", "about:blank").with("title", status.canonical_reason());
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/problem+json")], axum::Json(body)).into_response();
        let extra = match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((header::RETRY_AFTER, "1"))
            }
            _ => None,
        };
        response.extensions_mut().insert(refusal);
        response.headers_mut().extend(extra.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
