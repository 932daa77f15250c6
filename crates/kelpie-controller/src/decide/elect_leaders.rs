//! ElectLeaders v0-v2 (KIP-183, KIP-460).

use kelpie_metadata::records::Record;
use kelpie_metadata::{Partition, Topic};
use kelpie_wire::ErrorCode;
use kelpie_wire::messages::elect_leaders::{
    ElectLeadersRequest, ElectLeadersResponse, PartitionResult, RECOVERY, TopicPartitions, TopicResult,
};

use super::leadership::{Election, Reviser};
use super::recovery::UncleanRecovery;
use super::{Context, Decision, Operation, Refusal, distinct};

impl Operation for ElectLeadersRequest {
    fn decide(&self, context: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal> {
        let election = match self.election_type {
            0 => Election::Preferred,
            1 => Election::Unclean,
            RECOVERY => return super::recover_partitions::decide(context, &self.recoveries),
            other => return Err(Refusal::invalid_request(format!("Unknown election type {other}"))),
        };
        let every_topic = || {
            let topics = context.image.topics();
            topics.map(|it| TopicPartitions {
                topic: it.name.clone(),
                partitions: (0..it.partitions.len() as i32).collect(),
            })
        };
        let asked = self.topic_partitions.clone().unwrap_or_else(|| every_topic().collect());

        let (mut records, mut results) = (Vec::new(), Vec::new());
        for (TopicPartitions { topic: name, partitions }, _) in distinct(&asked, |asked| &asked.topic) {
            let topic = context.image.topic(name);
            let reviser = topic.map(|topic| Reviser::new(context.image, context.settings, topic));
            let mut partition_result = Vec::new();
            for (&index, _) in distinct(partitions, |index| index) {
                let found = reviser.as_ref().zip(topic.and_then(|topic| Some((topic, topic.partition(index)?))));
                let elected = found.ok_or_else(Refusal::unknown_topic).and_then(|(reviser, (topic, it))| {
                    elect(reviser, index, it, narrow(context, topic, index, it, election))
                });
                // Whoever asks for every partition hears only of those that needed an election.
                let is_needless = elected.as_ref().is_err_and(|refusal| refusal.code == ErrorCode::ELECTION_NOT_NEEDED);
                if !is_needless || self.topic_partitions.is_some() {
                    partition_result.push(result(index, elected.as_ref().err()));
                }
                records.extend(elected);
            }
            results.push(TopicResult { topic: name.clone(), partition_result });
        }
        Ok(Decision {
            records,
            reply: ElectLeadersResponse { replica_election_results: results, ..Default::default() },
        })
    }

    fn refuse(&self, refusal: &Refusal) -> Self::Response {
        let refused = |TopicPartitions { topic, partitions }: &TopicPartitions| TopicResult {
            topic: topic.clone(),
            partition_result: partitions.iter().map(|&index| result(index, Some(refusal))).collect(),
        };
        let replica_election_results = self.topic_partitions.iter().flatten().map(refused).collect();
        ElectLeadersResponse { throttle_time_ms: 0, error_code: refusal.code, replica_election_results }
    }
}

/// Names the winner of an unclean election, where the replicas' reports give one.
fn narrow(context: &Context<'_>, topic: &Topic, index: i32, partition: &Partition, election: Election) -> Election {
    if election != Election::Unclean || partition.leader.is_some() {
        return election;
    }
    UncleanRecovery::new(context, topic, index, partition).unclean_choice().map_or(election, Election::UncleanOf)
}

fn elect(reviser: &Reviser<'_>, index: i32, before: &Partition, election: Election) -> Result<Record, Refusal> {
    let (is_done, failure): (fn(&Partition) -> bool, _) = match election {
        Election::Preferred => (
            |partition| partition.leader == partition.replicas.first().copied(),
            Refusal::new(ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE, "The preferred leader was not available."),
        ),
        Election::IfNeeded | Election::Unclean | Election::UncleanOf(_) | Election::Recovered(_) => (
            |partition| partition.leader.is_some(),
            Refusal::new(
                ErrorCode::ELIGIBLE_LEADERS_NOT_AVAILABLE,
                "Eligible topic partition leaders are not available.",
            ),
        ),
    };
    if is_done(before) {
        return Err(Refusal::new(ErrorCode::ELECTION_NOT_NEEDED, "Leader election not needed for topic partition."));
    }
    let next = reviser.settle(before, before.clone(), election, None);
    if is_done(&next) { Ok(reviser.change(index, before, next)) } else { Err(failure) }
}

fn result(partition_id: i32, refusal: Option<&Refusal>) -> PartitionResult {
    let (error_code, error_message) = Refusal::fields(refusal);
    PartitionResult { partition_id, error_code, error_message }
}
