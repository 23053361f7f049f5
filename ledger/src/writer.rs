//! The commit that moves a game's head.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use scoregate_model::{
    Case, Change, Commit, DecisionKind, Entry, Event, HashKey, Millis, Player, PlayerNumber, Seq, Tally,
};

use crate::sealed::Filter;
use crate::sql::Insert;
use crate::sql::Param::{Int, MaybeInt};
use crate::{
    Head, LedgerError, PeriodMarks, PlayerRow, Result, RuleCounts, Seat, Segment, Session, TallyRow, cases,
    commits, finding_counts, groups, links, log, periods, players, segments, standings,
};

/// Everything that one commit writes. Rows are whole, and replace any of the same key.
#[derive(Default)]
pub struct Writes {
    /// They take the numbers after the head's, in order.
    pub events: Vec<Event>,
    pub players: Vec<PlayerRow>,
    pub seats: Vec<Seat>,
    pub tallies: Vec<TallyRow>,
    pub cases: Vec<Case>,
    pub changes: Vec<Change>,
    pub periods: PeriodMarks,
    /// Those that are new.
    pub segments: Vec<Segment>,
    /// Beside the findings of the results among `events`.
    pub rule_counts: RuleCounts,
    /// The names of groups that may be new.
    pub groups: BTreeMap<PlayerNumber, Player>,
    /// Not written: what members gave their groups before the parts among `tallies`. Groups' rows are made from it.
    pub former_parts: BTreeMap<Segment, BTreeMap<PlayerNumber, Option<Tally>>>,
}

impl Writes {
    pub fn of(event: Event) -> Self {
        Self { events: vec![event], ..Self::default() }
    }
}

/// If its commit succeeds, nothing that it read had changed under it.
pub struct Writer {
    pub(crate) session: Session,
    /// None where nothing can be read beside a commit.
    pub(crate) aside: Option<Session>,
    pub(crate) head: Head,
    pub(crate) filter: Option<Filter>,
    pub(crate) key: HashKey,
    /// That of the position which it will commit.
    pub(crate) token: i64,
}

/// A commit that is ready to be sent.
pub struct Prepared {
    session: Session,
    /// The time of the entry up to which its filter was trusted.
    filter_time: Option<Millis>,
    head: Head,
    commit: Commit,
    inserts: Vec<Insert>,
}

impl Writer {
    pub fn held_head(&self) -> Head {
        self.head
    }

    pub fn key(&self) -> &HashKey {
        &self.key
    }

    /// For reading rows that the commit under way, if there is one, leaves alone. It does not wait for that.
    pub fn aside(&mut self) -> &mut Session {
        self.aside.as_mut().filter(|_| self.session.would_wait()).unwrap_or(&mut self.session)
    }

    pub async fn commit(self, writes: Writes, time: Millis, wall_time: Millis) -> Result<(Head, Commit)> {
        self.prepare(writes, time, wall_time).commit().await
    }

    /// The commit is at `time`, or at the last commit's time if that is later. `wall_time` dates the
    /// recorded changes for trimming, since a replay's clock may be years behind.
    pub fn prepare(mut self, writes: Writes, time: Millis, wall_time: Millis) -> Prepared {
        let (from, mut head) = (self.head.position, self.head);
        let time = time.max(head.time);
        let numbered = writes.events.into_iter().zip(from.seq.0 + 1..);
        let entries: Vec<_> = numbered.map(|(event, seq)| Entry { seq: Seq(seq), time, event }).collect();
        for entry in &entries {
            head.position.seq = entry.seq;
            if entry.event.changes_catalog() {
                head.catalog_seq = entry.seq;
            }
            if matches!(&entry.event, Event::Decision(decision) if decision.kind == DecisionKind::Erasure) {
                head.erased_seq = entry.seq;
            }
        }
        if !entries.is_empty() {
            head.position.token = self.token;
            head.time = time;
        }
        head.last_player = writes.players.iter().map(|player| player.number).fold(head.last_player, Ord::max);
        head.last_case = writes.cases.iter().map(|case| case.id).fold(head.last_case, Ord::max);
        head.wake_at = writes
            .players
            .iter()
            .filter_map(|player| player.state.status.next_expiry())
            .chain(head.wake_at)
            .min();
        let commit = Commit { from, to: head.position, changes: writes.changes };

        let [new_segments, segment_counts] = segments::insert(&writes.segments);
        let inserts = vec![
            log::insert(&entries, &self.key),
            links::insert(entries.iter().filter_map(|entry| {
                if let Event::Result(result) = &entry.event { Some((entry.seq, &**result)) } else { None }
            })),
            players::insert(&writes.players),
            groups::insert(&writes.groups),
            players::insert_seats(&writes.seats),
            standings::insert(&writes.tallies),
            new_segments,
            segment_counts,
            periods::insert(&writes.periods, head.position.seq, wall_time),
            cases::insert(&writes.cases),
            finding_counts::insert(&entries, &writes.rule_counts),
            commits::insert(&commit, wall_time),
        ];
        let filter_time = self.filter.map(|filter| {
            self.session.seal_below = filter.through;
            filter.time
        });
        Prepared { session: self.session, filter_time, head, commit, inserts }
    }

    /// Up to `limit` players whose status has run out by `now`. Committing then sets the next wake.
    pub async fn take_due_players(&mut self, now: Millis, limit: usize) -> Result<Vec<PlayerNumber>> {
        let mut waiting = self.session.next_to_wake(limit + 1).await?;
        let due = waiting.partition_point(|(at, _)| *at <= now).min(limit);
        self.head.wake_at = waiting.get(due).map(|(at, _)| *at);
        Ok(waiting.drain(..due).map(|(_, player)| player).collect())
    }

    /// Commits what was written through the session, and adds nothing to the log.
    pub async fn finish(self) -> Result<()> {
        self.session.commit().await
    }
}

impl Prepared {
    /// Where the log will be if this commits.
    pub fn head(&self) -> Head {
        self.head
    }

    /// Takes this commit's turn now, so that the next writer's reads wait for it.
    pub async fn take_turn(&mut self) -> Result<()> {
        self.session.connect().await
    }

    pub async fn commit(mut self) -> Result<(Head, Commit)> {
        let (head, from) = (self.head, self.commit.from);
        let advance = "UPDATE games SET head_seq = $2, commit_token = $3, head_time = $4, catalog_seq = $5,
                       last_player = $6, last_case = $7, wake_at = $8, erased_seq = $11
                       WHERE id = $1 AND head_seq = $9 AND commit_token = $10 AND seal_below <= $12
                       AND ($13 IS NULL OR $13 = (SELECT t.time FROM log t WHERE t.game = $1 AND t.seq = $12))
                       RETURNING id";
        let values = [
            Int(head.position.seq.0),
            Int(head.position.token),
            Int(head.time.0),
            Int(head.catalog_seq.0),
            Int(head.last_player.0),
            Int(head.last_case.0),
            MaybeInt(head.wake_at.map(|at| at.0)),
            Int(from.seq.0),
            Int(from.token),
            Int(head.erased_seq.0),
            Int(self.session.seal_below.0),
            MaybeInt(self.filter_time.map(|time| time.0)),
        ];
        if !self.session.insert_if(advance, &values, self.inserts).await? {
            return Err(LedgerError::WriteConflict);
        }
        self.session.commit().await?;
        Ok((head, self.commit))
    }
}

impl Deref for Writer {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

impl DerefMut for Writer {
    fn deref_mut(&mut self) -> &mut Session {
        &mut self.session
    }
}
