//! How far apart two orders are. Players are numbers here, and an order lists them best first.

use std::collections::BTreeMap;

use crate::{Band, Measures};

const TOP_SIZES: [usize; 3] = [10, 100, 1000];
const RBO_PERSISTENCE: f64 = 0.9;
const POINTS_MAX: usize = 400;

#[derive(Clone)]
pub(crate) struct Order {
    pub(crate) players: Vec<u32>,
    /// Each player's rank, or 0 if they are not in this order.
    ranks: Vec<u32>,
}

impl Order {
    pub(crate) fn new(players: Vec<u32>, population: usize) -> Self {
        let mut ranks = vec![0; population];
        for (rank, &player) in (1..).zip(&players) {
            ranks[player as usize] = rank;
        }
        Self { players, ranks }
    }

    pub(crate) fn rank(&self, player: u32) -> Option<u32> {
        self.ranks.get(player as usize).copied().filter(|&rank| rank > 0)
    }

    /// How many players both begin with. They are out of order with nobody, so they need no memory.
    pub(crate) fn common_start(&self, other: &Self) -> usize {
        self.players.iter().zip(&other.players).take_while(|(a, b)| a == b).count()
    }

    /// (rank here, rank there) of the players in both, in this order.
    fn shared_with<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (u32, u32)> + 'a {
        (1..).zip(&self.players).filter_map(|(rank, &player)| Some((rank, other.rank(player)?)))
    }
}

/// The measures that need no reference. The verdict is the caller's to give.
pub(crate) fn measure(live: &Order, candidate: &Order) -> Measures {
    let common = live.common_start(candidate);
    let ranks: Vec<_> = live.shared_with(candidate).skip(common).map(|(_, rank)| rank).collect();
    let shared = common + ranks.len();
    let shifts = || live.shared_with(candidate).map(|(a, b)| u64::from(a.abs_diff(b)));
    let pairs = shared as f64 * (shared as f64 - 1.0) / 2.0;
    let dropped_from_top = |size: usize| {
        let top = live.players.iter().take(size);
        top.filter(|&&player| candidate.rank(player).is_none_or(|rank| rank as usize > size)).count() as u64
    };
    Measures {
        players: (live.players.len() + candidate.players.len() - shared) as u64,
        rank_changed: shifts().filter(|&shift| shift > 0).count() as u64,
        moved: (ranks.len() - longest_rising(&ranks).len()) as u64,
        max_shift: shifts().max().unwrap_or(0),
        kendall_tau: if pairs > 0.0 { 1.0 - 2.0 * inversions(&ranks) as f64 / pairs } else { 1.0 },
        rbo: rank_biased_overlap(live, candidate),
        top: BTreeMap::from(TOP_SIZES.map(|size| (size.to_string(), dropped_from_top(size)))),
        ..Measures::default()
    }
}

/// The places of a longest rising subsequence. Whoever is outside it is who must move.
pub(crate) fn longest_rising(values: &[u32]) -> Vec<u32> {
    // The place of the lowest value that ends a subsequence of each length.
    let mut ends: Vec<u32> = Vec::new();
    let mut previous = vec![0; values.len()];
    for (place, &value) in values.iter().enumerate() {
        let length = match ends.last() {
            Some(&last) if values[last as usize] < value => ends.len(),
            _ => ends.partition_point(|&end| values[end as usize] < value),
        };
        previous[place] = length.checked_sub(1).map_or(0, |shorter| ends[shorter]);
        match ends.get_mut(length) {
            Some(end) => *end = place as u32,
            None => ends.push(place as u32),
        }
    }
    for length in (1..ends.len()).rev() {
        ends[length - 1] = previous[ends[length] as usize];
    }
    ends
}

/// Pairs that are out of order, counted with a Fenwick tree over the values, which start at 1.
fn inversions(values: &[u32]) -> u64 {
    let mut seen = vec![0u32; values.iter().max().map_or(0, |&max| max as usize) + 1];
    let mut count = 0;
    for &value in values.iter().rev() {
        let mut node = value as usize - 1;
        while node > 0 {
            count += u64::from(seen[node]);
            node &= node - 1;
        }
        node = value as usize;
        while let Some(total) = seen.get_mut(node) {
            *total += 1;
            node += node & node.wrapping_neg();
        }
    }
    count
}

/// Extrapolated, for lists of any two lengths: Webber, Moffat and Zobel (2010), equation 32.
fn rank_biased_overlap(a: &Order, b: &Order) -> f64 {
    let (short, long) = if a.players.len() <= b.players.len() { (a, b) } else { (b, a) };
    if short.players.is_empty() {
        return if long.players.is_empty() { 1.0 } else { 0.0 };
    }
    // Summed as a shortfall, so that equal orders give exactly 1.
    let (mut overlap, mut overlap_at_short_end, mut weight) = (0, 0, 1.0);
    let (mut shortfall, mut disagreement) = (0.0, 0.0);
    for (depth, &player) in (1..).zip(&long.players) {
        overlap += u32::from(short.rank(player).is_some_and(|rank| rank <= depth));
        if let Some(&other) = short.players.get(depth as usize - 1) {
            overlap += u32::from(long.rank(other).is_some_and(|rank| rank < depth));
            overlap_at_short_end = overlap;
        }
        let short_depth = f64::from(depth).min(short.players.len() as f64);
        disagreement = 1.0
            - f64::from(overlap - overlap_at_short_end) / f64::from(depth)
            - f64::from(overlap_at_short_end) / short_depth;
        shortfall += (1.0 - RBO_PERSISTENCE) * weight * disagreement;
        weight *= RBO_PERSISTENCE;
        if weight < f64::EPSILON * f64::EPSILON {
            break;
        }
    }
    (1.0 - shortfall - weight * disagreement).clamp(0.0, 1.0)
}

