//! The results of one player, device or link, in the order of play.

use itertools::Itertools;
use scoregate_model::{Millis, ResultState, Seq};

use crate::log::{COLUMNS, Named, code};
use crate::sealed::{By, Span, joined};
use crate::sql::Param::{self, Int};
use crate::sql::{Input, Lookup};
use crate::{Result, Session, StoredResult};

/// Whose results a [`Stretch`] asks for.
#[derive(Clone, Copy)]
pub enum Timeline {
    Player,
    Device,
    Link,
}

/// One owner's results from one (`at`, seq) up to but not including another.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub owner: i64,
    pub from: (Millis, Seq),
    pub to: (Millis, Seq),
}

type Pages = Vec<Vec<StoredResult>>;

fn spans(by: By, stretches: &[Stretch]) -> Vec<Span> {
    stretches.iter().map(|stretch| Span::of_stretch(by, stretch)).collect()
}

fn first_of(pages: Pages, others: Pages, limit: i64) -> Pages {
    let pages = pages.into_iter().zip(others).map(|(page, other)| joined(page, other, StoredResult::moment));
    pages.update(|page| page.truncate(limit as usize)).collect()
}

impl Session {
    /// For each stretch, its first `limit` results in time order, less a player's or a device's rejected ones. A device's also hold what its first
    /// player did on other devices.
    pub async fn results_in(
        &mut self,
        timeline: Timeline,
        stretches: &[Stretch],
        limit: i64,
    ) -> Result<Pages> {
        let skipped = Some(ResultState::Rejected);
        match timeline {
            Timeline::Player => self.results_of_players(stretches, limit, skipped).await,
            Timeline::Device => {
                let later = ("t.device = i.owner AND t.seat > 0", By::Device);
                let later = self.results_of_owners(later, stretches, limit, skipped).await?;
                let first = self.first_players(stretches).await?;
                Ok(first_of(later, self.results_of_players(&first, limit, skipped).await?, limit))
            }
            Timeline::Link => {
                let open = self.results_on_links(stretches, limit).await?;
                Ok(first_of(
                    open,
                    self.sealed_of_the_unerased(spans(By::Link, stretches), limit).await?,
                    limit,
                ))
            }
        }
    }

    pub(crate) async fn results_of_players(
        &mut self,
        stretches: &[Stretch],
        limit: i64,
        skipped: Option<ResultState>,
    ) -> Result<Pages> {
        self.results_of_owners(("t.player = i.owner AND t.game = $1", By::Player), stretches, limit, skipped)
            .await
    }

    async fn results_of_owners(
        &mut self,
        (owned, by): (&str, By),
        stretches: &[Stretch],
        limit: i64,
        skipped: Option<ResultState>,
    ) -> Result<Pages> {
        let matching = format!(
            "{owned} AND (t.at, t.seq) >= (i.from_at, i.from_seq) AND (t.at, t.seq) < (i.to_at, i.to_seq) AND t.state <> $3"
        );
        let params = [Int(limit), Int(skipped.and_then(code).unwrap_or(-1))];
        let open = self.pages((&matching, "ORDER BY t.at, t.seq LIMIT $2"), &params, stretches).await?;
        let wanted = |stored: &StoredResult| Some(stored.state) != skipped;
        let mut pages = open;
        for by in [by].into_iter().chain(skipped.is_none().then_some(By::PlayerRejected)) {
            pages =
                first_of(pages, self.sealed_in(spans(by, stretches), limit as usize, wanted).await?, limit);
        }
        Ok(pages)
    }

    /// The same stretches of each device's first player, or of nobody.
    async fn first_players(&mut self, devices: &[Stretch]) -> Result<Vec<Stretch>> {
        let matching = "t.device = i.device AND t.seat = 0";
        let lookup = Lookup { select: "i.n, t.player", table: "seats", matching, first: "" };
        let input = Input::default()
            .ints("n", 0..devices.len() as i64)
            .ints("device", devices.iter().map(|own| own.owner));
        let mut stretches = devices.iter().map(|&device| Stretch { owner: -1, ..device }).collect_vec();
        for (place, player) in self.lookup::<(i64, i64)>(lookup, &[], input).await? {
            stretches[place as usize].owner = player;
        }
        Ok(stretches)
    }

    /// For each stretch, the table's `first` results that are `matching` it.
    pub(crate) async fn pages(
        &mut self,
        (matching, first): (&str, &str),
        params: &[Param<'_>],
        stretches: &[Stretch],
    ) -> Result<Pages> {
        let input = Input::default()
            .ints("n", 0..stretches.len() as i64)
            .ints("owner", stretches.iter().map(|stretch| stretch.owner))
            .ints("from_at", stretches.iter().map(|stretch| stretch.from.0.0))
            .ints("from_seq", stretches.iter().map(|stretch| stretch.from.1.0))
            .ints("to_at", stretches.iter().map(|stretch| stretch.to.0.0))
            .ints("to_seq", stretches.iter().map(|stretch| stretch.to.1.0));
        let lookup = Lookup { select: &format!("{COLUMNS}, i.n AS name"), table: "log", matching, first };
        let mut pages = vec![Vec::new(); stretches.len()];
        for Named::<i64> { row, name: place } in self.lookup(lookup, params, input).await? {
            pages[place as usize].push(row.result()?);
        }
        Ok(pages)
    }
}

impl Stretch {
    pub fn all_of(owner: i64) -> Self {
        Self { owner, from: (Millis(i64::MIN), Seq(0)), to: (Millis(i64::MAX), Seq(i64::MAX)) }
    }
}
