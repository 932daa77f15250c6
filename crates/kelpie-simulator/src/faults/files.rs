//! Single files and folders that are lost, and bits that flip.

use std::ops::Range;
use std::path::{Path, PathBuf};

use kelpie_blackout::Disk;
use kelpie_wire::batch::Batch;
use kelpie_wire::{Bytes, NodeId};

use super::{quorum, volumes};
use crate::copies::is_journal;
use crate::entropy::{any, number, one_in, pick};
use crate::report::tell;
use crate::simulation::{MetadataDamage, Simulation};

/// The bytes of a batch's base offset and leader epoch, which its checksum does not cover.
const UNCHECKED: [Range<usize>; 2] = [0..8, 12..16];
const LOG_STARTS: &str = "log-start-offset-checkpoint";
const SEGMENT_LIST: &str = "kelpie-segments";
const SYNCED_POINT: &str = "kelpie-synced";

/// A file, with its node and the number of its disk. It is as often a segment as anything else.
fn choose_file(simulation: &Simulation) -> Option<(NodeId, usize, PathBuf)> {
    let (wants_segment, folder) = (one_in(2), if one_in(2) { simulation.scenario.target } else { "" });
    let mut files = Vec::new();
    for host in &simulation.world.hosts {
        for (index, disk) in host.disks.iter().enumerate() {
            files.extend(disk.files().into_iter().map(|(path, _)| (host.node, index, path)));
        }
    }
    any(files.into_iter().filter(|(.., path)| path.starts_with(folder) && is_segment(path) == wants_segment))
}

fn is_segment(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "log")
}

fn is_last_segment(disk: &Disk, path: &Path) -> bool {
    let segments = disk.files().into_iter().filter(|(other, length)| *length > 0 && is_segment(other));
    segments.rev().find(|(other, _)| other.parent() == path.parent()).is_some_and(|(last, _)| last == path)
}

/// The copies of the log start offsets are not synced, so a power cut can take them.
fn is_last_record_of_deletions(simulation: &Simulation, path: &Path) -> bool {
    simulation.damage.has_power_cuts && path.ends_with(LOG_STARTS)
}

/// After a power cut, the journal has the only copy of the latest records, and finds their segments by these tags.
fn is_needed_after_power_cut(simulation: &Simulation, path: &Path) -> bool {
    simulation.damage.has_power_cuts && (is_journal(path) || path.ends_with(SYNCED_POINT))
}

/// Gives `None` if the docs do not promise to bear damage to this path. Otherwise notes what the operator must know.
fn claim(simulation: &mut Simulation, node: NodeId, disk: usize, path: &Path) -> Option<()> {
    // A power cut can take the recovery point back, and damage beyond that looks like a write that was never synced.
    if simulation.damage.has_power_cuts && is_last_segment(&simulation.world.host(node).disks[disk], path) {
        return None;
    }
    if is_last_record_of_deletions(simulation, path) || is_needed_after_power_cut(simulation, path) {
        return None;
    }
    let folder = (node, path.parent()?.to_owned());
    if path.ends_with(SEGMENT_LIST) && simulation.damage.lost_segments.contains(&folder) {
        // Nothing else says that the segment was ever there.
        return None;
    }
    if path.ends_with(SYNCED_POINT) && simulation.damage.flipped_segments.contains(&folder) {
        // Nothing else tells that damage from a torn write.
        return None;
    }
    let is_of_directory =
        path.components().count() == 1 && simulation.world.host(node).disks[disk].read(path).is_some();
    if disk == 0 && (is_of_directory || path.starts_with("__cluster_metadata-0")) {
        quorum::claim(simulation, node, MetadataDamage::Lasting)?;
    }
    let disk = &simulation.world.host(node).disks[disk];
    if let Some(contents) = disk.read(path).filter(|_| path.ends_with("partition.metadata")) {
        simulation.damage.topic_id_files.entry((node, disk.path().join(path))).or_insert(contents);
    }
    simulation.damage.corrupted.insert(node);
    Some(())
}

