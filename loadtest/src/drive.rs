//! Sends the requests, and times them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use futures_util::future::try_join_all;
use hdrhistogram::Histogram;
use indicatif::{ProgressBar, ProgressStyle};
use scoregate_client::{Client, Error, Problem, Verdict};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

use crate::Load;
use crate::bare::Bare;
use crate::check::Acknowledged;
use crate::workload::{self, Kind, Request, Submission, Workload};

pub(crate) struct Measured {
    pub(crate) began: Instant,
    pub(crate) micros: BTreeMap<Kind, Histogram<u64>>,
    /// Accepted, held and rejected.
    pub(crate) verdicts: [u64; 3],
    /// Requests that the gateway turned away as too many. Only `--bare` does not send them again.
    pub(crate) shed: u64,
    /// Requests that were due, and for which no connection came free in time.
    pub(crate) unsent: u64,
    pub(crate) acknowledged: Acknowledged,
    pub(crate) players_checked: u64,
    started: u64,
}

enum Link<'a> {
    Client(&'a Client),
    Bare(Bare, &'a str),
}

impl Link<'_> {
    /// A POST if there is a body. With `is_read`, the answer's body is not looked at.
    async fn call<T: DeserializeOwned>(
        &mut self,
        path: &[&str],
        body: &str,
        is_read: bool,
    ) -> Result<Result<T, Problem>> {
        let (bare, game) = match self {
            Self::Bare(bare, game) => (bare, game),
            Self::Client(client) => {
                ensure!(!path.is_empty(), "the baseline `health` needs --bare");
                let request = if body.is_empty() {
                    client.get(path)
                } else {
                    client.post(path).json(&serde_json::from_str::<&RawValue>(body)?)
                };
                return match request.repeatable().send().await {
                    Err(Error::Refused(problem)) => Ok(Err(problem)),
                    answer => Ok(Ok(answer?)),
                };
            }
        };
        let path =
            if path.is_empty() { "/healthz".into() } else { format!("/v1/games/{game}/{}", path.join("/")) };
        Ok(match bare.call(&path, body).await? {
            (200, answer) => Ok(serde_json::from_slice(if is_read { b"0" } else { answer })?),
            (_, answer) => Err(serde_json::from_slice(answer)?),
        })
    }

    async fn read(&mut self, board: &str, kind: Kind, player: u64) -> Result<Result<(), Problem>> {
        let path = ["boards", board, "players", &workload::name(player), "around"];
        let path = match kind {
            Kind::Top => &["boards", board, "top"],
            Kind::Rank => &path[..4],
            Kind::Around => &path[..],
            Kind::Health | Kind::Submit => &[],
        };
        let answer = self.call::<IgnoredAny>(path, "", true).await?;
        Ok(answer
            .map(drop)
            .or_else(|problem| if problem.code == "not_listed" { Ok(()) } else { Err(problem) }))
    }

    async fn submit(&mut self, sent: &Submission) -> Result<Result<Vec<Receipt>, Problem>> {
        #[derive(Deserialize)]
        struct Receipts {
            receipts: Vec<Receipt>,
        }
        Ok(if sent.is_batch {
            self.call::<Receipts>(&["batches"], &sent.body, false).await?.map(|answer| answer.receipts)
        } else {
            self.call(&["results"], &sent.body, false).await?.map(|receipt| vec![receipt])
        })
    }
}

#[derive(Deserialize)]
struct Receipt {
    #[serde(default)]
    seq: i64,
    verdict: Option<Verdict>,
    #[serde(default)]
    listed: bool,
    error: Option<Box<Problem>>,
}

impl Measured {
    fn take(&mut self, sent: &Submission, receipts: &[Receipt]) -> Result<()> {
        for (&(player, points), receipt) in sent.results.iter().zip(receipts) {
            let Some(verdict) = receipt.verdict else { bail!("a result was refused: {:?}", receipt.error) };
            self.verdicts[verdict as usize] += 1;
            self.acknowledged.add(
                player,
                (verdict == Verdict::Accepted).then_some(points),
                receipt.listed,
                receipt.seq,
            );
        }
        Ok(())
    }
}

async fn keep_sending(load: &Load, mut link: Link<'_>, shared: &RefCell<(Workload, Measured)>) -> Result<()> {
    let began = shared.borrow().1.began;
    let end = began + Duration::from_secs(load.seconds.into());
    loop {
        let (request, due) = {
            let (workload, measured) = &mut *shared.borrow_mut();
            let now = Instant::now();
            let due =
                load.rate.map_or(now, |rate| began + Duration::from_secs(measured.started) / rate.get());
            if due.max(now) >= end {
                return Ok(());
            }
            measured.started += 1;
            (workload.next(), due)
        };
        if due > Instant::now() {
            tokio::time::sleep_until(due.into()).await;
        }
        let (kind, answer) = match &request {
            Request::Read(kind, player) => {
                (*kind, link.read(&load.board, *kind, *player).await?.map(|()| Vec::new()))
            }
            Request::Submit(sent) => (Kind::Submit, link.submit(sent).await?),
        };
        let receipts = match answer {
            Err(problem) if ["overloaded", "rate_limited"].contains(&problem.code.as_str()) => {
                shared.borrow_mut().1.shed += 1;
                continue;
            }
            answer => answer?,
        };
        let new = || Histogram::new(2).expect("two digits are allowed");
        shared
            .borrow_mut()
            .1
            .micros
            .entry(kind)
            .or_insert_with(new)
            .record(due.elapsed().as_micros() as u64)?;
        let Request::Submit(sent) = request else { continue };
        shared.borrow_mut().1.take(&sent, &receipts)?;
        if sent.twice
            && let Ok(again) = link.submit(&sent).await?
        {
            ensure!(
                again.iter().zip(&receipts).all(|(again, first)| again.seq == first.seq),
                "a retry got a new entry"
            );
        }
    }
}

pub(crate) async fn run(
    load: &Load,
    (client, secret): (&Client, Option<&str>),
    workload: Workload,
    checked: u64,
) -> Result<Measured> {
    let mut links = Vec::new();
    for _ in 0..load.connections.get() {
        links.push(if load.bare {
            Link::Bare(Bare::connect(&load.url, secret).await?, &load.game)
        } else {
            Link::Client(client)
        });
    }
    let (began, acknowledged) = (Instant::now(), Acknowledged::new(checked));
    let measured = Measured {
        began,
        micros: BTreeMap::new(),
        verdicts: [0; 3],
        shed: 0,
        unsent: 0,
        acknowledged,
        players_checked: 0,
        started: 0,
    };
    let shared = RefCell::new((workload, measured));
    let bar = ProgressBar::new(load.seconds.into())
        .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} s, {msg} requests")?);
    let show_progress = async {
        loop {
            bar.set_position(began.elapsed().as_secs());
            bar.set_message(shared.borrow().1.started.to_string());
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    };
    tokio::select! {
        sent = try_join_all(links.into_iter().map(|link| keep_sending(load, link, &shared))) => drop(sent?),
        () = show_progress => {}
    }
    bar.finish_and_clear();
    let measured = shared.into_inner().1;
    let due = load.rate.map_or(0, |rate| u64::from(rate.get()) * u64::from(load.seconds));
    Ok(Measured { unsent: due.saturating_sub(measured.started), ..measured })
}
