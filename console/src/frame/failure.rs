//! What is shown in place of a page that cannot be given.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::html;
use scoregate_gateway::{App, Problem};

use super::visitor::game_in;
use super::{bare, parts, sign_in_page};

pub(crate) enum Failure {
    SignIn { wanted: String, refusal: Option<&'static str>, has_provider: bool },
    Refused(Box<Refusal>),
}

pub(crate) struct Refusal {
    problem: Problem,
    /// The page to go back to.
    back: String,
    /// Each with its label.
    links: Vec<(String, String)>,
}

impl<T: Into<Problem>> From<T> for Failure {
    fn from(error: T) -> Self {
        Self::Refused(Box::new(Refusal { problem: error.into(), back: "/".into(), links: Vec::new() }))
    }
}

/// The cases, rings and entries that a refusal names, with their pages under a game's.
fn named(detail: &str) -> Vec<(String, String)> {
    let (mut links, mut noun) = (Vec::new(), "");
    for word in detail.split([' ', ',', ';', ':', '.']).filter(|word| !["", "and"].contains(word)) {
        let link = match (noun.to_lowercase().as_str(), word.parse::<u32>()) {
            (_, Err(_)) => {
                noun = word;
                continue;
            }
            ("case" | "cases", Ok(id)) => (format!("Case {id}"), format!("cases/{id}")),
            ("ring", Ok(id)) => (format!("Ring {id}"), format!("rings/{id}")),
            ("entry" | "decision", Ok(seq)) => {
                (format!("Entry {seq}"), format!("trail?before={}", u64::from(seq) + 1))
            }
            _ => continue,
        };
        links.extend(Some(link).filter(|link| !links.contains(link)));
    }
    links
}

impl Failure {
    pub(crate) fn sign_in(app: &App, wanted: &str, refusal: Option<&'static str>) -> Self {
        Self::SignIn { wanted: wanted.into(), refusal, has_provider: app.sessions.sso.is_some() }
    }

    fn changed(mut self, change: impl FnOnce(&mut Refusal)) -> Self {
        if let Self::Refused(refusal) = &mut self {
            change(refusal);
        }
        self
    }

    /// One of a game's pages.
    pub(crate) fn back_to(self, page: &str) -> Self {
        self.changed(|own| {
            let game = game_in(page);
            let links = named(&own.problem.detail)
                .into_iter()
                .filter_map(|(label, path)| Some((label, format!("/console/{}/{path}", game?))));
            own.links.extend(links.filter(|(_, path)| page.split('?').next() != Some(path)));
            own.back = page.into();
        })
    }

    pub(crate) fn linking(self, label: String, page: String) -> Self {
        self.changed(|own| own.links.push((label, page)))
    }

    pub(crate) fn reworded(self, reword: impl FnOnce(&str) -> String) -> Self {
        self.changed(|own| own.problem.detail = reword(&own.problem.detail))
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Refusal { problem, back, links } = match self {
            Self::SignIn { wanted, refusal, has_provider } => {
                return (StatusCode::UNAUTHORIZED, sign_in_page(&wanted, refusal, has_provider))
                    .into_response();
            }
            Self::Refused(refusal) => *refusal,
        };
        let status = StatusCode::from_u16(problem.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let title = if status == StatusCode::NOT_FOUND { "Not found" } else { "That did not go through" };
        let content = html! {
            p.notice.bad role="alert" { (parts::sentence(&problem.detail)) }
            p.row {
                a.button.primary href=(back) autofocus { "Go back" }
                @for (label, page) in links { a.button href=(page) { (label) } }
            }
        };
        (status, axum::Extension(problem.refusal()), bare(title, content)).into_response()
    }
}
