package security

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	h "kelpie/conformance/harness"
)

// withFirstUser gives a new cluster a SCRAM user. Kafka takes it when its storage is formatted, Kelpie from a setting.
func withFirstUser(node *h.Node, user string) {
	credential := fmt.Sprintf("SCRAM-SHA-512=[name=%s,password=%s]", user, h.PasswordOf(user))
	if node.IsKafka() {
		node.Command = "env KAFKA_FORMAT_ARGS=--add-scram=" + credential + " " + node.Command
	} else {
		node.Props["sasl.scram.initial.credentials"] = credential
	}
}

// No listener is open, so nobody could store the user after the start. Brokers log in to the controller with PLAIN.
func TestBrokersLogInToEachOtherAsAUserThatTheClusterBeganWith(t *testing.T) {
	t.Parallel()
	cluster := h.StartCluster(t, h.Options{Brokers: 2, Props: h.Authorizer, Configure: func(node *h.Node) {
		withFirstUser(node, "broker")
		maps.Copy(node.Props, h.Props{
			"listeners":                            strings.Replace(node.Props["listeners"], "PLAINTEXT:", "INTERNAL:", 1),
			"listener.security.protocol.map":       "INTERNAL:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
			"inter.broker.listener.name":           "INTERNAL",
			"sasl.enabled.mechanisms":              "SCRAM-SHA-512",
			"sasl.mechanism.inter.broker.protocol": "SCRAM-SHA-512",
			"sasl.mechanism.controller.protocol":   "PLAIN",
			"super.users":                          "User:broker",
		})
		node.ConfigureListener("INTERNAL", h.Props{
			"scram-sha-512.sasl.jaas.config": fmt.Sprintf("%s required username=%q password=%q;", h.ScramModule, "broker", h.PasswordOf("broker")),
		})
		node.ConfigureListener("CONTROLLER", h.Mechanisms("PLAIN"), h.PlainUsers("broker"))
		node.Login = func(conn *h.Conn) error { return conn.Authenticate(scramOf("broker"), 2) }
	}})
	topic := cluster.NewTopic(t, 1, h.Props{"min.insync.replicas": "2"})
	topic.Append(0, h.At(100))
	h.Equal(t, "the follower's log end", topic.On(2).ReplicaOffset(0, h.Latest), 1)
	for _, node := range cluster.Nodes {
		h.Equal(t, "the output holds the password", strings.Contains(node.Output(), h.PasswordOf("broker")), false)
	}
}
