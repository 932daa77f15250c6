package security

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

const (
	create          = kmsg.ACLOperationCreate
	remove          = kmsg.ACLOperationDelete
	alter           = kmsg.ACLOperationAlter
	describeConfigs = kmsg.ACLOperationDescribeConfigs
	alterConfigs    = kmsg.ACLOperationAlterConfigs
)

func TestCreateTopicsNeedsCreateOnTheClusterOrTheTopicAndShowsSettingsOnlyWithDescribeConfigs(t *testing.T) {
	t.Parallel()
	user, conn := newUser(t)
	try := func(name string) kmsg.CreateTopicsResponseTopic {
		return h.Call[*kmsg.CreateTopicsResponse](t, conn, creation(name)).Topics[0]
	}
	named, described, other := unique("t"), unique("t"), unique("t")
	cluster.Grant(t, allow(user, create, onTopic, named), allow(user, create, onTopic, described), allow(user, describeConfigs, onTopic, described))
	h.Code(t, "another topic", try(other).ErrorCode, kerr.TopicAuthorizationFailed)

	blind := try(named)
	h.Code(t, "with Create on the topic", blind.ErrorCode, nil)
	h.Code(t, "its settings' error", blind.ConfigErrorCode, kerr.TopicAuthorizationFailed)
	h.Equal(t, "its settings, partitions and replicas", []int{len(blind.Configs), int(blind.NumPartitions), int(blind.ReplicationFactor)}, []int{0, -1, -1})
	h.Code(t, "again", try(named).ErrorCode, kerr.TopicAlreadyExists)

	sighted := try(described)
	h.Code(t, "with DescribeConfigs too", sighted.ConfigErrorCode, nil)
	h.Equal(t, "it has settings and a partition", len(sighted.Configs) > 0 && sighted.NumPartitions == 1, true)

	cluster.Grant(t, allowOnCluster(user, create), deny(user, create, onTopic, other))
	h.Code(t, "with Create on the cluster, even against a denial on the topic", try(other).ErrorCode, nil)
}

func TestMetadataCreatesATopicOnlyForAUserWhoMayDescribeAndCreateIt(t *testing.T) {
	t.Parallel()
	for why, c := range map[string]struct {
		onTopic   []kmsg.ACLOperation
		onCluster kmsg.ACLOperation
		creates   bool
	}{
		"Describe alone":                     {[]kmsg.ACLOperation{describe}, describe, false},
		"Create alone":                       {[]kmsg.ACLOperation{create}, create, false},
		"Describe and Create on the topic":   {[]kmsg.ACLOperation{describe, create}, describe, true},
		"Describe and Create on the cluster": {[]kmsg.ACLOperation{describe}, create, true},
	} {
		user, conn := newUser(t)
		topic := &h.Topic{T: t, Conn: cluster.Node(1).Connect(t), Name: unique("t")}
		rules := []acl{allowOnCluster(user, c.onCluster)}
		for _, operation := range c.onTopic {
			rules = append(rules, allow(user, operation, onTopic, topic.Name))
		}
		cluster.Grant(t, rules...)
		request := &kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic.Name}}}
		code := h.Call[*kmsg.MetadataResponse](t, conn, request).Topics[0].ErrorCode
		if c.creates {
			h.Eventually(t, why+" creates it", func() bool { return metadata(topic).Topics[0].ErrorCode == 0 })
		} else {
			h.Code(t, why, code, kerr.TopicAuthorizationFailed)
			h.Code(t, why+": the name is still free", h.Call[*kmsg.CreateTopicsResponse](t, topic.Conn, creation(topic.Name)).Topics[0].ErrorCode, nil)
		}
	}
}

