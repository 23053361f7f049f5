//! Sends results to a gateway as fast as it answers, then checks the board against what it acknowledged.

mod detection;

use std::fmt::Write as _;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use hdrhistogram::Histogram;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// Load for a gateway without keys, whose game has the stat `points` and a board that sums it.
#[derive(Clone, Parser)]
struct Load {
    /// The gateway's address
    address: SocketAddr,
    #[arg(long, default_value = "arena")]
    game: String,
    #[arg(long, default_value = "season")]
    board: String,
    #[arg(long, default_value_t = 64)]
    connections: u64,
    /// Results in each request; 1 uses the route for single results
    #[arg(long, default_value_t = 1)]
    batch: u64,
    #[arg(long, default_value_t = 100_000)]
    players: u64,
    /// Seconds to measure
    #[arg(long, default_value_t = 8)]
    seconds: u64,
    /// Give every player one result before measuring
    #[arg(long)]
    fill: bool,
    /// Send no load, but this many of each planted kind, and print how many the rules catch
    #[arg(long, value_name = "COPIES")]
    planted: Option<usize>,
}

/// One connection. It shares its machine with what it measures, so it does as little as it can.
struct Client {
    stream: TcpStream,
    load: Load,
    received: Vec<u8>,
}

impl Client {
    async fn connect(load: &Load) -> Result<Self> {
        let stream = TcpStream::connect(load.address)
            .await
            .with_context(|| format!("cannot reach {}", load.address))?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, load: load.clone(), received: Vec::with_capacity(4_096) })
    }

    async fn call(&mut self, method: &str, path: &str, body: &str) -> Result<&[u8]> {
        let (game, length) = (&self.load.game, body.len());
        let request = format!(
            "{method} /v1/games/{game}{path} HTTP/1.1\r\nhost: scoregate\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        self.stream.write_all(request.as_bytes()).await?;
        self.received.clear();
        loop {
            ensure!(self.stream.read_buf(&mut self.received).await? > 0, "the gateway hung up");
            let mut headers = [httparse::EMPTY_HEADER; 16];
            let mut head = httparse::Response::new(&mut headers);
            let httparse::Status::Complete(start) = head.parse(&self.received)? else { continue };
            let length = head
                .headers
                .iter()
                .find(|header| header.name == "content-length")
                .context("an answer has no length")?;
            if self.received.len() - start == str::from_utf8(length.value)?.parse::<usize>()? {
                ensure!(
                    head.code == Some(200),
                    "{path} answered {}",
                    String::from_utf8_lossy(&self.received[start..])
                );
                return Ok(&self.received[start..]);
            }
        }
    }

    /// Sends one result for each of `players`, and adds those that were accepted to `sent`.
    async fn submit(
        &mut self,
        players: impl ExactSizeIterator<Item = u64>,
        random: &mut SmallRng,
        sent: &mut Sent,
    ) -> Result<()> {
        #[derive(Deserialize)]
        struct Receipt<'a> {
            seq: u64,
            verdict: &'a str,
        }

        #[derive(Deserialize)]
        struct Receipts<'a> {
            #[serde(borrow)]
            receipts: Vec<Receipt<'a>>,
        }

        let (single, mut body, mut points) = (players.len() == 1, String::new(), Vec::new());
        for player in players {
            let (id, value): (u128, i64) = (random.random(), random.random_range(1..=1_000));
            let comma = if body.is_empty() { "" } else { "," };
            write!(
                body,
                r#"{comma}{{"id":"{id:032x}","player":"p:{player}","stats":{{"points":{value}}},"device":"d:{player}","account_created_at":"2020-01-01T00:00:00Z"}}"#
            )?;
            points.push(value);
        }
        let (path, body) =
            if single { ("/results", body) } else { ("/batches", format!(r#"{{"results":[{body}]}}"#)) };
        let answer = self.call("POST", path, &body).await?;
        let receipts = if single {
            vec![serde_json::from_slice(answer)?]
        } else {
            serde_json::from_slice::<Receipts<'_>>(answer)?.receipts
        };
        for (receipt, points) in receipts.iter().zip(points) {
            sent.results += 1;
            sent.last_seq = sent.last_seq.max(receipt.seq);
            sent.points += if receipt.verdict == "accepted" { points } else { 0 };
        }
        Ok(())
    }

    async fn points_on_the_board(&mut self, min_seq: u64) -> Result<i64> {
        let (mut total, mut cursor) = (0, String::new());
        loop {
            let path = format!("/boards/{}/top?limit=1000&min_seq={min_seq}{cursor}", self.load.board);
            let page: serde_json::Value = serde_json::from_slice(self.call("GET", &path, "").await?)?;
            total += page["entries"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|entry| entry["score"].as_i64())
                .sum::<i64>();
            let Some(next) = page["next"].as_str() else { return Ok(total) };
            cursor = format!("&cursor={next}");
        }
    }
}

#[derive(Default)]
struct Sent {
    results: u64,
    points: i64,
    last_seq: u64,
}

async fn hammer(load: Load, until: Instant) -> Result<(Sent, Histogram<u32>)> {
    let (mut client, mut random) = (Client::connect(&load).await?, SmallRng::seed_from_u64(rand::random()));
    let (mut sent, mut micros) = (Sent::default(), Histogram::new(2)?);
    while Instant::now() < until {
        let (players, began): (Vec<_>, _) =
            ((0..load.batch).map(|_| random.random_range(0..load.players)).collect(), Instant::now());
        client.submit(players.into_iter(), &mut random, &mut sent).await?;
        micros.record(began.elapsed().as_micros() as u64)?;
    }
    Ok((sent, micros))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let load = Load::parse();
    ensure!(load.players > 0 && load.batch > 0, "--players and --batch must be at least 1");
    let (mut client, mut filled) = (Client::connect(&load).await?, Sent::default());
    if let Some(copies) = load.planted {
        return detection::measure(&mut client, copies).await;
    }
    let (everyone, mut random): (Vec<_>, _) =
        ((0..load.players).filter(|_| load.fill).collect(), SmallRng::seed_from_u64(rand::random()));
    for players in everyone.chunks(5_000) {
        client.submit(players.iter().copied(), &mut random, &mut filled).await?;
    }
    let points_before = client.points_on_the_board(filled.last_seq).await?;

    let began = Instant::now();
    let workers: Vec<_> = (0..load.connections)
        .map(|_| tokio::spawn(hammer(load.clone(), began + Duration::from_secs(load.seconds))))
        .collect();
    let (mut all, mut micros) = (Sent::default(), Histogram::<u32>::new(2)?);
    for worker in workers {
        let (sent, own) = worker.await??;
        all = Sent {
            results: all.results + sent.results,
            points: all.points + sent.points,
            last_seq: all.last_seq.max(sent.last_seq),
        };
        micros.add(own)?;
    }
    // The clock stops only when the board has the last result, so a lagging ranker gains nothing.
    client.call("GET", &format!("/boards/{}/top?limit=1&min_seq={}", load.board, all.last_seq), "").await?;
    let seconds = began.elapsed().as_secs_f64();
    let gained = client.points_on_the_board(all.last_seq).await? - points_before;
    ensure!(gained == all.points, "{} points were accepted, and the board gained {gained}", all.points);

    let millis = |quantile| micros.value_at_quantile(quantile) as f64 / 1e3;
    let per_second = (all.results as f64 / seconds).round() as u64;
    println!(
        "{}",
        json!({ "results_per_second": per_second, "p50_ms": millis(0.5), "p99_ms": millis(0.99) })
    );
    Ok(())
}
