//! Says in the log itself that entries were lost when the ledger went back.

use scoregate_ledger::Writes;
use scoregate_model::{Event, Rewind, Seq};

use super::WriterHandle;
use super::state::Admission;
use crate::base::Result;
use crate::projection::Loss;

impl WriterHandle {
    pub(crate) async fn announce_loss(&self) -> Result<()> {
        let Some(loss) = self.projections.feed.loss() else { return Ok(()) };
        if let Some(rewind) = self.run(move |admission| Box::pin(admission.record_loss(loss))).await? {
            let (game, lost) = (&self.projections.name, (rewind.through_seq.0 - rewind.after_seq.0) as u64);
            tracing::error!(
                game, after_seq = rewind.after_seq.0, through_seq = rewind.through_seq.0, since = %rewind.since,
                "acknowledged entries are lost; have results sent again, and repeat decisions"
            );
            metrics::counter!("scoregate_lost_entries_total", "game" => game.clone()).increment(lost);
        }
        self.projections.feed.forget_loss();
        Ok(())
    }
}

impl Admission {
    /// None if another gateway has recorded it.
    async fn record_loss(&mut self, loss: Loss) -> Result<Option<Rewind>> {
        let (mut writer, now) = self.begin().await?;
        let kept = writer.last_entry_by(Seq(loss.through.0 - 1), loss.seen_at).await?;
        let (after_seq, since) = kept.unwrap_or_default();
        if writer.has_rewind_after(after_seq).await? {
            return Ok(None);
        }
        let rewind = Rewind { after_seq, since, through_seq: loss.through };
        self.commit(writer, Writes::of(Event::Rewind(rewind)), now).await.map(|_| Some(rewind))
    }
}
