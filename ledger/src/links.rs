//! Which results were played on each link.

use scoregate_model::{RecordedResult, Seq};

use crate::erasure::UNWIPED;
use crate::sql::Param::Int;
use crate::sql::{Input, Insert};
use crate::{Result, Session, StoredResult, Stretch};

fn uses<'a>(results: impl Iterator<Item = (Seq, &'a RecordedResult)>) -> Input {
    let uses: Vec<_> = results
        .flat_map(|(seq, result)| result.links().map(move |link| (link.0, result.at.0, seq.0)))
        .collect();
    Input::default()
        .ints("link", uses.iter().map(|own| own.0))
        .ints("at", uses.iter().map(|own| own.1))
        .ints("seq", uses.iter().map(|own| own.2))
}

pub(crate) fn insert<'a>(results: impl Iterator<Item = (Seq, &'a RecordedResult)>) -> Insert {
    Insert { table: "link_uses", input: uses(results), on_conflict: "" }
}

impl Session {
    pub(crate) async fn delete_link_uses(&mut self, results: &[StoredResult]) -> Result<()> {
        let input = uses(results.iter().map(|stored| (stored.seq, &stored.result)));
        self.delete_each("link_uses", input).await
    }

    /// For each stretch, its first `limit` results in the table, whatever their state.
    pub(crate) async fn results_on_links(
        &mut self,
        stretches: &[Stretch],
        limit: i64,
    ) -> Result<Vec<Vec<StoredResult>>> {
        let first = format!(
            "SELECT u.seq FROM link_uses u WHERE u.link = i.owner AND (u.at, u.seq) >= (i.from_at, i.from_seq)
            AND (u.at, u.seq) < (i.to_at, i.to_seq) AND (
                NOT EXISTS {UNWIPED} OR (SELECT l.player FROM log l WHERE l.game = $1 AND l.seq = u.seq) NOT IN {UNWIPED}
            ) ORDER BY u.at, u.seq LIMIT $2"
        );
        let listed =
            if self.is_postgres() { format!("= ANY (ARRAY ({first}))") } else { format!("IN ({first})") };
        self.pages((&format!("t.game = $1 AND t.seq {listed}"), ""), &[Int(limit)], stretches).await
    }
}
