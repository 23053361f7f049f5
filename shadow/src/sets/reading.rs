//! What sets held at one reading, and what has changed by the next.

use indexmap::IndexMap;
use scoregate_model::{Encoding, Millis, Player};
use scoregate_ranker::{Member, RankerError};

use super::{Held, Sets};

#[derive(Default)]
pub struct Reading(IndexMap<Player, Held, foldhash::fast::RandomState>);

pub struct Found {
    /// In decimal, since a plain set's may have a fraction.
    pub score: String,
    /// None where the encoding holds no time.
    pub achieved_at: Option<Millis>,
    /// The earliest that it can be, given the encoding's rounding.
    pub not_before: Option<Millis>,
}

impl Reading {
    pub fn players(&self) -> impl ExactSizeIterator<Item = &Player> {
        self.0.keys()
    }

    /// Parts this reading into those whom `earlier` has just the same, and the rest.
    pub fn steady_since(self, earlier: &Self) -> (Self, Self) {
        let (steady, changed) =
            self.0.into_iter().partition(|(player, held)| earlier.0.get(player) == Some(held));
        (Self(steady), Self(changed))
    }
}

impl Sets {
    /// Everybody, or only those of an earlier reading.
    pub async fn read(&self, only: Option<&Reading>) -> Result<Reading, RankerError> {
        let mut reading = Reading::default();
        let keep = |key, member| {
            let player = self.codec.player(&member);
            if only.is_none_or(|only| only.0.contains_key(&player)) {
                self.hold(reading.0.entry(player).or_default(), key, member);
            }
        };
        match only {
            Some(only) => {
                let names: Vec<_> = only.0.values().flatten().map(|(_, member)| self.name(member)).collect();
                self.fetch(&names, keep).await?
            }
            None => self.sets.scan(keep).await?,
        }
        Ok(reading)
    }

    /// Every player with their standing, or with why it cannot be told.
    pub fn standings(&self, reading: Reading) -> impl Iterator<Item = (Player, Result<Found, String>)> {
        reading.0.into_iter().map(|(player, held)| match &held[..] {
            [(_, member)] => (player, self.found(member)),
            _ => (player, Err(format!("it is in more than one set: {}", self.keys_of(&held).join(", ")))),
        })
    }

    fn found(&self, member: &Member) -> Result<Found, String> {
        let is_whole = member.score.fract() == 0.0;
        if str::from_utf8(self.name(member)).is_err() {
            return Err("its name is not UTF-8 text".into());
        } else if self.encoding == Encoding::Plain {
            // The shortest form of a large double pads its first digits with zeros.
            let score = if is_whole { format!("{:.0}", member.score) } else { member.score.to_string() };
            return Ok(Found { score, achieved_at: None, not_before: None });
        }
        let decoded = self.decode(member).filter(|_| is_whole).ok_or("it is not in this encoding")?;
        let not_before = self
            .implied_time(member, decoded.score)
            .map(|(time, doubt)| Millis(time.0.saturating_sub(doubt as i64)));
        Ok(Found { score: decoded.score.to_string(), achieved_at: decoded.achieved_at, not_before })
    }
}
