//! What every part of a run shares: its chance, its clock and its trace.

use std::collections::BTreeMap;
use std::fmt::{Arguments, Write};
use std::ops::Range;
use std::time::Duration;

use parking_lot::Mutex;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use scoregate_model::Millis;
use tokio::time::Instant;

/// 2026-01-01.
pub(crate) const BEGAN: Millis = Millis(1_767_225_600_000);
/// No gateway's clock is further from the true one.
pub(crate) const SKEW_MS_MAX: i64 = 2_000;

pub(crate) struct World {
    random: Mutex<Xoshiro256PlusPlus>,
    began: Instant,
    pub(crate) trace: Mutex<String>,
    /// How often each kind of fault has struck.
    pub(crate) faults: Mutex<BTreeMap<String, u64>>,
}

impl World {
    pub(crate) fn new(seed: u64) -> Self {
        let random = Mutex::new(Xoshiro256PlusPlus::seed_from_u64(seed));
        Self { random, began: Instant::now(), trace: Mutex::default(), faults: Mutex::default() }
    }

    pub(crate) fn now(&self) -> Millis {
        Millis(BEGAN.0 + self.began.elapsed().as_millis() as i64)
    }

    pub(crate) fn among(&self, range: Range<i64>) -> i64 {
        self.random.lock().random_range(range)
    }

    pub(crate) fn one_in(&self, cases: i64) -> bool {
        self.among(0..cases) == 0
    }

    pub(crate) fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.among(0..choices.len() as i64) as usize].clone()
    }

    pub(crate) async fn pause(&self, ms: Range<i64>) {
        match self.among(ms) {
            0 => tokio::task::yield_now().await,
            ms => tokio::time::sleep(Duration::from_millis(ms as u64)).await,
        }
    }

    pub(crate) fn note(&self, line: Arguments<'_>) {
        writeln!(self.trace.lock(), "{:>6} {line}", self.now().0 - BEGAN.0)
            .expect("a string takes every write");
    }

    pub(crate) fn strike(&self, gateway: &str, fault: impl std::fmt::Debug) {
        self.note(format_args!("{gateway} FAULT {fault:?}"));
        *self.faults.lock().entry(format!("{fault:?}")).or_default() += 1;
    }
}
