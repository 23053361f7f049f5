//! Pieces that several pages show. Whatever a player wrote goes through `maud`, which escapes it.

use maud::{Markup, html};
use scoregate_engine::{
    ActionView, CASES_OF_A_PLAYER, CaseSummary, LINKED_SEATS, LinkedPlayer, Place, ResultView, wall_time,
};
use scoregate_model::{
    CaseId, CaseStatus, InvalidField, Millis, Player, PlayerStatus, ResultState, RingId, Risk, Span, Stake,
    counted, grouped,
};

use super::visitor::Visitor;

pub(crate) const NOTHING: &str = "–";
const PRIZE_RANKS: u64 = 10;

/// Pairs with an empty value are left out.
pub(crate) fn with_query(path: &str, query: &[(&str, &str)]) -> String {
    let given: Vec<_> = query.iter().filter(|pair| !pair.1.is_empty()).collect();
    let joiner = if given.is_empty() {
        ""
    } else if path.contains('?') {
        "&"
    } else {
        "?"
    };
    format!("{path}{joiner}{}", serde_html_form::to_string(given).unwrap_or_default())
}

pub(crate) fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    format!("{}{}.", letters.next().unwrap_or(' ').to_uppercase(), letters.as_str())
}

/// A finding's message as a sentence, with its long numbers grouped and its condition set as code.
pub(crate) fn finding(message: &str) -> Markup {
    let word = |word: &str| {
        let digits = word.trim_end_matches([',', '.']);
        digits.parse::<i64>().map_or(word.into(), |number| grouped(number) + &word[digits.len()..])
    };
    html! { @for (place, piece) in sentence(message).split('`').enumerate() {
        @if place % 2 == 1 { code { (piece) } } @else { (piece.split(' ').map(word).collect::<Vec<_>>().join(" ")) }
    } }
}

/// What a date or a date-and-time field sent, taken as UTC.
pub(crate) fn read_time(field: &str, text: Option<&str>) -> Result<Option<Millis>, InvalidField> {
    let read = |text: &str| {
        let time =
            text.parse::<jiff::civil::DateTime>().and_then(|time| jiff::tz::TimeZone::UTC.to_timestamp(time));
        Millis::cut(time.map_err(|_| "is not a date, or a date and a time")?).checked()
    };
    text.map(read).transpose().map_err(|reason| InvalidField::new(field, reason))
}

pub(crate) fn time(at: Millis) -> Markup {
    let full = at.to_string();
    html! { time datetime=(full) title=(full) { (full.get(..19).unwrap_or(&full).replace('T', " ")) } }
}

pub(crate) fn age(since: Millis) -> Markup {
    let shown = match (wall_time().0 - since.0).max(0) / 60_000 {
        0 => "just now".into(),
        minutes @ 1..120 => format!("{minutes} min ago"),
        minutes @ 120..2_880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", grouped(minutes / 1_440)),
    };
    html! { time datetime=(since) title=(since) { (shown) } }
}

pub(crate) fn stats(stats: &scoregate_model::Stats) -> Markup {
    html! { @for (stat, value) in stats { span.pair { span.muted { (stat) " " } (grouped(*value)) } " " } }
}

/// With its team.
pub(crate) fn tags(result: &ResultView) -> Markup {
    html! {
        @if let Some(team) = &result.team { span.pair { "team " bdi { (team) } } " " }
        @for (tag, value) in &result.tags { span.pair { bdi { (tag) } "=" bdi { (value) } } " " }
    }
}

pub(crate) fn key(name: &str) -> Markup {
    html! { kbd aria-hidden="true" { (name) } }
}

/// Its colour comes from the style sheet's rule for `label`.
pub(crate) fn badge(label: impl ToString) -> Markup {
    let label = label.to_string();
    html! { span.badge.(label) { (label) } }
}

pub(crate) fn status(status: &PlayerStatus) -> Markup {
    html! {
        @if status.listed() { (badge("listed")) }
        @if status.banned { (badge("banned")) @if let Some(until) = status.banned_until { span.muted { " until " (time(until)) } } " " }
        @if status.restricted { (badge("restricted")) " " }
        @if let Some(until) = status.probation_until { (badge("probation")) span.muted { " until " (time(until)) } }
    }
}

pub(crate) fn place(place: Option<&Place>) -> Markup {
    html! {
        @if let Some(Place { score, rank, listed }) = place {
            @let rank = rank.map_or("#?".into(), |rank| format!("#{}", grouped(rank)));
            @if *listed { strong { (rank) } } @else { span.muted { "hidden, or " (rank) } }
            " " span.muted { "with " } (grouped(*score))
        } @else { span.muted { "not on it" } }
    }
}

pub(crate) fn risk(score: u8) -> Markup {
    html! { span.badge.bad[score >= 75].elevated[(50..75).contains(&score)] title="Risk, from 0 to 99" { (score) } }
}

