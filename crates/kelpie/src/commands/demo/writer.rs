//! Getting the shop's records into its topics.

use std::collections::BTreeMap;

use kelpie_client::Client;
use kelpie_ops::produce::{Packing, Placement, Producer};
use kelpie_ops::topics;
use kelpie_wire::batch::Record;

use super::topic::Topic;
use super::traffic::Records;
use crate::exit::ensure_all;

/// A reader takes a batch whole, so an hour in one batch would make every look at the history slow.
const RECORDS_PER_FLUSH: usize = 1000;

#[derive(Debug)]
pub(super) struct Writer {
    client: Client,
    /// Those that have not failed.
    producers: BTreeMap<Topic, Producer>,
}

impl Writer {
    /// Creates the topics.
    pub(super) async fn create(client: &Client) -> anyhow::Result<Self> {
        for topic in Topic::ALL {
            ensure_all(&topics::create(client, &[topic.name()].into(), &topic.settings()).await?)?;
        }
        Ok(Self { client: client.clone(), producers: BTreeMap::new() })
    }

    /// One topic's failure loses its records, and does not keep the others from theirs.
    pub(super) async fn write(&mut self, records: Records) -> anyhow::Result<()> {
        let mut outcome = Ok(());
        for (topic, records) in records {
            outcome = outcome.and(self.write_to(topic, &records).await);
        }
        outcome
    }

    async fn write_to(&mut self, topic: Topic, records: &[Record]) -> anyhow::Result<()> {
        let mut producer = match self.producers.remove(&topic) {
            Some(producer) => producer,
            None => Producer::open(&self.client, &topic.name()).await?,
        };
        for records in records.chunks(RECORDS_PER_FLUSH) {
            for record in records {
                producer.push(record, Placement::In(topic.partition_of(record)), Packing::PLAIN)?;
            }
            producer.flush().await?;
        }
        self.producers.insert(topic, producer);
        Ok(())
    }
}
