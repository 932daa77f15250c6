//! Telling a broker's own directories from copies of them, which have the same ids.
//!
//! The controller lets a broker replace its last incarnation at once if they share a directory. That is right for a
//! restart, where the directory's lock proves the last one gone. A copy has a lock of its own, so it must wait until the
//! controller has fenced the original. And a copy that may lack what the original wrote afterwards says so.

mod run;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use kelpie_host::net::TcpStream;
use kelpie_log::{DataDir, PartitionName};
use kelpie_metadata::records::{BrokerEndpoint, FormerReplica};
use kelpie_metadata::{Broker, Image, Partition};
use kelpie_settings::{Address, Settings};
use kelpie_wire::{NodeId, Uuid};
use run::{Run, Site};
use tokio::time::timeout;

use super::ControllerLink;
use super::MembershipError;
use kelpie_network::BoundListener;

const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

/// What a starting broker's directories say of their past.
pub struct Lineage {
    directories: Vec<(Arc<DataDir>, Past)>,
    addresses: Vec<String>,
}

/// What one of them says.
#[derive(Debug, Clone)]
struct Past {
    last_run: Option<Run>,
    site: Option<Site>,
    clean_stop_epoch: Option<i64>,
}

impl Past {
    fn is_copy(&self) -> bool {
        self.last_run.as_ref().zip(self.site.as_ref()).is_some_and(|(run, site)| site.is_copy_of(&run.site))
    }

    /// Whether the registered incarnation may have written what is not here, even though it was synced.
    fn is_outdated(&self, registered: &Broker) -> bool {
        let has_missed = |run: &Run| {
            run.broker_epoch < registered.epoch && !run.incarnation_ids.contains(&registered.incarnation_id)
        };
        self.clean_stop_epoch != Some(registered.epoch)
            && (self.is_copy() || self.last_run.as_ref().is_some_and(has_missed))
    }

    /// The same for a directory that no registration names, as after it was replaced or its broker was unregistered.
    /// Nothing then shows that a copy is of its last state.
    fn may_be_outdated(&self, registered: Option<&Broker>) -> bool {
        registered.map_or_else(|| self.is_copy(), |registered| self.is_outdated(registered))
    }

    /// What to note before a new incarnation asks for its registration.
    fn while_registering(&self, registered: Option<&Broker>, incarnation_id: Uuid) -> Option<Run> {
        let run = self.last_run.as_ref()?;
        let seen = registered.filter(|registered| !self.is_outdated(registered));
        Some(Run {
            broker_epoch: seen.map_or(run.broker_epoch, |registered| registered.epoch),
            incarnation_ids: Run::incarnations_after(Some(run), incarnation_id),
            ..run.clone()
        })
    }

    /// Whether the registered incarnation held the very lock that this process has now.
    fn proves_gone(&self, registered: &Broker, is_at_its_address: bool) -> bool {
        let is_same_lock = match (&self.last_run, &self.site) {
            // A disk that is mounted again may be another device. So may a snapshot, but not at the same address.
            (Some(Run { site: then, .. }), Some(now)) => {
                then.boot_id == now.boot_id && (then.device == now.device || is_at_its_address)
            }
            _ => is_at_its_address,
        };
        self.clean_stop_epoch == Some(registered.epoch) || is_same_lock && !self.is_outdated(registered)
    }
}

impl Lineage {
    /// For a broker with these directories and listeners.
    pub fn read(directories: &[Arc<DataDir>], listeners: &[BoundListener]) -> Self {
        let past = |directory: &DataDir| Past {
            last_run: Run::read(directory.path()),
            site: Site::of(directory),
            clean_stop_epoch: directory.clean_stop_epoch(),
        };
        Self {
            directories: directories.iter().map(|directory| (Arc::clone(directory), past(directory))).collect(),
            addresses: listeners.iter().map(|listener| listener.advertised.to_string()).collect(),
        }
    }

    /// Refuses a copy of a running node while that still has its ports, as it has even when it is paused.
    ///
    /// This takes no controller, so it can come before the copy's own would speak for the original.
    pub async fn refuse_if_original_listens(&self, own: &[SocketAddr]) -> Result<(), MembershipError> {
        for (directory, past) in self.directories.iter().filter(|(_, it)| it.is_copy() && it.clean_stop_epoch.is_none())
        {
            for address in past.last_run.iter().flat_map(|run| &run.addresses) {
                if !self.addresses.contains(address) && is_listened_on(address, own).await {
                    return Err(MembershipError::Copy { path: directory.path().to_owned(), original: address.clone() });
                }
            }
        }
        Ok(())
    }

