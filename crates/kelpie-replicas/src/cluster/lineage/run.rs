//! `kelpie.run`: which run of the broker last had a directory, and where the directory was then.
//!
//! It is one line for each field, in order, and then a CRC-32C of those. One that is lost or damaged says nothing.

use std::iter;
use std::path::Path;
use std::time::UNIX_EPOCH;

use kelpie_host::fs;
use kelpie_log::DataDir;
use kelpie_wire::{Uuid, crc32c};

const FILE_NAME: &str = "kelpie.run";
/// Far more starts than fit in the time that a registration can be under way.
const MAX_INCARNATIONS: usize = 32;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Run {
    pub(super) broker_epoch: i64,
    /// The last few to ask for a registration, newest first. Any may have been given one without living to note the
    /// epoch, even after the next had started.
    pub(super) incarnation_ids: Vec<Uuid>,
    pub(super) site: Site,
    /// The advertised `host:port` of each listener.
    pub(super) addresses: Vec<String>,
}

/// Where a directory is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Site {
    /// Names one run of one machine, and is empty where the system does not say.
    pub(super) boot_id: String,
    pub(super) device: u64,
    /// The number and time of birth of `meta.properties`. A restart keeps them, as does a move of the disk, but not a copy.
    pub(super) inode: u64,
    pub(super) born_nanos: u128,
}

impl Site {
    pub(super) fn of(directory: &DataDir) -> Option<Self> {
        // Taking a directory over from Kafka is about to replace the file.
        let file = fs::metadata(directory.path().join("meta.properties"))
            .ok()
            .filter(|_| !directory.is_formatted_by_kafka())?;
        let born = file.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let boot_id = kelpie_host::process::boot_id();
        Some(Self { boot_id, device: file.dev(), inode: file.ino(), born_nanos: born.unwrap_or_default().as_nanos() })
    }

    pub(super) fn is_copy_of(&self, other: &Self) -> bool {
        // The time of birth is the better witness, since some file systems number their files anew at each mount.
        match (self.born_nanos, other.born_nanos) {
            (0, _) | (_, 0) => self.inode != other.inode,
            (own, others) => own != others,
        }
    }
}

impl Run {
    /// The incarnations to note when another has started after the `last` run.
    pub(super) fn incarnations_after(last: Option<&Self>, incarnation_id: Uuid) -> Vec<Uuid> {
        let earlier = last.into_iter().flat_map(|run| &run.incarnation_ids).copied();
        iter::once(incarnation_id).chain(earlier).take(MAX_INCARNATIONS).collect()
    }

    pub(super) fn read(directory: &Path) -> Option<Self> {
        Self::parse(&fs::read_to_string(directory.join(FILE_NAME)).ok()?)
    }

    /// If it cannot be written it is removed, since an old one would make the directory look like a backup. Blocks.
    pub(super) fn write(&self, directory: &DataDir) {
        let path = directory.path().join(FILE_NAME);
        if let Err(error) = directory.replace(&path, self.to_text().as_bytes()) {
            tracing::warn!(%error, "cannot record this start, so a copy of the directory may pass for the original");
            let _ = fs::remove_file(path);
        }
    }

    fn to_text(&self) -> String {
        let Self { broker_epoch, incarnation_ids, site: Site { boot_id, device, inode, born_nanos }, addresses } = self;
        let incarnation_ids = Vec::from_iter(incarnation_ids.iter().map(Uuid::to_string)).join(",");
        let fields = format!(
            "broker.epoch={broker_epoch}\nincarnation.id={incarnation_ids}\nboot.id={boot_id}\ndevice={device}\n\
             inode={inode}\nborn={born_nanos}\naddresses={}\n",
            addresses.join(",")
        );
        format!("{fields}checksum={}\n", crc32c::of(fields.as_bytes()))
    }

    fn parse(text: &str) -> Option<Self> {
        let (fields, checksum) = text.rsplit_once("checksum=")?;
        (checksum.trim().parse() == Ok(crc32c::of(fields.as_bytes()))).then_some(())?;
        let get = |key: &str| fields.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
        Some(Self {
            broker_epoch: get("broker.epoch")?.parse().ok()?,
            incarnation_ids: get("incarnation.id")?.split(',').map(|id| id.parse().ok()).collect::<Option<_>>()?,
            site: Site {
                boot_id: get("boot.id")?.to_owned(),
                device: get("device")?.parse().ok()?,
                inode: get("inode")?.parse().ok()?,
                born_nanos: get("born")?.parse().ok()?,
            },
            addresses: get("addresses")?.split(',').map(str::to_owned).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_read_back_unless_it_is_damaged() {
        let site = Site { boot_id: "b".into(), device: 1, inode: 2, born_nanos: 3 };
        let addresses = vec!["a:1".into(), "[::1]:2".into()];
        let run = Run { broker_epoch: 7, incarnation_ids: vec![Uuid([9; 16]), Uuid([8; 16])], site, addresses };
        assert_eq!(Run::parse(&run.to_text()), Some(run.clone()));
        assert_eq!(Run::parse(&run.to_text().replace("epoch=7", "epoch=6")), None);
        assert_eq!(Run::parse(""), None);
    }
}
