//! Honest players, each kind of whom could be taken for a cheat.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::{DAY, HOUR, Kind, Round, Scene};

impl Scene {
    pub(super) fn plant_innocents(&mut self, copies: usize) {
        self.ladder(20 * copies + 40);
        self.crowd(5 * copies);
        for _ in 0..copies {
            self.marathon();
            self.daily();
            self.uploader();
            self.wrong_clock();
            self.family();
        }
        for _ in 0..copies.div_ceil(3) {
            self.party();
            self.friends();
        }
        for _ in 0..copies.div_ceil(10) {
            self.cafe();
            self.class();
            self.rivals();
        }
    }

    fn accounts(&mut self, kind: Kind, count: usize, at: f64) -> Vec<usize> {
        (0..count).map(|_| self.account(kind, at)).collect()
    }

    /// Strangers, who meet at random.
    fn ladder(&mut self, count: usize) {
        let accounts = self.accounts(Kind::Ladder, count, self.span.start);
        for _ in 0..4 * count {
            let met: Vec<_> = accounts.sample(&mut self.random, 2).copied().collect();
            let (at, length) = (self.start_of(HOUR), self.honest_match());
            self.contest(&met[..1], &met[1..], at, length);
        }
    }

    /// All play in the same ten minutes of each evening.
    fn crowd(&mut self, count: usize) {
        let start = self.start_of(10.0 * DAY);
        for account in self.accounts(Kind::Crowd, count, start) {
            for day in 0..10 {
                let at = start + f64::from(day) * DAY + self.between(0.0..600.0);
                self.sitting(account, at, 0..8);
            }
        }
    }

    fn marathon(&mut self) {
        let (account, mut at) = self.with_a_past(Kind::Marathon);
        let end = at + self.between(10.0 * HOUR..18.0 * HOUR);
        while at < end {
            at = self.sitting(account, at, 5..20) + self.between(0.0..0.7 * HOUR);
        }
    }

    /// One round at about the same time each day.
    fn daily(&mut self) {
        let start = self.start_of(30.0 * DAY);
        let account = self.account(Kind::Daily, start);
        for day in 0..((self.span.end - start) / DAY).min(30.0) as u32 {
            let at = start + f64::from(day) * DAY + self.between(0.0..900.0);
            self.play(account, at, 600.0);
        }
    }

    /// A champion who plays offline, and whose results bear the time of their upload.
    fn uploader(&mut self) {
        let (account, mut at) = self.with_a_past(Kind::Uploader);
        let spacing = self.between(0.0..2.0);
        for _ in 0..self.random.random_range(3..30) {
            at += spacing;
            if self.random.random_bool(0.3) {
                let points = self.champions_round().0;
                self.add(Round { account, at, points, ..Round::default() });
            } else {
                self.play(account, at, HOUR);
            }
        }
    }

    /// A champion whose clock was set back during one round.
    fn wrong_clock(&mut self) {
        let (account, mut at) = self.with_a_past(Kind::WrongClock);
        for round in 0..4 {
            let (points, needed) = self.champions_round();
            at += needed * if round == 2 { self.between(0.05..0.5) } else { self.between(1.0..2.0) };
            self.add(Round { account, at, points, ..Round::default() });
        }
    }

    /// They get the game on the same day.
    fn family(&mut self) {
        let (start, device, address) = (self.start_of(5.0 * DAY), self.random.random(), self.random.random());
        for _ in 0..self.random.random_range(2..=5) {
            let mut at = start + self.between(0.0..6.0 * HOUR);
            let account = self.account(Kind::Family, at);
            (self.accounts[account].device, self.accounts[account].address) = (device, Some(address));
            for _ in 0..self.random.random_range(1..4) {
                at = self.sitting(account, at, 1..10) + self.between(0.3 * DAY..DAY);
            }
        }
    }

    fn cafe(&mut self) {
        let length = (self.span.end - self.span.start).min(self.between(60.0 * DAY..180.0 * DAY));
        let (start, address) = (self.start_of(length), self.random.random());
        let machines: Vec<u64> = (0..self.random.random_range(3..9)).map(|_| self.random.random()).collect();
        for visitor in 0..(length / DAY * self.between(0.5..2.0)) as usize {
            let at = start + self.between(0.0..length);
            let account = self.account(Kind::Cafe, at);
            self.accounts[account].device = machines[visitor % machines.len()];
            self.accounts[account].address = Some(address);
            self.sitting(account, at, 1..12);
        }
    }

    /// They join together at one address, each on a device of their own, and play in the same lessons.
    fn class(&mut self) {
        let (start, address, pupils) =
            (self.start_of(8.0 * DAY), self.random.random(), self.random.random_range(15..35));
        for account in self.accounts(Kind::Class, pupils, start) {
            self.accounts[account].address = Some(address);
            for day in [0.0, 2.0, 7.0] {
                let at = start + day * DAY + self.between(0.0..120.0);
                self.sitting(account, at, 3..15);
            }
        }
    }

    /// Plays a series of matches over some evenings. `sides` says who wins each, and who loses.
    fn series(&mut self, mut at: f64, count: usize, mut sides: impl FnMut(&mut Self) -> [Vec<usize>; 2]) {
        for _ in 0..count {
            let ([winners, losers], length) = (sides(self), self.honest_match());
            at = self.contest(&winners, &losers, at, length);
            at += if self.random.random_bool(0.08) { self.between(0.5 * DAY..DAY) } else { 0.0 };
        }
    }

    fn party(&mut self) {
        let (start, size, count) =
            (self.start_of(8.0 * DAY), self.random.random_range(2..=5), self.random.random_range(24..70));
        let members = self.accounts(Kind::Party, size, start);
        self.series(start, count, |scene| {
            if scene.random.random() { [members.clone(), Vec::new()] } else { [Vec::new(), members.clone()] }
        });
    }

    /// One of them nearly always wins.
    fn friends(&mut self) {
        let (start, count) = (self.start_of(8.0 * DAY), self.random.random_range(15..70));
        let pair = self.accounts(Kind::Friends, 2, start);
        self.series(start, count, |scene| {
            let winner = usize::from(scene.random.random_bool(0.1));
            [vec![pair[winner]], vec![pair[1 - winner]]]
        });
    }

    /// The best few, who keep meeting.
    fn rivals(&mut self) {
        let start = self.start_of(15.0 * DAY);
        let best = self.accounts(Kind::Rivals, 5, start);
        self.series(start, 150, |scene| {
            let met: Vec<_> = best.sample(&mut scene.random, 2).collect();
            [vec![*met[0]], vec![*met[1]]]
        });
    }
}
