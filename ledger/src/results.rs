//! Finding results, in the log's table and then among the sealed.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use scoregate_model::{CaseId, Finding, IdHash, MatchHash, Millis, Player, PlayerNumber, Seq};

use crate::erasure::UNWIPED;
use crate::log::{COLUMNS, LogRow, Named, PLAYER_NAME};
use crate::sealed::{By, Span, joined};
use crate::sql::Param::{Bytes, Int, MaybeInt};
use crate::sql::{Input, Lookup, pack};
use crate::{PlayerRow, Result, Session, StoredResult, Stretch, Writer};

/// With its id, and its player's name unless that was erased.
type Identified = (IdHash, StoredResult, Option<Player>);

fn results(rows: Vec<LogRow>) -> Result<Vec<StoredResult>> {
    rows.iter().map(LogRow::result).collect()
}

impl Writer {
    /// The results that have any of the `doubted` ids. Of the `others`, at least those are found that would not
    /// make the commit fail.
    pub async fn results_already_in(
        &mut self,
        doubted: &[IdHash],
        others: &[IdHash],
    ) -> Result<Vec<Identified>> {
        let (filter, bound) = (self.filter.clone(), self.session.seal_below);
        let may_be_sealed =
            |id: &IdHash| bound > Seq(0) && filter.as_ref().is_none_or(|own| own.may_have_id(*id));
        let mut found = self.session.find_ids(doubted, may_be_sealed).await?;
        let others = others.iter().copied().filter(may_be_sealed).collect_vec();
        // With no filter, nothing keeps what the commit under way writes from being sealed before this one.
        let session = if filter.is_some() { self.aside() } else { &mut self.session };
        found.extend(session.find_ids(&others, |_| true).await?);
        Ok(found)
    }

    /// As [`Session::results_of_matches`], but quick for matches that are new.
    pub async fn rosters(&mut self, matches: &[MatchHash], limit: i64) -> Result<Vec<StoredResult>> {
        let may_be_sealed = |hash: &MatchHash| self.filter.as_ref().is_none_or(|own| own.may_have(hash.0));
        self.session.find_matches(matches, limit, may_be_sealed).await
    }
}

impl Session {
    pub async fn results_by_id(&mut self, ids: &[IdHash]) -> Result<Vec<Identified>> {
        self.find_ids(ids, |_| true).await
    }

    async fn find_ids(
        &mut self,
        ids: &[IdHash],
        may_be_sealed: impl Fn(&IdHash) -> bool,
    ) -> Result<Vec<Identified>> {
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
        let mut found = Vec::new();
        for Found { named, n } in self.lookup(lookup, &[], input).await? {
            found.push((ids[n as usize], named.row.result()?, named.name));
        }
        let open: HashSet<_> = found.iter().map(|own| own.0).collect();
        let rest = ids.iter().copied().filter(|id| !open.contains(id) && may_be_sealed(id)).collect_vec();
        let sealed = self.sealed_in(rest.iter().map(|&id| Span::of_id(id)).collect(), 1, |_| true).await?;
        let (ids, sealed): (Vec<_>, Vec<_>) =
            rest.into_iter().zip(sealed).filter_map(|(id, mut page)| Some((id, page.pop()?))).unzip();
        found.extend(
            ids.into_iter()
                .zip(self.with_names(sealed).await?)
                .map(|(id, (stored, name))| (id, stored, name)),
        );
        Ok(found)
    }

    pub async fn with_names(
        &mut self,
        results: Vec<StoredResult>,
    ) -> Result<Vec<(StoredResult, Option<Player>)>> {
        let players = self
            .players_by_number(&results.iter().map(|stored| stored.result.sender()).collect_vec())
            .await?;
        let names: BTreeMap<_, _> = players.into_iter().map(|row| (row.number, row.name)).collect();
        let names = results.iter().map(|stored| names.get(&stored.result.sender()).cloned()).collect_vec();
        Ok(results.into_iter().zip(names).collect())
    }

