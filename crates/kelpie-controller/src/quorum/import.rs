//! Founding a quorum of one on the metadata that Apache Kafka has left.
//!
//! The image becomes a snapshot, at the offset where Kafka's log ends, and Raft's term goes on from Kafka's epoch. The
//! journal is written last. Until then the folder is still one that Kafka could have left, so a crash only has this done again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kelpie_host::fs;
use kelpie_metadata::Lack;
use kelpie_security::Security;
use kelpie_settings::{Address, Settings};
use openraft::StoredMembership;
use openraft::vote::leader_id_std::CommittedLeaderId;

use super::files::Layout;
use super::journal::Journal;
use super::now;
use super::snapshot::{self, Contents, Snapshot};
use super::stored::Update;
use super::types::{LogId, Membership, SnapshotMeta, Vote, Voter};
use crate::ControllerError;
use crate::kafka::{Obstacle, Stored};

/// Kafka's controllers keep their vote in it.
const KAFKAS_FILE: &str = "quorum-state";

pub(super) fn is_due(layout: &Layout) -> bool {
    fs::exists(layout.root().join(KAFKAS_FILE))
        || layout.directory.is_formatted_by_kafka() && !fs::exists(layout.journal())
}

/// Blocks.
pub(super) fn run(
    layout: &Layout,
    settings: &Settings,
    security: &Security,
    (voter, address): (Voter, Address),
) -> Result<(), ControllerError> {
    let (root, stored) = (layout.root(), Stored::read(layout.directory.path())?);
    if !settings.cluster.is_alone(settings.node_id) {
        return Err(Obstacle::NotAlone.into());
    }
    stored.check_takeover(settings.node_id, &settings.log_dirs)?;
    tracing::warn!(path = ?root, "taking over Apache Kafka's metadata; there is no way back to Kafka from here, except a copy made before");
    for lack @ Lack { feature, .. } in stored.image.lacks().iter().filter(|lack| lack.nearest == 0) {
        tracing::warn!("turning {feature} off: {}", lack.cost());
    }
    let bootstrap_users = security.bootstrap_users().iter().filter(|_| stored.image.brokers().next().is_none());
    let mut image = stored.image.clone();
    for record in stored.adoption().into_iter().chain(bootstrap_users.cloned().map(Into::into)) {
        image.apply(record).expect("the records were made from this image");
    }

    let kept = layout.checkpoint(image.end_offset(), stored.epoch);
    let first_segment = root.join(format!("{:020}.log", image.end_offset().0));
    let term = u64::try_from(stored.epoch.0).unwrap_or(0);
    let last = LogId::new(CommittedLeaderId::new(term), 1);
    let members = BTreeMap::from([(voter, address)]);
    let membership = Membership::new(vec![BTreeSet::from([voter])], members).map_err(ControllerError::quorum)?;
    let meta = SnapshotMeta { last_log_id: Some(last), last_membership: StoredMembership::new(Some(last), membership) };
    let snapshot = Contents { image: Arc::new(image), last_epoch: stored.epoch, last_time: now() };

    // If Kafka has run here after us, this is out of date.
    let _ = fs::remove_dir_all(layout.raft());
    fs::create_dir_all(layout.raft()).map_err(ControllerError::io(&root))?;
    snapshot::save(layout, &Snapshot { meta, snapshot })?;
    let clear = || {
        layout.kafka_files()?.iter().filter(|path| **path != kept).try_for_each(fs::remove_file)?;
        fs::File::create(first_segment)
    };
    clear().map_err(ControllerError::io(&root))?;
    let first = Update { vote: Some(Vote::new(term, voter).into()), purged: Some(last.into()), ..Update::default() };
    Journal::begin(layout, &first)?;
    Ok(layout.directory.mark_as_ours().map_err(Obstacle::from)?)
}
