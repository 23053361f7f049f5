//! Random histories over several periods, on two boards that mean the same. One is finalized while the last bans
//! and probations are in force, and the other once they have run out.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::periods::DAY;
use crate::prizes::in_seconds;
use crate::rig::*;

const MIN_AGE: SignedDuration = SignedDuration::from_hours(24 * 18_000);
const PLAYERS: usize = 6;
const PERIODS: i64 = 3;
const PRIZES: usize = 3;

#[derive(Clone, Debug)]
struct Played {
    player: usize,
    at: i64,
    points: i64,
    coins: i64,
    account: Account,
    shares_device: bool,
    /// In a region that nobody else plays in.
    is_alone: bool,
}

#[derive(Clone, Copy, Debug)]
enum Account {
    Old,
    /// Of age within the periods.
    Young,
    /// Of age a moment after it is sent.
    Youngest,
}

/// Results and decisions are picked by how many there have been since.
#[derive(Clone, Debug)]
enum Step {
    Play(Played),
    Correct(usize, Played),
    OnResult(usize, &'static str),
    Decide(usize, &'static str),
    Ban { player: usize, is_timed: bool },
    Unban(usize),
    EndProbation(usize),
    Undo(usize),
    Erase(usize),
    Settle(i64),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let accounts = [[Account::Old; 12].as_slice(), &[Account::Young, Account::Youngest]].concat();
    let played = (
        0..PLAYERS,
        0..PERIODS * DAY,
        0..12i64,
        -6..7i64,
        select(accounts),
        prop::bool::weighted(0.15),
        prop::bool::weighted(0.3),
    )
        .prop_map(|(player, at, points, coins, account, shares_device, is_alone)| Played {
            player,
            at,
            points,
            coins,
            account,
            shares_device,
            is_alone,
        });
    let step = prop_oneof![
        24 => played.clone().prop_map(Step::Play),
        6 => (0..8usize, played).prop_map(|(back, played)| Step::Correct(back, played)),
        6 => (0..12usize, select(&["void", "restore"][..])).prop_map(|(back, verb)| Step::OnResult(back, verb)),
        5 => (0..PLAYERS, select(&["approve", "approve", "void", "ban"][..])).prop_map(|(player, ruling)| Step::Decide(player, ruling)),
        2 => (0..PLAYERS, prop::bool::weighted(0.7)).prop_map(|(player, is_timed)| Step::Ban { player, is_timed }),
        2 => (0..PLAYERS).prop_map(Step::Unban),
        1 => (0..PLAYERS).prop_map(Step::EndProbation),
        5 => (0..5usize).prop_map(Step::Undo),
        1 => (0..PLAYERS).prop_map(Step::Erase),
        1 => (0..PERIODS).prop_map(Step::Settle),
    ];
    vec(step, 50..80)
}

struct Run<'a> {
    client: Client,
    site: &'a Site,
    game: String,
    /// An erased player's place is taken by one with another name.
    erasures: [usize; PLAYERS],
    erased: Vec<String>,
    /// Each result's player.
    results: Vec<usize>,
    decisions: Vec<i64>,
    /// Every balance that each player has had, the last one last.
    balances: BTreeMap<String, Vec<i64>>,
}

impl<'a> Run<'a> {
    fn new(gateway: &'a Gateway, game: String) -> Self {
        let board = json!({
            "stat": "points", "operator": "sum", "period": { "every": "1 day" }, "settle": "manual", "prize_ranks": PRIZES,
            "segment_by": ["region"], "show_tags": ["nick"],
        });
        let purse = json!({ "stat": "coins", "operator": "balance", "segment_by": ["nick"], "layouts": { "twin": {} } });
        let definition = json!({
            "stats": ["points", "coins"],
            "boards": { "sooner": board, "later": board, "purse": purse },
            "rules": {
                "high": { "kind": "cap", "stat": "points", "max": 9, "action": "hold" },
                "higher": { "kind": "cap", "stat": "points", "max": 10 },
                "shared": { "kind": "device", "window": "9d", "max_players": 2 },
                "young": { "kind": "new_account", "min_age": format!("{}h", MIN_AGE.as_hours()) },
            },
        });
        let client = gateway.in_game(&game);
        client.request("PUT", "/definition", definition.to_string()).is(200);
        let (erasures, erased, results, decisions, balances) = Default::default();
        Self { client, site: &gateway.site, game, erasures, erased, results, decisions, balances }
    }

