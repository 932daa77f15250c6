//! The applications that read the orders. Each is its group's only member, and commits without fetching anything.

use std::collections::BTreeMap;

use kelpie_client::{Bound, Client, Commit, Membership, Settings, TopicPartition};
use kelpie_wire::Offset;

use super::topic::Topic;
use crate::exit::ensure_all;

#[derive(Debug)]
pub(super) struct Consumer {
    client: Client,
    member: Membership,
    /// How many offsets it is from the end of each partition.
    behind: i64,
}

impl Consumer {
    /// It has a client of its own, so that the group shows its name.
    pub(super) fn new(cluster: &Client, group: &str, behind: i64) -> anyhow::Result<Self> {
        let settings = Settings::read(&[("client.id", group)].into_iter().collect())?;
        let member = Membership::new(group.into(), format!("{group}-1").into(), vec![Topic::Orders.name()]);
        Ok(Self { client: Client::new(cluster.bootstrap().to_vec(), settings), member, behind })
    }

    /// Joins or stays in the group, and gains one offset on the end of each partition.
    pub(super) async fn poll(&mut self) -> anyhow::Result<()> {
        self.client.heartbeat(&mut self.member).await?;
        self.behind = (self.behind - 1).max(0);
        let mut positions = BTreeMap::new();
        for (partition, end) in self.client.bound(Topic::Orders.partitions(), Bound::Latest).await {
            positions.insert(partition, Offset((end?.0 - self.behind).max(0)));
        }
        self.commit(positions).await
    }

    /// Joins, gets this far and leaves. A group that never had a member would pass for a job that assigns itself.
    pub(super) async fn crash_at(mut self, positions: BTreeMap<TopicPartition, Offset>) -> anyhow::Result<()> {
        self.client.heartbeat(&mut self.member).await?;
        self.commit(positions).await?;
        Ok(self.client.leave(self.member).await?)
    }

    async fn commit(&self, positions: BTreeMap<TopicPartition, Offset>) -> anyhow::Result<()> {
        let commits =
            positions.into_iter().map(|(partition, offset)| (partition, Commit { offset, metadata: "".into() }));
        ensure_all(&self.client.commit_as(&self.member, &commits.collect()).await)
    }
}
