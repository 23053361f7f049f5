//! One case, with all that is needed to decide it.

use futures_util::future::OptionFuture;
use maud::{Markup, html};
use scoregate_engine::{
    ActionView, CaseSummary, CaseView, Command, EngineError, Kind, Outcomes, Profile, TABLES_SHOWN, cut_page,
};
use scoregate_gateway::{Raw, Role, to_the_end};
use scoregate_model::{CaseId, CaseStatus, Catalog, Check, Mode, Ruling, Seq, counted, grouped};
use serde::Deserialize;

use super::act;
use super::queue::Filters;
use crate::frame::parts::{badge, card, key};
use crate::frame::{Failure, Page, Visitor, parts, plot};

const RESULTS_SHOWN: u64 = 100;
const RESULTS_DRAWN: u64 = 5_000;

/// A ruling's value in a form, its verb, and what it does.
pub(super) fn wording(ruling: Ruling) -> (&'static str, &'static str, &'static str) {
    match ruling {
        Ruling::Approve => ("approve", "Approve", "Held results count, and rejected ones stay so."),
        Ruling::Void => ("void", "Void", "The results in the case stop counting."),
        Ruling::Ban => ("ban", "Ban", "The player leaves every board."),
    }
}

#[derive(Deserialize)]
struct Older {
    before: Option<Seq>,
}

pub(super) async fn page(visitor: Visitor) -> Page {
    let (game, filters) = (visitor.caller.game(Role::Review)?, visitor.query::<Filters>()?);
    let view = game.desk.case(CaseId(visitor.caller.id(Kind::Case)?), RESULTS_SHOWN).await?;
    let (case, catalog) = (&view.summary, game.catalog());
    // The plot must reach the case even if the player has gone on playing.
    let shown_until = view.results.iter().map(|result| result.at).max().map(|at| (at, Seq(i64::MAX)));
    let (profile, outcomes, population, opponents, decision) = tokio::try_join!(
        async {
            OptionFuture::from(case.player.as_ref().map(|player| game.desk.profile(player, shown_until)))
                .await
                .transpose()
        },
        async {
            if case.status == CaseStatus::Open { game.desk.outcomes(case.id).await } else { Ok(Vec::new()) }
        },
        game.desk.population(),
        game.desk.opponents(&view.results),
        async { OptionFuture::from(case.decision.map(|seq| game.desk.share(seq))).await.transpose() },
    )?;

    let before = visitor.query::<Older>()?.before;
    let mut newest = game.desk.case_results(case.id, before, RESULTS_SHOWN + 1).await?;
    let older = cut_page(&mut newest, RESULTS_SHOWN).map(|last| {
        parts::with_query(&visitor.case_link(case.id, &filters.kept()), &[("before", &last.seq.to_string())])
    });
    let is_detected = case.findings.iter().any(|finding| finding.evidence.is_some());
    let cited = if is_detected { game.desk.case(case.id, RESULTS_DRAWN).await?.results } else { Vec::new() };
    let risk =
        OptionFuture::from(case.player.as_ref().map(|player| game.desk.risk(player))).await.transpose()?;
    let ring = OptionFuture::from(case.ring.map(|ring| game.desk.ring(ring))).await.transpose()?;

    let content = html! {
        header.heading {
            div {
                h1 { (visitor.player(case.player.as_ref())) " " span.muted { "case " (case.id) } " " (badge(case.status.name())) }
                p.muted {
                    "Opened " (parts::age(case.opened_at)) " · " (counted(case.result_count, "result"))
                    @if let Some(profile) = &profile { " · first seen " (parts::age(profile.first_seen)) " · " (parts::status(&profile.status)) }
                }
            }
            div.row {
                @if case.status == CaseStatus::Open { (claim(&visitor, case)) }
                a.button href=(parts::with_query(&visitor.link("next", &filters.kept()), &[("after", &case.id.to_string())])) data-key="n" { "Next " (key("n")) }
            }
        }
        div.columns {
            div {
                (card("Why it is here", findings(&view, &newest, &catalog, profile.as_ref())))
                @if let Some(ring) = &ring { (plot::of_ring(&visitor, ring, Some(case.id))) (super::ring::opponents(&visitor, ring)) }
                (plot::of_evidence(&case.findings, profile.iter().flat_map(|profile| &profile.results).chain(&cited)))
                @if let Some(profile) = &profile { (plot::of_case(&view, profile, &catalog, &population)) }
            }
            div {
                @if let Some(ring) = &ring { div.notice.open {
                    span { "One of " (counted(ring.cases.len() as u64, "account")) " that were found together." }
                    a.button href=(visitor.ring_link(ring.id)) data-key="r" { "See the ring " (key("r")) }
                } }
                @if let Some(decision) = decision { (card("Decision", decided(&visitor, &decision))) }
                @else { (card("Decide", decision_form(&visitor, case, &outcomes, &filters))) }
                @if let Some(risk) = &risk { (parts::risk_card(risk)) }
                @if let Some(profile) = &profile {
                    @if !opponents.is_empty() { (card(if case.result_count > RESULTS_SHOWN { "Met most often, in its first 100 results" } else { "Met most often in these matches" }, html! {
                        dl.facts { @for (opponent, times) in &opponents { dt { (visitor.player(Some(opponent))) } dd { (counted(*times, "time")) } } }
                    })) }
                    (card("Accounts on the same devices", visitor.linked(&profile.linked)))
                    (card("Other cases", visitor.past_cases(&profile.cases.iter().filter(|other| other.id != case.id).collect::<Vec<_>>())))
                }
            }
        }
        (card("Results in this case", html! {
            @if case.result_count > RESULTS_SHOWN { p.muted { "The newest come first. A decision covers all " (grouped(case.result_count)) "." } }
            (visitor.results(&newest, true))
            (parts::older("Older results", older))
        }))
    };
    visitor.page(&game, "queue", &format!("Case {}", case.id), content).await
}

