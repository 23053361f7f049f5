//! The one-step actions that several pages offer.

use axum::response::{IntoResponse, Redirect, Response};
use scoregate_engine::{Claiming, Command, NewExemption};
use scoregate_gateway::{Raw, Role, to_the_end};
use scoregate_model::{CaseId, InvalidField, Player, Seq};
use serde::Deserialize;

use crate::frame::{Failure, Page, Visitor, own_path, parts};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Ban,
    Unban,
    EndProbation,
    Erase,
    Merge,
    WipeProfile,
    Void,
    Restore,
    Undo,
    UndoShare,
    OpenCase,
    Claim,
    TakeOver,
    Release,
    ExemptPlayer,
    ExemptDevice,
    ExemptDeviceHash,
}

#[derive(Deserialize)]
struct Form {
    action: Action,
    target: String,
    back: String,
    note: Option<String>,
    until: Option<String>,
    #[serde(default)]
    rules: Vec<String>,
    into: Option<String>,
    /// The player's name, typed again.
    confirmation: Option<String>,
}

/// Goes on to a page, which says what was done and offers to undo it.
pub(super) fn onwards(page: &str, done: Option<Seq>) -> Response {
    Redirect::to(&parts::with_query(page, &[("done", &done.map(|seq| seq.to_string()).unwrap_or_default())]))
        .into_response()
}

pub(super) async fn act(visitor: Visitor, body: Raw) -> Page {
    visitor.caller.require(Role::Review)?;
    let form: Form = visitor.form(&body)?;
    let (back, is_erasure) = (own_path(&form.back).to_owned(), form.action == Action::Erase);
    let done = perform(&visitor, form).await.map_err(|failure| failure.back_to(&back))?;
    Ok(onwards(&if is_erasure { visitor.link("trail", &[]) } else { back }, done))
}

async fn perform(visitor: &Visitor, form: Form) -> Result<Option<Seq>, Failure> {
    let game = visitor.caller.game(if form.action == Action::Erase { Role::Admin } else { Role::Review })?;
    let (actor, until) = (visitor.caller.actor(form.note), parts::read_time("until", form.until.as_deref())?);
    let (player, target) = (Player::parse(&form.target)?, form.target);
    let number = || target.parse().map_err(|_| InvalidField::new("target", "must be a number"));
    let command = match form.action {
        Action::Ban => Command::Ban { player, until },
        Action::Unban => Command::Unban(player),
        Action::EndProbation => Command::EndProbation(player),
        Action::Erase if form.confirmation.as_ref() == Some(&target) => Command::Erase(player),
        Action::Erase => {
            return Err(InvalidField::new("name", "is not this player's, so nobody was erased").into());
        }
        Action::Merge => {
            let into = Player::parse(&form.into.unwrap_or_default())
                .map_err(|error| InvalidField::new("into", error.reason))?;
            return Ok(game.writer.merge(player, into, actor).await?);
        }
        Action::WipeProfile => return Ok(game.profiles.wipe(&player).await.map(|_| None)?),
        Action::Void => Command::Void(target.as_str().into()),
        Action::Restore => Command::Restore(target.as_str().into()),
        Action::OpenCase => return Ok(game.desk.open_case(&player, &[], actor).await.map(|_| None)?),
        Action::Undo | Action::UndoShare => {
            let (seq, is_share) = (Seq(number()?), form.action == Action::UndoShare);
            return Ok(to_the_end(async move { game.writer.undo(seq, is_share, actor).await }).await?);
        }
        Action::Claim | Action::TakeOver | Action::Release => {
            let claiming = match form.action {
                Action::Claim => Claiming::Take,
                Action::TakeOver => Claiming::TakeOver,
                _ => Claiming::Release,
            };
            return Ok(game.writer.claim(CaseId(number()?), claiming, actor).await.map(|_| None)?);
        }
        Action::ExemptPlayer | Action::ExemptDevice | Action::ExemptDeviceHash => {
            let exemption = NewExemption {
                player: (form.action == Action::ExemptPlayer).then_some(player),
                device: (form.action == Action::ExemptDevice).then(|| target.clone()),
                device_hash: (form.action == Action::ExemptDeviceHash).then(|| target.clone()),
                rules: form.rules.into_iter().collect(),
                until,
            };
            return Ok(Some(game.writer.exempt(exemption, actor).await?));
        }
    };
    Ok(game.writer.decide(command, actor).await?)
}
