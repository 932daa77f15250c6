//! A new leader's first round, in which it compares its log with the store.
//!
//! Only committed records are uploaded, and the store may have the last copy of them. So it is never cut to fit a log:
//! a log that is behind it, as on a new disk, from a backup or after an unclean election, goes on from its end.

use kelpie_log::{Append, Log, Resumption, View};
use kelpie_wire::batch::{Header, Marker, TxnResult};
use kelpie_wire::{Bytes, LeaderEpoch, Offset};

use super::{TierManager, TierParams, gap};
use crate::TierError;
use crate::archive::retrying;
use crate::catalogue::PRODUCERS;
use crate::manifest::RemoteManifest;
use crate::read::headers;

/// How a leader's log stands to the store.
enum Comparison {
    /// It has all that the store has, or that has left its disk.
    Whole,
    /// It lacks some of that. Its own batches are known to be in the store up to `shared`.
    Behind { shared: Offset },
    /// It has taken other records from `at` on, and gone on past the store's end. Neither may replace the other.
    Forked { at: Offset },
}

impl TierManager {
    /// Writes a manifest, which fences earlier leaders and settles any write of its own that was in doubt.
    pub(super) async fn claim(&mut self, params: TierParams) -> Result<(), TierError> {
        let mut manifest = self.archive.catalogue.latest().await?;
        if manifest.leader_epoch > params.epoch {
            self.archive.set_ahead(true);
            return Err(TierError::LaterEpoch(manifest.leader_epoch));
        }
        if manifest.number == 0 {
            self.archive.catalogue.check_unused().await?;
        }
        let has_uploads = !manifest.entries.is_empty();
        self.with_log(move |log| log.settle_presumed_tier(has_uploads)).await?;
        let view = self.view();
        if gap(&view, &manifest).is_some() && Some(view.local_start()) < params.recovered_to {
            // What lies between is neither in the log nor in the store, and has been given up.
            // What the store has is still wanted.
            manifest.pass_over(view.local_start());
        } else if manifest.number == 0 && view.start() < view.local_start() {
            return Err(self.archive.catalogue.gap_at(view.start()));
        }

        let comparison = self.compare(&manifest, &view, params).await?;
        self.archive.set_ahead(matches!(comparison, Comparison::Behind { .. }));
        match comparison {
            Comparison::Behind { shared } => self.adopt(&manifest, shared, params).await?,
            Comparison::Forked { at } => return Err(self.fork(manifest, at)),
            Comparison::Whole
                if has_uploads || manifest.leader_epoch == params.epoch || view.start() < view.local_start() => {}
            Comparison::Whole => {
                // While the store was away, an unclean leader may have given out offsets that had been deleted.
                let inherited = view.epochs().end_of(manifest.leader_epoch, view.end().offset());
                manifest.start = inherited.map_or(manifest.start, |end| end.offset.min(manifest.start));
            }
        }
        self.end_settled_transactions(&manifest, params).await?;
        (self.has_matched, self.has_strays) = (true, true);
        self.commit(manifest, params).await
    }

    /// Leaves readers the part of the store that the log agrees with.
    pub(super) fn fork(&self, mut manifest: RemoteManifest, at: Offset) -> TierError {
        let end = manifest.end();
        manifest.cut(at);
        self.archive.publish(manifest);
        TierError::Forked { at, end }
    }

    /// Whether the last batch that is both on disk and in the store is the same in both. `None` if there is none.
    ///
    /// Leader epochs tell that too, unless the metadata has come from a backup, and so has given some out twice.
    pub(super) async fn ends_alike(&self, manifest: &RemoteManifest) -> Result<Option<bool>, TierError> {
        let view = self.view();
        let last = view.end().offset().min(manifest.end()) + -1;
        let is_in_both = last >= view.start().max(view.local_start()).max(manifest.start);
        let Some(entry) = manifest.entries_from(last).first().filter(|_| is_in_both) else { return Ok(None) };
        let download = async {
            let index = retrying(|| self.archive.index(entry)).await?;
            let number = index.stretch_of(last);
            if number == index.stretches.len() {
                return Ok(Bytes::new());
            }
            retrying(|| self.archive.batches(entry, &index, number..number + 1, false)).await
        };
        let batches = unless_lost(download.await)?.unwrap_or_default();
        let holds_last = move |header: &Header| (header.base_offset..header.next_offset()).contains(&last);
        let Some(stored) = headers(&batches).find(holds_last) else { return Ok(None) };
        // A batch that cannot be read shows nothing, and is the scrub's to report.
        let own = self.with_log(move |_| view.batches(last).next()?.ok()).await;
        // Nor does a gap with records after it. But the empty batch that ends a skip does: the log stopped short.
        let is_after_gap = |own: &Header| own.base_offset > last && own.record_count > 0;
        Ok(own.map(|own| own.header).filter(|own| !is_after_gap(own)).map(|own| own == stored))
    }

