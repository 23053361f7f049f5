//! Checks that no entry calls for, such as whether Redis still has a board. A gateway makes them one after another
//! at a fixed pace, so that idle games cost the same however many there are.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, Notify};

const TURN: Duration = Duration::from_millis(25);

#[derive(Clone, Default)]
pub(crate) struct Rounds(Arc<(Mutex<()>, Notify)>);

impl Rounds {
    pub(crate) async fn turn(&self) {
        let (queue, alarm) = &*self.0;
        let waiting = async {
            let _turn = queue.lock().await;
            tokio::time::sleep(TURN).await;
        };
        tokio::select! { biased;
            () = alarm.notified() => {}
            () = waiting => {}
        }
    }

    /// One check has found something amiss, so nobody waits for their turn.
    pub(crate) fn raise_alarm(&self) {
        self.0.1.notify_waiters();
    }
}

#[tokio::test(start_paused = true)]
async fn turns_come_at_one_pace_until_an_alarm() {
    let (rounds, mut waiting) = (Rounds::default(), tokio::task::JoinSet::new());
    for rounds in vec![rounds.clone(); 1_000] {
        waiting.spawn(async move { rounds.turn().await });
    }
    tokio::time::sleep(10 * TURN + TURN / 2).await;
    assert_eq!(std::iter::from_fn(|| waiting.try_join_next()).count(), 10);
    rounds.raise_alarm();
    tokio::time::sleep(TURN / 10).await;
    assert_eq!(std::iter::from_fn(|| waiting.try_join_next()).count(), 990);
}
