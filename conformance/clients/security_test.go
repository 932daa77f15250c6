package clients

import (
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

const mutualTLS = "mutual-TLS"

// securedNode has an authorizer, and two listeners beside the harness's: MUTUAL, and SASL_SSL with every mechanism.
type securedNode struct {
	*h.Cluster
	authority *h.Identity
	signer    *h.Signer
	trusted   string // the file with the authority's certificate
}

func startSecured(t *testing.T, plainUsers ...string) securedNode {
	secured := securedNode{authority: h.NewAuthority(), signer: h.NewSigner()}
	secured.Cluster = h.StartCluster(t, h.Options{Props: h.Authorizer, Configure: func(node *h.Node) {
		maps.Copy(node.Props, node.PEMStores(secured.authority))
		secured.trusted = node.Props["ssl.truststore.location"]
		node.AddListener("MUTUAL", "SSL", h.Props{"ssl.client.auth": "required"})
		node.AddListener("SASL_SSL", "SASL_SSL", h.Mechanisms("PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER"),
			h.PlainUsers(plainUsers...), h.ScramLogins, h.OAuthLogins("file:"+node.WriteFile("jwks.json", secured.signer.JWKS())))
	}})
	return secured
}

// login gives nil if the node refuses the user.
func (s securedNode) login(t testing.TB, mechanism, user string) *h.Conn {
	conn, err := h.Dial(s.Node(1).ListenerAddr("SASL_SSL"))
	if err != nil {
		return nil
	}
	t.Cleanup(func() { conn.Close() })
	conn.StartTLS(s.authority.ClientConfig(nil))
	if conn.Authenticate(h.Credentials(mechanism, user, h.PasswordOf(user)), 2) != nil {
		return nil
	}
	return conn
}

// enrol makes a user's credentials. It gives the name that rules know the user by, and the driver's variables.
func (s securedNode) enrol(t testing.TB, mechanism, user string) (principal string, variables []string) {
	node, variables := s.Node(1), []string{"TLS_AUTHORITY=" + s.trusted}
	switch mechanism {
	case mutualTLS:
		return "CN=" + user, append(variables, "TLS_IDENTITY="+node.WriteFile(user+".pem", s.authority.IssueTo(user).PEM()))
	case "OAUTHBEARER":
		token := node.WriteFile(user+".jwt", []byte(s.signer.Token("RS256", h.ClaimsOf(user))))
		return user, append(variables, "SASL_MECHANISM="+mechanism, "SASL_TOKEN_FILE="+token)
	case "SCRAM-SHA-256", "SCRAM-SHA-512":
		h.Code(t, "storing a password", h.Upsert(t, node.Connect(t), h.NewScramCredential(mechanism, user, h.PasswordOf(user), 4096)), nil)
	}
	h.Eventually(t, "the password works", func() bool { return s.login(t, mechanism, user) != nil })
	return user, append(variables, "SASL_MECHANISM="+mechanism, "SASL_USER="+user, "SASL_PASSWORD="+h.PasswordOf(user))
}

// TestSecurity has libraries produce, and consume in a group, over TLS. Each case has a user and a topic of its own,
// so it passes only if the broker arrives at the right principal.
func TestSecurity(t *testing.T) {
	t.Parallel()
	names := []string{"java", "confluent-kafka", "kafka-python-2.0", "franz-go"}
	userOf := func(client, mechanism string) string { return client + "-" + mechanism }
	var plainUsers []string
	for _, name := range names {
		plainUsers = append(plainUsers, userOf(name, "PLAIN"))
	}
	secured := startSecured(t, plainUsers...)
	for _, name := range names {
		client := libraries[slices.IndexFunc(libraries, func(l library) bool { return l.name == name })]
		for _, mechanism := range []string{mutualTLS, "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"} {
			t.Run(name+"/"+mechanism, func(t *testing.T) {
				t.Parallel()
				log := newLedger(t, secured.Cluster)
				log.address = secured.Node(1).ListenerAddr("SASL_SSL")
				if mechanism == mutualTLS {
					log.address = secured.Node(1).ListenerAddr("MUTUAL")
				}
				principal, variables := secured.enrol(t, mechanism, userOf(name, mechanism))
				secured.Grant(t,
					h.Allow(principal, kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic, log.Name),
					h.Allow(principal, kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, log.Name),
					h.Allow(principal, kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup, "*"))
				client := client.with(variables...)
				succeed(t, feed(client.command(log, "produce", "none"), log.plan(true)...))
				sameLines(t, "stored", log.stored(), log.visible)
				sameLines(t, "read back", readAlone(client, log), log.visible)
			})
		}
	}
}
