//! Cases that a person asks for: one by hand, or all that the detectors can find.

use scoregate_model::{
    Action, CaseId, Citation, Finding, InvalidField, Mode, Player, ResultId, limits, quoted,
};

use super::ReviewDesk;
use crate::base::{Actor, EngineError, Kind, Result};
use crate::detection::{Scan, Scanned};
use crate::players::player_named;
use crate::write::{Charges, Part};

impl ReviewDesk {
    /// Opens a case with these results of the player's, or adds them to the one that is open. They go on counting.
    pub async fn open_case(&self, player: &Player, ids: &[ResultId], actor: Actor) -> Result<CaseId> {
        let refuse = |reason| Err(InvalidField::new("results", reason).into());
        if ids.len() > limits::BATCH_RESULTS {
            return refuse(format!("holds more than the limit of {}", limits::BATCH_RESULTS));
        }
        let mut session = self.log.read().await?;
        let row = player_named(&mut session, player).await?;
        let number = row.number;
        let hashes: Vec<_> = ids.iter().map(|id| self.log.key().result(id)).collect();
        let found: foldhash::HashMap<_, _> =
            session.results_by_id(&hashes).await?.into_iter().map(|own| (own.0, own.1)).collect();
        drop(session);
        for (id, hash) in ids.iter().zip(&hashes) {
            let stored = found.get(hash).ok_or_else(|| EngineError::unknown(Kind::Result, id))?;
            if !row.holds(&stored.result) {
                return refuse(format!("the result {} is another player's", quoted(id.as_str())));
            } else if !stored.state.is_in_play() {
                return refuse(format!("the result {} is {} already", quoted(id.as_str()), stored.state));
            }
        }
        let finding = Finding::new(
            Finding::BY_HAND,
            Action::Flag,
            Mode::Enforce,
            "a reviewer asked for a closer look".into(),
        );
        let citations =
            vec![Citation { finding, results: found.values().map(|stored| stored.seq).collect() }];
        self.writer
            .act(
                vec![Part::Charge(Charges { player: number, citations, ring: None, detected_at: None })],
                actor,
            )
            .await?;
        let cases = self.log.read().await?.cases_of(&[number]).await?;
        let open = cases.iter().find(|row| row.case.status == scoregate_model::CaseStatus::Open);
        open.or(cases.first()).map(|row| row.case.id).ok_or(EngineError::Erased)
    }

    /// Answers once every detector has judged the whole log so far, and its cases are in the queue.
    pub async fn scan(&self) -> Result<Scan> {
        let as_of_seq = self.settlements.scanner.catch_up().await?;
        let (catalog, mut scan) = (self.projections.catalog(), Scan { as_of_seq, ..Scan::default() });
        for stats in self.rule_stats().await? {
            if catalog.rules.iter().any(|rule| rule.name == stats.name && rule.detector().is_some()) {
                scan.detectors.insert(
                    stats.name,
                    Scanned { findings: stats.findings, open_cases: stats.open, silent: stats.silent },
                );
            }
        }
        // The cases are open even if a board is down, and are rated once it is back.
        if !scan.detectors.is_empty() {
            self.rate_cases().await.ok();
        }
        Ok(scan)
    }
}
