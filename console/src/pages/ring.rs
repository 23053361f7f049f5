//! Cases that were found together, to be decided as one.

use maud::{Markup, html};
use scoregate_engine::{CaseSummary, Kind, RESULTS_OF_A_MEMBER, Ring};
use scoregate_gateway::{Raw, Role, to_the_end};
use scoregate_model::{CaseId, CaseStatus, RingId, Ruling, Span, counted, grouped};
use serde::Deserialize;

use super::{act, case};
use crate::frame::parts::{NOTHING, card};
use crate::frame::{Failure, Page, Visitor, parts, plot};

pub(super) async fn page(visitor: Visitor) -> Page {
    let game = visitor.caller.game(Role::Review)?;
    let ring = game.desk.ring(RingId(visitor.caller.id(Kind::Ring)?)).await?;
    let open = ring.cases.iter().filter(|case| case.status == CaseStatus::Open).count();
    let decision = match ring.cases.iter().filter_map(|case| case.player.as_ref().and(case.decision)).max() {
        Some(seq) => Some(game.desk.action(seq).await?),
        None => None,
    };
    // One account speaks for each rule.
    let mut findings: Vec<_> =
        ring.cases.iter().flat_map(|case| case.findings.iter().map(move |finding| (case, finding))).collect();
    findings.retain(|(_, finding)| finding.evidence.is_some());
    findings.sort_by_key(|(_, finding)| &finding.rule);
    findings.dedup_by_key(|(_, finding)| finding.rule.clone());
    let content = html! {
        header.heading {
            div { h1 { "Ring " (ring.id) } p.muted { (counted(ring.cases.len() as u64, "account")) " found together · " (grouped(open as u64)) " open" } }
            a.button href=(visitor.link("next", &[])) data-key="n" { "Next case " (parts::key("n")) }
        }
        div.columns {
            div {
                (card("Why it is here", html! { ul.findings { @for (case, finding) in findings { li {
                    p { strong { (parts::finding(&finding.message)) } }
                    p.muted { span.tag { (finding.rule) } " of " (visitor.player(case.player.as_ref())) }
                } } } }))
                (plot::of_ring(&visitor, &ring, None))
                (opponents(&visitor, &ring))
                @if ring.cases.iter().any(|case| case.result_count > RESULTS_OF_A_MEMBER as u64) { p.muted { "These are drawn from each case's first " (RESULTS_OF_A_MEMBER) " results." } }
            }
            div {
                @if let Some(decision) = &decision { (card("Last decision", case::decided(&visitor, decision))) }
                (card("Accounts", members(&visitor, &ring, open > 0)))
            }
        }
    };
    visitor.page(&game, "queue", &format!("Ring {}", ring.id), content).await
}

pub(super) fn opponents(visitor: &Visitor, ring: &Ring) -> Markup {
    let player = |id: CaseId| {
        visitor.player(ring.cases.iter().find(|case| case.id == id).and_then(|case| case.player.as_ref()))
    };
    let usual = ring.cases.iter().flat_map(|case| &case.findings).find_map(|finding| {
        match finding.evidence.as_deref()? {
            scoregate_model::Evidence::Collusion { usual_length_ms, .. } => Some(*usual_length_ms),
            _ => None,
        }
    });
    let seconds = |ms: i64| Span(ms / 1_000 * 1_000);
    html! { @if !ring.meetings.is_empty() { (card("Opponents, in the cited matches", html! {
        (parts::table(&["Player", "Against", ">Matches", ">Won", ">Median length"], html! { @for met in &ring.meetings {
            @let winner = usize::from(met.wins[1] > met.wins[0]);
            tr {
                td { (player(met.cases[winner])) }
                td { (player(met.cases[1 - winner])) }
                td.number { (grouped(met.matches)) }
                td.number { (100 * met.wins[winner] / met.matches) "%" }
                td.number { @if let Some(ms) = met.median_duration_ms { (seconds(ms)) } @else { (NOTHING) } }
            }
        } }))
        @if let Some(ms) = usual { p.muted { "A match usually lasts " (seconds(ms)) "." } }
    })) } }
}

fn members(visitor: &Visitor, ring: &Ring, can_decide: bool) -> Markup {
    let row = |case: &CaseSummary| {
        html! { tr {
            td.pick { @if case.status == CaseStatus::Open { input type="checkbox" name="case" value=(case.id) checked aria-label={ "Include case " (case.id) }; } }
            td { (visitor.case_name(case, &[])) }
            td.number { (parts::risk(case.risk)) }
            td.wrap { (parts::stake(case.stake.as_ref())) }
            td.number { (grouped(case.result_count)) }
            td.wrap { (visitor.case_status(case)) }
        } }
    };
    visitor.post(&format!("rings/{}", ring.id), &[("version", &ring.version.to_string())], html! {
        // Enter in the note would otherwise press the first decision.
        button hidden disabled {}
        (parts::table(&["", "Player", ">Risk", "At stake", ">Results", "Status"], html! { @for case in &ring.cases { (row(case)) } }))
        @if can_decide {
            p.muted { "A decision covers the ticked cases, and is undone as one. The others stay open." }
            div.row.further {
                input.grow name="note" data-key="m" placeholder="Why? (kept in the audit trail)" aria-label="Note" autocomplete="off";
                @for (value, verb, effect) in [Ruling::Approve, Ruling::Void, Ruling::Ban].map(case::wording) {
                    button.(value) name="decision" value=(value) title=(effect) { (verb) }
                }
            }
        }
    })
}

pub(super) async fn decide(visitor: Visitor, body: Raw) -> Page {
    #[derive(Deserialize)]
    struct Form {
        decision: Ruling,
        version: i64,
        #[serde(default)]
        case: Vec<CaseId>,
        note: Option<String>,
    }
    let (game, id) = (visitor.caller.game(Role::Review)?, RingId(visitor.caller.id(Kind::Ring)?));
    let Form { decision, version, case, note } = visitor.form(&body)?;
    let left_out =
        game.desk.ring(id).await?.cases.iter().map(|own| own.id).filter(|own| !case.contains(own)).collect();
    let (actor, back) = (visitor.caller.actor(note), visitor.link(&format!("rings/{id}"), &[]));
    let done =
        to_the_end(async move { game.desk.decide_ring(id, (decision, version), &left_out, actor).await })
            .await;
    Ok(act::onwards(
        &back,
        done.map_err(|problem| {
            Failure::from(problem).reworded(|why| format!("the ring is not decided: {why}")).back_to(&back)
        })?,
    ))
}
