//! What older releases of Kafka serve.

use kelpie_wire::messages::ApiKey;

/// A release of Kafka that the client can take every broker for, to show that the commands work with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Release {
    Kafka2_8,
}

impl Release {
    /// The newest version of one of the client's APIs, unless the release lacks it.
    pub(crate) fn newest(self, api: ApiKey) -> Option<i16> {
        let Self::Kafka2_8 = self;
        Some(match api {
            ApiKey::Produce => 9,
            ApiKey::Fetch => 12,
            ApiKey::ListOffsets => 6,
            ApiKey::Metadata => 11,
            ApiKey::OffsetCommit => 8,
            ApiKey::OffsetFetch => 7,
            ApiKey::FindCoordinator => 3,
            ApiKey::DescribeGroups => 5,
            ApiKey::ListGroups => 4,
            ApiKey::SaslHandshake => 1,
            ApiKey::CreateTopics => 7,
            ApiKey::DeleteTopics => 6,
            ApiKey::CreatePartitions => 3,
            ApiKey::DeleteGroups => 2,
            ApiKey::IncrementalAlterConfigs => 1,
            ApiKey::InitProducerId => 4,
            ApiKey::DescribeConfigs => 4,
            ApiKey::SaslAuthenticate | ApiKey::DescribeLogDirs => 2,
            ApiKey::OffsetDelete | ApiKey::DescribeProducers => 0,
            ApiKey::DescribeCluster | ApiKey::ListPartitionReassignments | ApiKey::AlterPartitionReassignments => 0,
            ApiKey::ElectLeaders => 2,
            ApiKey::DescribeAcls | ApiKey::CreateAcls | ApiKey::DeleteAcls => 2,
            ApiKey::DescribeClientQuotas | ApiKey::AlterClientQuotas => 1,
            ApiKey::DescribeUserScramCredentials | ApiKey::AlterUserScramCredentials => 0,
            _ => return None,
        })
    }
}
