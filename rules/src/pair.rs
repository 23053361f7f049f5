//! Players who keep meeting each other.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use scoregate_model::{Millis, PlayerNumber, RecordedResult, Span, limits};

use crate::Moment;

/// Who played in one match, and for which team.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Roster(Vec<(PlayerNumber, Option<CompactString>)>);

/// By the match's id.
pub type Rosters = HashMap<CompactString, Roster>;

impl Roster {
    /// Results must come in log order.
    pub fn add(&mut self, result: &RecordedResult) {
        if let Some(text) = result.text.as_ref().filter(|_| self.0.len() < limits::PAIR_ROSTER) {
            self.0.push((result.player, text.team.clone()));
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Played {
    pub(crate) game_match: CompactString,
    team: Option<CompactString>,
}

impl Played {
    pub(crate) fn of(result: &RecordedResult) -> Option<Self> {
        Some(Self { game_match: result.game_match()?.into(), team: result.text.as_ref()?.team.clone() })
    }
}

/// One player's matches.
pub(crate) type Matches = BTreeMap<Moment, Played>;

/// Those less than `window` from `at`, up to half the limit on either side.
pub(crate) fn near(matches: &Matches, at: Millis, window: Span) -> impl Iterator<Item = &Played> {
    let start_of = Moment::start_of;
    let (first, next, end) = (start_of(at - window + Span(1)), start_of(at + Span(1)), start_of(at + window));
    let earlier = matches.range(first..next).rev().take(limits::PAIR_MATCHES / 2);
    earlier.chain(matches.range(next..end).take(limits::PAIR_MATCHES / 2)).map(|(_, played)| played)
}

/// The most times that the player met any one opponent. Without a team, everyone is an opponent.
pub(crate) fn most_meetings<'a>(
    player: PlayerNumber,
    matches: impl Iterator<Item = &'a Played>,
    rosters: &Rosters,
) -> i64 {
    let (mut seen, mut meetings) = (HashSet::default(), HashMap::<_, i64>::default());
    for played in matches {
        for (other, team) in rosters.get(&played.game_match).into_iter().flat_map(|roster| &roster.0) {
            if *other != player
                && (team.is_none() || *team != played.team)
                && seen.insert((&played.game_match, other))
            {
                *meetings.entry(other).or_default() += 1;
            }
        }
    }
    meetings.into_values().max().unwrap_or(0)
}
