//! What the risk team decides.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use schemars::JsonSchema;
use scoregate_engine::{
    CaseView, Claiming, Command, EngineError, Game, Kind, NewExemption, ResultFilter, Stretch, Swept,
};
use scoregate_model::{CaseId, Claim, InvalidField, Millis, Player, ResultId, RingId, Ruling, Seq};
use serde::{Deserialize, Serialize};

use crate::http::{Admin, Caller, NoParams, Params, Result, Reviewer, Sent, to_the_end};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object, which may hold a `note`")]
pub(crate) struct Noted {
    note: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Logged {
    /// A read with this as `min_seq` reflects the decision.
    seq: Seq,
    /// The entry that records it. Null if nothing changed, and `seq` may then be somebody else's entry.
    decision: Option<Seq>,
}

impl Logged {
    /// If nothing changed, the log's last entry reflects that as well.
    fn new(decision: Option<Seq>, game: &Game) -> Self {
        Self { seq: decision.unwrap_or_else(|| game.head()), decision }
    }
}

type Answer = Result<Json<Logged>>;

fn player(caller: &Caller) -> Result<Player> {
    Ok(Player::parse(caller.path("player"))?)
}

fn case(caller: &Caller) -> Result<CaseId> {
    caller.id(Kind::Case).map(CaseId)
}

async fn record(caller: &Caller, game: &Game, command: Command, note: Option<String>) -> Answer {
    Ok(Json(Logged::new(game.writer.decide(command, caller.actor(note)).await?, game)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `decision` and `version`")]
pub(crate) struct Decided {
    decision: Ruling,
    /// The version of the case that was looked at.
    version: i64,
    note: Option<String>,
}

pub(crate) async fn decide(
    Reviewer(caller, game): Reviewer,
    _: NoParams,
    Sent(sent): Sent<Decided>,
) -> Answer {
    let command = Command::Case { case: case(&caller)?, ruling: sent.decision, version: sent.version };
    let actor = caller.actor(sent.note);
    record_many(game.clone(), async move { game.writer.decide(command, actor).await }).await
}

pub(crate) async fn undo_case(
    Reviewer(caller, game): Reviewer,
    _: NoParams,
    Sent(sent): Sent<Noted>,
) -> Answer {
    let (case, actor) = (case(&caller)?, caller.actor(sent.note));
    record_many(game.clone(), async move { game.writer.undo_case(case, actor).await }).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object, which may hold `share` and a `note`")]
pub(crate) struct Undoing {
    /// Only what the action did to this entry's player. An entry that is not its action's first always means that.
    #[serde(default)]
    share: bool,
    note: Option<String>,
}

pub(crate) async fn undo(
    Reviewer(caller, game): Reviewer,
    _: NoParams,
    Sent(Undoing { share, note }): Sent<Undoing>,
) -> Answer {
    let (seq, actor) = (Seq(caller.id(Kind::Decision)?), caller.actor(note));
    record_many(game.clone(), async move { game.writer.undo(seq, share, actor).await }).await
}

/// An action on many players or results takes many entries, and `seq` must reflect the last.
async fn record_many(
    game: Arc<Game>,
    action: impl Future<Output = Result<Option<Seq>, EngineError>> + Send + 'static,
) -> Answer {
    let decision = to_the_end(action).await?;
    Ok(Json(Logged { seq: game.head(), decision }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `decision` and `version`")]
pub(crate) struct RingDecided {
    decision: Ruling,
    /// The version of the ring that was looked at.
    version: i64,
    /// Cases that are to stay open.
    #[serde(default)]
    leave_out: BTreeSet<CaseId>,
    note: Option<String>,
}

pub(crate) async fn decide_ring(
    Reviewer(caller, game): Reviewer,
    _: NoParams,
    Sent(sent): Sent<RingDecided>,
) -> Answer {
    let RingDecided { decision, version, leave_out, note } = sent;
    let (ring, actor) = (RingId(caller.id(Kind::Ring)?), caller.actor(note));
    record_many(game.clone(), async move {
        game.desk.decide_ring(ring, (decision, version), &leave_out, actor).await
    })
    .await
}

pub(crate) async fn undo_ring(
    Reviewer(caller, game): Reviewer,
    _: NoParams,
    Sent(sent): Sent<Noted>,
) -> Answer {
    let (ring, actor) = (RingId(caller.id(Kind::Ring)?), caller.actor(sent.note));
    record_many(game.clone(), async move { game.desk.undo_ring(ring, actor).await }).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with a `player`")]
pub(crate) struct Suspecting {
    player: String,
    /// The ids of those of their results that voiding the case would take away.
    #[serde(default)]
    results: Vec<ResultId>,
    note: Option<String>,
}

pub(crate) async fn open_case(
    Reviewer(caller, game): Reviewer,
    _: NoParams,
    Sent(sent): Sent<Suspecting>,
) -> Result<Json<CaseView>> {
    let id =
        game.desk.open_case(&Player::parse(&sent.player)?, &sent.results, caller.actor(sent.note)).await?;
    Ok(Json(game.desk.case(id, super::review::RESULTS_OF_ONE_CASE).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ClaimQuery {
    #[serde(default)]
    take_over: bool,
}

pub(crate) async fn claim(
    Reviewer(caller, game): Reviewer,
    Params(query): Params<ClaimQuery>,
) -> Result<Json<Claim>> {
    let claiming = if query.take_over { Claiming::TakeOver } else { Claiming::Take };
    Ok(Json(game.writer.claim(case(&caller)?, claiming, caller.actor(None)).await?))
}

pub(crate) async fn release(Reviewer(caller, game): Reviewer, _: NoParams) -> Result<Json<Claim>> {
    Ok(Json(game.writer.claim(case(&caller)?, Claiming::Release, caller.actor(None)).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object, which may hold `until` and a `note`")]
pub(crate) struct Banned {
    until: Option<Millis>,
    note: Option<String>,
}

pub(crate) async fn ban(Reviewer(caller, game): Reviewer, _: NoParams, Sent(sent): Sent<Banned>) -> Answer {
    record(&caller, &game, Command::Ban { player: player(&caller)?, until: sent.until }, sent.note).await
}

pub(crate) async fn unban(Reviewer(caller, game): Reviewer, _: NoParams, Sent(sent): Sent<Noted>) -> Answer {
    record(&caller, &game, Command::Unban(player(&caller)?), sent.note).await
}

pub(crate) async fn end_probation(
    Reviewer(caller, game): Reviewer,
    _: NoParams,
    Sent(sent): Sent<Noted>,
) -> Answer {
    record(&caller, &game, Command::EndProbation(player(&caller)?), sent.note).await
}

pub(crate) async fn void(Reviewer(caller, game): Reviewer, _: NoParams, Sent(sent): Sent<Noted>) -> Answer {
    record(&caller, &game, Command::Void(caller.path("id").into()), sent.note).await
}

pub(crate) async fn restore(
    Reviewer(caller, game): Reviewer,
    _: NoParams,
    Sent(sent): Sent<Noted>,
) -> Answer {
    record(&caller, &game, Command::Restore(caller.path("id").into()), sent.note).await
}

/// Takes no note, which could name the player.
pub(crate) async fn erase(Admin(caller, game): Admin, _: NoParams) -> Answer {
    Ok(Json(Logged::new(game.erase(player(&caller)?, caller.actor(None)).await?, &game)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `into`")]
pub(crate) struct Merged {
    into: Player,
    note: Option<String>,
}

pub(crate) async fn merge(Reviewer(caller, game): Reviewer, _: NoParams, Sent(sent): Sent<Merged>) -> Answer {
    let (player, actor) = (player(&caller)?, caller.actor(sent.note));
    let into = Player::parse(sent.into.as_str()).map_err(|error| InvalidField::new("into", error.reason))?;
    record_many(game.clone(), async move { game.writer.merge(player, into, actor).await }).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `filter` and `dry_run`")]
pub(crate) struct Sweeping {
    filter: ResultFilter,
    dry_run: bool,
    /// A dry run's, to change only what that saw.
    through: Option<Seq>,
    /// A dry run's `next`, for older examples.
    before: Option<Seq>,
    note: Option<String>,
}

pub(crate) async fn void_where(
    Reviewer(caller, game): Reviewer,
    _: NoParams,
    Sent(Sweeping { filter, dry_run, through, before, note }): Sent<Sweeping>,
) -> Result<Json<Swept>> {
    let actor = (!dry_run).then(|| caller.actor(note));
    to_the_end(async move { game.desk.void_where(&filter, Stretch { through, before }, actor).await })
        .await
        .map(Json)
}

pub(crate) async fn restore_where(
    Reviewer(caller, game): Reviewer,
    _: NoParams,
    Sent(Sweeping { filter, dry_run, through, before, note }): Sent<Sweeping>,
) -> Result<Json<Swept>> {
    let actor = (!dry_run).then(|| caller.actor(note));
    to_the_end(async move { game.desk.restore_where(&filter, Stretch { through, before }, actor).await })
        .await
        .map(Json)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `player`, `device` or `device_hash`")]
pub(crate) struct Exempting {
    player: Option<String>,
    device: Option<String>,
    device_hash: Option<String>,
    /// Empty for every rule.
    #[serde(default)]
    rules: BTreeSet<String>,
    /// Required to grant an exemption, and left out to withdraw one.
    until: Option<Millis>,
    note: Option<String>,
}

async fn set_exemption(Reviewer(caller, game): Reviewer, sent: Exempting, grants: bool) -> Answer {
    let Exempting { player, device, device_hash, rules, until, note } = sent;
    if until.is_some() != grants {
        return Err(InvalidField::new(
            "until",
            "is required to grant an exemption, and has no use in withdrawing one",
        )
        .into());
    }
    let player = player.as_deref().map(Player::parse).transpose()?;
    let exemption = NewExemption { player, device, device_hash, rules, until };
    let decision = Some(game.writer.exempt(exemption, caller.actor(note)).await?);
    // It may have ended a probation too, in an entry of its own.
    Ok(Json(Logged { seq: game.head(), decision }))
}

pub(crate) async fn exempt(reviewer: Reviewer, _: NoParams, Sent(sent): Sent<Exempting>) -> Answer {
    set_exemption(reviewer, sent, true).await
}

pub(crate) async fn withdraw(reviewer: Reviewer, _: NoParams, Sent(sent): Sent<Exempting>) -> Answer {
    set_exemption(reviewer, sent, false).await
}
