//! Accounts that one hand drives report at the same moments. A party does too, but in the same match.

use foldhash::HashMap;
use itertools::Itertools;
use scoregate_model::{Evidence, Millis, PlayerNumber};

use crate::chance::surprise;
use crate::habits::sitting_gaps;
use crate::population::Play;
use crate::sight::{Judge, MINUTE, SECOND, SITTING_GAP_MAX, Sight, Sign, VOTERS_MIN, around, gaps, recent};

/// What may count as the same moment, the widest last.
const REACHES: [i64; 3] = [2 * SECOND, 5 * SECOND, 10 * SECOND];
/// Two players with results this close are both playing.
const NEARBY: i64 = 5 * MINUTE;
const TOGETHER_MIN: usize = 10;
/// Past the logarithm of the number of results, which bounds the number of pairs that are asked about.
const SURPRISE_MARGIN: f64 = 7.0;
/// Whoever else reports at a moment makes a coincidence likelier, beyond this many who could be the ring itself.
const RING_MAX: usize = 30;
/// The search for partners looks at about this many others for each result, and at no moment with more than the next.
const NEIGHBOURS_A_PLAY: usize = 32;
const NEIGHBOURS_MAX: usize = 4_000;
const PARTNERS_TRIED: usize = 12;

pub(crate) struct Lockstep {
    /// For each reach, the share of strangers' nearby results that fall within it. A coarse clock or a shared one raises it.
    shares: [f64; REACHES.len()],
    /// People's gaps within a sitting, in order.
    gaps: Vec<i64>,
}

fn neighbours<'a>(sight: &'a Sight<'_>, at: Millis, reach: i64) -> impl Iterator<Item = PlayerNumber> + 'a {
    let second = |at: i64| (at / SECOND).clamp(0, u32::MAX.into()) as u32;
    sight.population.by_second.between(second(at.0 - reach), second(at.0 + reach))
}

fn share_near(sorted: &[i64], value: i64, reach: i64) -> f64 {
    let below = |bound| sorted.partition_point(|&own| own < bound);
    (below(value + reach + 1) - below(value - reach)) as f64 / sorted.len().max(1) as f64
}

/// The chance that an instant is within `reach` of one of the plays that lie within `span` of it, by their rate alone.
fn by_rate(plays: &[Play], at: Millis, reach: i64, span: i64) -> f64 {
    around(plays, at, span).len() as f64 * (2 * reach + SECOND) as f64 / (2 * span + SECOND) as f64
}

impl Lockstep {
    pub(crate) fn learn(sight: &Sight<'_>) -> Option<Self> {
        let (mut within, mut voters, mut has_times) = ([0.0; REACHES.len()], 0, false);
        for player in sight.voters() {
            let Some(&own) = sight.timed_plays(player, 1).last() else { continue };
            has_times = true;
            // Whoever reported next after each of a few instants, which differ from voter to voter.
            let instants =
                (0..8).map(|step| own.at.0 - NEARBY + (37 * player.0 + 75 * step) * SECOND % (2 * NEARBY));
            let others = instants
                .filter_map(|at| neighbours(sight, Millis(at + NEARBY), NEARBY).next())
                .filter(|&other| other != player);
            let theirs = others
                .unique()
                .filter_map(|other| sight.record(other))
                .flat_map(|record| around(&record.plays, own.at, NEARBY));
            let apart = theirs
                .filter(|play| !play.shares_match_with(&own))
                .map(|play| (play.at.0 - own.at.0).abs())
                .collect_vec();
            for (sum, reach) in within.iter_mut().zip(REACHES).filter(|_| !apart.is_empty()) {
                *sum += apart.iter().filter(|&&apart| apart <= reach).count() as f64 / apart.len() as f64;
            }
            voters += usize::from(!apart.is_empty());
            if voters == 100 * VOTERS_MIN {
                break;
            }
        }
        let shares = within.map(|sum| sum / voters.max(VOTERS_MIN) as f64);
        has_times.then(|| Self { shares, gaps: sitting_gaps(sight).into_iter().sorted().collect() })
    }

    /// Those who most often reported beside these plays.
    fn likely_partners(sight: &Sight<'_>, player: PlayerNumber, plays: &[Play]) -> Vec<PlayerNumber> {
        let (mut counts, mut probed) = (HashMap::<_, usize>::default(), plays.iter());
        while let Some(play) = probed.next() {
            let beside = |reach, most| neighbours(sight, play.at, reach).take(most + 1).collect_vec();
            let mut found = beside(REACHES[2], NEIGHBOURS_A_PLAY);
            if found.len() > NEIGHBOURS_A_PLAY {
                // Too few moments could be looked at for anybody to come up often.
                let affordable = NEIGHBOURS_MAX.min(NEIGHBOURS_A_PLAY * plays.len() / (TOGETHER_MIN / 2));
                found = beside(REACHES[0], affordable);
                if found.len() > affordable {
                    probed.nth(affordable / NEIGHBOURS_A_PLAY);
                    continue;
                }
            }
            for &other in found.iter().filter(|&&other| other != player) {
                *counts.entry(other).or_default() += 1;
            }
            probed.by_ref().take(found.len() / NEIGHBOURS_A_PLAY).for_each(drop);
        }
        let often = counts.into_iter().filter(|&(_, count)| count >= TOGETHER_MIN / 2);
        often
            .k_largest_by_key(PARTNERS_TRIED, |&(other, count)| (count, other))
            .map(|(other, _)| other)
            .collect()
    }

