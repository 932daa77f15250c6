package security

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// entity is whom a quota limits: a name for each kind, where an empty name is the default for that kind.
type entity map[string]string

// quota is one limit on one entity.
type quota struct {
	entity entity
	key    string
	value  float64
}

func nameOrNull(name string) *string {
	if name == "" {
		return nil
	}
	return &name
}

// request sets the limit, or removes it if the value is zero.
func (q quota) request() *kmsg.AlterClientQuotasRequest {
	entry := kmsg.AlterClientQuotasRequestEntry{Ops: []kmsg.AlterClientQuotasRequestEntryOp{{Key: q.key, Value: q.value, Remove: q.value == 0}}}
	for kind, name := range q.entity {
		entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: kind, Name: nameOrNull(name)})
	}
	return &kmsg.AlterClientQuotasRequest{Version: 1, Entries: []kmsg.AlterClientQuotasRequestEntry{entry}}
}

func (q quota) alter(t testing.TB, conn *h.Conn) int16 {
	t.Helper()
	return h.Call[*kmsg.AlterClientQuotasResponse](t, conn, q.request()).Entries[0].ErrorCode
}

type component = kmsg.DescribeClientQuotasRequestComponent

func matching(kind, name string) component {
	if name == "" {
		return component{EntityType: kind, MatchType: kmsg.QuotasMatchTypeDefault}
	}
	return component{EntityType: kind, MatchType: kmsg.QuotasMatchTypeExact, Match: &name}
}

// described is the limit that the broker reports, or zero.
func (q quota) described(t testing.TB, conn *h.Conn) float64 {
	t.Helper()
	request := &kmsg.DescribeClientQuotasRequest{Version: 1, Strict: true}
	for kind, name := range q.entity {
		request.Components = append(request.Components, matching(kind, name))
	}
	for _, entry := range h.Call[*kmsg.DescribeClientQuotasResponse](t, conn, request).Entries {
		for _, value := range entry.Values {
			if value.Key == q.key {
				return value.Value
			}
		}
	}
	return 0
}

// apply alters the limit and waits until the broker reports it.
func (q quota) apply(t testing.TB, cluster *h.Cluster) {
	t.Helper()
	admin := cluster.Node(1).Connect(t)
	h.Must(t, kerr.ErrorForCode(q.alter(t, admin)))
	h.Eventually(t, "the quota is reported", func() bool { return q.described(t, admin) == q.value })
}
