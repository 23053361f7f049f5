//! Moving old results out of the `log` table. Each step is one short commit, which any gateway can follow with the next.

use itertools::Itertools;
use scoregate_model::{Millis, ResultState, Seq};

use super::blocks::block_of;
use super::index::{By, Key, Page, id_hash};
use super::merging::Run;
use crate::log::{COLUMNS, LogRow};
use crate::sql::Param::Int;
use crate::{GameLog, Lease, Result, Session};

const ENTRIES_A_PART: i64 = 8_192;
const LEASE: scoregate_model::Span = scoregate_model::Span(4_000);

#[derive(sqlx::FromRow)]
struct OpenRow {
    #[sqlx(flatten)]
    row: LogRow,
    id_hash: Vec<u8>,
    match_hash: Option<i64>,
    player: i64,
    at: Millis,
    device: Option<i64>,
    seat: Option<i64>,
}

impl GameLog {
    /// Seals whole parts of all but the newest `open` entries, and returns when there is no more to do.
    /// False if another gateway is at it.
    pub async fn seal(&self, open: i64) -> Result<bool> {
        let mut session = self.read().await?;
        let (head, part) = (session.head().await?, open.clamp(1, ENTRIES_A_PART));
        let due = Seq((head.position.seq.0 - open) / part * part).max(head.seal_below);
        if due == Seq(0) || session.sealed_below("").await? == due {
            return Ok(true);
        }
        drop(session);
        let mut lease = Lease::new(self, "sealing".into(), LEASE);
        if !lease.hold().await? {
            return Ok(false);
        }
        lease.release_after(self.seal_below(due)).await.map(|()| true)
    }

    async fn seal_below(&self, due: Seq) -> Result<()> {
        // Committed first, since writers count on the table's unique index for whatever lies above it.
        let announce =
            "UPDATE games SET seal_below = $2 WHERE id = $1 AND seal_below < $2 AND head_seq >= $2";
        self.write_one(announce, &[Int(due.0)]).await?;
        loop {
            let mut session = self.write_in_background().await?;
            let from = session.lock_sealed().await?;
            if !session.merge_some().await? {
                let end = session.head().await?.seal_below.min(Seq(from.0 + ENTRIES_A_PART));
                if end <= from {
                    return Ok(());
                }
                session.seal_part(from, end).await?;
            }
            session.commit().await?;
        }
    }
}

impl Session {
    /// Whoever changes what is or may be sealed holds this, and takes it after the head's lock.
    pub(super) async fn lock_sealed(&mut self) -> Result<Seq> {
        self.sealed_below(if self.is_postgres() { "FOR NO KEY UPDATE" } else { "" }).await
    }

    pub(super) async fn sealed_below(&mut self, lock: &str) -> Result<Seq> {
        let sql = format!("SELECT sealed_below FROM seals WHERE game = $1 {lock}");
        self.column(&sql, &[]).await?.pop().ok_or_else(crate::head::game_is_gone)
    }

    async fn seal_part(&mut self, from: Seq, end: Seq) -> Result<()> {
        let (part, bounds) =
            ("game = $1 AND seq >= $2 AND seq < $3 AND state IS NOT NULL", [Int(from.0), Int(end.0)]);
        let sql = format!(
            "SELECT {COLUMNS}, t.id_hash, t.match_hash, t.player, t.at, t.device, t.seat FROM log t WHERE {part} ORDER BY seq"
        );
        let rows: Vec<OpenRow> = self.query(&sql, &bounds).await?;

        let mut blocks = self.blocks([from].into_iter(), |_| true).await?;
        let (mut keys, mut linked, mut last_at) = (Vec::new(), Vec::new(), Millis(i64::MIN));
        // The keys come from the columns, since unpacking each result would be most of the work.
        for OpenRow { row, id_hash: id, match_hash, player, at, device, seat } in rows {
            let (seq, links) = (row.seq, row.links()?);
            let by = if row.state() == Some(ResultState::Rejected) { By::PlayerRejected } else { By::Player };
            keys.extend([Key::of_id(id_hash(id)?, seq), Key::new(by, player, at, seq)]);
            // As in the table, a device's first player is found by their own keys.
            let device = device.filter(|_| by == By::Player && seat > Some(0));
            keys.extend(device.map(|device| Key::new(By::Device, device, at, seq)));
            keys.extend(Key::erasable((at, seq), links.iter().copied(), match_hash));
            last_at = last_at.max(at);
            if !links.is_empty() {
                linked.push(row.result()?);
            }
            blocks.entry(block_of(seq)).or_default().push(row);
        }
        keys.sort_unstable();
        keys.dedup();
        let run = Run { level: 0, first_seq: from, last_seq: Seq(end.0 - 1), last_at };
        self.add_run(run).await?;
        self.replace_pages(&[], &Page::all_of(run.id(), &keys).collect_vec()).await?;
        self.put_blocks(&blocks).await?;
        self.delete_link_uses(&linked).await?;
        self.execute(&format!("DELETE FROM log WHERE {part} AND case_id IS NULL"), &bounds).await?;
        self.execute("UPDATE seals SET sealed_below = $2 WHERE game = $1", &[Int(end.0)]).await.map(drop)
    }
}
