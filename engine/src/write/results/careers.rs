//! A player's whole past, which is read once for a rule's new record. The writer reads only short ones itself.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use scoregate_ledger::{Stretch, Timeline, Writer};
use scoregate_model::ResultState;
use scoregate_rules::{career_of, lacks_career};

use super::loading::Batch;
use crate::base::{EngineError, Result};
use crate::write::Sent;
use crate::write::pasts::{LONG_CAREER, Ready};
use crate::write::state::Admission;

impl Admission {
    pub(super) async fn read_careers(
        &self,
        writer: &mut Writer,
        batch: &mut Batch,
        sent: &[Sent],
    ) -> Result<()> {
        let (rules, mut known, mut long) = (&self.catalog.rules, Vec::new(), Vec::new());
        for open in batch
            .accounts
            .values_mut()
            .filter(|open| lacks_career(rules, open.account.row.state.career.as_deref()))
        {
            if open.stored.state.is_none() {
                open.account.row.state.career = Some(Box::new(career_of(rules, [].into_iter())));
            } else if open.account.row.senders().count() > 1 {
                long.push(open);
            } else {
                known.push(open);
            }
        }
        if !known.is_empty() {
            let limit = LONG_CAREER.div_ceil(known.len());
            let stretches = known.iter().map(|open| Stretch::all_of(open.account.row.number.0)).collect_vec();
            for (open, page) in
                known.into_iter().zip(writer.results_in(Timeline::Player, &stretches, limit as i64).await?)
            {
                if page.len() == limit {
                    long.push(open);
                    continue;
                }
                let counted = page.iter().filter(|stored| stored.state == ResultState::Counted);
                open.account.row.state.career =
                    Some(Box::new(career_of(rules, counted.map(|stored| &stored.result))));
            }
        }
        if long.is_empty() {
            return Ok(());
        }
        let new = &batch.new;
        let by_id = long.iter().flat_map(|open| {
            open.results.iter().map(|&place| (new[place].id.clone(), open.account.row.number))
        });
        let by_id: HashMap<_, _> = by_id.collect();
        if sent.iter().any(|sent| !sent.unread_among(&by_id).is_empty()) {
            return Err(EngineError::LongCareers(Arc::new(by_id)));
        }
        let mut ready = Ready::of(sent, writer, self.projections.view().era, &self.catalog).await?;
        for row in long.into_iter().map(|open| &mut open.account.row) {
            row.state.career =
                Some(Box::new(ready.take(writer, &self.catalog, row.number, &[]).await?.career(rules)));
        }
        Ok(())
    }
}