/// While the node is down, since it is startup that notices.
pub(super) fn lose(simulation: &mut Simulation) -> Option<()> {
    let (node, disk, mut path) = choose_file(simulation)?;
    if path.components().count() > 1 && one_in(4) {
        path.pop();
    }
    claim(simulation, node, disk, &path)?;
    let folder = path.parent().filter(|_| is_segment(&path));
    simulation.damage.lost_segments.extend(folder.map(|folder| (node, folder.to_owned())));
    volumes::take_down(simulation, node);
    tell(format_args!(
        "node {node} is stopped, and loses {:?}",
        simulation.world.host(node).disks[disk].path().join(&path)
    ));
    simulation.destroy(node, |disks| disks[disk].lose(path)).then_some(())
}

/// Every broker loses the same small file. [`lose`] seldom picks one of these, and hardly ever the leader's.
pub(super) fn lose_everywhere(simulation: &mut Simulation) -> Option<()> {
    let name = pick(["kelpie-tiered", LOG_STARTS]);
    (!is_last_record_of_deletions(simulation, name.as_ref())).then_some(())?;
    for node in simulation.scenario.brokers.clone() {
        volumes::take_down(simulation, node);
        tell(format_args!("node {node} is stopped, and loses each {name}"));
        let host = simulation.world.host(node);
        for disk in &host.disks {
            for (path, _) in disk.files().into_iter().filter(|(path, _)| path.ends_with(name)) {
                host.locally(|| disk.lose(path));
            }
        }
    }
    Some(())
}

/// After a crash, a bit flips where it looks most like a torn write, in the topic that has the fewest replicas.
pub(super) fn flip_bit_in_last_segment(simulation: &mut Simulation) -> Option<()> {
    let mut last_segments = Vec::new();
    for host in &simulation.world.hosts {
        for (index, disk) in host.disks.iter().enumerate() {
            let paths = disk.files().into_iter().map(|(path, _)| path);
            let last = paths.filter(|path| path.starts_with("frail-0") && is_segment(path)).max();
            last_segments.extend(last.map(|path| (host.node, index, path)));
        }
    }
    let (node, disk, path) = any(last_segments)?;
    tell(format_args!("kill -9 of {node}"));
    simulation.world.host_mut(node).kill();
    flip_bit_in(simulation, node, disk, path)
}

pub(super) fn flip_bit(simulation: &mut Simulation) -> Option<()> {
    let (node, disk, path) = choose_file(simulation)?;
    flip_bit_in(simulation, node, disk, path)
}

fn flip_bit_in(simulation: &mut Simulation, node: NodeId, disk: usize, path: PathBuf) -> Option<()> {
    claim(simulation, node, disk, &path)?;
    let contents = simulation.world.host(node).disks[disk].read(&path).filter(|contents| !contents.is_empty())?;
    let byte = number(0..contents.len() as u64);
    (!is_segment(&path) || is_checked(contents.into(), byte as usize)).then_some(())?;

    simulation.destroy(node, |disks| disks[disk].flip_bit(&path, 8 * byte + number(0..8))).then_some(())?;
    let folder = path.parent().filter(|_| is_segment(&path));
    simulation.damage.flipped_segments.extend(folder.map(|folder| (node, folder.to_owned())));
    let host = simulation.world.host_mut(node);
    tell(format_args!("a bit flips in byte {byte} of {:?}", host.disks[disk].path().join(path)));
    host.locally(|| host.disks[disk].drop_caches());
    if one_in(3) {
        tell(format_args!("kill -9 of {node}"));
        host.kill();
    }
    Some(())
}

fn is_checked(mut segment: Bytes, mut byte: usize) -> bool {
    while let Ok(batch) = Batch::split_from(&mut segment)
        && byte >= batch.header.size
    {
        byte -= batch.header.size;
    }
    !UNCHECKED.iter().any(|field| field.contains(&byte))
}
