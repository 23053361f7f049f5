//! Gathers results from many tasks into batches.

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::{mpsc, oneshot};

use crate::{BYTES_A_REQUEST, Client, Error, RESULTS_A_REQUEST, Receipt};

type Waiting = (Box<RawValue>, oneshot::Sender<Result<Receipt, Error>>);

/// Whatever comes while one request is under way goes in the next, so batches grow with the load and no
/// result waits for a timer. Its task ends when the last clone is dropped and all has been sent.
#[derive(Clone)]
pub struct Batcher(mpsc::Sender<Waiting>);

impl Batcher {
    /// Must be called within a Tokio runtime.
    pub fn new(client: Client) -> Self {
        let (sender, mut waiting) = mpsc::channel::<Waiting>(RESULTS_A_REQUEST);
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while waiting.recv_many(&mut batch, RESULTS_A_REQUEST).await > 0 {
                let (results, replies): (Vec<_>, Vec<_>) = batch.drain(..).unzip();
                let outcomes = match client.submit_all(&results).await {
                    Ok(outcomes) => outcomes.into_iter().map(|outcome| Ok(outcome?)).collect(),
                    Err(error) => vec![Err(error); replies.len()],
                };
                replies.into_iter().zip(outcomes).for_each(|(reply, outcome)| drop(reply.send(outcome)));
            }
        });
        Self(sender)
    }

    /// As [`Client::submit`].
    pub async fn submit(&self, result: &impl Serialize) -> Result<Receipt, Error> {
        let (json, (reply, outcome)) = (to_raw_value(result).map_err(Error::unsendable)?, oneshot::channel());
        // It could get the whole request refused, and with it other callers' results.
        if json.get().len() > BYTES_A_REQUEST {
            return Err(Error::unsendable("a result is over 4 MiB"));
        }
        self.0.send((json, reply)).await.ok();
        outcome.await.map_err(|_| Error::unsendable("the runtime is shutting down"))?
    }
}
