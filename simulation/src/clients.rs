//! Match servers, readers, reviewers, an engineer and a treasurer. Each retries, on any gateway, until it is answered.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use scoregate_engine::shadow::DiffVerdict;
use scoregate_engine::{
    Actor, Apply, BacktestOptions, Candidate, Command, EngineError, Flags, Game, Kept, Paging, Scope, Which,
};
use scoregate_model::{CaseStatus, Millis, Receipt, Ruling, Seq, Submission};
use serde_json::json;

use crate::cluster::{Cluster, Gateway};
use crate::history::{
    Edits, GAME, GRACE, History, MODES, Order, Outlier, PLAYERS, POINTS_MAX, Played, ROUND, ROUNDS, Read,
    Recorded, TableName,
};
use crate::world::{BEGAN, World};

/// Shorter than some faults, so that a retry can overtake its first attempt.
const PATIENCE_MS: u64 = 1_500;
/// Work that begins again if its caller hangs up.
pub(crate) const LONG_PATIENCE_MS: u64 = 15_000;

pub(crate) struct Clients<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) world: &'a World,
    pub(crate) history: RefCell<History>,
    last_id: Cell<u64>,
    /// The last entry that any of them has been told of.
    pub(crate) last_seq: Cell<Seq>,
}

fn submission(played: &Played) -> Submission {
    let Played { id, player, device, mode, points, at, replaces } = played;
    let json = json!({
        "id": id, "player": player, "device": device, "tags": { "mode": mode }, "stats": { "points": points },
        "at": at, "replaces": replaces,
    });
    Submission::from_json(&serde_json::value::to_raw_value(&json).expect("it is JSON"))
        .expect("it is a result")
}

pub(crate) fn scope(table: TableName, min_seq: Seq) -> (&'static str, Scope) {
    let scope = Scope { min_seq: Some(min_seq), ..Scope::default() };
    match table {
        TableName::Total => ("total", scope),
        TableName::Record(mode) => (
            "record",
            Scope { tags: mode.iter().map(|&mode| ("mode".into(), mode.into())).collect(), ..scope },
        ),
        TableName::Round(round) | TableName::BestOfRound(round) => {
            ("round", Scope { period: Some(format!("r{round}")), ..scope })
        }
    }
}

