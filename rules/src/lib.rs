//! Decides what becomes of a result. Everything here is a pure function of its arguments, so live
//! traffic, a replay and a backtest reach the same verdicts.

mod cap;
mod career;
mod count;
mod decide;
mod device;
mod history;
mod link;
mod pair;
mod rate;

pub use career::{career_after, career_of, lacks_career};
pub use count::{count, overdraft, overflow};
pub use decide::{Judgement, Subject, remember_on_links};
pub use history::{DeviceHistory, Gap, History, Moment, PlayerHistory, remember_alike};
pub use link::{LinkHistories, LinkHistory, links_watched};
pub use pair::{Roster, Rosters};
