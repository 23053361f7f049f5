//! Voiding by filter: a dry run, and then exactly what it showed.

use maud::html;
use scoregate_engine::{ResultFilter, Stretch};
use scoregate_gateway::{Problem, Raw, Role, to_the_end};
use scoregate_model::{InvalidField, Seq, counted};
use serde::Deserialize;

use super::act;
use crate::frame::parts::card;
use crate::frame::{Failure, Page, Visitor, own_path, parts};

#[derive(Default, Deserialize)]
struct Form {
    from: Option<String>,
    to: Option<String>,
    #[serde(rename = "match")]
    game_match: Option<String>,
    tag: Option<String>,
    value: Option<String>,
    stat: Option<String>,
    min: Option<i64>,
    max: Option<i64>,
    key: Option<String>,
    player: Option<scoregate_model::Player>,
    through: Option<Seq>,
    before: Option<Seq>,
    note: Option<String>,
}

impl Form {
    fn stretch(&self) -> Stretch {
        Stretch { through: self.through, before: self.before }
    }

    fn filter(&self) -> Result<ResultFilter, InvalidField> {
        if self.tag.is_some() != self.value.is_some() {
            return Err(InvalidField::new("tag", "needs both a name and a value"));
        }
        Ok(ResultFilter {
            from: parts::read_time("from", self.from.as_deref())?,
            to: parts::read_time("to", self.to.as_deref())?,
            game_match: self.game_match.clone(),
            tags: self.tag.clone().zip(self.value.clone()).into_iter().collect(),
            stat: self.stat.clone(),
            min: self.min,
            max: self.max,
            key: self.key.clone(),
            player: self.player.clone(),
            ..ResultFilter::default()
        })
    }
}

pub(super) async fn page(visitor: Visitor) -> Page {
    let (game, form) = (visitor.caller.game(Role::Review)?, visitor.query::<Form>()?);
    let dry_run = match form.filter() {
        Ok(filter) if filter == ResultFilter::default() => None,
        Ok(filter) => Some(game.desk.void_where(&filter, form.stretch(), None).await),
        Err(invalid) => Some(Err(invalid.into())),
    };
    let query: Vec<(String, String)> = visitor.query()?;
    let given = query.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let given: Vec<_> =
        given.filter(|pair| !["through", "before", "note", "csrf", "done"].contains(&pair.0)).collect();
    let content = html! {
        header.heading { div { h1 { "Void by filter" } p.muted { "For cleaning up after an exploit. Nothing changes until you confirm, and it can be undone as a whole." } } }
        form.card.fields action=(visitor.link("void", &[])) {
            label { "Played from (UTC)" input type="datetime-local" step="1" name="from" value=[&form.from]; }
            label { "Played before (UTC)" input type="datetime-local" step="1" name="to" value=[&form.to]; }
            label { "Tag" input name="tag" value=[&form.tag]; }
            label { "Tag's value" input name="value" value=[&form.value]; }
            label { "Match" input name="match" value=[&form.game_match]; }
            label { "Player" input name="player" value=[&form.player]; }
            label { "Sent by the key" input name="key" value=[&form.key]; }
            label { "Stat" select name="stat" {
                option value="" { "any" }
                @for stat in &game.catalog().definition.stats { option selected[form.stat.as_ref() == Some(stat)] { (stat) } }
            } }
            label { "At least" input type="number" name="min" value=[form.min]; }
            label { "At most" input type="number" name="max" value=[form.max]; }
            div { button.primary { "Dry run" } }
        }
        @match dry_run {
            None => {},
            Some(Err(error)) => p.notice.bad role="alert" { (parts::sentence(&Problem::from(error).detail)) },
            Some(Ok(swept)) if swept.results == 0 => section.card { p.empty { "No counted or held result fits." } },
            Some(Ok(swept)) => (card(&format!("{} of {} would be voided", counted(swept.results, "result"), counted(swept.players, "player")), html! {
                @let through = swept.through.to_string();
                @let seen = [&given[..], &[("through", &through)]].concat();
                @if !swept.final_periods.is_empty() { p.notice.elevated {
                    "Some were played in a period that is final: " (swept.final_periods.join("; ")) ". Its table would get a new revision, and prizes stay on the final one."
                } }
                (visitor.post("void", &seen, html! { div.row.filters {
                    input.grow name="note" required placeholder="Why? (kept in the audit trail)" aria-label="Note";
                    button.ban { "Void " (counted(swept.results, "result")) }
                } }))
                (visitor.results(&swept.examples, false))
                (parts::older("Older results", swept.next.map(|next| parts::with_query(&visitor.link("void", &seen), &[("before", &next.to_string())]))))
            })),
        }
    };
    visitor.page(&game, "void", "Void by filter", content).await
}

pub(super) async fn run(visitor: Visitor, body: Raw) -> Page {
    let game = visitor.caller.game(Role::Review)?;
    let form: Form = visitor.form(&body)?;
    let (filter, stretch, actor) = (form.filter()?, form.stretch(), visitor.caller.actor(form.note));
    let swept = to_the_end(async move { game.desk.void_where(&filter, stretch, Some(actor)).await }).await;
    let swept = swept.map_err(|problem| Failure::from(problem).back_to(own_path(&visitor.sent_from)))?;
    Ok(act::onwards(&visitor.link("trail", &[]), swept.decision))
}
