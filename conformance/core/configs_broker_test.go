package core

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// everyBroker is the resource name of the defaults that hold for the whole cluster.
const everyBroker = ""

func alterBroker(t testing.TB, broker string, change alteration) int16 {
	t.Helper()
	request := &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: broker, Configs: []alteration{change},
	}}}
	return h.Call[*kmsg.IncrementalAlterConfigsResponse](t, cluster.Node(1).Connect(t), request).Resources[0].ErrorCode
}

// This changes every topic's limit, so it does not run in parallel.
func TestATopicFollowsTheBrokersDynamicDefaultsUnlessItHasItsOwn(t *testing.T) {
	topic, own := cluster.NewTopic(t, 1, nil), cluster.NewTopic(t, 1, h.Props{"max.message.bytes": "5000"})
	awaitLimit := func(want setting, code int16) {
		t.Helper()
		awaitSetting(topic, "max.message.bytes", want)
		h.Eventually(t, "the limit of "+want.value+" holds", func() bool { return send(topic, sized(2000, 100).Bytes()).ErrorCode == code })
	}
	t.Cleanup(func() {
		for _, broker := range []string{"1", everyBroker} {
			h.Code(t, "delete", alterBroker(t, broker, alteration{Name: "message.max.bytes", Op: kmsg.IncrementalAlterConfigOpDelete}), nil)
		}
		awaitLimit(byDefault("1048588"), 0)
	})

	h.Code(t, "for every broker", alterBroker(t, everyBroker, set("message.max.bytes", "1000")), nil)
	forAll := setting{"1000", kmsg.ConfigSourceDynamicDefaultBrokerConfig}
	awaitLimit(forAll, kerr.MessageTooLarge.Code)
	h.Code(t, "a topic with its own limit", send(own, sized(2000, 100).Bytes()).ErrorCode, nil)
	defaults, _ := describeConfigs(t, topic.Conn, 4,
		kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: everyBroker})
	h.Equal(t, "the described default", defaults["message.max.bytes"], forAll)

	h.Code(t, "for one broker", alterBroker(t, "1", set("message.max.bytes", "3000")), nil)
	awaitLimit(setting{"3000", kmsg.ConfigSourceDynamicBrokerConfig}, 0)
}

func TestABrokerSettingThatCannotChangeIsRefused(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]alteration{
		"one that needs a restart": set("log.dirs", "/elsewhere"),
		"a bad value":              set("message.max.bytes", "large"),
	} {
		oneOf(t, name, alterBroker(t, everyBroker, change), kerr.InvalidRequest, kerr.InvalidConfig)
	}
}