    /// Waits until the last incarnation is known to be gone, and then notes that this one is about to register.
    ///
    /// Says whether the directories are outdated.
    pub(super) async fn succeed(
        &self,
        controller: &ControllerLink,
        settings: &Settings,
        incarnation_id: Uuid,
    ) -> Result<bool, MembershipError> {
        let (node, session) = (settings.node_id, settings.cluster.session_timeout);
        controller.catch_up(session).await;
        let (mut images, mut is_reported) = (controller.images(), false);
        let is_free = images.wait_for(|image| {
            let rival = image.live_broker(node).and_then(|registered| self.rivalry(registered));
            if rival.is_some() && !std::mem::replace(&mut is_reported, true) {
                tracing::warn!(
                    node = node.0,
                    "the controller holds this broker's last run to be alive; waiting for its session to end"
                );
            }
            rival.is_none()
        });
        // Either way, the image has the answer. Two sessions, since a new controller begins each again.
        let _ = timeout(2 * session, is_free).await.is_ok();
        let image = Arc::clone(&images.borrow());
        if let Some(refusal) = image.live_broker(node).and_then(|registered| self.rivalry(registered)) {
            return Err(refusal);
        }
        let mut is_outdated = false;
        for (directory, past) in &self.directories {
            let registered = image.broker(node).filter(|registered| registered.log_dirs.contains(&directory.id()));
            if past.may_be_outdated(registered) {
                tracing::warn!(directory = ?directory.path(), "this is a copy or a backup, which may lack acknowledged records; it counts as a new disk");
                is_outdated = true;
                // Before an upgrade is complete, nothing could take the marks off again.
                if image.has_kelpie_version(1) {
                    directory.mark_outdated(&sole_replicas(&image, node, |_| true))?;
                }
            } else if registered.is_none() && past.last_run.is_some() {
                let overtaken = moved_to_other_disks(&image, node);
                if !overtaken.is_empty() && image.has_kelpie_version(1) {
                    directory.mark_outdated(&overtaken)?;
                }
            }
            if let Some(run) = past.while_registering(registered, incarnation_id) {
                run.write(directory);
            }
        }
        Ok(is_outdated)
    }

    /// Whether any of the directories is a copy of the one that the last run had.
    pub(super) fn has_copy(&self) -> bool {
        self.directories.iter().any(|(_, past)| past.is_copy())
    }

    /// Notes a registration. Blocks.
    pub(super) fn record(&self, broker_epoch: i64, incarnation_id: Uuid) {
        for (directory, past) in &self.directories {
            if let Some(site) = past.site.clone() {
                let incarnation_ids = Run::incarnations_after(past.last_run.as_ref(), incarnation_id);
                Run { broker_epoch, incarnation_ids, site, addresses: self.addresses.clone() }.write(directory);
            }
        }
    }

    /// Why this broker may not replace a live registration. The controller judges one that shares no directory with it.
    fn rivalry(&self, registered: &Broker) -> Option<MembershipError> {
        let address = |it: &BrokerEndpoint| Address { host: it.host.to_string(), port: it.port };
        let addresses = Vec::from_iter(registered.endpoints.iter().map(|endpoint| address(endpoint).to_string()));
        if self.shared_with(registered).any(|(_, past)| past.proves_gone(registered, addresses == self.addresses)) {
            return None;
        }
        let (directory, _) = self.shared_with(registered).next()?;
        Some(MembershipError::Copy { path: directory.path().to_owned(), original: addresses.join(", ") })
    }

    fn shared_with(&self, registered: &Broker) -> impl Iterator<Item = &(Arc<DataDir>, Past)> {
        self.directories.iter().filter(|(directory, _)| registered.log_dirs.contains(&directory.id()))
    }
}

/// The partitions that no other broker has. Any other is compared with its replicas, and copies what it lacks.
fn sole_replicas(image: &Image, node: NodeId, is_meant: impl Fn(&Partition) -> bool) -> Vec<PartitionName> {
    let mut names = Vec::new();
    for topic in image.topics() {
        let sole = topic.partitions.iter().zip(0..).filter(|(state, _)| state.replicas == [node] && is_meant(state));
        names.extend(sole.map(|(_, index)| PartitionName { topic: (*topic.name).into(), index }));
    }
    names
}

/// The partitions that became this broker's alone while it had its latest set of disks. An earlier disk that comes back
/// has, at best, a part of each.
fn moved_to_other_disks(image: &Image, node: NodeId) -> Vec<PartitionName> {
    let Some(broker) = image.broker(node) else { return Vec::new() };
    let is_recent = |former: &FormerReplica| former.metadata_offset >= broker.log_dirs_since;
    sole_replicas(image, node, |state| state.former_replicas.iter().any(is_recent))
}

/// Whether a process other than this one, which listens on `own`, takes connections there.
async fn is_listened_on(address: &str, own: &[SocketAddr]) -> bool {
    let Some((host, Ok(port))) = address.rsplit_once(':').map(|(host, port)| (host, port.parse())) else {
        return false;
    };
    let host = host.trim_matches(['[', ']']);
    let Ok(Ok(stream)) = timeout(PROBE_TIMEOUT, TcpStream::connect_to_host(host, port)).await else { return false };
    let (Ok(peer), Ok(local)) = (stream.peer_addr(), stream.local_addr()) else { return false };
    let is_on_this_machine = peer.ip().is_loopback() || peer.ip() == local.ip();
    !own.iter().any(|own| *own == peer || own.port() == peer.port() && own.ip().is_unspecified() && is_on_this_machine)
}

