//! Takes what names an erased player out of the ledger, and out of the places that only copy it: notes and reports.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use scoregate_ledger::{LedgerError, PlayerRow, Segment, Session, StoredReport, Writer};
use scoregate_model::{Catalog, FamilyId, Player, ReportId, Rows, Seq, TableKey};
use scoregate_shadow::Report;
use serde_json::json;

use crate::base::Result;
use crate::projection::Projections;
use crate::write::WriterHandle;

const STAND_IN: &str = "(erased)";

/// The actions whose notes name a player, or any whom merges have tied to them. Every note is searched beside the writer, which
/// then searches only the newest.
#[derive(Clone, Default)]
pub(crate) struct Mentions {
    era: u64,
    through: Seq,
    actions: BTreeMap<Player, Vec<Seq>>,
}

async fn mentioning(session: &mut Session, name: &Player, after: Option<Seq>) -> Result<Vec<Seq>> {
    let name = name.as_str();
    Ok(session.actions_noting(name, after, |note| blanked(note, name) != note).await?)
}

impl Mentions {
    pub(super) async fn of(projections: &Projections, player: &Player) -> Result<Self> {
        let (era, through) = (projections.view().era, projections.feed.vouched().seq);
        let (mut session, mut actions) = (projections.log.read().await?, BTreeMap::new());
        let mut players = Vec::new();
        for row in session.players_by_name(&[player]).await? {
            players.push(session.holder(row).await?);
        }
        while let Some(PlayerRow { name, state, .. }) = players.pop() {
            players.extend(session.players_by_number(&state.merged_from().collect_vec()).await?);
            actions.insert(name.clone(), mentioning(&mut session, &name, None).await?);
        }
        Ok(Self { era, through, actions })
    }

    pub(super) fn in_era(self, era: u64) -> Self {
        if self.era == era { self } else { Self::default() }
    }

    async fn blank(&self, writer: &mut Writer, name: &Player) -> Result<()> {
        let known = self.actions.get(name);
        let later = mentioning(writer, name, known.map(|_| self.through)).await?;
        for action in BTreeSet::from_iter([known.cloned().unwrap_or_default(), later].concat()) {
            writer.rewrite_note(action, |note| blanked(note, name.as_str())).await?;
        }
        Ok(())
    }
}

pub(crate) async fn wipe(
    writer: &mut Writer,
    catalog: &Catalog,
    (player, mentions): (&PlayerRow, &Mentions),
    mut played_in: BTreeSet<Segment>,
) -> Result<()> {
    writer.leave_segments(&played_in.iter().map(|own| (own.clone(), player.number)).collect_vec()).await?;
    for kept in writer.segments_among(&Vec::from_iter(played_in.iter().cloned())).await? {
        played_in.remove(&kept);
    }
    writer.wipe(player.number).await?;

    mentions.blank(writer, &player.name).await?;
    scrub_reports(writer, catalog, &json!(player.name.as_str()).to_string()).await?;
    let is_of_a_group = |(board, _): &Segment| {
        catalog.board_by_id(*board).is_some_and(|own| matches!(own.rows, Rows::Parts { .. }))
    };
    for (parts, table) in played_in.extract_if(.., is_of_a_group).collect_vec() {
        let Some((table, group)) = table.split_last() else { continue };
        wipe_group(writer, catalog, &group).await?;
        if table.is_segment() && !has_groups(writer, parts, &table).await? {
            if let Some(board) = catalog.board_by_id(parts).filter(|board| board.decides(table.period())) {
                writer.wipe_from_snapshots(board.family, &table).await?;
            }
            played_in.insert((parts, table));
        }
    }
    // One pass finds the reports that name any of the segments which were theirs alone.
    let names = played_in.iter().map(|(_, table)| table.segment().to_owned());
    let shared = names
        .reduce(|a, b| a.chars().zip(b.chars()).take_while(|(a, b)| a == b).map(|pair| pair.0).collect());
    match shared.map(|start| json!(start).to_string()) {
        Some(quoted) => scrub_reports(writer, catalog, &quoted[1..quoted.len() - 1]).await,
        None => Ok(()),
    }
}

/// It goes by the parts, which an erasure takes out at once, and their groups only as it commits.
async fn has_groups(
    session: &mut Session,
    parts: scoregate_model::BoardId,
    segment: &TableKey,
) -> Result<bool> {
    let first = session.segments_past(parts, &segment.clone().and(""), 1).await?.pop();
    Ok(first.and_then(|parts| parts.split_last()).is_some_and(|(own, _)| own == *segment))
}

