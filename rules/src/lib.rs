//! Decides what becomes of a result. Everything here is a pure function of its arguments, so live
//! traffic and a replay reach the same verdicts.

mod cap;
mod decide;
mod device;
mod history;
mod rate;

pub use decide::{Subject, count, decide};
pub use history::{DeviceHistory, Gap, History, Moment, PlayerHistory};
