//! The shop and its incident: a bad release writes orders without a price, and `billing` has crashed on them.

use std::convert::Infallible;
use std::time::Duration;

use kelpie_client::Client;
use kelpie_wire::Timestamp;
use tokio::time::sleep;

use super::consumer::Consumer;
use super::traffic::{Traffic, first_unpriced};
use super::writer::Writer;
use crate::clock::now;
use crate::terminal::escape;

const HISTORY_MS: i64 = 60 * 60_000;
const INCIDENT_MS: i64 = 8 * 60_000;
/// In each partition. At an offset a tick, `analytics` needs a quarter of an hour to catch up.
const ANALYTICS_BEHIND: i64 = 900;
const TICK: Duration = Duration::from_secs(1);

/// The applications that are still running.
pub(super) struct Shop {
    traffic: Traffic,
    writer: Writer,
    shipping: Consumer,
    analytics: Consumer,
}

/// Creates the topics, writes the last hour into them, and puts each group where that hour has left it.
pub(super) async fn open(client: &Client) -> anyhow::Result<Shop> {
    let start = now();
    let mut traffic = Traffic::new(Timestamp(start.0 - HISTORY_MS), Timestamp(start.0 - INCIDENT_MS));
    let mut writer = Writer::create(client).await?;
    let history = traffic.until(start);
    let poisoned = first_unpriced(&history);
    writer.write(history).await?;

    Consumer::new(client, "billing", 0)?.crash_at(poisoned).await?;
    let mut shipping = Consumer::new(client, "shipping", 0)?;
    let mut analytics = Consumer::new(client, "analytics", ANALYTICS_BEHIND)?;
    tokio::try_join!(shipping.poll(), analytics.poll())?;
    Ok(Shop { traffic, writer, shipping, analytics })
}

impl Shop {
    /// Keeps the shop running until this is dropped.
    pub(super) async fn run(mut self) -> Infallible {
        tokio::select! {
            never = repeat(async || self.writer.write(self.traffic.until(now())).await) => never,
            never = repeat(async || self.shipping.poll().await) => never,
            never = repeat(async || self.analytics.poll().await) => never,
        }
    }
}

/// A step may fail for good, since the user is free to delete a topic. So the same failure is logged only once.
async fn repeat(mut step: impl AsyncFnMut() -> anyhow::Result<()>) -> Infallible {
    let mut last_failure = String::new();
    loop {
        sleep(TICK).await;
        let Err(error) = step().await else { continue };
        let failure = format!("{error:#}");
        if failure != last_failure {
            tracing::warn!("a part of the shop has failed, and will keep trying: {}", escape(&failure));
            last_failure = failure;
        }
    }
}
