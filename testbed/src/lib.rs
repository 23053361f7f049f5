//! Real servers for tests, on free loopback ports and in temporary folders. A server that is not
//! installed fails the test.

mod fuzz;
mod postgres;
mod redis;

use std::net::TcpListener;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

pub use self::fuzz::fuzz;
pub use self::postgres::{Postgres, new_database};
pub use self::redis::Redis;

/// Polls until `attempt` gives something, and fails the test if that takes over a minute.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// Another process can take it first, so a caller must be ready to try again.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).expect("a free port").port()
}

/// Sends a signal such as `STOP` or `TERM`.
pub fn signal(process: &Child, name: &str) {
    let sent =
        Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &process.id().to_string()]).status();
    assert!(sent.expect("sh runs").success(), "could not send {name}");
}
