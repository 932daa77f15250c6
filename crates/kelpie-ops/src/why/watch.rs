//! Diagnosing every group at once, again and again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use kelpie_client::{ByName, Client, TopicPartition};
use kelpie_wire::Str;
use tokio::time::Instant;

use super::sample::{Layout, Sample};
use super::window::{Evidence, Window};
use super::{Diagnosis, RETRY, replicas, transactions};
use crate::lag::{self, GroupLag, Report, Scope, Standings, Trend};
use crate::{Application, Error};

/// After a longer pause, a group that stands where it stood may have been anywhere in between.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Judges every group by the rules of [`diagnose`](super::diagnose). Where that waits, this goes by its earlier looks.
#[derive(Debug, Default)]
pub struct Watch {
    windows: HashMap<Str, Window>,
    trend: Trend,
    looked_at: Option<Instant>,
}

/// Every consumer group and share group at one look.
#[derive(Debug)]
pub struct Overview {
    /// Each group's diagnosis, which has no next records, or why there is none.
    pub groups: BTreeMap<Str, Result<Diagnosis, String>>,
    /// Why some brokers did not list their groups, which are missing above.
    pub unlisted: Vec<kelpie_client::Error>,
}

impl Watch {
    /// Takes one look. A cause that needs time is found only by looks that are several seconds apart.
    pub fn look<'a>(&'a mut self, client: &'a Client) -> BoxFuture<'a, Result<Overview, Error>> {
        Box::pin(async move {
            let client = &client.retrying_for(RETRY);
            let start = Instant::now();
            let outcome = measure(client).await;
            if outcome.is_err() || self.looked_at.is_some_and(|at| start - at > LONGEST_PAUSE) {
                *self = Self::default();
            }
            let (report, standings, layout) = outcome?;
            self.looked_at = Some(Instant::now());
            self.trend.record(&report, start.into_std());
            let evidence = self.record(report.groups, standings, &layout, start);
            Ok(Overview { groups: diagnose(client, evidence, &layout).await, unlisted: report.unlisted })
        })
    }

    /// The rates of the groups in the last look.
    pub fn trend(&self) -> &Trend {
        &self.trend
    }

    /// Forgets the groups that have gone or could not be measured.
    fn record(
        &mut self,
        groups: ByName<GroupLag>,
        mut standings: Standings,
        layout: &Arc<Layout>,
        at: Instant,
    ) -> BTreeMap<Str, Result<Evidence, String>> {
        let mut earlier = mem::take(&mut self.windows);
        let mut record = |name: &Str, lag: GroupLag| {
            let standing = standings.remove(name).unwrap_or_default();
            let application = Application::behind(name, &lag.group, &standing).map_err(|error| error.to_string())?;
            let window = self.windows.entry(name.clone()).or_insert(earlier.remove(name).unwrap_or_default());
            Ok(window.push(Sample { lag, layout: layout.clone() }, application, at))
        };
        let recorded = groups.into_iter().map(|(name, lag)| {
            let evidence = lag.map_err(|error| error.to_string()).and_then(|lag| record(&name, lag));
            (name, evidence)
        });
        recorded.collect()
    }
}

async fn measure(client: &Client) -> Result<(Report, Standings, Arc<Layout>), Error> {
    let (report, standings) = lag::measure_with_standings(client, &Scope::default(), |_| Duration::MAX).await?;
    let layout = Layout::fetch(client, report.groups.values().flatten().collect()).await?;
    Ok((report, standings, layout.into()))
}

/// Asks once about each partition that is held, however many groups wait there.
async fn diagnose(
    client: &Client,
    groups: BTreeMap<Str, Result<Evidence, String>>,
    layout: &Layout,
) -> BTreeMap<Str, Result<Diagnosis, String>> {
    let all = |held: fn(&Evidence) -> BTreeSet<TopicPartition>| groups.values().flatten().flat_map(held).collect();
    let (holders, replication) = tokio::join!(
        transactions::holders(client, all(Evidence::held_by_transactions)),
        replicas::examine(client, layout, all(Evidence::held_by_replicas)),
    );
    groups.into_iter().map(|(name, evidence)| (name, evidence.map(|it| it.diagnose(&holders, &replication)))).collect()
}
