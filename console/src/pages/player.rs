//! One player.

use maud::{Markup, html};
use scoregate_engine::{OtherTable, Profile, Scope, cut_page};
use scoregate_gateway::Role;
use scoregate_model::{CaseStatus, Millis, Player, Seq, grouped};
use serde::Deserialize;

use crate::frame::parts::card;
use crate::frame::{Page, Visitor, parts, plot};

const RESULTS_SHOWN: usize = 50;
const DECISIONS_SHOWN: u64 = 50;
const TABLES_SHOWN: usize = 12;

pub(super) async fn page(visitor: Visitor) -> Page {
    #[derive(Deserialize)]
    struct Params {
        name: String,
        until: Option<Millis>,
        before: Option<Seq>,
        decided_before: Option<Seq>,
    }
    let (game, Params { name, until, before, decided_before }) =
        (visitor.caller.game(Role::Review)?, visitor.query()?);
    let player = Player::parse(&name)?;
    let (mut actions, profile, population, risk) = tokio::try_join!(
        game.desk.trail(Some(&player), decided_before, DECISIONS_SHOWN + 1),
        game.desk.profile(&player, until.zip(before)),
        game.desk.population(),
        game.desk.risk(&player)
    )?;
    let (player, name) = (&profile.player, profile.player.to_string());
    let shown_as = game.profiles.of([player].into_iter()).await?.pop().flatten();
    let shown_as = shown_as.and_then(|json| serde_json::from_str::<serde_json::Map<_, _>>(json.get()).ok());
    let (shown, older) = profile.results.split_at(profile.results.len().min(RESULTS_SHOWN));
    let why = |board: &str, scope: &Scope| visitor.scoped_link("why", board, scope, &[("player", &name)]);
    let (latest, earlier) = profile.other_tables.split_at(profile.other_tables.len().min(TABLES_SHOWN));
    let others = |tables: &[OtherTable]| {
        html! { dl.facts { @for table in tables {
            dt { bdi { (table.label) } }
            dd {
                @if let Some(rank) = table.settled_rank { "settled " strong { "#" (grouped(rank)) } span.muted { ", now " } }
                (grouped(table.score)) " · " a href=(why(&table.board, &table.scope)) { "why" }
            }
        } } }
    };
    let older_actions = cut_page(&mut actions, DECISIONS_SHOWN)
        .map(|last| visitor.link("player", &[("name", &name), ("decided_before", &last.seq.to_string())]));
    let older = older.first().map(|next| {
        visitor.link(
            "player",
            &[("name", &name), ("until", &next.at.to_string()), ("before", &next.seq.next().to_string())],
        )
    });
    let content = html! {
        header.heading {
            div {
                h1 { bdi { (player) } " " (parts::status(&profile.status)) }
                p.muted {
                    "First seen " (parts::age(profile.first_seen))
                    @if !profile.merged.is_empty() { " · also has the results of" @for merged in &profile.merged { " " span.tag { bdi { (merged) } } } }
                    @if let Some(until) = profile.exempt_until { " · has an exemption until " (parts::time(until)) }
                }
            }
            a.button href=(visitor.link("rules", &[("player", &name)])) { "Exempt…" }
        }
        div.columns {
            div {
                (card("Boards", html! {
                    @if profile.boards.is_empty() { p.muted { "No result of theirs counts" @if !profile.other_tables.is_empty() { " in a running period" } "." } }
                    dl.facts { @for (board, scope, place) in &profile.boards {
                        dt {
                            a href=(visitor.table_link(board, scope, &[("player", if place.listed { &name } else { "" })])) { (board) }
                            @for value in scope.tags.values() { " " span.tag { bdi { (value) } } }
                        }
                        dd { (parts::place(Some(place))) " · " a href=(why(board, scope)) { "why" } }
                    } }
                }))
                @if !profile.other_tables.is_empty() { (card("Past periods and other tables", html! {
                    (others(latest))
                    @if !earlier.is_empty() { details { summary { (earlier.len()) " more" } (others(earlier)) } }
                })) }
                (plot::of_stats([].into_iter(), &profile, &game.catalog(), &population))
            }
            div {
                (card("Act", forms(&visitor, &profile)))
                @if let Some(fields) = shown_as { (card("Shown on boards as", html! {
                    dl.facts { @for (field, value) in &fields { dt { bdi { (field) } } dd { bdi { (value.as_str().map_or(value.to_string(), String::from)) } } } }
                    (visitor.action("wipe_profile", &name, html! { div.row.further { button { "Take this profile away" } } }))
                })) }
                (parts::risk_card(&risk))
                (card("Cases", html! {
                    (visitor.past_cases(&profile.cases.iter().collect::<Vec<_>>()))
                    @if profile.cases.iter().all(|case| case.status != CaseStatus::Open) { (visitor.action("open_case", &name, html! { div.row.further {
                        input.grow name="note" placeholder="Why? (kept in the audit trail)" aria-label="Why a case is opened" autocomplete="off";
                        button { "Open a case" }
                    } })) }
                }))
                (card("Accounts on the same devices", visitor.linked(&profile.linked)))
            }
        }
        @if !actions.is_empty() { (card("Decisions", html! { (visitor.actions(&actions)) (parts::older("Older decisions", older_actions)) })) }
        (card("Results", html! { (visitor.results(shown, true)) (parts::older("Older results", older)) }))
    };
    visitor.page(&game, "", &name, content).await
}

