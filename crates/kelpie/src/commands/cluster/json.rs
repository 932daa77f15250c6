//! A cluster's health, for scripts.

use kelpie_client::{QuorumMember, StorageTrouble};
use kelpie_ops::cluster::{BrokerHealth, BrokerState, Health, QuorumHealth, Trouble, Unhealthy, is_in_touch};
use kelpie_wire::NodeId;
use kelpie_words::cluster::{gaps, state_name};
use serde_json::{Value, json};

use crate::terminal::escape;

pub(super) fn render(health: &Health) -> Value {
    let single =
        health.single_replica.iter().map(|(topic, numbers)| json!({ "topic": **topic, "partitions": numbers }));
    json!({
        "cluster_id": health.id.as_deref(),
        "brokers": health.brokers.iter().map(broker).collect::<Value>(),
        "quorum": quorum(&health.quorum),
        "not_serving": health.not_serving.iter().map(|node| node.0).collect::<Value>(),
        "partitions": health.partitions,
        "unhealthy": health.unhealthy.iter().map(unhealthy).collect::<Value>(),
        "single_replica": single.collect::<Value>(),
        "unknown": gaps(health).map(|sentence| escape(&sentence)).collect::<Value>(),
    })
}

fn broker(broker: &BrokerHealth) -> Value {
    let mut object = json!({
        "id": broker.id.0,
        "address": broker.address.as_ref().map(ToString::to_string),
        "rack": broker.rack.as_deref(),
        "state": state_name(&broker.state),
        "leads": broker.leads,
        "holds": broker.holds,
    });
    if let BrokerState::Unreachable(error) = &broker.state {
        object["error"] = escape(&error.to_string()).into();
    }
    if !broker.troubles.is_empty() {
        object["troubles"] = broker.troubles.iter().map(storage_trouble).collect();
    }
    object
}

fn storage_trouble(trouble: &StorageTrouble) -> Value {
    match trouble {
        StorageTrouble::DirectoryOffline(path) => json!({ "trouble": "directory_offline", "directory": **path }),
        StorageTrouble::DiskFull(path) => json!({ "trouble": "disk_full", "directory": **path }),
        StorageTrouble::StoreFailing(cause) => json!({ "trouble": "store_failing", "error": escape(cause) }),
    }
}

fn quorum(health: &QuorumHealth) -> Value {
    match health {
        QuorumHealth::Led(quorum) => json!({
            "status": "led",
            "leader": quorum.leader.0,
            "epoch": quorum.epoch.0,
            "voters": quorum.voters.iter().map(member).collect::<Value>(),
            "observers": quorum.observers.iter().map(member).collect::<Value>(),
        }),
        QuorumHealth::Leaderless => json!({ "status": "no_leader" }),
        QuorumHealth::Unsupported => json!({ "status": "unsupported" }),
        QuorumHealth::Unknown(error) => json!({ "status": "unknown", "error": escape(&error.to_string()) }),
    }
}

fn member(member: &QuorumMember) -> Value {
    json!({
        "id": member.id.0,
        "address": member.address.as_ref().map(ToString::to_string),
        "directory_id": member.directory.map(|id| id.to_string()),
        "in_touch": is_in_touch(member),
        "lag": member.lag,
        "last_contact_seconds": member.silence.map(|silence| silence.as_secs_f64()),
    })
}

fn unhealthy(Unhealthy { partition, trouble, placement, reassignment }: &Unhealthy) -> Value {
    let nodes = |nodes: &[NodeId]| nodes.iter().map(|node| node.0).collect::<Value>();
    json!({
        "topic": *partition.topic,
        "partition": partition.partition,
        "trouble": match trouble {
            Trouble::NoLeader => "no_leader",
            Trouble::UnderMinInSync => "under_min_in_sync",
            Trouble::UnderReplicated => "under_replicated",
            Trouble::Moving => "moving",
        },
        "leader": placement.leader.map(|node| node.0),
        "replicas": nodes(&placement.replicas),
        "in_sync": nodes(&placement.isr),
        "adding": nodes(&reassignment.adding),
        "removing": nodes(&reassignment.removing),
    })
}
