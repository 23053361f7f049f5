//! Finding results in the log.

use scoregate_model::{CaseId, Finding, IdHash, MatchHash, Millis, Player, PlayerNumber, ResultState, Seq};

use crate::erasure::UNWIPED;
use crate::log::{COLUMNS, LogRow, Named, PLAYER_NAME, code};
use crate::sql::Param::{self, Bytes, Int, MaybeInt};
use crate::sql::{Input, Lookup, pack};
use crate::{Result, Session, StoredResult};

/// Whose results a [`Stretch`] asks for.
#[derive(Clone, Copy)]
pub enum Timeline {
    Player,
    Device,
    Link,
}

/// One owner's results, less a player's or a device's rejected ones, from one (`at`, seq) up to but not including another.
pub struct Stretch {
    pub owner: i64,
    pub from: (Millis, Seq),
    pub to: (Millis, Seq),
}

fn results(rows: Vec<LogRow>) -> Result<Vec<StoredResult>> {
    rows.into_iter().map(LogRow::result).collect()
}

impl Session {
    /// The results that have these ids, each with its player's name unless that was erased.
    pub async fn results_by_id(
        &mut self,
        ids: &[IdHash],
    ) -> Result<Vec<(IdHash, StoredResult, Option<Player>)>> {
        #[derive(sqlx::FromRow)]
        struct Found {
            #[sqlx(flatten)]
            named: Named,
            n: i64,
        }
        let select = &format!("{COLUMNS}, {PLAYER_NAME} AS name, i.n");
        let lookup = Lookup { select, table: "log", matching: "t.id_hash = i.id_hash", first: "" };
        let input = Input::default()
            .ints("n", 0..ids.len() as i64)
            .blobs("id_hash", ids.iter().map(|id| id.0.to_vec()));
        let rows = self.lookup(lookup, &[], input).await?.into_iter();
        rows.map(|Found { named, n }| Ok((ids[n as usize], named.row.result()?, named.name))).collect()
    }

    /// A match's results after `after`, in log order, with their players' names.
    pub async fn results_of_match(
        &mut self,
        game_match: MatchHash,
        after: Seq,
        limit: i64,
    ) -> Result<Vec<(StoredResult, Option<Player>)>> {
        let sql = format!(
            "SELECT {COLUMNS}, {PLAYER_NAME} AS name FROM log t WHERE match_hash = $2 AND seq > $3 ORDER BY seq LIMIT $4"
        );
        let rows = self.query(&sql, &[Int(game_match.0), Int(after.0), Int(limit)]).await?;
        rows.into_iter().map(|Named { row, name }| Ok((row.result()?, name))).collect()
    }

    /// The first `limit` results of each case, in log order.
    pub async fn results_of_cases(&mut self, cases: &[CaseId], limit: i64) -> Result<Vec<StoredResult>> {
        let wanted = ("t.case_id = i.key AND t.game = $1", "ORDER BY t.seq LIMIT $2");
        results(self.log_rows(wanted, &[Int(limit)], cases.iter().map(|case| case.0)).await?)
    }

    /// For each stretch, its first `limit` results in time order. A device's also hold what its first
    /// player did on other devices.
    pub async fn results_in(
        &mut self,
        timeline: Timeline,
        stretches: &[Stretch],
        limit: i64,
    ) -> Result<Vec<Vec<StoredResult>>> {
        let parts: &[_] = match timeline {
            Timeline::Player => &["t.player = i.owner AND t.game = $1"],
            Timeline::Device => &[
                "t.device = i.owner AND t.seat > 0",
                "t.player = (SELECT s.player FROM seats s WHERE s.device = i.owner AND s.seat = 0) AND t.game = $1",
            ],
            Timeline::Link => return self.results_on_links(stretches, limit).await,
        };
        let within = "(t.at, t.seq) >= (i.from_at, i.from_seq) AND (t.at, t.seq) < (i.to_at, i.to_seq) AND t.state <> $3";
        let parts: Vec<_> = parts
            .iter()
            .map(|owned| (format!("{owned} AND {within}"), "ORDER BY t.at, t.seq LIMIT $2"))
            .collect();
        let mut pages =
            self.pages(&parts, &[Int(limit), MaybeInt(code(ResultState::Rejected))], stretches).await?;
        pages.iter_mut().for_each(|page| page.truncate(limit as usize));
        Ok(pages)
    }

