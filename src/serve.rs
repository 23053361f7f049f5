//! `scoregate serve`.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use scoregate_engine::{Actor, Apply, Engine, EngineError, Ledger};
use scoregate_gateway::{Gateway, Keys};
use tokio::net::TcpListener;

use crate::config::{Checked, Config, Source};
use crate::output::{Outcome, say};

/// After the requests have had their own time. A commit that is cut off has given no receipt.
const STOPPING_TIME_MAX: Duration = Duration::from_secs(4);

pub(crate) async fn run(source: &Source) -> Result<Outcome> {
    let Checked { config, address, stores, keys, webhooks } = source.load()?;
    // Whether the ledger has keys is not known yet, and without any no other address may be listened on.
    let early = if keys.is_empty() && config.check_open(address).is_err() {
        None
    } else {
        Some(listen(address).await?)
    };
    stores.vet().await.map_err(|error| config.explain(&error))?;
    let ledger = Ledger::open(&config.ledger).await.context("cannot open the ledger")?;
    scoregate_gateway::start_counting();
    let engine = Engine::new(ledger, stores, config.settings());
    let served = async {
        let keys = match Keys::load(keys, engine.keys()).await {
            Err(EngineError::Definition(error)) => return Err(config.explain(&error)),
            keys => keys?,
        };
        if keys.is_open() {
            config.check_open(address)?;
        }
        let listener = if let Some(listener) = early { listener } else { listen(address).await? };
        define_games(&engine, &config).await?;
        engine.open_all_games().await?;
        webhooks.start(&engine).context("cannot set up the webhooks")?;
        if keys.is_open() && config.sso.is_none() {
            tracing::warn!("there are no keys, so any program on this machine may do anything");
        }
        // Until here a signal ends the process at once, which a slow start must allow.
        let stopping = stop_signal()?;
        say(format!("Scoregate is listening on http://{}", listener.local_addr()?))?;
        serve(listener, &engine, keys, &config, stopping).await;
        Ok(())
    };
    let served: Result<()> = served.await;
    if tokio::time::timeout(STOPPING_TIME_MAX, engine.stop()).await.is_err() {
        tracing::warn!("stopping without waiting any longer for the ledger");
    }
    served.map(|()| Outcome::Same)
}

/// The API, with the console beside it.
pub(crate) async fn serve(
    listener: TcpListener,
    engine: &Engine,
    keys: Keys,
    config: &Config,
    shutdown: impl Future<Output = ()>,
) {
    let gateway = Gateway::new(engine.clone(), keys, config.access());
    scoregate_gateway::serve(listener, gateway, scoregate_console::routes(), shutdown).await;
}

pub(crate) async fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address} (--listen chooses another address)"))
}

pub(crate) async fn define_games(engine: &Engine, config: &Config) -> Result<()> {
    for (game, definition) in &config.games {
        let defined = match engine.define(game, definition.clone(), Apply::IfNew, Actor::default()).await {
            Err(EngineError::Definition(error)) => return Err(config.explain(&error.at(game).at("games"))),
            defined => defined?,
        };
        defined.changes.iter().for_each(|change| tracing::info!(game, "{change}"));
        if !defined.in_force {
            tracing::warn!(
                game,
                "the file's definition is not the one in force; update the file, or put it in force with `scoregate apply`"
            );
        }
    }
    Ok(())
}

/// Ends at Ctrl-C or SIGTERM, both of which are caught from this call on.
#[cfg(unix)]
pub(crate) fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub(crate) fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
