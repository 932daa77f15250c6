package security

import "github.com/twmb/franz-go/pkg/kmsg"

func creation(topic string) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 30000, Topics: []kmsg.CreateTopicsRequestTopic{{
		Topic: topic, NumPartitions: 1, ReplicationFactor: 1,
	}}}
}

func deletionByName(topic string) *kmsg.DeleteTopicsRequest {
	return &kmsg.DeleteTopicsRequest{
		Version: 6, TimeoutMillis: 30000, TopicNames: []string{topic}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &topic}},
	}
}

func deletionByID(id [16]byte) *kmsg.DeleteTopicsRequest {
	return &kmsg.DeleteTopicsRequest{Version: 6, TimeoutMillis: 30000, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: id}}}
}

// growth asks for a second partition.
func growth(topic string) *kmsg.CreatePartitionsRequest {
	return &kmsg.CreatePartitionsRequest{Version: 3, TimeoutMillis: 30000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: 2}}}
}

// joining is a new member's first heartbeat.
func joining(group string, topics ...string) *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: group, MemberID: unique("m"), RebalanceTimeoutMillis: 60000,
		SubscribedTopicNames: topics, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
}

// setting is a value for one setting of a resource.
type setting struct {
	kind                 kmsg.ConfigResourceType
	resource, key, value string
}

// These three are changes that no test would notice.

func topicResource(name string) setting {
	return setting{kmsg.ConfigResourceTypeTopic, name, "max.message.bytes", "2000000"}
}

func brokerResource(id string) setting {
	return setting{kmsg.ConfigResourceTypeBroker, id, "message.max.bytes", "2000000"}
}

func groupResource(name string) setting {
	return setting{kmsg.ConfigResourceTypeGroupConfig, name, "consumer.session.timeout.ms", "50000"}
}

// describe asks for all the resource's settings.
func (s setting) describe() *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Version: 4, IncludeSynonyms: true, Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: s.kind, ResourceName: s.resource,
	}}}
}

func (s setting) replace() *kmsg.AlterConfigsRequest {
	return &kmsg.AlterConfigsRequest{Version: 2, Resources: []kmsg.AlterConfigsRequestResource{{
		ResourceType: s.kind, ResourceName: s.resource, Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: s.key, Value: &s.value}},
	}}}
}

func (s setting) set() *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: s.kind, ResourceName: s.resource, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: s.key, Value: &s.value}},
	}}}
}

// filter selects rules.
type filter kmsg.DeleteACLsRequestFilter

// rulesOn selects the rules that name exactly this topic, as a literal or as a prefix.
func rulesOn(topic string) filter {
	return filter{
		ResourceType: onTopic, ResourceName: &topic, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

func (f filter) describe() *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		Version: 3, ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
		Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
	}
}

func (f filter) delete() *kmsg.DeleteACLsRequest {
	return &kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{kmsg.DeleteACLsRequestFilter(f)}}
}
