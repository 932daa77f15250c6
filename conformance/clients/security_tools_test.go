package clients

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// The tools log in over TLS, as an operator who has rights on the cluster but is no super user.
func TestToolsManageUsersACLsAndQuotas(t *testing.T) {
	t.Parallel()
	secured := startSecured(t, "operator", "reader")
	node := secured.Node(1)
	secured.Grant(t, h.Allow("operator", kmsg.ACLOperationAll, kmsg.ACLResourceTypeCluster, "kafka-cluster"))
	connecting := func(user string) []string {
		secured.enrol(t, "PLAIN", user)
		settings := fmt.Appendf(nil, "security.protocol=SASL_SSL\nssl.truststore.type=PEM\nssl.truststore.location=%s\n"+
			"sasl.mechanism=PLAIN\nsasl.jaas.config=%s required username=%q password=%q;\n", secured.trusted, h.PlainModule, user, h.PasswordOf(user))
		return []string{"--bootstrap-server", node.ListenerAddr("SASL_SSL"), "--command-config", node.WriteFile(user+".properties", settings)}
	}
	operator, reader := connecting("operator"), connecting("reader")
	tool := func(t *testing.T, line string) string {
		t.Helper()
		words := strings.Fields(line)
		return succeed(t, kafkaTool(t, words[0], append(words[1:], operator...)...)).stdout
	}

	t.Run("users", func(t *testing.T) {
		t.Parallel()
		await := func(sha256, sha512 bool) {
			t.Helper()
			h.Eventually(t, fmt.Sprint("SCRAM-SHA-256 works: ", sha256, ", SCRAM-SHA-512: ", sha512), func() bool {
				return (secured.login(t, "SCRAM-SHA-256", "carol") != nil) == sha256 && (secured.login(t, "SCRAM-SHA-512", "carol") != nil) == sha512
			})
		}
		tool(t, "configs --user carol --alter --add-config SCRAM-SHA-256=[iterations=8192,password="+h.PasswordOf("carol")+"]")
		tool(t, "configs --user carol --alter --add-config SCRAM-SHA-512=[password="+h.PasswordOf("carol")+"]")
		await(true, true)
		contains(t, tool(t, "configs --entity-type users --describe"), "'carol'", "SCRAM-SHA-256=iterations=8192", "SCRAM-SHA-512=iterations=4096")
		tool(t, "configs --user carol --alter --delete-config SCRAM-SHA-256")
		await(false, true)
		tool(t, "configs --user carol --alter --delete-config SCRAM-SHA-512")
		await(false, false)
		lacks(t, tool(t, "configs --user carol --describe"), "iterations")
	})

	t.Run("ACLs", func(t *testing.T) {
		t.Parallel()
		topic := secured.NewTopic(t, 1, nil)
		topic.Conn = secured.login(t, "PLAIN", "reader")
		await := func(want int16) {
			t.Helper()
			h.Eventually(t, fmt.Sprint("a fetch has code ", want), func() bool { return topic.Read(0, 0).ErrorCode == want })
		}
		const allowed = "principal=User:reader, host=*, operation=READ, permissionType=ALLOW"
		const denied = "principal=User:reader, host=127.0.0.1, operation=READ, permissionType=DENY"
		consumer := " --allow-principal User:reader --consumer --group readers --topic " + topic.Name
		denial := " --deny-principal User:reader --deny-host 127.0.0.1 --operation Read --resource-pattern-type prefixed --topic t-"
		refused := run(t, kafkaTool(t, "acls", append(strings.Fields("--add"+consumer), reader...)...))
		contains(t, refused.stdout+refused.stderr, "ClusterAuthorizationException")
		await(kerr.TopicAuthorizationFailed.Code)
		tool(t, "acls --add"+consumer)
		await(0)
		tool(t, "acls --add"+denial)
		await(kerr.TopicAuthorizationFailed.Code)
		contains(t, tool(t, "acls --list --principal User:reader"), allowed, denied, "resourceType=GROUP, name=readers, patternType=LITERAL")
		matching := tool(t, "acls --list --resource-pattern-type match --topic "+topic.Name)
		contains(t, matching, "name="+topic.Name+", patternType=LITERAL", "name=t-, patternType=PREFIXED")
		lacks(t, matching, "GROUP")
		tool(t, "acls --remove --force"+denial)
		await(0)
		tool(t, "acls --remove --force"+consumer)
		await(kerr.TopicAuthorizationFailed.Code)
		left := tool(t, "acls --list")
		contains(t, left, "User:operator")
		lacks(t, left, "User:reader")
	})

	t.Run("quotas", func(t *testing.T) {
		t.Parallel()
		topic := secured.NewTopic(t, 1, nil)
		request := topic.ProduceRequest(0, h.NewBatch(h.Record{Timestamp: 100, Value: make([]byte, 20000)}).Bytes())
		await := func(throttled bool) {
			t.Helper()
			h.Eventually(t, fmt.Sprint("throttled: ", throttled), func() bool {
				conn := node.Connect(t)
				defer conn.Close()
				conn.ClientID = "loader"
				return (h.Call[*kmsg.ProduceResponse](t, conn, request).ThrottleMillis > 0) == throttled
			})
		}
		tool(t, "configs --user dave --client-defaults --alter --add-config consumer_byte_rate=2048,request_percentage=12.5")
		tool(t, "configs --client loader --alter --add-config producer_byte_rate=1024")
		await(true)
		contains(t, tool(t, "configs --entity-type clients --describe"), "client-id 'loader'", "producer_byte_rate=1024.0")
		contains(t, tool(t, "configs --user dave --client-defaults --describe"),
			"user-principal 'dave'", "default client-id", "consumer_byte_rate=2048.0", "request_percentage=12.5")
		tool(t, "configs --user dave --client-defaults --alter --delete-config consumer_byte_rate,request_percentage")
		tool(t, "configs --client loader --alter --delete-config producer_byte_rate")
		await(false)
		lacks(t, tool(t, "configs --client loader --describe"), "byte_rate")
		lacks(t, tool(t, "configs --user dave --client-defaults --describe"), "byte_rate")
	})
}

func lacks(t testing.TB, text, part string) {
	t.Helper()
	if strings.Contains(text, part) {
		t.Errorf("%q is in:\n%s", part, text)
	}
}
