//! Founding the quorum again on one stopped controller's metadata, after most controllers have lost theirs.
//!
//! All that the copy holds becomes a snapshot in which this controller is the only voter. The others then join it as
//! any newcomer does. The copy may lack the last changes that the lost majority made, so the snapshot takes nothing
//! for granted that those could have outdated: every counter leaps ahead, and no replica counts as in sync.
//!
//! Saving the snapshot is the one step that decides. A crash before it leaves the old quorum's voter, in a later term.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kelpie_host::fs;
use kelpie_log::DataDir;
use kelpie_metadata::records::{BrokerRegistrationChangeRecord, ProducerIdsRecord, Record};
use kelpie_metadata::{Image, Partition, ReplayError};
use kelpie_wire::batch::Batch;
use kelpie_wire::{Bytes, LeaderEpoch, NodeId, ProducerId, Timestamp, Uuid};
use openraft::vote::leader_id_std::CommittedLeaderId;
use openraft::{LogIdOptionExt, StoredMembership};

use super::files::Layout;
use super::log_store::LogStore;
use super::now;
use super::snapshot::{self, Contents, Snapshot};
use super::state_machine::replay;
use super::types::{LogId, Membership, SnapshotMeta, Vote, Voter, epoch_of};
use crate::ControllerError;

/// More terms and epochs than the lost changes can have used, and few enough for 32 bits to take many such leaps.
const EPOCH_LEAP: i32 = 100_000;
/// Past the bounds that the lost changes may have raised, a billion at a time.
const OFFSET_LEAP: i64 = 1_000_000_000_000;
/// The same for the counters that have 64 bits: offsets, Raft's indexes and producer ids.
const COUNTER_LEAP: i64 = 1_000_000_000;

/// What one controller's copy of the metadata holds, and a quorum that can be founded on it.
pub struct Refounding {
    layout: Layout,
    log: LogStore,
    copy: Snapshot,
    voter: Voter,
}

impl Refounding {
    /// Reads the copy in the directory of the controller `node_id`. Blocks.
    pub fn plan(directory: Arc<DataDir>, node_id: NodeId) -> Result<Self, ControllerError> {
        let (voter, layout) = (Voter { node_id, directory_id: directory.id() }, Layout::new(directory));
        let no_copy = || ControllerError::NoCopy { path: layout.directory.path().to_owned() };
        if !fs::exists(layout.journal()) {
            return Err(no_copy());
        }
        let log = LogStore::open(&layout)?;
        let blank = || Snapshot { meta: SnapshotMeta::default(), snapshot: Contents::default() };
        let mut copy = snapshot::load(&layout)?.unwrap_or_else(blank);
        if log.last_purged() > copy.meta.last_log_id {
            return Err(ControllerError::Missing { path: layout.snapshot() });
        }
        // Those not known to be committed too, as a new leader would: the lost voters may have acknowledged them.
        for entry in log.entries_from(copy.meta.last_log_id.next_index()) {
            replay(&mut copy, entry).map_err(|cause| ControllerError::Checkpoint { path: layout.journal(), cause })?;
        }
        replay_derived_log(&layout, &mut copy.snapshot)?;
        if copy.snapshot.image.last_offset().is_none() {
            return Err(no_copy());
        }
        Ok(Self { layout, log, copy, voter })
    }

    /// The metadata. Of several copies, the one that ends last has the most.
    pub fn image(&self) -> &Image {
        &self.copy.snapshot.image
    }

    /// When its last change was made.
    pub fn last_change(&self) -> Timestamp {
        self.copy.snapshot.last_time
    }

    /// The voters that lose their vote, each with the id of its directory.
    pub fn other_voters(&self) -> Vec<(NodeId, Uuid)> {
        let others = self.copy.meta.last_membership.voter_ids().filter(|&voter| voter != self.voter);
        others.map(|voter| (voter.node_id, voter.directory_id)).collect()
    }