pub(crate) fn risk_card(own: &Risk) -> Markup {
    card(
        "Risk",
        html! { dl.facts #risk {
            dt { (risk(own.score)) }
            dd.muted { @if own.signals.is_empty() { "Nothing stands against them." } @else { "of 99, from the weightiest signal of each kind" } }
            @for signal in &own.signals { dt.number { (signal.weight) } dd { (signal.reason) span.muted { " · " (signal.about) } } }
        } },
    )
}

pub(crate) fn stake(stake: Option<&Stake>) -> Markup {
    html! { @if let Some(stake) = stake {
        @if let Some(rank) = stake.rank { strong.prize[rank <= PRIZE_RANKS] { "#" (grouped(rank)) } span.muted { " on " } }
        span.muted.pair { (stake.board) }
        @if stake.holds_up_settlement { " " span.tag { "settlement waits" } }
    } @else { span.muted { (NOTHING) } } }
}

/// A heading that starts with `>` is of a column of numbers, and an empty one is of actions.
pub(crate) fn table(headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll tabindex="0" { table {
            thead { tr { @for heading in headings {
                th.number[heading.starts_with('>')] scope="col" {
                    @if heading.is_empty() { span.unseen { "Actions" } } @else { (heading.trim_start_matches('>')) }
                }
            } } }
            tbody { (rows) }
        } }
    }
}

pub(crate) fn older(label: &str, page: Option<String>) -> Markup {
    html! { @if let Some(page) = page { p.row.further { a.button href=(page) { (label) } } } }
}

/// The first day that a date field may name.
pub(crate) fn tomorrow() -> String {
    (wall_time() + Span(86_400_000)).to_string()[..10].into()
}

pub(crate) fn card(title: &str, content: Markup) -> Markup {
    html! { section.card { h2 { (title) } (content) } }
}

impl Visitor {
    pub(crate) fn player(&self, player: Option<&Player>) -> Markup {
        html! {
            @if let Some(player) = player { a href=(self.link("player", &[("name", player.as_str())])) { bdi { (player) } } }
            @else { span.muted { "erased player" } }
        }
    }

    /// `kept` are the filters of the queue that is being worked through.
    pub(crate) fn case_link(&self, id: CaseId, kept: &[(&str, &str)]) -> String {
        self.link(&format!("cases/{id}"), kept)
    }

    pub(crate) fn case_name(&self, case: &CaseSummary, kept: &[(&str, &str)]) -> Markup {
        html! { a.case href=(self.case_link(case.id, kept)) data-row {
            bdi { (case.player.as_ref().map_or("erased player", |player| player.as_str())) } " " span.muted { "case " (case.id) }
        } }
    }

    pub(crate) fn ring_link(&self, ring: RingId) -> String {
        self.link(&format!("rings/{ring}"), &[])
    }

    /// A form for one of `act`'s actions, which comes back to this page.
    pub(crate) fn action(&self, action: &str, target: &str, content: Markup) -> Markup {
        self.post("act", &[("action", action), ("target", target), ("back", &self.here())], content)
    }

    /// As the latest decision, it has a key, and leads back to the case that it reopens.
    pub(crate) fn undo(&self, done: &ActionView, is_latest: bool) -> Markup {
        let query: Vec<(String, String)> = self.query().unwrap_or_default();
        let filters: Vec<_> = query
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .filter(|pair| ["rule", "board"].contains(&pair.0))
            .collect();
        let back = done
            .case
            .filter(|_| is_latest && done.players == 1)
            .map_or_else(|| self.here(), |case| self.case_link(case, &filters));
        self.undo_and_go_to(done, is_latest, &back)
    }

    pub(crate) fn undo_and_go_to(&self, done: &ActionView, is_latest: bool, back: &str) -> Markup {
        let (action, label) = match (done.share_of, done.players) {
            (Some(_), _) => ("undo_share", "Undo for this player".into()),
            (None, 1) => ("undo", "Undo".into()),
            (None, players) => ("undo", format!("Undo for all {}", grouped(players))),
        };
        self.post("act", &[("action", action), ("target", &done.seq.to_string()), ("back", back)], html! {
            button.small data-key=[is_latest.then_some("u")] aria-label={ (label) ": entry " (done.seq) } { (label) @if is_latest { " " (key("u")) } }
        })
    }

    /// Whom an action was about.
    pub(crate) fn subject(&self, action: &ActionView) -> Markup {
        html! {
            @if action.players > 1 { "of " (counted(action.players, "player")) }
            @else if action.player.is_some() { "· " (self.player(action.player.as_ref())) }
            @if let Some(case) = action.case.filter(|_| action.players == 1) { " · " a href=(self.case_link(case, &[])) { "case " (case) } }
            @if let Some(players) = action.share_of { span.muted { " · one of " (counted(players, "player")) } }
        }
    }