#[cfg(test)]
mod tests {
    use kelpie_metadata::Topic;
    use kelpie_metadata::records::RegisterBrokerRecord;
    use kelpie_wire::Offset;

    use super::*;

    #[test]
    fn a_restart_is_told_from_a_copy_and_a_backup() {
        let (mut image, broker_id, incarnation_id) = (Image::default(), NodeId(1), Uuid([1; 16]));
        let registration = RegisterBrokerRecord { broker_id, broker_epoch: 20, incarnation_id, ..Default::default() };
        image.apply(registration.into()).unwrap();
        let site = Site { boot_id: "first".into(), device: 1, inode: 2, born_nanos: 3 };
        let run =
            Run { broker_epoch: 20, incarnation_ids: vec![incarnation_id], site: site.clone(), addresses: Vec::new() };
        let earlier = Run { broker_epoch: 10, incarnation_ids: vec![Uuid([2; 16])], ..run.clone() };
        let past = |run: &Run, site: &Site, clean_stop_epoch| Past {
            last_run: Some(run.clone()),
            site: Some(site.clone()),
            clean_stop_epoch,
        };
        let (copied, rebooted, snapshot) = (
            Site { inode: 8, born_nanos: 9, ..site.clone() },
            Site { boot_id: "second".into(), ..site.clone() },
            Site { device: 2, ..site.clone() },
        );
        let unrecorded = Past { last_run: None, ..past(&run, &site, None) };
        let start = |run: &Run, id| past(run, &site, None).while_registering(None, id).unwrap();
        let overtaken = start(&start(&earlier, incarnation_id), Uuid([3; 16]));
        for (why, past, is_at_its_address, proves_gone, is_outdated) in [
            ("a crash, and a new address", past(&run, &site, None), false, true, false),
            (
                "a crash while registering",
                past(&Run { broker_epoch: 10, ..run.clone() }, &site, None),
                true,
                true,
                false,
            ),
            ("a registration that took effect after the next start", past(&overtaken, &site, None), true, true, false),
            ("a power cut, or a machine's clone", past(&run, &rebooted, None), true, false, false),
            ("a disk that was mounted again", past(&run, &snapshot, None), true, true, false),
            ("a snapshot beside the original", past(&run, &snapshot, None), false, false, false),
            ("a copy of a running node", past(&run, &copied, None), true, false, true),
            ("a copy after a clean stop", past(&run, &copied, Some(20)), false, true, false),
            ("a backup from an earlier clean stop", past(&earlier, &copied, Some(10)), true, false, true),
            ("a disk that was rolled back", past(&earlier, &site, None), true, false, true),
            (
                "metadata from a backup",
                past(&Run { broker_epoch: 30, ..earlier.clone() }, &site, None),
                true,
                true,
                false,
            ),
            ("a run of an older release in between", past(&earlier, &site, Some(20)), true, true, false),
            ("an older release's, in place", unrecorded.clone(), true, true, false),
            ("an older release's, elsewhere", unrecorded.clone(), false, false, false),
        ] {
            let registered = image.broker(broker_id).unwrap();
            let verdict = (past.proves_gone(registered, is_at_its_address), past.is_outdated(registered));
            assert_eq!(verdict, (proves_gone, is_outdated), "{why}");
        }

        for (why, past, is_outdated) in [
            ("its own disk", past(&run, &rebooted, None), false),
            ("a backup", past(&run, &copied, None), true),
            ("a copy after some clean stop", past(&run, &copied, Some(20)), true),
        ] {
            assert_eq!(past.may_be_outdated(None), is_outdated, "{why}, which no registration names");
        }
    }

    #[test]
    fn a_disk_that_comes_back_lacks_what_has_moved_to_its_stand_in() {
        let (mut image, node) = (Image::default(), NodeId(1));
        image.apply(RegisterBrokerRecord { broker_id: node, broker_epoch: 20, ..Default::default() }.into()).unwrap();
        let moved_at = |offset| {
            let former = FormerReplica { broker_id: NodeId(2), metadata_offset: Offset(offset), ..Default::default() };
            Partition { replicas: vec![node], former_replicas: vec![former], ..Default::default() }
        };
        let partitions = vec![moved_at(19), moved_at(21)];
        let topic = Topic { name: "orders".into(), id: Uuid([7; 16]), partitions, configs: Default::default() };
        topic.records().for_each(|record| image.apply(record).unwrap());
        assert_eq!(moved_to_other_disks(&image, node), [PartitionName { topic: "orders".into(), index: 1 }]);
    }
}