/// Ranks 1 to 10, 11 to 100, and so on.
pub(crate) fn bands(live: &Order, candidate: &Order) -> Vec<Band> {
    let mut bands: Vec<Band> = Vec::new();
    for (rank, other) in live.shared_with(candidate) {
        let index = (rank - 1).max(1).ilog10();
        for power in bands.len() as u32..=index {
            let first_rank = bands.last().map_or(1, |band| band.last_rank + 1);
            let last_rank = 10u64.pow(power + 1).min(live.players.len() as u64);
            bands.push(Band { first_rank, last_rank, ..Band::default() });
        }
        let band = &mut bands[index as usize];
        band.players += 1;
        band.rank_changed += u64::from(rank != other);
        band.max_shift = band.max_shift.max(rank.abs_diff(other).into());
    }
    bands
}

/// Stretches widen down the table, so the top is drawn whole and no outlier is sampled away.
pub(crate) fn points(live: &Order, candidate: &Order) -> Vec<(u64, u64)> {
    let per_unit = POINTS_MAX as f64 / (live.players.len() as f64 + 1.0).ln();
    let mut furthest: Vec<Option<(u32, u32)>> = vec![None; POINTS_MAX + 1];
    for (rank, other) in live.shared_with(candidate) {
        let kept = &mut furthest[(f64::from(rank).ln() * per_unit) as usize];
        if kept.is_none_or(|(a, b)| a.abs_diff(b) < rank.abs_diff(other)) {
            *kept = Some((rank, other));
        }
    }
    furthest.into_iter().flatten().map(|(a, b)| (a.into(), b.into())).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn measured(a: &[u32], b: &[u32]) -> Measures {
        measure(&Order::new(a.into(), 256), &Order::new(b.into(), 256))
    }

    fn letters(text: &str) -> Vec<u32> {
        text.bytes().map(u32::from).collect()
    }

    #[test]
    fn one_player_dropping_to_last_changes_every_rank_and_moves_one() {
        let found = measured(&letters("abcde"), &letters("bcdea"));
        assert_eq!((found.players, found.rank_changed, found.moved, found.max_shift), (5, 5, 1, 4));
        assert!((found.kendall_tau - 0.2).abs() < 1e-12);
    }

    #[test]
    fn swapping_the_first_two_costs_a_tenth_of_the_overlap() {
        assert!((measured(&letters("abcdefg"), &letters("bacdefg")).rbo - 0.9).abs() < 1e-12);
        assert_eq!(measured(&letters("abcdefg"), &letters("abcdefg")).rbo, 1.0);
    }

    fn common_subsequence(a: &[u32], b: &[u32]) -> usize {
        let mut best = vec![vec![0; b.len() + 1]; a.len() + 1];
        for i in 0..a.len() {
            for j in 0..b.len() {
                best[i + 1][j + 1] =
                    if a[i] == b[j] { best[i][j] + 1 } else { best[i][j + 1].max(best[i + 1][j]) };
            }
        }
        best[a.len()][b.len()]
    }

    /// The paper's formula, term by term.
    fn published_overlap(a: &[u32], b: &[u32]) -> f64 {
        let overlap = |d: usize| a.iter().take(d).filter(|x| b[..d.min(b.len())].contains(x)).count() as f64;
        let (s, l, p) = (a.len().min(b.len()), a.len().max(b.len()), RBO_PERSISTENCE);
        let seen: f64 = (1..=l).map(|d| overlap(d) / d as f64 * p.powi(d as i32)).sum();
        let unseen: f64 =
            (s + 1..=l).map(|d| overlap(s) * (d - s) as f64 / (s * d) as f64 * p.powi(d as i32)).sum();
        (1.0 - p) / p * (seen + unseen)
            + ((overlap(l) - overlap(s)) / l as f64 + overlap(s) / s as f64) * p.powi(l as i32)
    }

    fn orders() -> impl Strategy<Value = Vec<u32>> {
        prop::sample::subsequence((0..24).collect::<Vec<_>>(), 1..24).prop_shuffle()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 1_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn every_measure_agrees_with_brute_force(a in orders(), b in orders()) {
            let found = measured(&a, &b);
            let places: Vec<_> = a.iter().filter_map(|x| b.iter().position(|y| x == y)).collect();
            prop_assert_eq!(found.moved as usize, places.len() - common_subsequence(&a, &b));
            let signs: Vec<f64> = (0..places.len())
                .flat_map(|j| (0..j).map(move |i| (i, j)))
                .map(|(i, j)| if places[i] < places[j] { 1.0 } else { -1.0 })
                .collect();
            let tau = if signs.is_empty() { 1.0 } else { signs.iter().sum::<f64>() / signs.len() as f64 };
            prop_assert!((found.kendall_tau - tau).abs() < 1e-12);
            prop_assert!((found.rbo - published_overlap(&a, &b)).abs() < 1e-12);
            let dropped = a.iter().take(10).filter(|x| !b[..b.len().min(10)].contains(x)).count();
            prop_assert_eq!(found.top["10"], dropped as u64);
            let rising: Vec<_> = longest_rising(&a).iter().map(|&place| (place, a[place as usize])).collect();
            prop_assert!(rising.is_sorted_by(|x, y| x.0 < y.0 && x.1 < y.1));
        }
    }
}
