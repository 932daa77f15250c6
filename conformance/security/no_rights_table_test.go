package security

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// withoutRights has a row for every API that Kelpie advertises: what a user without rights asks, and is told.
var withoutRights = map[kmsg.Key][]attempt{
	// Records.
	kmsg.Produce: {{
		func(s subject) kmsg.Request { return s.ProduceRequest(0, h.At(300).Bytes()) },
		[]answer{
			{3, "Topics[Topic=topic Partitions[TOPIC_AUTHORIZATION_FAILED]]", ""},
			{13, "Topics[TopicID=id Partitions[TOPIC_AUTHORIZATION_FAILED]]", "Topics[TopicID=id Partitions[UNKNOWN_TOPIC_ID]]"},
		},
	}},
	kmsg.Fetch: {{
		func(s subject) kmsg.Request { return s.FetchRequest(h.FetchPartition(0, 0)) },
		[]answer{
			{0, "Topics[Topic=topic Partitions[TOPIC_AUTHORIZATION_FAILED]]", ""},
			{13, "Topics[TopicID=id Partitions[TOPIC_AUTHORIZATION_FAILED]]", "Topics[TopicID=id Partitions[UNKNOWN_TOPIC_ID]]"},
		},
	}},
	kmsg.ListOffsets: {{
		func(s subject) kmsg.Request { return s.ListOffsetsRequest(0, h.Latest) },
		[]answer{
			{1, "Topics[Topic=topic Partitions[TOPIC_AUTHORIZATION_FAILED]]", ""},
		},
	}},
	kmsg.OffsetForLeaderEpoch: {{
		func(s subject) kmsg.Request {
			return &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
				Topic: s.Name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1}},
			}}}
		},
		always("Topics[Topic=topic Partitions[TOPIC_AUTHORIZATION_FAILED]]"),
	}},
	kmsg.DeleteRecords: {{
		func(s subject) kmsg.Request { return s.DeleteRecordsRequest(0, 1) },
		always("Topics[Topic=topic Partitions[TOPIC_AUTHORIZATION_FAILED]]"),
	}},
	kmsg.DescribeProducers: {{
		func(s subject) kmsg.Request {
			return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: s.Name, Partitions: []int32{0}}}}
		},
		always("Topics[Topic=topic Partitions[TOPIC_AUTHORIZATION_FAILED]]"),
	}},

	// Topics and settings.
	kmsg.Metadata: {{
		func(s subject) kmsg.Request {
			return &kmsg.MetadataRequest{
				Topics: []kmsg.MetadataRequestTopic{{Topic: &s.Name}}, AllowAutoTopicCreation: true,
				IncludeClusterAuthorizedOperations: true, IncludeTopicAuthorizedOperations: true,
			}
		},
		always("Topics[TOPIC_AUTHORIZATION_FAILED Topic=topic]"),
	}, {
		func(s subject) kmsg.Request {
			return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: s.ID}}}
		},
		[]answer{
			{12, "Topics[TOPIC_AUTHORIZATION_FAILED TopicID=id]", "Topics[UNKNOWN_TOPIC_ID TopicID=id]"},
		},
	}, {
		func(subject) kmsg.Request { return &kmsg.MetadataRequest{} },
		always(""),
	}},
	kmsg.DescribeTopicPartitions: {{
		func(s subject) kmsg.Request {
			return &kmsg.DescribeTopicPartitionsRequest{Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: s.Name}}, ResponsePartitionLimit: 100}
		},
		always("Topics[TOPIC_AUTHORIZATION_FAILED Topic=topic]"),
	}, {
		func(subject) kmsg.Request { return &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 100} },
		always(""),
	}},
	kmsg.CreateTopics: {{
		func(s subject) kmsg.Request { return creation(s.Name) },
		always("Topics[Topic=topic TOPIC_AUTHORIZATION_FAILED]"),
	}},
	kmsg.DeleteTopics: {{
		func(s subject) kmsg.Request { return deletionByName(s.Name) },
		always("Topics[Topic=topic TOPIC_AUTHORIZATION_FAILED]"),
	}, {
		func(s subject) kmsg.Request { return deletionByID(s.ID) },
		[]answer{
			{6, "Topics[TopicID=id TOPIC_AUTHORIZATION_FAILED]", "Topics[TopicID=id UNKNOWN_TOPIC_ID]"},
		},
	}},
	kmsg.CreatePartitions: {{
		func(s subject) kmsg.Request { return growth(s.Name) },
		always("Topics[Topic=topic TOPIC_AUTHORIZATION_FAILED]"),
	}},
	kmsg.DescribeConfigs: {{
		func(s subject) kmsg.Request { return topicResource(s.Name).describe() },
		always("Resources[TOPIC_AUTHORIZATION_FAILED ResourceType=TOPIC ResourceName=topic]"),
	}, {
		func(subject) kmsg.Request { return brokerResource("1").describe() },
		always("Resources[CLUSTER_AUTHORIZATION_FAILED ResourceType=BROKER ResourceName=1]"),
	}, {
		func(s subject) kmsg.Request { return groupResource(s.group).describe() },
		always("Resources[GROUP_AUTHORIZATION_FAILED ResourceType=GROUP_CONFIG ResourceName=group]"),
	}},
	kmsg.AlterConfigs: {{
		func(s subject) kmsg.Request { return topicResource(s.Name).replace() },
		always("Resources[TOPIC_AUTHORIZATION_FAILED ResourceType=TOPIC ResourceName=topic]"),
	}, {
		func(subject) kmsg.Request { return brokerResource("1").replace() },
		always("Resources[CLUSTER_AUTHORIZATION_FAILED ResourceType=BROKER ResourceName=1]"),
	}, {
		func(s subject) kmsg.Request { return groupResource(s.group).replace() },
		always("Resources[GROUP_AUTHORIZATION_FAILED ResourceType=GROUP_CONFIG ResourceName=group]"),
	}},
	kmsg.IncrementalAlterConfigs: {{
		func(s subject) kmsg.Request { return topicResource(s.Name).set() },
		always("Resources[TOPIC_AUTHORIZATION_FAILED ResourceType=TOPIC ResourceName=topic]"),
	}, {
		func(subject) kmsg.Request { return brokerResource("1").set() },
		always("Resources[CLUSTER_AUTHORIZATION_FAILED ResourceType=BROKER ResourceName=1]"),
	}, {
		func(s subject) kmsg.Request { return groupResource(s.group).set() },
		always("Resources[GROUP_AUTHORIZATION_FAILED ResourceType=GROUP_CONFIG ResourceName=group]"),
	}, {
		func(subject) kmsg.Request {
			return setting{kmsg.ConfigResourceTypeBrokerLogger, "1", "root", "DEBUG"}.set()
		},
		always("Resources[CLUSTER_AUTHORIZATION_FAILED ResourceType=BROKER_LOGGER ResourceName=1]"),
	}},
	kmsg.ListConfigResources: {{
		func(subject) kmsg.Request { return &kmsg.ListConfigResourcesRequest{} },
		always("CLUSTER_AUTHORIZATION_FAILED"),
	}},
	kmsg.UpdateFeatures: {{
		func(subject) kmsg.Request {
			return &kmsg.UpdateFeaturesRequest{TimeoutMillis: 10000, FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{
				{Feature: "group.version", AllowDowngrade: true, UpgradeType: 2},
			}}
		},
		always("CLUSTER_AUTHORIZATION_FAILED"),
	}},

	// Groups.
	kmsg.FindCoordinator: {{
		func(s subject) kmsg.Request {
			return &kmsg.FindCoordinatorRequest{CoordinatorKey: s.group, CoordinatorKeys: []string{s.group}}
		},
		[]answer{
			{0, "GROUP_AUTHORIZATION_FAILED", ""},
			{4, "Coordinators[Key=group GROUP_AUTHORIZATION_FAILED]", ""},
		},
	}, {
		func(s subject) kmsg.Request {
			return &kmsg.FindCoordinatorRequest{CoordinatorType: h.TransactionKey, CoordinatorKey: s.transaction, CoordinatorKeys: []string{s.transaction}}
		},
		[]answer{
			{1, "TRANSACTIONAL_ID_AUTHORIZATION_FAILED", ""},
			{4, "Coordinators[Key=txn TRANSACTIONAL_ID_AUTHORIZATION_FAILED]", ""},
		},
	}},
	kmsg.JoinGroup: {{
		func(s subject) kmsg.Request {
			return &kmsg.JoinGroupRequest{
				Group: s.group, SessionTimeoutMillis: 60000, RebalanceTimeoutMillis: 60000,
				ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}},
			}
		},
		always("GROUP_AUTHORIZATION_FAILED"),
	}},
	kmsg.SyncGroup: {{
		func(s subject) kmsg.Request {
			return &kmsg.SyncGroupRequest{Group: s.group, MemberID: "m", Generation: 1, ProtocolType: new("consumer"), Protocol: new("range")}
		},
		always("GROUP_AUTHORIZATION_FAILED"),
	}},
	kmsg.Heartbeat: {{
		func(s subject) kmsg.Request {
			return &kmsg.HeartbeatRequest{Group: s.group, MemberID: "m", Generation: 1}
		},
		always("GROUP_AUTHORIZATION_FAILED"),
	}},
	kmsg.LeaveGroup: {{
		func(s subject) kmsg.Request {
			return &kmsg.LeaveGroupRequest{Group: s.group, MemberID: "m", Members: []kmsg.LeaveGroupRequestMember{{MemberID: "m"}}}
		},
		always("GROUP_AUTHORIZATION_FAILED"),
	}},
	kmsg.ConsumerGroupHeartbeat: {{
		func(s subject) kmsg.Request { return joining(s.group, s.Name) },
		always("GROUP_AUTHORIZATION_FAILED"),
	}},
	kmsg.OffsetCommit: {{
		func(s subject) kmsg.Request {
			return &kmsg.OffsetCommitRequest{Group: s.group, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
				Topic: s.Name, TopicID: s.ID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 2}},
			}}}
		},
		[]answer{
			{0, "Topics[Topic=topic Partitions[GROUP_AUTHORIZATION_FAILED]]", ""},
			{10, "Topics[TopicID=id Partitions[GROUP_AUTHORIZATION_FAILED]]", ""},
		},
	}},
	kmsg.OffsetFetch: {{
		func(s subject) kmsg.Request {
			return &kmsg.OffsetFetchRequest{
				Group: s.group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: s.Name, Partitions: []int32{0}}},
				Groups: []kmsg.OffsetFetchRequestGroup{{Group: s.group, MemberEpoch: -1}},
			}
		},
		[]answer{
			{0, "Topics[Topic=topic Partitions[GROUP_AUTHORIZATION_FAILED]]", ""},
			{2, "GROUP_AUTHORIZATION_FAILED", ""},
			{8, "Groups[Group=group GROUP_AUTHORIZATION_FAILED]", ""},
		},
	}},
	kmsg.OffsetDelete: {{
		func(s subject) kmsg.Request {
			return &kmsg.OffsetDeleteRequest{Group: s.group, Topics: []kmsg.OffsetDeleteRequestTopic{{
				Topic: s.Name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}},
			}}}
		},
		always("GROUP_AUTHORIZATION_FAILED"),
	}},
	kmsg.DescribeGroups: {{
		func(s subject) kmsg.Request {
			return &kmsg.DescribeGroupsRequest{Groups: []string{s.group}, IncludeAuthorizedOperations: true}
		},
		always("Groups[GROUP_AUTHORIZATION_FAILED Group=group]"),
	}},
	kmsg.ConsumerGroupDescribe: {{
		func(s subject) kmsg.Request {
			return &kmsg.ConsumerGroupDescribeRequest{Groups: []string{s.group}, IncludeAuthorizedOperations: true}
		},
		always("Groups[GROUP_AUTHORIZATION_FAILED Group=group]"),
	}},
	kmsg.ListGroups: {{
		func(subject) kmsg.Request { return &kmsg.ListGroupsRequest{} },
		always(""),
	}},
	kmsg.DeleteGroups: {{
		func(s subject) kmsg.Request { return &kmsg.DeleteGroupsRequest{Groups: []string{s.group}} },
		always("Groups[Group=group GROUP_AUTHORIZATION_FAILED]"),
	}},

	// Share groups.
	kmsg.StreamsGroupHeartbeat: {{
		func(s subject) kmsg.Request { return &kmsg.StreamsGroupHeartbeatRequest{Group: s.group, MemberID: "m"} },
		always("GROUP_AUTHORIZATION_FAILED"),
	}},
	kmsg.StreamsGroupDescribe: {{
		func(s subject) kmsg.Request { return &kmsg.StreamsGroupDescribeRequest{Groups: []string{s.group}} },
		always("Groups[GROUP_AUTHORIZATION_FAILED Group=group]"),
	}},
	kmsg.StreamsGroupTopologyDescriptionUpdate: {{
		func(s subject) kmsg.Request {
			return &kmsg.StreamsGroupTopologyDescriptionUpdateRequest{Group: s.group, MemberID: "m"}
		},
		always("GROUP_AUTHORIZATION_FAILED"),
	}},
	kmsg.ShareGroupHeartbeat: {{
		func(s subject) kmsg.Request {
			return &kmsg.ShareGroupHeartbeatRequest{GroupID: s.group, MemberID: "m", SubscribedTopicNames: []string{s.Name}}
		},
		always("GROUP_AUTHORIZATION_FAILED"),
	}},
	kmsg.ShareGroupDescribe: {{
		func(s subject) kmsg.Request { return &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{s.group}} },
		always("Groups[GROUP_AUTHORIZATION_FAILED GroupID=group]"),
	}},
	kmsg.ShareFetch: {{
		func(s subject) kmsg.Request { return &kmsg.ShareFetchRequest{GroupID: &s.group, MemberID: new("m")} },
		always("GROUP_AUTHORIZATION_FAILED"),
	}},
	kmsg.ShareAcknowledge: {{
		func(s subject) kmsg.Request {
			return &kmsg.ShareAcknowledgeRequest{GroupID: &s.group, MemberID: new("m"), ShareSessionEpoch: 1}
		},
		always("GROUP_AUTHORIZATION_FAILED"),
	}},
	kmsg.DescribeShareGroupOffsets: {{
		func(s subject) kmsg.Request {
			return &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: s.group}}}
		},
		always("Groups[GroupID=group GROUP_AUTHORIZATION_FAILED]"),
	}},
	kmsg.AlterShareGroupOffsets: {{
		func(s subject) kmsg.Request { return &kmsg.AlterShareGroupOffsetsRequest{GroupID: s.group} },
		always("GROUP_AUTHORIZATION_FAILED"),
	}},
	kmsg.DeleteShareGroupOffsets: {{
		func(s subject) kmsg.Request { return &kmsg.DeleteShareGroupOffsetsRequest{GroupID: s.group} },
		always("GROUP_AUTHORIZATION_FAILED"),
	}},
	kmsg.InitializeShareGroupState: {{
		func(s subject) kmsg.Request {
			return &kmsg.InitializeShareGroupStateRequest{GroupID: s.group, Topics: []kmsg.InitializeShareGroupStateRequestTopic{{
				TopicID: s.ID, Partitions: make([]kmsg.InitializeShareGroupStateRequestTopicPartition, 1),
			}}}
		},
		always("Topics[TopicID=id Partitions[CLUSTER_AUTHORIZATION_FAILED]]"),
	}},
	kmsg.ReadShareGroupState: {{
		func(s subject) kmsg.Request {
			return &kmsg.ReadShareGroupStateRequest{GroupID: s.group, Topics: []kmsg.ReadShareGroupStateRequestTopic{{
				TopicID: s.ID, Partitions: make([]kmsg.ReadShareGroupStateRequestTopicPartition, 1),
			}}}
		},
		always("Topics[TopicID=id Partitions[CLUSTER_AUTHORIZATION_FAILED]]"),
	}},
	kmsg.WriteShareGroupState: {{
		func(s subject) kmsg.Request {
			return &kmsg.WriteShareGroupStateRequest{GroupID: s.group, Topics: []kmsg.WriteShareGroupStateRequestTopic{{
				TopicID: s.ID, Partitions: make([]kmsg.WriteShareGroupStateRequestTopicPartition, 1),
			}}}
		},
		always("Topics[TopicID=id Partitions[CLUSTER_AUTHORIZATION_FAILED]]"),
	}},
	kmsg.DeleteShareGroupState: {{
		func(s subject) kmsg.Request {
			return &kmsg.DeleteShareGroupStateRequest{GroupID: s.group, Topics: []kmsg.DeleteShareGroupStateRequestTopic{{
				TopicID: s.ID, Partitions: make([]kmsg.DeleteShareGroupStateRequestTopicPartition, 1),
			}}}
		},
		always("Topics[TopicID=id Partitions[CLUSTER_AUTHORIZATION_FAILED]]"),
	}},
	kmsg.ReadShareGroupStateSummary: {{
		func(s subject) kmsg.Request {
			return &kmsg.ReadShareGroupStateSummaryRequest{GroupID: s.group, Topics: []kmsg.ReadShareGroupStateSummaryRequestTopic{{
				TopicID: s.ID, Partitions: make([]kmsg.ReadShareGroupStateSummaryRequestTopicPartition, 1),
			}}}
		},
		always("Topics[TopicID=id Partitions[CLUSTER_AUTHORIZATION_FAILED]]"),
	}},

	// Transactions.
	kmsg.InitProducerID: {{
		func(s subject) kmsg.Request {
			return &kmsg.InitProducerIDRequest{TransactionalID: &s.transaction, TransactionTimeoutMillis: 60000, ProducerID: -1, ProducerEpoch: -1}
		},
		always("TRANSACTIONAL_ID_AUTHORIZATION_FAILED"),
	}, {
		func(subject) kmsg.Request { return &kmsg.InitProducerIDRequest{ProducerID: -1, ProducerEpoch: -1} },
		always("CLUSTER_AUTHORIZATION_FAILED"),
	}},
	kmsg.AddPartitionsToTxn: {{
		func(s subject) kmsg.Request {
			return &kmsg.AddPartitionsToTxnRequest{
				TransactionalID: s.transaction, ProducerID: s.producerID, ProducerEpoch: s.producerEpoch,
				Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: s.Name, Partitions: []int32{0}}},
				Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
					TransactionalID: s.transaction, ProducerID: s.producerID, ProducerEpoch: s.producerEpoch,
					Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: s.Name, Partitions: []int32{0}}},
				}},
			}
		},
		[]answer{
			{0, "Topics[Topic=topic Partitions[TRANSACTIONAL_ID_AUTHORIZATION_FAILED]]", ""},
			{4, "CLUSTER_AUTHORIZATION_FAILED", ""},
		},
	}},
	kmsg.AddOffsetsToTxn: {{
		func(s subject) kmsg.Request {
			return &kmsg.AddOffsetsToTxnRequest{TransactionalID: s.transaction, ProducerID: s.producerID, ProducerEpoch: s.producerEpoch, Group: s.group}
		},
		always("TRANSACTIONAL_ID_AUTHORIZATION_FAILED"),
	}},
	kmsg.TxnOffsetCommit: {{
		func(s subject) kmsg.Request {
			return &kmsg.TxnOffsetCommitRequest{
				TransactionalID: s.transaction, ProducerID: s.producerID, ProducerEpoch: s.producerEpoch, Group: s.group, Generation: -1,
				Topics: []kmsg.TxnOffsetCommitRequestTopic{{
					Topic: s.Name, TopicID: s.ID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 2}},
				}},
			}
		},
		[]answer{
			{0, "Topics[Topic=topic Partitions[TRANSACTIONAL_ID_AUTHORIZATION_FAILED]]", ""},
			{6, "Topics[TopicID=id Partitions[TRANSACTIONAL_ID_AUTHORIZATION_FAILED]]", ""},
		},
	}},
	kmsg.EndTxn: {{
		func(s subject) kmsg.Request {
			return &kmsg.EndTxnRequest{TransactionalID: s.transaction, ProducerID: s.producerID, ProducerEpoch: s.producerEpoch}
		},
		always("TRANSACTIONAL_ID_AUTHORIZATION_FAILED"),
	}},
	kmsg.WriteTxnMarkers: {{
		func(s subject) kmsg.Request {
			return &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
				ProducerID: 7, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: s.Name, Partitions: []int32{0}}},
			}}}
		},
		always("Markers[ProducerID=7 Topics[Topic=topic Partitions[CLUSTER_AUTHORIZATION_FAILED]]]"),
	}},
	kmsg.DescribeTransactions: {{
		func(s subject) kmsg.Request {
			return &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{s.transaction}}
		},
		always("TransactionStates[TRANSACTIONAL_ID_AUTHORIZATION_FAILED TransactionalID=txn]"),
	}},
	kmsg.ListTransactions: {{
		func(subject) kmsg.Request { return &kmsg.ListTransactionsRequest{DurationFilterMillis: -1} },
		always(""),
	}},

	// The cluster.
	kmsg.DescribeCluster: {{
		func(subject) kmsg.Request {
			return &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true}
		},
		always("EndpointType=1"),
	}},
	kmsg.DescribeLogDirs: {{
		func(s subject) kmsg.Request {
			return &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: s.Name, Partitions: []int32{0}}}}
		},
		[]answer{
			{0, "", ""},
			{3, "CLUSTER_AUTHORIZATION_FAILED", ""},
		},
	}},
	kmsg.ElectLeaders: {{
		func(s subject) kmsg.Request {
			return &kmsg.ElectLeadersRequest{TimeoutMillis: 30000, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: s.Name, Partitions: []int32{0}}}}
		},
		[]answer{
			{0, "Topics[Topic=topic Partitions[CLUSTER_AUTHORIZATION_FAILED]]", ""},
			{1, "CLUSTER_AUTHORIZATION_FAILED Topics[Topic=topic Partitions[CLUSTER_AUTHORIZATION_FAILED]]", ""},
		},
	}},
	kmsg.AlterPartitionAssignments: {{
		func(s subject) kmsg.Request {
			return &kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: 30000, AllowReplicationFactorChange: true, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
				Topic: s.Name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: []int32{1}}},
			}}}
		},
		always("AllowReplicationFactorChange=true CLUSTER_AUTHORIZATION_FAILED Topics[Topic=topic Partitions[CLUSTER_AUTHORIZATION_FAILED]]"),
	}},
	kmsg.ListPartitionReassignments: {{
		func(s subject) kmsg.Request {
			return &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: 30000, Topics: []kmsg.ListPartitionReassignmentsRequestTopic{{Topic: s.Name, Partitions: []int32{0}}}}
		},
		always("CLUSTER_AUTHORIZATION_FAILED Topics[Topic=topic]"),
	}},
	kmsg.DescribeQuorum: {{
		func(subject) kmsg.Request {
			return &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{
				Topic: h.MetadataTopic, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}},
			}}}
		},
		always("CLUSTER_AUTHORIZATION_FAILED"),
	}},
	kmsg.UnregisterBroker: {{
		func(subject) kmsg.Request { return &kmsg.UnregisterBrokerRequest{BrokerID: 1} },
		always("CLUSTER_AUTHORIZATION_FAILED"),
	}},
	kmsg.AddRaftVoter: {{
		func(s subject) kmsg.Request {
			return &kmsg.AddRaftVoterRequest{
				ClusterID: new(h.ClusterID), TimeoutMillis: 30000, VoterID: 2, VoterDirectoryID: [16]byte{2}, AckWhenCommitted: true,
				Listeners: []kmsg.AddRaftVoterRequestListener{{Name: "CONTROLLER", Host: "127.0.0.1", Port: s.controllerPort()}},
			}
		},
		always("CLUSTER_AUTHORIZATION_FAILED"),
	}},
	kmsg.RemoveRaftVoter: {{
		func(subject) kmsg.Request {
			return &kmsg.RemoveRaftVoterRequest{ClusterID: new(h.ClusterID), VoterID: 1, VoterDirectoryID: [16]byte{1}}
		},
		always("CLUSTER_AUTHORIZATION_FAILED"),
	}},

	// Security itself. The topic's name is also that of a user with a password and a quota.
	kmsg.DescribeACLs: {{
		func(s subject) kmsg.Request { return rulesOn(s.Name).describe() },
		always("CLUSTER_AUTHORIZATION_FAILED"),
	}},
	kmsg.CreateACLs: {{
		func(s subject) kmsg.Request {
			return &kmsg.CreateACLsRequest{Creations: []acl{allow("alice", read, onTopic, s.Name)}}
		},
		always("Results[CLUSTER_AUTHORIZATION_FAILED]"),
	}},
	kmsg.DeleteACLs: {{
		func(s subject) kmsg.Request { return rulesOn(s.Name).delete() },
		always("Results[CLUSTER_AUTHORIZATION_FAILED]"),
	}},
	kmsg.DescribeUserSCRAMCredentials: {{
		func(s subject) kmsg.Request {
			return &kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: s.Name}}}
		},
		always("CLUSTER_AUTHORIZATION_FAILED Results[CLUSTER_AUTHORIZATION_FAILED]"),
	}},
	kmsg.AlterUserSCRAMCredentials: {{
		func(s subject) kmsg.Request {
			return &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: s.Name, Mechanism: 1}}}
		},
		always("Results[User=topic CLUSTER_AUTHORIZATION_FAILED]"),
	}},
	kmsg.DescribeClientQuotas: {{
		func(s subject) kmsg.Request {
			return &kmsg.DescribeClientQuotasRequest{Components: []component{matching("user", s.Name)}}
		},
		always("CLUSTER_AUTHORIZATION_FAILED"),
	}},
	kmsg.AlterClientQuotas: {{
		func(s subject) kmsg.Request { return quota{entity{"user": s.Name}, "consumer_byte_rate", 0}.request() },
		always("Entries[CLUSTER_AUTHORIZATION_FAILED Entity[Type=user Name=topic]]"),
	}},

	// These need no rights. A second login is refused where sessions do not expire.
	kmsg.ApiVersions: nil,
	kmsg.SASLHandshake: {{
		func(subject) kmsg.Request { return &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"} },
		always("ILLEGAL_SASL_STATE"),
	}},
	kmsg.SASLAuthenticate: {{
		func(subject) kmsg.Request {
			return &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00bob\x00" + h.PasswordOf("bob"))}
		},
		always("ILLEGAL_SASL_STATE"),
	}},
}
