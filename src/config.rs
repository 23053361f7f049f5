//! Reads `scoregate.toml`. Every fault is reported with its line and its key.

use std::collections::BTreeMap;
use std::io::Read;
use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use schemars::JsonSchema;
use scoregate_engine::{Clock, Ledger, Memory, Settings, Stores};
use scoregate_gateway::{Access, FileKeys, KeySettings, SsoSettings};
use scoregate_model::{Catalog, DefinitionError, GameDefinition, Span, with_nearest_name};
use scoregate_webhooks::{WebhookSettings, Webhooks};
use serde::Deserialize;
use toml::de::{DeTable, DeValue};

pub(crate) const DEFAULT_FILE: &str = "scoregate.toml";
pub(crate) const DEFAULT_LISTEN: &str = "127.0.0.1:8700";
const MEMORY_MB_MIN: u32 = 10;

/// A configuration file, and what overrides it.
#[derive(clap::Args)]
pub(crate) struct Source {
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_FILE)]
    config: PathBuf,
    /// The address to serve on
    #[arg(long, env = "SCOREGATE_LISTEN", value_name = "HOST:PORT")]
    listen: Option<String>,
    /// sqlite://FILE or postgres://…
    #[arg(long, env = "SCOREGATE_LEDGER", value_name = "URL", hide_env_values = true)]
    ledger: Option<String>,
    /// memory, redis://…, rediss://… or redis+cluster://…
    #[arg(long, env = "SCOREGATE_RANKER", value_name = "URL", hide_env_values = true)]
    ranker: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "scoregate.toml")]
pub(crate) struct Config {
    /// Without keys, only a loopback address is allowed.
    listen: String,
    /// `sqlite://FILE` or `postgres://…`.
    pub(crate) ledger: String,
    /// `memory`, `redis://…`, `rediss://…` or `redis+cluster://host:port,host:port`.
    ranker: String,
    /// What caches and detectors may take, for all games together.
    #[schemars(range(min = MEMORY_MB_MIN))]
    memory_mb: u32,
    /// How many of each game's newest entries are left unsealed.
    open_entries: u32,
    /// How long a top page may be served again.
    top_cache: Span,
    /// How often each shadow is diffed unasked; "0s" for never.
    diff_every: Span,
    /// How often each game is audited unasked; "0s" for never.
    audit_every: Span,
    /// How long a connection may be idle, a request may take to arrive, and a result may wait for the ledger.
    pub(crate) request_timeout: Span,
    /// Whose web pages may read boards, such as "https://play.example.com", or "*" for any.
    cors_origins: Vec<String>,
    /// For each player who reads with a token, on each gateway.
    token_requests_per_second: NonZeroU32,
    /// Sign-in to the console by OpenID Connect.
    pub(crate) sso: Option<SsoSettings>,
    /// Further stores by name, for layouts to use.
    pub(crate) rankers: BTreeMap<String, String>,
    pub(crate) keys: BTreeMap<String, KeySettings>,
    pub(crate) webhooks: BTreeMap<String, WebhookSettings>,
    pub(crate) games: BTreeMap<String, GameDefinition>,
    #[serde(skip)]
    pub(crate) path: PathBuf,
    #[serde(skip)]
    text: String,
    /// The keys whose value is not the file's.
    #[serde(skip)]
    overridden: Vec<&'static str>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: DEFAULT_LISTEN.into(),
            ledger: "sqlite://scoregate.db".into(),
            ranker: "memory".into(),
            memory_mb: Memory::default().megabytes,
            open_entries: 1_000_000,
            top_cache: Span(1_000),
            diff_every: Span(3_600_000),
            audit_every: Span(86_400_000),
            request_timeout: Span(30_000),
            cors_origins: Vec::new(),
            token_requests_per_second: NonZeroU32::new(20).expect("not zero"),
            sso: None,
            rankers: BTreeMap::new(),
            keys: BTreeMap::new(),
            webhooks: BTreeMap::new(),
            games: BTreeMap::new(),
            path: PathBuf::new(),
            text: String::new(),
            overridden: Vec::new(),
        }
    }
}

/// All that serving needs of a configuration, checked, and with nothing yet connected.
pub(crate) struct Checked {
    pub(crate) config: Config,
    pub(crate) address: SocketAddr,
    pub(crate) stores: Stores,
    pub(crate) keys: FileKeys,
    pub(crate) webhooks: Webhooks,
}

