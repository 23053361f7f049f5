//! What an engine is told when it starts.

use std::time::Duration;

use scoregate_model::Millis;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Clock {
    #[default]
    Wall,
    /// The greatest `at` so far, so that a replay ends probations when live traffic would have.
    Replay { started: Millis },
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub clock: Clock,
    /// How long a top page may be served again.
    pub top_cache: Duration,
    /// How often each shadow is diffed, and each board audited, without being asked.
    pub diff_every: Option<Duration>,
    pub audit_every: Option<Duration>,
}