pub(super) fn decided(visitor: &Visitor, decision: &ActionView) -> Markup {
    html! { div.stack {
        p { strong { (decision.by.as_deref().unwrap_or("A reviewer")) } " " (decision.summary) " " span.muted { @if let Some(players) = decision.share_of { "along with " (counted(players - 1, "other")) ", " } (parts::age(decision.time)) } }
        @if let Some(note) = &decision.note { p.wrap { bdi { (note) } } }
        @if decision.can_be_undone { (visitor.undo(decision, false)) }
    } }
}

fn claim(visitor: &Visitor, case: &CaseSummary) -> Markup {
    let (action, label) = match &case.claim {
        None => ("claim", "Claim"),
        Some(claim) if claim.by == visitor.name() => ("release", "Release"),
        Some(_) => ("take_over", "Take over"),
    };
    html! {
        @if let (Some(claimant), Some(claim)) = (visitor.claimant(case), &case.claim) { span.muted { "Claimed by " (claimant) " until " (parts::time(claim.until)) } }
        (visitor.action(action, &case.id.to_string(), html! { button data-key="c" { (label) " " (key("c")) } }))
    }
}

fn findings(
    view: &CaseView,
    newest: &[scoregate_engine::ResultView],
    catalog: &Catalog,
    profile: Option<&Profile>,
) -> Markup {
    let all = || view.results.iter().flat_map(|result| &result.findings);
    // A probation, or what was only observed, is not why the case was opened.
    let mut rules: Vec<_> = all().map(|finding| &finding.rule).chain(&view.summary.rules).collect();
    rules.sort_by_key(|&name| (!view.summary.rules.contains(name), name));
    rules.dedup();
    let is_whole = view.summary.result_count <= RESULTS_SHOWN;
    html! {
        ul.findings { @for name in rules {
            @let own: Vec<_> = all().filter(|finding| finding.rule == *name).collect();
            @let rule = catalog.rules.iter().find(|rule| rule.name == *name);
            @let worst = view.summary.findings.iter().find(|finding| finding.rule == *name);
            @if let Some(worst) = worst.or(own.last().copied()) { li {
                p { strong { (parts::finding(&worst.message)) }
                    @if let Some(peak) = rule.zip(profile).filter(|_| is_whole).and_then(|(rule, profile)| plot::peak(rule, view, profile)) { " They reached " (grouped(peak)) "." }
                    @if rule.is_some_and(|rule| matches!(&rule.check, Check::Expression(when) if when.reads_text())) {
                        @if let Some(result) = view.results.iter().chain(newest).rev().find(|result| result.findings.contains(worst)) { " " span.muted { (parts::tags(result)) } }
                    }
                }
                p.muted {
                    span.tag { (name) } " " (badge(worst.action)) @if worst.mode == Mode::Observe { " (only observed)" }
                    @if !own.is_empty() { " on " (counted(own.len() as u64, "result")) @if !is_whole { " of the first " (RESULTS_SHOWN) } }
                }
            } } @else { li { p { span.tag { (name) } " fired on later results than the first " (RESULTS_SHOWN) "." } } }
        } }
    }
}

