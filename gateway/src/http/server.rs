//! Connections: how many, how slow, and how they end.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

const CONNECTIONS_MAX: u64 = 10_000;
/// Open files that connections must leave for the stores, webhooks and sorting.
const FILES_KEPT: u64 = 1_024;
/// Also the longest head of a request.
const BUFFER_BYTES_MAX: usize = 64 << 10;
/// How long requests in progress get to finish once shutdown is asked for.
const DRAIN_MAX: Duration = Duration::from_secs(10);

/// A shell's soft limit on open files is mostly 1,024, which a program may raise to the hard one.
pub(super) fn room_for_connections() -> usize {
    let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(u64::MAX);
    CONNECTIONS_MAX.min(files - FILES_KEPT.min(files / 4)) as usize
}

/// Not `axum::serve`, which would wait for ever for a request's head.
pub(crate) async fn serve_connections(
    mut listener: TcpListener,
    router: Router,
    timeout: Duration,
    shutdown: impl Future<Output = ()>,
) {
    let connections = room_for_connections();
    if connections < CONNECTIONS_MAX as usize {
        tracing::warn!(connections, "the hard limit on open files allows fewer connections than usual");
    }
    let (graceful, room) = (GracefulShutdown::new(), Arc::new(Semaphore::new(connections)));
    let (mut http, mut shutdown) = (http1::Builder::new(), std::pin::pin!(shutdown));
    http.timer(TokioTimer::new()).header_read_timeout(timeout).max_buf_size(BUFFER_BYTES_MAX);
    loop {
        let (stream, _) = tokio::select! {
            accepted = Listener::accept(&mut listener) => accepted,
            () = &mut shutdown => break,
        };
        let Ok(place) = room.clone().try_acquire_owned() else {
            metrics::counter!("scoregate_connections_refused_total").increment(1);
            continue;
        };
        stream.set_nodelay(true).ok();
        // Cuts off a client that never reads its answer.
        #[cfg(target_os = "linux")]
        socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(timeout)).ok();
        let service = TowerToHyperService::new(router.clone());
        let connection = graceful.watch(http.serve_connection(TokioIo::new(stream), service));
        tokio::spawn(async move {
            connection.await.ok();
            drop(place);
        });
    }
    drop(listener);
    tracing::info!("stopping, once the requests in progress are answered");
    tokio::time::timeout(DRAIN_MAX, graceful.shutdown()).await.ok();
}
