//! A folder with a configuration, the storage that it names, and the processes that run there.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;

use super::{Client, Redis, text, wait_until};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Storage {
    /// SQLite and the in-process ranker.
    Embedded,
    /// PostgreSQL and Redis.
    Servers,
}

impl Storage {
    pub(crate) const BOTH: [Self; 2] = [Self::Embedded, Self::Servers];
}

pub(crate) struct Site {
    folder: TempDir,
    redis: Option<Redis>,
    pub(crate) ledger: String,
    pub(crate) ranker: String,
}

/// A command that has ended.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{:.3000}", self.err, self.out);
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

/// This build, unless SCOREGATE_PROGRAM names another.
fn program() -> PathBuf {
    std::env::var_os("SCOREGATE_PROGRAM").map_or(env!("CARGO_BIN_EXE_scoregate").into(), PathBuf::from)
}

impl Site {
    pub(crate) fn new(storage: Storage, settings: &str) -> Arc<Self> {
        let (folder, redis) = (TempDir::new().unwrap(), (storage == Storage::Servers).then(Redis::start));
        let (ledger, ranker) = match &redis {
            Some(redis) => (scoregate_testbed::new_database(), redis.url()),
            None => (format!("sqlite://{}/ledger.db", folder.path().display()), "memory".into()),
        };
        let site = Self { folder, redis, ledger, ranker };
        site.configure(settings);
        Arc::new(site)
    }

    /// On servers that the test keeps.
    pub(crate) fn on(ledger: &str, ranker: &str, settings: &str) -> Arc<Self> {
        let site = Self {
            folder: TempDir::new().unwrap(),
            redis: None,
            ledger: ledger.into(),
            ranker: ranker.into(),
        };
        site.configure(settings);
        Arc::new(site)
    }

    /// Runs a line of Bash in the folder, which must succeed.
    #[track_caller]
    pub(crate) fn shell(&self, line: &str) -> Ran {
        Self::finish(&mut self.bash(line)).exits(0)
    }

    /// With this build's programs first on the path.
    pub(crate) fn bash(&self, script: &str) -> Command {
        let programs = program().with_file_name("");
        let mut command = Command::new("bash");
        command.args(["-euo", "pipefail", "-c", script]).current_dir(self.folder.path()).stdin(Stdio::null());
        command.env_clear().env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        command
    }

    /// In `settings`, `[boards.…]` and `[rules.…]` are those of the game `arena`.
    pub(crate) fn configure(&self, settings: &str) {
        let own =
            settings.replace("[boards.", "[games.arena.boards.").replace("[rules.", "[games.arena.rules.");
        let Self { ledger, ranker, .. } = self;
        let start = format!("listen = '127.0.0.1:0'\nledger = '{ledger}'\nranker = '{ranker}'");
        self.write(
            "scoregate.toml",
            format!("{start}\n{own}\n[games.arena]\nstats = ['points', 'level', 'coins']\n"),
        );
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn redis(&self) -> &Redis {
        self.redis.as_ref().expect("this site has no Redis")
    }

    /// Changes the ledger behind the gateway's back.
    pub(crate) fn sql(&self, statement: &str) {
        let (runtime, sql) =
            (tokio::runtime::Runtime::new().unwrap(), sqlx::raw_sql(AssertSqlSafe(statement)));
        let changed = runtime.block_on(async {
            if self.ledger.starts_with("postgres") {
                sql.execute(&mut PgConnection::connect(&self.ledger).await?)
                    .await
                    .map(|done| done.rows_affected())
            } else {
                sql.execute(&mut SqliteConnection::connect(&self.ledger).await?)
                    .await
                    .map(|done| done.rows_affected())
            }
        });
        assert!(changed.unwrap() > 0, "{statement} changed nothing");
    }

    /// One number from the ledger.
    pub(crate) fn count(&self, query: &str) -> i64 {
        let counted = tokio::runtime::Runtime::new().unwrap().block_on(async {
            if self.ledger.starts_with("postgres") {
                sqlx::query_scalar(AssertSqlSafe(query))
                    .fetch_one(&mut PgConnection::connect(&self.ledger).await?)
                    .await
            } else {
                sqlx::query_scalar(AssertSqlSafe(query))
                    .fetch_one(&mut SqliteConnection::connect(&self.ledger).await?)
                    .await
            }
        });
        counted.unwrap()
    }

    /// Everything in the ledger and in Redis, as text.
    pub(crate) fn stored(&self) -> String {
        let Some(redis) = &self.redis else {
            let files =
                ["ledger.db", "ledger.db-wal"].map(|name| std::fs::read(self.path(name)).unwrap_or_default());
            return String::from_utf8_lossy(&files.concat()).into();
        };
        let dump = Command::new("pg_dump")
            .env("PGOPTIONS", "-c bytea_output=escape")
            .arg(&self.ledger)
            .output()
            .unwrap();
        assert!(dump.status.success());
        let mut bytes = dump.stdout;
        for key in redis.run::<Vec<String>>("KEYS", "*") {
            let values: Vec<Vec<u8>> = match redis.run::<String>("TYPE", &key).as_str() {
                "zset" => redis.run("ZRANGE", (&key, 0, -1)),
                _ => redis.run("HGETALL", &key),
            };
            bytes.extend(key.bytes().chain(values.concat()));
        }
        String::from_utf8_lossy(&bytes).into()
    }

    /// `line` is split at spaces.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(program());
        command.args(line.split_whitespace()).current_dir(self.folder.path()).stdin(Stdio::null());
        command.env_clear().env("TMPDIR", self.folder.path());
        command
    }

