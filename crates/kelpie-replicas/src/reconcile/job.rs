//! Carrying out one step for one replica. Everything here blocks.

use std::sync::Arc;

use kelpie_log::{DataDir, PartitionName};

use super::copies::Copies;
use super::disposal::Disposal;
use super::opening::Opening;
use super::step::{Holding, Step, Target};
use crate::catalog::Replica;
use crate::{Partition, ReplicaManager};

pub(super) struct Job {
    pub(super) step: Step,
    /// `None` if the broker has nothing under the partition's name.
    pub(super) holding: Option<Holding>,
    /// What the step is for. If that drops a topic, the last that was known of it.
    pub(super) target: Target,
    /// See [`Opening::home`].
    pub(super) home: Option<Arc<DataDir>>,
}

impl Job {
    pub(super) fn before(&self) -> &Replica {
        self.holding.as_ref().map_or(&Replica::Elsewhere, |holding| &holding.replica)
    }

    /// Gives what the replica is afterwards.
    pub(super) fn run(&self, replicas: &ReplicaManager, copies: &Arc<Copies>) -> Replica {
        let Target { topic, rules, index } = &self.target;
        let name = || PartitionName { topic: (*topic.name).into(), index: *index as i32 };
        let replica = match self.step {
            Step::DropTopic(disposal) | Step::MoveAway(disposal) => {
                let name = name();
                disposal.of_replica(self.before(), &name, replicas.directories());
                // One that has moved begins as a new replica should it return, even if its folder was set aside.
                if self.step != Step::DropTopic(Disposal::SetAside) {
                    replicas.directories().iter().for_each(|directory| directory.strike_from_ledger(&name));
                }
                Replica::Elsewhere
            }
            Step::Refuse => {
                tracing::error!(partition = %name(), "the partition is offline, because it is in Kafka's tiered storage");
                if let Some(partition) = self.before().partition() {
                    partition.log().close(&rules.log).unwrap_or_else(|error| partition.report(&error));
                }
                Replica::Refused
            }
            Step::Open { may_start_over, agreed_offset } => {
                let opening = Opening {
                    name: name(),
                    topic_id: topic.id,
                    config: rules.log,
                    now: replicas.clock().now().for_stamps(),
                    directories: replicas.directories().to_vec(),
                    home: self.home.clone(),
                    caches: Arc::clone(&replicas.caches),
                    queues: Arc::clone(&replicas.queues),
                    copies: Arc::clone(copies),
                    is_replicated: self.target.state().replicas.len() > 1,
                    before: self.before().clone(),
                    may_start_over,
                    agreed_offset,
                };
                opening.run()
            }
            Step::TakeRole => {
                if let Some(Holding { replica: Replica::Open(partition), target: before }) = &self.holding {
                    partition.catch_up.review(replicas.settings().node_id, before.state(), self.target.state());
                }
                self.before().clone()
            }
        };
        replica.partition().inspect(|partition| take_role(replicas, partition, &self.target));
        // The catalog may have been published before this ended.
        self.before().partition().inspect(|partition| partition.announce());
        replica
    }
}

fn take_role(replicas: &ReplicaManager, partition: &Partition, target: &Target) {
    let (settings, rules, state) = (replicas.settings(), &target.rules, target.state());
    let node = settings.node_id;
    partition.vetting.review(node, state, settings.tier.is_some() && rules.tiering.is_some());
    let took_tier_rules = partition.take_tier_rules(rules);
    let took_role = partition.take_role(node, state, rules.min_insync_replicas(), settings.cluster.max_lag);
    took_role.and(took_tier_rules).unwrap_or_else(|error| partition.report(&error));
    let now = replicas.clock().now().for_stamps();
    partition.follow_recovery(node, state, &rules.log, now);
    partition.follow_repair(node, state, &rules.log, now);
    partition.finish_healing(node, state);
}
