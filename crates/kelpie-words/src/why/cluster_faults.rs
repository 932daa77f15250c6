//! Explaining what is wrong outside the group: with leaders, replicas and producers.

use kelpie_client::{TopicPartition, Transaction};
use kelpie_ops::why::{Holder, Laggard, Replication};
use kelpie_wire::{NodeId, Timestamp};

use super::explanation::{Explainer, Explanation, Fix};
use crate::{duration, some_of};

const TRANSACTIONS: &str = "kafka-transactions.sh";

impl Explainer<'_> {
    pub(super) fn no_leader(&self, partitions: &[TopicPartition], replicas: &[NodeId]) -> Explanation {
        let brokers = format!("broker {}", some_of(replicas));
        let mut fixes = vec![Fix::new(format!("Bring back {brokers}, and watch the group recover:"), self.watch_lag())];
        // An election needs another replica to elect.
        if let ([first, ..], [_, _, ..]) = (partitions, replicas) {
            let election = self.advice.kelpie_on("cluster", &["elect", &first.to_string()], &["--unclean"]);
            fixes.push(Fix::new(
                "Or elect a replica that is out of sync, and lose the records that it lacks:",
                election,
            ));
        }
        Explanation {
            cause: "no_leader",
            summary: format!("There is no leader for {}, so nothing can be read there.", some_of(partitions)),
            evidence: vec![format!("The replicas are on {brokers}, and none is both up and in sync.")],
            fixes,
        }
    }

    pub(super) fn unreadable(&self, partitions: &[TopicPartition], error: &str) -> Explanation {
        Explanation {
            cause: "unreadable",
            summary: match self.diagnosis.lag.group.is_share_group() {
                true => format!("It is not known how the group is doing in {}.", some_of(partitions)),
                false => format!("Reading {} failed, as it may for the consumers too.", some_of(partitions)),
            },
            evidence: vec![format!("The failure: {error}.")],
            fixes: vec![Fix::new("Put that right, and ask again:", self.advice.kelpie("why", self.group, &[]))],
        }
    }

    pub(super) fn held_watermark(&self, partitions: &[TopicPartition], replication: &Replication) -> Explanation {
        let Replication { log_end, laggards } = replication;
        let leader = log_end.map(|end| format!(", while the leader's log ends at {end}")).unwrap_or_default();
        let mut evidence = self.facts(partitions, |partition_lag| {
            Some(format!("the high watermark stayed at {} for {}{leader}", partition_lag.bounds?.end, self.watched()))
        });
        evidence.extend(laggards.iter().map(laggard));
        let brokers = match laggards.as_slice() {
            [] => "the followers".to_owned(),
            _ => format!("broker {}", some_of(laggards.iter().map(|laggard| laggard.node))),
        };
        let fix = if laggards.iter().any(|laggard| laggard.is_in_sync) {
            format!("Restart {brokers}, or wait replica.lag.time.max.ms for the leader to give up on it. Then check:")
        } else {
            format!("Bring back {brokers}, since fewer than min.insync.replicas are in sync. Then check:")
        };
        Explanation {
            cause: "lagging_replica",
            summary: format!(
                "A lagging replica holds the high watermark of {}, and consumers may read no further.",
                some_of(partitions)
            ),
            evidence,
            fixes: vec![Fix::new(fix, self.advice.cluster())],
        }
    }

    pub(super) fn open_transaction(&self, partitions: &[TopicPartition], holder: &Holder) -> Explanation {
        let mut evidence = self.facts(partitions, |partition_lag| {
            let bounds = partition_lag.bounds?;
            Some(format!("the last stable offset is {} and the end is {}", bounds.last_stable, bounds.end))
        });
        let (facts, fixes) = match holder {
            Holder::Running(id, transaction) => {
                let abort = self.advice.kafka(
                    TRANSACTIONS,
                    self.brokers,
                    &["forceTerminateTransaction", "--transactionalId", id],
                );
                let action = "Restart that producer, wait for the timeout, or abort the transaction now:";
                (self.running(id, transaction), vec![Fix::new(action, abort)])
            }
            Holder::Hanging(producer) => {
                let fact = format!(
                    "Producer {producer} opened it, and no coordinator shows it. If it hangs, it never times out."
                );
                (vec![fact], self.abort_at_leader(partitions))
            }
            Holder::Unnamed(producer, error) => {
                let fact = format!("Producer {producer} opened it. Its transactional id cannot be looked up: {error}.");
                (vec![fact], self.abort_at_leader(partitions))
            }
            Holder::Unknown(error) => {
                (vec![format!("Its producer cannot be looked up: {error}.")], self.abort_at_leader(partitions))
            }
        };
        evidence.extend(facts);
        Explanation {
            cause: "open_transaction",
            summary: format!(
                "An open transaction holds the last stable offset of {}, where read_committed consumers stop.",
                some_of(partitions)
            ),
            evidence,
            fixes,
        }
    }

    fn running(&self, id: &str, Transaction { producer, started, timeout, .. }: &Transaction) -> Vec<String> {
        let mut facts = vec![format!("It belongs to transactional id {id}, which is producer {}.", producer.id)];
        if let &Some(started) = started {
            let deadline = Timestamp(started.0.saturating_add(timeout.as_millis().try_into().unwrap_or(i64::MAX)));
            facts.push(format!("It has been open since {}.", self.moment(started)));
            facts.push(format!("It times out after {}, at {}.", duration(*timeout), self.moment(deadline)));
        }
        facts
    }

    /// Aborting in one partition would tear apart a transaction that is still alive, so that is ruled out first.
    fn abort_at_leader(&self, partitions: &[TopicPartition]) -> Vec<Fix> {
        let fixes = |partition| {
            let start = self.partition_lag(partition).bounds?.last_stable.to_string();
            let confirm = self.about(TRANSACTIONS, &["find-hanging"], partition, &[]);
            let abort = self.about(TRANSACTIONS, &["abort"], partition, &["--start-offset", &start]);
            Some([
                Fix::new(format!("See whether it hangs in {partition}:"), confirm),
                Fix::new("If so, abort it:", abort),
            ])
        };
        partitions.iter().filter_map(fixes).flatten().collect()
    }

    /// One of Kafka's tools, pointed at a partition.
    fn about(&self, script: &str, before: &[&str], partition: &TopicPartition, after: &[&str]) -> String {
        let number = partition.partition.to_string();
        self.advice.kafka(
            script,
            self.brokers,
            &[before, &["--topic", &partition.topic, "--partition", &number], after].concat(),
        )
    }
}

fn laggard(Laggard { node, log_end, is_in_sync }: &Laggard) -> String {
    let progress = log_end.map_or("does not answer".to_owned(), |end| format!("has only reached {end}"));
    let role = if *is_in_sync { "still counts as in sync" } else { "is out of sync" };
    format!("The replica on broker {node} {progress}, and {role}.")
}