    /// Each of `own` that was played while the other was playing, outside any match of theirs.
    fn trials<'a>(
        &self,
        own: &'a [Play],
        theirs: &'a [Play],
        their_gaps: &[i64],
        level: usize,
    ) -> Vec<Trial<'a>> {
        let (reach, mut trials) = (REACHES[level], Vec::<Trial<'_>>::new());
        for play in own {
            let nearby = around(theirs, play.at, NEARBY);
            let since_last = trials.last().map(|last| (play.at.0 - last.own.at.0, last.theirs.is_some()));
            // Results that were uploaded together are one event.
            if nearby.is_empty()
                || since_last.is_some_and(|last| last.0 <= reach)
                || nearby.iter().any(|other| other.shares_match_with(play))
            {
                continue;
            }
            // Two people who happen to be in step stay so if their rounds tend to last equally long.
            let staying = since_last
                .filter(|last| last.1)
                .map(|(gap, _)| share_near(their_gaps, gap, reach).max(share_near(&self.gaps, gap, reach)));
            let by_rates = [MINUTE, NEARBY].map(|span| by_rate(nearby, play.at, reach, span));
            let chance =
                by_rates.into_iter().chain(staying).fold(self.shares[level] * nearby.len() as f64, f64::max);
            trials.push(Trial {
                own: play,
                theirs: around(nearby, play.at, reach).first(),
                nearby: nearby.len(),
                chance,
            });
        }
        trials
    }

    /// The two players' signs, if they are in lockstep.
    fn pair(
        &self,
        sight: &Sight<'_>,
        (player, own): (PlayerNumber, &[Play]),
        other: PlayerNumber,
    ) -> Option<[Sign; 2]> {
        // Most who come up are opponents, or were on at the same time for one sitting.
        let theirs = &sight.record(other)?.plays;
        let is_beside = |play: &&Play| {
            around(theirs, play.at, REACHES[2]).first().is_some_and(|other| !other.shares_match_with(play))
        };
        own.iter().filter(is_beside).nth(TOGETHER_MIN - 1)?;
        let theirs = sight.timed_plays(other, TOGETHER_MIN);
        let their_gaps = gaps(&theirs).filter(|&gap| gap < SITTING_GAP_MAX).sorted().collect_vec();
        let needed = sight.strictness() * ((sight.population.plays as f64).ln() + SURPRISE_MARGIN);
        let plain = (0..REACHES.len()).rev().filter_map(|level| {
            own.iter()
                .filter(|play| !around(&theirs, play.at, REACHES[level]).is_empty())
                .nth(TOGETHER_MIN - 1)?;
            let mut trials = self.trials(own, &theirs, &their_gaps, level);
            let hits =
                trials.iter().filter_map(|trial| Some((trial.own.seq, trial.theirs?.seq))).collect_vec();
            let expected =
                |trials: &[Trial<'_>]| trials.iter().map(|trial| trial.chance.min(1.0)).sum::<f64>();
            let is_plain = |trials: &[Trial<'_>]| {
                surprise(hits.len(), trials.len(), expected(trials) / trials.len() as f64) >= needed
            };
            if hits.len() < TOGETHER_MIN || !is_plain(&trials) {
                return None;
            }
            for trial in &mut trials {
                let count = |reach, limit| neighbours(sight, trial.own.at, reach).take(limit).count();
                if let crowd @ 1.. = count(REACHES[level], NEIGHBOURS_MAX).saturating_sub(RING_MAX) {
                    let share = crowd as f64 / count(NEARBY, 100 * crowd) as f64;
                    trial.chance = trial.chance.max(share * trial.nearby as f64);
                }
            }
            let evidence = Evidence::Lockstep {
                together: hits.len() as u64,
                of_results: trials.len() as u64,
                within_ms: REACHES[level],
                by_chance: expected(&trials).round() as u64,
            };
            let (own, theirs) = hits.iter().copied().unzip();
            is_plain(&trials).then(|| {
                [(player, own), (other, theirs)].map(|(player, results)| Sign {
                    player,
                    evidence: evidence.clone(),
                    results,
                })
            })
        });
        // The narrowest reach that leaves out none of the results.
        plain.max_by_key(|[sign, _]: &[Sign; 2]| sign.results.len())
    }
}

struct Trial<'a> {
    own: &'a Play,
    /// The other's result at the same moment, if there is one.
    theirs: Option<&'a Play>,
    nearby: usize,
    chance: f64,
}

impl Judge for Lockstep {
    fn judge(&self, sight: &Sight<'_>, player: PlayerNumber, from: Millis) -> Vec<Sign> {
        let plays = sight.timed_plays(player, TOGETHER_MIN);
        let partners = Self::likely_partners(sight, player, recent(&plays, from, 100));
        partners.into_iter().filter_map(|other| self.pair(sight, (player, &plays), other)).flatten().collect()
    }
}
