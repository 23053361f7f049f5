//! One HTTP connection that does as little as it can, since its work is taken from what it measures.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub(crate) struct Bare {
    stream: TcpStream,
    headers: String,
    buffer: Vec<u8>,
}

impl Bare {
    pub(crate) async fn connect(url: &str, secret: Option<&str>) -> Result<Self> {
        let host = url
            .strip_prefix("http://")
            .context("--bare needs a URL such as http://HOST:PORT")?
            .trim_end_matches('/');
        let stream = TcpStream::connect(host).await.with_context(|| format!("cannot reach {host}"))?;
        stream.set_nodelay(true)?;
        let key =
            secret.map(|secret| format!("authorization: Bearer {}\r\n", secret.trim())).unwrap_or_default();
        Ok(Self { stream, headers: format!("host: {host}\r\n{key}"), buffer: Vec::with_capacity(32 << 10) })
    }

    /// A POST if there is a body. Returns the answer's status and body.
    pub(crate) async fn call(&mut self, path: &str, body: &str) -> Result<(u16, &[u8])> {
        let (method, length) = (if body.is_empty() { "GET" } else { "POST" }, body.len());
        self.buffer.clear();
        write!(
            self.buffer,
            "{method} {path} HTTP/1.1\r\n{}content-length: {length}\r\n\r\n{body}",
            self.headers
        )?;
        self.stream.write_all(&self.buffer).await?;
        self.buffer.clear();
        loop {
            ensure!(self.stream.read_buf(&mut self.buffer).await? > 0, "the gateway hung up");
            let mut headers = [httparse::EMPTY_HEADER; 16];
            let mut head = httparse::Response::new(&mut headers);
            let httparse::Status::Complete(start) = head.parse(&self.buffer)? else { continue };
            let length = head
                .headers
                .iter()
                .find(|header| header.name == "content-length")
                .context("an answer has no length")?;
            if self.buffer.len() - start == str::from_utf8(length.value)?.parse::<usize>()? {
                return Ok((head.code.unwrap_or_default(), &self.buffer[start..]));
            }
        }
    }
}
