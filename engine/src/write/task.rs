//! The loop of the task that writes: what it gathers into one commit.

use std::sync::Arc;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::pipeline::Gathered;
use super::pulse::Running;
use super::state::Admission;
use super::{Request, Work};

/// A commit takes no more requests once it has this many results.
const RESULTS_A_COMMIT: usize = 4_000;

pub(super) async fn serve(
    mut admission: Admission,
    _running: Running,
    requests: Arc<tokio::sync::Mutex<mpsc::UnboundedReceiver<Request>>>,
    stopping: CancellationToken,
) {
    let (mut requests, label) = (requests.lock().await, Arc::<str>::from(&*admission.projections.name));
    let (mut size_in_flight, mut size_answered) = (0, 0);
    while !stopping.is_cancelled() {
        let (mut batch, mut size, mut task, mut oldest) = (Gathered::default(), 0, None, None);
        while size < RESULTS_A_COMMIT && task.is_none() {
            // While a commit is under way, waiting for the last batch's senders to return costs nothing.
            let next = match requests.try_recv() {
                Ok(request) => Some(request),
                Err(_) if size >= size_answered.max(1) => None,
                Err(_) => tokio::select! { biased;
                    request = requests.recv() => request,
                    () = admission.pipeline.flight_ended() => None,
                },
            };
            let next = if next.is_none() && size == 0 {
                admission.land().await;
                stopping.run_until_cancelled(requests.recv()).await.flatten()
            } else {
                next
            };
            let Some(Request { work, room, queued_at }) = next else { break };
            oldest.get_or_insert(queued_at);
            match work {
                Work::Task(found) => task = Some(found),
                Work::Results(sent, reply) => {
                    batch.sent.push(sent);
                    batch.replies.push(reply);
                    size += room.num_permits();
                }
            }
        }
        if let Some(oldest) = oldest.filter(|_| size > 0) {
            metrics::histogram!("scoregate_commit_results", "game" => label.clone()).record(size as f64);
            metrics::histogram!("scoregate_admission_wait_seconds", "game" => label.clone())
                .record(oldest.elapsed());
            admission.admit(batch).await;
            size_answered = std::mem::replace(&mut size_in_flight, size);
        }
        if let Some(task) = task {
            admission.land().await;
            task(&mut admission).await;
        }
    }
    admission.land().await;
}