    pub(crate) fn run(&self, line: &str) -> Ran {
        Self::finish(&mut self.command(line))
    }

    pub(crate) fn finish(command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { code: output.status.code().expect("it was not killed"), out, err }
    }

    pub(crate) fn serve(self: &Arc<Self>) -> Gateway {
        let gateway = self.launch(&mut self.command("serve"));
        wait_until("the gateway is ready", || gateway.request("GET", "//readyz", "").status == 200);
        gateway
    }

    /// Runs a command whose first line of output ends in the URL that it serves.
    pub(crate) fn launch(self: &Arc<Self>, command: &mut Command) -> Gateway {
        let log = std::fs::File::options().create(true).append(true).open(self.path("gateway.log")).unwrap();
        let mut process = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let (mut output, mut line) = (BufReader::new(process.stdout.take().unwrap()), String::new());
        output.read_line(&mut line).unwrap();
        let url = line.split_whitespace().last().unwrap_or_default();
        let gateway = Gateway { process, output, client: Client::new(url), site: self.clone() };
        assert!(url.starts_with("http://"), "the gateway did not start");
        gateway
    }
}

pub(crate) struct Gateway {
    pub(crate) process: Child,
    pub(crate) output: BufReader<std::process::ChildStdout>,
    pub(crate) client: Client,
    pub(crate) site: Arc<Site>,
}

impl Gateway {
    pub(crate) fn embedded(settings: &str) -> Self {
        Site::new(Storage::Embedded, settings).serve()
    }

    pub(crate) fn on_servers(settings: &str) -> Self {
        Site::new(Storage::Servers, settings).serve()
    }

    pub(crate) fn on_both(settings: &str) -> impl Iterator<Item = Self> {
        Storage::BOTH.into_iter().map(|storage| Site::new(storage, settings).serve())
    }

    /// As `kill -9` does.
    pub(crate) fn kill(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }

    /// As an operator would, with SIGTERM.
    pub(crate) fn stop(&mut self) {
        scoregate_testbed::signal(&self.process, "TERM");
        assert!(self.process.wait().unwrap().success());
    }

    pub(crate) fn metric(&self, name_and_labels: &str) -> Option<f64> {
        text(&self.get("//metrics"))
            .lines()
            .find_map(|line| line.strip_prefix(name_and_labels)?.trim().parse().ok())
    }

    pub(crate) fn restart(&mut self) {
        self.kill();
        let mut next = self.site.serve();
        next.client = self.client.at(&next.client.url);
        *self = next;
    }

    /// Runs a command that acts on this gateway.
    pub(crate) fn run(&self, line: &str) -> Ran {
        Site::finish(self.site.command(line).env("SCOREGATE_URL", &self.client.url))
    }

    /// The Redis keys of the sorted sets of one of `main`'s layouts.
    pub(crate) fn sorted_sets(&self, layout: &str) -> Vec<String> {
        let mut keys: Vec<String> = self.site.redis().run("KEYS", format!("*:main:{layout}:*:ranks*"));
        keys.sort();
        keys
    }
}

impl Deref for Gateway {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.kill();
        let log = self.site.read("gateway.log");
        if std::thread::panicking() {
            eprintln!("The gateway's log:\n{log:.6000}");
        } else {
            assert!(!log.contains("panicked"), "{log}");
        }
    }
}
