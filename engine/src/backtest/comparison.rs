//! What a change of rules would have done, set against what was done.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use schemars::JsonSchema;
use scoregate_detect::Suspect;
use scoregate_model::{
    Action, CaseId, CaseStatus, Catalog, Citation, Decision, DecisionKind, Entry, Event, Finding,
    GameDefinition, Millis, Player, PlayerNumber, RecordedResult, ResultId, Seq, Verdict,
};
use serde::{Deserialize, Serialize};

use super::detectors::DetectorTrial;
use super::trial::Trial;
use super::{Backtester, ENTRIES_A_PAGE};
use crate::base::{Actor, Result};
use crate::detection::charge;
use crate::players::PlayerLog;
use crate::write::Part;

const EXAMPLES: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct BacktestOptions {
    /// Tries every rule on the whole log, not only those that differ from the ones in force.
    pub retroactive: bool,
    /// Who puts the new findings into cases. Without one, nothing changes.
    pub open_cases: Option<Actor>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Backtest {
    pub as_of_seq: Seq,
    pub results: u64,
    /// Results of erased players, which cannot be judged again.
    pub erased: u64,
    /// Results whose verdict, or whose findings, would differ.
    pub changed: u64,
    pub findings_changed: u64,
    pub verdicts: Vec<VerdictShift>,
    pub examples: Vec<ChangedVerdict>,
    pub rules: BTreeMap<String, Fired>,
    pub cases: CaseLoad,
    pub decisions: Agreement,
    pub top_100: BTreeMap<String, TopChange>,
    /// Why each detector under trial that would judge nobody is silent.
    pub silent: BTreeMap<String, String>,
    /// Results in no case that have a new finding, and their players.
    pub referable_results: u64,
    pub referable_players: u64,
    /// The first entry that put them into cases, if that was asked for.
    pub referred: Option<Seq>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct VerdictShift {
    pub from: Verdict,
    pub to: Verdict,
    pub results: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ChangedVerdict {
    pub id: ResultId,
    pub player: Option<Player>,
    pub at: Millis,
    pub from: Verdict,
    pub to: Verdict,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Fired {
    pub before: u64,
    pub after: u64,
    /// On whom it would fire.
    pub players: u64,
    /// Results that it could not judge, for want of a field.
    pub unjudged: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct CaseLoad {
    pub before: u64,
    pub after: u64,
    /// Days in UTC on which anything was played.
    pub days: u64,
    pub a_day_before: f64,
    pub a_day_after: f64,
    pub busiest_day_after: u64,
}

/// Decided cases, by whether any of their results would still go to a reviewer.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Agreement {
    pub upheld_and_caught: u64,
    pub upheld_and_missed: u64,
    pub approved_and_caught: u64,
    pub approved_and_spared: u64,
}

/// Each player with the rank that they hold, or would take.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct TopChange {
    pub leave: Vec<(u64, Player)>,
    pub enter: Vec<(u64, Player)>,
}

#[derive(Default)]
struct Comparison {
    report: Backtest,
    shifts: BTreeMap<(Verdict, Verdict), u64>,
    example_players: Vec<PlayerNumber>,
    fired_on: HashSet<(String, PlayerNumber)>,
    cases_by_day: BTreeMap<i64, u64>,
    /// Each recorded case's status, and whether the trial also has a finding in it.
    cases: HashMap<CaseId, (Option<CaseStatus>, bool)>,
    /// Players whose standing or listing may differ.
    affected: BTreeSet<PlayerNumber>,
    referable: BTreeMap<PlayerNumber, Vec<(Seq, Vec<Finding>)>>,
    /// The results that each rule has cited, in the log and in the trial.
    cited: [HashSet<(String, Seq)>; 2],
    newly_cited: BTreeMap<PlayerNumber, BTreeSet<Seq>>,
}

impl Comparison {
    fn result(&mut self, trial: &Trial, seq: Seq, recorded: &RecordedResult, tried: RecordedResult) {
        let report = &mut self.report;
        let Some(text) = &recorded.text else { return report.erased += 1 };
        report.results += 1;
        report.findings_changed += u64::from(recorded.findings != tried.findings);
        report.cases.before += u64::from(recorded.opened_case);
        *self.cases_by_day.entry(recorded.at.day()).or_default() += u64::from(tried.opened_case);
        for finding in &recorded.findings {
            report.rules.entry(finding.rule.clone()).or_default().before += 1;
        }
        for finding in &tried.findings {
            let fired = report.rules.entry(finding.rule.clone()).or_default();
            fired.after += 1;
            fired.players += u64::from(self.fired_on.insert((finding.rule.clone(), recorded.player)));
        }
        let reviewable = || tried.findings.iter().filter(|finding| finding.opens_case());
        let new: Vec<_> = reviewable().filter(|finding| trial.is_tried(finding)).cloned().collect();
        match recorded.case {
            Some(case) => self.cases.entry(case).or_default().1 |= reviewable().next().is_some(),
            None if !new.is_empty() => self.referable.entry(recorded.player).or_default().push((seq, new)),
            None => {}
        }
        self.affected.extend((recorded.findings != tried.findings).then_some(recorded.player));
        if recorded.verdict != tried.verdict {
            report.changed += 1;
            *self.shifts.entry((recorded.verdict, tried.verdict)).or_default() += 1;
            if report.examples.len() < EXAMPLES {
                let (id, from, to) = (text.id.clone(), recorded.verdict, tried.verdict);
                let (at, findings) = (recorded.at, tried.findings);
                report.examples.push(ChangedVerdict { id, player: None, at, from, to, findings });
                self.example_players.push(recorded.player);
            }
        }
    }

    /// A detector that is not under trial finds what it found at the time.
    fn citations(&mut self, trial: &Trial, entry: &Entry, decision: &Decision) {
        let citations = || decision.effects.citations.iter().filter(|own| own.finding.evidence.is_some());
        for Citation { finding, results } in citations() {
            let fired = self.report.rules.entry(finding.rule.clone()).or_default();
            fired.before += results.len() as u64;
            self.cited[0].extend(results.iter().map(|&seq| (finding.rule.clone(), seq)));
            if trial.is_tried(finding) {
                self.affected.insert(decision.player);
            } else {
                fired.after += results.len() as u64;
                fired.players += u64::from(self.fired_on.insert((finding.rule.clone(), decision.player)));
            }
        }
        if let DecisionKind::Detection { opened: true, .. } = decision.kind {
            self.report.cases.before += 1;
            if !citations().all(|own| trial.is_tried(&own.finding)) {
                *self.cases_by_day.entry(entry.time.day()).or_default() += 1;
            }
        }
    }

    fn suspect(&mut self, trial: &mut Trial, Suspect { player, citations }: &Suspect) -> Result<()> {
        trial.players.fetch(player)?;
        for Citation { finding, results } in citations {
            let fired = self.report.rules.entry(finding.rule.clone()).or_default();
            fired.players += u64::from(self.fired_on.insert((finding.rule.clone(), *player)));
            for key in results.iter().map(|&seq| (finding.rule.clone(), seq)) {
                if finding.opens_case() && !self.cited[0].contains(&key) {
                    self.newly_cited.entry(*player).or_default().insert(key.1);
                }
                fired.after += u64::from(self.cited[1].insert(key));
            }
            let tried = trial.players.at_hand.entry(*player).or_default();
            if finding.opens_case() && !std::mem::replace(&mut tried.has_open_case, true) {
                *self.cases_by_day.entry(tried.last_played.day()).or_default() += 1;
            }
            tried.state.status.restricted |= finding.enforces(Action::Restrict);
            self.affected.insert(*player);
        }
        Ok(())
    }

    fn decision(&mut self, trial: &Trial, entry: &Entry) {
        if let Some((case, Some(_), status)) = entry.event.case_step() {
            self.cases.entry(case).and_modify(|known| known.0 = Some(status));
        }
        // What an earlier backtest put into a case is not put there again.
        let Event::Decision(decision) = &entry.event else { return };
        self.citations(trial, entry, decision);
        if let Some(found) = self.referable.get_mut(&decision.player) {
            let referred: HashSet<_> = decision.effects.findings.iter().map(|(seq, _)| seq).collect();
            found.retain(|(seq, _)| !referred.contains(seq));
        }
    }

    fn sum_up(&mut self) {
        let report = &mut self.report;
        report.verdicts =
            self.shifts.iter().map(|(&(from, to), &results)| VerdictShift { from, to, results }).collect();
        let (before, after, days) =
            (report.cases.before, self.cases_by_day.values().sum(), self.cases_by_day.len() as u64);
        let [a_day_before, a_day_after] = [before, after].map(|cases| cases as f64 / days.max(1) as f64);
        let busiest_day_after = self.cases_by_day.values().copied().max().unwrap_or(0);
        report.cases = CaseLoad { before, after, days, a_day_before, a_day_after, busiest_day_after };
        for &(status, caught) in self.cases.values() {
            let agreement = &mut report.decisions;
            *match (status, caught) {
                (None | Some(CaseStatus::Open), _) => continue,
                (Some(CaseStatus::Approved), true) => &mut agreement.approved_and_caught,
                (Some(CaseStatus::Approved), false) => &mut agreement.approved_and_spared,
                (_, true) => &mut agreement.upheld_and_caught,
                (_, false) => &mut agreement.upheld_and_missed,
            } += 1;
        }
        self.referable.retain(|_, found| !found.is_empty());
        for (player, found) in &self.referable {
            self.newly_cited.entry(*player).or_default().extend(found.iter().map(|own| own.0));
        }
        report.referable_players = self.newly_cited.len() as u64;
        report.referable_results = self.newly_cited.values().map(BTreeSet::len).sum::<usize>() as u64;
    }
}

impl Backtester {
    /// Tries a definition's rules on the whole log. Its boards are not tried; those in force are used.
    pub async fn backtest(&self, definition: GameDefinition, options: BacktestOptions) -> Result<Backtest> {
        let proposed =
            Catalog::of(&definition.sealed(self.log.key(), &self.projections.catalog().definition))?.rules;
        let turn = self.heavy_work.lock().await;
        let as_of = self.projections.learn_head().await?.position.seq;
        let mut comparison = Comparison::default();
        comparison.report.as_of_seq = as_of;
        comparison.report.rules = proposed.iter().map(|rule| (rule.name.clone(), Fired::default())).collect();
        let mut trial = Trial::new(
            &self.log.read().await?.catalog_entries(Seq(0), as_of).await?,
            proposed,
            options.retroactive,
        )?;
        let (catalog, mut detectors) = (self.projections.catalog(), DetectorTrial::of(&trial, self.memory));
        for after in (0..as_of.0).step_by(ENTRIES_A_PAGE as usize) {
            let entries =
                self.log.read().await?.entries(Seq(after), ENTRIES_A_PAGE.min(as_of.0 - after)).await?;
            let pasts =
                PlayerLog::read_with_kin(&mut self.log.read().await?, &trial.logs_needed(&entries)).await?;
            for entry in &entries {
                let tried = trial.step(entry, &pasts)?;
                detectors.iter_mut().for_each(|detectors| detectors.read(entry, tried.as_ref()));
                match (tried, &entry.event) {
                    (Some(tried), Event::Result(recorded)) => {
                        comparison.result(&trial, entry.seq, recorded, tried)
                    }
                    _ => comparison.decision(&trial, entry),
                }
            }
            trial.keep_within(self.memory.each_backtest() as usize)?;
            if let Some(detectors) = &mut detectors {
                detectors.judge_if_due(&catalog, as_of).await;
            }
        }
        let mut groups = Vec::new();
        if let Some(found) = detectors {
            for suspect in found.groups.iter().flatten() {
                comparison.suspect(&mut trial, suspect)?;
            }
            (groups, comparison.report.silent) = (found.groups, found.silences);
        }
        comparison.sum_up();
        for (rule, &unjudged) in &trial.unjudged {
            comparison.report.rules.entry(rule.clone()).or_default().unjudged = unjudged;
        }
        let Comparison { mut report, example_players, affected, referable, .. } = comparison;
        let rows = self.log.read().await?.players_by_number(&example_players).await?;
        for (example, number) in report.examples.iter_mut().zip(example_players) {
            example.player = rows.iter().find(|row| row.number == number).map(|row| row.name.clone());
        }
        let in_force = self.projections.catalog();
        for board in in_force.boards.values() {
            report.top_100.insert(board.name.clone(), self.top_change(board, &trial, &affected).await?);
            self.projections.check_kept([board]).await?;
        }
        drop((trial, turn));
        if let Some(actor) = options.open_cases {
            let first =
                self.writer.act(referable.into_values().map(Part::Refer).collect(), actor.clone()).await?;
            groups
                .iter_mut()
                .flatten()
                .for_each(|suspect| suspect.citations.retain(|own| own.finding.opens_case()));
            report.referred = first.or(charge(&self.log, &self.writer, groups, None, actor).await?);
        }
        Ok(report)
    }
}
