//! Standings brought in from another leaderboard. They pass no rule.

use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use scoregate_ledger::Writes;
use scoregate_model::{Board, Catalog, Event, InvalidField, Millis, Opening, Player, Seq, TableKey};
use serde::{Deserialize, Serialize};

use super::pasts::Pasts;
use super::state::Admission;
use crate::base::{Actor, EngineError, Kind, Result};
use crate::players::{Account, LoggedResult, PlayerLog};
use crate::query::Scope;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewOpening {
    pub board: String,
    /// As a read names it. The default is the current one.
    #[serde(default)]
    pub period: Option<String>,
    pub player: Player,
    pub score: i64,
    pub achieved_at: Millis,
    pub through: Millis,
    /// For a score read while its source was taking the same results: the log's last entry at that moment.
    /// The score then holds the results up to there too, whatever their `at`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub as_of_seq: Option<Seq>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Opened {
    pub seq: Seq,
    pub duplicate: bool,
}

impl Admission {
    /// An opening replaces the player's last one on that board. The same one again changes nothing.
    pub(super) async fn open(
        &mut self,
        openings: Vec<NewOpening>,
        pasts: Pasts,
        actor: Actor,
    ) -> Result<Vec<Result<Opened>>> {
        let (mut writer, now) = self.begin().await?;
        let (head, catalog) = (writer.held_head(), self.catalog.clone());

        let valid = openings.iter().filter(|opening| check(opening, Millis::MAX).is_ok());
        let names = valid.map(|opening| &opening.player).unique().collect_vec();
        let rows = writer.players_by_name(&names).await?;
        let pasts = pasts.top_up(&mut writer, self.projections.view().era, &catalog).await?;
        let mut pasts =
            pasts.take_whole(&mut writer, &rows.iter().map(|row| row.number).collect_vec()).await?;
        let loaded = Account::load(&mut writer, &catalog, rows).await?;
        let mut accounts: BTreeMap<_, _> = loaded
            .into_iter()
            .map(|account| (account.row.name.clone(), (account.stored(), account)))
            .collect();

        let (mut writes, mut last_player) = (Writes::default(), head.last_player);
        let mut open = |sent: NewOpening| {
            check(&sent, now + catalog.definition.max_ahead)?;
            let unknown = || EngineError::unknown_among(Kind::Board, &sent.board, catalog.boards.keys());
            let board = catalog.boards.get(&sent.board).ok_or_else(unknown)?;

            let table = Scope { period: sent.period.clone(), ..Scope::default() }.target(board, now)?.table;
            check_board(&catalog, board, table.period())?;
            let board = catalog.in_period(board, table.period());
            let newcomer = || Account::newcomer(&sent.player, &mut last_player, sent.achieved_at);
            let (_, account) = accounts.entry(sent.player.clone()).or_insert_with(newcomer);
            if account.row.state.merged_into().is_some() {
                return Err(InvalidField::new(
                    "player",
                    "was merged into another, whose opening this would replace",
                )
                .into());
            }
            let (player, NewOpening { score, achieved_at, through, as_of_seq, .. }) =
                (account.row.number, sent);
            let past = pasts.entry(player).or_default();
            let adds_nothing = |old: &Opening| match as_of_seq {
                // Moving `through` on would drop the results that the source has not had since.
                Some(_) => {
                    let totals = addends(past, board, &table, old.through).scan(0, |total, (_, value)| {
                        *total += value;
                        Some(*total)
                    });
                    totals.chain([0]).any(|since| i128::from(old.score) + since == score.into())
                }
                None => (old.score, old.achieved_at, old.through) == (score, achieved_at, through),
            };
            if let Some((seq, _)) =
                past.openings.get(&(board.family, table.clone())).filter(|(_, old)| adds_nothing(old))
            {
                return Ok(Opened { seq: *seq, duplicate: true });
            }
            // A result from a clock that is ahead will count for itself, so it must not be in the score too.
            let ahead = addends(past, board, &table, through).filter(|(seq, _)| Some(*seq) <= as_of_seq);
            let out_of_range = || {
                InvalidField::new("score", "with the player's later results, would leave the 64-bit range")
            };
            let score = i128::from(score) - ahead.map(|(_, value)| value).sum::<i128>();
            let score = i64::try_from(score).map_err(|_| out_of_range())?;
            let (period, by) = (table.period(), actor.by.clone());
            let opening = Opening { board: board.family, period, player, score, achieved_at, through, by };
            let fold = |own: &Board| {
                own.ranking.fold_all(Some(own.ranking.opened(&opening)), past.counted_in(own, &table))
            };
            if fold(board).is_some_and(|tally| !tally.fits_in_64_bits()) {
                return Err(out_of_range().into());
            }
            let seq = Seq(head.position.seq.0 + writes.events.len() as i64 + 1);
            for own in catalog.family(board.family).filter(|own| own.keeps(period)) {
                account.tallies.set(own.id, table.clone(), fold(own));
            }
            past.openings.insert((board.family, table), (seq, opening.clone()));
            writes.events.push(Event::Opening(opening));
            Ok(Opened { seq, duplicate: false })
        };
        let answers = openings.into_iter().map(&mut open).collect();
        let newcomers = accounts.values_mut().filter(|(stored, _)| stored.state.is_none());
        writes.events.extend(
            Account::inherit_bans(&mut writer, newcomers.map(|(_, account)| account).collect(), now).await?,
        );
        for (name, (stored, account)) in &accounts {
            self.accounts.forget(name);
            account.write_changes(stored, &catalog, &mut writes);
        }
        self.commit(writer, writes, now).await?;
        Ok(answers)
    }
}

/// What each of a player's results from after `through` would add to a total, in log order. Rules
/// make no difference, since the other leaderboard ran none.
fn addends(
    past: &PlayerLog,
    board: &Board,
    table: &TableKey,
    through: Millis,
) -> impl Iterator<Item = (Seq, i128)> {
    let adds_up = board.ranking.adds_up();
    past.results.iter().filter_map(move |(seq, LoggedResult { result, .. })| {
        let is_later = adds_up && result.at > through && !past.replaced.contains(seq);
        let tally = (is_later && board.tables(result).any(|own| own == *table))
            .then(|| board.ranking.fold(None, result));
        Some((*seq, tally??.total()))
    })
}

/// A score from elsewhere can stand only for the one score that all of a board's rankings give.
fn check_board(catalog: &Catalog, board: &Board, period: Option<Millis>) -> Result<(), InvalidField> {
    let obstacle =
        catalog.family(board.family).filter(|own| own.is_ranked() && own.keeps(period)).find_map(|own| {
            let needs_results = own
                .ranking
                .key_against_openings()
                .map(|key| format!("its `{key}` needs a player's results one by one"));
            let rescoring = || {
                board
                    .ranking
                    .rescoring_key(&own.ranking)
                    .map(|key| format!("its ranking {} has another `{key}`", own.ranking_name))
            };
            needs_results.or_else(rescoring)
        });
    obstacle.map_or(Ok(()), |why| {
        Err(InvalidField::new("board", format!("{} takes no openings, since {why}", board.name)))
    })
}

fn check(opening: &NewOpening, latest: Millis) -> Result<(), InvalidField> {
    if Player::parse(opening.player.as_str())?.as_str().is_empty() {
        return Err(InvalidField::new("player", "must not be empty"));
    }
    let times = [("achieved_at", opening.achieved_at), ("through", opening.through)];
    times.into_iter().find(|(_, time)| *time > latest).map_or(Ok(()), |(field, time)| {
        Err(InvalidField::new(field, format!("{time} is more than max_ahead in the future")))
    })
}
