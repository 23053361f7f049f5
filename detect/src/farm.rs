//! Many accounts that are made within hours, on a few devices which links join. A family is too small for one,
//! a class has a device each, and a café or a carrier has too many users who came at other times.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use scoregate_model::{Evidence, Millis, PlayerNumber};

use crate::chance::{quantile, surprise, thousandths};
use crate::population::Use;
use crate::sight::{DAY, HOUR, Judge, Sight, Sign, VOTERS_MIN};

const ACCOUNTS_MIN: f64 = 8.0;
const MADE_WITHIN: i64 = 16 * HOUR;
/// Accounts that were made this close to each other are of one cohort.
const COHORT: i64 = DAY;
/// An address changes hands, so only its users within this time say whether it is a public one.
const TENANCY: i64 = 14 * DAY;
const STRANGERS_MAX: usize = 60;
const ACCOUNTS_MAX: usize = 1_000;
const SURPRISE_MIN: f64 = 4.0;
/// In a game's first days, a device with more accounts may be a placeholder that has had no time to look public.
const EARLY_PILE_MAX: usize = 6;
const EARLY: i64 = 2 * DAY;

pub(crate) struct Farm {
    /// The share of devices that have two accounts of one cohort.
    shared_devices: f64,
    /// When the game's first accounts were made, strays aside.
    began: i64,
}

fn born(sight: &Sight<'_>, player: PlayerNumber) -> Option<Millis> {
    sight.record(player)?.born
}

fn is_of_cohort(own: Option<Millis>, birth: Millis) -> bool {
    own.is_some_and(|own| (own.0 - birth.0).abs() <= COHORT)
}

fn overlap(a: &Use, b: &Use, slack: i64) -> bool {
    a.first.0 - slack <= b.last.0 && b.first.0 - slack <= a.last.0
}

/// The accounts of a cohort that were on a link within a day of one of them. None if the link is public.
fn sharers(sight: &Sight<'_>, own: &Use, birth: Millis) -> Option<Vec<PlayerNumber>> {
    let (mut cohort, mut strangers, mut tenants) = (Vec::new(), 0, 0);
    for player in sight.population.by_link.at(own.link) {
        let record = sight.record(player)?;
        let theirs = &record.uses[record.uses.binary_search_by_key(&own.link, |theirs| theirs.link).ok()?];
        if is_of_cohort(record.born, birth) {
            cohort.extend(overlap(own, theirs, DAY).then_some(player));
        } else {
            (strangers, tenants) = (strangers + 1, tenants + usize::from(overlap(own, theirs, TENANCY)));
        }
        if strangers > STRANGERS_MAX {
            return None;
        }
    }
    (tenants <= 2.max(cohort.len() / 2)).then_some(cohort)
}

/// Accounts, with the devices and the other links that join them.
#[derive(Default)]
struct Cluster {
    accounts: BTreeSet<PlayerNumber>,
    /// How many of the accounts each has.
    devices: BTreeMap<u32, usize>,
    on_shared_devices: BTreeSet<PlayerNumber>,
    links: u64,
}

impl Cluster {
    fn around(sight: &Sight<'_>, player: PlayerNumber, birth: Millis, pile_max: usize) -> Option<Self> {
        let (mut cluster, mut unvisited, mut seen) = (Self::default(), vec![player], BTreeSet::new());
        cluster.accounts.insert(player);
        while let Some(account) = unvisited.pop().filter(|_| cluster.accounts.len() <= ACCOUNTS_MAX) {
            for own in sight
                .record(account)?
                .uses
                .iter()
                .filter(|own| !sight.population.is_crowded(own.link) && seen.insert(own.link))
            {
                let mut found = sharers(sight, own, birth)
                    .filter(|found| !own.is_device || found.len() <= pile_max)
                    .unwrap_or_default();
                found.retain(|&other| !sight.is_dealt_with(other));
                if own.is_device && !found.is_empty() {
                    cluster.devices.insert(own.link, found.len());
                    cluster.on_shared_devices.extend(found.iter().filter(|_| found.len() > 1));
                }
                cluster.links += u64::from(!own.is_device && found.len() > 1);
                unvisited.extend(found.into_iter().filter(|&other| cluster.accounts.insert(other)));
            }
            // It gives up on what is plainly not reusing devices, as a carrier's newcomers on a game's first day are not.
            let visited = cluster.accounts.len() - unvisited.len();
            if visited > 16 + 4 * cluster.on_shared_devices.len() {
                return None;
            }
        }
        Some(cluster)
    }
}

