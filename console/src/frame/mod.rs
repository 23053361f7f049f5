//! What surrounds every page.

mod failure;
pub(crate) mod parts;
pub(crate) mod plot;
pub(crate) mod provider;
mod visitor;

use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use scoregate_engine::Game;
use scoregate_gateway::Role;
use scoregate_model::{Seq, grouped};
use serde::Deserialize;

pub(crate) use self::failure::Failure;
pub(crate) use self::visitor::{COOKIE, Visitor, cookie, own_path, parse_form};

const OPEN_CASES_COUNTED: u32 = 10_000;
const SHORTCUTS: [(&str, &str); 11] = [
    ("j k", "Move down or up the queue"),
    ("Enter", "Open the case"),
    ("x", "Select it for a bulk decision"),
    ("n", "Go to the next case"),
    ("a v b", "Approve, void or ban"),
    ("u", "Undo what you just did"),
    ("c", "Claim or release the case"),
    ("r", "See the case's ring"),
    ("m", "Write a note; Esc leaves it"),
    ("q", "Back to the queue"),
    ("/", "Search"),
];

pub(crate) type Page = Result<Response, Failure>;

fn document(title: &str, body: Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Scoregate" }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/console.css";
                script src="/assets/console.js" {}
            }
            body { (body) }
        }
    };
    Html(page.into_string())
}

fn brand() -> Markup {
    html! { a.brand href="/" { img src="/assets/icon.svg" alt="" width="22" height="22"; "Scoregate" } }
}

/// A page that stands outside any game.
pub(crate) fn bare(title: &str, content: Markup) -> Html<String> {
    document(title, html! { main.bare { (brand()) section.card { h1 { (title) } (content) } } })
}

impl Visitor {
    /// `section` is the page that the navigation marks as current.
    pub(crate) async fn page(&self, game: &Game, section: &str, title: &str, content: Markup) -> Page {
        #[derive(Deserialize)]
        struct Params {
            done: Option<Seq>,
        }
        let may_review = self.caller.has(Role::Review);
        let open = if may_review { game.desk.count_open_cases(OPEN_CASES_COUNTED).await? } else { 0 };
        let done = match self.query::<Params>()?.done.filter(|_| may_review) {
            // A link can be passed on, and must not offer its reader the sender's undo.
            Some(seq) => {
                game.desk.action(seq).await.ok().filter(|done| done.by == self.caller.actor(None).by)
            }
            None => None,
        };
        let body = html! {
            a.skip href="#content" { "Skip to the content" }
            (self.sidebar(game, section, open))
            main #content {
                @if let Some(done) = done {
                    div.notice.done role="status" {
                        span { (done.by.as_deref().unwrap_or("You")) " " (done.summary) " " (self.subject(&done)) @if let Some(filter) = &done.filter { span.muted { " · " bdi { (filter) } } } }
                        @if done.can_be_undone { (self.undo(&done, true)) }
                    }
                }
                (content)
            }
            (help())
        };
        Ok(document(title, body).into_response())
    }

    fn sidebar(&self, game: &Game, section: &str, open: u64) -> Markup {
        let pages = [
            ("queue", "Queue", Role::Review),
            ("boards", "Boards", Role::Read),
            ("prizes", "Prize review", Role::Review),
            ("rules", "Rules", Role::Review),
            ("void", "Void by filter", Role::Review),
            ("shadows", "Shadows", Role::Admin),
            ("trail", "Audit trail", Role::Review),
        ];
        let others: Vec<_> =
            self.caller.game_names().into_iter().filter(|name| name != game.name()).collect();
        html! {
            header.sidebar {
                (brand())
                @if others.is_empty() { p.game { (game.name()) } } @else {
                    details.game {
                        summary { (game.name()) }
                        @for other in &others { a href=(self.first_page(other)) { (other) } }
                    }
                }
                @if self.caller.has(Role::Review) {
                    form role="search" action=(self.link("search", &[])) {
                        input type="search" name="q" required data-key="/" placeholder="Player, result or match" aria-label="Search by player, result or match";
                    }
                }
                nav aria-label="Pages" {
                    @for (page, label, _) in pages.into_iter().filter(|page| self.caller.has(page.2)) {
                        a href=(self.link(page, &[])) aria-current=[(page == section).then_some("page")] data-key=[(page == "queue").then_some("q")] {
                            (label)
                            @if page == "queue" && open > 0 {
                                span.count { (grouped(open)) @if open == u64::from(OPEN_CASES_COUNTED) { "+" } span.unseen { " open" } }
                            }
                        }
                    }
                }
                footer {
                    button.plain type="button" popovertarget="help" data-key="?" { "Shortcuts " (parts::key("?")) }
                    button.plain #theme type="button" { "Light or dark" }
                    @if self.caller.app.keys.is_open() { p.muted { "No keys: open to this machine" } }
                    @else { (self.post("/sign-out", &[], html! { button.plain { "Sign out " (self.name()) } })) }
                }
            }
        }
    }
}

fn help() -> Markup {
    html! {
        section.card #help popover aria-label="Keyboard shortcuts" {
            h2 { "Keyboard shortcuts" }
            dl.facts { @for (keys, effect) in SHORTCUTS { dt { @for key in keys.split(' ') { kbd { (key) } " " } } dd { (effect) } } }
            label.inline { input #shortcuts type="checkbox" checked; "Use single-key shortcuts" }
        }
    }
}

pub(crate) fn sign_in_page(
    wanted: &str,
    refusal: Option<&str>,
    has_provider: bool,
) -> impl IntoResponse + use<> {
    bare(
        "Sign in",
        html! {
            form.stack method="post" action="/sign-in" {
                @if let Some(refusal) = refusal { p.notice.bad role="alert" { (refusal) } }
                @if has_provider {
                    a.button.primary href=(parts::with_query("/sign-in/sso", &[("wanted", wanted)])) autofocus { "Sign in with your account" }
                    p.muted { "Or with a key:" }
                }
                input type="hidden" name="wanted" value=(wanted);
                label { "Your key's secret" input type="password" name="secret" required autofocus[!has_provider] autocomplete="current-password"; }
                button.primary[!has_provider] { "Sign in" }
                p.muted { "An admin makes one with " code { "scoregate key create NAME --roles review" } "." }
            }
        },
    )
}
