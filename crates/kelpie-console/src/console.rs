//! What all requests share.

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use kelpie_client::{Client, Metadata, SchemaRegistry};
use kelpie_ops::cluster::{self, Health};
use kelpie_ops::topics::{self, Sizes};
use kelpie_words::Advice;
use kelpie_worker::Launcher;

use crate::audit::Ledger;
use crate::monitor::{Gauge, Monitor};
use crate::moves::Move;
use crate::overview::{GroupGauge, Overview};
use crate::shelf::Shelf;
use crate::transfers::Transfer;

const TIDY_INTERVAL: Duration = Duration::from_secs(60);

/// The cluster that a console shows.
#[derive(Debug)]
pub struct Cluster {
    /// What the reader knows it by: its context's name, or its address.
    pub name: String,
    /// If its settings are read-only, so is the console.
    pub client: Client,
    /// Where its records' schemas are.
    pub registry: Option<Arc<SchemaRegistry>>,
    /// Writes the commands that pages show.
    pub advice: Advice,
    /// Runs those that take a filter.
    pub launcher: Launcher,
    /// Where `kelpie rewind` saves the offsets that it replaces, or why there is no such place.
    pub rewinds: Result<PathBuf, String>,
}

#[derive(Debug)]
pub(crate) struct Console {
    pub(crate) cluster: Cluster,
    pub(crate) groups: Monitor<Overview>,
    pub(crate) health: Monitor<Health>,
    pub(crate) topics: Monitor<(Metadata, Sizes)>,
    pub(crate) ledger: Ledger,
    pub(crate) moves: Shelf<Move>,
    pub(crate) transfers: Shelf<Transfer>,
}

impl Console {
    /// Starts its background work on the current runtime.
    pub(crate) fn start(cluster: Cluster) -> Arc<Self> {
        let client = || cluster.client.clone();
        let console = Arc::new(Self {
            groups: Monitor::start(GroupGauge::new(client())),
            health: Monitor::start(HealthGauge(client())),
            topics: Monitor::start(TopicGauge(client())),
            ledger: Ledger::default(),
            moves: Shelf::default(),
            transfers: Shelf::default(),
            cluster,
        });
        tokio::spawn(tidy(Arc::downgrade(&console)));
        console
    }

    pub(crate) fn is_writable(&self) -> bool {
        self.cluster.client.settings().ensure_writable().is_ok()
    }
}

async fn tidy(console: Weak<Console>) {
    while let Some(console) = console.upgrade() {
        console.moves.tidy();
        console.transfers.tidy();
        tokio::time::sleep(TIDY_INTERVAL).await;
    }
}

struct HealthGauge(Client);

impl Gauge for HealthGauge {
    type Reading = Health;

    async fn read(&mut self) -> Result<Health, kelpie_ops::Error> {
        Ok(cluster::examine(&self.0).await?)
    }
}

struct TopicGauge(Client);

impl Gauge for TopicGauge {
    type Reading = (Metadata, Sizes);

    async fn read(&mut self) -> Result<Self::Reading, kelpie_ops::Error> {
        let metadata = self.0.all_metadata().await?;
        let sizes = topics::sizes(&self.0, &metadata).await;
        Ok((metadata, sizes))
    }
}
