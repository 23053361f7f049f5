//! One PostgreSQL for each test program, and a database in it for each test.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

/// The script stops the server when its input closes, which this process's end does however it comes.
static SERVER: LazyLock<Mutex<Child>> = LazyLock::new(|| {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/postgres"));
    script.args(["fsync=off", "max_connections=500"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    Mutex::new(script.spawn().expect("scripts/postgres runs"))
});

/// The URL of an empty database.
pub fn new_database() -> String {
    let mut server = SERVER.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let mut url = String::new();
    writeln!(server.stdin.as_mut().expect("piped"), "database").ok();
    BufReader::new(server.stdout.as_mut().expect("piped")).read_line(&mut url).ok();
    assert!(url.starts_with("postgres://"), "PostgreSQL did not start; scripts/test installs it");
    url.trim().into()
}
