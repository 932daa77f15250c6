package main

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

const (
	secureListener = "SECURE"
	consumerUser   = "analytics"
)

var (
	authority = h.NewAuthority()

	// Left to choose, two brokers could settle on ciphers of different cost. This one is the first choice of Java and OpenSSL.
	withTLS = h.Options{Configure: func(node *h.Node) {
		node.AddListener(secureListener, "SSL", node.PEMStores(authority), h.Props{"ssl.cipher.suites": "TLS_AES_256_GCM_SHA384"})
	}}
)

func addSASL(node *h.Node) {
	node.AddListener(secureListener, "SASL_PLAINTEXT", h.Mechanisms("PLAIN"), h.PlainUsers(consumerUser))
}

// secure has the node's later connections go to the secure listener, and pass the login.
func secure(b *bench, node *h.Node, login func(*h.Conn) error) {
	node.Addr, node.Login = node.ListenerAddr(secureListener), login
	h.Eventually(b, "the secure listener is open", func() bool {
		conn, err := node.Dial()
		return err == nil && conn.Close() == nil
	})
}

func logInAsConsumer(conn *h.Conn) error {
	return conn.Authenticate(h.Credentials("PLAIN", consumerUser, h.PasswordOf(consumerUser)), 2)
}

// fetchTLS is fetchBulk over TLS 1.3.
func fetchTLS(b *bench) []figure {
	topic := b.cluster.NewTopic(b, 16, nil)
	secure(b, b.node, func(conn *h.Conn) error { conn.StartTLS(authority.ClientConfig(nil)); return nil })
	cost := drive(b.node.PID(), *warmUp, bulkReaders(topic))
	return []figure{
		{unit: "CPU µs/MiB", value: cost.cpu * 1024, goal: 1.5},
		{unit: "wall µs/MiB", value: cost.wall * 1024},
	}
}

// fetchACLs is fetchSmall by an ordinary user under 1,000 rules, beside the same on a second node without an
// authorizer. A machine's speed drifts by more than the difference, so the two take turns, and each figure is a median.
func fetchACLs(b *bench) []figure {
	const turns = 5
	open := h.StartCluster(b, h.Options{Command: b.node.Command, Configure: addSASL})
	topic, forbidden, openTopic := b.cluster.NewTopic(b, 1, nil), b.cluster.NewTopic(b, 1, nil), open.NewTopic(b, 1, nil)
	b.cluster.Grant(b, rulesAround(topic.Name)...)
	secure(b, b.node, logInAsConsumer)
	secure(b, open.Node(1), logInAsConsumer)
	h.Code(b, "a topic without a rule", forbidden.On(1).Read(0, 0).ErrorCode, kerr.TopicAuthorizationFailed)

	readers, openReaders := smallReaders(topic), smallReaders(openTopic)
	var with, without, percent []float64
	for turn, lead := 0, *warmUp; turn < turns; turn, lead = turn+1, *warmUp/20 {
		with = append(with, drive(b.node.PID(), lead, readers).cpu)
		without = append(without, drive(open.Node(1).PID(), lead, openReaders).cpu)
		percent = append(percent, 100*with[turn]/without[turn])
	}
	return []figure{
		{unit: "CPU µs/fetch", value: percentile(with, 0.5)},
		{unit: "CPU µs/fetch, no authorizer", value: percentile(without, 0.5)},
		{unit: "% of no authorizer", value: percentile(percent, 0.5), limit: 110},
	}
}

// rulesAround makes 1,000 rules: eight each for 120 services, and 40 that bear on the topic or on its consumer.
// The consumer's right comes from a prefix, and no rule that denies applies to it.
func rulesAround(topic string) (rules []h.ACL) {
	const (
		read, write, describe = kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe
		onTopic, onGroup      = kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup
	)
	prefixed := func(rule h.ACL) h.ACL { rule.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed; return rule }
	denied := func(rule h.ACL) h.ACL { rule.PermissionType = kmsg.ACLPermissionTypeDeny; return rule }
	service := func(i int) string { return fmt.Sprint("service-", i) }
	space := func(i int) string { return fmt.Sprintf("t-%c%d.", 'a'+i%26, i) } // These sort on both sides of the topic.
	for i := range 120 {
		user := service(i)
		rules = append(rules,
			prefixed(h.Allow(user, write, onTopic, space(i))),
			prefixed(h.Allow(user, read, onTopic, space(i))),
			prefixed(h.Allow(user, read, onGroup, user+".")),
			h.Allow(user, write, kmsg.ACLResourceTypeTransactionalId, user),
			h.Allow(user, read, onTopic, space(i+1)+"orders"),
			h.Allow(user, read, onTopic, space(i+7)+"payments"),
			h.Allow(user, describe, onTopic, space(i+13)+"audit"),
			denied(h.Allow(user, read, onTopic, space(i)+"private")))
	}
	family := topic[:len(topic)-2]
	for i := range 12 {
		rules = append(rules,
			h.Allow(service(i), read, onTopic, topic),
			prefixed(h.Allow(service(i+12), read, onTopic, family)),
			h.Allow(consumerUser, read, onTopic, space(i)+"orders"))
	}
	return append(rules,
		h.Allow("monitor", describe, onTopic, "*"),
		denied(h.Allow("contractor", read, onTopic, "*")),
		h.Allow(consumerUser, read, onGroup, consumerUser),
		prefixed(h.Allow(consumerUser, read, onTopic, family)))
}