impl Farm {
    /// Each device has one vote, unless it could be a farm's.
    pub(crate) fn learn(sight: &Sight<'_>) -> Option<Self> {
        let (mut is_shared, mut deviceless, mut births) = (BTreeMap::new(), 0, Vec::new());
        let mut suspects = BTreeSet::new();
        for (player, record) in sight.voters().filter_map(|player| Some((player, sight.record(player)?))) {
            births.extend(record.born.map(|birth| birth.0));
            let Some((device, birth)) = record.uses.iter().find(|own| own.is_device).zip(record.born) else {
                deviceless += 1;
                continue;
            };
            let users = sight.population.by_link.at(device.link).take(8);
            let shares = users.filter(|&other| is_of_cohort(born(sight, other), birth)).count() > 1;
            if shares && !suspects.contains(&device.link) {
                let cluster = Cluster::around(sight, player, birth, usize::MAX);
                let suspect =
                    cluster.filter(|cluster| cluster.on_shared_devices.len() >= ACCOUNTS_MIN as usize);
                suspects.extend(suspect.into_iter().flat_map(|cluster| cluster.devices.into_keys()));
            }
            *is_shared.entry(device.link).or_insert(false) |= shares;
        }
        let began = quantile(&mut births, 0.01).filter(|_| !is_shared.is_empty())?;
        is_shared.retain(|device, _| !suspects.contains(device));
        // Twenty more devices, of which one is shared, steady a young game.
        let (shared, devices) = (
            1 + is_shared.values().filter(|&&is_shared| is_shared).count(),
            VOTERS_MIN + is_shared.len() + deviceless,
        );
        Some(Self { shared_devices: shared as f64 / devices as f64, began })
    }
}

impl Judge for Farm {
    fn judge(&self, sight: &Sight<'_>, player: PlayerNumber, _: Millis) -> Vec<Sign> {
        let birth = born(sight, player).filter(|_| !sight.is_dealt_with(player));
        let pile_max = |birth: Millis| if birth.0 < self.began + EARLY { EARLY_PILE_MAX } else { usize::MAX };
        let Some(cluster) = birth.and_then(|birth| Cluster::around(sight, player, birth, pile_max(birth)))
        else {
            return Vec::new();
        };
        let least = (ACCOUNTS_MIN * sight.strictness()) as usize;
        let seats: usize = cluster.devices.values().sum();
        if cluster.on_shared_devices.len() < (least * 3 / 4).max(cluster.accounts.len().div_ceil(2))
            || surprise(seats - cluster.devices.len(), seats, self.shared_devices) < SURPRISE_MIN
        {
            return Vec::new();
        }
        // An account whose results were all voided still shows what the others are, and an exempt one does not.
        let members = cluster.accounts.iter().map(|&account| (account, sight.plays(account, 1)));
        let members = members.filter(|(account, plays)| {
            !plays.is_empty()
                || sight
                    .record(*account)
                    .is_some_and(|record| record.plays.iter().all(|play| !play.is_in_play))
        });
        let members = members.collect_vec();
        let births = members.iter().filter_map(|own| Some(born(sight, own.0)?.0)).sorted().collect_vec();
        if !births.windows(least).any(|run| run[least - 1] - run[0] <= MADE_WITHIN) {
            return Vec::new();
        }
        let evidence = Evidence::Farm {
            accounts: members.len() as u64,
            devices: cluster.devices.len() as u64,
            links: cluster.links,
            made_within_ms: births[births.len() - 1] - births[0],
            usual_shared_devices: thousandths(self.shared_devices),
        };
        let signs = members.into_iter().map(|(player, plays)| Sign {
            player,
            evidence: evidence.clone(),
            results: plays.iter().map(|play| play.seq).collect(),
        });
        signs.collect()
    }
}
