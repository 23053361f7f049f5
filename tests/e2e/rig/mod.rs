//! What every test stands on: storage, a gateway process, and a client of it.

mod chromium;
mod client;
mod proxy;
mod site;
mod trap;

pub(crate) use scoregate_testbed::{Postgres, Redis, eventually, new_database, wait_until};
use serde_json::{Value, json};

pub(crate) use self::chromium::Chromium;
pub(crate) use self::client::{Answer, Client};
pub(crate) use self::proxy::Proxy;
pub(crate) use self::site::{Gateway, Ran, Site, Storage};
pub(crate) use self::trap::Trap;

/// A board named `main` that sums `points`.
pub(crate) const SUM: &str = "[boards.main]\nstat = 'points'\noperator = 'sum'\n";
pub(crate) const BEST: &str = "[boards.main]\nstat = 'points'\noperator = 'best'\n";
pub(crate) const LATEST: &str = "[boards.main]\nstat = 'points'\noperator = 'latest'\n";
/// A shadow of `main`.
pub(crate) const WIDE: &str = "[boards.main.layouts.wide]\nsharding = 'hash'\nshards = 16\n";

/// Two shadows of `main` that keep their sets in the ledger.
pub(crate) const IN_LEDGER: &str =
    "[boards.main.layouts.sql]\nranker = 'ledger'\n[boards.main.layouts.hot]\nhot = 3\n";

/// A shadow of `main` named `legacy`.
pub(crate) fn packed(multiplier: &str) -> String {
    let formula = "encoding = 'packed'\ntick = '1s'\nuntil = '2100-01-01T00:00:00Z'";
    format!("[boards.main.layouts.legacy]\n{formula}\nmultiplier = {multiplier}\n")
}

/// So many seconds into 2026.
pub(crate) fn time(seconds: i64) -> String {
    format!("{:.3}", jiff::Timestamp::from_second(1_767_225_600 + seconds).unwrap())
}

pub(crate) fn result(id: impl ToString, player: &str, points: i64, seconds: i64) -> Value {
    json!({ "id": id.to_string(), "player": player, "at": time(seconds), "stats": { "points": points } })
}

/// `base` with the members of `more` set.
pub(crate) fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list} is not an array"))
}

pub(crate) fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// One member of each item, joined with spaces.
pub(crate) fn column(list: &Value, member: &str) -> String {
    items(list).iter().map(|item| text(&item[member])).collect::<Vec<_>>().join(" ")
}

/// A page as `1:ana=30 2:bo=20`.
pub(crate) fn rows(page: &Value) -> String {
    let row =
        |entry: &Value| format!("{}:{}={}", entry["rank"], text(&entry["player"]), text(&entry["score"]));
    items(&page["entries"]).iter().map(row).collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub(crate) fn assert_has(haystack: &str, needle: &str) {
    assert!(haystack.contains(needle), "{needle:?} is not in:\n{haystack}");
}

/// Checks the members that `expected` has, at any depth, and ignores the rest. `{}` must be empty.
#[track_caller]
pub(crate) fn assert_like(actual: &Value, expected: Value) {
    fn is_like(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (Value::Object(_), Value::Object(members)) if !members.is_empty() => {
                members.iter().all(|(name, member)| is_like(&actual[name], member))
            }
            (Value::Array(actual), Value::Array(expected)) => {
                actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, b)| is_like(a, b))
            }
            _ => actual == expected,
        }
    }
    assert!(is_like(actual, &expected), "expected {expected}\n but got {:.3000}", actual.to_string());
}

/// Runs `work` on a thread for each of `0..count`, and gives the outcomes in that order.
pub(crate) fn at_once<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let work = &work;
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|number| scope.spawn(move || work(number))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// A file of the repository.
pub(crate) fn source(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// A process that is killed when its test ends.
pub(crate) struct Child(pub(crate) std::process::Child);

impl Child {
    pub(crate) fn of(command: &mut std::process::Command) -> Self {
        Self(command.spawn().expect("it is installed, as by scripts/test"))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