fn forms(visitor: &Visitor, profile: &Profile) -> Markup {
    let (name, banned) = (profile.player.as_str(), profile.status.banned);
    html! {
        (visitor.action(if banned { "unban" } else { "ban" }, name, html! { div.row {
            input.grow name="note" placeholder="Why?" aria-label="Note";
            @if banned { button.primary { "Unban" } } @else {
                label.inline { "Until" input type="date" name="until" min=(parts::tomorrow()) title="Midnight UTC; leave it empty for good"; }
                button.ban { "Ban" }
            }
        } }))
        @if profile.status.probation_until.is_some() {
            (end_probation(visitor, name))
        } @else if let Some(until) = profile.unpaid_until.filter(|_| profile.status.listed()) {
            @let was_ban = profile.terms.served_ban == Some(until);
            details {
                summary { "Their " @if was_ban { "ban" } @else { "probation" } " ran out at " (parts::time(until)) }
                p.muted {
                    "It keeps them out of the settlements of the periods that ended before then. "
                    @if was_ban { "Undoing the ban, below," } @else { "Ending it" } " revises those."
                }
                @if !was_ban { (end_probation(visitor, name)) }
            }
        }
        details {
            summary { "Merge into another player" }
            p.muted { "Their results, findings and any ban become the other's, as do later results under this name. It can be undone." }
            (visitor.action("merge", name, html! { div.row {
                input.grow name="into" required placeholder="The other's name" aria-label="The player to merge into" autocomplete="off";
                input.grow name="note" placeholder="Why?" aria-label="Why they are merged";
                button { "Merge" }
            } }))
        }
        @if visitor.caller.has(Role::Admin) {
            details {
                summary { "Erase this player" }
                p.muted { "Their name, profile, result ids, tags and notes are wiped, with those of any account that was merged into theirs, and they leave every board. This cannot be undone." }
                (visitor.action("erase", name, html! { div.row {
                    input.grow name="confirmation" required placeholder="Type their name" aria-label="The player's name, to confirm" autocomplete="off";
                    button.ban { "Erase for good" }
                } }))
            }
        }
    }
}

fn end_probation(visitor: &Visitor, name: &str) -> Markup {
    visitor.action("end_probation", name, html! {
        div.row.further { input.grow name="note" placeholder="Why?" aria-label="Why the probation ends"; button { "End probation" } }
    })
}