fn decision_form(visitor: &Visitor, case: &CaseSummary, outcomes: &[Outcomes], filters: &Filters) -> Markup {
    let headings: Vec<_> =
        ["If you"].into_iter().chain(outcomes.iter().map(|board| board.board.as_str())).collect();
    visitor.post(&format!("cases/{}", case.id), &[("version", &case.version.to_string()), ("results", &case.result_count.to_string()), ("rule", &filters.rule), ("board", &filters.board)], html! {
        // Enter in the note would otherwise press the first decision.
        button hidden disabled {}
        (parts::table(&headings, html! {
            tr { th.muted scope="row" { "do nothing" } @for board in outcomes { td.wrap { (parts::place(board.now.as_ref())) } } }
            @for ruling in [Ruling::Approve, Ruling::Void, Ruling::Ban] {
                @let (value, verb, effect) = wording(ruling);
                tr {
                    th scope="row" { button.ruling.(value) name="decision" value=(value) data-key=(value[..1]) title=(effect) { (verb) " " (key(&value[..1])) } }
                    @for board in outcomes { td.wrap { @match ruling {
                        Ruling::Approve => (parts::place(board.approved.as_ref())),
                        Ruling::Void => (parts::place(board.voided.as_ref())),
                        Ruling::Ban => (parts::place(None)),
                    } } }
                }
            }
        }))
        @if outcomes.len() >= TABLES_SHOWN { p.muted { "They may be in more tables than these, which their page lists." } }
        input.note name="note" data-key="m" placeholder="Why? (kept in the audit trail)" aria-label="Note" autocomplete="off";
    })
}

pub(super) async fn decide(visitor: Visitor, body: Raw) -> Page {
    #[derive(Deserialize)]
    struct Form {
        decision: Ruling,
        version: i64,
        /// How many the page showed it to have.
        #[serde(default)]
        results: u64,
        note: Option<String>,
    }
    let (game, case) = (visitor.caller.game(Role::Review)?, CaseId(visitor.caller.id(Kind::Case)?));
    let Form { decision, version, results, note } = visitor.form(&body)?;
    let filters: Filters = visitor.form(&body)?;
    // Once it is decided, its place in the queue is gone.
    let following =
        super::queue::following(&visitor, &game, &filters, Some(case)).await?.filter(|&next| next != case);
    let (deciding, actor) = (game.clone(), visitor.caller.actor(note));
    let ruling = async move {
        Ok(deciding.writer.decide(Command::Case { case, ruling: decision, version }, actor).await)
    };
    let done = match to_the_end(ruling).await? {
        Ok(done) => done,
        Err(error) => {
            let change = match (&error, game.desk.case_summaries(&[case]).await?.pop()) {
                (EngineError::StaleCase { .. }, Some(now)) if now.result_count > results => Some(format!(
                    "it has gained {} since you opened it",
                    counted(now.result_count - results, "result")
                )),
                (EngineError::StaleCase { .. }, _) => {
                    Some("a finding or a decision on its player has come since you opened it".into())
                }
                _ => None,
            };
            // An unanswered commit may have gone through.
            let verdict =
                if matches!(error, EngineError::Ledger(_)) { "may not have been" } else { "was not" };
            let reword = |why: &str| {
                format!("your decision on case {case} {verdict} made: {}", change.as_deref().unwrap_or(why))
            };
            return Err(Failure::from(error)
                .reworded(reword)
                .back_to(&visitor.case_link(case, &filters.kept())));
        }
    };
    Ok(act::onwards(&filters.case_or_queue(&visitor, following), done))
}