impl WriterHandle {
    /// Wipes the names that only a dropped board or a filling had, since no erasure could find those.
    pub(crate) async fn wipe_unused_groups(&self) -> Result<()> {
        loop {
            let catalog = self.projections.fresh_view().await?.catalog.clone();
            let unused = self.projections.log.read().await?.unused_groups(&catalog).await?;
            if unused.is_empty() {
                return Ok(());
            }
            self.run(|admission| {
                Box::pin(async move {
                    let (mut writer, _) = admission.begin().await?;
                    for group in unused {
                        writer.wipe_if_unused(&admission.catalog, group).await?;
                    }
                    scrub_reports(&mut writer, &admission.catalog, r#""of_groups":true"#).await?;
                    Ok(writer.finish().await?)
                })
            })
            .await?;
            while !self.projections.log.drop_old_pages().await? {
                tokio::time::sleep(std::time::Duration::from_millis(500)).await;
            }
        }
    }
}

/// A group's name is a tag, so it goes with the last of its members.
async fn wipe_group(writer: &mut Writer, catalog: &Catalog, name: &str) -> Result<()> {
    let number = writer.key().group(name);
    let rows = writer.all_tallies(catalog, &[number]).await?;
    let parts = rows.iter().filter_map(|row| match catalog.board_by_id(row.board)?.rows {
        Rows::Groups { parts } => Some((parts, row.table.clone().and(name))),
        _ => None,
    });
    if writer.segments_among(&parts.collect_vec()).await?.is_empty() {
        writer.wipe_group(number).await?;
        scrub_reports(writer, catalog, &json!(name).to_string()).await?;
    }
    Ok(())
}

/// A note without a name, wherever that is not part of a longer word.
fn blanked(note: &str, name: &str) -> String {
    // Scripts from the CJK blocks on are written without spaces.
    let is_letter = |edge: Option<char>| edge.is_some_and(|c| c.is_alphanumeric() && c < '\u{2e80}');
    let runs_on = |a: &str, b: &str| is_letter(a.chars().next_back()) && is_letter(b.chars().next());
    let (mut blanked, mut copied) = (String::new(), 0);
    for (start, _) in note.match_indices(name) {
        let end = start + name.len();
        if !runs_on(&note[..start], name) && !runs_on(name, &note[end..]) {
            blanked.extend([&note[copied..start], STAND_IN]);
            copied = end;
        }
    }
    blanked + &note[copied..]
}

async fn scrub_reports(writer: &mut Writer, catalog: &Catalog, holding: &str) -> Result<()> {
    let mut after = ReportId(0);
    loop {
        let page = writer.reports_holding(holding, after).await?;
        if page.is_empty() {
            return Ok(());
        }
        for stored in page {
            after = stored.id;
            let (board, mut report) = (stored.board, parsed(stored)?);
            scrub(writer, catalog, board, &mut report).await?;
            writer.rewrite_report(after, &json!(report).to_string()).await?;
        }
    }
}

/// Blanks the players and the segments that the ledger no longer has.
pub(crate) async fn scrub(
    session: &mut Session,
    catalog: &Catalog,
    family: FamilyId,
    report: &mut Report,
) -> Result<()> {
    let Some(board) = catalog.family(family).next() else { return Ok(()) };
    let names: BTreeSet<_> = report.names_mut().map(|name| name.clone()).collect();
    let known = session.entrants(board, &names.iter().collect_vec()).await?;
    let known: BTreeSet<_> = known.into_iter().map(|row| row.name).collect();
    report.names_mut().filter(|name| !known.contains(*name)).for_each(|name| *name = STAND_IN.into());

    let (mut known, named) =
        (BTreeSet::new(), report.tables_mut().map(|table| table.clone()).unique().collect_vec());
    for own in catalog.rankings(board).collect_vec() {
        let Rows::Groups { parts } = own.rows else {
            let segments = named.iter().map(|table| (own.id, table.clone())).collect_vec();
            known.extend(session.segments_among(&segments).await?.into_iter().map(|(_, table)| table));
            continue;
        };
        for table in named.iter().filter(|table| table.is_segment()) {
            known.extend(has_groups(session, parts, table).await?.then(|| table.clone()));
        }
    }
    for table in report.tables_mut().filter(|table| table.is_segment() && !known.contains(*table)) {
        *table = TableKey::new(table.period(), [STAND_IN]);
    }
    Ok(())
}

#[test]
fn a_name_is_blanked_only_where_it_stands_alone() {
    for (note, name, expected) in [
        ("alt account of zelda-q, zelda-q's", "zelda-q", "alt account of (erased), (erased)'s"),
        ("a banana and a", "a", "(erased) banana and (erased)"),
        ("p1 is not p12", "p1", "(erased) is not p12"),
        ("这是小明的小号", "小明", "这是(erased)的小号"),
    ] {
        assert_eq!(blanked(note, name), expected);
    }
}

pub(crate) fn parsed(stored: StoredReport) -> Result<Report> {
    let report = serde_json::from_str(&stored.json).map_err(LedgerError::corrupt)?;
    Ok(Report { id: Some(stored.id), ..report })
}
