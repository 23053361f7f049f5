//! Asks a layout's own reads for ranks, and checks them against the order that it stores. This is
//! what finds a faulty merge of shards, and measures the error of estimated ranks.

use std::collections::BTreeMap;

use foldhash::HashMap;
use hdrhistogram::Histogram;
use scoregate_model::{Player, RankBy, Ranks, Seq, limits};
use scoregate_ranker::{Codec, Member, Page, RankerError, Start};
use tokio::time::Instant;

use crate::capture::{Capture, Damage};
use crate::history::{History, Values};
use crate::measures::Order;
use crate::styles::Styled;
use crate::{Latency, Result, Served, Side};

/// On a layout that counts its ranks: this many from the top, and as many spread over the rest.
const SAMPLE: usize = 500;
const TIMED_READS: usize = 30;
const TOP_ROWS: u64 = 100;
const AROUND_SPAN: u64 = 5;

#[derive(Default)]
pub(crate) struct Timings(BTreeMap<&'static str, Histogram<u32>>);

impl Timings {
    async fn time<T>(&mut self, kind: &'static str, read: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let answer = read.await;
        let new = || Histogram::new_with_max(60_000_000, 2).expect("these bounds are valid");
        self.0.entry(kind).or_insert_with(new).saturating_record(began.elapsed().as_micros() as u64);
        answer
    }

    pub(crate) fn latencies(&self) -> BTreeMap<String, Latency> {
        let latency = |micros: &Histogram<u32>| Latency {
            reads: micros.len(),
            p50_us: micros.value_at_quantile(0.5),
            p99_us: micros.value_at_quantile(0.99),
        };
        self.0.iter().map(|(kind, micros)| (kind.to_string(), latency(micros))).collect()
    }
}

#[derive(Default)]
pub(crate) struct Answers {
    pub(crate) summary: Served,
    /// The rank that was served, for each player to whom it was wrong.
    pub(crate) wrong: HashMap<u32, u64>,
}

/// What the order alone shows of a table whose reads are not asked.
pub(crate) fn unasked(
    side: &Side<'_>,
    style: Ranks,
    (capture, damage, order): (&Capture, &Damage, &Order),
) -> Answers {
    let styled =
        Styled::of(style, &capture.roster, order, side.generation.codec()).filter(|_| damage.0.is_empty());
    Answers {
        wrong: styled.iter().flat_map(|styled| styled.misranked(order)).collect(),
        ..Answers::default()
    }
}

pub(crate) async fn check(
    side: &Side<'_>,
    style: Ranks,
    (capture, damage, order): (&Capture, &Damage, &Order),
    history: &mut History<'_>,
    timings: &mut Timings,
) -> Result<Answers> {
    let (generation, table) = (side.generation, &capture.table);
    let name = |number: &u32| capture.roster.player(*number);
    let spread = |count: usize| order.players.iter().step_by(order.players.len().div_ceil(count).max(1));
    let mut sample: Vec<u32> = match side.layout.rank_by {
        RankBy::Count => order.players.iter().take(SAMPLE).chain(spread(SAMPLE)).copied().collect(),
        RankBy::Scaled | RankBy::Histogram => order.players.clone(),
    };
    sample.sort_by_key(|&number| order.rank(number));
    sample.dedup();

    let (mut served, mut latest) = (Vec::new(), capture.as_of);
    let mut take = |page: Result<Page, RankerError>| {
        let page = page.map_err(|error| side.trouble(error))?;
        if page.as_of() < capture.as_of {
            return Err(side.trouble("it has gone back in the log"));
        }
        latest = page.positions.iter().flatten().map(|position| position.seq).fold(latest, Seq::max);
        let numbered =
            |row: &scoregate_ranker::Ranked| Some((capture.roster.find(&row.entry.player)?, row.rank));
        served.extend(page.rows.iter().filter_map(numbered));
        Ok(())
    };
    // Reads of damaged keys can fail outright, and would only show again what is already known.
    if !damage.0.is_empty() {
        return Ok(Answers::default());
    }
    let styled = capture.roster.work(|| Styled::of(style, &capture.roster, order, generation.codec()));
    let mut served_in_style = Vec::new();
    // Every other player at a time, since a row that follows another takes its styled rank from that one.
    let halves = sample.chunks(2 * limits::PAGE as usize).flat_map(|both| [both, &both[1..]]);
    for numbers in halves.filter(|numbers| !numbers.is_empty()).collect::<Vec<_>>() {
        let page = generation.lookup(table, &numbers.iter().step_by(2).map(name).collect::<Vec<_>>()).await;
        if let (Some(_), Ok(page @ Page { exact: true, .. })) = (&styled, &page) {
            let ranks = generation.styled_ranks(table, page).await.map_err(|error| side.trouble(error))?;
            served_in_style
                .extend(page.rows.iter().map(|row| capture.roster.find(&row.entry.player)).zip(ranks));
        }
        take(page)?;
    }
    // Past the first table, a few reads check the merge, and more would add nothing to the timings.
    for player in spread(if timings.0.is_empty() { TIMED_READS } else { 2 }).map(name) {
        take(timings.time("rank", generation.lookup(table, std::slice::from_ref(&player))).await)?;
        take(timings.time("around", generation.around(table, &player, AROUND_SPAN)).await)?;
        take(timings.time("top", generation.page(table, &Start::Offset(0), TOP_ROWS)).await)?;
    }
    history.extend_to(latest).await?;
    if styled.is_some() {
        // Those ranks do not say which position they are of.
        history.extend_to_head().await?;
    }

    let movers = Movers::since(capture.as_of, history.touched(table), generation.codec());
    let mut errors: HashMap<u32, (u64, u64)> = sample.iter().map(|&number| (number, (u64::MAX, 0))).collect();
    for (number, rank) in served {
        let error = movers.error(capture, order, number, rank);
        let worst = errors.entry(number).or_insert((u64::MAX, 0));
        if worst.0 == u64::MAX || error > worst.0 {
            *worst = (error, rank);
        }
    }
    let mut answers = Answers::default();
    for (number, (error, rank)) in errors {
        // Someone who was asked for and not served is as wrong as if they had been served rank 0.
        let error = if error == u64::MAX { movers.error(capture, order, number, 0) } else { error };
        answers.summary.asked += 1;
        if error > 0 {
            answers.summary.wrong += 1;
            answers.summary.total_error += error;
            answers.summary.max_error = answers.summary.max_error.max(error);
            answers.wrong.insert(number, rank);
        }
    }
    if let Some(styled) = styled {
        // One mover can shift every dense rank, so these are judged only at rest.
        let miscounted = served_in_style.into_iter().filter(|_| movers.players.is_empty()).filter_map(
            |(number, served)| {
                let own = styled.own[order.rank(number?)? as usize - 1];
                (served != u64::from(own)).then_some((number?, served))
            },
        );
        answers.wrong.extend(styled.misranked(order).chain(miscounted));
    }
    Ok(answers)
}

/// The players who changed while the reads went on. Each leaves the ranks that they crossed in doubt
/// by one; at rest there are none, and the check is exact.
struct Movers<'a> {
    codec: &'a Codec,
    players: foldhash::HashSet<&'a Player>,
    at_first: Vec<Member>,
    at_best: Vec<Member>,
    /// Only of those who were listed throughout.
    at_worst: Vec<Member>,
}

