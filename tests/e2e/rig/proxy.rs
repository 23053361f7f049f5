//! Stands for a server's name: it can lead elsewhere, and its connections can go silent.

use std::sync::Arc;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::Notify;

pub(crate) struct Proxy {
    /// The server's URL, with the proxy's port.
    pub(crate) url: String,
    pub(crate) server_url: String,
    target: Arc<AtomicU16>,
    silence: Arc<Notify>,
    _runtime: Runtime,
}

impl Proxy {
    pub(crate) fn before(server_url: &str) -> Self {
        let (runtime, mut url) = (Runtime::new().unwrap(), reqwest::Url::parse(server_url).unwrap());
        let (target, silence) = (Arc::new(AtomicU16::new(url.port().unwrap())), Arc::new(Notify::new()));
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        let (port, silenced) = (target.clone(), silence.clone());
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, port.load(Relaxed), silenced.clone()));
            }
        });
        Self { url: url.into(), server_url: server_url.into(), target, silence, _runtime: runtime }
    }

    pub(crate) fn lead_to(&self, port: u16) {
        self.target.store(port, Relaxed);
    }

    /// The connections that are open stay so, and carry nothing more.
    pub(crate) fn silence(&self) {
        self.silence.notify_waiters();
    }
}

async fn carry(mut client: TcpStream, port: u16, silence: Arc<Notify>) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    tokio::select! {
        copied = tokio::io::copy_bidirectional(&mut client, &mut server) => copied.map(drop),
        () = silence.notified() => std::future::pending().await,
    }
}
