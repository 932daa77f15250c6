package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

const (
	fleetUser      = "shop"
	fleetMechanism = "SCRAM-SHA-512"
)

// threeSecured have an authorizer, and TLS and SASL for clients and for replication. The settings with which the harness
// speeds up tests are left to their defaults.
var threeSecured = h.Options{Brokers: 3, Controllers: 3, Props: h.Authorizer, Configure: func(node *h.Node) {
	for _, name := range []string{
		"log.retention.ms", "group.initial.rebalance.delay.ms", "offsets.topic.num.partitions",
		"transaction.state.log.num.partitions", "transaction.state.log.min.isr",
	} {
		delete(node.Props, name)
	}
	maps.Copy(node.Props, node.PEMStores(authority))
	maps.Copy(node.Props, h.Props{
		"inter.broker.listener.name":           "REPLICATION",
		"sasl.enabled.mechanisms":              "PLAIN",
		"sasl.mechanism.inter.broker.protocol": "PLAIN",
		"super.users":                          h.Authorizer["super.users"] + ";User:broker",
	})
	node.AddListener("REPLICATION", "SASL_SSL", h.PlainUsers("broker"))
	node.AddListener(secureListener, "SASL_SSL", h.Mechanisms(fleetMechanism), h.ScramLogins)
}}

// enrolFleets gives the fleets' user a password and rights, and waits until every node knows both.
func (b *bench) enrolFleets() {
	credential := h.NewScramCredential(fleetMechanism, fleetUser, h.PasswordOf(fleetUser), 4096)
	h.Code(b, "storing a password", h.Upsert(b, b.node.Connect(b), credential), nil)
	// The rules follow the password in the metadata log.
	b.cluster.Grant(b,
		h.Allow(fleetUser, kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic, "*"),
		h.Allow(fleetUser, kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, "*"),
		h.Allow(fleetUser, kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup, "*"),
		h.Allow(fleetUser, kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTransactionalId, "*"))
}

// fleet is a process with many clients of one library; see clients/drivers/README.md.
type fleet struct{ *child }

// javaFleet has only the quick compiler, so that the clients leave the cores to the brokers.
func (b *bench) javaFleet() fleet {
	classes := filepath.Join(*drivers, ".built/classes")
	if _, err := os.Stat(filepath.Join(classes, "Fleet.class")); err != nil {
		b.Fatal("run", filepath.Join(*drivers, "install"), "first:", err)
	}
	return b.startFleet("java", "-XX:TieredStopAtLevel=1",
		"-Dlog4j2.configurationFile="+filepath.Join(filepath.Dir(*kafka), "log4j2.properties"),
		"-cp", classes+":"+filepath.Join(*drivers, ".built/jars/*"), "Fleet")
}

func (b *bench) librdkafkaFleet() fleet {
	return b.startFleet(cmp.Or(os.Getenv("PYTHON"), "python3"), filepath.Join(*drivers, "python/fleet.py"))
}

func (b *bench) startFleet(command ...string) fleet {
	security := []string{
		"TLS_AUTHORITY=" + b.node.Props["ssl.truststore.location"],
		"SASL_MECHANISM=" + fleetMechanism, "SASL_USER=" + fleetUser, "SASL_PASSWORD=" + h.PasswordOf(fleetUser),
	}
	return fleet{b.spawn("env", slices.Concat(security, command, []string{b.node.ListenerAddr(secureListener)})...)}
}

func (f fleet) consume(topic, group, protocol string) {
	f.send(strings.Join([]string{"consume", topic, group, protocol}, "\t"))
}

// write has the messages sent by the order "produce", "commit" or "abort".
func (f fleet) write(order string, messages []message) {
	fields := []string{order}
	for _, m := range messages {
		fields = append(fields, fmt.Sprintf("%s %d %s %s", m.topic, m.partition, m.key, m.value))
	}
	f.send(strings.Join(fields, "\t"))
}