impl<'a> Movers<'a> {
    fn since(as_of: Seq, touched: &'a HashMap<Player, Values>, codec: &'a Codec) -> Self {
        let (mut at_first, mut at_best, mut at_worst) = (Vec::new(), Vec::new(), Vec::new());
        let mut players = foldhash::HashSet::default();
        for (player, values) in touched.iter().filter(|(_, values)| values.since(as_of).len() > 1) {
            let encode = |standing| codec.encode(player, standing).member;
            let mut members: Vec<_> = values.since(as_of).flatten().map(encode).collect();
            members.sort_by(|a, b| codec.compare(a, b));
            players.insert(player);
            at_first.extend(values.at(as_of).map(encode));
            at_best.extend(members.first().cloned());
            at_worst.extend(members.last().filter(|_| members.len() == values.since(as_of).len()).cloned());
        }
        for members in [&mut at_first, &mut at_best, &mut at_worst] {
            members.sort_by(|a, b| codec.compare(a, b));
        }
        Self { codec, players, at_first, at_best, at_worst }
    }

    /// How far `served` is from every rank that the player can have had.
    fn error(&self, capture: &Capture, order: &Order, number: u32, served: u64) -> u64 {
        let (player, Some(standing)) = (&capture.roster.player(number), &capture.roster.standing(number))
        else {
            return 0;
        };
        let Some(rank) = order.rank(number).filter(|_| !self.players.contains(player)) else { return 0 };
        let own = self.codec.encode(player, standing).member;
        let ahead = |members: &[Member]| {
            members.partition_point(|member| self.codec.compare(member, &own).is_lt()) as u64
        };
        let among_still = u64::from(rank) - ahead(&self.at_first);
        served.abs_diff(served.clamp(among_still + ahead(&self.at_worst), among_still + ahead(&self.at_best)))
    }
}
