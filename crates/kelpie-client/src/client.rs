//! Finding a cluster, and keeping track of its layout.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use futures_util::stream::{FuturesUnordered, StreamExt};
use kelpie_wire::Str;
use kelpie_wire::messages::metadata::{MetadataRequest, TopicQuery};

use crate::connection::Connection;
use crate::layout::Layout;
use crate::{Address, Error, Timeouts, TopicPartition};

/// Before v4, asking about a topic may create it.
const METADATA_VERSIONS: RangeInclusive<i16> = 4..=i16::MAX;

/// A client of one cluster. It connects when it is first asked something, and never creates a topic by asking.
#[derive(Debug)]
pub struct Client {
    bootstrap: Vec<Address>,
    pub(crate) timeouts: Timeouts,
    pub(crate) layout: Layout,
    /// A connection is taken out while it is used, and comes back only if it is still in step with its broker.
    pub(crate) idle: HashMap<Address, Connection>,
}

impl Client {
    /// A client that learns of the cluster from whichever of these brokers answers first.
    pub fn new(bootstrap: Vec<Address>, timeouts: Timeouts) -> Self {
        Self { bootstrap, timeouts, layout: Layout::default(), idle: HashMap::new() }
    }

    /// Lists the topics' partitions, as the cluster has them now.
    pub async fn partitions(&mut self, topics: &BTreeSet<Str>) -> Result<BTreeSet<TopicPartition>, Error> {
        self.refresh(topics).await?;
        let mut partitions = BTreeSet::new();
        for topic in topics {
            partitions.extend(self.layout.partitions(topic)?);
        }
        Ok(partitions)
    }

    /// Asks any broker for the layout of these topics.
    pub(crate) async fn refresh(&mut self, topics: &BTreeSet<Str>) -> Result<(), Error> {
        let query = |name: &Str| TopicQuery { name: Some(name.clone()), ..TopicQuery::default() };
        let request = MetadataRequest {
            topics: Some(topics.iter().map(query).collect()),
            allow_auto_topic_creation: false,
            ..MetadataRequest::default()
        };
        loop {
            let reused = self.idle.extract_if(|_, _| true).next();
            let is_new = reused.is_none();
            let (address, mut connection) = match reused {
                Some(reused) => reused,
                None => self.connect_to_any().await?,
            };
            match connection.call(&request, METADATA_VERSIONS).await {
                Ok(response) => {
                    self.layout.update(response);
                    self.idle.insert(address, connection);
                    return Ok(());
                }
                Err(fault) if is_new => return Err(Error::Broker { address, fault }),
                // Its broker may have left since it was last used, which says nothing about the others.
                Err(_) => {}
            }
        }
    }

    /// Tries every known address at once, so that a silent one delays nothing.
    async fn connect_to_any(&self) -> Result<(Address, Connection), Error> {
        let addresses = self.bootstrap.iter().chain(self.layout.addresses());
        let mut attempts: FuturesUnordered<_> =
            addresses.map(|address| async move { (address, Connection::open(address, self.timeouts).await) }).collect();
        let mut error = Error::NoAddress;
        while let Some((address, outcome)) = attempts.next().await {
            match outcome {
                Ok(connection) => return Ok((address.clone(), connection)),
                Err(fault) => error = Error::Broker { address: address.clone(), fault },
            }
        }
        Err(error)
    }
}
