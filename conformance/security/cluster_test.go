package security

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"

	h "kelpie/conformance/harness"
)

// withEveryLinkSecured leaves a node no open listener. Brokers log in to each other with PLAIN, on INTERNAL, which
// the harness uses too, as admin. They show controllers a certificate. Clients use SCRAM.
func withEveryLinkSecured(authority *h.Identity) func(*h.Node) {
	return func(node *h.Node) {
		maps.Copy(node.Props, node.PEMStores(authority))
		maps.Copy(node.Props, h.Props{
			"listeners":                            strings.Replace(node.Props["listeners"], "PLAINTEXT:", "INTERNAL:", 1),
			"listener.security.protocol.map":       "INTERNAL:SASL_SSL,CONTROLLER:SSL",
			"inter.broker.listener.name":           "INTERNAL",
			"sasl.enabled.mechanisms":              "PLAIN",
			"sasl.mechanism.inter.broker.protocol": "PLAIN",
			"super.users":                          "User:broker;User:CN=broker;User:admin",
		})
		node.ConfigureListener("INTERNAL", h.PlainUsers("broker", "admin"))
		node.ConfigureListener("CONTROLLER", demandsCertificate)
		node.AddListener("CLIENT", "SASL_SSL", h.Mechanisms("SCRAM-SHA-512"), h.ScramLogins)
		node.Login = func(conn *h.Conn) error {
			conn.StartTLS(authority.ClientConfig(nil))
			return conn.Authenticate(h.Credentials("PLAIN", "admin", h.PasswordOf("admin")), 2)
		}
	}
}

// securedCluster is three such nodes.
type securedCluster struct {
	*h.Cluster
	authority *h.Identity
}

func scramOf(user string) sasl.Mechanism {
	return h.Credentials("SCRAM-SHA-512", user, h.PasswordOf(user))
}

// open starts TLS to one of a node's listeners.
func (c securedCluster) open(t *testing.T, node *h.Node, listener string, identity *h.Identity) *h.Conn {
	t.Helper()
	conn := dialNode(t, node, listener)
	conn.StartTLS(c.authority.ClientConfig(identity))
	return conn
}

// login waits until the node knows the user.
func (c securedCluster) login(t *testing.T, node *h.Node, user string) (conn *h.Conn) {
	t.Helper()
	h.Eventually(t, user+" logs in", func() bool {
		conn = c.open(t, node, "CLIENT", nil)
		return conn.Authenticate(scramOf(user), 2) == nil
	})
	return conn
}

func (c securedCluster) client(t *testing.T, user string, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options,
		kgo.SeedBrokers(c.Node(1).ListenerAddr("CLIENT")), kgo.DialTLSConfig(c.authority.ClientConfig(nil)), kgo.SASL(scramOf(user)))...)
	h.Must(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestThreeNodesWithEveryLinkAuthenticated(t *testing.T) {
	t.Parallel()
	authority := h.NewAuthority()
	cluster := securedCluster{h.StartCluster(t, h.Options{
		Brokers: 3, Controllers: 3, Props: h.Authorizer, Configure: withEveryLinkSecured(authority),
	}), authority}
	topic := cluster.NewTopic(t, 1, h.Props{"min.insync.replicas": "3"})
	for _, user := range []string{"operator", "app"} {
		h.Code(t, "storing a password", h.Upsert(t, topic.Conn, h.NewScramCredential("SCRAM-SHA-512", user, h.PasswordOf(user), 4096)), nil)
		for _, node := range cluster.Nodes {
			cluster.login(t, node, user)
		}
	}
	cluster.Grant(t, allowOnCluster("operator", create), allow("app", write, onTopic, topic.Name), allow("app", read, onTopic, topic.Name),
		allow("app", write, onTransaction, "transfer"), allow("app", read, onGroup, "readers"))

	t.Run("a record reaches every replica", func(t *testing.T) {
		app := over(cluster.login(t, cluster.Node(1), "app"), topic)
		app.Append(0, h.At(100))
		h.Equal(t, "fetched", h.Offsets(t, app.Read(0, 0).RecordBatches), []int64{0})
		for _, node := range cluster.Nodes {
			h.Equal(t, "a replica's log end", topic.On(node.ID).ReplicaOffset(0, h.Latest), 1)
		}
	})

	t.Run("a forwarded call has the rights of its sender, not of the broker", func(t *testing.T) {
		for _, node := range cluster.Nodes {
			for user, want := range map[string]*kerr.Error{"operator": nil, "app": kerr.TopicAuthorizationFailed} {
				response := h.Call[*kmsg.CreateTopicsResponse](t, cluster.login(t, node, user), creation(unique("t")))
				h.Code(t, fmt.Sprint(user, " through node ", node.ID), response.Topics[0].ErrorCode, want)
			}
		}
	})

	t.Run("a controller wants a certificate, and one with rights", func(t *testing.T) {
		for _, node := range cluster.Nodes {
			h.Equal(t, "served without a certificate", greeted(cluster.open(t, node, "CONTROLLER", nil)), false)
			request := withoutRights[kmsg.DescribeQuorum][0].request(subject{})
			response := h.Call[*kmsg.DescribeQuorumResponse](t, cluster.open(t, node, "CONTROLLER", authority.IssueTo("carol")), request)
			h.Code(t, "another certificate", response.ErrorCode, kerr.ClusterAuthorizationFailed)
		}
	})

	t.Run("a transaction commits, and a group reads it", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		producer := cluster.client(t, "app", kgo.TransactionalID("transfer"), kgo.DefaultProduceTopic(topic.Name))
		h.Must(t, producer.BeginTransaction())
		h.Must(t, producer.ProduceSync(ctx, kgo.StringRecord("hello")).FirstErr())
		h.Must(t, producer.EndTransaction(ctx, kgo.TryCommit))
		consumer := cluster.client(t, "app", kgo.ConsumerGroup("readers"), kgo.ConsumeTopics(topic.Name),
			kgo.ConsumeStartOffset(kgo.NewOffset().At(1)), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond))
		fetches := consumer.PollFetches(ctx)
		h.Must(t, fetches.Err())
		h.Equal(t, "value", string(fetches.Records()[0].Value), "hello")
		h.Must(t, consumer.CommitUncommittedOffsets(ctx))
	})

	t.Run("a coordinator and a leader on different nodes reach each other", func(t *testing.T) {
		for _, protocol := range h.TxnProtocols {
			producer := cluster.NewTxnProducer(t, protocol)
			for _, node := range cluster.Nodes {
				producer.Append(cluster.NewTopicOn(t, []int32{node.ID}, 1, nil), 0, h.At(100))
			}
			producer.Commit()
		}
	})

	t.Run("a restarted node rejoins, and knows the rules that changed meanwhile", func(t *testing.T) {
		restarted, other := cluster.Node(3), cluster.NewTopicOn(t, []int32{3}, 1, nil)
		rule := allow("app", read, onTopic, other.Name)
		cluster.Grant(t, rule)
		restarted.Stop()
		topic.AwaitISR(0, 1, 2)
		revoke(t, cluster.Cluster, rule)
		h.Must(t, restarted.Start())
		h.Code(t, "the revoked topic", over(cluster.login(t, restarted, "app"), other).Read(0, 0).ErrorCode, kerr.TopicAuthorizationFailed)
		topic.AwaitISR(0, 1, 2, 3)
		app := over(cluster.login(t, restarted, "app"), topic.MoveLeader(0, 3))
		app.Append(0, h.At(200))
	})
}