impl Source {
    pub(crate) fn load(&self) -> Result<Checked> {
        let mut config = Config::read(&self.config)?;
        for (key, given, value) in [
            ("listen", &self.listen, &mut config.listen),
            ("ledger", &self.ledger, &mut config.ledger),
            ("ranker", &self.ranker, &mut config.ranker),
        ] {
            if let Some(given) = given {
                value.clone_from(given);
                config.overridden.push(key);
            }
        }
        let checked = config.read_secrets().and_then(|()| config.check());
        let (address, stores, keys) = checked.map_err(|error| config.explain(&error))?;
        let webhooks = Webhooks::new(&config.webhooks).map_err(|error| config.explain(&error))?;
        Ok(Checked { config, address, stores, keys, webhooks })
    }
}

impl Config {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let hint = if path.exists() { "" } else { " (`scoregate init` writes one)" };
        let mut text = String::new();
        std::fs::File::open(path)
            .and_then(|file| {
                encoding_rs_io::DecodeReaderBytesBuilder::new()
                    .utf8_passthru(true)
                    .strip_bom(true)
                    .build(file)
                    .read_to_string(&mut text)
            })
            .with_context(|| format!("cannot read the configuration {}{hint}", path.display()))?;
        Self::parse(text, path)
    }

    pub(crate) fn parse(text: String, path: &Path) -> Result<Self> {
        let fault = |error: &toml::de::Error, key: String| {
            let line = line_of(&text, error.span().map_or(0, |span| span.start));
            let message = with_nearest_name(error.message().trim_end());
            anyhow!("{}, line {line}: {}{}", path.display(), without_urls(&key), without_urls(&message))
        };
        let document = toml::Deserializer::parse(&text).map_err(|error| {
            let at = error.span().map_or(0, |span| span.start);
            let shown = text
                .lines()
                .nth(line_of(&text, at) - 1)
                .unwrap_or_default()
                .split('=')
                .next()
                .unwrap_or_default();
            fault(&error, format!("at {}: ", scoregate_model::quoted(shown.trim())))
        })?;
        let parsed: Self = serde_path_to_error::deserialize(document)
            .map_err(|error| fault(error.inner(), format!("{}: ", error.path())))?;
        let config = Self { path: path.into(), text, ..parsed };
        for (name, definition) in &config.games {
            let checked = GameDefinition::check_name(name).and_then(|()| Catalog::of(definition));
            checked.map_err(|error| config.explain(&error.at(name).at("games")))?;
        }
        Ok(config)
    }

    /// Puts what `env:NAME` and `file:PATH` stand for in their place.
    fn read_secrets(&mut self) -> Result<(), DefinitionError> {
        let mut all = vec![(vec!["ledger"], &mut self.ledger), (vec!["ranker"], &mut self.ranker)];
        all.extend(self.rankers.iter_mut().map(|(name, url)| (vec!["rankers", name], url)));
        all.extend(self.keys.iter_mut().map(|(name, key)| (vec!["keys", name, "sha256"], &mut key.sha256)));
        for (name, WebhookSettings { url, secret, .. }) in &mut self.webhooks {
            all.extend([(vec!["webhooks", name, "url"], url), (vec!["webhooks", name, "secret"], secret)]);
        }
        all.extend(self.sso.iter_mut().map(|sso| (vec!["sso", "client_secret"], &mut sso.client_secret)));
        for (path, value) in all {
            let read = match value.split_once(':') {
                Some(("env", name)) => {
                    std::env::var(name).map_err(|error| format!("cannot read {name}: {error}"))
                }
                Some(("file", file)) => {
                    std::fs::read_to_string(file).map_err(|error| format!("cannot read {file}: {error}"))
                }
                _ => continue,
            };
            *value = read
                .map_err(|message| {
                    path.iter().rev().fold(DefinitionError::new(message), |error, key| error.at(key))
                })?
                .trim()
                .into();
        }
        Ok(())
    }

    /// For a gateway that has no key.
    pub(crate) fn check_open(&self, address: SocketAddr) -> Result<()> {
        if self.sso.is_some() {
            return Ok(());
        }
        refuse_outsiders(address).map_err(|message| self.explain(&DefinitionError::new(message).at("listen")))
    }

    fn check(&self) -> Result<(SocketAddr, Stores, FileKeys), DefinitionError> {
        if self.request_timeout.0 == 0 {
            return Err(DefinitionError::new("must be longer than zero").at("request_timeout"));
        } else if self.memory_mb < MEMORY_MB_MIN {
            return Err(DefinitionError::new(format!("must be at least {MEMORY_MB_MIN}")).at("memory_mb"));
        }
        // A browser's `Origin` is compared as text, so any other spelling would silently match nothing.
        let is_origin = |origin: &str| {
            let host = origin.split_once("://").map_or("", |(_, host)| host);
            origin == "*"
                || (!host.is_empty()
                    && host.bytes().all(|byte| {
                        byte.is_ascii_lowercase() || byte.is_ascii_digit() || b".-:[]_".contains(&byte)
                    }))
        };
        if let Some(place) =
            self.cors_origins.iter().position(|origin| !is_origin(origin) || !origin.is_ascii())
        {
            let error = DefinitionError::new(
                "must be \"*\", or a scheme and a host in lower case with no path, such as \"https://play.example.com\"",
            );
            return Err(error.at(place.to_string()).at("cors_origins"));
        }
        self.sso.iter().try_for_each(SsoSettings::check)?;
        let (keys, stores) = (FileKeys::new(&self.keys)?, Stores::open(&self.ranker, &self.rankers)?);
        let address = address(&self.listen).map_err(|message| DefinitionError::new(message).at("listen"))?;
        Ledger::check_url(&self.ledger)
            .map_err(|error| DefinitionError::new(error.to_string()).at("ledger"))?;
        for (name, definition) in &self.games {
            stores.check(&Catalog::of(definition)?).map_err(|error| error.at(name).at("games"))?;
        }
        Ok((address, stores, keys))
    }

    pub(crate) fn access(&self) -> Access {
        Access {
            request_timeout: self.request_timeout.duration(),
            sso: self.sso.clone(),
            origins: self.cors_origins.clone(),
            token_requests_per_second: self.token_requests_per_second,
        }
    }

    pub(crate) fn settings(&self) -> Settings {
        let schedule = |every: Span| (every.0 > 0).then(|| every.duration());
        Settings {
            clock: Clock::Wall,
            memory: Memory { megabytes: self.memory_mb },
            open_entries: Some(self.open_entries),
            top_cache: self.top_cache.duration(),
            diff_every: schedule(self.diff_every),
            audit_every: schedule(self.audit_every),
            moved_at_once: None,
        }
    }

    /// Points at the innermost key of the error's path that the file has.
    pub(crate) fn explain(&self, error: &DefinitionError) -> anyhow::Error {
        if let Some(key) = error.path.first().filter(|key| self.overridden.contains(&key.as_str())) {
            return anyhow!("--{key} or SCOREGATE_{}: {}", key.to_uppercase(), error.message);
        }
        let root = DeTable::parse(&self.text).map(|table| DeValue::Table(table.into_inner())).ok();
        let (mut value, mut offset) = (root.as_ref(), 0);
        for key in &error.path {
            let inner = value
                .and_then(|value| value.get(key.as_str()).or_else(|| value.get(key.parse::<usize>().ok()?)));
            offset = inner.map_or(offset, |inner| inner.span().start);
            value = inner.map(toml::Spanned::get_ref);
        }
        anyhow!("{}, line {}: {error}", self.path.display(), line_of(&self.text, offset))
    }

    /// The game that `--game` names, or the only one.
    pub(crate) fn game(&self, wanted: Option<&str>) -> Result<(&str, &GameDefinition)> {
        let name = crate::remote::choose_game(wanted, self.games.keys().cloned().collect())?;
        let found = self.games.get_key_value(&name).map(|(name, definition)| (name.as_str(), definition));
        found.with_context(|| {
            format!(
                "{} has no game {name}{}",
                self.path.display(),
                scoregate_model::did_you_mean(&name, self.games.keys())
            )
        })
    }
}

pub(crate) fn address(listen: &str) -> Result<SocketAddr, String> {
    let address = listen.to_socket_addrs().ok().and_then(|addresses| addresses.min());
    address.ok_or_else(|| format!("must be a host and a port, such as {DEFAULT_LISTEN}"))
}

pub(crate) fn refuse_outsiders(address: SocketAddr) -> Result<(), String> {
    let message = "with no keys anyone could do anything, so only a loopback address is allowed; `scoregate key new` makes a key";
    if address.ip().is_loopback() { Ok(()) } else { Err(message.into()) }
}

/// A message may quote a misplaced URL, and with it a password or a token.
fn without_urls(message: &str) -> String {
    let words = message
        .split(' ')
        .map(|word| word.split_once("://").map_or(word.into(), |(scheme, _)| format!("{scheme}://…")));
    words.collect::<Vec<_>>().join(" ")
}

fn line_of(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}
