//! `meta.properties`, which says whose a directory is.
//!
//! It has Kafka's keys, and two that Kafka ignores: `kelpie.format`, the version of everything that Kelpie stores, and
//! `kelpie.checksum`, a CRC-32C of the ids, which is checked if it is there. A file that Kafka wrote gets them when its
//! directory is taken over.

use std::path::{Path, PathBuf};

use kelpie_host::{fs, random};
use kelpie_wire::{NodeId, Uuid, crc32c};

use super::DirectoryError;
use crate::error::Doing;
use crate::{StorageError, files};

const FILE_NAME: &str = "meta.properties";
const FORMAT: &str = "1";

#[derive(Debug)]
pub(super) struct Identity {
    pub(super) cluster_id: String,
    pub(super) directory_id: Uuid,
    pub(super) node: NodeId,
    pub(super) is_formatted_by_kafka: bool,
}

impl Identity {
    /// `None` if the directory is missing or empty, and so may be formatted.
    pub(super) fn read(directory: &Path) -> Result<Option<Self>, DirectoryError> {
        let names = files::if_present(files::names_in(directory)).doing("read the data directory", directory)?;
        let names = names.unwrap_or_default();
        if !names.iter().any(|name| name == FILE_NAME) {
            // What a new volume, a file manager or an interrupted first start leaves behind.
            let is_litter = |name: &str| name.starts_with('.') || name == "lost+found" || name.starts_with(FILE_NAME);
            return match names.into_iter().filter(|name| !is_litter(name)).min() {
                Some(name) => Err(DirectoryError::Foreign { path: directory.to_owned(), name }),
                None => Ok(None),
            };
        }
        let path = directory.join(FILE_NAME);
        let contents = fs::read(&path).doing("read", &path)?;
        let text = String::from_utf8_lossy(&contents);
        let get = |key: &str| text.lines().find_map(|line| Some(line.strip_prefix(key)?.strip_prefix('=')?.trim()));
        let parse = || {
            let (cluster_id, node) = (get("cluster.id")?.to_owned(), NodeId(get("node.id")?.parse().ok()?));
            let identity = Self {
                cluster_id,
                node,
                directory_id: get("directory.id")?.parse().ok()?,
                is_formatted_by_kafka: get("kelpie.format").is_none(),
            };
            let is_intact = |checksum| checksum == identity.checksum() && !identity.is_formatted_by_kafka;
            get("kelpie.checksum").is_none_or(is_intact).then_some(identity)
        };
        match get("kelpie.format") {
            None if get("version") == Some("0") => Err(DirectoryError::ZooKeeper(directory.to_owned())),
            None | Some(FORMAT) => parse().map(Some).ok_or(DirectoryError::Damaged(path)),
            Some(format) => Err(DirectoryError::Newer { path: directory.to_owned(), format: format.to_owned() }),
        }
    }

    pub(super) fn format(directory: &Path, node: NodeId, cluster_id: &str) -> Result<Self, StorageError> {
        let directory_id = Uuid::random(&mut random::rng());
        let identity = Self { cluster_id: cluster_id.to_owned(), directory_id, node, is_formatted_by_kafka: false };
        let ours = identity.our_keys();
        let text = format!("version=1\n{ours}cluster.id={cluster_id}\nnode.id={node}\ndirectory.id={directory_id}\n");
        let path = directory.join(FILE_NAME);
        let (file, temporary) = files::write_beside(&path, text.as_bytes()).doing("write", &path)?;
        // The directory may be new itself, and so may those above it on its disk.
        // They are not ours, and need not be readable.
        let device_of = |path: &Path| fs::metadata(path).ok().map(|folder| folder.dev());
        let (absolute, device) = (fs::canonicalize(directory).doing("find", directory)?, device_of(directory));
        for parent in absolute.ancestors().skip(1).take_while(|parent| device_of(parent) == device) {
            let _ = fs::sync_dir(parent);
        }
        let settle = || {
            file.sync_data()?;
            fs::rename(&temporary, &path)?;
            fs::sync_dir(directory)
        };
        settle().doing("write", &path)?;
        Ok(identity)
    }

    fn checksum(&self) -> String {
        crc32c::of(format!("{} {} {}", self.cluster_id, self.node, self.directory_id).as_bytes()).to_string()
    }

    fn our_keys(&self) -> String {
        format!("kelpie.format={FORMAT}\nkelpie.checksum={}\n", self.checksum())
    }

    /// The file's path, and its contents with our keys added. `None` if it has them.
    pub(super) fn with_our_keys(&self, directory: &Path) -> Result<Option<(PathBuf, String)>, StorageError> {
        let path = directory.join(FILE_NAME);
        let text = fs::read_to_string(&path).doing("read", &path)?;
        Ok((!text.contains("kelpie.format=")).then(|| (path, format!("{}\n{}", text.trim_end(), self.our_keys()))))
    }

    pub(super) fn check(&self, directory: &Path, node: NodeId, cluster_id: &str) -> Result<(), DirectoryError> {
        let path = directory.to_owned();
        if self.node != node {
            Err(DirectoryError::OtherNode { path, found: self.node, expected: node })
        } else if self.cluster_id != cluster_id {
            Err(DirectoryError::OtherCluster { path, found: self.cluster_id.clone(), expected: cluster_id.to_owned() })
        } else {
            Ok(())
        }
    }
}
