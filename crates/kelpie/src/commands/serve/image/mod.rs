//! A node that the container image has started. It finds its files where Kafka's image would.

mod jaas_file;
mod stores;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use kelpie_log::DataDir;
use kelpie_settings::Settings;

use super::environment::{Environment, Pairs, value_of};
use super::file::read_config;

const DEFAULTS: &str = "etc/kafka/docker/server.properties";
/// A copy of the defaults, unless another file is mounted over it.
const KELPIE_FILE: &str = "etc/kelpie/server.properties";
const KAFKA_FILE: &str = "mnt/shared/config/server.properties";
const SECRETS: &str = "etc/kafka/secrets";
const KELPIE_DATA: &str = "var/lib/kelpie/data";
const KAFKA_DATA: &str = "var/lib/kafka/data";

/// What Kafka's image uses without `CLUSTER_ID`. Compose files count on it, and it lets the two images share a cluster.
const DEFAULT_CLUSTER_ID: &str = "5L6g3nShT-eMCtK--X86sw";

/// The image's files.
pub(super) struct Image {
    root: PathBuf,
    defaults: Pairs,
    /// The settings that are mounted into it.
    pub(super) file: Option<PathBuf>,
}

impl Image {
    pub(super) fn open(root: &Path) -> anyhow::Result<Self> {
        let defaults = read_config(&root.join(DEFAULTS))?;
        let (kelpie, kafka) = (root.join(KELPIE_FILE), root.join(KAFKA_FILE));
        let has_kafkas = kafka.try_exists().with_context(|| format!("cannot read the settings in {kafka:?}"))?;
        let file = match (read_config(&kelpie)? != defaults, has_kafkas) {
            (true, true) => anyhow::bail!("both {kelpie:?} and {kafka:?} are mounted; keep one"),
            (true, false) => Some(kelpie),
            (false, _) => has_kafkas.then_some(kafka),
        };
        Ok(Self { root: root.to_owned(), defaults, file })
    }

    /// Adds the settings that variables name a file for.
    pub(super) fn read_secrets(&self, environment: &mut Environment, pairs: &mut Pairs) -> anyhow::Result<()> {
        stores::read(&self.root.join(SECRETS), environment, pairs)?;
        jaas_file::read(environment, pairs)
    }

    /// Adds the image's listeners and data directory, where the settings have none. Gives a warning, if there is one.
    pub(super) fn add_defaults(&self, pairs: &mut Pairs) -> Option<String> {
        if self.has_kelpie_file() {
            return None;
        }
        if value_of(pairs, "listeners").is_none() {
            pairs.extend(self.defaults.iter().filter(|(name, _)| name.ends_with("listeners")).cloned());
        }
        if value_of(pairs, "log.dirs").or(value_of(pairs, "log.dir")).is_some() {
            return None;
        }
        let (kelpie, kafka) = (self.root.join(KELPIE_DATA), self.root.join(KAFKA_DATA));
        let device = |path: &Path| fs::metadata(path).ok().map(|it| it.dev());
        let is_mounted = device(&kafka).is_some_and(|own| Some(own) != device(&self.root));
        let is_offered = is_mounted || is_formatted(&kafka);
        let chosen = if is_offered && !is_formatted(&kelpie) { &kafka } else { &kelpie };
        pairs.push(("log.dirs".into(), chosen.display().to_string()));
        (is_offered && *chosen == kelpie).then(|| format!("{kafka:?} is not used, because {kelpie:?} already has data"))
    }

    /// Gives the new nodes of a cluster an id in common, if the settings have none.
    pub(super) fn default_cluster_id(&self, settings: &mut Settings) {
        let is_new = || !settings.log_dirs.iter().chain([&settings.metadata_log_dir]).any(|path| is_formatted(path));
        if settings.cluster_id.is_none() && !settings.cluster.seeds.is_empty() && !self.has_kelpie_file() && is_new() {
            settings.cluster_id = Some(DEFAULT_CLUSTER_ID.into());
        }
    }

    /// Such a file means what it would mean to `--config`.
    pub(super) fn has_kelpie_file(&self) -> bool {
        self.file == Some(self.root.join(KELPIE_FILE))
    }
}

/// One that cannot be read may well be, and the node will say why it cannot.
fn is_formatted(directory: &Path) -> bool {
    DataDir::is_formatted(directory).unwrap_or(true)
}

/// The line that Testcontainers' modules wait for. Each looks for one of these messages of Kafka's.
pub(super) fn ready_line(settings: &Settings) -> String {
    let id = settings.node_id;
    format!(
        "In Kafka's words: Transitioning from RECOVERY to RUNNING; Kafka Server started; [KafkaServer id={id}] started\n"
    )
}