    /// Makes this controller the only voter. Blocks.
    pub fn execute(self) -> Result<(), ControllerError> {
        let Self { layout, log, copy: Snapshot { meta, snapshot: contents }, voter } = self;
        let known_term = log.term().max(meta.last_log_id.map_or(0, |last| last.leader_id.term));
        let term = known_term + EPOCH_LEAP as u64;
        let last = LogId::new(CommittedLeaderId::new(term), meta.last_log_id.next_index() + COUNTER_LEAP as u64);
        let address = meta.last_membership.membership().get_node(&voter).cloned().unwrap_or_default();
        let membership = Membership::new(vec![BTreeSet::from([voter])], BTreeMap::from([(voter, address)]));
        let last_membership = StoredMembership::new(Some(last), membership.map_err(ControllerError::quorum)?);
        let image =
            leap(&contents.image).map_err(|cause| ControllerError::Checkpoint { path: layout.root(), cause })?;
        let snapshot = Snapshot {
            meta: SnapshotMeta { last_log_id: Some(last), last_membership },
            snapshot: Contents { image: Arc::new(image), last_epoch: epoch_of(term), last_time: now() },
        };
        log.save_vote_blocking(Vote::new(term, voter))?;
        // The next start drops the journal's entries, as it does after any snapshot that is ahead of them.
        snapshot::save(&layout, &snapshot)
    }
}

/// Takes in the committed batches that a damaged journal has lost.
fn replay_derived_log(layout: &Layout, contents: &mut Contents) -> Result<(), ControllerError> {
    let files = layout.kafka_files().map_err(ControllerError::io(&layout.root()))?;
    for path in files.into_iter().filter(|path| path.extension().is_some_and(|kind| kind == "log")) {
        let mut segment = Bytes::from(fs::read(&path).map_err(ControllerError::io(&path))?);
        while let Ok(batch) = Batch::split_from(&mut segment) {
            if batch.header.base_offset == contents.image.end_offset() && batch.verify().is_ok() {
                contents.replay(&batch).map_err(|cause| ControllerError::Checkpoint { path: path.clone(), cause })?;
            }
        }
    }
    Ok(())
}

/// The image with every broker fenced, no partition led, and each counter beyond any value that it may have had.
fn leap(before: &Image) -> Result<Image, ReplayError> {
    let fencings = before.brokers().map(|broker| {
        let (broker_id, broker_epoch, fenced) = (broker.id, broker.epoch, BrokerRegistrationChangeRecord::FENCE);
        Record::from(BrokerRegistrationChangeRecord { broker_id, broker_epoch, fenced, ..Default::default() })
    });
    let partitions = before.topics().flat_map(|topic| {
        topic.partitions.iter().zip(0..).map(|(partition, index)| unproven(partition).record(topic.id, index))
    });
    let next_producer_id = ProducerId(before.next_producer_id().0.saturating_add(COUNTER_LEAP));
    let producer_ids = ProducerIdsRecord { broker_id: NodeId(-1), broker_epoch: -1, next_producer_id };
    let mut image = before.clone();
    for record in fencings.chain(partitions).chain([producer_ids.into()]) {
        image.apply(record).expect("the records were made from this image");
    }
    let checkpoint = image.to_checkpoint(LeaderEpoch(0), now());
    Image::from_checkpoint(checkpoint.into(), image.end_offset() + COUNTER_LEAP)
}

/// The partition as after a crash of all its replicas, so that they are asked what they have before one is elected.
fn unproven(partition: &Partition) -> Partition {
    // The last leader comes first, as the best guess where logs cannot be compared.
    let sets = [partition.leader.as_slice(), &partition.isr, &partition.elr, &partition.last_known_elr];
    let rank = |id: &NodeId| sets.iter().position(|set| set.contains(id));
    let mut last_known_elr = Vec::from_iter(partition.replicas.iter().copied().filter(|id| rank(id).is_some()));
    last_known_elr.sort_by_key(rank);
    Partition {
        leader: None,
        isr: Vec::new(),
        elr: Vec::new(),
        last_known_elr,
        leader_epoch: LeaderEpoch(partition.leader_epoch.0.saturating_add(EPOCH_LEAP)),
        partition_epoch: partition.partition_epoch.saturating_add(EPOCH_LEAP),
        raised_offset_bound: partition.next_offset_bound(partition.offset_bound() + OFFSET_LEAP),
        ..partition.clone()
    }
}
