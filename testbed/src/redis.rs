//! A Redis of a test's own, which it may flush, stop or freeze.

use std::process::{Child, Command, Stdio};

use redis::{Connection, FromRedisValue, ToRedisArgs};
use tempfile::TempDir;

use crate::{eventually, free_port, signal, wait_until};

pub struct Redis {
    process: Child,
    port: u16,
    folder: TempDir,
    settings: String,
}

/// None if the server ended, as it does when its port is taken.
fn launch(port: u16, folder: &TempDir, settings: &str) -> Option<Child> {
    let sentinel = folder.path().join("sentinel.conf");
    let mut command = Command::new(std::env::var("REDIS_SERVER").unwrap_or("redis-server".into()));
    if sentinel.exists() {
        command.arg(sentinel).arg("--sentinel")
    } else {
        command.args(["--save", ""])
    };
    let mut process = command
        .args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--logfile", "log", "--dir"])
        .arg(folder.path())
        .args(settings.replace("PORT", &port.to_string()).split_whitespace())
        .stdin(Stdio::null())
        .spawn()
        .expect("redis-server runs; scripts/test installs it");
    let own = format!("{}:", process.id());
    let tells_of_start = |line: &str| line.contains("Ready to accept") || line.contains("+monitor");
    let started = eventually("Redis starts", || {
        let log = std::fs::read_to_string(folder.path().join("log")).unwrap_or_default();
        let is_ready = log.lines().any(|line| line.starts_with(&own) && tells_of_start(line));
        if is_ready { Some(true) } else { process.try_wait().expect("a child").map(|_| false) }
    });
    started.then_some(process)
}

impl Redis {
    pub fn start() -> Self {
        Self::start_with("")
    }

    /// Three primaries that share the slots.
    pub fn cluster() -> [Self; 3] {
        let start = |_| Self::start_with(&format!("--cluster-enabled yes --cluster-port {}", free_port()));
        let nodes: [Self; 3] = std::array::from_fn(start);
        for (node, slots) in nodes.iter().zip([[0, 5460], [5461, 10922], [10923, 16383]]) {
            node.run::<()>("CLUSTER", ("ADDSLOTSRANGE", &slots[..]));
            node.run::<()>("CLUSTER", ("SET-CONFIG-EPOCH", slots[0] + 1));
        }
        for (node, other) in nodes.iter().zip(nodes.iter().cycle().skip(1)) {
            node.run::<()>("CLUSTER", ("MEET", "127.0.0.1", other.port, other.settings.rsplit(' ').next()));
        }
        wait_until("the cluster is up", || {
            nodes.iter().all(|node| node.run::<String>("CLUSTER", "INFO").contains("cluster_state:ok"))
        });
        nodes
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// `settings` are command-line arguments, in which `PORT` stands for the server's.
    pub fn start_with(settings: &str) -> Self {
        Self::start_in(TempDir::new().expect("a temporary folder"), settings)
    }

    pub fn sentinel(configuration: &str) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        std::fs::write(folder.path().join("sentinel.conf"), configuration).expect("it can be written");
        Self::start_in(folder, "")
    }

    fn start_in(folder: TempDir, settings: &str) -> Self {
        let (port, process) = eventually("Redis gets a port", || {
            let port = free_port();
            Some((port, launch(port, &folder, settings)?))
        });
        Self { process, port, folder, settings: settings.into() }
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn connect(&self) -> Connection {
        redis::Client::open(self.url()).and_then(|client| client.get_connection()).expect("Redis answers")
    }

    #[track_caller]
    pub fn run<T: FromRedisValue>(&self, command: &str, arguments: impl ToRedisArgs) -> T {
        redis::cmd(command).arg(arguments).query(&mut self.connect()).expect("the command succeeds")
    }

    pub fn flush(&self) {
        self.run("FLUSHALL", "SYNC")
    }

    pub fn kill(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }

    /// Comes back on the same port, with what it last saved.
    pub fn restart(&mut self) {
        self.kill();
        self.process =
            eventually("Redis gets its port back", || launch(self.port, &self.folder, &self.settings));
    }

    pub fn freeze(&self) {
        signal(&self.process, "STOP");
    }

    pub fn thaw(&self) {
        signal(&self.process, "CONT");
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.kill();
    }
}
