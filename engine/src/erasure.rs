//! Takes an erased player's name out of the places that only copy it: reports and recorded changes.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use scoregate_ledger::{Session, Writer};
use scoregate_model::{Player, ReportId, Seq};
use scoregate_shadow::Report;

use crate::layouts::parsed;
use crate::{Game, LayoutState, Result};

const STAND_IN: &str = "(erased)";
/// Other gateways' followers get this long to pass an erasure, and this one's builds and diffs longer.
const GRACE_MIN: Duration = Duration::from_secs(1);
const GRACE_MAX: Duration = Duration::from_secs(60);

pub(crate) async fn scrub_reports(writer: &mut Writer, name: &Player) -> Result<()> {
    let (in_json, mut after) = (serde_json::json!(name).to_string(), ReportId(0));
    loop {
        let page = writer.reports_holding(&in_json, after).await?;
        if page.is_empty() {
            return Ok(());
        }
        for stored in page {
            after = stored.id;
            let mut report = parsed(stored)?;
            report.names_mut().filter(|named| *named == name).for_each(|named| *named = STAND_IN.into());
            writer.rewrite_report(after, &serde_json::json!(report).to_string()).await?;
        }
    }
}

/// For a report that was made while someone was being erased.
pub(crate) async fn scrub_unknown_names(session: &mut Session, report: &mut Report) -> Result<()> {
    let names: BTreeSet<_> = report.names_mut().map(|name| name.clone()).collect();
    let known = session.players_by_name(&names.iter().collect::<Vec<_>>()).await?;
    report
        .names_mut()
        .filter(|name| known.iter().all(|row| row.name != **name))
        .for_each(|name| *name = STAND_IN.into());
    Ok(())
}

impl Game {
    /// Followers need the name to take it out of their sets. One that has not by the end of the grace
    /// finds no way on, and rebuilds. Returns how far the changes have been purged.
    pub(crate) async fn purge_erased(&self, purged: Seq) -> Result<Seq> {
        let erased = self.log.read().await?.head().await?.erased_seq;
        if erased <= purged {
            return Ok(purged);
        }
        self.tops.clear();
        let began = Instant::now();
        loop {
            tokio::time::sleep(GRACE_MIN).await;
            let view = self.view();
            let mut layouts = view.catalog.boards.values().flat_map(|board| board.layouts.values());
            let have_passed = layouts.all(|layout| {
                let status = view.follower(layout).status.borrow();
                status.state() == LayoutState::Failing
                    || (status.position >= erased && status.progress.is_none())
            });
            if (have_passed && self.heavy_work.try_lock().is_ok()) || began.elapsed() > GRACE_MAX {
                break;
            }
        }
        self.tops.clear();
        self.old_tables.clear();
        self.feed.forget_recent();
        Ok(if self.log.purge_commits(erased).await? { erased } else { purged })
    }
}