impl<'a> Clients<'a> {
    pub(crate) fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            world: &cluster.world,
            history: RefCell::default(),
            last_id: Cell::new(0),
            last_seq: Cell::new(Seq(1)),
        }
    }

    pub(crate) fn surprise(&self, what: String) {
        self.world.note(format_args!("SURPRISE {what}"));
        self.history.borrow_mut().surprises.push(what);
    }

    /// None if it is refused, which is a surprise unless a race with another client explains it.
    pub(crate) async fn ask<T>(
        &self,
        patience_ms: u64,
        call: impl AsyncFn(&Gateway, &Game) -> Result<T, EngineError>,
    ) -> Option<T> {
        use EngineError::{CaseClosed, Erased, GateShut, OpenCases, Refused, StaleCase, Unknown};
        match self.cluster.call(patience_ms, call).await {
            Ok(answer) => return Some(answer),
            Err(GateShut { report: Some(report), .. })
                if report.measures.verdict == DiffVerdict::Diverged
                    && (report.movement.is_none() || !report.measures.causes.candidate.is_empty()) =>
            {
                self.surprise(format!("a diff of exact layouts diverged: {:?}", report.measures.causes));
            }
            Err(
                CaseClosed { .. }
                | Erased
                | GateShut { .. }
                | OpenCases(_)
                | Refused(_)
                | StaleCase { .. }
                | Unknown { .. },
            ) => {}
            Err(error) => self.surprise(format!("a call was refused: {error}")),
        }
        None
    }

    /// Records an order before it is given, since it can land without an answer.
    pub(crate) async fn order(
        &self,
        order: Order,
        patience_ms: u64,
        call: impl AsyncFn(&Gateway, &Game, Actor) -> Result<Option<Seq>, EngineError>,
    ) -> bool {
        let place = self.history.borrow().orders.len();
        self.history.borrow_mut().orders.push(order.clone());
        let actor = Actor { by: Some(place.to_string()), note: None };
        let answer =
            self.ask(patience_ms, async |gateway, game| call(gateway, game, actor.clone()).await).await;
        self.world.note(format_args!("order {place}, {order:?}: {answer:?}"));
        if let Some(Some(seq)) = answer {
            self.history.borrow_mut().acknowledged.push((place, seq));
            self.last_seq.set(self.last_seq.get().max(seq));
        }
        answer.is_some()
    }

    /// The square crowds results onto a few players, who then meet the rate rule on several gateways at once.
    fn some_player(&self) -> String {
        format!("p{}", self.world.among(0..100).pow(2) * PLAYERS / 10_000)
    }

    /// One of the last few, by its place.
    fn some_result(&self) -> Option<(usize, Played)> {
        let results = &self.history.borrow().results;
        let place = results.len().checked_sub(1 + self.world.among(0..30) as usize)?;
        Some((place, results[place].played.clone()))
    }

    pub(crate) fn play(&self) -> Played {
        let (world, player) = (self.world, self.some_player());
        self.last_id.set(self.last_id.get() + 1);
        let (id, points) = (format!("result-{}", self.last_id.get()), world.among(1..POINTS_MAX + 3));
        if let Some((_, old)) = self.some_result().filter(|_| world.one_in(12)) {
            return Played { id, points, replaces: Some(old.id.clone()), ..old };
        }
        let device =
            if world.one_in(6) { format!("shared-{}", world.among(0..8)) } else { format!("own-{player}") };
        let at = BEGAN.max(Millis(world.now().0 - world.among(0..2 * GRACE)));
        Played { id, player, device, mode: world.pick(&MODES), points, at, replaces: None }
    }

    pub(crate) async fn send(
        &self,
        game: &Game,
        results: &[Played],
    ) -> Result<Vec<Result<Receipt, EngineError>>, EngineError> {
        game.writer
            .submit(results.iter().map(|played| Ok(submission(played))).collect(), Flags::default())
            .await
    }

    pub(crate) fn record(&self, played: Played, first_sent: Millis, answer: Result<Receipt, EngineError>) {
        self.world.note(format_args!("{played:?}: {answer:?}"));
        match answer {
            Ok(receipt) => {
                self.last_seq.set(self.last_seq.get().max(receipt.seq));
                let recorded = Recorded {
                    played,
                    first_sent,
                    first_answered: self.world.now(),
                    receipt,
                    repeats: Vec::new(),
                };
                self.history.borrow_mut().results.push(recorded);
            }
            // What it corrects has been voided, or its player erased.
            Err(EngineError::Refused(_) | EngineError::Invalid(_)) if played.replaces.is_some() => {}
            Err(error) => self.surprise(format!("{} was refused: {error}", played.id)),
        }
    }

    /// Sends new results, and after them some old ones again.
    pub(crate) async fn submit(&self, new: Vec<Played>, old: Vec<(usize, Played)>) {
        let (first_sent, (places, old)) = (self.world.now(), old.into_iter().unzip::<_, _, Vec<_>, Vec<_>>());
        let sent = [&new[..], &old].concat();
        let Some(answers) = self.ask(PATIENCE_MS, async |_, game| self.send(game, &sent).await).await else {
            return self.surprise("a batch was refused".into());
        };
        let mut answers = answers.into_iter();
        new.into_iter()
            .zip(answers.by_ref())
            .for_each(|(played, answer)| self.record(played, first_sent, answer));
        for (place, answer) in places.into_iter().zip(answers) {
            match answer {
                Ok(receipt) => self.history.borrow_mut().results[place].repeats.push(receipt),
                Err(error) => {
                    self.surprise(format!("an acknowledged result was refused when sent again: {error}"))
                }
            }
        }
    }

    pub(crate) async fn serve_a_match(&self) {
        let new = (0..self.world.pick(&[1, 1, 1, 4])).map(|_| self.play()).collect();
        self.submit(new, self.some_result().filter(|_| self.world.one_in(8)).into_iter().collect()).await;
        self.world.pause(0..200).await;
    }

    pub(crate) async fn read_on(
        &self,
        game: &Game,
        table: TableName,
        min_seq: Seq,
    ) -> Result<(), EngineError> {
        let (board, scope) = scope(table, min_seq);
        let page = Arc::unwrap_or_clone(game.boards.top(board, &scope, Paging::new(None, 1_000)).await?);
        self.world
            .note(format_args!("{table:?} from {min_seq}: {} rows as of {}", page.total, page.as_of_seq));
        self.history.borrow_mut().reads.push(Read {
            table,
            min_seq,
            page,
            max_seq: self.cluster.database.head(),
        });
        Ok(())
    }

    fn some_round(&self) -> i64 {
        ((self.world.now().0 - BEGAN.0) / ROUND - self.world.pick(&[0, 0, 1, 1, 2, 3])).clamp(0, ROUNDS - 1)
    }

    pub(crate) async fn read(&self) {
        let (mode, min_seq) = (self.world.pick(&[None, None, Some(MODES[0])]), self.last_seq.get());
        let table = self.world.pick(&[
            TableName::Total,
            TableName::Record(mode),
            TableName::Round(self.some_round()),
        ]);
        if self
            .ask(LONG_PATIENCE_MS, async |_, game| self.read_on(game, table, min_seq).await)
            .await
            .is_none()
        {
            self.surprise(format!("a read of {table:?} was refused"));
        }
        self.world.pause(0..80).await;
    }

    async fn decide(&self, order: Order, command: Command) {
        self.order(order, PATIENCE_MS, async |_, game, actor| {
            game.writer.decide(command.clone(), actor).await
        })
        .await;
    }

    /// False if no case is open.
    pub(crate) async fn decide_a_case(&self) -> bool {
        let open = self
            .ask(PATIENCE_MS, async |_, game| game.desk.cases((Some(CaseStatus::Open), None), None, 5).await)
            .await;
        let Some(open) = open.filter(|open| !open.cases.is_empty()) else { return false };
        let case = self.world.pick(&open.cases).summary;
        let player = case.player.map(|player| player.to_string()).unwrap_or_default();
        let (order, ruling) = self.world.pick(&[
            (Order::Approve(player.clone()), Ruling::Approve),
            (Order::VoidCase(player), Ruling::Void),
        ]);
        self.decide(order, Command::Case { case: case.id, ruling, version: case.version }).await;
        true
    }

    pub(crate) async fn review(&self) {
        let name = self.some_player();
        let player = name.as_str().into();
        match (self.world.among(0..20), self.some_result()) {
            (0..2, _) => self.decide(Order::Ban(name), Command::Ban { player, until: None }).await,
            (2..7, _) => self.decide(Order::Unban(name), Command::Unban(player)).await,
            (7, _) if self.cluster.plan.erases => {
                self.decide(Order::Erase(name), Command::Erase(player)).await
            }
            (8..11, Some((_, Played { id, .. }))) => {
                self.decide(Order::VoidResult(id.clone()), Command::Void(id.as_str().into())).await
            }
            _ => drop(self.decide_a_case().await),
        }
        self.world.pause(0..400).await;
    }

    pub(crate) async fn promote(&self, layout: &str) {
        self.order(Order::Promote, LONG_PATIENCE_MS, async |_, game, actor| {
            Ok(Some(
                game.verifier.promote("total", &Candidate::Layout(layout.into()), None, actor).await?.seq,
            ))
        })
        .await;
    }

    async fn promote_ranking(&self, name: &'static str) {
        let ranking = &Candidate::Ranking(name.into());
        self.order(Order::PromoteRanking(name), LONG_PATIENCE_MS, async |_, game, actor| {
            let accept = game.verifier.diff("round", ranking).await?.id;
            Ok(Some(game.verifier.promote("round", ranking, accept, actor).await?.seq))
        })
        .await;
    }

    pub(crate) async fn audit(&self) -> Option<DiffVerdict> {
        let audit = self.ask(LONG_PATIENCE_MS, async |_, game| game.verifier.audit(None, None).await).await?;
        if audit.verdict == DiffVerdict::Diverged {
            self.surprise(format!("an audit diverged: {audit:?}"));
        }
        Some(audit.verdict)
    }

    /// Under the rules in force, judging the log again must give what it gave.
    pub(crate) async fn backtest(&self) {
        let tried = self.ask(LONG_PATIENCE_MS, async |_, game| {
            game.projections.last_erasure().await?;
            game.backtester.backtest(game.catalog().definition.clone(), BacktestOptions::default()).await
        });
        match tried.await {
            Some(tried) if tried.findings_changed == 0 => {}
            tried => self.surprise(format!(
                "a backtest of the rules in force gave {:?}",
                tried.map(|tried| tried.examples)
            )),
        }
    }

    pub(crate) async fn engineer(&self) {
        let (world, layout) = (self.world, self.world.pick(&self.cluster.plan.layouts()));
        match world.among(0..13) {
            0..5 => self.promote(layout).await,
            10..13 => self.promote_ranking(world.pick(&["best", "best", "default"])).await,
            5 => drop(self.audit().await),
            6 => drop(
                self.ask(LONG_PATIENCE_MS, async |_, game| {
                    game.projections.rebuild("total", &Candidate::Layout(layout.into())).await
                })
                .await,
            ),
            _ => {
                let outlier = (!world.one_in(4))
                    .then(|| Outlier { factor: world.among(1..3), by_mode: world.one_in(2) });
                let edits = Edits {
                    outlier,
                    has_stricter_rate: world.one_in(3),
                    has_idle_rule: world.one_in(2),
                    has_extra_boards: world.one_in(2),
                    cuts: (world.now().0 - BEGAN.0) / ROUND,
                };
                let define = async |gateway: &Gateway, _: &Game, actor| {
                    let defined = gateway
                        .engine
                        .define(GAME, self.cluster.plan.definition(edits), Apply::Prune, actor)
                        .await?;
                    Ok((!defined.changes.is_empty()).then_some(defined.seq))
                };
                self.order(Order::Define(edits), PATIENCE_MS, define).await;
            }
        }
        world.pause(0..1_500).await;
    }

    pub(crate) async fn settle(&self, round: i64) -> bool {
        let period = format!("r{round}");
        self.order(Order::Settle(round), LONG_PATIENCE_MS, async |_, game, actor| {
            game.settlements.settle("round", &period, actor).await.map(|_| None)
        })
        .await
    }

    pub(crate) async fn revision(&self, round: i64, which: Which) -> Option<scoregate_engine::KeptTable> {
        let (board, scope) = scope(TableName::Round(round), Seq(1));
        self.ask(PATIENCE_MS, async |_, game| {
            game.settlements
                .kept_table(board, &scope, (Kept::Settlement, Some(which)), Paging::new(None, 1_000))
                .await
        })
        .await
    }

    pub(crate) async fn pay_prizes(&self) {
        self.world.pause(0..4_000).await;
        let round = self.some_round();
        if self.world.one_in(3) {
            self.settle(round).await;
        }
        let Some(newest) = self.revision(round, Which::Newest).await else { return };
        let (revision, period) = (newest.about.revision, format!("r{round}"));
        let finalize = async |_: &Gateway, game: &Game, actor| {
            game.settlements.finalize("round", &period, (revision, true), actor).await.map(|_| None)
        };
        self.order(Order::Finalize { round, revision }, PATIENCE_MS, finalize).await;
    }
}
