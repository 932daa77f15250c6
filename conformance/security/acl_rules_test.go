package security

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

func TestFilterSelectsTheSameRulesToDescribeAndToDelete(t *testing.T) {
	t.Parallel()
	user, name, admin := unique("u"), unique("t"), cluster.Node(1).Connect(t)
	rules := map[string]acl{
		"literal":  allow(user, read, onTopic, name),
		"denial":   deny(user, kmsg.ACLOperationAll, onTopic, name),
		"prefix":   prefixed(allow(user, read, onTopic, name)),
		"shorter":  prefixed(allow(user, write, onTopic, name[:8])),
		"longer":   prefixed(allow(user, write, onTopic, name+"x")),
		"wildcard": allow(user, describe, onTopic, "*"),
		"group":    allow(user, read, onGroup, name),
	}
	for why, c := range map[string]struct {
		change func(*filter)
		want   []string
	}{
		"ANY":                 {func(*filter) {}, []string{"denial", "literal", "prefix"}},
		"LITERAL":             {func(f *filter) { f.ResourcePatternType = kmsg.ACLResourcePatternTypeLiteral }, []string{"denial", "literal"}},
		"PREFIXED":            {func(f *filter) { f.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed }, []string{"prefix"}},
		"MATCH":               {func(f *filter) { f.ResourcePatternType = kmsg.ACLResourcePatternTypeMatch }, []string{"denial", "literal", "prefix", "shorter", "wildcard"}},
		"no name":             {func(f *filter) { f.ResourceName = nil }, []string{"denial", "literal", "longer", "prefix", "shorter", "wildcard"}},
		"a star is a name":    {func(f *filter) { f.ResourceName = new("*") }, []string{"wildcard"}},
		"any resource type":   {func(f *filter) { f.ResourceType = kmsg.ACLResourceTypeAny }, []string{"denial", "group", "literal", "prefix"}},
		"Read is not All":     {func(f *filter) { f.Operation = read }, []string{"literal", "prefix"}},
		"denials":             {func(f *filter) { f.PermissionType = kmsg.ACLPermissionTypeDeny }, []string{"denial"}},
		"a host is not every": {func(f *filter) { f.Host = new("127.0.0.1") }, nil},
	} {
		cluster.Grant(t, slices.Collect(maps.Values(rules))...)
		selection := rulesOn(name)
		selection.Principal = new("User:" + user)
		c.change(&selection)
		described := func() (found []string) {
			for _, on := range h.Call[*kmsg.DescribeACLsResponse](t, admin, selection.describe()).Resources {
				for _, r := range on.ACLs {
					found = append(found, labelOf(rules, on.ResourceType, on.ResourceName, on.ResourcePatternType, r.Operation))
				}
			}
			return slices.Sorted(slices.Values(found))
		}
		h.Equal(t, why+": described", described(), c.want)
		var deleted []string
		for _, r := range h.Call[*kmsg.DeleteACLsResponse](t, admin, selection.delete()).Results[0].MatchingACLs {
			deleted = append(deleted, labelOf(rules, r.ResourceType, r.ResourceName, r.ResourcePatternType, r.Operation))
		}
		h.Equal(t, why+": deleted", slices.Sorted(slices.Values(deleted)), c.want)
		h.Eventually(t, "they are gone", func() bool { return described() == nil })
	}
}

func labelOf(rules map[string]acl, kind kmsg.ACLResourceType, name string, pattern kmsg.ACLResourcePatternType, operation kmsg.ACLOperation) string {
	for label, rule := range rules {
		if rule.ResourceType == kind && rule.ResourceName == name && rule.ResourcePatternType == pattern && rule.Operation == operation {
			return label
		}
	}
	return "a stray rule on " + name
}

func TestInvalidRuleIsRefusedAndItsNeighbourCreated(t *testing.T) {
	t.Parallel()
	admin := cluster.Node(1).Connect(t)
	for why, spoil := range map[string]func(*acl){
		"no name":                    func(r *acl) { r.ResourceName = "" },
		"a cluster of another name":  func(r *acl) { r.ResourceType = kmsg.ACLResourceTypeCluster },
		"a principal without a type": func(r *acl) { r.Principal = "alice" },
	} {
		good, bad := allow(unique("u"), read, onTopic, unique("t")), allow(unique("u"), read, onTopic, unique("t"))
		spoil(&bad)
		results := h.Call[*kmsg.CreateACLsResponse](t, admin, &kmsg.CreateACLsRequest{Version: 3, Creations: []acl{bad, good}}).Results
		h.Code(t, why, results[0].ErrorCode, kerr.InvalidRequest)
		h.Code(t, why+": its neighbour", results[1].ErrorCode, nil)
	}
}

// Kafka fails the whole request, with UNKNOWN_SERVER_ERROR. Any refusal will do.
func TestRuleWithAValueThatOnlyFiltersMayHaveIsRefused(t *testing.T) {
	t.Parallel()
	admin := cluster.Node(1).Connect(t)
	for what, spoil := range map[string]func(*acl){
		"resource type": func(r *acl) { r.ResourceType = kmsg.ACLResourceTypeAny },
		"pattern type":  func(r *acl) { r.ResourcePatternType = kmsg.ACLResourcePatternTypeMatch },
		"operation":     func(r *acl) { r.Operation = kmsg.ACLOperationAny },
		"permission":    func(r *acl) { r.PermissionType = kmsg.ACLPermissionTypeAny },
	} {
		rule := allow(unique("u"), read, onTopic, unique("t"))
		spoil(&rule)
		code := h.Call[*kmsg.CreateACLsResponse](t, admin, &kmsg.CreateACLsRequest{Version: 3, Creations: []acl{rule}}).Results[0].ErrorCode
		h.Equal(t, what+": refused", code != 0, true)
		h.Equal(t, what+": stored", h.InForce(t, admin, rule), false)
	}
}

func TestSecurityIsReadWithDescribeAndChangedWithAlterOnTheCluster(t *testing.T) {
	t.Parallel()
	for operation, want := range map[kmsg.ACLOperation][]string{
		describe:        {"DescribeACLs", "DescribeUserSCRAMCredentials"},
		alter:           {"DescribeACLs", "CreateACLs", "DeleteACLs", "DescribeUserSCRAMCredentials", "AlterUserSCRAMCredentials"},
		describeConfigs: {"DescribeClientQuotas"},
		alterConfigs:    {"DescribeClientQuotas", "AlterClientQuotas"},
	} {
		user, conn := newUser(t)
		cluster.Grant(t, allowOnCluster(user, operation))
		var passed []string
		for _, key := range []kmsg.Key{
			kmsg.DescribeACLs, kmsg.CreateACLs, kmsg.DeleteACLs,
			kmsg.DescribeUserSCRAMCredentials, kmsg.AlterUserSCRAMCredentials, kmsg.DescribeClientQuotas, kmsg.AlterClientQuotas,
		} {
			request := withoutRights[key][0].request(subject{Topic: &h.Topic{Name: unique("t")}})
			request.SetVersion(min(request.MaxVersion(), 3))
			if !strings.Contains(outline(h.Call[kmsg.Response](t, conn, request)), kerr.ClusterAuthorizationFailed.Message) {
				passed = append(passed, key.Name())
			}
		}
		h.Equal(t, "passed with "+operation.String(), passed, want)
	}
}