func TestDeleteTopicsTellsAUserWhoMayDescribeWhatExistsAndDeletesOnlyWithDelete(t *testing.T) {
	t.Parallel()
	user, conn := newUser(t)
	first, second, third, missing := filled(t, cluster), filled(t, cluster), filled(t, cluster), unique("t")
	try := func(request *kmsg.DeleteTopicsRequest) string {
		return outline(h.Call[*kmsg.DeleteTopicsResponse](t, conn, request).Topics[0], "ErrorMessage")
	}
	cluster.Grant(t, allow(user, describe, onTopic, first.Name), allow(user, describe, onTopic, missing))
	h.Equal(t, "by name", try(deletionByName(first.Name)), "Topic="+first.Name+" TOPIC_AUTHORIZATION_FAILED")
	h.Equal(t, "by id", try(deletionByID(first.ID)), fmt.Sprintf("Topic=%s TopicID=%x TOPIC_AUTHORIZATION_FAILED", first.Name, first.ID))
	h.Equal(t, "a missing topic", try(deletionByName(missing)), "Topic="+missing+" UNKNOWN_TOPIC_OR_PARTITION")

	cluster.Grant(t, allow(user, remove, onTopic, first.Name), allow(user, remove, onTopic, second.Name))
	h.Equal(t, "by name with Delete", try(deletionByName(first.Name)), fmt.Sprintf("Topic=%s TopicID=%x", first.Name, first.ID))
	h.Equal(t, "by id with Delete", try(deletionByID(second.ID)), fmt.Sprintf("Topic=%s TopicID=%x", second.Name, second.ID))

	cluster.Grant(t, allowOnCluster(user, remove))
	h.Equal(t, "with Delete on the cluster", try(deletionByName(third.Name)), fmt.Sprintf("Topic=%s TopicID=%x", third.Name, third.ID))
}

func TestCreatePartitionsNeedsAlterOnTheTopic(t *testing.T) {
	t.Parallel()
	user, conn := newUser(t)
	allowed, denied := filled(t, cluster), filled(t, cluster)
	cluster.Grant(t, allow(user, alter, onTopic, allowed.Name),
		allow(user, create, onTopic, denied.Name), allow(user, alterConfigs, onTopic, denied.Name), allowOnCluster(user, alter))
	request, got := growth(denied.Name), map[string]int16{}
	request.Topics = append(request.Topics, growth(allowed.Name).Topics...)
	for _, topic := range h.Call[*kmsg.CreatePartitionsResponse](t, conn, request).Topics {
		got[topic.Topic] = topic.ErrorCode
	}
	h.Equal(t, "codes", got, map[string]int16{allowed.Name: 0, denied.Name: kerr.TopicAuthorizationFailed.Code})
	allowed.AwaitLeader(1)
	h.Equal(t, "the other topic's partitions", len(metadata(denied).Topics[0].Partitions), 1)
}

func TestSettingsNeedDescribeConfigsToReadAndAlterConfigsToChange(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		resource setting
		rule     acl
		refusal  *kerr.Error
		granted  *kerr.Error
	}{
		"topic":  {topicResource(filled(t, cluster).Name), acl{ResourceType: onTopic}, kerr.TopicAuthorizationFailed, nil},
		"group":  {groupResource(unique("g")), acl{ResourceType: onGroup}, kerr.GroupAuthorizationFailed, nil},
		"broker": {brokerResource("1"), allowOnCluster("", 0), kerr.ClusterAuthorizationFailed, nil},
	} {
		t.Run(name, func(t *testing.T) {
			for operation, want := range map[kmsg.ACLOperation]struct{ reading, changing *kerr.Error }{
				alter: {c.refusal, c.refusal}, describeConfigs: {c.granted, c.refusal}, alterConfigs: {c.granted, c.granted},
			} {
				user, conn := newUser(t)
				cluster.Grant(t, allow(user, operation, c.rule.ResourceType, cmp.Or(c.rule.ResourceName, c.resource.resource)))
				with := " with " + operation.String()
				h.Code(t, "DescribeConfigs"+with, h.Call[*kmsg.DescribeConfigsResponse](t, conn, c.resource.describe()).Resources[0].ErrorCode, want.reading)
				h.Code(t, "AlterConfigs"+with, h.Call[*kmsg.AlterConfigsResponse](t, conn, c.resource.replace()).Resources[0].ErrorCode, want.changing)
				h.Code(t, "IncrementalAlterConfigs"+with, h.Call[*kmsg.IncrementalAlterConfigsResponse](t, conn, c.resource.set()).Resources[0].ErrorCode, want.changing)
			}
		})
	}
}

