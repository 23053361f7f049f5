//! The cheats, each of which stays under any cap that spares the champions.

use rand::RngExt;

use super::{DAY, HOUR, Kind, Round, Scene};

impl Scene {
    pub(super) fn plant_cheats(&mut self, copies: usize) {
        for _ in 0..copies {
            self.script();
            self.sleepless();
            self.editor();
        }
        for _ in 0..copies.div_ceil(3) {
            self.farm();
            self.lockstep();
            self.win_trading();
        }
    }

    /// Whether it has enough accounts that stopped in time to be taken over, and gaps to imitate.
    pub fn room_for(&self, copies: usize) -> anyhow::Result<()> {
        const ACCOUNTS_A_COPY: usize = 6;
        let free = self
            .accounts
            .iter()
            .filter(|account| account.last_played + DAY < self.span.end - 2.0 * DAY)
            .count();
        let needed = ACCOUNTS_A_COPY * copies;
        anyhow::ensure!(
            free >= needed,
            "--copies {copies} needs {needed} players who stop three days before the log ends, and it has {free}"
        );
        anyhow::ensure!(!self.samples.is_empty(), "no player has two results from 5 s to 30 min apart");
        Ok(())
    }

    /// Takes over an ordinary account once its owner has stopped, and returns it with when it starts again.
    pub(super) fn with_a_past(&mut self, kind: Kind) -> (usize, f64) {
        for _ in 0..1_000 * self.accounts.len() {
            let account = self.random.random_range(0..self.accounts.len());
            let at = self.accounts[account].last_played + self.between(5.0 * HOUR..DAY);
            if self.accounts[account].kind == Kind::Ordinary && at < self.span.end - 2.0 * DAY {
                self.accounts[account].kind = kind;
                return (account, at);
            }
        }
        unreachable!("`room_for` has counted enough accounts")
    }

    fn script(&mut self) {
        let (account, mut at) = self.with_a_past(Kind::Script);
        let (pace, jitter) = (self.scale_between(20.0..600.0), self.between(0.001..0.25));
        for _ in 0..self.random.random_range(24..120) {
            let gap = pace * (1.0 + self.between(-jitter..jitter));
            at += gap;
            self.play(account, at, gap);
        }
    }

    fn sleepless(&mut self) {
        let (account, mut at) = self.with_a_past(Kind::Sleepless);
        let (end, pace) = (at + self.between(DAY..2.0 * DAY), self.scale_between(200.0..1_500.0));
        while at < end {
            let gap = (pace * self.scatter(0.9)).min(1.8 * HOUR);
            at += gap;
            self.play(account, at, gap);
        }
    }

    /// The points of one of the best results, with about the least time in which people make as many.
    pub(super) fn champions_round(&mut self) -> (i64, f64) {
        let draws = (0..2_000).map(|_| self.samples[self.random.random_range(0..self.samples.len())].1);
        let points = draws.max().unwrap_or(0);
        let near = self.samples.iter().filter(|sample| (points * 3 / 4..=points * 3 / 2).contains(&sample.1));
        let near: Vec<_> = near.collect();
        (points, near[near.len() / 10].0)
    }

    fn editor(&mut self) {
        let (account, start) = self.with_a_past(Kind::Editor);
        let (mut at, says_how_long) = (self.sitting(account, start, 1..4), self.random.random_bool(0.3));
        for _ in 0..self.random.random_range(2..7) {
            let (points, needed) = self.champions_round();
            let took = (needed * self.between(0.03..0.4)).max(8.0);
            at += took + 3.0;
            self.add(Round {
                account,
                at,
                points,
                duration: says_how_long.then_some(took),
                ..Round::default()
            });
            at = self.sitting(account, at, 0..3);
        }
    }

    /// Each device shares an address with the next.
    fn farm(&mut self) {
        let (start, hours) = (self.start_of(5.0 * DAY), self.between(1.0..10.0));
        let (mut left, mut address) = (self.random.random_range(8..25usize), self.random.random());
        while left > 0 {
            let (device, next) = (self.random.random(), self.random.random());
            let next = if self.random.random_bool(0.5) { next } else { address };
            for seat in 0..self.random.random_range(2..=3).min(left) {
                let born = start + self.between(0.0..hours * HOUR);
                let account = self.account(Kind::Farm, born);
                (self.accounts[account].device, left) = (device, left - 1);
                self.accounts[account].address = Some(if seat == 0 { address } else { next });
                let mut at = self.sitting(account, born, 1..6);
                for _ in 0..self.random.random_range(0..3) {
                    at += self.between(0.3 * DAY..1.5 * DAY);
                    at = self.sitting(account, at, 1..6);
                }
            }
            address = next;
        }
    }

    fn lockstep(&mut self) {
        let (mut at, lag) = (self.start_of(5.0 * DAY), self.between(0.5..4.5));
        let accounts: Vec<_> =
            (0..self.random.random_range(2..8)).map(|_| self.account(Kind::Lockstep, at)).collect();
        for _ in 0..self.random.random_range(24..80) {
            let gap = self.human_gap() + 10.0;
            at += if self.random.random_bool(0.06) { self.between(4.0 * HOUR..DAY) } else { gap };
            for &account in &accounts {
                let own = at + self.between(0.0..lag);
                if self.random.random_bool(0.95) {
                    self.play(account, own, gap - lag);
                }
            }
        }
    }

    fn win_trading(&mut self) {
        let is_spread = self.random.random_bool(0.5);
        let (start, takes_turns) = (self.start_of(30.0 * DAY), self.random.random_bool(0.3));
        let (trader, mut at) = (self.account(Kind::Trader, start), start);
        for _ in 0..self.random.random_range(1..=3) {
            let feeder = self.account(Kind::Feeder, at);
            for turn in 0..self.random.random_range(10..25) {
                let sides = if takes_turns && turn % 2 == 1 { [feeder, trader] } else { [trader, feeder] };
                let length = self.between(15.0..150.0);
                at = self.contest(&sides[..1], &sides[1..], at, length);
                at += if is_spread {
                    self.between(0.0..(self.span.end - start).min(30.0 * DAY) / 75.0)
                } else {
                    0.0
                };
            }
        }
    }
}
