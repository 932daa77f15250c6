//! The file that `serve --nodes` keeps beside the nodes' directories. It says which cluster they form, and its size.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use kelpie_settings::parse_properties;
use kelpie_wire::Uuid;

use crate::terminal::words::count;

const FILE_NAME: &str = "local-cluster.properties";

struct Record {
    cluster_id: String,
    nodes: u16,
}

/// The id of the cluster that is in this directory, if one is. It must be of the size, and the id, that is wanted.
pub(crate) fn find(directory: &Path, wanted_nodes: u16, wanted_id: Option<&str>) -> anyhow::Result<Option<String>> {
    let Some(Record { cluster_id, nodes }) = read(directory)? else { return Ok(None) };
    if nodes != wanted_nodes {
        return Err(other_size(directory, nodes));
    }
    if let Some(wanted) = wanted_id {
        ensure!(wanted == cluster_id, "{directory:?} belongs to cluster {cluster_id}, but cluster.id is {wanted}");
    }
    Ok(Some(cluster_id))
}

/// How many nodes the cluster in this directory has, if there is one that can be read.
pub(crate) fn size(directory: &Path) -> Option<u16> {
    directory.join(FILE_NAME).is_file().then(|| Some(read(directory).ok()??.nodes))?
}

/// Keeps a node that is alone out of a local cluster's directory. The node reports one that it cannot read.
pub(crate) fn refuse_if_present(directory: &Path) -> anyhow::Result<()> {
    size(directory).map_or(Ok(()), |nodes| Err(other_size(directory, nodes)))
}

/// Keeps a local cluster out of a node's own directory.
pub(crate) fn refuse_single_node(directory: &Path) -> anyhow::Result<()> {
    if directory.join("meta.properties").exists() {
        bail!("{directory:?} holds the data of a single node; leave out --nodes, or set log.dirs to another directory");
    }
    Ok(())
}

/// Keeps a new cluster out of a directory that is in use for something else, or whose record has been lost.
pub(crate) fn require_unused(directory: &Path) -> anyhow::Result<()> {
    let mut names = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.file_name());
    if let Some(name) = names.find(|name| name != "lost+found" && !name.as_encoded_bytes().starts_with(b".")) {
        bail!("{directory:?} holds other files, such as {name:?}, and no {FILE_NAME}; choose an empty directory");
    }
    Ok(())
}

pub(crate) fn new_cluster_id() -> String {
    Uuid::random(&mut fastrand::Rng::new()).to_string()
}

pub(crate) fn write(directory: &Path, cluster_id: &str, nodes: u16) -> anyhow::Result<()> {
    let path = directory.join(FILE_NAME);
    let temporary = directory.join(format!(".{FILE_NAME}"));
    let write = || {
        fs::create_dir_all(directory)?;
        let mut file = File::create(&temporary)?;
        write!(file, "cluster.id={}\nnodes={nodes}\n", cluster_id.replace('\\', r"\\"))?;
        file.sync_data()?;
        fs::rename(&temporary, &path)?;
        File::open(directory)?.sync_all()
    };
    write().with_context(|| format!("cannot write {path:?}"))
}

fn read(directory: &Path) -> anyhow::Result<Option<Record>> {
    let path = directory.join(FILE_NAME);
    let contents = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        contents => contents.with_context(|| format!("cannot read {path:?}"))?,
    };
    let parse = || {
        let mut values: BTreeMap<_, _> = parse_properties(&contents).ok()?.into_iter().collect();
        Some(Record { cluster_id: values.remove("cluster.id")?, nodes: values.get("nodes")?.parse().ok()? })
    };
    parse().map(Some).with_context(|| format!("{path:?} is damaged; it should give cluster.id and nodes"))
}

fn other_size(directory: &Path, nodes: u16) -> anyhow::Error {
    let size = count(nodes, "node");
    anyhow::anyhow!(
        "{directory:?} holds a cluster of {size}; give --nodes {nodes}, or set log.dirs to another directory"
    )
}
