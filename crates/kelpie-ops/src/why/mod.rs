//! Why a group is not moving.
//!
//! One look cannot tell a stall from a pause between two commits, or a stuck transaction from a passing one. So the
//! group is watched until nothing is in doubt or the time is up, and only what lasted counts as a cause.

mod baseline;
mod causes;
mod observation;
mod records;
mod replicas;
mod sample;
mod status;
#[cfg(test)]
mod tests;
mod transactions;
mod watch;
mod window;

use std::collections::BTreeMap;
use std::time::Duration;

use kelpie_client::{Client, TopicPartition};
use kelpie_wire::Str;
use kelpie_wire::batch::Record;
use tokio::time::{Instant, sleep};

pub use self::causes::{Cause, Finding};
use self::observation::Observation;
pub use self::replicas::{Laggard, Replication};
use self::sample::Sample;
pub use self::status::Status;
pub use self::transactions::Holder;
pub use self::watch::{Overview, Watch};
use crate::lag::GroupLag;
use crate::survey::Each;
use crate::{Application, NotConsumers, standing};

const SAMPLE_INTERVAL: Duration = Duration::from_millis(250);
/// A partition without a leader is an answer here, and not something to wait out.
const RETRY: Duration = Duration::from_secs(1);

/// What was found out about a group.
#[derive(Debug)]
pub struct Diagnosis {
    /// The group at the last look.
    pub lag: GroupLag,
    /// What runs it.
    pub application: Application,
    /// How long it was watched.
    pub watched: Duration,
    /// How far its commits moved forward in that time, all together, or how many records a share group finished.
    pub advanced: i64,
    /// What holds it back, the cluster's faults before its own. There is none if all is well.
    pub findings: Vec<Finding>,
    /// Whether something is suspected that has yet to last long enough to be among the findings.
    pub is_premature: bool,
    /// The next record in the first few partitions where the group itself does not move.
    pub next_records: BTreeMap<TopicPartition, Record>,
}

impl Diagnosis {
    /// All but the next records.
    fn of(
        seen: Observation,
        application: Application,
        watched: Duration,
        holders: &Each<Holder>,
        replication: &Each<Replication>,
    ) -> Self {
        Self {
            findings: causes::find(&seen, &application, holders, replication),
            application,
            watched,
            advanced: seen.advanced(),
            is_premature: false,
            next_records: BTreeMap::new(),
            lag: seen.last.lag,
        }
    }
}

/// Why there is no diagnosis.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] crate::Error),
    #[error(transparent)]
    NotConsumers(#[from] NotConsumers),
}

/// Diagnoses a group. If one look is not enough, it calls `announce` and watches for up to `timeout`.
pub async fn diagnose(
    client: &Client,
    group: &Str,
    timeout: Duration,
    announce: impl FnOnce(),
) -> Result<Diagnosis, Error> {
    let client = &client.retrying_for(RETRY);
    let mut seen = Observation::new(Sample::take(client, group).await?);
    let standing = standing::read_one(client, group, seen.last.lag.kind()).await.map_err(crate::Error::from)?;
    let start = Instant::now();
    Application::behind(group, &seen.last.lag.group, &standing)?;
    if seen.is_in_doubt() {
        announce();
    }
    while seen.is_in_doubt() && start.elapsed() < timeout {
        sleep(SAMPLE_INTERVAL).await;
        seen.push(Sample::take(client, group).await?);
    }
    let watched = start.elapsed();
    let (holders, replication) = tokio::join!(
        transactions::holders(client, seen.partitions_where(Observation::is_held_by_transaction)),
        replicas::examine(client, &seen.last.layout, seen.partitions_where(Observation::is_held_by_replica)),
    );
    // Members may have come meanwhile, and they tell most.
    let application = Application::behind(group, &seen.last.lag.group, &standing)?;
    let diagnosis = Diagnosis::of(seen, application, watched, &holders, &replication);
    let next_records = records::next(client, &diagnosis.findings, &diagnosis.lag, standing.view()).await;
    Ok(Diagnosis { next_records, ..diagnosis })
}
