//! One PostgreSQL for each test program, with a database in it for each test, or one of a test's own.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

static SHARED: LazyLock<Mutex<Postgres>> = LazyLock::new(|| Mutex::new(Postgres::start()));

/// The URL of an empty database.
pub fn new_database() -> String {
    SHARED.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).ask("database")
}

/// The script stops the server when its input closes, which this process's end does however it comes.
pub struct Postgres(Child);

impl Postgres {
    pub fn start() -> Self {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/postgres"));
        script.args(["fsync=off", "max_connections=500"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        Self(script.spawn().expect("scripts/postgres runs"))
    }

    /// One of the requests that `scripts/postgres` lists.
    pub fn ask(&mut self, request: &str) -> String {
        let mut answer = String::new();
        writeln!(self.0.stdin.as_mut().expect("piped"), "{request}").ok();
        BufReader::new(self.0.stdout.as_mut().expect("piped")).read_line(&mut answer).ok();
        assert!(!answer.is_empty(), "PostgreSQL did not take `{request}`; scripts/test installs it");
        answer.trim().into()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.0.wait().ok();
    }
}
