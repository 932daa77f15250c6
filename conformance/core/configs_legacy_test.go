package core

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// replaceRequest is the AlterConfigs that came before the incremental one. It states all of a topic's own settings.
func replaceRequest(topic *h.Topic, name, value string) *kmsg.AlterConfigsRequest {
	return &kmsg.AlterConfigsRequest{Version: 2, Resources: []kmsg.AlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic.Name,
		Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
	}}}
}

func replace(topic *h.Topic, request *kmsg.AlterConfigsRequest) int16 {
	topic.T.Helper()
	return h.Call[*kmsg.AlterConfigsResponse](topic.T, topic.Conn, request).Resources[0].ErrorCode
}

func TestEveryAlterConfigsVersionDropsTheSettingsThatItDoesNotName(t *testing.T) {
	t.Parallel()
	eachVersion(t, 0, 2, func(t *testing.T, version int16) {
		topic := cluster.NewTopic(t, 1, h.Props{"retention.bytes": "123456789"})
		request := replaceRequest(topic, "max.message.bytes", "1000")
		request.Version = version
		h.Code(t, "error", replace(topic, request), nil)
		awaitSetting(topic, "max.message.bytes", onTopic("1000"))
		awaitSetting(topic, "retention.bytes", byDefault("-1"))
	})
}

func TestAlterConfigsChangesNothingWhenItIsRefusedOrOnlyValidated(t *testing.T) {
	t.Parallel()
	topic := cluster.NewTopic(t, 1, h.Props{"retention.bytes": "123456789"})
	h.Code(t, "a bad value", replace(topic, replaceRequest(topic, "retention.ms", "soon")), kerr.InvalidConfig)
	h.Code(t, "an unknown name", replace(topic, replaceRequest(topic, "no.such.setting", "1")), kerr.InvalidConfig)
	h.Code(t, "an unknown topic", replace(topic, replaceRequest(missingTopic(t), "retention.ms", "1")), kerr.UnknownTopicOrPartition)
	validated := replaceRequest(topic, "max.message.bytes", "1000")
	validated.ValidateOnly = true
	h.Code(t, "validate only", replace(topic, validated), nil)
	cluster.NewTopic(t, 1, nil) // Whatever the requests began has ended by now.
	settings, _ := topicSettings(topic, 4, "retention.bytes", "max.message.bytes")
	h.Equal(t, "settings", settings, map[string]setting{"retention.bytes": onTopic("123456789"), "max.message.bytes": byDefault("1048588")})
}
