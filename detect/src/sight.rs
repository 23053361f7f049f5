//! What one detector sees of a population, and what it reports.

use scoregate_model::{
    CaseStatus, Catalog, DeviceHash, Evidence, Exempt, Exemption, Millis, PlayerNumber, Rule, Sensitivity,
    Seq,
};

use crate::citations::Citations;
use crate::population::{Play, Population, Record};

pub(crate) const SECOND: i64 = 1_000;
pub(crate) const MINUTE: i64 = 60 * SECOND;
pub(crate) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;
/// A longer gap ends a sitting.
pub(crate) const SITTING_GAP_MAX: i64 = 30 * MINUTE;
/// With fewer players to learn from, nothing is known to be usual.
pub(crate) const VOTERS_MIN: usize = 20;
const VOTERS_MAX: usize = 20_000;

/// One player's part in something suspicious.
pub(crate) struct Sign {
    pub(crate) player: PlayerNumber,
    pub(crate) evidence: Evidence,
    pub(crate) results: Vec<Seq>,
}

/// A detector, once it has learned what is usual.
pub(crate) trait Judge: Send + Sync {
    /// Nothing has changed for the player before `from`. Several signs are a ring.
    fn judge(&self, sight: &Sight<'_>, player: PlayerNumber, from: Millis) -> Vec<Sign>;
}

pub(crate) struct Sight<'a> {
    pub(crate) population: &'a Population,
    pub(crate) citations: &'a Citations,
    pub(crate) catalog: &'a Catalog,
    pub(crate) rule: &'a Rule,
}

impl Sight<'_> {
    /// How much evidence is asked for, against the normal.
    pub(crate) fn strictness(&self) -> f64 {
        match self.rule.detector().map(|detector| detector.sensitivity) {
            Some(Sensitivity::Low) => 1.4,
            Some(Sensitivity::High) => 0.8,
            _ => 1.0,
        }
    }

    /// All of the players, or an even sample of them.
    pub(crate) fn voters(&self) -> impl Iterator<Item = PlayerNumber> {
        let players = &self.population.players;
        players.keys().copied().step_by(1 + players.len() / VOTERS_MAX)
    }

    pub(crate) fn record(&self, player: PlayerNumber) -> Option<&Record> {
        self.population.players.get(&player)
    }

    /// Whether one of a player's plays counts or is held, and is neither exempt nor dealt with by a reviewer.
    pub(crate) fn is_evidence(&self, player: PlayerNumber) -> impl Fn(&Play) -> bool {
        let (cited, all) = (self.citations.of(player, &self.rule.name), &self.catalog.exemptions);
        let until = |given: &Vec<Exemption>| {
            given.iter().filter(|given| given.covers(&self.rule.name)).filter_map(|given| given.until).max()
        };
        let own = all.get(&Exempt::Player(player)).and_then(until);
        let devices = all.range(Exempt::Device(DeviceHash(i64::MIN))..);
        move |play| {
            let is_used =
                |exempt: &Exempt| matches!(exempt, Exempt::Device(device) if device.0 as u32 == play.device);
            let exempt_until =
                devices.clone().filter(|own| is_used(own.0)).map(|own| until(own.1)).fold(own, Ord::max);
            let case = cited.and_then(|cited| *cited.get(&play.seq)?);
            play.is_in_play && Some(play.at) >= exempt_until && self.citations.outcome(case).is_none()
        }
    }

    /// Those that are evidence, in order of play. Nobody has any who has fewer than `least` in all.
    pub(crate) fn plays(&self, player: PlayerNumber, least: usize) -> Vec<Play> {
        let Some(record) = self.record(player).filter(|record| record.plays.len() >= least) else {
            return Vec::new();
        };
        let mut plays = record.plays.clone();
        plays.retain(self.is_evidence(player));
        plays
    }

    /// As [`Self::plays`], those whose time of day is known.
    pub(crate) fn timed_plays(&self, player: PlayerNumber, least: usize) -> Vec<Play> {
        let mut plays = self.plays(player, least);
        doubt_dates(&mut plays);
        plays.retain(|play| play.has_own_time);
        plays
    }

    /// How many results stand cited and undecided, once these are.
    pub(crate) fn cited_with(&self, player: PlayerNumber, results: &[Seq]) -> u64 {
        let Some(cited) = self.citations.of(player, &self.rule.name) else { return results.len() as u64 };
        let undecided = cited.values().filter(|&&case| self.citations.outcome(case).is_none());
        (undecided.count() + results.iter().filter(|seq| !cited.contains_key(seq)).count()) as u64
    }

    /// Whether a reviewer has approved or banned them for this already.
    pub(crate) fn is_dealt_with(&self, player: PlayerNumber) -> bool {
        let mut cases =
            self.citations.of(player, &self.rule.name).into_iter().flat_map(|cited| cited.values());
        cases.any(|&case| {
            matches!(self.citations.outcome(case), Some(CaseStatus::Approved | CaseStatus::Banned))
        })
    }
}

/// A bare date is midnight in some zone, and so on a quarter of an hour. So is a script's timer now and then,
/// but that has other results within the day and none at the same instant.
pub(crate) fn doubt_dates(plays: &mut [Play]) {
    for place in 0..plays.len() {
        let at = plays[place].at.0;
        if at % (15 * MINUTE) == 0 {
            let beside = [place.wrapping_sub(1), place + 1].map(|other| plays.get(other));
            let nearest = beside.into_iter().flatten().map(|other| (other.at.0 - at).abs()).min();
            plays[place].has_own_time &= nearest.is_some_and(|gap| (1..23 * HOUR).contains(&gap));
        }
    }
}

/// The milliseconds from each play to the next.
pub(crate) fn gaps(plays: &[Play]) -> impl Iterator<Item = i64> + Clone {
    plays.windows(2).map(|pair| pair[1].at.0 - pair[0].at.0)
}

/// The plays from `from` on, and so many before.
pub(crate) fn recent(plays: &[Play], from: Millis, before: usize) -> &[Play] {
    &plays[plays.partition_point(|play| play.at < from).saturating_sub(before)..]
}

/// The plays no further than `reach` from an instant.
pub(crate) fn around(plays: &[Play], at: Millis, reach: i64) -> &[Play] {
    let later = &plays[plays.partition_point(|play| play.at.0 < at.0 - reach)..];
    &later[..later.partition_point(|play| play.at.0 <= at.0 + reach)]
}
