//! Every partition and coordinator serves, and has all that it should.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all};
use kelpie_client::TopicPartition;
use kelpie_wire::IsolationLevel::{ReadCommitted, ReadUncommitted};
use kelpie_wire::batch::{Attributes, ProducerStamp};
use kelpie_wire::messages::describe_producers::{self, DescribeProducersRequest};
use kelpie_wire::messages::offset_fetch::{OffsetFetchRequest, TopicQuery};
use kelpie_wire::messages::write_txn_markers::{self, Marker, WriteTxnMarkersRequest};
use kelpie_wire::{ErrorCode, Str, Timestamp};

use crate::clock;
use crate::connections::KeyType;
use crate::entropy::number;
use crate::history::{Query, Reading};
use crate::report::{self, Kind};
use crate::scenario::DELETE_RETENTION;
use crate::simulation::Simulation;
use crate::workloads::requests::{Client, PRODUCE_VERSION, Write};
use crate::workloads::share_group::{Conduct, ShareMember};
use crate::workloads::transactions::TRANSACTIONAL_IDS;

const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn check(simulation: &mut Simulation) {
    // This also ends the transactions that are open.
    let fencings = TRANSACTIONAL_IDS.map(|id| {
        let fence = async move |client: &mut Client| client.init_producer(Some(&id.into())).await.map(drop);
        persist(Client::new(simulation), format!("transactional id {id}"), fence)
    });
    simulation.world.complete(join_all(fencings));

    let reads = simulation.history.partitions().cloned().map(|partition| {
        persist(Client::new(simulation), partition.clone(), async move |client| read_all(client, &partition).await)
    });
    let groups = simulation.history.commits.lock().by_group().into_iter().map(|(group, partitions)| {
        let name = format!("group {group}");
        persist(Client::new(simulation), name, async move |client| fetch_commits(client, &group, &partitions).await)
    });
    let all = join(join_all(reads), join_all(groups));
    simulation.world.complete(all);

    let drain = drain_share_group(Client::new(simulation));
    simulation.world.complete(drain);
}

/// A record that the share group has lost is one that no member is ever given.
async fn drain_share_group(client: Client) {
    let (history, mut member, deadline) =
        (Arc::clone(&client.history), ShareMember::new(client), clock::now() + TIMEOUT);
    let unsettled =
        || history.partitions().find_map(|it| Some((it, history.deliveries.lock().unsettled(&history.of(it))?)));
    while let Some((partition, offset)) = unsettled() {
        let outcome = member.consume(partition, Conduct::Diligent).await;
        assert!(clock::now() < deadline, "the share group is never given offset {offset} of {partition}: {outcome:?}");
    }
}

async fn persist(mut client: Client, what: impl Display, attempt: impl AsyncFn(&mut Client) -> Result<(), ErrorCode>) {
    let deadline = clock::now() + TIMEOUT;
    while let Err(code) = attempt(&mut client).await {
        assert!(clock::now() < deadline, "the cluster looks healthy, but {what} does not serve: {code}");
        client.connections.back_off().await;
    }
}

/// Writes a last record, and reads the whole partition up to it.
async fn read_all(client: &mut Client, partition: &TopicPartition) -> Result<(), ErrorCode> {
    let last = client.history.of(partition).send(clock::timestamp(), "last".into(), Some("record".into()), None);
    let write = Write::new(partition, vec![last], Attributes::default(), ProducerStamp::NONE);
    let last = client.produce(&write, PRODUCE_VERSION).await?;
    if client.history.of(partition).may_have_lost_markers() {
        abort_hanging_transactions(client, partition).await?;
    }
    if client.list_offset(partition, Query::Latest, ReadCommitted).await? <= Some(last) {
        return Err(ErrorCode::UNSTABLE_OFFSET_COMMIT);
    }

    let (began, start) = (clock::now(), client.earliest_offset(partition).await?);
    let mut reading = Reading::starting_at(start);
    while reading.position <= last {
        client.fetch(partition, &mut reading, ReadCommitted, 1 << 20).await?;
        // A slower reader may miss a tombstone.
        let limit = if client.history.of(partition).topic.is_compacted { DELETE_RETENTION / 2 } else { TIMEOUT };
        if clock::now() > began + limit {
            return Err(ErrorCode::REQUEST_TIMED_OUT);
        }
    }
    client.history.of(partition).conclude_reading(start, &reading);

    // The list is now complete, so these answers are checked exactly.
    let some_time =
        || Query::AtOrAfter(Timestamp(clock::timestamp().0 - number(0..clock::now().as_millis() as u64) as i64));
    for query in [Query::MaxTimestamp, some_time(), some_time(), some_time()] {
        client.list_offset(partition, query, ReadUncommitted).await?;
    }
    Ok(())
}

/// `kafka-transactions.sh abort`, for those whose markers an operator has given up.
async fn abort_hanging_transactions(client: &mut Client, partition: &TopicPartition) -> Result<(), ErrorCode> {
    let (leader, _) = client.connections.leader(partition)?;
    let (name, partition_indexes) = (partition.topic.clone(), vec![partition.partition]);
    let topics =
        vec![describe_producers::TopicQuery { name: name.clone(), partition_indexes: partition_indexes.clone() }];
    let response = client.connections.call(leader, &DescribeProducersRequest { topics }, 0).await?;
    for open in
        response.topics[0].partitions[0].active_producers.iter().filter(|it| it.current_txn_start_offset.is_some())
    {
        let marker = Marker {
            producer_id: open.producer_id,
            producer_epoch: open.producer_epoch as i16,
            topics: vec![write_txn_markers::Topic { name: name.clone(), partition_indexes: partition_indexes.clone() }],
            coordinator_epoch: open.coordinator_epoch.unwrap_or_default(),
            ..Default::default()
        };
        client.connections.call(leader, &WriteTxnMarkersRequest { markers: vec![marker] }, 1).await?;
        report::count(Kind::Remedies, "hanging transactions aborted", 1);
    }
    Ok(())
}

async fn fetch_commits(client: &mut Client, group: &Str, partitions: &[TopicPartition]) -> Result<(), ErrorCode> {
    let coordinator = client.connections.find_coordinator(KeyType::Group, group).await?;
    for partition in partitions {
        let query = TopicQuery {
            name: partition.topic.clone(),
            partition_indexes: vec![partition.partition],
            ..Default::default()
        };
        let request = OffsetFetchRequest { group_id: group.clone(), topics: Some(vec![query]), ..Default::default() };
        let response = client.connections.call(coordinator, &request, 7).await?;
        response.error_code.into_result()?;
        let answer = &response.topics[0].partitions[0];
        answer.error_code.into_result()?;
        client.history.commits.lock().check(group, partition, answer.committed_offset);
    }
    Ok(())
}
