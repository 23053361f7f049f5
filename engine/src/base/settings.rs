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

/// What a gateway may keep in memory for all its games together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    pub megabytes: u32,
}

impl Default for Memory {
    fn default() -> Self {
        Self { megabytes: 1_000 }
    }
}

/// Each in bytes.
impl Memory {
    fn percent(self, share: u64) -> u64 {
        (u64::from(self.megabytes) << 20) * share / 100
    }

    pub(crate) fn detectors(self) -> u64 {
        self.percent(35)
    }

    pub(crate) fn accounts(self) -> u64 {
        self.percent(28)
    }

    pub(crate) fn each_of_devices_links_and_matches(self) -> u64 {
        self.percent(4)
    }

    pub(crate) fn old_tables(self) -> u64 {
        self.percent(5)
    }

    pub(crate) fn profiles(self) -> u64 {
        self.percent(5)
    }

    pub(crate) fn id_filters(self) -> u64 {
        self.percent(10)
    }

    /// Beyond the shares, while one runs.
    pub(crate) fn each_backtest(self) -> u64 {
        self.percent(8)
    }

    pub(crate) fn top_pages(self) -> u64 {
        self.percent(5)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub memory: Memory,
    pub clock: Clock,
    /// How many of a log's newest entries are left unsealed. With none, all are.
    pub open_entries: Option<u32>,
    /// The most players whom a change of seasons moves in its own commit, if not as many as a large batch has.
    pub moved_at_once: Option<usize>,
    /// How long a top page may be served again.
    pub top_cache: Duration,
    /// How often each shadow is diffed, and each board audited, without being asked.
    pub diff_every: Option<Duration>,
    pub audit_every: Option<Duration>,
}
