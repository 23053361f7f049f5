//! Many accounts that are made within hours, on a few devices which links join. A family is too small for one,
//! a class has a device each, and a café or a carrier has too many users who came at other times.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use scoregate_model::{Evidence, Millis, PlayerNumber};

use crate::chance::{surprise, thousandths};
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

pub(crate) struct Farm {
    /// The share of devices that have two accounts of one cohort.
    shared_devices: f64,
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
    fn around(sight: &Sight<'_>, player: PlayerNumber, birth: Millis) -> Option<Self> {
        let (mut cluster, mut unvisited, mut seen) = (Self::default(), vec![player], BTreeSet::new());
        cluster.accounts.insert(player);
        while let Some(account) = unvisited.pop() {
            for own in sight
                .record(account)?
                .uses
                .iter()
                .filter(|own| !sight.population.is_crowded(own.link) && seen.insert(own.link))
            {
                let mut found = sharers(sight, own, birth).unwrap_or_default();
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
            if visited > ACCOUNTS_MAX || visited > 16 + 4 * cluster.on_shared_devices.len() {
                return None;
            }
        }
        Some(cluster)
    }
}

impl Farm {
    pub(crate) fn learn(sight: &Sight<'_>) -> Option<Self> {
        // As many more voters again, of whom one in twenty shares, steady a young game.
        let (mut devices, mut shared, mut has_devices) = (VOTERS_MIN as f64, 1.0, false);
        for record in sight.voters().filter_map(|player| sight.record(player)) {
            let device = record.uses.iter().find(|own| own.is_device);
            let accounts = device.zip(record.born).map_or(1, |(device, birth)| {
                let users = sight.population.by_link.at(device.link).take(8);
                users.filter(|&other| is_of_cohort(born(sight, other), birth)).count().max(1)
            });
            has_devices |= device.is_some();
            devices += 1.0 / accounts as f64;
            shared += if accounts > 1 { 1.0 / accounts as f64 } else { 0.0 };
        }
        has_devices.then_some(Self { shared_devices: shared / devices })
    }
}

impl Judge for Farm {
    fn judge(&self, sight: &Sight<'_>, player: PlayerNumber, _: Millis) -> Vec<Sign> {
        let birth = born(sight, player).filter(|_| !sight.is_dealt_with(player));
        let Some(cluster) = birth.and_then(|birth| Cluster::around(sight, player, birth)) else {
            return Vec::new();
        };
        let least = (ACCOUNTS_MIN * sight.strictness()) as usize;
        let shared = cluster.devices.values().filter(|&&accounts| accounts > 1).count();
        if cluster.on_shared_devices.len() < (least * 3 / 4).max(cluster.accounts.len().div_ceil(2))
            || surprise(shared, cluster.devices.len(), self.shared_devices) < SURPRISE_MIN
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
