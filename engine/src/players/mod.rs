//! All that is known of one player, and what results and decisions make of it. Nothing here commits.

mod account;
mod bans;
mod digest;
mod groups;
mod judgement;
mod kin;
mod log;
mod mismatch;
mod rows;
mod tallies;

use scoregate_ledger::{CaseRow, PlayerRow, Session, StoredAction};
use scoregate_model::{CaseId, Player, Seq};

pub(crate) use self::account::{Account, Stored};
pub(crate) use self::groups::{Groups, Members};
pub(crate) use self::judgement::{Bench, States};
pub(crate) use self::kin::{Holders, Kin};
pub(crate) use self::log::{LoggedResult, PlayerLog, Restated, is_voidable, pages};
pub(crate) use self::mismatch::{Mismatch, derive};
pub(crate) use self::rows::{Difference, Folded, differences, folded, mark_period, stored_places};
pub(crate) use self::tallies::{Tallies, check_range};
use crate::base::{EngineError, Kind, Result};

/// A merged player's name stands for whom they were merged into.
pub(crate) async fn player_named(session: &mut Session, name: &Player) -> Result<PlayerRow> {
    let row = session
        .players_by_name(&[name])
        .await?
        .pop()
        .ok_or_else(|| EngineError::unknown(Kind::Player, name))?;
    Ok(session.holder(row).await?)
}

pub(crate) async fn case_numbered(session: &mut Session, id: CaseId) -> Result<CaseRow> {
    session.cases_by_id(&[id]).await?.pop().ok_or_else(|| EngineError::unknown(Kind::Case, id))
}

pub(crate) async fn action_at(session: &mut Session, seq: Seq) -> Result<StoredAction> {
    session.action(seq).await?.ok_or_else(|| EngineError::unknown(Kind::Decision, seq))
}