// The node is the test's own, because other tests let every user write to some topic.
func TestIdempotentProducerNeedsIdempotentWriteOnTheClusterOrWriteOnSomeTopic(t *testing.T) {
	t.Parallel()
	cluster := h.StartCluster(t, options)
	conn := login(t, cluster, "alice")
	writeTo := func(topic string) acl { return allow("alice", write, onTopic, topic) }
	notTo := func(topic string) acl { return deny("alice", write, onTopic, topic) }
	for why, c := range map[string]struct {
		rules []acl
		want  *kerr.Error
	}{
		"IdempotentWrite":               {[]acl{allowOnCluster("alice", kmsg.ACLOperationIdempotentWrite)}, nil},
		"Write on a missing topic":      {[]acl{writeTo("orders")}, nil},
		"All on a prefix for everyone":  {[]acl{prefixed(allow("*", kmsg.ACLOperationAll, onTopic, "ord"))}, nil},
		"a prefix that is partly taken": {[]acl{prefixed(writeTo("ord")), notTo("orders")}, nil},
		"Read":                          {[]acl{allow("alice", read, onTopic, "orders")}, kerr.ClusterAuthorizationFailed},
		"another user's Write":          {[]acl{allow("bob", write, onTopic, "orders")}, kerr.ClusterAuthorizationFailed},
		"a Write that is denied":        {[]acl{writeTo("orders"), notTo("orders")}, kerr.ClusterAuthorizationFailed},
		"a Write under a denied prefix": {[]acl{writeTo("orders"), prefixed(notTo("ord"))}, kerr.ClusterAuthorizationFailed},
		"a Write while all are denied":  {[]acl{writeTo("orders"), notTo("*")}, kerr.ClusterAuthorizationFailed},
	} {
		cluster.Grant(t, c.rules...)
		var code int16
		h.Eventually(t, "the broker has producer ids", func() bool {
			code = h.Call[*kmsg.InitProducerIDResponse](t, conn, &kmsg.InitProducerIDRequest{Version: 5, ProducerID: -1, ProducerEpoch: -1}).ErrorCode
			return !h.CoordinatorBusy(code)
		})
		h.Code(t, why, code, c.want)
		for _, rule := range c.rules {
			revoke(t, cluster, rule)
		}
	}
}

// describedSettings gives a broker's settings by name, and checks that no field holds a secret.
func describedSettings(t *testing.T, conn *h.Conn, secret string) map[string]kmsg.DescribeConfigsResponseResourceConfig {
	t.Helper()
	response := h.Call[*kmsg.DescribeConfigsResponse](t, conn, brokerResource("1").describe())
	h.Equal(t, "DescribeConfigs holds the secret", strings.Contains(outline(response), secret), false)
	settings := map[string]kmsg.DescribeConfigsResponseResourceConfig{}
	for _, config := range response.Resources[0].Configs {
		settings[config.Name] = config
	}
	return settings
}

func TestDescribeConfigsAndTheLogHideJAASSettingsEvenFromASuperUser(t *testing.T) {
	t.Parallel()
	jaas := describedSettings(t, cluster.Node(1).Connect(t), h.PasswordOf("alice"))["listener.name.sasl_plaintext.plain.sasl.jaas.config"]
	h.Equal(t, "listed as sensitive", jaas.IsSensitive, true)
	h.Equal(t, "value", jaas.Value, nil)
	h.Equal(t, "a wrong password works", canLogIn(t, cluster, "PLAIN", "alice", h.PasswordOf("mistaken")), false)
	h.Equal(t, "the output holds a password", strings.Contains(cluster.Node(1).Output(), h.PasswordOf("")), false)
}
