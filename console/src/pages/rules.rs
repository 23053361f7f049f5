//! How each rule is doing, and exemptions.

use maud::{Markup, html};
use scoregate_engine::{ExemptionView, RuleStats};
use scoregate_gateway::Role;
use scoregate_model::{Mode, grouped};
use serde::Deserialize;

use crate::frame::parts::{NOTHING, badge, card};
use crate::frame::{Page, Visitor, parts};

/// Whom the form for a new exemption starts with.
#[derive(Deserialize)]
struct Params {
    player: Option<String>,
    device: Option<String>,
}

pub(super) async fn page(visitor: Visitor) -> Page {
    let (game, params) = (visitor.caller.game(Role::Review)?, visitor.query()?);
    let (rules, exemptions) = tokio::try_join!(game.desk.rule_stats(), game.desk.exemptions())?;
    let content = html! {
        header.heading { div {
            h1 { "Rules" }
            p.muted { "A rule is overturned when a case that it is in gets approved. Try a change first with " code { "scoregate backtest" } "." }
        } }
        section.card.flush { (parts::table(&["Rule", "Action", ">Findings", "Last 30 days", ">Could not judge", ">Open cases", ">Overturned"], html! {
            @for rule in &rules { tr {
                td.wrap.why {
                    strong { (rule.name) } p.muted { (rule.fires_when) }
                    @if let Some(reason) = &rule.silent { p { (badge("silent")) " " (reason) } }
                }
                td { (badge(rule.action)) @if rule.mode == Mode::Observe { span.muted { " only observed" } } }
                td.number { (grouped(rule.findings)) }
                td { (bars(&rule.recent_findings)) }
                td.number title="Results that lacked a field which this rule needs" { (grouped(rule.unjudged)) }
                td.number { a href=(visitor.link("queue", &[("rule", &rule.name)])) { (grouped(rule.open)) } }
                td.number { @match rule.overturned + rule.upheld {
                    0 => span.muted { (NOTHING) },
                    decided => { (100 * rule.overturned / decided) "% " span.muted { "of " (grouped(decided)) } },
                } }
            } }
        })) }
        div.columns {
            div { (card("Exemptions", in_force(&visitor, &exemptions))) }
            div { (card("New exemption", new_exemption(&visitor, &rules, params))) }
        }
    };
    visitor.page(&game, "rules", "Rules", content).await
}

fn bars(days: &[u64]) -> Markup {
    let most = days.iter().copied().max().unwrap_or(0).max(1);
    html! {
        svg.bars role="img" width=(4 * days.len()) height="22" aria-label={ (grouped(days.iter().sum::<u64>())) " findings" } {
            @for (day, count) in days.iter().enumerate() {
                @let height = 1 + (21 * count).div_ceil(most);
                rect x=(4 * day) y=(22 - height) width="3" height=(height) {}
            }
        }
    }
}

fn in_force(visitor: &Visitor, exemptions: &[ExemptionView]) -> Markup {
    if exemptions.is_empty() {
        return html! { p.muted { "Nobody is exempt." } };
    }
    parts::table(
        &["Who", "From", "Until (UTC)", "By", ""],
        html! {
            @for exemption in exemptions { tr {
                @let (action, target) = match (&exemption.player, &exemption.device_hash) {
                    (Some(player), _) => ("exempt_player", player.as_str()),
                    (None, device) => ("exempt_device_hash", device.as_deref().unwrap_or_default()),
                };
                td { @if exemption.player.is_some() { (visitor.player(exemption.player.as_ref())) } @else { "device " code { (target) } } }
                td.wrap { @if exemption.rules.is_empty() { "every rule" } @for rule in &exemption.rules { span.tag { (rule) } " " } }
                td { @if let Some(until) = exemption.until { (parts::time(until)) } }
                td { (exemption.by.as_deref().unwrap_or(NOTHING)) }
                td.end { (visitor.action(action, target, html! {
                        @for rule in &exemption.rules { input type="hidden" name="rules" value=(rule); }
                        button.small { "Withdraw" }
                    })) }
            } }
        },
    )
}

fn new_exemption(visitor: &Visitor, rules: &[RuleStats], Params { player, device }: Params) -> Markup {
    let target = player.as_ref().or(device.as_ref());
    visitor.post("act", &[("back", &visitor.link("rules", &[]))], html! { div.stack {
        div.row {
            select name="action" aria-label="What is exempt" {
                option value="exempt_player" { "Player" }
                option value="exempt_device" { "Device, by its id" }
                option value="exempt_device_hash" selected[device.is_some()] { "Device, by its hash" }
            }
            input.grow name="target" required value=[target] autofocus[target.is_some()] aria-label="The player or the device";
        }
        fieldset.row {
            legend.muted { "From these rules, or from all if none is ticked" }
            @for rule in rules { label.inline { input type="checkbox" name="rules" value=(rule.name); (rule.name) } }
        }
        div.row {
            label.inline { "Until" input type="date" name="until" min=(parts::tomorrow()) required; }
            input.grow name="note" placeholder="Why?" aria-label="Note";
            button.primary { "Exempt" }
        }
    } })
}
