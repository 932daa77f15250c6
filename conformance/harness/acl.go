package harness

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Authorizer turns ACLs on. Whoever comes through the PLAINTEXT listener, as User:ANONYMOUS, is a super user.
var Authorizer = Props{
	"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
	"super.users":           "User:ANONYMOUS",
}

// ACL is one rule.
type ACL = kmsg.CreateACLsRequestCreation

// Allow is a rule for one user, from any host, on the resource of exactly that name.
func Allow(user string, operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) ACL {
	return ACL{
		ResourceType: kind, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "User:" + user, Host: "*", Operation: operation, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
}

// Grant creates the rules and waits until every node has them.
func (c *Cluster) Grant(t testing.TB, rules ...ACL) {
	t.Helper()
	created := Call[*kmsg.CreateACLsResponse](t, c.Node(1).Connect(t), &kmsg.CreateACLsRequest{Version: 3, Creations: rules})
	for _, result := range created.Results {
		Must(t, kerr.ErrorForCode(result.ErrorCode))
	}
	for _, node := range c.Nodes {
		admin := node.Connect(t)
		for _, rule := range rules {
			Eventually(t, "the rule is in force", func() bool { return InForce(t, admin, rule) })
		}
	}
}

// InForce says whether the node behind the connection has the rule.
func InForce(t testing.TB, admin *Conn, rule ACL) bool {
	t.Helper()
	return len(Call[*kmsg.DescribeACLsResponse](t, admin, &kmsg.DescribeACLsRequest{
		Version: 3, ResourceType: rule.ResourceType, ResourceName: &rule.ResourceName, ResourcePatternType: rule.ResourcePatternType,
		Principal: &rule.Principal, Host: &rule.Host, Operation: rule.Operation, PermissionType: rule.PermissionType,
	}).Resources) > 0
}