    /// A match's results after `after`, in log order, with their players' names.
    pub async fn results_of_match(
        &mut self,
        game_match: MatchHash,
        after: Seq,
        limit: i64,
    ) -> Result<Vec<(StoredResult, Option<Player>)>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM log t WHERE match_hash = $2 AND game + 0 = $1 AND seq > $3 ORDER BY seq LIMIT $4"
        );
        let open = results(self.query(&sql, &[Int(game_match.0), Int(after.0), Int(limit)]).await?)?;
        let sealed = self
            .sealed_in(vec![Span::of_match(game_match.0, after..Seq(i64::MAX))], limit as usize, |_| true)
            .await?;
        let mut found = joined(open, sealed.concat(), |stored| stored.seq);
        found.truncate(limit as usize);
        self.with_names(found).await
    }

    /// The last `limit` of a match's results from before an entry, the newest first.
    pub async fn last_results_of_match(
        &mut self,
        game_match: MatchHash,
        before: Seq,
        limit: i64,
    ) -> Result<Vec<StoredResult>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM log t WHERE match_hash = $2 AND game + 0 = $1 AND seq < $3 ORDER BY seq DESC LIMIT $4"
        );
        let open = self.query(&sql, &[Int(game_match.0), Int(before.0), Int(limit)]).await?;
        let sealed = self.last_sealed([Span::of_match(game_match.0, Seq(0)..before)], limit as usize).await?;
        results(joined(open, sealed, |row| row.seq).into_iter().rev().take(limit as usize).collect())
    }

    /// The first `limit` results of each match, in log order.
    pub async fn results_of_matches(
        &mut self,
        matches: &[MatchHash],
        limit: i64,
    ) -> Result<Vec<StoredResult>> {
        self.find_matches(matches, limit, |_| true).await
    }

    async fn find_matches(
        &mut self,
        matches: &[MatchHash],
        limit: i64,
        may_be_sealed: impl Fn(&MatchHash) -> bool,
    ) -> Result<Vec<StoredResult>> {
        let lookup = Lookup {
            select: &format!("{COLUMNS}, i.key AS name"),
            table: "log",
            matching: &format!("t.match_hash = i.key AND t.player NOT IN {UNWIPED}"),
            first: "ORDER BY t.seq LIMIT $2",
        };
        let input = Input::default().ints("key", matches.iter().map(|hash| hash.0));
        let mut rosters = BTreeMap::<_, Vec<_>>::new();
        for Named::<MatchHash> { row, name } in self.lookup(lookup, &[Int(limit)], input).await? {
            rosters.entry(name).or_default().push(row.result()?);
        }
        let old = matches.iter().copied().filter(may_be_sealed).collect_vec();
        let spans = old.iter().map(|hash| Span::of_match(hash.0, Seq(0)..Seq(i64::MAX))).collect();
        for (hash, sealed) in old.into_iter().zip(self.sealed_of_the_unerased(spans, limit).await?) {
            rosters.entry(hash).or_default().extend(sealed);
        }
        let first = |roster| {
            joined(roster, Vec::new(), |stored: &StoredResult| stored.seq).into_iter().take(limit as usize)
        };
        Ok(rosters.into_values().flat_map(first).sorted_by_key(|stored| stored.seq).collect())
    }

    /// For matches and links, whose keys outlast an erasure until it has wiped them all.
    pub(crate) async fn sealed_of_the_unerased(
        &mut self,
        spans: Vec<Span>,
        limit: i64,
    ) -> Result<Vec<Vec<StoredResult>>> {
        let erased =
            if spans.is_empty() || self.seal_below == Seq(0) { Vec::new() } else { self.unwiped().await? };
        self.sealed_in(spans, limit as usize, |stored| !erased.contains(&stored.result.sender())).await
    }

    /// The first `limit` results of each case, in log order.
    pub async fn results_of_cases(&mut self, cases: &[CaseId], limit: i64) -> Result<Vec<StoredResult>> {
        let wanted = ("t.case_id = i.key AND t.game = $1", "ORDER BY t.seq LIMIT $2");
        results(self.log_rows(wanted, &[Int(limit)], cases.iter().map(|case| case.0)).await?)
    }

    /// The entries of a case's results, each with the player who sent it.
    pub async fn senders_in_case(&mut self, case: CaseId) -> Result<Vec<(Seq, PlayerNumber)>> {
        self.query("SELECT seq, player FROM log WHERE case_id = $2 AND game = $1", &[Int(case.0)]).await
    }

    /// The last `limit` of a case's results from before an entry, the newest first.
    pub async fn last_results_of_case(
        &mut self,
        case: CaseId,
        before: Seq,
        limit: i64,
    ) -> Result<Vec<StoredResult>> {
        let wanted = ("t.case_id = i.key AND t.game = $1 AND t.seq < $3", "ORDER BY t.seq DESC LIMIT $2");
        let rows = self.log_rows(wanted, &[Int(limit), Int(before.0)], [case.0].into_iter()).await?;
        results(rows.into_iter().rev().collect())
    }

    /// The results among the `count` entries that follow `after`.
    pub async fn results_after(&mut self, after: Seq, count: i64) -> Result<Vec<StoredResult>> {
        self.rows_after(after, count)
            .await?
            .iter()
            .filter(|row| row.state.is_some())
            .map(LogRow::result)
            .collect()
    }

    pub async fn results_at(&mut self, seqs: &[Seq]) -> Result<Vec<StoredResult>> {
        let wanted = ("t.game = $1 AND t.seq = i.key", "");
        let open = self.log_rows(wanted, &[], seqs.iter().map(|seq| seq.0)).await?;
        let rest = seqs.iter().copied().filter(|seq| open.binary_search_by_key(seq, |row| row.seq).is_err());
        let sealed = self.sealed_at(rest.collect()).await?;
        results(joined(open, sealed, |row| row.seq))
    }

    /// A player's results from before an (`at`, seq), the last played first.
    pub async fn results_before(
        &mut self,
        player: &PlayerRow,
        before: (Millis, Seq),
        limit: i64,
    ) -> Result<Vec<StoredResult>> {
        let mut found = Vec::new();
        for sender in player.senders() {
            found.extend(self.sent_before(sender, before, limit).await?);
        }
        found.sort_by_key(|stored| std::cmp::Reverse(stored.moment()));
        found.truncate(limit as usize);
        Ok(found)
    }

    async fn sent_before(
        &mut self,
        player: PlayerNumber,
        (at, seq): (Millis, Seq),
        limit: i64,
    ) -> Result<Vec<StoredResult>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM log t WHERE player = $2 AND game = $1 AND (at, seq) < ($3, $4)
             ORDER BY at DESC, seq DESC LIMIT $5"
        );
        let open = results(self.query(&sql, &[Int(player.0), Int(at.0), Int(seq.0), Int(limit)]).await?)?;
        let from = open.get(limit as usize - 1).map_or((Millis(i64::MIN), Seq(0)), StoredResult::moment);
        let stretch = Stretch { owner: player.0, from, to: (at, seq) };
        let spans = [By::Player, By::PlayerRejected].map(|by| Span::of_stretch(by, &stretch));
        let sealed = results(self.last_sealed(spans, limit as usize).await?)?;
        Ok(joined(open, sealed, StoredResult::moment).into_iter().rev().take(limit as usize).collect())
    }

    /// For a writer that holds the head row.
    pub async fn set_excused(&mut self, seqs: &[Seq], is_excused: bool) -> Result<()> {
        let excused = is_excused.then_some(1);
        self.change_sealed(seqs.iter().copied(), |row| row.excused = excused).await?;
        let sql = format!("UPDATE log SET excused = $2 WHERE game = $1 AND seq {}", self.among_input("seq"));
        self.query_each::<()>(
            &sql,
            &[MaybeInt(excused)],
            Input::default().ints("seq", seqs.iter().map(|seq| seq.0)),
        )
        .await
        .map(drop)
    }

    /// For a writer that holds the head row.
    pub async fn amend_results(
        &mut self,
        seqs: &[Seq],
        case: Option<CaseId>,
        later_findings: &[Finding],
    ) -> Result<()> {
        let findings = pack(&later_findings);
        let amend = |row: &mut LogRow| (row.case_id, row.later_findings) = (case, Some(findings.clone()));
        let sealed = self.change_sealed(seqs.iter().copied(), amend).await?;
        if case.is_some() {
            self.copy_to_table(&sealed).await?;
        }
        let sql = format!(
            "UPDATE log SET case_id = $2, later_findings = $3 WHERE game = $1 AND seq {}",
            self.among_input("seq")
        );
        let params = [MaybeInt(case.map(|case| case.0)), Bytes(&findings)];
        self.query_each::<()>(&sql, &params, Input::default().ints("seq", seqs.iter().map(|seq| seq.0)))
            .await
            .map(drop)
    }
}