    fn name(&self, player: usize) -> String {
        format!("who-{player}-{}-{}.", self.erasures[player], self.game)
    }

    fn send(&mut self, played: &Played, replaces: Option<usize>) {
        let player = replaces.map_or(played.player, |old| self.results[old]);
        let (name, of_age) = (
            self.name(player),
            match played.account {
                Account::Old => None,
                Account::Young => Some(time(played.at + DAY / 2).parse::<Timestamp>().unwrap()),
                Account::Youngest => Some(in_seconds(1)),
            },
        );
        let result = json!({
            "id": self.results.len(), "player": name, "at": time(played.at), "replaces": replaces,
            "stats": { "points": played.points, "coins": played.coins },
            "account_created_at": of_age.map(|at| at - MIN_AGE), "device": played.shares_device.then_some("tablet"),
            "tags": { "nick": format!("nick-of-{name}"), "region": if played.is_alone { home(&name) } else { "eu".into() } },
        });
        self.client.post("/batches?backfill=true", json!({ "results": [result] }));
        self.results.push(player);
    }

    /// Its note names some player.
    fn decide(&mut self, method: &str, path: &str, body: Value) {
        let note = json!({ "note": format!("seen with {}", self.name(self.decisions.len() % PLAYERS)) });
        let answer = self.client.request(method, path, with(body, note).to_string());
        assert!((200..500).contains(&answer.status), "{answer:?}");
        self.decisions.extend(answer.body["decision"].as_i64());
    }

    fn rule_on(&mut self, case: &Value, ruling: &str) {
        self.decide(
            "POST",
            &format!("/cases/{}/decision", case["id"]),
            json!({ "decision": ruling, "version": case["version"] }),
        );
    }

    fn take(&mut self, step: &Step) {
        let back = |count: usize, steps: usize| count.checked_sub(steps + 1);
        match *step {
            Step::Play(ref played) => self.send(played, None),
            Step::Correct(steps, ref played) => self.send(played, back(self.results.len(), steps)),
            Step::OnResult(steps, verb) => {
                self.decide(
                    "POST",
                    &format!("/results/{}/{verb}", back(self.results.len(), steps).unwrap_or(0)),
                    json!({}),
                );
            }
            Step::Decide(player, ruling) => self.rule_on(&self.client.open_case(&self.name(player)), ruling),
            Step::Ban { player, is_timed } => {
                self.decide(
                    "POST",
                    &format!("/players/{}/ban", self.name(player)),
                    json!({ "until": is_timed.then(|| in_seconds(1)) }),
                );
            }
            Step::Unban(player) => {
                self.decide("POST", &format!("/players/{}/unban", self.name(player)), json!({}))
            }
            Step::EndProbation(player) => {
                self.decide("DELETE", &format!("/players/{}/probation", self.name(player)), json!({}))
            }
            Step::Undo(steps) => {
                let seq = back(self.decisions.len(), steps).map_or(0, |place| self.decisions[place]);
                self.decide("POST", &format!("/decisions/{seq}/undo"), json!({}));
            }
            Step::Erase(player) => {
                self.client.act("/boards/purse/layouts/twin/diffs");
                if self.client.request("DELETE", &format!("/players/{}", self.name(player)), "").status == 200
                {
                    self.erased.push(self.name(player));
                    self.erasures[player] += 1;
                }
            }
            Step::Settle(period) => drop(["sooner", "later"].map(|board| self.settle(board, period))),
        }
    }

    /// An undo may go back to a balance that a void had overdrawn.
    fn check_balances(&mut self, step: &Step) {
        for name in (0..PLAYERS).map(|player| self.name(player)).collect::<Vec<_>>() {
            let standings =
                self.client.request("GET", &format!("/players/{name}/standings?at={}", time(-1)), "").body;
            let (has, seen) = (
                standings["boards"]["purse"]["score"].as_i64().unwrap_or(0),
                self.balances.entry(name).or_default(),
            );
            let is_allowed = match step {
                Step::OnResult(_, "void") | Step::Decide(_, "void") => true,
                Step::Undo(_) if seen.contains(&has) => true,
                _ => has >= seen.last().map_or(0, |&had| had.min(0)),
            };
            assert!(is_allowed, "{step:?} took a balance from {seen:?} to {has}");
            seen.push(has);
        }
    }