    async fn compare(
        &self,
        manifest: &RemoteManifest,
        view: &View,
        params: TierParams,
    ) -> Result<Comparison, TierError> {
        let end = view.end().offset();
        let is_short = end < manifest.end();
        let mut parting = manifest.parting(view.epochs()).filter(|&parting| parting < end);
        let mut shared = parting.unwrap_or(view.local_start());
        if parting.is_none() && (is_short || !self.has_matched) {
            match self.ends_alike(manifest).await? {
                Some(true) => shared = end,
                Some(false) => parting = Some(view.local_start()),
                None => {}
            }
        }
        // As between replicas, records give way to those of a later leader.
        let is_outdated = view.epochs().at(end + -1) < manifest.last_epoch();
        Ok(match parting {
            None if !is_short => Comparison::Whole,
            Some(at) if !is_short && !is_outdated && !self.is_just_recovered(params).await => Comparison::Forked { at },
            _ => Comparison::Behind { shared },
        })
    }

    /// Whether the log is long only by the offsets that a recovery skipped, and the markers that it wrote.
    async fn is_just_recovered(&self, params: TierParams) -> bool {
        let view = self.view();
        let local = view.local_start()..=view.end().offset();
        let Some(resumed) = params.recovered_to.filter(|offset| local.contains(offset)) else { return false };
        let has_only_markers = move |_: &Log| {
            resumed == view.end().offset()
                || view.batches(resumed).all(|batch| batch.is_ok_and(|it| it.header.attributes.is_marker()))
        };
        self.with_log(has_only_markers).await
    }

    async fn adopt(&mut self, manifest: &RemoteManifest, shared: Offset, params: TierParams) -> Result<(), TierError> {
        let (view, end) = (self.view(), manifest.end());
        let (partition, own_end) = ((*self.replica).as_ref().name().clone(), view.end().offset());
        tracing::warn!(%partition, %own_end, %end, "the log is behind the store, and goes on from the store's end");

        let snapshot = match manifest.entries.last().filter(|last| !last.is_cut) {
            Some(last) => {
                unless_lost(self.archive.tier.store.read(&self.archive.catalogue.object(last, PRODUCERS)).await)?
            }
            None => None,
        };
        let (skipped, starts) = (manifest.start.max(view.start()).min(end)..end, || manifest.epoch_starts(end));
        // To forget the producers risks a repeated retry, which is better than to stay offline.
        let resumption = snapshot
            .and_then(|producers| Resumption::new(skipped.clone(), starts(), producers))
            .unwrap_or_else(|| Resumption::without_producers(skipped, starts()));
        self.with_log(move |log| log.adopt_tier(resumption, shared, params.epoch, &params.config, params.now)).await?;
        self.adopted = Some(end);
        self.archive.set_ahead(false);
        Ok(())
    }

    /// Every transaction in the store had ended when it was uploaded, but its marker may have been in the part of the
    /// log that was lost. No coordinator will send it again, and `read_committed` consumers would wait for ever.
    async fn end_settled_transactions(&self, manifest: &RemoteManifest, params: TierParams) -> Result<(), TierError> {
        let Some(last) = manifest.entries.last().filter(|last| !last.is_cut) else { return Ok(()) };
        for active in self.with_log(Log::producers).await? {
            let Some(first_offset) = active.transaction_start.filter(|&start| start < last.end) else { continue };
            if !self.pass_recovered_offsets(params).await? {
                break;
            }
            let index = retrying(|| self.archive.index(last)).await?;
            let is_aborted =
                index.aborts.iter().any(|it| it.producer == active.producer.id && it.first_offset == first_offset);
            let marker = Marker {
                producer: active.producer,
                txn_result: if is_aborted { TxnResult::Abort } else { TxnResult::Commit },
                coordinator_epoch: active.coordinator_epoch.unwrap_or(LeaderEpoch(0)),
            };
            self.with_log(move |log| log.append_marker(marker, Append::new(params.epoch, params.now), &params.config))
                .await?;
        }
        Ok(())
    }

    /// Takes the log past the offsets that a recovery gave up, which the store's end may be before. Says whether it may
    /// be written to. One that has gone back since that recovery waits for another.
    async fn pass_recovered_offsets(&self, params: TierParams) -> Result<bool, TierError> {
        let Some(next) = params.recovered_to.filter(|&next| self.view().end().offset() < next) else { return Ok(true) };
        if params.recovered_in != Some(params.epoch) {
            return Ok(false);
        }
        self.with_log(move |log| log.skip_to(next, params.epoch, &params.config, params.now)).await?;
        Ok(true)
    }
}

/// An object that is missing or damaged will be no better at the next try.
fn unless_lost<T>(read: Result<T, TierError>) -> Result<Option<T>, TierError> {
    match read {
        Err(error @ (TierError::Missing { .. } | TierError::Damaged { .. })) => {
            tracing::warn!(%error, "going on without an object");
            Ok(None)
        }
        read => read.map(Some),
    }
}