    /// For each stretch, in time order, the `first` results that are `matching` it by any of the parts.
    pub(crate) async fn pages(
        &mut self,
        parts: &[(String, &str)],
        params: &[Param<'_>],
        stretches: &[Stretch],
    ) -> Result<Vec<Vec<StoredResult>>> {
        let mut pages = vec![Vec::new(); stretches.len()];
        for (matching, first) in parts {
            let input = Input::default()
                .ints("n", 0..stretches.len() as i64)
                .ints("owner", stretches.iter().map(|stretch| stretch.owner))
                .ints("from_at", stretches.iter().map(|stretch| stretch.from.0.0))
                .ints("from_seq", stretches.iter().map(|stretch| stretch.from.1.0))
                .ints("to_at", stretches.iter().map(|stretch| stretch.to.0.0))
                .ints("to_seq", stretches.iter().map(|stretch| stretch.to.1.0));
            let lookup = Lookup { select: &format!("{COLUMNS}, i.n AS name"), table: "log", matching, first };
            for Named::<i64> { row, name: place } in self.lookup(lookup, params, input).await? {
                pages[place as usize].push(row.result()?);
            }
        }
        pages.iter_mut().for_each(|page| page.sort_by_key(|stored| (stored.result.at, stored.seq)));
        Ok(pages)
    }

    /// The results among the `count` entries that follow `after`.
    pub async fn results_after(&mut self, after: Seq, count: i64) -> Result<Vec<StoredResult>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM log t WHERE game = $1 AND seq > $2 AND seq <= $3 AND state IS NOT NULL ORDER BY seq"
        );
        results(self.query(&sql, &[Int(after.0), Int(after.0 + count)]).await?)
    }

    pub async fn results_at(&mut self, seqs: &[Seq]) -> Result<Vec<StoredResult>> {
        results(
            self.log_rows(("t.game = $1 AND t.seq = i.key", ""), &[], seqs.iter().map(|seq| seq.0)).await?,
        )
    }

    /// A player's results from before an (`at`, seq), the last played first.
    pub async fn results_before(
        &mut self,
        player: PlayerNumber,
        (at, seq): (Millis, Seq),
        limit: i64,
    ) -> Result<Vec<StoredResult>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM log t WHERE player = $2 AND game = $1 AND (at, seq) < ($3, $4)
             ORDER BY at DESC, seq DESC LIMIT $5"
        );
        results(self.query(&sql, &[Int(player.0), Int(at.0), Int(seq.0), Int(limit)]).await?)
    }

    /// The first `limit` results of each match, in log order.
    pub async fn results_of_matches(
        &mut self,
        matches: &[MatchHash],
        limit: i64,
    ) -> Result<Vec<StoredResult>> {
        let wanted =
            (&*format!("t.match_hash = i.key AND t.player NOT IN {UNWIPED}"), "ORDER BY t.seq LIMIT $2");
        results(self.log_rows(wanted, &[Int(limit)], matches.iter().map(|hash| hash.0)).await?)
    }

    /// For a writer that holds the head row.
    pub async fn amend_results(
        &mut self,
        seqs: &[Seq],
        case: Option<CaseId>,
        later_findings: &[Finding],
    ) -> Result<()> {
        let sql = format!(
            "UPDATE log SET case_id = $2, later_findings = $3 WHERE game = $1 AND seq {}",
            self.among_input("seq")
        );
        let params = [MaybeInt(case.map(|case| case.0)), Bytes(&pack(&later_findings))];
        self.query_each::<()>(&sql, &params, Input::default().ints("seq", seqs.iter().map(|seq| seq.0)))
            .await
            .map(drop)
    }
}