    fn settle(&self, board: &str, period: i64) -> Value {
        self.client.post(&format!("/boards/{board}/settle"), json!({ "period": time(period * DAY) }))["revision"].clone()
    }

    fn finalize(&self, board: &str, period: i64, revision: Value) -> Answer {
        self.client.try_post(
            &format!("/boards/{board}/finalize"),
            json!({ "period": time(period * DAY), "revision": revision }),
        )
    }

    /// Every row of every table.
    fn revision(&self, board: &str, period: i64, revision: &Value) -> Vec<Value> {
        self.client.all_entries(&format!(
            "{board}/settlement/rows?period={}&revision={}",
            time(period * DAY),
            text(revision)
        ))
    }

    fn pay(&self, board: &str) -> Vec<Vec<Value>> {
        let paid = |period| {
            self.finalize(board, period, self.settle(board, period)).is(200);
            self.revision(board, period, &json!("final"))
        };
        (0..PERIODS).map(paid).collect()
    }

    /// A revision that does not exist is refused for the open cases first.
    fn case_in_the_way(&self) -> Option<Value> {
        (0..PERIODS).find_map(|period| {
            self.settle("sooner", period);
            self.finalize("sooner", period, json!(0))
                .is(409)
                .get("cases")
                .map(|cases| self.client.get(&format!("/cases/{}", cases[0])))
        })
    }

    fn check_prizes(&mut self) {
        while let Some(case) = self.case_in_the_way() {
            self.rule_on(&case, "approve");
        }
        let sooner = self.pay("sooner");
        wait_until("everything has run out", || {
            self.site.count("SELECT count(*) FROM players WHERE wake_at IS NOT NULL") == 0
        });
        assert_eq!(sooner, self.pay("later"));

        // Nor does it matter what becomes of the cases that were not waited for, unless a revision would drop an
        // erased winner's row.
        let prizes = |run: &Self| {
            let tables =
                (0..PERIODS).map(|period| run.revision("later", period, &run.settle("later", period)));
            tables.flatten().filter(|row| row["rank"].as_u64() <= Some(PRIZES as u64)).collect::<Vec<_>>()
        };
        let before = prizes(self);
        for (case, ruling) in items(&self.client.get("/cases?status=open")["cases"])
            .iter()
            .zip(["approve", "ban", "void"].iter().cycle())
        {
            self.rule_on(case, ruling);
        }
        assert!(sooner.iter().flatten().any(|row| row["player"].is_null()) || prizes(self) == before);
    }

    fn check_erasures(&self) {
        let mut settled_regions = BTreeSet::new();
        for (board, period) in
            ["sooner", "later"].into_iter().flat_map(|board| (0..PERIODS).map(move |period| (board, period)))
        {
            for revision in items(
                &self.client.read(&format!("{board}/settlement?period={}", time(period * DAY)))["revisions"],
            ) {
                settled_regions.extend(
                    self.revision(board, period, revision).iter().map(|row| text(&row["tags"]["region"])),
                );
            }
        }
        let homes = self.erased.iter().map(|name| home(name)).filter(|home| !settled_regions.contains(home));
        let traces: Vec<_> = homes.chain(self.erased.clone()).collect();
        wait_until("no trace of the erased is left", || {
            let stored = self.site.stored();
            traces.iter().all(|trace| !stored.contains(trace))
        });
    }
}

fn home(name: &str) -> String {
    name.replace("who", "home")
}

fn check(storage: Storage, seed: u64) {
    let (gateway, games) = (Site::new(storage, "").serve(), std::cell::Cell::new(0));
    let config = Config {
        cases: std::env::var("MODEL_CASES").map_or(6, |cases| cases.parse().unwrap()),
        max_shrink_iters: 0,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&steps(), |steps| {
        let mut run = Run::new(&gateway, format!("game-{}", games.replace(games.get() + 1)));
        for step in &steps {
            run.take(step);
            run.check_balances(step);
        }
        run.check_prizes();
        run.check_erasures();
        assert_eq!(run.client.act("/audits")["verdict"], "identical");
        run.client
            .request("PUT", "/definition?prune=true&drop_final=true", r#"{"stats":["points"]}"#)
            .is(200);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn on_the_embedded_stores_prizes_balances_and_erasures_hold() {
    check(Storage::Embedded, 1);
}

#[test]
fn on_postgres_and_redis_prizes_balances_and_erasures_hold() {
    check(Storage::Servers, 2);
}