    pub(crate) fn actions(&self, actions: &[ActionView]) -> Markup {
        let rows = table(
            &["Entry", "When (UTC)", "Who", "What", "Why", ""],
            html! {
                @for action in actions { tr {
                    td.muted { (action.seq) }
                    td { (time(action.time)) }
                    td { (action.by.as_deref().unwrap_or(NOTHING)) }
                    td.wrap.what { (action.summary) " " (self.subject(action)) }
                    td.wrap.why {
                        bdi { (action.note.as_deref().unwrap_or(NOTHING)) }
                        @if let Some(filter) = &action.filter { p.muted.wrap { bdi { (filter) } } }
                    }
                    td.end {
                        @if let Some(undo) = action.undone_by { span.muted { "undone by " (undo) } }
                        @else if action.can_be_undone { (self.undo(action, false)) }
                    }
                } }
            },
        );
        html! { div.trail { (rows) } }
    }

    /// With `of_one_player` each row can be voided or restored, and otherwise it names its player.
    pub(crate) fn results(&self, results: &[ResultView], of_one_player: bool) -> Markup {
        let last = if of_one_player { "" } else { "Player" };
        table(
            &["Played (UTC)", "Result", "Stats", "Details", "State", "Findings", last],
            html! {
                @for result in results { tr {
                    td { (time(result.at)) }
                    td { bdi.id { (result.id) } }
                    td.wrap { (stats(&result.stats)) }
                    td.wrap.muted {
                        @if let Some(id) = &result.game_match { a href=(self.link("search", &[("q", id)])) { "match " bdi { (id) } } " " }
                        @if let Some(duration) = result.duration_ms { span.pair { (Span(if duration < 1_000 { duration } else { duration / 1_000 * 1_000 })) } " " }
                        @if let Some(outcome) = result.outcome { (outcome.name()) " " }
                        (tags(result))
                    }
                    td.wrap {
                        @if result.is_corrected { (badge("corrected")) } @else { (badge(result.state)) }
                        @if !result.late.is_empty() { " " (badge("late")) span.muted { " on " (result.late.join(", ")) } }
                        @if let Some(original) = &result.replaces { span.muted { " corrects " bdi.id { (original) } } }
                    }
                    td.wrap { @for finding in &result.findings { span.tag title=(finding.message) { (finding.rule) } " " } }
                    @if !of_one_player { td { (self.player(result.player.as_ref())) } }
                    @else if result.player.is_none() || result.is_corrected { td {} }
                    @else {
                        @let (action, label) = match result.state {
                            ResultState::Counted | ResultState::Held => ("void", "Void"),
                            ResultState::Voided | ResultState::Rejected => ("restore", "Restore"),
                        };
                        td.end { (self.action(action, result.id.as_str(), html! { button.small aria-label={ (label) " result " (result.id) } { (label) } })) }
                    }
                } }
            },
        )
    }

    pub(crate) fn linked(&self, linked: &[LinkedPlayer]) -> Markup {
        if linked.is_empty() {
            return html! { p.muted { "Nobody else was found on their devices." } };
        }
        let rows = html! { @for other in linked { tr {
            td { (self.player(Some(&other.player))) }
            td { (status(&other.status)) @if let Some(case) = other.open_case { " " a href=(self.case_link(case, &[])) { "case " (case) } } }
            td { (age(other.first_seen)) }
            td { @for device in &other.devices {
                a href=(self.link("rules", &[("device", &device.hex())])) title="Exempt this device" { code { (device.hex()[..6]) } } " "
            } }
        } } };
        html! {
            (table(&["Player", "Status", "First seen", "Device"], rows))
            @if linked.len() as i64 + 1 >= LINKED_SEATS { p.muted { "There may be more: only " (LINKED_SEATS) " devices are followed, to " (LINKED_SEATS) " accounts each." } }
        }
    }

    pub(crate) fn past_cases(&self, cases: &[&CaseSummary]) -> Markup {
        if cases.is_empty() {
            return html! { p.muted { "None." } };
        }
        let rows = html! { @for case in cases { tr {
            td { a href=(self.case_link(case.id, &[])) { "Case " (case.id) } }
            td { (badge(case.status.name())) }
            td.wrap { @for rule in &case.rules { span.tag { (rule) } " " } }
            td { (age(case.opened_at)) }
        } } };
        html! {
            (table(&["Case", "Status", "Rules", "Opened"], rows))
            @if cases.len() + 1 >= CASES_OF_A_PLAYER { p.muted { "These are their last cases. Their decisions lead to any earlier ones." } }
        }
    }

    pub(crate) fn case_status(&self, case: &CaseSummary) -> Markup {
        html! { (badge(case.status.name())) @if let Some(claimant) = self.claimant(case) { span.muted { " claimed by " (claimant) } } }
    }

    pub(crate) fn claimant(&self, case: &CaseSummary) -> Option<String> {
        let claim = case.claim.as_ref().filter(|_| case.status == CaseStatus::Open)?;
        Some(if claim.by == self.name() { "you".into() } else { claim.by.clone() })
    }
}
