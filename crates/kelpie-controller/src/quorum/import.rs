//! What becomes of the files of Apache Kafka's metadata log, once [the controllers have agreed](super::takeover).
//!
//! On the controller that has the best log, the image becomes a snapshot, just past the offset where that log ends. The
//! journal is written last. Until then the folder is still one that Kafka could have left, so a crash only has this done
//! again. Every other controller sets its folder aside, until it has been sent that snapshot.

use std::collections::BTreeMap;
use std::sync::Arc;

use kelpie_host::fs;
use kelpie_metadata::{Image, Lack};
use kelpie_security::Security;
use kelpie_settings::Address;
use kelpie_wire::LeaderEpoch;
use openraft::StoredMembership;
use openraft::vote::leader_id_std::CommittedLeaderId;

use super::files::{Layout, sync_entry};
use super::journal::Journal;
use super::now;
use super::snapshot::{self, Contents, Snapshot};
use super::stored::Update;
use super::types::{LogId, Membership, SnapshotMeta, Vote, Voter};
use crate::ControllerError;
use crate::kafka::{Obstacle, QUORUM_STATE_FILE, Stored};

/// Past any epoch that a running broker has heard of from a controller whose log is lost.
const EPOCH_LEAP: u64 = 10_000;

pub(super) fn is_due(layout: &Layout) -> bool {
    fs::exists(layout.root().join(QUORUM_STATE_FILE))
        || layout.directory.is_formatted_by_kafka() && !fs::exists(layout.journal())
}

/// The first term of a quorum that goes on from a log which ends in this epoch.
pub(super) fn term_after(epoch: LeaderEpoch) -> u64 {
    u64::try_from(epoch.0).unwrap_or(0) + EPOCH_LEAP
}

/// Founds a quorum of these members on the log. `voter` is this one. Blocks.
pub(super) fn found(
    layout: &Layout,
    stored: &Stored,
    security: &Security,
    voter: Voter,
    members: BTreeMap<Voter, Address>,
) -> Result<(), ControllerError> {
    let root = layout.root();
    warn_of_no_way_back(layout);
    for lack @ Lack { feature, .. } in stored.image.lacks().iter().filter(|lack| lack.nearest == 0) {
        tracing::warn!("turning {feature} off: {}", lack.cost());
    }
    let bootstrap_users = security.bootstrap_users().iter().filter(|_| stored.image.brokers().next().is_none());
    let mut image = stored.image.clone();
    for record in stored.adoption().into_iter().chain(bootstrap_users.cloned().map(Into::into)) {
        image.apply(record).expect("the records were made from this image");
    }
    // Or a broker that has all of Kafka's log would never fetch these changes.
    let image = Image::from_checkpoint(image.to_checkpoint(stored.epoch, now()).into(), image.end_offset() + 1)
        .map_err(|cause| ControllerError::Checkpoint { path: root.clone(), cause })?;

    let kept = layout.checkpoint(image.end_offset(), stored.epoch);
    let first_segment = root.join(format!("{:020}.log", image.end_offset().0));
    let term = term_after(stored.epoch);
    let last = LogId::new(CommittedLeaderId::new(term), 1);
    let voters = members.keys().copied().collect();
    let membership = Membership::new(vec![voters], members).map_err(ControllerError::quorum)?;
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

/// Leaves the directory like a new controller's. Blocks.
pub(super) fn set_aside(layout: &Layout) -> Result<(), ControllerError> {
    let (root, aside) = (layout.root(), layout.set_aside());
    if fs::exists(&root) {
        warn_of_no_way_back(layout);
        discard(layout);
        fs::rename(&root, &aside).map_err(ControllerError::io(&root))?;
        sync_entry(&aside)?;
    }
    Ok(layout.directory.mark_as_ours().map_err(Obstacle::from)?)
}

/// Removes what was set aside. If that fails, the next start tries again. Blocks.
pub(super) fn discard(layout: &Layout) {
    let _ = fs::remove_dir_all(layout.set_aside());
}

fn warn_of_no_way_back(layout: &Layout) {
    tracing::warn!(
        path = ?layout.root(),
        "taking over Apache Kafka's metadata; there is no way back to Kafka from here, except a copy made before"
    );
}
